//! A MachineSet makes no Machine while a preflight check fails, as during the control plane's upgrade.
//!
//! It says so only once it lacks a Machine, so we make the checks ourselves. But they can be turned off in places that
//! we cannot see. So only a planned refresh waits for an upgrade unasked, which ends. For the rest one attempt tries.

use jiff::{SignedDuration, Timestamp};

use super::{Candidate, Verdict};
use crate::api::reason::{Note, Reason};
use crate::plan::input::{Context, after};
use crate::view::{MachineSet, Reference};

pub const RULE: &str = "No preflight check keeps the MachineSet from making a Machine.";

/// How long a read of the control plane's versions stands.
const READ_EVERY: SignedDuration = SignedDuration::from_secs(10);
/// A set that has lacked a Machine for this long is not about to make one.
const STALLED_AFTER: SignedDuration = SignedDuration::from_secs(4);
/// The oldest kubelet that a control plane supports is this many minor versions behind.
const MAX_SKEW: u64 = 3;

pub fn before_a_vm(candidate @ Candidate { ctx, refresh, .. }: &Candidate) -> Verdict {
    let Some(set) = ctx.newest_set() else { return Verdict::Pass };
    let cause = match refresh.ledger.was_blocked {
        true => cause(ctx, set),
        false => upgrade(ctx).filter(|_| candidate.is_planned() && !set.ignores_upgrades),
    };
    cause.map_or(Verdict::Pass, |cause| Verdict::wait_until(next_read(ctx), note(set, &cause)))
}

/// The attempt is not kept open: a pool that lacks a Machine for long stops cluster-autoscaler.
pub fn check(Candidate { ctx, machine, needs_spare, spare, .. }: &Candidate) -> Verdict {
    let may_give_way = *needs_spare && spare.is_none() && !ctx.cannot_go_back(machine);
    let set = ctx.growing_set(machine).filter(|set| may_give_way && is_stalled(ctx, set));
    set.and_then(|set| Some(note(set, &cause(ctx, set)?))).map_or(Verdict::Pass, Verdict::give_way)
}

/// The control plane whose versions are not known, or are out of date.
pub fn versions_to_read<'a>(ctx: &Context<'a>) -> Option<&'a Reference> {
    let is_due = ctx.newest_set().is_some() && next_read(ctx).is_none_or(|time| time <= ctx.now);
    ctx.snapshot.cluster.as_ref()?.control_plane.as_ref().filter(|_| is_due)
}

pub fn next_read(ctx: &Context) -> Option<Timestamp> {
    Some(after(ctx.snapshot.versions.as_ref()?.read_at, READ_EVERY))
}

/// A set makes nothing while it or its Cluster is paused, so that time does not count.
pub fn stalled_at(ctx: &Context, set: &MachineSet) -> Option<Timestamp> {
    let since = set.scaling_up.since.max(set.seen_paused.since);
    (set.acknowledged && !set.scaling_up.is_false()).then(|| ctx.deadline_since_resume(since, STALLED_AFTER))
}

pub fn is_stalled(ctx: &Context, set: &MachineSet) -> bool {
    stalled_at(ctx, set).is_some_and(|time| time <= ctx.now)
}

fn upgrade(ctx: &Context) -> Option<String> {
    let versions = ctx.snapshot.versions.as_ref()?;
    let (wanted, running) = versions.wanted.as_ref().zip(versions.running.as_ref())?;
    (wanted > running).then(|| format!("the control plane is upgrading to v{wanted}"))
}

fn cause(ctx: &Context, set: &MachineSet) -> Option<String> {
    let versions = ctx.snapshot.versions.as_ref()?;
    let plane = versions.wanted.as_ref()?;
    let topology = ctx.snapshot.cluster.as_ref()?.topology_version.as_ref();
    let pending = topology.filter(|next| *next != plane).map(|next| format!("the control plane waits for v{next}"));
    let skewed = set.version.as_ref().filter(|own| match plane.minor.checked_sub(own.minor) {
        _ if topology.is_some() => *own != plane,
        Some(behind) => behind > if set.joins_by_kubeadm { 0 } else { MAX_SKEW },
        None => true,
    });
    (upgrade(ctx).or(pending))
        .or(versions.running.is_none().then(|| "the control plane reports no version".to_owned()))
        .or(skewed.map(|own| format!("its version v{own} does not go with the control plane's v{plane}")))
}

fn note(set: &MachineSet, cause: &str) -> Note {
    Reason::CreationBlocked.note(format!("MachineSet {} makes no Machine while {cause}.", set.meta.name))
}
