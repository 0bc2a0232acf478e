//! The record's `WorkloadsSafe` condition: which checks were made, and what the pods have to bear.

use crate::api::condition::{self, Condition};
use crate::api::keys::{self, capi};
use crate::api::marks::SetBy;
use crate::api::reason::{Note, Reason, Severity};
use crate::api::refresh::{MachineRefreshStatus, Trigger, WORKLOADS_SAFE};
use crate::plan::gate::{self, Candidate};
use crate::plan::input::Context;
use crate::plan::request::Refresh;
use crate::plan::strategy::Stage;
use crate::plan::workload::{NodeToDrain, fence, full_name, sole_replicas, volumes, watch_list};
use crate::text::listed;
use crate::view::workload::Workload;

/// How many budgets the condition tells of, and how many Deployments.
const MAX_WARNINGS: usize = 3;
const CHECKS: &str = "disruption budgets, protected pods, local and zonal volumes, zones and the new Node's start-up";

fn left_out() -> Note {
    Reason::ChecksLeftOut.note(format!(
        "With --workload-access=false nothing is checked of {CHECKS}. No sole replica is moved first, no dead Node is \
         fenced, and the new Node is not shielded from cluster-autoscaler."
    ))
}

/// The condition, and its note if that is news. It outlasts the Node, so with nothing to see it stays as it was.
pub fn condition(
    ctx: &Context,
    refresh: &Refresh,
    stage: Stage,
    before: &MachineRefreshStatus,
) -> (Option<Condition>, Option<Note>) {
    let previous = condition::find(&before.conditions, WORKLOADS_SAFE);
    let note = with_lack_of_drain(refresh, stage, previous, finding(ctx, refresh, stage, previous));
    // An outage that was foreseen keeps the warning that says why.
    let has_warning = note
        .as_ref()
        .map_or(previous.is_some_and(|it| !it.is_true() && it.reason != Reason::WorkloadDown.as_str()), |it| {
            it.reason != Reason::WorkloadsChecked
        });
    let outage =
        refresh.ledger.outages_in_words().filter(|_| !has_warning).map(|words| Reason::WorkloadDown.note(words));
    let Some(note) = outage.or(note) else { return (previous.cloned(), None) };
    let is_safe = note.reason == Reason::WorkloadsChecked;
    let is_news = note.reason.severity() == Severity::Warning
        && previous.is_none_or(|previous| previous.reason != note.reason.as_str());
    let next = Condition::next(WORKLOADS_SAFE, is_safe.into(), &note, previous, ctx.now);
    (Some(Condition { observed_generation: Some(refresh.record.meta.generation), ..next }), is_news.then_some(note))
}

/// The Machine alone tells of this, so it is said even where no Node is read. A fence has its own word on the drain.
fn with_lack_of_drain(
    refresh: &Refresh,
    stage: Stage,
    previous: Option<&Condition>,
    rest: Option<Note>,
) -> Option<Note> {
    let is_in_flight = matches!(stage, Stage::Surging | Stage::Draining | Stage::Retiring { .. });
    let is_excluded = refresh.machine.is_some_and(|machine| is_in_flight && machine.skips_drain == SetBy::Others);
    if !is_excluded && !refresh.ledger.undrained {
        return rest;
    }
    let warning = not_drained(refresh);
    let has_warned = |previous: &Condition| previous.message.starts_with(&warning.message);
    match rest {
        Some(rest) if rest.reason == Reason::Fenced => Some(rest),
        Some(rest) if rest.reason != Reason::WorkloadsChecked => {
            Some(warning.reason.note(format!("{} {}", warning.message, rest.message)))
        }
        None if previous.is_some_and(|it| has_warned(it) || it.reason == Reason::Fenced.as_str()) => None,
        _ => Some(warning),
    }
}

fn not_drained(refresh: &Refresh) -> Note {
    let is_kept = if refresh.ledger.has_deleted() { refresh.ledger.kept } else { refresh.spec().keeps() };
    Reason::NotDrained.note(format!(
        "Machine {} has the annotation {}, so its pods are not drained: {}. To have Machines drained, remove it from \
         the pool's Machine template.",
        refresh.record.machine(),
        capi::EXCLUDE_DRAINING,
        if is_kept {
            "they go on running on the kept VM"
        } else {
            "they end with the VM, whatever their disruption budgets"
        },
    ))
}

