//! The patches that we ship, applied to views. A key that is not known here panics, so none is passed over.

use serde_json::{Value, from_value};

use super::capi::resize;
use crate::api::attempt::Attempt;
use crate::api::claim::Claim;
use crate::api::condition::Truth;
use crate::api::drain::NodeDrain;
use crate::api::keys::{self, capi, kubernetes};
use crate::api::marks::{Retirement, SetBy};
use crate::api::reboot::Reboot;
use crate::view::workload::{Node, Pod};
use crate::view::{ControlPlane, Machine, MachineDeployment, MachineSet, Owner};

pub trait Patched {
    fn annotate(&mut self, key: &str, value: Option<&str>);

    /// Any other field of `metadata` or `spec`.
    fn set(&mut self, field: &str, _: &Value) {
        panic!("the simulator does not know the field {field}");
    }

    fn merge(&mut self, patch: &Value) {
        for (field, value) in patch.as_object().unwrap().values().flat_map(|part| part.as_object().unwrap()) {
            match field.as_str() {
                "resourceVersion" | "uid" => {}
                "annotations" => {
                    value.as_object().unwrap().iter().for_each(|(key, it)| self.annotate(key, it.as_str()))
                }
                _ => self.set(field, value),
            }
        }
    }
}

impl Patched for MachineDeployment {
    fn annotate(&mut self, key: &str, value: Option<&str>) {
        match key {
            capi::PAUSED => self.pause = SetBy::of(value),
            keys::CLAIM => self.claim = value.map(|json| Claim::parse(json).map(Into::into)),
            _ => panic!("{key} on a MachineDeployment"),
        }
    }
}

impl Patched for MachineSet {
    fn annotate(&mut self, key: &str, value: Option<&str>) {
        assert_eq!(key, keys::SURGE);
        self.surge = value.and_then(|time| time.parse().ok());
        self.is_voided = value.is_some_and(|it| it.starts_with(keys::VOID));
        // The view has no field for that value, but each new one must make a new version.
        self.scaling_up_detail = value.filter(|_| self.is_voided).unwrap_or_default().to_owned();
    }

    fn set(&mut self, field: &str, value: &Value) {
        assert_eq!(field, "replicas");
        resize(self, value.as_u64().unwrap() as u32);
    }
}

impl Patched for ControlPlane {
    fn annotate(&mut self, key: &str, value: Option<&str>) {
        assert_eq!((key, value), (capi::REMEDIATING, None));
        self.remediating = None;
    }
}

impl Patched for Machine {
    fn annotate(&mut self, key: &str, value: Option<&str>) {
        match key {
            keys::ATTEMPT => self.attempt = value.map(|json| Attempt::parse(json, &self.meta.name).into()),
            keys::REBOOT => self.reboot = value.map(|json| serde_json::from_str::<Reboot>(json).unwrap().into()),
            keys::RETIRING => self.retirement = value.and_then(Retirement::parse),
            capi::DELETE_MACHINE => {
                self.is_surplus = value == Some(keys::SURPLUS);
                self.delete_mark = SetBy::of(value.filter(|_| !self.is_surplus));
            }
            keys::DETACHED => {
                if let Some((from, pool)) = value.map(str::to_owned).zip(self.pool().map(str::to_owned)) {
                    self.owner = Owner::Detached { pool, from, is_owned: false, plain_set: None };
                }
            }
            keys::KEPT => self.owner = Owner::Kept,
            keys::KEEP_HOOK => self.has_keep_hook = value.is_some(),
            keys::GUARD_HOOK => self.has_guard = value.is_some(),
            keys::HELD | keys::PRE_DRAIN_HOOK => self.is_held = value.is_some(),
            keys::HANDED_BACK => self.is_handed_back = value.is_some(),
            keys::DISMISSED => self.dismissed = value.map(str::to_owned),
            keys::NODE_MARKED => {
                self.node_tainted = value == Some(keys::NODE_IS_TAINTED);
                (self.node_marked, self.node_cordoned) = (value.is_some(), value == Some(keys::NODE_IS_CORDONED));
            }
            capi::SKIP_REMEDIATION => self.skip_remediation = value.map(str::to_owned),
            capi::EXCLUDE_DRAINING => self.skips_drain = SetBy::of(value),
            capi::EXCLUDE_VOLUME_WAIT => self.skips_volume_wait = SetBy::of(value),
            _ => panic!("{key} on a Machine"),
        }
    }

