//! The kinds of object that own Machines, and what requests, gates and status need to know of any of them.

use std::sync::Arc;

use crate::view::{Kind, MachineDeployment, Meta, OurCondition};

#[derive(Clone, Copy)]
pub enum Pool<'a> {
    MachineDeployment(&'a Arc<MachineDeployment>),
}

impl<'a> Pool<'a> {
    fn deployment(self) -> &'a MachineDeployment {
        let Self::MachineDeployment(deployment) = self;
        deployment
    }

    /// The object, and our condition on it.
    pub fn object(self) -> (Kind, &'a Meta, Option<&'a OurCondition>) {
        (Kind::MachineDeployment, &self.deployment().meta, self.deployment().refreshing.as_deref())
    }

    pub fn replicas(self) -> u32 {
        self.deployment().replicas
    }

    /// The value of its `refresh` annotation.
    pub fn request(self) -> Option<&'a str> {
        self.deployment().request.as_deref()
    }

    /// A digest of what new Machines are made from.
    pub fn template(self) -> &'a str {
        &self.deployment().template
    }

    /// Whether each new Machine gets the `refresh` annotation.
    pub fn template_asks(self) -> bool {
        self.deployment().template_asks
    }

    /// The failure domain of new Machines. Empty if the provider picks it.
    pub fn zone(self) -> Option<&'a str> {
        self.deployment().zone.as_deref()
    }
}
