//! Each write of a plan, as the request that makes it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde_json::{Value, json};

use super::remediator;
use crate::api::API_VERSION;
use crate::api::attempt::Attempt;
use crate::api::condition::{Truth, whole_seconds};
use crate::api::keys::{self, capi};
use crate::api::ledger::Ledger;
use crate::api::marks::{Retirement, SetBy};
use crate::api::pool::{PoolKind, fits_a_label};
use crate::api::reboot::Reboot;
use crate::plan::{Drain, MachineMark, Report, Step};
use crate::runtime::api::{Verb, Write, replacement_patch, same_version};
use crate::view::{Kind, Machine, MachineSet, Meta, Object, Pool};

const DELETE_MACHINE_VALUE: &str = keys::RETIRING;
const PAUSE_VALUE: &str = keys::CLAIM;

pub fn of_step(step: &Step) -> Write {
    let (kind, meta) = step.object();
    let patch = match step {
        Step::Claim { claim, .. } => annotate(json!({capi::PAUSED: PAUSE_VALUE, keys::CLAIM: claim.to_json()})),
        Step::Amend { claim, .. } => annotate(json!({keys::CLAIM: claim.to_json()})),
        Step::Release { pool } if pool.pause == SetBy::Us => annotate(json!({capi::PAUSED: null, keys::CLAIM: null})),
        Step::Release { .. } => annotate(json!({keys::CLAIM: null})),
        Step::Scale { replicas, surge, .. } => {
            json!({"metadata": {"annotations": {keys::SURGE: surge}}, "spec": {"replicas": replicas}})
        }
        Step::Begin { attempt, .. } | Step::AmendAttempt { attempt, .. } => {
            annotate(json!({keys::ATTEMPT: attempt.to_json()}))
        }
        Step::EndAttempt { .. } => annotate(json!({keys::ATTEMPT: null})),
        Step::VoidRaise { set } => annotate(json!({keys::SURGE: format!("{}{}", keys::VOID, set.meta.version)})),
        Step::ResumeSet { .. } => annotate(json!({capi::PAUSED: null})),
        Step::MarkSurplus { on, .. } => annotate(json!({capi::DELETE_MACHINE: on.then_some(keys::SURPLUS)})),
        Step::Detach { machine, owners, attempt, retirement } => {
            let controller = OwnerReference { controller: Some(true), ..plain_owner(&owners.controller) };
            let references = [controller].into_iter().chain(owners.plain_set.as_deref().map(set_as_owner));
            let mut annotations = json!({keys::DETACHED: owners.from});
            if let Some(attempt) = attempt {
                annotations[keys::ATTEMPT] = attempt.to_json().into();
            }
            if let Some(retirement) = retirement {
                annotations[keys::RETIRING] = retirement.to_string().into();
            }
            change_owners(machine, references.collect(), annotations, &owners.selector)
        }
        Step::Reattach { machine, set, attempt, blocks_deletion, is_surplus } => {
            let controller = OwnerReference {
                controller: Some(true),
                block_owner_deletion: Some(*blocks_deletion),
                ..set_as_owner(set)
            };
            let mut annotations = json!({keys::DETACHED: null, keys::ATTEMPT: attempt.to_json()});
            if *is_surplus {
                annotations[capi::DELETE_MACHINE] = keys::SURPLUS.into();
            }
            change_owners(machine, vec![controller], annotations, &set.selector)
        }
        Step::Mark { machine, retirement, drain, keep } => {
            let mut annotations = drain_marks(machine, *drain);
            annotations[keys::KEEP_HOOK] = json!(keep.then_some(keys::KEPT));
            annotations[keys::GUARD_HOOK] = Value::Null;
            annotations[keys::RETIRING] = retirement.to_string().into();
            if machine.takes_delete_mark() {
                annotations[capi::DELETE_MACHINE] = DELETE_MACHINE_VALUE.into();
            }
            // A control plane makes no Machine in the place of its spare, so nothing needs to keep that.
            let ours = (!machine.is_in_control_plane()).then_some(keys::FINALIZER);
            let finalizers: Vec<&str> = others_finalizers(machine).chain(ours).collect();
            json!({"metadata": {"annotations": annotations, "finalizers": finalizers}})
        }
        Step::Unmark { machine } => {
            // A Machine that is being deleted keeps skipping its drain, which would hang on a dead Node.
            let mut annotations = if machine.is_deleting() { json!({}) } else { drain_marks(machine, Drain::Usual) };
            annotations[keys::RETIRING] = Value::Null;
            if machine.delete_mark == SetBy::Us {
                annotations[capi::DELETE_MACHINE] = Value::Null;
            }
            json!({"metadata": {"annotations": annotations, "finalizers": Vec::from_iter(others_finalizers(machine))}})
        }
        Step::RemoveFinalizer { machine } => {
            json!({"metadata": {"finalizers": Vec::from_iter(others_finalizers(machine))}})
        }
        Step::Delete { .. } => return delete(kind, meta),
        Step::LiftGuard { retirement: None, .. } => annotate(json!({keys::GUARD_HOOK: null})),
        Step::LiftGuard { retirement: Some(retirement), keep, .. } => annotate(json!({
            keys::GUARD_HOOK: null, keys::RETIRING: retirement.to_string(), keys::KEEP_HOOK: keep.then_some(keys::KEPT),
        })),
        Step::NoteKept { machine, at, selector } => note_kept(machine, *at, selector),
        Step::Discard { .. } => annotate(json!({keys::KEEP_HOOK: null})),
        Step::Hold { machine, attempt } => hold(machine, attempt),
        Step::LiftHold { machine, retirement } => lift_hold(machine, retirement.as_ref()),
        Step::SetClonedFrom { infrastructure, name, .. } => {
            let mut body = annotate(json!({capi::CLONED_FROM_NAME: name}));
            body["metadata"]["resourceVersion"] = infrastructure.version.to_string().into();
            return Write { verb: Verb::MergePatch, path: infrastructure.path.clone(), body };
        }
        Step::EndRemediation { .. } => annotate(json!({capi::REMEDIATING: null})),
        Step::NoteHandBack { is_handed_back, skip_remediation, .. } => annotate(
            json!({keys::HANDED_BACK: is_handed_back.then_some("true"), capi::SKIP_REMEDIATION: skip_remediation}),
        ),
        Step::NoteReboot { reboot, .. } => {
            let mut annotations = json!({keys::REBOOT: reboot.as_ref().map(Reboot::to_json)});
            if step.starts() > 0 {
                annotations[keys::GUARD_HOOK] = "tryFirst".into();
            }
            annotate(annotations)
        }
        Step::AskRemediator { machine, template } => {
            return remediator::ask(machine, owner(Kind::Machine, machine.name(), &machine.meta.uid), template);
        }
        Step::DismissRemediator { request, .. } => return remediator::dismiss(request),
        Step::HandBack { machine, at } => return patch_conditions(machine, hand_back(machine, *at)),
        Step::TakeBack { machine } => return patch_conditions(machine, take_back(machine)),
    };
    merge(kind, meta, patch)
}

