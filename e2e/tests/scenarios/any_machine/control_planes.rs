//! A KubeadmControlPlane makes the spare first, and deletes the Machine that was chosen.

use bed::prelude::*;

use super::{Write, start_with_control_planes};

#[test]
fn one_chosen_machine_is_replaced_in_its_zone_and_then_the_whole_control_plane_one_after_another() {
    provider_scenario(async |s| {
        let plane = s.control_plane("prod").of(3).in_three_zones().create().await?;
        start_with_control_planes(s).await?;
        // Not the oldest, which the control plane would pick of itself.
        let old = &s.cloud.vms()[1].machine;
        s.flag(old).await?;
        plane.replaces(&[old]).await?;
        assert_eq!(plane.etcd_counts().await?, [3, 4, 3]);
        let record = s.api.get(MACHINE_REFRESH, old).await?;
        assert_eq!(record["status"]["pool"], format!("KubeadmControlPlane/{}", plane.name));
        let checked = record.condition("WorkloadsSafe")["message"].to_string();
        assert!(checked.contains("does not serve persistentvolumes"), "{checked}");

        let all = plane.settles().await?;
        s.policy(json!({"budget": {"perPool": 3}})).await?;
        s.api.annotate(KUBEADM_CONTROL_PLANE, &plane.name, keys::REFRESH, "all").await?;
        for left in (0..3).rev() {
            until(&format!("{left} of {all:?} are left"), async || {
                Ok(plane.machines().await?.iter().filter(|it| all.iter().any(|old| old == it.name())).count() <= left)
            })
            .await?;
        }
        plane.replaces(&Vec::from_iter([old].into_iter().chain(&all))).await?;
        assert_eq!(plane.etcd_counts().await?, [3, 4, 3, 4, 3, 4, 3, 4, 3]);
        s.condition_reaches(KUBEADM_CONTROL_PLANE, &plane.name, "Refreshed").await.map(drop)
    });
}

#[test]
fn the_only_machine_is_replaced_through_a_crash_at_each_step() {
    provider_scenario(async |s| {
        let plane = s.control_plane_of(1).await?;
        let (old, controller) = (&plane.originals[0], start_with_control_planes(s).await?);
        let traps = Write::ALL.map(|write| s.proxy.inject(write.on(old), Fault::HoldReply));
        s.request(old, old).await?;
        for (write, trap) in Write::ALL.into_iter().zip(traps) {
            controller.kill_at(trap).await.with_context(|| format!("{write:?}"))?;
            controller.restart().await?;
        }
        plane.replaces(&[old]).await?;
        assert_eq!(plane.etcd_counts().await?, [1, 2, 1]);
        Ok(())
    });
}

#[test]
fn under_a_cluster_class_a_worker_is_replaced_and_a_control_plane_machine_that_is_too_old() {
    provider_scenario(async |s| {
        let plane = s.control_plane("prod").from_a_cluster_class().create().await?;
        let workers = plane.cluster.pool("md-0").create().await?;
        let (old, worker) = (&plane.originals[0], &workers.originals[0]);
        start_with_control_planes(s).await?;
        s.flag(worker).await?;
        workers.replaces(&[worker]).await?;

        s.cloud.hold_boots();
        let label = json!({"metadata": {"labels": {"role": "control-plane"}}});
        s.api.patch(KUBEADM_CONTROL_PLANE, &plane.name, label).await?;
        let selector = json!({"matchLabels": {"role": "control-plane"}});
        // The new Machine is soon as old, so the policy is paused before that boots.
        s.policy(json!({"machineDeploymentSelector": selector, "maxMachineAge": "1s"})).await?;
        plane.new_machine().await?;
        s.policy(json!({"machineDeploymentSelector": selector, "maxMachineAge": "1s", "paused": true})).await?;
        s.cloud.release_boots();
        plane.replaces(&[old]).await?;
        assert_eq!(s.api.get(MACHINE_REFRESH, old).await?["status"]["trigger"], "MaxAge");
        Ok(())
    });
}
