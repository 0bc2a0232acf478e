//! Zonal volumes, which their pods can follow only to a Node in the same zone.

use std::collections::BTreeSet;

use super::{NodeToDrain, fit, full_name};
use crate::view::workload::{Node, Pod};

/// A sentence for each claim whose pod no other Node can take.
pub fn stranded(old: &NodeToDrain) -> Vec<String> {
    let remaining = fit::staying(old);
    let stranded_claim = |pod: &Pod| {
        let confined: Vec<_> = (old.view.volumes_of(pod))
            .filter(|(_, volume)| volume.is_confined() && !volume.is_local_to(old.node))
            .collect();
        let (claim, _) = confined.first()?;
        let can_take = |node: &&Node| pod.placement.admits(node) && confined.iter().all(|(_, v)| v.reaches(node));
        (!remaining.iter().any(can_take)).then(|| full_name(&claim.meta))
    };
    let claims: BTreeSet<String> = old.pods().filter_map(|pod| stranded_claim(pod)).collect();
    let zone = old.zone_in_words(old.machine);
    let sentence = |claim| {
        format!("The volume of PersistentVolumeClaim {claim} is in {zone}, where no other Node can take its pod.")
    };
    claims.into_iter().map(sentence).collect()
}
