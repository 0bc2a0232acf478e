//! What a Machine belongs to, by its owner references and labels.
//!
//! A restore drops owner references. The owner adopts the Machine again by its labels, so those count too.

use serde_json::Value;

use super::format_2;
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
        from: String,
        /// Whether it has the controller that keeps every set from adopting it. A restore drops that.
        is_owned: bool,
        /// A set that owns it too, but does not count it.
        plain_set: Option<String>,
    },
    ControlPlane {
        pool: String,
    },
    /// A control plane that is no KubeadmControlPlane.
    OtherControlPlane {
        /// `None` if nothing controls the Machine.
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
        if is_kept(metadata) {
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
        let pool = |set: &str| metadata.label(capi::DEPLOYMENT_NAME).unwrap_or_else(|| PoolKind::MachineSet.key(set));
        match detached_from(metadata, attempt) {
            Some(set) => Self::Detached {
                pool: pool(set),
                from: set.to_owned(),
                is_owned: is_controlled_by_no_set(metadata),
                plain_set: metadata.owner("MachineSet").map(str::to_owned),
            },
            None => set_of(metadata).map(|set| Self::Set { pool: pool(&set), set }).unwrap_or_default(),
        }
    }
}

/// The annotation alone, copied to a Machine that serves, must not have that deleted.
fn is_kept(metadata: &RawMeta) -> bool {
    metadata.has_annotation(keys::KEPT)
        && metadata.controller().is_none_or(|owner| owner.kind != "MachineSet")
        && (metadata.has_annotation(keys::KEEP_HOOK) || metadata.deletion_timestamp.is_some())
}

/// The set that we have taken it out of. After a restore that set may have adopted it again, which changes nothing.
fn detached_from<'a>(metadata: &'a RawMeta, attempt: Option<&'a Attempt>) -> Option<&'a str> {
    let is_in_a_refresh = metadata.has_annotation(keys::ATTEMPT)
        || metadata.has_annotation(keys::RETIRING)
        || metadata.deletion_timestamp.is_some()
        || is_controlled_by_no_set(metadata);
    let set = metadata.annotation(keys::DETACHED).or_else(|| format_2::detached_from(metadata, attempt));
    set.filter(|_| is_in_a_refresh)
}

fn is_controlled_by_no_set(metadata: &RawMeta) -> bool {
    metadata.controller().is_some_and(|owner| owner.kind != "MachineSet")
}

/// The set that has it, or will adopt it.
fn set_of(metadata: &RawMeta) -> Option<String> {
    let label = metadata.label(capi::SET_NAME);
    if metadata.labels.contains_key(capi::DEPLOYMENT_NAME) {
        let is_adoptable = metadata.controller().is_none() && metadata.labels.contains_key(capi::TEMPLATE_HASH);
        return metadata.owner("MachineSet").map(str::to_owned).or(label.filter(|_| is_adoptable));
    }
    match metadata.controller() {
        Some(controller) => (controller.kind == "MachineSet").then(|| controller.name.clone()),
        None => label.filter(|_| metadata.owner_references.is_empty()),
    }
}