/// `filter` is the value of `--watch-filter`: what we create must match our own watches.
pub fn of_report(report: &Report, filter: Option<&str>) -> Write {
    match report {
        Report::CreateRecord { namespace, spec, ledger } => {
            let mut metadata = record_metadata(ledger, &[]);
            metadata["name"] = json!(spec.machine_name);
            create(Kind::MachineRefresh, namespace, metadata, json!(spec), filter)
        }
        Report::UpdateRecord { record, ledger, reopen } => {
            let mut patch = json!({"metadata": record_metadata(ledger, &record.owners)});
            if let Some(spec) = reopen {
                patch["metadata"]["annotations"][keys::RETRY] = Value::Null;
                patch["spec"] = replacement_patch(json!(record.spec), json!(spec));
            }
            merge(Kind::MachineRefresh, &record.meta, patch)
        }
        Report::RecordStatus { record, status, .. } => {
            Write::of_status(&path(Kind::MachineRefresh, &record.meta), record.meta.version, status)
        }
        Report::DeleteRecord { record } => delete(Kind::MachineRefresh, &record.meta),
        Report::PutPoolRefresh { name, pool, previous: None, spec } => {
            let metadata = json!({
                "name": name,
                "labels": {capi::CLUSTER_NAME: Pool::of(pool).map(Pool::cluster)},
                "ownerReferences": [plain_owner(pool)],
            });
            create(Kind::PoolRefresh, &pool.meta().namespace, metadata, json!(spec), filter)
        }
        Report::PutPoolRefresh { previous: Some(previous), spec, .. } => {
            let operations =
                json!([same_version(previous.meta.version), {"op": "add", "path": "/spec", "value": spec}]);
            request(Kind::PoolRefresh, &previous.meta, "", Verb::JsonPatch, operations)
        }
        Report::DeletePoolRefresh { pool_refresh } => delete(Kind::PoolRefresh, &pool_refresh.meta),
        Report::SetCondition { kind, on, condition } => {
            let applied = json!({
                "apiVersion": kind.api_version(),
                "kind": kind.name(),
                "metadata": {"name": on.name, "uid": on.uid},
                "status": {"conditions": [condition]},
            });
            request(*kind, on, "/status", Verb::Apply, applied)
        }
        // Not by applying nothing: that leaves the condition if another manager has come to own it too.
        Report::RemoveCondition { kind, on, index } => {
            let operations =
                json!([same_version(on.version), {"op": "remove", "path": format!("/status/conditions/{index}")}]);
            request(*kind, on, "/status", Verb::JsonPatch, operations)
        }
        Report::Dismiss { machine, requests } => {
            merge(Kind::Machine, &machine.meta, annotate(json!({keys::DISMISSED: requests})))
        }
        Report::SkipRemediation { machine, from } => {
            let value = from.as_ref().map(|check| format!("{}{check}", keys::OURS));
            merge(Kind::Machine, &machine.meta, annotate(json!({capi::SKIP_REMEDIATION: value})))
        }
        Report::MarkMachine { machine, mark } => mark_machine(machine, *mark),
        Report::PolicyStatus { policy, status } => {
            Write::of_status(&path(policy.kind(), &policy.meta), policy.meta.version, status)
        }
    }
}

