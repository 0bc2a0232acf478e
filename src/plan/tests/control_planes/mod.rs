//! The `Surge` of a KubeadmControlPlane. Each test plays the control plane's part by hand.

mod remediation;
mod rollback;
mod surge;

use serde_json::{Value, json};

use super::fixture::{Change, SECOND, World, conditions};
use crate::api::keys::{self, capi};
use crate::api::pool::PoolKind;
use crate::view::Kind;

const COMPONENTS: [&str; 4] =
    ["APIServerPodHealthy", "ControllerManagerPodHealthy", "SchedulerPodHealthy", "EtcdMemberHealthy"];

impl World {
    /// A control plane `cp` whose Machines are `cp-0`, `cp-1` and so on.
    pub fn with_control_plane_of(replicas: usize) -> Self {
        let mut world = Self::default();
        world.pool = PoolKind::KubeadmControlPlane.key("cp");
        world.edit_control_plane(
            json!({"metadata": {"labels": {capi::CLUSTER_NAME: "prod"}}, "spec": {"replicas": replicas}}),
        );
        (0..replicas).for_each(|index| world.add_member(&format!("cp-{index}")));
        world
    }

    pub fn edit_control_plane(&mut self, patch: Value) {
        self.edit(Kind::ControlPlane, "cp", patch);
    }

    pub fn add_member(&mut self, name: &str) {
        let healthy = ["NodeReady", "Available", "UpToDate"].into_iter().chain(COMPONENTS).map(|kind| (kind, "True"));
        let mut status = conditions(&Vec::from_iter(healthy));
        status["nodeRef"] = json!({"name": format!("node-{name}")});
        let owner =
            json!({"apiVersion": "", "kind": "KubeadmControlPlane", "name": "cp", "uid": "", "controller": true});
        let metadata = json!({"labels": {capi::CONTROL_PLANE: ""}, "ownerReferences": [owner]});
        self.edit(
            Kind::Machine,
            name,
            json!({"metadata": metadata, "spec": {"clusterName": "prod"}, "status": status}),
        );
    }

    /// Its Node is unreachable, so its control plane knows nothing of its components.
    pub fn kill(&mut self, name: &str) {
        self.set_condition(name, "NodeReady", "Unknown", "NodeReadyUnknown");
        COMPONENTS.into_iter().chain(["Available"]).for_each(|kind| self.set_condition(name, kind, "Unknown", ""));
    }

    /// `cp-0` of three is outdated, and has a spare whose Node is not Ready.
    pub fn surging_control_plane() -> Self {
        let mut world = Self::with_control_plane_of(3);
        world.flag("cp-0");
        world.run();
        world.set_condition("cp-0", "UpToDate", "False", "NotUpToDate");
        world.add_member("spare");
        world.set_condition("spare", "NodeReady", "False", "NodeNotReady");
        world.run();
        world
    }

    pub fn drop_the_flag(&mut self) {
        self.fleet.settings.unwatched = vec![PoolKind::KubeadmControlPlane];
        self.delete(Kind::ControlPlane, "cp");
    }
}

/// It is cancelled, and its control plane has seen the template's name as it was.
fn rolling_back(before: fn(&mut World)) -> World {
    let mut world = World::surging_control_plane();
    world.cancel("cp-0");
    world.run();
    before(&mut world);
    world.set_condition("cp-0", "UpToDate", "True", "");
    world.run();
    world
}
