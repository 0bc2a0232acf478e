//! A Machine stays while a pod on it asks not to be disrupted, for `protectedPodsTimeout` at most.
//!
//! If such pods keep landing there, the spare is made first. The Node is then cordoned, and the new ones go elsewhere.

use jiff::Timestamp;

use super::{Candidate, Verdict};
use crate::api::condition::whole_seconds;
use crate::api::reason::{Note, Reason};
use crate::api::strategy::Strategy;
use crate::plan::workload::{NodeToDrain, full_name, how_to_skip_checks};
use crate::text::listed;

pub const RULE: &str = "No pod asks not to be disrupted, or `protectedPodsTimeout` has passed.";

pub fn check(candidate @ Candidate { ctx, refresh, machine, .. }: &Candidate) -> Verdict {
    let Some(old) = candidate.checked_node() else { return Verdict::Pass };
    let Some((until, mut why)) = objection(&old, refresh.ledger.protected_since.unwrap_or(ctx.now)) else {
        return Verdict::Pass;
    };
    why.message += &format!(" {}", how_to_skip_checks(machine));
    match ctx.started(machine.name()).map(|it| it.strategy) {
        None if refresh.keeps_pods_off(ctx) => Verdict::Pass,
        Some(Strategy::Detach) if refresh.keeps_pods_off(ctx) => Verdict::wait_until(Some(until), why),
        _ => Verdict::long_wait(candidate, Some(until), why),
    }
}

/// For a wait that counts from `since`: when to look again, and why.
pub fn objection(old @ NodeToDrain { ctx, .. }: &NodeToDrain, since: Timestamp) -> Option<(Timestamp, Note)> {
    let deadline = ctx.deadline(since, ctx.rules.protected_pods_timeout);
    let first = old.protected().next().filter(|_| deadline > ctx.now)?;
    let why = Reason::ProtectedPod.note(format!(
        "Waits for pod {} to end, since it has the annotation {}. At {} it is evicted all the same.",
        names(old),
        first.protection.as_ref().map_or("", |protection| protection.key),
        whole_seconds(deadline),
    ));
    let ends = old.protected().filter_map(|pod| pod.protection.as_ref()?.until);
    Some((ends.fold(deadline, Ord::min), why))
}

/// For a drain that goes ahead.
pub fn warning(old: &NodeToDrain) -> Option<Note> {
    let message = format!("Pod {} asks not to be disrupted, and is evicted all the same.", names(old));
    old.protected().next().map(|_| Reason::ProtectedPodEvicted.note(message))
}

fn names(old: &NodeToDrain) -> String {
    listed(old.protected().map(|pod| full_name(&pod.meta)))
}