fn note_kept(machine: &Machine, at: Option<Timestamp>, selector: &BTreeMap<String, String>) -> Value {
    let mut annotations = json!({keys::ATTEMPT: null, keys::RETIRING: null, keys::NODE_MARKED: null});
    if let Some(at) = at {
        annotations[keys::KEPT] = json!(whole_seconds(at));
        annotations[keys::DETACHED] = Value::Null;
    }
    if machine.delete_mark == SetBy::Us || machine.is_surplus {
        annotations[capi::DELETE_MACHINE] = Value::Null;
    }
    // A health check would count it against its threshold for as long as it stays.
    if SetBy::of(machine.skip_remediation.as_deref()) != SetBy::Others {
        annotations[capi::SKIP_REMEDIATION] = keys::SKIPPED_WHILE_KEPT.into();
    }
    // Cluster API needs these two to reconcile it at all.
    let lost =
        selector.keys().map(String::as_str).filter(|key| ![capi::CLUSTER_NAME, capi::WATCH_FILTER].contains(key));
    let labels = Value::from_iter(lost.chain([capi::TOPOLOGY_DEPLOYMENT_NAME]).map(|key| (key, Value::Null)));
    json!({"metadata": {"annotations": annotations, "labels": labels}})
}

fn hold(machine: &Machine, attempt: &Attempt) -> Value {
    let mut annotations = json!({
        keys::ATTEMPT: attempt.to_json(), keys::HELD: "true", keys::PRE_DRAIN_HOOK: keys::HELD, keys::RETIRING: null,
    });
    if machine.takes_delete_mark() {
        annotations[capi::DELETE_MACHINE] = DELETE_MACHINE_VALUE.into();
    }
    if SetBy::of(machine.skip_remediation.as_deref()) != SetBy::Others {
        annotations[capi::SKIP_REMEDIATION] = keys::SKIPPED_WHILE_HELD.into();
    }
    json!({"metadata": {"annotations": annotations, "finalizers": Vec::from_iter(others_finalizers(machine))}})
}

fn lift_hold(machine: &Machine, retirement: Option<&Retirement>) -> Value {
    let retiring = retirement.map(Retirement::to_string);
    let mut annotations = json!({keys::HELD: null, keys::PRE_DRAIN_HOOK: null, keys::RETIRING: retiring});
    if machine.skip_remediation.as_deref() == Some(keys::SKIPPED_WHILE_HELD) {
        annotations[capi::SKIP_REMEDIATION] = Value::Null;
    }
    let mut patch = annotate(annotations);
    if retirement.is_some() && !machine.is_deleting() {
        patch["metadata"]["finalizers"] = others_finalizers(machine).chain([keys::FINALIZER]).collect();
    }
    patch
}

/// Not by server-side apply, which would remove the `Refreshing` condition that we have applied.
fn patch_conditions(machine: &Machine, operations: Vec<Value>) -> Write {
    let operations = [same_version(machine.meta.version)].into_iter().chain(operations).collect();
    request(Kind::Machine, &machine.meta, "/status", Verb::JsonPatch, operations)
}

const CONDITIONS: &str = "/status/conditions";
/// A control plane that was built for `v1beta1` sees only this list, so a health check writes both.
const V1BETA1_CONDITIONS: &str = "/status/deprecated/v1beta1/conditions";

