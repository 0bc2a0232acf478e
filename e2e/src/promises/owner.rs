//! Promise 3: the pool's owner wins.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::Violation;
use super::choices::Choices;
use crate::api::{Change, Object, kinds::*};
use crate::keys;
use crate::proxy::Request;

pub(super) fn judge(history: &[Change], writes: &[Request]) -> Vec<Violation> {
    let mut broken = written_specs(history, writes);
    broken.extend(POOL_KINDS.into_iter().flat_map(|kind| lifted_pauses(kind, history, writes)));
    broken.extend(needless_pauses(history, writes));
    broken.into_iter().map(|what| Violation { promise: 3, what }).collect()
}

fn written_specs(history: &[Change], writes: &[Request]) -> BTreeSet<String> {
    let mut broken = BTreeSet::new();
    let pools = || history.iter().filter(|change| change.object.is_pool(change.kind));
    let names: HashSet<_> = pools().map(|pool| (pool.kind.plural, pool.object.name())).collect();
    for write in writes.iter().filter(|write| names.contains(&(&write.resource, &write.name))) {
        let body: Value = serde_json::from_str(&write.body).unwrap_or_default();
        if write.subresource == "scale" || write.verb == "delete" || (write.verb == "patch" && !body["spec"].is_null())
        {
            broken.insert(format!("the controller tried to write the spec of {}", write.name));
        }
    }
    for Change { object, .. } in pools() {
        let managers = object.items("/metadata/managedFields");
        if managers.iter().any(|it| it["manager"] == keys::FIELD_MANAGER && !it["fieldsV1"]["f:spec"].is_null()) {
            broken.insert(format!("{} manages fields in the spec of {}", keys::FIELD_MANAGER, object.name()));
        }
    }
    broken
}

fn lifted_pauses(kind: Kind, history: &[Change], writes: &[Request]) -> BTreeSet<String> {
    let mut broken = BTreeSet::new();
    let mut paused_by_others = BTreeSet::new();
    let mut last_seen: HashMap<&str, &Object> = HashMap::new();
    // A move strips the annotations of what it is about to delete at the source.
    let stays = |change: &&Change| change.object.annotation(keys::DELETE_FOR_MOVE).is_none();
    for Change { object, .. } in history.iter().filter(|change| change.kind == kind).filter(stays) {
        let name = object.name();
        let before = last_seen.insert(name, object);
        let pause = object.annotation(keys::PAUSED);
        if before.and_then(|before| before.annotation(keys::PAUSED)) == pause {
            continue;
        }
        let by_controller = has_written_pause(object, writes);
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
    broken
}

/// Only `Surge` may lock the owner out.
fn needless_pauses(history: &[Change], writes: &[Request]) -> BTreeSet<String> {
    let (mut broken, mut choices) = (BTreeSet::new(), Choices::default());
    // By Machine: its pool, while it is out of its MachineSet and not yet deleted.
    let mut detached = HashMap::new();
    for change @ Change { kind, object, gone } in history {
        choices.observe(change);
        let name = object.name();
        match *kind {
            MACHINE if !gone && !object.is_deleting() && object.is_detached() && !object.is_set_aside() => {
                detached.insert(name, object.label(keys::DEPLOYMENT_NAME));
            }
            MACHINE => drop(detached.remove(name)),
            MACHINE_DEPLOYMENT
                if object.annotation(keys::PAUSED).is_some()
                    && has_written_pause(object, writes)
                    && (choices.rule_out_surge(object) || detached.values().any(|pool| *pool == Some(name))) =>
            {
                broken.insert(format!("the controller paused {name}, whose strategy is not Surge"));
            }
            _ => {}
        }
    }
    broken
}

/// A write that changes nothing is answered with someone else's revision, hence the look at its body.
fn has_written_pause(version: &Object, writes: &[Request]) -> bool {
    let made_it = |write: &&Request| write.revision == Some(version.revision()) && write.subresource.is_empty();
    writes.iter().filter(made_it).any(|write| write.body.contains(keys::PAUSED))
}
