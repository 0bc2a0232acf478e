//! What the records remember of repairs, so that no remedy is tried for ever.
//!
//! A Node's own record counts its bad spells. The records of a pool together tell whether its new Machines last.

use std::iter;

use jiff::{SignedDuration, Timestamp};

use super::Refresh;
use crate::api::condition::{Truth, whole_seconds};
use crate::api::ledger::{Ledger, SPELLS_THAT_STAND, SickYoung};
use crate::api::marks::SetBy;
use crate::api::reason::Reason;
use crate::api::reboot::{Reboot, was_cut_short};
use crate::api::refresh::Trigger;
use crate::plan::input::{Context, after};
use crate::view::Machine;

/// Bad spells that are further apart than this are no relapses.
const RELAPSE_WITHIN: SignedDuration = SignedDuration::from_hours(24);
/// A Machine that is well at this age shows that its pool can make good ones.
const YOUNG_FOR: SignedDuration = SignedDuration::from_hours(1);
const MAX_DOUBLINGS: u32 = 8;

/// For a pool whose replacements keep failing.
#[derive(Clone, Copy)]
pub struct Slowdown {
    pub failures: usize,
    /// How long each repair waits.
    pub delay: SignedDuration,
    /// When a new Machine that is well may have lasted for long enough to end it.
    pub may_end_at: Option<Timestamp>,
}

/// Notes what a health check's request tells of the Machine.
pub fn note(ctx: &Context, machine: &Machine, ledger: &mut Ledger) {
    let request = ctx.snapshot.remediations.get(machine.name());
    let Some(request) = request.filter(|_| ledger.asks.contains_key(&Trigger::HealthCheck)) else { return };
    // The check makes its request first, and says why afterwards.
    if ledger.finding.is_none() && machine.health_check == Truth::False && !machine.detail.is_empty() {
        ledger.finding = Some(machine.detail.clone());
    }
    if machine.remediation_forced {
        return;
    }
    // In an outage the fault is not the Node's. A request from before the Cluster was resumed, or from that same second,
    // may be a move's copy.
    let spell = request.meta.created;
    if ctx.outage(machine).is_some() {
        ledger.bad_spells.clear();
    } else if machine.node.is_some() && ctx.running_since().is_some_and(|since| since < spell) {
        ledger.bad_spells.insert(spell);
        ledger.bad_spells.retain(|earlier| spell.duration_since(*earlier) < RELAPSE_WITHIN);
        while ledger.bad_spells.len() > SPELLS_THAT_STAND {
            ledger.bad_spells.pop_first();
        }
    }
    let created = machine.meta.created;
    let is_young = spell < after(created, YOUNG_FOR) || machine.node.is_none();
    // While a rollout stands still, an old set goes on making the replacements.
    let predates_template = machine.outdated && ctx.newest_set().is_none_or(|set| created < set.meta.created);
    if ledger.sick_young.is_none() && is_young && !predates_template && is_replacement(ctx, machine) {
        ledger.sick_young =
            ctx.pool.map(|pool| SickYoung { created, template: pool.template().to_owned(), namesakes: 0 });
    }
    if let (None, Some(try_first)) = (&ledger.reboot, &request.try_first) {
        ledger.reboot = Reboot::new(try_first, ctx.now).err();
    }
}

/// Whether a health check's request stands even if the check takes it back.
pub fn stands(ctx: &Context, machine: &Machine, ledger: &Ledger) -> bool {
    let is_exempt = SetBy::of(machine.skip_remediation.as_deref()) == SetBy::Others;
    // Without a spare that works, a Node that is well for now is better than none.
    let can_be_met = ctx.can_make_spares() && ledger.failures == 0;
    let was_asked = ledger.is_open() && ledger.asks.contains_key(&Trigger::HealthCheck);
    was_asked && ledger.keeps_relapsing() && can_be_met && !is_exempt
}

/// The Machine that this one has replaced. The mark tells until the record does.
pub fn replaced_by<'a>(ctx: &Context<'a>, new: &Machine) -> Option<&'a str> {
    let by_mark =
        ctx.machines().find(|old| old.may_be_draining() && old.is_replaced_by(new.name())).map(|old| old.name());
    let mut records = ctx.snapshot.records.values();
    let by_record = records.find(|it| it.ledger.as_ref().and_then(|it| it.replacement.as_deref()) == Some(new.name()));
    by_mark.or(by_record.map(|record| record.machine()))
}

