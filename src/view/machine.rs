use std::net::IpAddr;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use smart_default::SmartDefault;

use super::format_2::OldDetach;
use super::raw::{Conditions, Raw, elements, read};
use super::{ClosedGate, ConditionStatus, Fault, Member, Meta, OurCondition, Owner, OwnerRemediation, Reference};
use crate::api::attempt::Attempt;
use crate::api::condition::Truth;
use crate::api::keys::{self, capi};
use crate::api::marks::{Retirement, SetBy};
use crate::api::reboot::Reboot;
use crate::api::refresh::MAX_REASON_CHARS;
use crate::api::request::{Details, Due, is_request};
use crate::text::{clipped, relayed};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Raw<Value, Status>")]
pub struct Machine {
    pub meta: Meta,
    pub cluster: String,
    pub owner: Owner,
    /// Its owner references other than those that we change when we detach it.
    pub other_owners: Vec<OwnerReference>,
    pub node: Option<String>,
    /// `None` unless it was read as [`WithAddresses`]. The controller has no use for them, and saves the memory.
    pub addresses: Option<Box<Addresses>>,
    /// The boot ID of its Node.
    pub boot_id: Option<u128>,
    pub zone: Option<String>,
    /// The kind of its infrastructure machine. A dot and its API group follow, unless that is the usual one.
    pub infrastructure_kind: String,
    pub deletion_timeouts: DeletionTimeouts,
    pub old_detach: Option<OldDetach>,
    /// Whether it has the label by which a ClusterClass finds the Machines of a MachineDeployment.
    pub is_in_topology: bool,
    pub seen_paused: ConditionStatus,
    pub finalizers: Vec<String>,
    pub request: Option<String>,
    /// When that request is due. To work it out takes too long for each decision.
    pub due: Due,
    pub request_details: Option<Box<Details>>,
    pub gates: Vec<ClosedGate>,
    /// The value of our `dismissed` annotation.
    pub dismissed: Option<String>,
    pub paused: bool,
    pub updating_in_place: bool,
    /// Who has given it `delete-machine`, other than as `surplus`.
    pub delete_mark: SetBy,
    /// Whether it has `delete-machine` only in case its set has one Machine too many because of us.
    pub is_surplus: bool,
    pub retirement: Option<Retirement>,
    /// The attempt on it, or why that cannot be read.
    pub attempt: Option<Arc<Result<Attempt, String>>>,
    pub reboot: Option<Arc<Reboot>>,
    /// The value of `skip-remediation`.
    pub skip_remediation: Option<String>,
    /// Whether a user has asked for remediation, so that a failed health check says nothing of the Node.
    pub remediation_forced: bool,
    /// Whether a user has said to go on whatever the workloads say.
    pub skips_checks: bool,
    /// Who has told Cluster API not to drain it.
    pub skips_drain: SetBy,
    /// Who has told it not to wait for its volumes to be detached.
    pub skips_volume_wait: SetBy,
    /// Whether its Node, or a pod on it, may have marks of ours.
    pub node_marked: bool,
    /// Whether we have seen its Node cordoned, for a record that asks for that.
    pub node_cordoned: bool,
    /// Whether we have seen our soft taint on its Node.
    pub node_tainted: bool,
    /// Whether someone else wants to act before its pods are evicted.
    pub has_others_pre_drain_hook: bool,
    /// The keys of the taints that Cluster API keeps on its Node.
    pub lasting_taints: Vec<String>,
    pub node_ready: ConditionStatus,
    /// Why its Node is not Ready. `None` also if Cluster API could not find out.
    pub node_loss: Option<NodeLoss>,
    /// `NodeHealthy` is false: the Node is not Ready, or short of memory, disk or process ids.
    pub node_unhealthy: bool,
    pub available: bool,
    /// Whether a rollout is to replace it. `UpToDate=False` with the reason `Updating` is not that: Cluster API says
    /// it for ever where the kubelet's version has a vendor's suffix.
    pub outdated: bool,
    /// `HealthCheckSucceeded`.
    pub health_check: Truth,
    /// The reason of Cluster API's `Deleting` condition, once that is true.
    pub deletion_stage: Option<String>,
    /// Its `deletionTimestamp`.
    pub deleting_since: Option<Timestamp>,
    /// What its deletion waits for, or else why it fails its health check, in Cluster API's words.
    pub detail: String,
    pub refreshing: Option<Box<OurCondition>>,
    /// Only in a KubeadmControlPlane.
    pub member: Option<Box<Member>>,
    /// Whether it has our `held` annotation or our pre-drain hook.
    pub is_held: bool,
    /// Only where we may ask its owner for a remediation: outside MachineDeployments and MachinePools.
    pub owner_remediation: Option<Box<OwnerRemediation>>,
    /// Whether it has our `handed-back` annotation, or the `skip-remediation` that may go with it.
    pub is_handed_back: bool,
    /// Whether it has the pre-drain hook of `guardDeletes`, or of a reboot.
    pub has_guard: bool,
    /// Whether it has the pre-terminate hook of `keep`.
    pub has_keep_hook: bool,
    /// Until it has a Node: what its infrastructure or bootstrap provider says that it waits for.
    pub provisioning: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Addresses {
    pub ips: Vec<IpAddr>,
    pub provider_id: String,
}

#[derive(Clone, Deserialize)]
#[serde(from = "Raw<Value, Status>")]
pub struct WithAddresses(pub Machine);

impl From<Raw<Value, Status>> for WithAddresses {
    fn from(raw: Raw<Value, Status>) -> Self {
        let ips = elements(&raw.status.addresses).filter_map(|it| it["address"].as_str()?.parse::<IpAddr>().ok());
        let addresses =
            Addresses { ips: ips.map(|ip| ip.to_canonical()).collect(), provider_id: read(&raw.spec["providerID"]) };
        Self(Machine { addresses: Some(Box::new(addresses)), ..raw.into() })
    }
}

/// Its `spec.deletion`, in seconds. A MachineSet passes these on to its Machines.
#[derive(Clone, Copy, Debug, PartialEq, SmartDefault, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeletionTimeouts {
    pub node_drain_timeout_seconds: Option<u32>,
    pub node_volume_detach_timeout_seconds: Option<u32>,
    /// Cluster API's webhook gives this default to a Machine, and not to a template.
    #[default = 10]
    pub node_deletion_timeout_seconds: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NodeLoss {
    /// The kubelet says so.
    NotReady,
    /// The kubelet says nothing.
    Unreachable,
    Deleted,
}

impl Machine {
    pub fn name(&self) -> &str {
        &self.meta.name
    }

