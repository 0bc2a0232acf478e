//! The part of promise 2 that protects etcd: a control-plane Machine goes only by its control plane's hand.
//!
//! KubeadmControlPlane removes the etcd member of a Machine that leaves it, and checks quorum only for its own deletes.

use std::collections::{BTreeSet, HashSet};

use super::Violation;
use crate::api::{Change, kinds::MACHINE};
use crate::keys;
use crate::proxy::Request;

pub(super) fn judge(history: &[Change], writes: &[Request]) -> Vec<Violation> {
    let (mut broken, mut members) = (BTreeSet::new(), HashSet::new());
    for Change { object: machine, .. } in history.iter().filter(|change| change.kind == MACHINE) {
        if machine.runs_etcd() && machine.has_controller() && machine.label(keys::CONTROL_PLANE).is_some() {
            members.insert(machine.name());
        } else if members.contains(machine.name()) && machine.annotation(keys::DELETE_FOR_MOVE).is_none() {
            broken.insert(format!("{} was detached from its control plane", machine.name()));
        }
    }
    // A delete that was refused counts too: elsewhere nothing may stand in its way.
    for write in writes.iter().filter(|write| write.verb == "delete" && write.is_for(MACHINE)) {
        if members.contains(write.name.as_str()) {
            broken.insert(format!("the controller itself tried to delete the control-plane Machine {}", write.name));
        }
    }
    broken.into_iter().map(|what| Violation { promise: 2, what }).collect()
}
