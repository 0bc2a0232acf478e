//! The remediators of Metal3 and Hetzner, after their source. Each turns the host off and on, and waits for its timeout.
//!
//! Metal3 deletes the Node meanwhile, holds a finalizer until that is back, and gives up by its phase. Hetzner leaves the
//! Node, and gives up by having the Machine's owner delete it: at once, if `retryLimit` is 0.

use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::keeper::{Again, keep};
use super::node::now;
use super::{Health, Vm};
use crate::Scenario;
use crate::api::{Object, kinds::*};

const FINALIZER: &str = "metal3remediation.infrastructure.cluster.x-k8s.io";

impl Scenario {
    /// From now on the requests in this namespace are served.
    pub async fn start_remediators(&self) -> Result<()> {
        for kind in [METAL3_REMEDIATION, HETZNER_REMEDIATION] {
            let s = self.clone();
            self.tasks.spawn(keep(self.api.watch(kind).await?, self.cloud.knobs(), move |change| {
                let s = s.clone();
                async move { step(&s, kind, change.object.name()).await }
            }));
        }
        Ok(())
    }
}

async fn step(s: &Scenario, kind: Kind, name: &str) -> Again {
    // A knob may call this again before the watch shows the last write.
    let Some(request) = s.api.find(kind, name).await? else { return Ok(None) };
    let Some(machine) = request.owner(MACHINE) else { return Ok(None) };
    let (vm, is_metal3) = (s.cloud.vm(machine)?, kind == METAL3_REMEDIATION);
    let phase = match request.phase() {
        "" if request["spec"]["strategy"]["retryLimit"] == 0 => give_up(s, kind, machine).await?,
        "" => {
            if is_metal3 {
                s.api.patch(kind, name, json!({"metadata": {"finalizers": [FINALIZER]}})).await?;
                s.bed.workload()?.kubelets.api.delete(NODE, &vm.node).await?;
            }
            s.cloud.change_vm(&vm.node, |vm| (vm.health_before_reboot, vm.health) = (Some(vm.health), Health::Dead));
            "Running"
        }
        "Running" if !s.cloud.state().reboots_held => {
            power_on(s, &vm, is_metal3);
            "Waiting"
        }
        "Waiting" if !request.finalizers().is_empty() => {
            s.api.patch(kind, name, json!({"metadata": {"finalizers": null}})).await?;
            return Ok(None);
        }
        "Waiting" if vm.health != Health::Healthy => match time_left(&request)? {
            Some(left) => return Ok(Some(left)),
            None => give_up(s, kind, machine).await?,
        },
        _ => return Ok(None),
    };
    s.api.patch_status(kind, name, json!({"phase": phase, "lastRemediated": now()})).await.map(|_| None)
}

fn power_on(s: &Scenario, vm: &Vm, registers_again: bool) {
    let is_cured = !s.cloud.state().reboots_fail;
    s.cloud.change_vm(&vm.node, |vm| {
        let Some(before) = vm.health_before_reboot.take() else { return };
        vm.health = if is_cured { Health::Healthy } else { before };
        vm.joined_at = vm.joined_at.filter(|_| !registers_again);
        vm.reboots += 1;
    });
}

fn time_left(request: &Object) -> Result<Option<Duration>> {
    let since: Timestamp = request.text("/status/lastRemediated").parse()?;
    let timeout: SignedDuration = request.text("/spec/strategy/timeout").parse()?;
    Ok((since + timeout).duration_since(Timestamp::now()).try_into().ok())
}

/// Metal3 sets only the condition of `v1beta1`, on which no owner acts any more.
async fn give_up(s: &Scenario, kind: Kind, machine: &str) -> Result<&'static str> {
    if kind == HETZNER_REMEDIATION {
        let condition = json!({
            "type": "OwnerRemediated", "status": "False", "reason": "WaitingForRemediation", "message": "",
            "lastTransitionTime": now(),
        });
        let object = json!({"kind": "Machine", "metadata": {"name": machine}, "status": {"conditions": [condition]}});
        s.api.apply_status("hetzner", object).await?;
    }
    Ok("Deleting machine")
}
