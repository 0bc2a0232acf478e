//! A Machine stays while a pod on it asks not to be disrupted, for `protectedPodsTimeout` at most.

use super::{Candidate, Verdict};
use crate::api::condition::whole_seconds;
use crate::api::reason::{Note, Reason};
use crate::plan::workload::{NodeToDrain, full_name, how_to_skip_checks};
use crate::text::listed;

pub fn check(candidate @ Candidate { ctx, refresh, machine, .. }: &Candidate) -> Verdict {
    let Some(old) = candidate.checked_node() else { return Verdict::Pass };
    let Some(first) = old.protected().next() else { return Verdict::Pass };
    let deadline = ctx.deadline(refresh.ledger.protected_since.unwrap_or(ctx.now), ctx.rules.protected_pods_timeout);
    if deadline <= ctx.now {
        return Verdict::Pass;
    }
    let why = Reason::ProtectedPod.note(format!(
        "Waits for pod {} to end, since it has the annotation {}. At {} it is evicted all the same. {}",
        names(&old),
        first.protection.as_ref().map_or("", |protection| protection.key),
        whole_seconds(deadline),
        how_to_skip_checks(machine),
    ));
    let ends = old.protected().filter_map(|pod| pod.protection.as_ref()?.until);
    Verdict::long_wait(candidate, ends.chain([deadline]).min(), why)
}

/// For a drain that goes ahead.
pub fn warning(old: &NodeToDrain) -> Option<Note> {
    let message = format!("Pod {} asks not to be disrupted, and is evicted all the same.", names(old));
    old.protected().next().map(|_| Reason::ProtectedPodEvicted.note(message))
}

fn names(old: &NodeToDrain) -> String {
    listed(old.protected().map(|pod| full_name(&pod.meta)))
}
