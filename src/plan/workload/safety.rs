//! The record's `WorkloadsSafe` condition: which checks were made, and what the pods have to bear.

use super::site::Site;
use super::{budgets, fence, sight, sole_replicas};
use crate::api::condition::{self, Condition};
use crate::api::keys;
use crate::api::marks::SetBy;
use crate::api::reason::{Note, Reason, Severity};
use crate::api::refresh::{MachineRefreshStatus, WORKLOADS_SAFE};
use crate::plan::cases::Case;
use crate::plan::progress::Stage;
use crate::plan::scene::Scene;

/// How many budgets the condition tells of, and how many Deployments.
const MAX_WARNINGS: usize = 3;
const CHECKS: &str = "disruption budgets, local and zonal volumes, zones and the new Node's start-up";

pub(super) fn left_out() -> Note {
    Reason::ChecksLeftOut.note(format!(
        "With --workload-access=false nothing is checked of {CHECKS}. No sole replica is moved first, no dead Node is \
         fenced, and the new Node is not shielded from cluster-autoscaler."
    ))
}

/// The condition, and its note if that is news. It outlasts the Node, so with nothing to see it stays as it was.
pub fn condition(
    scene: &Scene,
    case: &Case,
    stage: Stage,
    before: &MachineRefreshStatus,
) -> (Option<Condition>, Option<Note>) {
    let previous = condition::find(&before.conditions, WORKLOADS_SAFE);
    let Some(note) = finding(scene, case, stage, previous) else { return (previous.cloned(), None) };
    let is_safe = note.reason == Reason::WorkloadsChecked;
    let is_news = note.reason.severity() == Severity::Warning
        && previous.is_none_or(|previous| previous.reason != note.reason.as_str());
    let next = Condition::next(WORKLOADS_SAFE, is_safe.into(), &note, previous, scene.now);
    (Some(Condition { observed_generation: Some(case.record.meta.generation), ..next }), is_news.then_some(note))
}

fn finding(scene: &Scene, case: &Case, stage: Stage, previous: Option<&Condition>) -> Option<Note> {
    let machine = case.machine.filter(|_| matches!(stage, Stage::Surging | Stage::Retiring { .. }))?;
    let was = |reason: Reason| previous.is_some_and(|previous| previous.reason == reason.as_str());
    if sight::is_off(scene) {
        return Some(left_out());
    }
    let view = sight::of_drain(scene, machine);
    let site = view.and_then(|view| Site::of(scene, view, machine));
    if !machine.is_alive() && was(Reason::Fenced) {
        return None;
    }
    let goes_undrained = |site: &&Site| machine.skips_drain == SetBy::Us || fence::is_due(site);
    if let Some(site) = site.as_ref().filter(|_| !machine.is_alive()).filter(goes_undrained) {
        return Some(fence::announcement(site));
    }
    if machine.skips_checks {
        let (name, key) = (machine.name(), keys::SKIP_CHECKS);
        return Some(
            Reason::ChecksLeftOut.note(format!("Machine {name} has {key}, so nothing is checked of {CHECKS}.")),
        );
    }
    let not_fenced = site.as_ref().and_then(fence::refusal);
    // The drain empties the Node, and the warning must outlast that.
    let has_warned = was(Reason::NotFenced)
        || (not_fenced.is_none() && (was(Reason::BudgetMayBlockDrain) || was(Reason::SoleReplica)));
    if view.is_none() || (!machine.is_alive() && has_warned) {
        return None;
    }
    let mut warnings = Vec::from_iter(not_fenced);
    if let Some(site) = &site {
        let soles = sole_replicas::all(site);
        let outages = soles.iter().filter(|sole| !sole.is_moved_first()).map(|sole| sole.forecast(site));
        warnings.extend(shortened(budgets::warnings(site)));
        warnings.extend(shortened(outages.collect()));
    }
    Some(match warnings.first() {
        None => Reason::WorkloadsChecked.note(format!("The drain waits for the checks of {CHECKS}.")),
        Some(first) => first.reason.note(Vec::from_iter(warnings.iter().map(|note| note.message.as_str())).join(" ")),
    })
}

fn shortened(mut warnings: Vec<Note>) -> Vec<Note> {
    if let Some(reason) = warnings.get(MAX_WARNINGS).map(|note| note.reason) {
        let more = warnings.drain(MAX_WARNINGS..).count();
        warnings.push(reason.note(format!("The same holds for {more} more.")));
    }
    warnings
}
