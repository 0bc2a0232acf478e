//! The kinds of object that own Machines, and what is read of any of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::SignedDuration;

use super::raw::RawMeta;
use super::{ClosedGate, ControlPlane, Kind, MachineDeployment, MachinePool, MachineSet, Meta, Object, OurCondition};
use crate::api::claim::Claim;
use crate::api::keys::capi;
use crate::api::marks::SetBy;
use crate::api::pool::PoolKind;
use crate::api::quantity::parse_positive_duration;
use crate::api::request::Details;
use crate::policy::Rules;

#[derive(Clone, Copy, Debug)]
#[expect(clippy::enum_variant_names, reason = "kinds go by their own names")]
pub enum Pool<'a> {
    MachineDeployment(&'a Arc<MachineDeployment>),
    /// One that belongs to no MachineDeployment.
    MachineSet(&'a Arc<MachineSet>),
    ControlPlane(&'a Arc<ControlPlane>),
    MachinePool(&'a Arc<MachinePool>),
}

/// A field that the views of all four kinds have.
macro_rules! field {
    ($pool:ident.$name:ident) => {
        match $pool {
            Pool::MachineDeployment(it) => &it.$name,
            Pool::MachineSet(it) => &it.$name,
            Pool::ControlPlane(it) => &it.$name,
            Pool::MachinePool(it) => &it.$name,
        }
    };
}

impl<'a> Pool<'a> {
    pub fn of(object: &'a Object) -> Option<Self> {
        match object {
            Object::MachineDeployment(it) => Some(Self::MachineDeployment(it)),
            Object::MachineSet(it) if it.is_stand_alone() => Some(Self::MachineSet(it)),
            Object::ControlPlane(it) => Some(Self::ControlPlane(it)),
            Object::MachinePool(it) => Some(Self::MachinePool(it)),
            _ => None,
        }
    }

    pub fn to_object(self) -> Object {
        match self {
            Self::MachineDeployment(it) => Object::MachineDeployment(it.clone()),
            Self::MachineSet(it) => Object::MachineSet(it.clone()),
            Self::ControlPlane(it) => Object::ControlPlane(it.clone()),
            Self::MachinePool(it) => Object::MachinePool(it.clone()),
        }
    }

    pub fn kind(self) -> PoolKind {
        match self {
            Self::MachineDeployment(_) => PoolKind::MachineDeployment,
            Self::MachineSet(_) => PoolKind::MachineSet,
            Self::ControlPlane(_) => PoolKind::KubeadmControlPlane,
            Self::MachinePool(_) => PoolKind::MachinePool,
        }
    }

    pub fn key(self) -> String {
        self.kind().key(&self.meta().name)
    }

    pub fn meta(self) -> &'a Meta {
        field!(self.meta)
    }

    pub fn labels(self) -> &'a BTreeMap<String, String> {
        field!(self.labels)
    }

    pub fn cluster(self) -> &'a str {
        field!(self.cluster)
    }

    /// How many of its Machines may be in flight. Of a control plane that is never more than one.
    pub fn budget(self, rules: &Rules) -> usize {
        let budget = rules.per_pool.of(self.replicas().max(1) as usize);
        if let Self::ControlPlane(_) = self { budget.min(1) } else { budget }
    }

    pub fn replicas(self) -> u32 {
        *field!(self.replicas)
    }

    pub fn pause(self) -> SetBy {
        *field!(self.pause)
    }

    /// The value of its `refresh` annotation.
    pub fn request(self) -> Option<&'a str> {
        field!(self.request).as_deref()
    }

    pub fn request_details(self) -> Option<&'a Details> {
        field!(self.request_details).as_deref()
    }

    pub fn gates(self) -> &'a [ClosedGate] {
        field!(self.gates)
    }

    /// A digest of what new Machines are made from.
    pub fn template(self) -> &'a str {
        field!(self.template)
    }

    /// Whether each new Machine gets the `refresh` annotation.
    pub fn template_asks(self) -> bool {
        *field!(self.template_asks)
    }

    pub fn refreshing(self) -> Option<&'a OurCondition> {
        field!(self.refreshing).as_deref()
    }

    /// The failure domain of new Machines. `None` if the provider or the control plane picks it.
    pub fn zone(self) -> Option<&'a str> {
        match self {
            Self::MachineDeployment(it) => it.zone.as_deref(),
            Self::MachineSet(it) => it.zone.as_deref(),
            Self::ControlPlane(_) | Self::MachinePool(_) => None,
        }
    }

    /// Whether it has the bounds that give it to cluster-autoscaler, and makes spares.
    pub fn is_autoscaled(self) -> bool {
        match self {
            Self::MachineDeployment(it) => it.autoscaled,
            Self::MachineSet(it) => it.autoscaled,
            Self::ControlPlane(_) | Self::MachinePool(_) => false,
        }
    }

    /// How long its annotation has cluster-autoscaler wait for a new Machine's Node.
    pub fn autoscaler_limit(self) -> Option<SignedDuration> {
        match self {
            Self::MachineDeployment(it) => it.autoscaler_limit,
            Self::MachineSet(it) => it.autoscaler_limit,
            Self::ControlPlane(_) | Self::MachinePool(_) => None,
        }
    }

    pub fn readable_claim(self) -> Option<&'a Claim> {
        if let Self::MachineDeployment(it) = self { it.readable_claim() } else { None }
    }
}

/// The autoscaler reads it as a Go duration, in any letter case, and ignores any other, such as `1d` or `30 min`.
pub(super) fn autoscaler_limit(metadata: &RawMeta) -> Option<SignedDuration> {
    let text = metadata.annotation(capi::AUTOSCALER_TIME_LIMIT)?.to_lowercase();
    let mut units = text.split(|c: char| c.is_ascii_digit() || c == '.');
    parse_positive_duration(&text).ok().filter(|_| units.all(|unit| matches!(unit, "" | "h" | "m" | "s" | "ms")))
}

impl From<PoolKind> for Kind {
    fn from(kind: PoolKind) -> Self {
        match kind {
            PoolKind::MachineDeployment => Self::MachineDeployment,
            PoolKind::MachineSet => Self::MachineSet,
            PoolKind::KubeadmControlPlane => Self::ControlPlane,
            PoolKind::MachinePool => Self::MachinePool,
        }
    }
}