    /// The [key](crate::api::pool) of its pool.
    pub fn pool(&self) -> Option<&str> {
        match &self.owner {
            Owner::Set { pool, .. }
            | Owner::Detached { pool, .. }
            | Owner::ControlPlane { pool }
            | Owner::MachinePool { pool } => Some(pool),
            Owner::OtherControlPlane { .. } | Owner::Kept | Owner::Other => None,
        }
    }

    pub fn set(&self) -> Option<&str> {
        match &self.owner {
            Owner::Set { set, .. } => Some(set),
            _ => None,
        }
    }

    pub fn is_detached(&self) -> bool {
        matches!(self.owner, Owner::Detached { .. })
    }

    /// Of any kind.
    pub fn is_in_control_plane(&self) -> bool {
        matches!(self.owner, Owner::ControlPlane { .. } | Owner::OtherControlPlane { .. })
    }

    /// What keeps its KubeadmControlPlane from making or deleting any other Machine.
    pub fn fault(&self) -> Option<&Fault> {
        self.member.as_ref()?.fault.as_ref()
    }

    /// Whether it has both conditions on which its owner remediates it, whoever has set them.
    pub fn is_left_to_its_owner(&self) -> bool {
        self.health_check == Truth::False && self.owner_remediation.as_ref().is_some_and(|state| state.is_requested)
    }

    /// Whether it has a [`Self::fault`] that is more than an inspection that has failed, as it does for healthy members too.
    pub fn is_failed_member(&self) -> bool {
        self.fault().is_some_and(|fault| fault.down_since.is_some() || !self.node_ready.is_true())
    }

    /// Whether it should have `delete-machine` when we retire it. Some providers of MachinePools delete such a Machine
    /// at once, and the others ignore the mark.
    pub fn takes_delete_mark(&self) -> bool {
        self.delete_mark == SetBy::Nobody && !self.is_surplus && !matches!(self.owner, Owner::MachinePool { .. })
    }

    /// We never go back to a sick Node, and never evict ahead of someone's hook.
    pub fn leaves_its_drain_to_us(&self) -> bool {
        let is_up_to_others = self.has_others_pre_drain_hook || self.skips_drain != SetBy::Nobody || self.is_deleting();
        self.node.is_some() && !self.skips_checks && !self.is_sick() && !is_up_to_others
    }

