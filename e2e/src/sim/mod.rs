//! All that is simulated: an infrastructure provider with its VMs, their kubelets, a CSI attacher and two remediators.
//! On the second bed, only what befalls the VMs of the test provider.

mod cloud;
mod crds;
mod group;
mod in_memory;
mod keeper;
mod kubelets;
mod node;
mod pod;
mod provider;
mod remediators;

pub use cloud::{Cloud, Health, Vm};
pub(crate) use crds::{crds, remediator_crds};
pub(crate) use group::start_group;
pub(crate) use in_memory::{held_at_boot, steer_in_memory_vms};
pub(crate) use kubelets::Kubelets;
pub(crate) use provider::start_provider;

pub const ZONES: [&str; 3] = ["zone-a", "zone-b", "zone-c"];
pub const CSI_DRIVER_NAME: &str = "disk.bed.test";

/// The value of [`crate::keys::TENANT`] for a Cluster, and its namespace on the workload API server.
pub(crate) fn tenant(namespace: &str, cluster: &str) -> String {
    format!("{namespace}-{cluster}")
}
