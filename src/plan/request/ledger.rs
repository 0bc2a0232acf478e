//! A record's ledger: opened, tied to its Machine, kept up to date, ended, and perhaps opened again.

use std::sync::Arc;

use strum::IntoEnumIterator;

use super::{PoolAnnotation, Refresh, asks, ending, pods, refusal, repairs, vacancy};
use crate::api::condition::whole_seconds;
use crate::api::ledger::{Asks, Binding, Ending, Flaps, Ledger, Outcome, Vacancy};
use crate::api::marks::{Retirement, SetBy};
use crate::api::reason::Reason;
use crate::api::refresh::{MachineRefreshSpec, Phase, Trigger};
use crate::plan::input::{Context, Started, is_in_flight};
use crate::text::digest;
use crate::view::{Machine, MachineRefresh};

pub fn open(ctx: &Context, machine: &Machine, asks: Asks) -> (MachineRefreshSpec, Ledger) {
    let mut ledger = Ledger { binding: Some(binding(ctx, machine)), ..Ledger::new(asks, ctx.now) };
    note_health_check(ctx, machine, &mut ledger);
    note_settings(ctx, &mut ledger);
    let reason = asks::reason(ctx, machine, ledger.trigger);
    let requested_by = asks::requester(ctx, machine, ledger.trigger);
    (MachineRefreshSpec { machine_name: machine.name().to_owned(), reason, requested_by, ..Default::default() }, ledger)
}

/// The record's ledger. It has none if a user created it, or replaced it whole; then an ending stays an ending.
pub fn ledger_of(record: &MachineRefresh) -> Ledger {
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
        let first = if record.campaign.is_some() { Trigger::Campaign } else { Trigger::Direct };
        let asks = Asks::from([(record.status.trigger.unwrap_or(first), String::new())]);
        let mut ledger = Ledger { ending, ..Ledger::new(asks, record.meta.created) };
        if outcome == Some(Outcome::Cancelled) {
            // We no longer know which requests were cancelled. An empty id is filled in with that of the request that stands.
            let others = Trigger::iter().filter(|trigger| !trigger.is_the_records_own());
            ledger.asks.extend(others.map(|trigger| (trigger, String::new())));
        }
        ledger
    })
}

pub fn binding(ctx: &Context, machine: &Machine) -> Binding {
    Binding {
        cluster: machine.cluster.clone(),
        pool: machine.pool().map(str::to_owned),
        cluster_uid: ctx.snapshot.cluster.as_ref().map(|cluster| cluster.meta.uid.clone()),
        machine_uid: machine.meta.uid.clone(),
    }
}

/// Brings a record up to date. `primary` names its Machine's primary record.
pub fn review<'a>(
    ctx: &Context<'a>,
    pool_annotation: &PoolAnnotation,
    record: &'a Arc<MachineRefresh>,
    primary: &'a str,
) -> Refresh<'a> {
    let mut refresh = Refresh {
        record,
        machine: ctx.in_pool(record.machine()),
        ledger: ledger_of(record),
        reopen: None,
        superseded_by: Some(primary).filter(|primary| *primary != record.meta.name),
        wants_live_read: false,
    };
    if let Some(machine) = refresh.machine {
        if is_another_machine(ctx, machine, &refresh.ledger) {
            refresh.machine = None;
            reopen_for_another_machine(ctx, machine, &mut refresh);
        } else {
            rebind(ctx, machine, &mut refresh);
            update_asks(ctx, pool_annotation, machine, &mut refresh);
        }
    }
    note_progress(ctx, &mut refresh);
    if refresh.ledger.is_open() && refresh.reopen.is_none() {
        refresh.ledger.ending = ending::reached(ctx, &mut refresh);
    }
    vacancy::name_late_replacement(ctx, &mut refresh);
    // A value that is yet to be read may hold a request from before the cancel.
    let is_unread = matches!(pool_annotation, PoolAnnotation::Unread) && ctx.pool.is_some();
    let is_cancelled = record.is_cancelled() && !refresh.ledger.is_open();
    refresh.ledger.cancel_seen = is_cancelled && (refresh.ledger.cancel_seen || !is_unread);
    refresh
}

