//! Small, tolerant views of the objects that we watch: only the fields that we read.
//!
//! A Machine is about 6 kB of JSON, and about 1 kB here. Views are never written back;
//! every write is a patch.

mod campaign;
mod cluster;
mod control_plane;
mod format_2;
mod governing;
mod health_check;
mod kind;
mod machine;
mod machine_deployment;
mod machine_pool;
mod machine_set;
mod owner;
mod policy;
mod pool;
mod raw;
mod refresh;
mod remediator;
mod versions;
pub mod workload;

use jiff::Timestamp;

pub use self::campaign::Campaign;
pub use self::cluster::Cluster;
#[cfg(test)]
pub use self::control_plane::Remediating;
pub use self::control_plane::{ControlPlane, Fault, InfrastructureMachine, Member, OwnerRemediation, Reference};
pub use self::governing::Governing;
pub use self::health_check::{HealthCheck, Remediation};
pub use self::kind::{Kind, Object, View};
pub use self::machine::{Addresses, DeletionTimeouts, Machine, NodeLoss, WithAddresses, parse_boot_id};
pub use self::machine_deployment::MachineDeployment;
pub use self::machine_pool::MachinePool;
pub use self::machine_set::MachineSet;
pub use self::owner::Owner;
pub use self::policy::{FleetPolicy, Policy};
pub use self::pool::Pool;
pub use self::refresh::{MachineRefresh, PoolRefresh, Unread};
pub use self::remediator::{ProviderRequest, Remediator, RequestTemplate};
pub use self::versions::ControlPlaneVersions;
use crate::api::condition::{Condition, Truth};

/// What every object has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meta {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// The `resourceVersion`. Within one kind, a later write has a higher one.
    pub version: u64,
    pub generation: i64,
    pub created: Timestamp,
    pub deleting: bool,
}

/// The status of one of Cluster API's conditions, and since when it has had it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ConditionStatus {
    pub status: Truth,
    pub since: Timestamp,
}

impl ConditionStatus {
    pub fn is_true(self) -> bool {
        self.status == Truth::True
    }

    pub fn is_false(self) -> bool {
        self.status == Truth::False
    }
}

/// An annotation that closes a gate.
#[derive(Clone, Debug, PartialEq)]
pub struct ClosedGate {
    pub name: String,
    pub why: String,
}

/// Our `Refreshing` condition on one of Cluster API's objects.
#[derive(Clone, Debug, PartialEq)]
pub struct OurCondition {
    /// Its place in `status.conditions`.
    pub index: usize,
    pub condition: Condition,
}