    /// After this time Cluster API gives up on its drain.
    pub fn drain_timeout(&self) -> Option<SignedDuration> {
        let seconds = self.deletion_timeouts.node_drain_timeout_seconds.filter(|seconds| *seconds > 0)?;
        Some(SignedDuration::from_secs(seconds.into()))
    }

    /// Whether it is a spare that is not needed, and waits outside its set until it can be deleted.
    pub fn is_set_aside(&self) -> bool {
        self.is_detached() && !self.is_deleting() && matches!(self.retirement, Some(Retirement::SpareFor(_)))
    }

    /// Whether it is outside its set, and nothing on it says why: someone had deleted it, and a move has revived it.
    pub fn is_adrift(&self) -> bool {
        self.is_detached() && !self.is_deleting() && self.attempt.is_none() && !self.is_marked()
    }

    pub fn readable_attempt(&self) -> Option<&Attempt> {
        self.attempt.as_deref()?.as_ref().ok()
    }

    /// Whether its own attempt began before a move, which gives every object a new UID.
    pub fn has_moved_attempt(&self) -> bool {
        self.readable_attempt().is_some_and(|attempt| attempt.target.uid != self.meta.uid)
    }

    /// Whether its Node may be gone for a while, because we have asked for that.
    pub fn is_rebooting(&self) -> bool {
        self.awaits_its_reboot() && !self.is_deleting()
    }

    /// Also if the remediator has had it deleted, until we have noted that.
    pub fn awaits_its_reboot(&self) -> bool {
        self.reboot.as_ref().is_some_and(|reboot| reboot.ending.is_none())
    }

    pub fn is_deleting(&self) -> bool {
        self.meta.deleting
    }

    /// A Machine that is held or guarded has its pods until we let go, even if someone has deleted it.
    pub fn may_be_draining(&self) -> bool {
        self.is_deleting() && !self.is_held && !self.is_guarded()
    }

    /// Whether a person or a remediator has had it deleted, and its drain waits for its replacement.
    pub fn is_guarded(&self) -> bool {
        self.is_deleting() && self.has_guard && self.readable_attempt().is_some() && self.retirement.is_none()
    }

    /// Whether only pre-terminate hooks stand between it and the end of its VM.
    pub fn is_drained(&self) -> bool {
        self.deletion_stage.as_deref() == Some("WaitingForPreTerminateHook")
    }

    /// Cluster API reaches these stages of a deletion only when the infrastructure object is not found.
    pub fn is_infrastructure_gone(&self) -> bool {
        let stage = self.deletion_stage.as_deref().filter(|_| self.is_deleting());
        matches!(stage, Some("WaitingForBootstrapDeletion" | "DeletingNode" | "DeletionCompleted"))
    }

    /// Whether its VM stays until it is discarded.
    pub fn is_kept(&self) -> bool {
        self.has_keep_hook && (self.owner == Owner::Kept || self.is_drained())
    }

    pub fn has_our_finalizer(&self) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == keys::FINALIZER)
    }

    /// Whether our finalizer for a dead Node is on it.
    pub fn is_fenced(&self) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == keys::FENCE)
    }

    /// Whether we have begun to retire it.
    pub fn is_marked(&self) -> bool {
        self.retirement.is_some() || self.delete_mark == SetBy::Us
    }

    /// Whether we have begun to retire it as a flagged Machine, and not as a spare.
    pub fn is_marked_as_flagged(&self) -> bool {
        matches!(self.retirement, Some(Retirement::ReplacedBy(_) | Retirement::NoSpare))
    }

    pub fn is_replaced_by(&self, spare: &str) -> bool {
        matches!(&self.retirement, Some(Retirement::ReplacedBy(name)) if name == spare)
    }

    pub fn is_spare_for(&self, flagged: &str) -> bool {
        matches!(&self.retirement, Some(Retirement::SpareFor(name)) if name == flagged)
    }

    /// Whether it can take another Machine's place. Someone else's `delete-machine` says only which goes first in a
    /// scale-down: some providers keep it on the newest Machine.
    pub fn is_serving(&self) -> bool {
        self.is_well() && !self.is_marked()
    }

    /// One that fails its health check is not Available, but runs pods for as long as its Node is Ready.
    pub fn runs_pods(&self) -> bool {
        let has_started = self.available || self.node_unhealthy || self.health_check == Truth::False;
        !self.is_deleting() && self.node_ready.is_true() && has_started
    }

    /// Whether it runs pods, and nothing is wrong with it.
    pub fn is_well(&self) -> bool {
        !self.is_deleting()
            && self.node.is_some()
            && self.node_ready.is_true()
            && self.available
            && self.health_check != Truth::False
    }

    /// Whether it has had a Node, and that is failing. A Machine that is booting is not sick.
    pub fn is_sick(&self) -> bool {
        let fails_check = self.health_check == Truth::False && !self.remediation_forced;
        self.node.is_some() && (!self.node_ready.is_true() || self.node_unhealthy || fails_check)
    }

    /// The MachineHealthCheck that is named in its `skip-remediation`, if we set that annotation.
    pub fn skipped_check(&self) -> Option<&str> {
        let for_all = [keys::SKIPPED_WHILE_HELD, keys::SKIPPED_WHILE_KEPT, keys::SKIPPED_WHILE_HANDED_BACK];
        let is_for_a_check = |value: &&str| !for_all.contains(value);
        self.skip_remediation.as_deref().filter(is_for_a_check)?.strip_prefix(keys::OURS)
    }
}