/// Whether a later Machine has taken the name of the one that the record is about.
fn is_another_machine(ctx: &Context, machine: &Machine, ledger: &Ledger) -> bool {
    let succeeded = ledger.ending.as_ref().is_some_and(|ending| ending.outcome == Outcome::Succeeded);
    let cluster_uid = ctx.snapshot.cluster.as_ref().map(|cluster| &cluster.meta.uid);
    // A move changes every UID, but a Machine that we have deleted would arrive with our marks. One that its control
    // plane has remediated may not.
    let is_gone = ledger.vacancy.is_some_and(|it| it.gone_at.is_some() || !machine.is_in_control_plane());
    let lacks_marks = is_gone && !machine.is_marked() && machine.attempt.is_none() && !machine.is_handed_back;
    let differs = |bound: &Binding| {
        bound.machine_uid != machine.meta.uid && (bound.cluster_uid.as_ref() == cluster_uid || lacks_marks)
    };
    succeeded || ledger.binding.as_ref().is_some_and(differs)
}

fn reopen_for_another_machine<'a>(ctx: &Context, machine: &'a Arc<Machine>, refresh: &mut Refresh<'a>) {
    // The PoolRefresh meant the earlier Machine of this name.
    let asks = asks::standing(ctx, &PoolAnnotation::None, machine, &Asks::new());
    let wanted = !asks.is_empty() || refresh.record.retry;
    if wanted && !machine.is_deleting() && may_reopen(ctx, refresh) && refresh.confirm(ctx) {
        refresh.machine = Some(machine);
        let earlier = refresh.ledger.sick_young.take();
        reopen(ctx, machine, asks, refresh);
        if let Some((new, old)) = refresh.ledger.sick_young.as_mut().zip(earlier)
            && new.template == old.template
        {
            new.namesakes = old.namesakes.saturating_add(1);
        }
        let naming = ctx.snapshot.pool_refresh.as_ref().filter(|it| it.spec.machines.contains(machine.name()));
        refresh.ledger.earlier_pool_request = naming.map(|it| digest(&it.spec.value));
    }
}

/// A move or a restore gives everything a new UID. The cache may show only half of that.
fn rebind(ctx: &Context, machine: &Machine, refresh: &mut Refresh) {
    let current = Some(binding(ctx, machine));
    let is_due = refresh.ledger.binding != current && ctx.snapshot.cluster.is_some() && !ctx.cluster_is_paused();
    if refresh.ledger.binding.is_none() || (is_due && refresh.confirm(ctx)) {
        refresh.ledger.binding = current;
    }
}

