//! Volumes that cannot leave with their pods.

use std::collections::BTreeSet;

use super::site::Site;
use super::{full_name, zones};
use crate::api::policy::LocalVolumes;
use crate::api::reason::{Note, Reason};
use crate::view::workload::{Node, Pod, Volume};

/// The claims whose data would go with the VM, whether or not a pod uses them now, and whether or not it is evicted.
pub fn local(site: &Site) -> Vec<Note> {
    if site.scene.rules.local_volumes == LocalVolumes::Discard {
        return Vec::new();
    }
    let in_use = (site.tenants().flat_map(|pod| site.view.volumes_of(pod)))
        .filter(|(_, volume)| volume.is_local_to(site.node))
        .map(|(claim, _)| full_name(&claim.meta));
    let tied = (site.view.volumes.all().filter(|volume| is_tied_to_node(site, volume)))
        .filter_map(|volume| volume.claim.as_ref())
        .filter(|claim| !site.view.pods_on(site.node.name()).any(|pod| claim.is_deleted_with(pod)))
        .map(|claim| format!("{}/{}", claim.namespace, claim.name));
    let claims: BTreeSet<String> = in_use.chain(tied).collect();
    let note = |claim| {
        Reason::LocalVolume.note(format!(
            "The data of PersistentVolumeClaim {claim} is on Node {} itself, and would be lost. Move it, or set \
             localVolumes: Discard in {}.",
            site.node.name(),
            site.scene.policy_name()
        ))
    };
    claims.into_iter().map(note).collect()
}

fn is_tied_to_node(site: &Site, volume: &Volume) -> bool {
    let mut others = site.view.nodes.all().filter(|node| node.name() != site.node.name());
    volume.names_only(site.node) || (volume.may_be_on(site.node) && !others.any(|node| volume.reaches(node)))
}

/// A claim whose pod no other Node can take.
pub struct Stranded {
    pub claim: String,
}

pub fn stranded(site: &Site) -> Vec<Stranded> {
    let departing = &site.scene.census().leaving;
    let remaining: Vec<&Node> = (site.view.nodes.all().map(AsRef::as_ref))
        .filter(|node| node.takes_pods() && node.name() != site.node.name() && !departing.contains(node.name()))
        .collect();
    let stranded_claim = |pod: &Pod| {
        let confined: Vec<_> = (site.view.volumes_of(pod))
            .filter(|(_, volume)| volume.is_confined() && !volume.is_local_to(site.node))
            .collect();
        let (claim, _) = confined.first()?;
        let can_take = |node: &&Node| pod.placement.admits(node) && confined.iter().all(|(_, v)| v.reaches(node));
        (!remaining.iter().any(can_take)).then(|| full_name(&claim.meta))
    };
    let claims: BTreeSet<String> = site.tenants().filter_map(|pod| stranded_claim(pod)).collect();
    claims.into_iter().map(|claim| Stranded { claim }).collect()
}

impl Stranded {
    pub fn plight(&self, site: &Site) -> String {
        let zone = zones::named(zones::of(site, site.machine));
        format!(
            "The volume of PersistentVolumeClaim {} is in {zone}, where no other Node can take its pod.",
            self.claim
        )
    }

    pub fn blocker(&self, site: &Site) -> Note {
        Reason::VolumeStranded.note(format!("{} Add a Node there.", self.plight(site)))
    }

    pub fn needs_the_spare(&self, site: &Site) -> Note {
        Reason::VolumeStranded.note(format!("{} A new Machine in another zone is discarded.", self.plight(site)))
    }
}