/// Not a `Value`, since most of a Machine is its conditions, and there may be 10,000 Machines to parse.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    node_ref: Value,
    node_info: Value,
    addresses: Value,
    failure_domain: Option<String>,
    conditions: Conditions,
    deprecated: Deprecated,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Deprecated {
    v1beta1: V1beta1,
}

#[derive(Default, Deserialize)]
struct V1beta1 {
    conditions: Option<Conditions>,
}

pub fn parse_boot_id(uuid: &str) -> Option<u128> {
    u128::from_str_radix(&uuid.trim().replace('-', ""), 16).ok()
}

/// Cluster API copies these two conditions from the providers' own objects. No VM is made before the first holds.
fn provisioning(conditions: &Conditions) -> String {
    let unmet = ["BootstrapConfigReady", "InfrastructureReady"].into_iter().find_map(|kind| {
        let condition = conditions.get(kind).filter(|it| it.status != Truth::True && !it.message.is_empty())?;
        Some(relayed(&format!("Its {kind} says: {}", condition.message)))
    });
    unmet.unwrap_or_default()
}

impl From<Raw<Value, Status>> for Machine {
    fn from(Raw { metadata, spec, status }: Raw<Value, Status>) -> Self {
        let conditions = &status.conditions;
        let deletion = conditions.get("Deleting").filter(|_| conditions.status_of("Deleting").is_true());
        let lasting_taints = elements(&spec["taints"]).filter(|taint| taint["propagation"] == "Always");
        let is_pool = |owner: &&OwnerReference| {
            owner.controller == Some(true) || matches!(owner.kind.as_str(), "MachineSet" | "MachineDeployment")
        };
        let is_surplus = metadata.annotation(capi::DELETE_MACHINE) == Some(keys::SURPLUS);
        let meta = metadata.meta();
        let attempt = metadata.annotation(keys::ATTEMPT).map(|json| Arc::new(Attempt::parse(json, &meta.name)));
        let readable = attempt.as_deref().and_then(|attempt| attempt.as_ref().ok());
        let owner = Owner::of(&metadata, &spec, readable);
        let old_detach = OldDetach::of(&metadata, &spec, readable).filter(|_| matches!(owner, Owner::Detached { .. }));
        let v1beta1 = status.deprecated.v1beta1.conditions.as_ref();
        let member = || Member { infrastructure: read(&spec["infrastructureRef"]), fault: Fault::worst_of(conditions) };
        let may_be_handed_back = match owner {
            Owner::Set { .. } => !metadata.labels.contains_key(capi::DEPLOYMENT_NAME),
            Owner::ControlPlane { .. } | Owner::OtherControlPlane { .. } => true,
            Owner::Detached { .. } | Owner::MachinePool { .. } | Owner::Kept | Owner::Other => false,
        };
        Self {
            cluster: read(&spec["clusterName"]),
            member: matches!(owner, Owner::ControlPlane { .. }).then(|| Box::new(member())),
            is_held: metadata.has_annotation(keys::HELD) || metadata.has_annotation(keys::PRE_DRAIN_HOOK),
            owner_remediation: may_be_handed_back.then(|| Box::new(OwnerRemediation::of(conditions, v1beta1))),
            is_handed_back: metadata.has_annotation(keys::HANDED_BACK)
                || metadata.annotation(capi::SKIP_REMEDIATION) == Some(keys::SKIPPED_WHILE_HANDED_BACK),
            has_guard: metadata.has_annotation(keys::GUARD_HOOK),
            has_keep_hook: metadata.has_annotation(keys::KEEP_HOOK),
            provisioning: if status.node_ref["name"].is_string() { String::new() } else { provisioning(conditions) },
            owner,
            other_owners: metadata.owner_references.iter().filter(|owner| !is_pool(owner)).cloned().collect(),
            zone: status.failure_domain.or(read(&spec["failureDomain"])).filter(|zone| !zone.is_empty()),
            infrastructure_kind: read::<Reference>(&spec["infrastructureRef"]).qualified_kind(),
            deletion_timeouts: read(&spec["deletion"]),
            old_detach,
            is_in_topology: metadata.labels.contains_key(capi::TOPOLOGY_DEPLOYMENT_NAME),
            seen_paused: conditions.status_of("Paused"),
            request: metadata.request().map(|reason| clipped(reason, MAX_REASON_CHARS)),
            due: metadata.request().map_or(Due::Now, Due::of),
            request_details: metadata.request_details(),
            gates: metadata.closed_gates(),
            dismissed: metadata.annotation(keys::DISMISSED).map(str::to_owned),
            paused: metadata.has_annotation(capi::PAUSED),
            updating_in_place: metadata.has_in_place_mark(&["pending-acknowledge-move", "update-in-progress"]),
            delete_mark: if is_surplus { SetBy::Nobody } else { metadata.set_by(capi::DELETE_MACHINE) },
            is_surplus,
            retirement: metadata.annotation(keys::RETIRING).and_then(Retirement::parse),
            attempt,
            reboot: metadata.annotation(keys::REBOOT).and_then(|json| serde_json::from_str(json).ok()).map(Arc::new),
            skip_remediation: metadata.annotation(capi::SKIP_REMEDIATION).map(str::to_owned),
            remediation_forced: metadata.has_annotation(capi::REMEDIATE_MACHINE),
            skips_checks: metadata.annotation(keys::SKIP_CHECKS).is_some_and(is_request),
            skips_drain: metadata.set_by(capi::EXCLUDE_DRAINING),
            skips_volume_wait: metadata.set_by(capi::EXCLUDE_VOLUME_WAIT),
            node_marked: metadata.has_annotation(keys::NODE_MARKED),
            node_cordoned: metadata.annotation(keys::NODE_MARKED) == Some(keys::NODE_IS_CORDONED),
            node_tainted: metadata.annotation(keys::NODE_MARKED) == Some(keys::NODE_IS_TAINTED),
            has_others_pre_drain_hook: metadata.annotations.keys().any(|key| {
                key.starts_with(capi::PRE_DRAIN_PREFIX) && ![keys::PRE_DRAIN_HOOK, keys::GUARD_HOOK].contains(&&**key)
            }),
            lasting_taints: lasting_taints.map(|taint| read(&taint["key"])).collect(),
            node_ready: conditions.status_of("NodeReady"),
            node_loss: match conditions.get("NodeReady").map(|condition| condition.reason.as_str()) {
                Some("NodeNotReady") => Some(NodeLoss::NotReady),
                Some("NodeReadyUnknown") => Some(NodeLoss::Unreachable),
                Some("NodeDeleted") => Some(NodeLoss::Deleted),
                _ => None,
            },
            node_unhealthy: conditions.status_of("NodeHealthy").is_false(),
            available: conditions.status_of("Available").is_true(),
            outdated: conditions.get("UpToDate").is_some_and(|c| c.status == Truth::False && c.reason != "Updating"),
            health_check: conditions.status_of(capi::HEALTH_CHECK_SUCCEEDED).status,
            deletion_stage: deletion.map(|condition| condition.reason.clone()),
            deleting_since: metadata.deletion_timestamp.as_ref().and_then(|time| time.parse().ok()),
            detail: relayed(deletion.map_or(conditions.message(capi::HEALTH_CHECK_SUCCEEDED), |c| &c.message)),
            refreshing: conditions.refreshing(),
            node: read(&status.node_ref["name"]),
            addresses: None,
            boot_id: status.node_info["bootID"].as_str().and_then(parse_boot_id),
            // A copy has no spare capacity.
            finalizers: metadata.finalizers.clone(),
            meta,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_odd_machine_still_parses_and_is_not_serving() {
        let machine: Machine = serde_json::from_value(json!({
            "metadata": {"name": "m", "creationTimestamp": null},
            "status": {"conditions": [{"type": "NodeReady", "status": "Maybe", "lastTransitionTime": "soon"}]},
        }))
        .unwrap();
        assert_eq!((machine.name(), &machine.owner), ("m", &Owner::Other));
        assert!(!machine.is_serving());
    }
}