fn hand_back(machine: &Machine, at: Timestamp) -> Vec<Value> {
    let set_false = |list: &str, kind: &str, index: Option<usize>| {
        let (op, place) = index.map_or(("add", "-".to_owned()), |index| ("replace", index.to_string()));
        let mut condition = json!({
            "type": kind, "status": Truth::False, "reason": keys::BY_US, "lastTransitionTime": whole_seconds(at),
            "message": "machine-refresh can get no spare for this Machine, and asks its owner to remediate it",
        });
        match list {
            CONDITIONS => condition["observedGeneration"] = machine.meta.generation.into(),
            _ => condition["severity"] = "Warning".into(),
        }
        json!({"op": op, "path": format!("{list}/{place}"), "value": condition})
    };
    let state = machine.owner_remediation.as_deref().cloned().unwrap_or_default();
    let due = [
        (machine.health_check != Truth::False).then_some((capi::HEALTH_CHECK_SUCCEEDED, state.check_index)),
        (!state.is_requested).then_some((capi::OWNER_REMEDIATED, state.request_index)),
    ];
    let in_both_lists = |(kind, index)| {
        let old = state.v1beta1_types.as_ref().map(|types| types.iter().position(|it| it == kind));
        [set_false(CONDITIONS, kind, index)].into_iter().chain(old.map(|at| set_false(V1BETA1_CONDITIONS, kind, at)))
    };
    due.into_iter().flatten().flat_map(in_both_lists).collect()
}

fn take_back(machine: &Machine) -> Vec<Value> {
    let state = machine.owner_remediation.as_deref().cloned().unwrap_or_default();
    let due = [
        state.check_index.filter(|_| state.check_is_ours).map(|index| (capi::HEALTH_CHECK_SUCCEEDED, index)),
        state.request_index.filter(|_| state.is_requested).map(|index| (capi::OWNER_REMEDIATED, index)),
    ];
    let in_both_lists = |(kind, index)| {
        let old = state.v1beta1_types.iter().flatten().position(|it| it == kind);
        [(CONDITIONS, index)].into_iter().chain(old.map(|index| (V1BETA1_CONDITIONS, index)))
    };
    let mut places = Vec::from_iter(due.into_iter().flatten().flat_map(in_both_lists));
    // The later ones first, so that the others keep their places.
    places.sort_unstable();
    places.into_iter().rev().map(|(list, index)| json!({"op": "remove", "path": format!("{list}/{index}")})).collect()
}

/// A Machine that was detached in format 2 also gets back the labels of `selector`, and its `minReadySeconds`.
fn change_owners(
    machine: &Machine,
    mut owners: Vec<OwnerReference>,
    annotations: Value,
    selector: &BTreeMap<String, String>,
) -> Value {
    let is_replaced = |other: &&OwnerReference| owners.iter().any(|new| new.uid == other.uid);
    let others = Vec::from_iter(machine.other_owners.iter().filter(|other| !is_replaced(other)).cloned());
    owners.extend(others);
    let mut patch = json!({"metadata": {"annotations": annotations, "ownerReferences": owners}});
    if let Some(old) = machine.old_detach {
        patch["metadata"]["labels"] = json!(selector);
        patch["spec"] = json!({"minReadySeconds": old.min_ready_seconds});
    }
    patch
}

fn set_as_owner(set: &MachineSet) -> OwnerReference {
    owner(Kind::MachineSet, &set.meta.name, &set.meta.uid)
}

fn mark_machine(machine: &Machine, mark: MachineMark) -> Write {
    let mut metadata = match mark {
        MachineMark::NodeMarked(on) => json!({"annotations": {keys::NODE_MARKED: on.then_some("true")}}),
        MachineMark::NodeCordoned => json!({"annotations": {keys::NODE_MARKED: keys::NODE_IS_CORDONED}}),
        MachineMark::NodeTainted => json!({"annotations": {keys::NODE_MARKED: keys::NODE_IS_TAINTED}}),
        MachineMark::Guard(on) => json!({"annotations": {keys::GUARD_HOOK: on.then_some("guardDeletes")}}),
        MachineMark::Keep(on) => json!({"annotations": {keys::KEEP_HOOK: on.then_some(keys::KEPT)}}),
        MachineMark::Timeouts(timeouts) => {
            return merge(Kind::Machine, &machine.meta, json!({"spec": {"deletion": timeouts}}));
        }
        MachineMark::Fence(on) => json!({"finalizers": with_fence(&machine.finalizers, on)}),
        MachineMark::Drain(drain) => json!({"annotations": drain_marks(machine, drain)}),
    };
    match mark {
        // No precondition on the version: these are right for any, and a Machine that boots or drains changes often.
        MachineMark::NodeMarked(true) | MachineMark::Drain(Drain::Skipped) => {
            metadata["uid"] = machine.meta.uid.as_str().into();
            request(Kind::Machine, &machine.meta, "", Verb::MergePatch, json!({"metadata": metadata}))
        }
        _ => merge(Kind::Machine, &machine.meta, json!({"metadata": metadata})),
    }
}

