//! Promise 3: the pool's owner wins.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::Violation;
use crate::api::{Change, Object, kinds::MACHINE_DEPLOYMENT};
use crate::keys;
use crate::proxy::Request;

pub(super) fn judge(history: &[Change], writes: &[Request]) -> Vec<Violation> {
    let writes: Vec<_> = writes.iter().filter(|write| write.is_for(MACHINE_DEPLOYMENT)).collect();
    let mut broken = BTreeSet::new();
    for write in &writes {
        let body: Value = serde_json::from_str(&write.body).unwrap_or_default();
        if write.subresource == "scale" || write.verb == "delete" || (write.verb == "patch" && !body["spec"].is_null())
        {
            broken.insert(format!("the controller tried to write the spec of {}", write.name));
        }
    }

    let mut paused_by_others = BTreeSet::new();
    let mut last_seen: HashMap<&str, &Object> = HashMap::new();
    for Change { object, .. } in history.iter().filter(|change| change.kind == MACHINE_DEPLOYMENT) {
        let name = object.name();
        // A write that changes nothing is answered with someone else's revision, hence the look at its body.
        let by_controller =
            writes.iter().any(|write| write.revision == Some(object.revision()) && write.body.contains("paused"));
        let before = last_seen.insert(name, object);
        if controller_owns_spec(object) {
            broken.insert(format!("{} manages fields in the spec of {name}", keys::FIELD_MANAGER));
        }
        let pause = object.annotation(keys::PAUSED);
        if before.and_then(|before| before.annotation(keys::PAUSED)) == pause {
            continue;
        }
        if by_controller && paused_by_others.contains(name) {
            broken.insert(format!("the controller lifted or overwrote someone else's pause on {name}"));
        }
        // A pause that arrives with a claim was moved, restored, or staged by the test as ours.
        let claim_is_new = object.annotation(keys::CLAIM).is_some()
            && before.is_none_or(|before| before.annotation(keys::CLAIM).is_none());
        if pause.is_some() && !by_controller && !claim_is_new {
            paused_by_others.insert(name);
        } else {
            paused_by_others.remove(name);
        }
    }
    broken.into_iter().map(|what| Violation { promise: 3, what }).collect()
}

fn controller_owns_spec(deployment: &Object) -> bool {
    let managers = deployment.items("/metadata/managedFields");
    managers.iter().any(|entry| entry["manager"] == keys::FIELD_MANAGER && !entry["fieldsV1"]["f:spec"].is_null())
}
