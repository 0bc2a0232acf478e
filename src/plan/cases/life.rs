//! The life of a record: opened, tied to its Machine, told what happens, ended, and perhaps reopened.

use std::sync::Arc;

use super::{Case, KEEP_RECORDS_FOR, PoolRequest, asks, ending};
use crate::api::ledger::{Asks, Binding, Ending, Flaps, Ledger, Outcome};
use crate::api::marks::{Retirement, SetBy};
use crate::api::reason::Reason;
use crate::api::refresh::{MachineRefreshSpec, Phase, Trigger};
use crate::plan::scene::Scene;
use crate::plan::stored;
use crate::view::{Machine, Record};

pub fn open(scene: &Scene, machine: &Machine, asks: Asks) -> (MachineRefreshSpec, Ledger) {
    let mut ledger = Ledger { binding: Some(binding(scene, machine)), ..Ledger::new(asks, scene.now) };
    note_health_check(scene, machine, &mut ledger);
    note_settings(scene, &mut ledger);
    let reason = asks::reason(scene, machine, ledger.trigger);
    (MachineRefreshSpec { machine_name: machine.name().to_owned(), reason, cancel: None }, ledger)
}

/// The record's ledger. It has none if a user created it, or replaced it whole; then an ending stays an ending.
pub fn ledger_of(record: &Record) -> Ledger {
    record.ledger.clone().unwrap_or_else(|| {
        let outcome = match record.status.phase {
            Some(Phase::Succeeded) => Some(Outcome::Succeeded),
            Some(Phase::Failed | Phase::Cancelled) => Some(Outcome::Cancelled),
            _ => None,
        };
        let ending = outcome.map(|outcome| Ending {
            outcome,
            at: record.status.end_time.unwrap_or(record.meta.created),
            why: (if outcome == Outcome::Succeeded { Reason::Refreshed } else { Reason::Cancelled })
                .note(record.status.message.clone().unwrap_or_default()),
            holds_template: None,
        });
        let asks = Asks::from([(record.status.trigger.unwrap_or_default(), String::new())]);
        let mut ledger = Ledger { ending, ..Ledger::new(asks, record.meta.created) };
        if outcome == Some(Outcome::Cancelled) {
            // Which requests it answered is lost. With no id, each stands for whichever is there.
            let others = Trigger::ALL.into_iter().filter(|trigger| *trigger != Trigger::Direct);
            ledger.asks.extend(others.map(|trigger| (trigger, String::new())));
        }
        ledger
    })
}

pub fn binding(scene: &Scene, machine: &Machine) -> Binding {
    Binding {
        cluster: machine.cluster.clone(),
        pool: machine.pool().map(str::to_owned),
        cluster_uid: scene.seen.cluster.as_ref().map(|cluster| cluster.meta.uid.clone()),
        machine_uid: machine.meta.uid.clone(),
    }
}

/// Brings a record up to date. `lead` names the record that speaks for its Machine.
pub fn review<'a>(scene: &Scene<'a>, pool_request: &PoolRequest, record: &'a Arc<Record>, lead: &'a str) -> Case<'a> {
    let mut case = Case {
        record,
        machine: scene.machine(record.machine()),
        ledger: ledger_of(record),
        reopen: None,
        superseded_by: Some(lead).filter(|lead| *lead != record.meta.name),
    };
    if let Some(machine) = case.machine {
        if is_namesake(scene, machine, &case.ledger) {
            case.machine = None;
            reopen_for_namesake(scene, machine, &mut case);
        } else {
            rebind(scene, machine, &mut case.ledger);
            hear_asks(scene, pool_request, machine, &mut case);
        }
    }
    note_progress(scene, &mut case);
    if case.ledger.is_open() && case.reopen.is_none() {
        case.ledger.ending = ending::reached(scene, &case);
    }
    // A value that is yet to be read may hold a request from before the cancel.
    let is_unread = matches!(pool_request, PoolRequest::Unread) && scene.deployment.is_some();
    let is_cancelled = record.is_cancelled() && !case.ledger.is_open();
    case.ledger.cancel_seen = is_cancelled && (case.ledger.cancel_seen || !is_unread);
    case
}