fn update_asks(ctx: &Context, pool_annotation: &PoolAnnotation, machine: &Machine, refresh: &mut Refresh) {
    if machine.is_guarded() && refresh.is_primary() && !refresh.ledger.is_open() && !refresh.record.meta.deleting {
        return reopen(ctx, machine, Asks::from([(Trigger::GuardedDelete, String::new())]), refresh);
    }
    if machine.is_deleting() {
        return;
    }
    let mut asks = asks::standing(ctx, pool_annotation, machine, &refresh.ledger.asks);
    if let PoolAnnotation::Standing { trigger, id, .. } = pool_annotation
        && refresh.ledger.earlier_pool_request.as_ref() == Some(id)
    {
        asks.remove(trigger);
    } else if !matches!(pool_annotation, PoolAnnotation::Unread) {
        refresh.ledger.earlier_pool_request = None;
    }
    if repairs::stands(ctx, machine, &refresh.ledger) {
        asks.insert(Trigger::HealthCheck, String::new());
    }
    if refresh.record.is_withdrawn {
        asks.remove(&Trigger::Campaign);
    }
    if refresh.record.by_name {
        asks.insert(Trigger::Direct, String::new());
    }
    if refresh.ledger.is_open() {
        let outlasts_its_campaign = refresh.is_primary() && outlasts_its_campaign(refresh, &asks);
        if refresh.is_primary() {
            refresh.ledger.set_asks(asks);
            note_health_check(ctx, machine, &mut refresh.ledger);
        }
        // A retry of what is still running is removed now, or it would start the refresh again when it ends.
        refresh.reopen =
            refresh.record.retry.then(|| MachineRefreshSpec { cancel: None, ..refresh.record.spec.clone() });
        if outlasts_its_campaign {
            let spec = refresh.spec().clone();
            refresh.reopen = Some(MachineRefreshSpec { strategy: None, cordon: None, keep: None, avoid: None, ..spec });
        }
        return;
    }

    if refresh.is_primary() && (refresh.ledger.cancel_seen || !refresh.record.is_cancelled()) {
        let still_answered = |(trigger, id): (&Trigger, &String)| {
            Some((*trigger, asks.get(trigger).map(|standing| if id.is_empty() { standing } else { id })?.clone()))
        };
        refresh.ledger.asks = refresh.ledger.asks.iter().filter_map(still_answered).collect();
    } else {
        // The primary record or a new cancel answers them all, so none may reopen this record later.
        refresh.ledger.asks.clone_from(&asks);
    }
    let Some(cause) = Reopening::of(ctx, machine, refresh, &asks) else { return };
    let before = refresh.ledger.clone();
    asks.retain(|trigger, _| cause == Reopening::Afresh || !trigger.is_the_records_own());
    reopen(ctx, machine, asks, refresh);
    match cause {
        Reopening::Afresh => {}
        Reopening::Repair => {
            let Ledger { failures, last_failure, reboot, sick_young, extra_attempts, .. } = before;
            let extra_attempts = (failures + 1).checked_sub(ctx.attempts()).filter(|it| *it > 0).or(extra_attempts);
            refresh.ledger =
                Ledger { failures, last_failure, reboot, sick_young, extra_attempts, ..refresh.ledger.clone() };
        }
        Reopening::NewRequest => {
            (refresh.ledger.flaps, refresh.ledger.bad_spells) = (before.flaps, before.bad_spells);
            repairs::note(ctx, machine, &mut refresh.ledger);
        }
    }
}

/// Why a record that has ended starts again.
#[derive(PartialEq)]
enum Reopening {
    Afresh,
    /// A health check still asks, and what stood in the way is gone.
    Repair,
    NewRequest,
}

impl Reopening {
    fn of(
        ctx: &Context,
        machine: &Machine,
        refresh @ Refresh { record, ledger, .. }: &Refresh,
        asks: &Asks,
    ) -> Option<Self> {
        let is_new = |(trigger, id): (&Trigger, &String)| is_unanswered(ctx, ledger, *trigger, id);
        match refresh.is_primary() {
            // The record of its attempt was deleted, and the gates need one.
            true if ctx.cannot_go_back(machine) && !record.meta.deleting => Some(Self::Afresh),
            _ if !may_reopen(ctx, refresh) => None,
            _ if record.retry => Some(Self::Afresh),
            true if asks.contains_key(&Trigger::HealthCheck) && can_be_repaired_now(ctx, machine, ledger) => {
                Some(Self::Repair)
            }
            is_primary => (is_primary && asks.iter().any(is_new)).then_some(Self::NewRequest),
        }
    }
}

/// Whether other requests now take over from a campaign that has withdrawn, and whose options they never chose. It is
/// true only until the ledger has these `asks`, so an option that someone sets afterwards stays.
fn outlasts_its_campaign(Refresh { record, ledger, .. }: &Refresh, asks: &Asks) -> bool {
    let was_the_campaigns = ledger.asks.contains_key(&Trigger::Campaign) || ledger.asks.is_empty();
    let goes_on = !asks.is_empty() && !record.is_cancelled();
    record.is_withdrawn && was_the_campaigns && goes_on && !asks.contains_key(&Trigger::Direct)
}

