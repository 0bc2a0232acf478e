//! What a Machine belongs to, by its owner references and labels.
//!
//! A restore drops owner references. The owner adopts the Machine again by its labels, so those count too.

use serde_json::Value;

use super::raw::RawMeta;
use crate::api::attempt::Attempt;
use crate::api::keys::{self, capi};
use crate::api::pool::PoolKind;

/// `pool` is a [key](crate::api::pool).
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Owner {
    Set {
        pool: String,
        set: String,
    },
    /// We have taken it out of its MachineSet.
    Detached {
        pool: String,
        /// Whether it has its plain reference to the pool, which a restore drops.
        is_owned: bool,
    },
    ControlPlane {
        pool: String,
    },
    /// A control plane that is no KubeadmControlPlane.
    OtherControlPlane {
        /// Empty if nothing controls the Machine.
        kind: Option<String>,
    },
    MachinePool {
        pool: String,
    },
    /// It has left its pool, and its VM stays until it is discarded.
    Kept,
    #[default]
    Other,
}

impl Owner {
    pub(super) fn of(metadata: &RawMeta, spec: &Value, attempt: Option<&Attempt>) -> Self {
        let by_owner_or_label = |kind: PoolKind| {
            let owner = metadata.owner(&kind.to_string()).map(str::to_owned);
            owner.or_else(|| metadata.label(kind.label())).map(|name| kind.key(&name))
        };
        if metadata.has_annotation(keys::KEPT) && metadata.controller().is_none() && was_retired(metadata) {
            return Self::Kept;
        }
        if metadata.labels.contains_key(capi::CONTROL_PLANE) {
            let kind = metadata.controller().map(|owner| owner.kind.clone());
            let is_adoptable = spec["bootstrap"]["configRef"]["kind"] == "KubeadmConfig";
            let is_kubeadm = kind.as_ref().map_or(is_adoptable, |kind| kind == "KubeadmControlPlane");
            let pool = by_owner_or_label(PoolKind::KubeadmControlPlane).filter(|_| is_kubeadm);
            return pool.map_or(Self::OtherControlPlane { kind }, |pool| Self::ControlPlane { pool });
        }
        if let Some(pool) = by_owner_or_label(PoolKind::MachinePool) {
            return Self::MachinePool { pool };
        }
        match metadata.label(capi::DEPLOYMENT_NAME) {
            Some(deployment) => in_deployment(metadata, deployment),
            None => in_stand_alone_set(metadata, attempt).unwrap_or_default(),
        }
    }
}

/// The annotation alone, copied to a Machine that serves, must not have that deleted.
fn was_retired(metadata: &RawMeta) -> bool {
    metadata.has_annotation(keys::KEEP_HOOK) || metadata.deletion_timestamp.is_some()
}

fn in_deployment(metadata: &RawMeta, pool: String) -> Owner {
    let is_free = metadata.controller().is_none();
    let is_adoptable = is_free && metadata.labels.contains_key(capi::TEMPLATE_HASH);
    let adopting = || metadata.label(capi::SET_NAME).filter(|_| is_adoptable);
    let is_owned = metadata.owner("MachineDeployment").is_some();
    match metadata.owner("MachineSet").map(str::to_owned).or_else(adopting) {
        Some(set) => Owner::Set { pool, set },
        None if is_free && was_detached_by_us(metadata, is_owned) => Owner::Detached { pool, is_owned },
        None => Owner::Other,
    }
}

/// Such a set is the plain owner of the Machines that we take out of it.
fn in_stand_alone_set(metadata: &RawMeta, attempt: Option<&Attempt>) -> Option<Owner> {
    let in_set = |set: &str| Owner::Set { pool: PoolKind::MachineSet.key(set), set: set.to_owned() };
    let detached = |set: &str, is_owned| Owner::Detached { pool: PoolKind::MachineSet.key(set), is_owned };
    if let Some(controller) = metadata.controller() {
        return (controller.kind == "MachineSet").then(|| in_set(&controller.name));
    }
    if let Some(set) = metadata.owner("MachineSet") {
        return was_detached_by_us(metadata, true).then(|| detached(set, true));
    }
    let label = metadata.label(capi::SET_NAME).filter(|_| metadata.owner_references.is_empty())?;
    let is_out = |it: &Attempt| label == keys::NO_SET || (it.baseline.is_some() && it.reattached_at.is_none());
    match attempt {
        Some(attempt) if is_out(attempt) => Some(detached(&attempt.target.set, false)),
        _ => (label != keys::NO_SET).then(|| in_set(&label)),
    }
}

fn was_detached_by_us(metadata: &RawMeta, is_owned: bool) -> bool {
    metadata.has_annotation(keys::ATTEMPT)
        || metadata.has_annotation(keys::RETIRING)
        || (is_owned && metadata.deletion_timestamp.is_some())
}