fn finding(ctx: &Context, refresh: &Refresh, stage: Stage, previous: Option<&Condition>) -> Option<Note> {
    let machine =
        refresh.machine.filter(|_| matches!(stage, Stage::Surging | Stage::Draining | Stage::Retiring { .. }))?;
    let was = |reason: Reason| previous.is_some_and(|previous| previous.reason == reason.as_str());
    if !ctx.has_workload_access() {
        return Some(left_out());
    }
    let view = watch_list::of_drain(ctx, machine);
    let old = view.and_then(|view| NodeToDrain::of(ctx, view, machine));
    if machine.is_deleting() && was(Reason::Fenced) {
        return None;
    }
    let goes_undrained = |old: &&NodeToDrain| machine.skips_drain == SetBy::Us || fence::is_due(old);
    if let Some(old) = old.as_ref().filter(|_| machine.is_deleting()).filter(goes_undrained) {
        return Some(fence::announcement(old));
    }
    if machine.skips_checks {
        let (name, key) = (machine.name(), keys::SKIP_CHECKS);
        return Some(
            Reason::ChecksLeftOut.note(format!("Machine {name} has {key}, so nothing is checked of {CHECKS}.")),
        );
    }
    let not_fenced = old.as_ref().and_then(fence::refusal);
    // The drain empties the Node, and the warning must outlast that.
    let has_warned = was(Reason::NotFenced)
        || (not_fenced.is_none()
            && [
                Reason::ProtectedPodEvicted,
                Reason::BudgetMayBlockDrain,
                Reason::SoleReplica,
                Reason::BarePod,
                Reason::NewNodeUnproven,
            ]
            .into_iter()
            .any(was));
    let has_lost_node = old.is_none() && previous.is_some();
    if view.is_none()
        || (old.is_none() && ctx.running_since().is_none())
        || (machine.is_deleting() && has_lost_node)
        || ((machine.is_deleting() || stage == Stage::Draining) && has_warned)
    {
        return None;
    }
    let mut warnings = Vec::from_iter(not_fenced.into_iter().chain(gate::new_node_warning(ctx, machine)));
    // The drain may end such a pod before we look again, so the warning comes as soon as it is certain.
    let is_out_of_time =
        refresh.ledger.protected_since.is_some_and(|since| ctx.is_over(since, ctx.rules.protected_pods_timeout));
    let waits_for_pods = !is_out_of_time
        && !ctx.is_sick(machine)
        && !machine.is_guarded()
        && refresh.ledger.trigger != Trigger::HealthCheck;
    if let Some(old) = &old {
        let soles = sole_replicas::all(old);
        // A restart begins the wait for new pods again, but the warning stands until they are ready.
        let is_moving = old.node.moving_since.is_some() && soles.iter().any(|sole| sole.is_moved_first());
        if is_moving && previous.is_some_and(|previous| !previous.is_true()) {
            return None;
        }
        let outages = soles.iter().filter(|sole| !sole.is_moved_first()).map(|sole| sole.forecast(old));
        let is_evicting = machine.may_be_draining() || machine.is_marked() || !waits_for_pods;
        warnings.extend(gate::protected_pods_warning(old).filter(|_| is_evicting));
        // Our own drain uses up budgets too, and says what it waits for.
        warnings.extend(
            shortened(gate::budget_warnings(old)).into_iter().filter(|_| old.drain().is_none() || previous.is_none()),
        );
        warnings.extend(shortened(outages.collect()));
        warnings.extend(bare_pods(old));
    }
    if warnings.is_empty() {
        warnings.push(Reason::WorkloadsChecked.note(format!("The drain waits for the checks of {CHECKS}.")));
    }
    warnings.extend(view.and_then(not_served));
    Some(warnings[0].reason.note(Vec::from_iter(warnings.iter().map(|note| note.message.as_str())).join(" ")))
}

fn bare_pods(old: &NodeToDrain) -> Option<Note> {
    let bare = old.drained().filter(|pod| pod.is_active() && pod.workload.is_none());
    let names = Some(listed(bare.map(|pod| full_name(&pod.meta)))).filter(|names| !names.is_empty())?;
    Some(Reason::BarePod.note(format!("Pod {names} has no controller, so nothing starts it again.")))
}

fn not_served(view: &Workload) -> Option<Note> {
    let kinds = listed(&view.not_served);
    let message = format!("The workload cluster does not serve {kinds}, so it has none to check.");
    (!kinds.is_empty()).then(|| Reason::WorkloadsChecked.note(message))
}

/// All that a dry run can say of the pods, with what holds the refresh first. Or why that is not known.
pub fn findings(candidate: &Candidate) -> Vec<Note> {
    let mut notes = findings_on_the_node(candidate);
    notes.extend((candidate.machine.skips_drain == SetBy::Others).then(|| not_drained(candidate.refresh)));
    notes
}

fn findings_on_the_node(candidate @ Candidate { ctx, .. }: &Candidate) -> Vec<Note> {
    let Some(old) = candidate.node() else {
        return Vec::from_iter((!ctx.has_workload_access()).then(left_out).or(ctx.workload_error().cloned()));
    };
    let of_node = gate::answers(candidate).into_iter().filter(|answer| answer.is_about_the_node);
    let mut notes: Vec<Note> = of_node.flat_map(|answer| answer.objections).collect();
    if notes.is_empty() {
        let note = |fact| Reason::VolumeStranded.note(format!("{fact} A new Machine in another zone is discarded."));
        notes.extend(volumes::stranded(&old).into_iter().map(note));
    }
    notes.extend(gate::fit_warnings(candidate).into_iter().chain(gate::budget_warnings(&old)).chain(bare_pods(&old)));
    notes.extend(sole_replicas::all(&old).iter().map(|sole| sole.forecast(&old)));
    notes.extend(fence::is_due(&old).then(|| fence::announcement(&old)).or(fence::refusal(&old)));
    notes.extend(not_served(old.view));
    notes
}

fn shortened(mut warnings: Vec<Note>) -> Vec<Note> {
    if let Some(reason) = warnings.get(MAX_WARNINGS).map(|note| note.reason) {
        let more = warnings.drain(MAX_WARNINGS..).count();
        warnings.push(reason.note(format!("The same holds for {more} more.")));
    }
    warnings
}