/// Whether we gave up for want of a spare or for the pods, refused the Machine or ran `release`, and that no longer stands in the way.
fn can_be_repaired_now(ctx: &Context, machine: &Machine, ledger: &Ledger) -> bool {
    match ledger.ending.as_ref().filter(|_| !ledger.cancel_seen).map(|ending| ending.why.reason) {
        Some(Reason::AttemptsExhausted) => {
            let is_due = repairs::next_attempt_at(ctx, ledger).is_some_and(|time| time <= ctx.now);
            is_due || ctx.serves_nothing(machine, true) || machine.is_in_control_plane()
        }
        Some(Reason::Released | Reason::PodsNotReady) => true,
        Some(reason) if refusal::is_about_the_owner(reason) => {
            machine.is_in_control_plane()
                || (ctx.pool.is_some() && refusal::by_pool(ctx, machine, ctx.rules.strategy).is_none())
        }
        _ => false,
    }
}

/// Such a record stays for as long as the health check asks, and starts over as soon as the refusal no longer holds.
pub fn is_refused_repair(ledger: &Ledger) -> bool {
    let is_refused = ledger.ending.as_ref().is_some_and(|ending| refusal::is_about_the_owner(ending.why.reason));
    is_refused && ledger.asks.contains_key(&Trigger::HealthCheck) && !ledger.cancel_seen
}

/// Whether an ask is one that the ended record has not answered.
fn is_unanswered(ctx: &Context, ledger: &Ledger, trigger: Trigger, id: &str) -> bool {
    let Some(ending) = &ledger.ending else { return false };
    let has_failed = ending.outcome == Outcome::Failed && ending.why.reason != Reason::AlreadyRequested;
    match trigger {
        Trigger::HealthCheck if is_refused_repair(ledger) => false,
        // Each try would be another outage.
        Trigger::MaxAge if ledger.has_done_harm() && has_failed => !ending::holds_pool(ctx, ledger),
        // Nobody would ask again for these, so the record starts over when it would expire.
        Trigger::HealthCheck | Trigger::MaxAge
            if has_failed && !ledger.cancel_seen && ledger.expiry() <= Some(ctx.now) =>
        {
            true
        }
        // Until then only a person or a new template lifts the hold; a Machine that flaps does not.
        Trigger::HealthCheck | Trigger::MaxAge if ending.holds_template.is_some() => !ending::holds_pool(ctx, ledger),
        // An edit to the list is about its other names.
        Trigger::DeploymentAnnotation if !has_failed || ledger.cancel_seen => !ledger.asks.contains_key(&trigger),
        _ => ledger.asks.get(&trigger).is_none_or(|answered| answered != id),
    }
}

/// Reopening clears `spec.cancel`, so it waits as little as it can: a cancel that is set meanwhile would be lost.
/// It waits only while an attempt may yet delete the Machine, or has a failure that would count against the new request.
fn may_reopen(ctx: &Context, refresh: &Refresh) -> bool {
    let target = ctx.target(refresh.record.machine());
    let is_claimed = target.is_some_and(|target| target.dropped.as_ref().is_none_or(|dropped| dropped.failed));
    !refresh.ledger.is_open() && !is_claimed && !ctx.settings.releasing && !refresh.record.meta.deleting
}

fn reopen(ctx: &Context, machine: &Machine, mut asks: Asks, refresh: &mut Refresh) {
    if asks.is_empty() {
        asks.insert(Trigger::Direct, String::new());
    }
    let (spec, ledger) = open(ctx, machine, asks);
    refresh.ledger = Ledger { earlier_pool_request: refresh.ledger.earlier_pool_request.take(), ..ledger };
    let before = &refresh.record.spec;
    refresh.reopen = Some(match refresh.record.retry {
        true => MachineRefreshSpec { reason: before.reason.clone().or(spec.reason), cancel: None, ..before.clone() },
        // Whoever chose `DeleteFirst` or `keep` for one request has not chosen it for the next.
        false => MachineRefreshSpec { reason: spec.reason.or(before.reason.clone()), ..spec },
    });
}

fn note_health_check(ctx: &Context, machine: &Machine, ledger: &mut Ledger) {
    if ledger.health_check.is_none() && ledger.asks.contains_key(&Trigger::HealthCheck) {
        ledger.health_check = asks::health_check_of(ctx, machine);
    }
    repairs::note(ctx, machine, ledger);
}

