//! PodDisruptionBudgets that would hold up the drain, and whether the refresh waits for them beforehand.
//!
//! Many operators keep a budget shut, and open it once the Node is cordoned or an eviction is tried. To wait for such
//! a budget is to wait for ever, so by default we wait only where nobody is likely to do that.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Candidate, Timeout, Verdict, Wait};
use crate::api::marks::SetBy;
use crate::api::policy::BlockedDrains;
use crate::api::reason::{Note, Reason};
use crate::plan::workload::drain::Drain;
use crate::plan::workload::{NodeToDrain, Work, fence, full_name, sole_replicas};
use crate::text::listed;
use crate::view::workload::{DisruptionBudget, Pod};

pub const RULE: &str = "No PodDisruptionBudget is certain to block the drain.";

/// An eviction that the API server would refuse.
struct Refusal<'a> {
    pod: &'a Pod,
    budgets: Vec<&'a Arc<DisruptionBudget>>,
    cause: Cause<'a>,
}

#[derive(Clone, Copy)]
enum Cause<'a> {
    /// The budget allows nothing even with every pod healthy.
    NeverAllows,
    /// More than one budget covers the pod.
    Overlap,
    /// This pod has used up the budget, and neither the drain nor a new Node would make it ready.
    Unready(&'a Pod),
}

pub fn check(candidate: &Candidate) -> Verdict {
    // Our own drain sees what a budget allows, so there is nothing to guess.
    let Some(old) = candidate.checked_node().filter(|old| !super::drain::goes_on(old)) else { return Verdict::Pass };
    let waited_for = one_per_budget(refusals(&old).filter(|refusal| is_waited_for(&old, refusal)));
    let findings = waited_for.map(|r| Reason::BudgetBlocksDrain.note(r.advice(&old)));
    let has_moved_pods = old.node.moving_since.is_some();
    // If the unready pod is on the spare, the attempt must count. The rollback leaves that pod with no Node, so this
    // gate would let the next attempt start, and spend VM after VM.
    let spares_node = candidate.spare.and_then(|spare| spare.node.as_ref());
    let is_from_spare =
        refusals(&old).any(|r| matches!(r.cause, Cause::Unready(pod) if Some(&pod.node) == spares_node));
    match Verdict::blocked_by(findings.collect(), has_moved_pods || is_from_spare) {
        // A budget makes room only after the new pods are ready, and may turn out to need more than those.
        Verdict::Wait(wait) if has_moved_pods && candidate.spare.is_some() && !sole_replicas::is_out_of_time(&old) => {
            Verdict::Wait(Wait { why: Reason::MovingPods.note(wait.why.message), timeout: Timeout::Stopped, ..wait })
                .asking(old.machine, Work::StartSecondCopies)
        }
        verdict => verdict,
    }
}

/// The budgets that the refresh does not wait for.
pub fn warnings(old: &NodeToDrain) -> Vec<Note> {
    // Every drain uses up budgets, while the pods that it has evicted start elsewhere.
    let is_from_the_drain = |refusal: &Refusal| old.machine.is_deleting() && matches!(refusal.cause, Cause::Unready(_));
    let passed = refusals(old).filter(|refusal| !is_waited_for(old, refusal) && !is_from_the_drain(refusal));
    let outlook = match old.machine.drain_timeout().is_some() {
        true => "The refresh goes on, and the drain may last until nodeDrainTimeoutSeconds.",
        false => "The refresh goes on, and the drain waits until the eviction is allowed or the pod has moved.",
    };
    one_per_budget(passed).map(|r| Reason::BudgetMayBlockDrain.note(format!("{} {outlook}", r.fact()))).collect()
}

fn is_waited_for(old: &NodeToDrain, refusal: &Refusal) -> bool {
    let would_hang =
        || is_unmanaged(old, refusal) && old.machine.drain_timeout().is_none() && !old.ctx.is_sick(old.machine);
    is_waited_for_by_policy(old, refusal) || (old.ctx.rules.blocked_drains != BlockedDrains::Drain && would_hang())
}

fn is_waited_for_by_policy(old: &NodeToDrain, refusal: &Refusal) -> bool {
    old.ctx.rules.blocked_drains == BlockedDrains::Wait && matches!(refusal.cause, Cause::NeverAllows | Cause::Overlap)
}