pub fn with_fence(finalizers: &[String], on: bool) -> Vec<&str> {
    finalizers.iter().map(String::as_str).filter(|name| *name != keys::FENCE).chain(on.then_some(keys::FENCE)).collect()
}

/// The annotations to set or remove so that the Machine gets this drain. A user's own stay as they are.
fn drain_marks(machine: &Machine, drain: Drain) -> Value {
    let marks = [(capi::EXCLUDE_DRAINING, machine.skips_drain), (capi::EXCLUDE_VOLUME_WAIT, machine.skips_volume_wait)];
    let change = |(key, set_by)| match (drain, set_by) {
        (Drain::Skipped, SetBy::Nobody) => Some((key, Value::from(keys::FENCE))),
        (Drain::Usual, SetBy::Us) => Some((key, Value::Null)),
        _ => None,
    };
    marks.into_iter().filter_map(change).collect()
}

fn others_finalizers(machine: &Machine) -> impl Iterator<Item = &str> {
    machine.finalizers.iter().map(String::as_str).filter(|finalizer| *finalizer != keys::FINALIZER)
}

fn record_metadata(ledger: &Ledger, owners: &[OwnerReference]) -> Value {
    let mut metadata = json!({"annotations": {keys::LEDGER: ledger.to_json()}});
    let Some(binding) = &ledger.binding else { return metadata };
    metadata["labels"] = json!({capi::CLUSTER_NAME: binding.cluster});
    if let Some((kind, name)) = binding.pool.as_deref().map(PoolKind::of).filter(|(_, name)| fits_a_label(name)) {
        metadata["labels"][kind.label()] = json!(name);
    }
    if let Some(uid) = &binding.cluster_uid
        && !owners.iter().any(|owner| owner.kind == Kind::Cluster.name())
    {
        metadata["ownerReferences"] = json!([owners, &[owner(Kind::Cluster, &binding.cluster, uid)]].concat());
    }
    metadata
}

fn owner(kind: Kind, name: &str, uid: &str) -> OwnerReference {
    let (name, uid) = (name.to_owned(), uid.to_owned());
    OwnerReference { api_version: kind.api_version(), kind: kind.name().to_owned(), name, uid, ..Default::default() }
}

fn plain_owner(object: &Object) -> OwnerReference {
    owner(object.kind(), &object.meta().name, &object.meta().uid)
}

fn annotate(annotations: Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}

fn merge(kind: Kind, meta: &Meta, mut patch: Value) -> Write {
    patch["metadata"]["resourceVersion"] = meta.version.to_string().into();
    request(kind, meta, "", Verb::MergePatch, patch)
}

fn delete(kind: Kind, meta: &Meta) -> Write {
    let options = json!({"preconditions": {"uid": meta.uid, "resourceVersion": meta.version.to_string()}});
    request(kind, meta, "", Verb::Delete, options)
}

fn create(kind: Kind, namespace: &str, mut metadata: Value, spec: Value, filter: Option<&str>) -> Write {
    if let Some(filter) = filter {
        metadata["labels"][capi::WATCH_FILTER] = filter.into();
    }
    let body = json!({"apiVersion": API_VERSION, "kind": kind.name(), "metadata": metadata, "spec": spec});
    Write { verb: Verb::Create, path: kind.path(namespace), body }
}

fn request(kind: Kind, meta: &Meta, subresource: &str, verb: Verb, body: Value) -> Write {
    Write { verb, path: path(kind, meta) + subresource, body }
}

fn path(kind: Kind, meta: &Meta) -> String {
    format!("{}/{}", kind.path(&meta.namespace), meta.name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_machine_that_stays_gets_its_drain_back() {
        for deleting in [false, true] {
            let meta = Meta { deleting, ..Meta::default() };
            let machine = Machine { meta, skips_drain: SetBy::Us, ..Machine::default() }.into();
            let patch = of_step(&Step::Unmark { machine }).body;
            let removes_skip = patch["metadata"]["annotations"].get(capi::EXCLUDE_DRAINING) == Some(&Value::Null);
            assert_eq!(removes_skip, !deleting);
        }
    }
}