/// Whether this is another Machine than the one that the record is about.
fn is_namesake(scene: &Scene, machine: &Machine, ledger: &Ledger) -> bool {
    let succeeded = ledger.ending.as_ref().is_some_and(|ending| ending.outcome == Outcome::Succeeded);
    let cluster_uid = scene.seen.cluster.as_ref().map(|cluster| &cluster.meta.uid);
    succeeded
        || (ledger.binding.as_ref())
            .is_some_and(|bound| bound.machine_uid != machine.meta.uid && bound.cluster_uid.as_ref() == cluster_uid)
}

fn reopen_for_namesake<'a>(scene: &Scene, machine: &'a Arc<Machine>, case: &mut Case<'a>) {
    // The pool's receipt meant the earlier Machine of this name.
    let asks = asks::standing(scene, &PoolRequest::None, machine, &Asks::new());
    let wanted = !asks.is_empty() || case.record.retry;
    if wanted && machine.is_alive() && may_reopen(scene, case) && scene.is_confirmed() {
        case.machine = Some(machine);
        reopen(scene, machine, asks, case);
    }
}

/// A move or a restore gives everything a new UID. The cache may show only half of that.
fn rebind(scene: &Scene, machine: &Machine, ledger: &mut Ledger) {
    let current = Some(binding(scene, machine));
    let is_due = ledger.binding != current && scene.seen.cluster.is_some() && !scene.is_frozen();
    if ledger.binding.is_none() || (is_due && scene.is_confirmed()) {
        ledger.binding = current;
    }
}

fn hear_asks(scene: &Scene, pool_request: &PoolRequest, machine: &Machine, case: &mut Case) {
    if !machine.is_alive() {
        return;
    }
    let mut asks = asks::standing(scene, pool_request, machine, &case.ledger.asks);
    if case.ledger.is_open() {
        if case.is_lead() {
            case.ledger.set_asks(asks);
            note_health_check(scene, machine, &mut case.ledger);
        }
        // A retry of what is still running has nothing to do, and must not lie in wait for its end.
        case.reopen = case.record.retry.then(|| MachineRefreshSpec { cancel: None, ..case.record.spec.clone() });
        return;
    }

    if case.is_lead() && (case.ledger.cancel_seen || !case.record.is_cancelled()) {
        let still_answered = |(trigger, id): (&Trigger, &String)| {
            Some((*trigger, asks.get(trigger).map(|standing| if id.is_empty() { standing } else { id })?.clone()))
        };
        case.ledger.asks = case.ledger.asks.iter().filter_map(still_answered).collect();
    } else {
        // The lead or a new cancel answers them all, so that none is news to this record later.
        case.ledger.asks.clone_from(&asks);
    }
    if !may_reopen(scene, case) {
        return;
    }
    if case.record.retry {
        reopen(scene, machine, asks, case);
    } else if case.is_lead() && asks.iter().any(|(trigger, id)| is_news(scene, &case.ledger, *trigger, id)) {
        let flaps = case.ledger.flaps;
        asks.remove(&Trigger::Direct);
        reopen(scene, machine, asks, case);
        case.ledger.flaps = flaps;
    }
}

/// Whether an ask is one that the ended record has not answered.
fn is_news(scene: &Scene, ledger: &Ledger, trigger: Trigger, id: &str) -> bool {
    let Some(ending) = &ledger.ending else { return false };
    let has_failed = ending.outcome == Outcome::Failed && ending.why.reason != Reason::AlreadyRequested;
    match trigger {
        // Nobody would ask again for these, so the record starts over when it would expire.
        Trigger::HealthCheck | Trigger::MaxAge
            if has_failed && !ledger.cancel_seen && scene.has_passed(KEEP_RECORDS_FOR, ending.at) =>
        {
            true
        }
        // Until then only a person or a new template lifts the hold; a Machine that flaps does not.
        Trigger::HealthCheck | Trigger::MaxAge if ending.holds_template.is_some() => !ending::holds_pool(scene, ledger),
        // An edit to the list is about its other names.
        Trigger::DeploymentAnnotation if !has_failed || ledger.cancel_seen => !ledger.asks.contains_key(&trigger),
        _ => ledger.asks.get(&trigger).is_none_or(|answered| answered != id),
    }
}

