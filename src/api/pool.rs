//! The kinds of object that own Machines, and how a pool of any kind is named.
//!
//! A pool's key is unique in its namespace: `md-0` for a MachineDeployment, and `MachineSet/gpu` for any other kind. It
//! is stored in ledgers, whose first format knew only MachineDeployments.

use strum::{Display, EnumIter, EnumString};

use super::keys::capi;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, EnumString)]
pub enum PoolKind {
    MachineDeployment,
    /// One that belongs to no MachineDeployment.
    MachineSet,
    KubeadmControlPlane,
    MachinePool,
}

impl PoolKind {
    pub fn key(self, name: &str) -> String {
        if self == Self::MachineDeployment { name.to_owned() } else { format!("{self}/{name}") }
    }

    /// The kind and the name in a key.
    pub fn of(key: &str) -> (Self, &str) {
        let other = key.split_once('/').and_then(|(kind, name)| Some((kind.parse().ok()?, name)));
        other.unwrap_or((Self::MachineDeployment, key))
    }

    /// The label in which its Machines have its name.
    pub fn label(self) -> &'static str {
        match self {
            Self::MachineDeployment => capi::DEPLOYMENT_NAME,
            Self::MachineSet => capi::SET_NAME,
            Self::KubeadmControlPlane => capi::CONTROL_PLANE_NAME,
            Self::MachinePool => capi::MACHINE_POOL_NAME,
        }
    }

    /// The name of its PoolRefresh. Pools of two kinds may have the same name.
    pub fn pool_refresh_name(self, name: &str) -> String {
        match self {
            Self::MachineDeployment => name.to_owned(),
            _ => format!("{name}.{}", self.to_string().to_lowercase()),
        }
    }
}

/// "MachineDeployment md-0", for a message.
pub fn title(key: &str) -> String {
    let (kind, name) = PoolKind::of(key);
    format!("{kind} {name}")
}

/// Cluster API labels a Machine with a hash of its pool's name, if that is too long for a label.
pub fn fits_a_label(name: &str) -> bool {
    name.len() <= 63
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn a_key_reads_back_and_that_of_a_machine_deployment_is_its_name() {
        PoolKind::iter().for_each(|kind| assert_eq!(PoolKind::of(&kind.key("a.b")), (kind, "a.b")));
        assert_eq!(PoolKind::MachineDeployment.key("md-0"), "md-0");
    }
}
