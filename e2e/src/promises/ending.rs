//! Promise 4, and the verdict on a whole scenario.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use serde_json::Value;

use super::flags::Flags;
use super::{Allow, Promises, Site, Violation};
use crate::api::{Api, Change, Object, kinds::*};
use crate::host::lock;
use crate::keys;
use crate::proxy::Request;
use crate::wait::{secs, until_within};

const TIDY_WITHIN: Duration = secs(60);
/// Longer than Cluster API takes to answer a write, which is what keeps a loop going.
const SILENCE: Duration = Duration::from_millis(1500);

impl Promises {
    /// Waits for the controller to finish, and fails if any promise was broken.
    pub async fn verdict(&self) -> Result<()> {
        let mut violations = Vec::new();
        if let Err(error) = self.ends_cleanly().await {
            violations.push(Violation { promise: 4, what: format!("{error:#}") });
        }
        violations.splice(..0, self.violations().await?);
        violations.retain(|violation| !lock(&self.expected).contains(violation));
        ensure!(violations.is_empty(), "{}", violations.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"));

        if let Some(refused) =
            self.requests().iter().find(|request| request.code == Some(403) && !request.denied_by_policy)
        {
            ensure!(self.allows(&Allow::Forbidden), "the RBAC in deploy/ does not cover: {refused}");
        }
        Ok(())
    }

    async fn ends_cleanly(&self) -> Result<()> {
        if !self.allows(&Allow::Unfinished) {
            until_within(TIDY_WITHIN, "nothing is left", async || match self.leftovers().await?.as_slice() {
                [] => Ok(true),
                left => bail!("{}", left.join("; ")),
            })
            .await?;
        }
        until_within(secs(20), "the controller stops writing", async || {
            // An Event is a write here, since a stream of them is no silence.
            let last =
                self.requests().into_iter().filter(|one| !one.is_read() && !one.is_for(LEASE)).max_by_key(|one| one.at);
            match last {
                Some(last) if last.at.elapsed() < SILENCE => bail!("its last write was {last}"),
                _ => Ok(true),
            }
        })
        .await
    }

    /// Refreshes that neither have ended nor say why they wait, and marks of the controller's.
    pub async fn leftovers(&self) -> Result<Vec<String>> {
        let mut left = Vec::new();
        if let Some(Site { api, .. }) = self.managements().last() {
            for record in api.list(MACHINE_REFRESH).await? {
                let at_rest = match record.phase() {
                    "Succeeded" | "Failed" | "Cancelled" => record.finalizers().is_empty(),
                    phase => phase == "Pending" && !record.message().is_empty(),
                };
                if !at_rest {
                    left.push(format!(
                        "MachineRefresh {} is '{}' {:?}: {}",
                        record.name(),
                        record.phase(),
                        record.finalizers(),
                        record.message()
                    ));
                }
            }
            let wants_guard = api.list(REFRESH_POLICY).await?.iter().any(|it| it["spec"]["guardDeletes"] == true);
            let writes = self.requests();
            let is_written = |kind: &Kind| writes.iter().any(|write| write.is_for(*kind) && write.is_write());
            let others = [MACHINE_POOL, KUBEADM_CONTROL_PLANE, SIM_MACHINE, DEV_MACHINE].into_iter().filter(is_written);
            for kind in [CLUSTER, MACHINE_DEPLOYMENT, MACHINE_SET, MACHINE].into_iter().chain(others) {
                for object in api.list(kind).await? {
                    let mut marks = marks(kind, &object, &writes);
                    if kind == MACHINE && marks.contains(&keys::DISMISSED) && self.is_dismissed(api, &object).await? {
                        marks.retain(|&mark| mark != keys::DISMISSED);
                    }
                    if object.annotation(keys::GUARD_HOOK).is_some() && (object.is_deleting() || !wants_guard) {
                        marks.push(keys::GUARD_HOOK);
                    }
                    left.extend(described(kind, &object, &marks));
                }
            }
        }
        for site in self.workloads() {
            let writes = site.proxy.writes();
            for kind in
                [NODE, POD, DEPLOYMENT].into_iter().filter(|&kind| writes.iter().any(|write| write.is_for(kind)))
            {
                for object in site.list(kind).await? {
                    left.extend(described(kind, &object, &marks(kind, &object, &writes)));
                }
            }
        }
        Ok(left)
    }

    fn requests(&self) -> Vec<Request> {
        self.managements().iter().chain(&self.workloads()).flat_map(|site| site.proxy.requests()).collect()
    }

    /// Whether a request for this Machine stands, and has no record.
    async fn is_dismissed(&self, api: &Api, machine: &Object) -> Result<bool> {
        let has_record =
            api.list(MACHINE_REFRESH).await?.iter().any(|record| record["spec"]["machineName"] == machine.name());
        // `Flags` forgets no request, so it is shown only what is there now.
        let mut standing = Flags::default();
        for &kind in self.watched.iter().filter(|&&kind| kind != MACHINE_REFRESH) {
            for object in api.list(kind).await? {
                standing.observe(&Change { kind, object, gone: false });
            }
        }
        Ok(!has_record && standing.covers(machine, Timestamp::now()))
    }
}

/// A key under our prefix that the controller never sent is a user's setting, and no mark.
fn marks<'a>(kind: Kind, object: &'a Object, writes: &[Request]) -> Vec<&'a str> {
    let keys_of =
        |field: &str| object["metadata"][field].as_object().into_iter().flatten().map(|(key, _)| key.as_str());
    let taints = object.items("/spec/taints").iter().filter_map(|taint| taint["key"].as_str());
    let sent =
        |key: &str| key == keys::CLAIM || writes.iter().any(|write| write.is_write() && write.body.contains(key));
    let labels = keys_of("labels")
        .chain(keys_of("annotations"))
        .chain(taints)
        .filter(|key| key.starts_with(keys::OURS) && sent(key));
    let mut marks: Vec<_> =
        labels.chain(object.finalizers().into_iter().filter(|key| key.starts_with(keys::OURS))).collect();

    // Cluster API's own keys, with our name as the value. On an object that is going, only a hook still has an effect.
    for field in ["labels", "annotations"] {
        for (key, value) in object["metadata"][field].as_object().into_iter().flatten() {
            let is_ours = value.as_str().is_some_and(|value| value.starts_with(keys::OURS.trim_end_matches('/')));
            let has_effect = !object.is_deleting() || key.contains(".hook.");
            if is_ours && has_effect && !key.starts_with(keys::OURS) && key != keys::PAUSED {
                marks.push(key);
            }
        }
    }
    let conditions =
        object.items("/status/conditions").iter().filter(|it| kind == NODE && it["reason"] == "MachineRefresh");
    marks.extend(conditions.filter_map(|condition| condition["type"].as_str()));
    if kind == MACHINE && !object.is_deleting() && object.is_detached() {
        marks.push("no MachineSet");
    }
    // The marks whose keys are not ours, and where in a merge patch each is set.
    let shared = [
        ("the pause", "/metadata/annotations/cluster.x-k8s.io~1paused"),
        ("no load balancers", "/metadata/labels/node.kubernetes.io~1exclude-from-external-load-balancers"),
        ("the cordon", "/spec/unschedulable"),
        ("scale-down-disabled", "/metadata/annotations/cluster-autoscaler.kubernetes.io~1scale-down-disabled"),
    ];
    for (mark, pointer) in shared {
        let own = writes.iter().filter(|write| write.is_for(kind) && write.name == object.name() && write.landed());
        let last_set = own
            .filter_map(|write| serde_json::from_str::<Value>(&write.body).ok()?.pointer(pointer).cloned())
            .next_back();
        if last_set.is_some_and(|value| object.pointer(pointer) == Some(&value)) {
            marks.push(mark);
        }
    }
    marks
}

fn described(kind: Kind, object: &Object, marks: &[&str]) -> Vec<String> {
    marks.iter().map(|mark| format!("{} {} has {mark}", kind.name, object.name())).collect()
}