fn note_settings(ctx: &Context, ledger: &mut Ledger) {
    if !ctx.has_invalid_policy() {
        ledger.settings = Some(ctx.rules.settings.clone());
    }
}

/// Copies what the attempt and the marks say, before they go.
fn note_progress(ctx: &Context, refresh: &mut Refresh) {
    if !refresh.is_primary() {
        return;
    }
    let ledger = &mut refresh.ledger;
    // Not while it is queued, or an edit to a policy would rewrite every record.
    if is_in_flight(ctx.snapshot, refresh.record) {
        note_settings(ctx, ledger);
    }
    refresh.machine.inspect(|machine| pods::note(ctx, machine, ledger));
    if let Some(reboot) = refresh.machine.and_then(|it| it.reboot.as_ref()).filter(|it| it.since >= ledger.requested) {
        ledger.reboot = Some(reboot.note(refresh.record.machine()));
    }
    if let Some(machine) = refresh.machine.filter(|it| it.may_be_draining()) {
        ledger.kept = machine.has_keep_hook;
    }
    let started = ctx.started(refresh.record.machine());
    if let Some(machine) =
        refresh.machine.filter(|it| it.may_be_draining() && (it.is_marked_as_flagged() || it.is_handed_back))
    {
        let since = whole_seconds(started.map_or(ctx.now, |it| it.since));
        (ledger.replacement, ledger.vacancy) = match &machine.retirement {
            Some(Retirement::ReplacedBy(replacement)) => (Some(replacement.clone()), None),
            _ => (None, ledger.vacancy.or(Some(Vacancy { since, gone_at: None }))),
        };
        ledger.undrained = machine.skips_drain == SetBy::Others;
        // A cancel that came after the point of no return.
        ledger.ending = None;
    }

    let Some(Started { since, target, .. }) = started else {
        // A move has revived the Machine, and nothing deletes it again.
        let is_back = refresh.machine.is_some_and(|machine| !machine.is_deleting() && !machine.is_marked());
        if is_back && refresh.ledger.vacancy.is_some() && refresh.confirm(ctx) {
            refresh.ledger.vacancy = None;
        }
        return note_lost_claim(ctx, refresh);
    };
    let ledger = &mut refresh.ledger;
    let Some(dropped) = &target.dropped else { return };
    if dropped.failed && (ledger.failures < target.attempt || dropped.is_harm()) {
        ledger.failures = ledger.failures.max(target.attempt);
        ledger.last_failure = Some(dropped.why.clone());
    }
    ledger.gave_way |= dropped.why.reason == Reason::PoolChanged;
    ledger.was_blocked |= dropped.why.reason == Reason::CreationBlocked;
    if dropped.why.reason == Reason::Recovered && ledger.flaps.is_none_or(|flaps| flaps.last < since) {
        let count = ledger.flaps.map_or(0, |flaps| flaps.count).saturating_add(1);
        ledger.flaps = Some(Flaps { count, last: ctx.now.max(since) });
    }
}

/// A tool that replaces whole objects removes the claim with the pause. The set's mark still shows that an attempt
/// was cut short, and the record's phase shows whose. It counts as failed, or one VM after another would be spent.
fn note_lost_claim(ctx: &Context, refresh: &mut Refresh) {
    let status = &refresh.record.status;
    let attempt = status.attempts.filter(|_| status.phase.is_some_and(Phase::can_go_either_way)).unwrap_or_default();
    let is_stripped = ctx
        .snapshot
        .machine_deployment
        .as_ref()
        .is_some_and(|pool| pool.claim.is_none() && pool.pause == SetBy::Nobody)
        && ctx.sets().any(|set| set.surge.is_some());
    let is_uncounted = refresh.ledger.is_open()
        && refresh.ledger.failures < attempt
        && refresh.machine.is_some_and(|old| !old.is_deleting());
    if is_uncounted && is_stripped && !ctx.pool_is_deleting() && refresh.confirm(ctx) {
        let message = format!("Someone removed our pause and our claim from {}.", ctx.pool_name());
        refresh.ledger.failures = attempt;
        refresh.ledger.last_failure = Some(Reason::PauseLifted.note(message));
    }
}
