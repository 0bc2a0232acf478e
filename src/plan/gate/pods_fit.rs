//! No pod is evicted while one of them is certain to fit nowhere.

use std::sync::Arc;

use super::{Candidate, Need, Verdict};
use crate::api::reason::{Note, Reason};
use crate::api::strategy::{Strategy, StrategyChoice};
use crate::plan::workload::{NodeToDrain, fit, full_name, watch_list};
use crate::view::workload::Pod;

pub const RULE: &str = "Each pod fits on a Node that stays.";

/// Before there is a spare, only a pod that names its Node is certain not to fit.
pub fn before_a_vm(candidate: &Candidate) -> Verdict {
    our_node(candidate).map_or(Verdict::Pass, |old| Verdict::blocked_by(pinned(&old), true))
}

/// Labels and drivers come late, so a misfit is waited for.
pub fn check(candidate @ Candidate { spare, .. }: &Candidate) -> Verdict {
    let Some(old) = our_node(candidate).filter(|old| old.drain().is_none()) else { return Verdict::Pass };
    let mut nodes = fit::staying(&old);
    nodes.sort_by_key(|node| spare.and_then(|it| it.node.as_deref()) != Some(node.name()));
    let misfit = |pod: &Arc<Pod>| {
        let obstacles: Option<Vec<_>> = nodes.iter().map(|node| fit::obstacle(&old, pod, node)).collect();
        let need = obstacles?.into_iter().zip(&nodes).next();
        Some(Reason::PodDoesNotFit.note(format!(
            "Pod {} fits on no Node that stays. {}Change the pod, or the template of {}.",
            full_name(&pod.meta),
            need.map(|(need, node)| format!("On Node {} it needs {need}. ", node.name())).unwrap_or_default(),
            old.ctx.pool_name()
        )))
    };
    let misfits = Vec::from_iter(moving(&old).filter_map(misfit));
    if !misfits.is_empty() && !old.view.focus.all_nodes {
        return Verdict::Unknown(Need::AllNodes);
    }
    Verdict::blocked_by([pinned(&old), misfits].concat(), true)
}

/// For a dry run. The pool's other Nodes show what the new one is likely to offer.
pub fn warnings(candidate: &Candidate) -> Vec<Note> {
    let Some(old) = our_node(candidate) else { return Vec::new() };
    let peer = watch_list::peers(old.ctx, old.machine).into_iter().find_map(|peer| old.view.node(peer.node.as_ref()?));
    let nodes = fit::staying(&old);
    let warning = |pod: &Arc<Pod>| {
        let need =
            fit::lack(&old, pod, peer?).filter(|_| nodes.iter().all(|node| fit::lack(&old, pod, node).is_some()))?;
        Some(Reason::PodMayNotFit.note(format!(
            "Pod {} needs {need}, and fits on no other Node. Unless the new Node has that, the Machine stays.",
            full_name(&pod.meta)
        )))
    };
    // A zonal volume has a finding of its own.
    moving(&old).filter(|pod| !old.view.volumes_of(pod).any(|(_, it)| it.is_confined())).filter_map(warning).collect()
}

fn our_node<'a>(candidate @ Candidate { ctx, refresh, machine, .. }: &Candidate<'a>) -> Option<NodeToDrain<'a>> {
    let goes_first = refresh.wanted_strategy(ctx) == StrategyChoice::DeleteFirst && candidate.strategy.is_none();
    let goes_first = goes_first || candidate.strategy == Some(Strategy::DeleteFirst);
    candidate.node().filter(|_| ctx.drains(machine) && !goes_first)
}

/// Those that their controller starts again elsewhere.
fn moving<'a>(old: &NodeToDrain<'a>) -> impl Iterator<Item = &'a Arc<Pod>> {
    let is_orphan = |pod: &Pod| pod.is_detached() && old.view.deployment_of(pod).is_none();
    old.evicted().filter(move |pod| pod.workload.is_some() && !old.is_bound_here(pod) && !is_orphan(pod))
}

/// An operator that ties a pod to a Node also deals with the loss of that Node.
fn pinned(old: &NodeToDrain) -> Vec<Note> {
    let is_plain = |pod: &Pod| old.view.controller_of(pod).is_some_and(|controller| !controller.has_owner);
    let note = |pod: &Arc<Pod>| {
        let (pod, node) = (full_name(&pod.meta), old.node.name());
        Reason::PodDoesNotFit.note(format!("Pod {pod} can run only on Node {node}, which it names. Change that."))
    };
    old.evicted().filter(|pod| pod.placement.singles_out(old.node) && is_plain(pod)).map(note).collect()
}
