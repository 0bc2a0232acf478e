//! The part of promise 4 that only the history shows: a Machine that stays is as it was before its attempt.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::Violation;
use crate::api::{Change, Object, kinds::MACHINE};
use crate::keys;

pub(super) fn judge(history: &[Change]) -> Vec<Violation> {
    let mut violations = Vec::new();
    // By name: the last version that had no attempt, and whether one has come since.
    let mut before: HashMap<&str, (&Object, bool)> = HashMap::new();
    for Change { object: machine, gone, .. } in history.iter().filter(|change| change.kind == MACHINE) {
        if *gone || machine.is_deleting() || machine.annotation(keys::DELETE_FOR_MOVE).is_some() {
            continue;
        }
        if machine.annotation(keys::ATTEMPT).is_some() {
            before.entry(machine.name()).and_modify(|(_, has_attempt)| *has_attempt = true);
        } else if let Some((old, true)) = before.insert(machine.name(), (machine, false)) {
            let was_moved = old.uid() != machine.uid();
            let [was, is] = [old, machine].map(|version| labels_and_owners(version, was_moved));
            if was != is {
                let what = format!("{} had {was} before its attempt, and has {is} after it", machine.name());
                violations.push(Violation { promise: 4, what });
            }
        }
    }
    violations
}

/// A move gives every owner another UID.
fn labels_and_owners(machine: &Object, was_moved: bool) -> Value {
    let mut owners = machine.items("/metadata/ownerReferences").to_vec();
    if was_moved {
        owners.iter_mut().for_each(|owner| owner["uid"] = Value::Null);
    }
    json!({"labels": machine["metadata"]["labels"], "owners": owners, "minReadySeconds": machine["spec"]["minReadySeconds"]})
}
