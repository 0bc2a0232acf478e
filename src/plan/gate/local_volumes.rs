//! A Machine stays while its Node holds the data of a bound PersistentVolume.

use std::collections::BTreeSet;

use super::{Candidate, Verdict};
use crate::api::policy::LocalVolumes;
use crate::api::reason::{Note, Reason};
use crate::plan::workload::{NodeToDrain, full_name};
use crate::view::workload::Volume;

pub const RULE: &str = "The Node holds the data of no bound PersistentVolume.";

pub fn check(candidate: &Candidate) -> Verdict {
    let Some(old) = candidate.checked_node() else { return Verdict::Pass };
    Verdict::blocked_by(at_risk(&old), old.node.moving_since.is_some())
}

/// The claims whose data would go with the VM, whether or not a pod uses them now, and whether or not it is evicted.
pub fn at_risk(old: &NodeToDrain) -> Vec<Note> {
    if old.ctx.rules.local_volumes == LocalVolumes::Discard {
        return Vec::new();
    }
    let in_use = (old.pods().flat_map(|pod| old.view.volumes_of(pod)))
        .filter(|(_, volume)| volume.is_local_to(old.node))
        .map(|(claim, _)| full_name(&claim.meta));
    let tied = (old.view.volumes.all().filter(|volume| is_tied_to_node(old, volume)))
        .filter_map(|volume| volume.claim.as_ref())
        .filter(|claim| !old.view.pods_on(old.node.name()).any(|pod| claim.is_deleted_with(pod)))
        .map(|claim| format!("{}/{}", claim.namespace, claim.name));
    let claims: BTreeSet<String> = in_use.chain(tied).collect();
    // No policy governs a Machine whose pool we cannot read.
    let or_discard = old.ctx.pool.map(|_| format!(", or set localVolumes: Discard in {}", old.ctx.policy_name()));
    let (node, or_discard) = (old.node.name(), or_discard.unwrap_or_default());
    let note = |claim| {
        Reason::LocalVolume.note(format!(
            "The data of PersistentVolumeClaim {claim} is on Node {node} itself, and would be lost. Move it{or_discard}."
        ))
    };
    claims.into_iter().map(note).collect()
}

fn is_tied_to_node(old: &NodeToDrain, volume: &Volume) -> bool {
    let mut others = old.view.nodes.all().filter(|node| node.name() != old.node.name());
    volume.names_only(old.node) || (volume.may_be_on(old.node) && !others.any(|node| volume.reaches(node)))
}