/// Whether there is no sign of an operator: nothing has an owner, and the budgets treat all the workload's pods alike.
fn is_unmanaged(old: &NodeToDrain, refusal: &Refusal) -> bool {
    let Some(controller) = old.view.controller_of(refusal.pod).filter(|controller| !controller.has_owner) else {
        return false;
    };
    let pods = || old.view.pods_of(controller).filter(|pod| pod.is_active());
    refusal.budgets.iter().all(|budget| !budget.has_owner && pods().all(|pod| budget.covers(pod)))
}

fn refusals<'a>(old: &'a NodeToDrain<'a>) -> impl Iterator<Item = Refusal<'a>> {
    let is_drained = old.machine.skips_drain != SetBy::Others && !fence::is_due(old);
    let (soles, drain) = (sole_replicas::all(old), Drain::under_way(old));
    // The eviction API deletes a Pending pod without a look at its budgets.
    old.evicted().filter(move |pod| is_drained && !pod.pending).filter_map(move |pod| {
        let budgets: Vec<_> = old.view.budgets_of(pod).collect();
        let cause = match budgets[..] {
            [] => return None,
            [only] if only.allows > 0 || is_evictable_anyway(only, pod) => return None,
            // Its new pod makes room in the budget.
            [_] if soles.iter().any(|sole| sole.replaces(pod)) => return None,
            [only] if only.never_allows => Cause::NeverAllows,
            [only] => Cause::Unready(
                staying_unready(old, only).filter(|it| !drain.as_ref().is_some_and(|drain| drain.is_successor(it)))?,
            ),
            _ => Cause::Overlap,
        };
        Some(Refusal { pod, budgets, cause })
    })
}

fn is_evictable_anyway(budget: &DisruptionBudget, pod: &Pod) -> bool {
    pod.pending || (budget.lets_unready_go && !pod.ready.is_true())
}

/// A pod with no Node may fit on the new one, and one that the drain evicts may do better elsewhere.
fn staying_unready<'a>(old: &NodeToDrain<'a>, budget: &DisruptionBudget) -> Option<&'a Pod> {
    let may_recover =
        |pod: &Pod| pod.node.is_empty() || (pod.node == old.node.name() && is_evictable_anyway(budget, pod));
    let mut covered = old.view.pods.all().map(AsRef::as_ref).filter(|pod| budget.covers(pod));
    covered.find(|pod| pod.is_active() && !pod.ready.is_true() && !may_recover(pod))
}

fn one_per_budget<'a>(refusals: impl Iterator<Item = Refusal<'a>>) -> impl Iterator<Item = Refusal<'a>> {
    let mut by_names = BTreeMap::new();
    for refusal in refusals {
        by_names.entry(refusal.names()).or_insert(refusal);
    }
    by_names.into_values()
}

impl Refusal<'_> {
    fn names(&self) -> String {
        listed(self.budgets.iter().map(|budget| full_name(&budget.meta)))
    }

    fn fact(&self) -> String {
        let (names, pod) = (self.names(), &self.pod.meta.name);
        match self.cause {
            Cause::NeverAllows => {
                format!("PodDisruptionBudget {names} allows no eviction of pod {pod}, even with every pod healthy.")
            }
            Cause::Overlap => format!(
                "PodDisruptionBudgets {names} all cover pod {pod}, and Kubernetes evicts no pod that has more than one."
            ),
            Cause::Unready(unready) => format!(
                "PodDisruptionBudget {names} allows no eviction of pod {pod} while pod {} is not ready.",
                unready.meta.name
            ),
        }
    }

    fn advice(&self, old: &NodeToDrain) -> String {
        let advice = format!("{} {}", self.fact(), self.remedy());
        if is_waited_for_by_policy(old, self) {
            return advice;
        }
        format!(
            "{advice} To have the pod end all the same, limit the drain: set deletion.nodeDrainTimeoutSeconds in the \
             Machine template of {}, or under a ClusterClass in the Cluster's topology.",
            old.ctx.pool_name()
        )
    }

    fn remedy(&self) -> &'static str {
        match self.cause {
            Cause::NeverAllows => "Loosen the budget, or if its minAvailable is a count, run more replicas than that.",
            Cause::Overlap => "Narrow their selectors.",
            Cause::Unready(_) if self.pod.ready.is_true() => "Repair that pod, or loosen the budget.",
            Cause::Unready(_) => "Repair it, or set unhealthyPodEvictionPolicy: AlwaysAllow in the budget.",
        }
    }
}