    fn set(&mut self, field: &str, value: &Value) {
        match field {
            "finalizers" => self.finalizers = from_value(value.clone()).unwrap(),
            "deletion" => self.deletion_timeouts = from_value(value.clone()).unwrap(),
            // Only a kept Machine loses labels, and that is in no pool any more.
            "labels" => assert_eq!(self.owner, Owner::Kept),
            "ownerReferences" => match (controller(value), &mut self.owner) {
                (Some(set), Owner::Detached { pool, .. }) if set["kind"] == "MachineSet" => {
                    self.owner = Owner::Set { pool: pool.clone(), set: set["name"].as_str().unwrap().to_owned() };
                }
                (controller, Owner::Detached { is_owned, .. }) => *is_owned = controller.is_some(),
                (_, owner) => panic!("{owner:?} gets other owners"),
            },
            _ => panic!("{field} of a Machine"),
        }
    }
}

fn controller(owners: &Value) -> Option<&Value> {
    owners.as_array()?.iter().find(|owner| owner["controller"] == true)
}

/// The places that [`change_conditions`] takes a Machine's two conditions to have.
pub const CHECK_INDEX: usize = 0;
pub const REQUEST_INDEX: usize = 1;

/// A JSON patch, whose first operation is its precondition.
pub fn change_conditions(machine: &mut Machine, operations: &Value) {
    let state = machine.owner_remediation.as_mut().unwrap();
    for operation in &operations.as_array().unwrap()[1..] {
        let index = operation["path"].as_str().unwrap().strip_prefix("/status/conditions/").unwrap();
        let condition = &operation["value"];
        let is_false = condition["status"] == "False";
        match (condition["type"].as_str(), index.parse()) {
            (Some(capi::HEALTH_CHECK_SUCCEEDED), _) if is_false => {
                (machine.health_check, state.check_is_ours) = (Truth::False, condition["reason"] == keys::BY_US);
            }
            (Some(capi::OWNER_REMEDIATED), _) if is_false => {
                (state.is_requested, state.since) =
                    (true, from_value(condition["lastTransitionTime"].clone()).unwrap());
            }
            (None, Ok(CHECK_INDEX)) => (machine.health_check, state.check_is_ours) = (Truth::Unknown, false),
            (None, Ok(REQUEST_INDEX)) => {
                let check_is_ours = state.check_is_ours;
                **state = Default::default();
                state.check_is_ours = check_is_ours;
            }
            _ => panic!("{operation}"),
        }
    }
}

impl Patched for Node {
    fn annotate(&mut self, key: &str, value: Option<&str>) {
        match key {
            keys::SHIELDED => self.shielded = value.is_some(),
            kubernetes::SCALE_DOWN_DISABLED => self.has_scale_down_mark = value.is_some(),
            keys::MOVING => self.moving_since = value.map(|time| time.parse().unwrap()),
            keys::DRAIN => self.drain = value.map(NodeDrain::parse),
            keys::CORDONED => self.cordoned = value.is_some(),
            _ => panic!("{key} on a Node"),
        }
    }

    fn set(&mut self, field: &str, value: &Value) {
        match field {
            "unschedulable" => self.unschedulable = *value == true,
            "finalizers" => self.finalizers = from_value(value.clone()).unwrap(),
            "labels" => match value[kubernetes::NO_LOAD_BALANCERS].as_str() {
                Some(value) => drop(self.labels.insert(kubernetes::NO_LOAD_BALANCERS.to_owned(), value.to_owned())),
                None => drop(self.labels.remove(kubernetes::NO_LOAD_BALANCERS)),
            },
            "taints" => self.taints = from_value(value.clone()).unwrap(),
            _ => panic!("{field} of a Node"),
        }
    }
}

impl Patched for Pod {
    fn annotate(&mut self, key: &str, _: Option<&str>) {
        assert_eq!(key, keys::DETACHED);
    }

    fn set(&mut self, field: &str, value: &Value) {
        assert_eq!(field, "labels");
        self.membership.as_mut().unwrap().detached = value[kubernetes::TEMPLATE_HASH].is_null();
    }
}