/// A record names the replacement of a Machine that went first only once that serves, which this one may never have.
fn is_replacement(ctx: &Context, machine: &Machine) -> bool {
    let took_its_place = |ledger: &Ledger| {
        let until = ledger.ending.as_ref().map_or(Timestamp::MAX, |ending| after(ending.at, ctx.provision_timeout()));
        let vacancy = ledger.vacancy.filter(|_| ledger.replacement.is_none());
        vacancy.is_some_and(|vacancy| (vacancy.since..=until).contains(&machine.meta.created))
    };
    replaced_by(ctx, machine).is_some()
        || ctx.snapshot.records.values().filter_map(|record| record.ledger.as_ref()).any(took_its_place)
}

/// `brakes.cooldown`, doubled so many times.
pub fn backoff(ctx: &Context, doublings: u32) -> SignedDuration {
    ctx.rules.cooldown.saturating_mul(1 << doublings.min(MAX_DOUBLINGS))
}

/// When a repair that has used up its attempts gets one more.
pub fn next_attempt_at(ctx: &Context, ledger: &Ledger) -> Option<Timestamp> {
    let ending =
        ledger.ending.as_ref().filter(|it| it.why.reason == Reason::AttemptsExhausted && !ledger.cancel_seen)?;
    let delay = backoff(ctx, ledger.extra_attempts.unwrap_or_default());
    ledger.asks.contains_key(&Trigger::HealthCheck).then(|| ctx.deadline(ending.at, delay))
}

/// Counts the failures of the pool's present template, since the last new Machine that has lasted.
pub fn slowdown(ctx: &Context, refreshes: &[Refresh]) -> Option<Slowdown> {
    let template = ctx.pool?.template();
    let failures = refreshes.iter().filter_map(|it| Some((it.ledger.requested, it.ledger.sick_young.as_ref()?)));
    let failures = failures.filter(|(_, it)| it.template == template).flat_map(|(at, it)| {
        // Each of those was a round of its own.
        let namesakes = iter::repeat_n(Timestamp::MAX, it.namesakes.into());
        namesakes.chain([it.created]).map(move |created| (whole_seconds(at), created))
    });
    let mut failures = Vec::from_iter(failures);
    let well = || ctx.machines().filter(|it| it.is_well() && !ctx.is_sick(it)).map(|it| it.meta.created);
    let lasted = failures.first().and_then(|_| well().filter(|created| ctx.is_over(*created, YOUNG_FOR)).max());
    failures.retain(|(at, _)| lasted.is_none_or(|created| created < *at));
    failures.sort_unstable();

    // Machines that fail side by side double the delay once. It doubles again when their successors fail.
    let mut slowed = failures.iter().skip((ctx.attempts() as usize).saturating_sub(1));
    let (mut round_began, mut doublings) = (slowed.next()?.0, 0);
    for &(at, created) in slowed {
        if created > round_began {
            (round_began, doublings) = (at, doublings + 1);
        }
    }
    let may_end_at = well().map(|created| after(created, YOUNG_FOR)).filter(|time| *time > ctx.now).min();
    Some(Slowdown { failures: failures.len(), delay: backoff(ctx, doublings), may_end_at })
}

/// The reboot that is to be tried before this Machine is replaced, if it has not been yet.
pub fn due_reboot(ctx: &Context, Refresh { ledger, .. }: &Refresh, machine: &Machine) -> Option<Reboot> {
    let try_first = ctx.snapshot.remediations.get(machine.name())?.try_first.as_ref()?;
    let is_repair = ledger.is_open() && ledger.is_automatic() && ledger.trigger == Trigger::HealthCheck;
    // No reboot takes `remediate-machine` off, or makes a Node of a host that never had one.
    let may_help = machine.node.is_some() && !machine.remediation_forced && !ledger.keeps_relapsing();
    let is_untried = ledger.reboot.as_ref().is_none_or(was_cut_short);
    let is_untouched = is_untried && ctx.target(machine.name()).is_none() && !machine.is_handed_back;
    // With a member down or leaving already, only the control plane knows whether etcd can do without another.
    let is_down = |other: &Machine| {
        let is_out = other.fault().is_some() || other.attempt.is_some() || other.is_deleting();
        is_out && other.name() != machine.name() && !other.is_rebooting()
    };
    let may_cost_quorum = machine.is_in_control_plane() && ctx.machines().any(|other| is_down(other));
    Reboot::new(try_first, ctx.now).ok().filter(|_| is_repair && may_help && is_untouched && !may_cost_quorum)
}
