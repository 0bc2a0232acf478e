//! The `Refreshing` condition on Machines and MachineDeployments.
//!
//! It is true while a refresh is wanted, false while a request stands that nothing will come of,
//! and absent otherwise.

use std::collections::BTreeSet;

use crate::api::condition::Condition;
use crate::api::keys;
use crate::api::ledger::Outcome;
use crate::api::pool_refresh::PoolRefreshSpec;
use crate::api::reason::{Note, Reason};
use crate::api::refresh::Trigger;
use crate::plan::Report;
use crate::plan::cases::{Case, Docket, PoolRequest, holds_pool, not_due, template_refusal};
use crate::plan::progress::{Course, Progress, Stage};
use crate::plan::scene::Scene;
use crate::text::{listed, quoted};
use crate::view::{Kind, Machine, Meta, Posted};

/// Whether it is refreshing, and why.
type Saying = (bool, Note);

pub fn on_flagged_machine(scene: &Scene, case: &Case, progress: &Progress) -> Option<Report> {
    let machine = case.machine.filter(|_| case.is_lead())?;
    let saying = match progress.stage {
        Stage::Ended(_) if case.ledger.asks.keys().all(|trigger| *trigger == Trigger::Direct) => None,
        Stage::Ended(_) => Some((false, progress.note.clone())),
        _ => Some((true, progress.note.clone())),
    };
    on_machine(scene, machine, saying)
}

pub fn on_other_machines(scene: &Scene, docket: &Docket) -> Vec<Report> {
    let flagged: BTreeSet<&str> =
        docket.cases.iter().filter(|case| case.is_lead()).filter_map(|case| Some(case.machine?.name())).collect();
    let others = scene.machines().filter(|machine| !flagged.contains(machine.name()));
    let change = |machine: &Machine| match docket.unrecorded.get(machine.name()) {
        Some(why) => on_machine(scene, machine, Some((false, why.clone()?))),
        None => on_machine(scene, machine, None),
    };
    others.filter_map(|machine| change(machine)).collect()
}

fn on_machine(scene: &Scene, machine: &Machine, saying: Option<Saying>) -> Option<Report> {
    let saying = saying.or_else(|| Some((false, not_due(scene, machine.request.as_ref()?)?)));
    change(scene, Kind::Machine, &machine.meta, machine.posted.as_deref(), saying)
}

/// `stories` has those in flight first.
pub fn on_pool(scene: &Scene, docket: &Docket, course: &Course, stories: &[(&Case, Progress)]) -> Option<Report> {
    let pool = scene.deployment?;
    let about = |machine: &str, note: &Note| note.reason.note(format!("Machine {machine}: {}", note.message));
    let open = stories.iter().find(|(_, progress)| !matches!(progress.stage, Stage::Ended(_)));
    let open = open.map(|(case, progress)| (case.record.machine(), progress));
    // A claim whose record was deleted has no story.
    let claimed = course.progress.iter().find(|(_, progress)| progress.stage.is_in_flight());
    let current = claimed.map(|(machine, progress)| (machine.as_str(), progress)).or(open);
    let holder = stories.iter().find(|(case, _)| holds_pool(scene, &case.ledger));

    let mut saying = if let Some(stuck) = &course.stuck {
        Some((true, stuck.clone()))
    } else if let Some((machine, progress)) = current {
        Some((true, about(machine, &progress.note)))
    } else if let Some((case, progress)) = holder {
        Some((false, about(case.record.machine(), &progress.note)))
    } else if pool.template_asks {
        Some((false, template_refusal(scene)))
    } else {
        idle_request(scene, &docket.pool_request, stories)
    };

    if let PoolRequest::Standing { receipt, .. } = &docket.pool_request
        && !receipt.unmatched.is_empty()
    {
        let names = listed(receipt.unmatched.iter().map(|name| quoted(name)));
        let means_all = |name: &String| ["all", "true", "yes", "y", "on", "1", "*"].contains(&&*name.to_lowercase());
        let remedy = match receipt.unmatched.iter().any(means_all) {
            true => r#"For the whole pool, write "all" alone."#,
            false => "Correct the annotation.",
        };
        let complaint = format!("No one Machine or Node of this pool is named {names}. {remedy}");
        saying = Some(match saying {
            Some((true, note)) => (true, note.reason.note(format!("{complaint} {}", note.message))),
            _ => (false, Reason::NameNotFound.note(complaint)),
        });
    }
    change(scene, Kind::Deployment, &pool.meta, pool.posted.as_deref(), saying)
}

/// What there is to say of the pool's annotation while no record is open.
fn idle_request(scene: &Scene, request: &PoolRequest, stories: &[(&Case, Progress)]) -> Option<Saying> {
    match request {
        PoolRequest::None => None,
        PoolRequest::Unread if scene.is_frozen() => Some((true, scene.frozen_note())),
        PoolRequest::Unread => Some((true, reading(scene, Kind::Receipt, scene.pool()))),
        PoolRequest::NotDue(why) => Some((false, why.clone())),
        PoolRequest::Standing { receipt, .. } => Some(summary(scene, receipt, stories)),
    }
}

/// While what the annotation leads to is yet to be stored.
fn reading(scene: &Scene, kind: Kind, name: &str) -> Note {
    scene.refusal(kind, name).unwrap_or_else(|| Reason::Queued.note("Reading the annotation."))
}

fn summary(scene: &Scene, receipt: &PoolRefreshSpec, stories: &[(&Case, Progress)]) -> Saying {
    let mut remaining = receipt.machines.iter().filter_map(|name| scene.machine(name)).peekable();
    let Some(first) = remaining.peek().copied() else {
        let message = "Every Machine that the annotation meant is replaced. A new value asks again.";
        return (false, Reason::Refreshed.note(message));
    };
    let story = stories.iter().find(|(case, _)| case.is_lead() && case.record.machine() == first.name());
    let reason = match story.map(|(_, progress)| progress) {
        Some(Progress { stage: Stage::Ended(Outcome::Failed), note, .. }) => note.reason,
        None if first.is_alive() && (first.posted.is_none() || scene.is_refused(Kind::Record, first.name())) => {
            return (true, reading(scene, Kind::Record, first.name()));
        }
        _ => Reason::Cancelled,
    };
    let names = listed(remaining.map(|machine| machine.name()));
    (
        false,
        reason.note(format!("Of the Machines that the annotation meant, these stay: {names}. A new value asks again.")),
    )
}

fn change(scene: &Scene, kind: Kind, on: &Meta, posted: Option<&Posted>, saying: Option<Saying>) -> Option<Report> {
    let Some((refreshing, note)) = saying.filter(|_| !scene.settings.releasing) else {
        return posted.map(|posted| Report::Retract { kind, on: on.clone(), index: posted.index });
    };
    let previous = posted.map(|posted| &posted.condition);
    let condition = Condition::next(keys::REFRESHING, refreshing.into(), &note, previous, scene.now);
    (previous != Some(&condition)).then(|| Report::Post { kind, on: on.clone(), condition })
}