/// Reopening clears `spec.cancel`, so it waits as little as it can: a cancel that is set meanwhile would be lost.
/// It waits only while the claim may yet delete the Machine, or has a failure that would count against the new request.
fn may_reopen(scene: &Scene, case: &Case) -> bool {
    let target = scene.claim.and_then(|claim| claim.target(case.record.machine()));
    let is_claimed = target.is_some_and(|target| target.dropped.as_ref().is_none_or(|dropped| dropped.failed));
    !case.ledger.is_open() && !is_claimed && !scene.settings.releasing && !case.record.meta.deleting
}

fn reopen(scene: &Scene, machine: &Machine, mut asks: Asks, case: &mut Case) {
    if asks.is_empty() {
        asks.insert(Trigger::Direct, String::new());
    }
    let (spec, ledger) = open(scene, machine, asks);
    case.ledger = ledger;
    case.reopen = Some(MachineRefreshSpec { reason: spec.reason.or(case.record.spec.reason.clone()), ..spec });
}

fn note_health_check(scene: &Scene, machine: &Machine, ledger: &mut Ledger) {
    if ledger.health_check.is_none() && ledger.asks.contains_key(&Trigger::HealthCheck) {
        ledger.health_check = asks::health_check_of(scene, machine);
    }
}

fn note_settings(scene: &Scene, ledger: &mut Ledger) {
    if !scene.has_invalid_policy() {
        ledger.settings = Some(scene.rules.settings.clone());
    }
}

/// Copies what the claim and the marks say, before they go.
fn note_progress(scene: &Scene, case: &mut Case) {
    if !case.is_lead() {
        return;
    }
    let ledger = &mut case.ledger;
    // Not while it is queued, or an edit to a policy would rewrite every record.
    if stored::is_in_flight(scene.seen, case.record) {
        note_settings(scene, ledger);
    }
    if let Some(machine) = case.machine.filter(|machine| !machine.is_alive())
        && let Some(Retirement::ReplacedBy(replacement)) = &machine.retirement
    {
        ledger.replacement = Some(replacement.clone());
        // A cancel that came after the point of no return.
        ledger.ending = None;
    }

    let Some(claim) = scene.claim else { return note_lost_claim(scene, case) };
    let Some(target) = claim.target(case.record.machine()) else { return };
    let Some(dropped) = &target.dropped else { return };
    if dropped.failed && ledger.failures < target.attempt {
        ledger.failures = target.attempt;
        ledger.last_failure = Some(dropped.why.clone());
    }
    if dropped.why.reason == Reason::Recovered && ledger.flaps.is_none_or(|flaps| flaps.last < claim.since) {
        let count = ledger.flaps.map_or(0, |flaps| flaps.count).saturating_add(1);
        ledger.flaps = Some(Flaps { count, last: scene.now.max(claim.since) });
    }
}

/// A tool that replaces whole objects removes the claim with the pause. Only the set's mark then shows that an
/// attempt was cut short, and only the status whose it was. Uncounted, it would spend one VM after another.
fn note_lost_claim(scene: &Scene, case: &mut Case) {
    let status = &case.record.status;
    let attempt = status.attempts.filter(|_| status.phase == Some(Phase::Surging)).unwrap_or_default();
    let is_stripped = scene.deployment.is_some_and(|pool| pool.claim.is_none() && pool.pause == SetBy::Nobody)
        && scene.seen.sets.values().any(|set| set.surge.is_some());
    let is_uncounted =
        case.ledger.is_open() && case.ledger.failures < attempt && case.machine.is_some_and(|old| old.is_alive());
    if is_uncounted && is_stripped && !scene.is_doomed() && scene.is_confirmed() {
        let message = format!("Someone removed our pause and our claim from MachineDeployment {}.", scene.pool());
        case.ledger.failures = attempt;
        case.ledger.last_failure = Some(Reason::PauseLifted.note(message));
    }
}
