//! The simulated provider, under the real Cluster API.

use bed::prelude::*;

#[test]
fn a_vm_boots_and_dies_when_the_test_says() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        s.cloud.hold_boots();
        s.cloud.place_next_in(&["zone-c"]);
        s.cloud.join_with_taint(Some("bed.test/starting"));
        pool.scale(2).await?;
        let new = pool.new_machine().await?;
        until("the VM is made", async || s.cloud.vm(&new).map(|_| true)).await?;
        holds_for(secs(2), "only one Node has joined", async || Ok(pool.cluster.nodes().await?.len() == 1)).await?;

        s.cloud.release_boots();
        let node = pool.cluster.workload.get(NODE, &s.node_of(&new).await?).await?;
        assert_eq!(node.label(keys::ZONE), Some("zone-c"));
        assert!(node.items("/spec/taints").iter().any(|taint| taint["key"] == "bed.test/starting"));

        s.cloud.hold_deletions();
        s.cloud.never_boot_next(1);
        pool.delete_machine(&new).await?;
        s.api.wait(SIM_MACHINE, &new, "is deleting", Object::is_deleting).await?;
        holds_for(secs(2), "the VM runs", async || Ok(s.cloud.vm(&new)?.destroyed_at.is_none())).await?;
        s.cloud.release_deletions();
        s.api.wait_gone(MACHINE, &new).await?;
        assert!(s.cloud.vm(&new)?.destroyed_at.is_some());

        let broken = pool.new_machine().await?;
        until("the VM is made", async || s.cloud.vm(&broken).map(|_| true)).await?;
        holds_for(secs(2), "it does not join", async || Ok(s.cloud.vm(&broken)?.joined_at.is_none())).await
    });
}

#[test]
fn a_pool_rolls_out_with_or_without_a_cluster_class() {
    scenario_for_each([false, true], async |s, has_class| {
        let cluster = if has_class { s.cluster("prod").from_a_cluster_class() } else { s.cluster("prod") };
        let pool = cluster.create().await?.pool("md-0").of(1).create().await?;
        pool.roll_out().await?;
        s.api.wait_gone(MACHINE, &pool.originals[0]).await?;
        let now = pool.settles_at(1).await?;

        let tally = pool.tally().await?;
        assert_eq!((tally.made, tally.deleted, tally.least_ready), (now, pool.originals, 1));
        Ok(())
    });
}

#[test]
fn a_pool_looks_as_real_ones_do() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let workload = &pool.cluster.workload;
        let is_checked = |machine: &Object| machine.is("HealthCheckSucceeded");
        let machine = s.api.wait(MACHINE, &pool.originals[0], "is watched by a health check", is_checked).await?;
        let keeps_one_taint =
            |node: &Object| matches!(node.items("/spec/taints"), [taint] if taint["key"] == keys::DEDICATED);
        let node = workload.wait(NODE, machine.node(), "has only its lasting taint", keeps_one_taint).await?;
        assert_eq!((node.label(keys::ZONE), machine.text("/status/failureDomain")), (Some("zone-a"), ""));
        assert_eq!(
            (machine.text("/spec/version"), node.text("/status/nodeInfo/kubeletVersion")),
            ("v1.34.3", "v1.34.3-eks-473151a")
        );
        workload.wait(DAEMON_SET, "node-agent", "has a ready pod", |set| set.count("/status/numberReady") == 1).await?;

        s.cloud.report_zones();
        let has_zone = |machine: &Object| machine.text("/status/failureDomain") == "zone-a";
        s.api.wait(MACHINE, machine.name(), "has a zone", has_zone).await.map(drop)
    });
}

#[test]
fn a_health_check_deletes_a_sick_machine() {
    scenario(async |s| {
        let pool = s.pool_of(2).await?;
        pool.health_check().create().await?;
        let sick = &pool.originals[0];
        s.promises.allow(Allow::DeletionOf(sick.clone()));
        s.cloud.set_health(sick, Health::Reports("DiskPressure"))?;
        s.api.wait_gone(MACHINE, sick).await?;
        assert_eq!(pool.tally().await?.deleted, pool.originals[..1]);
        Ok(())
    });
}

#[test]
fn vms_are_as_slow_as_the_test_says() {
    scenario(async |s| {
        s.cloud.boot_in(secs(4));
        s.cloud.destroy_in(secs(4));
        let cluster = s.cluster("prod").create().await?;
        let pool = cluster.pool("md-0").in_zone("zone-b").on_delete().create().await?;
        let vm = s.cloud.vm(&pool.originals[0])?;
        assert!(vm.joined_at.unwrap() - vm.made_at >= secs(4));
        assert_eq!(vm.zone, "zone-b");

        let asked_at = Instant::now();
        pool.scale(0).await?;
        pool.settles_at(0).await?;
        assert!(s.cloud.vm(&vm.machine)?.destroyed_at.unwrap() - asked_at >= secs(4));
        Ok(())
    });
}

#[test]
fn cluster_api_notices_a_sick_node_and_a_cut_relay() {
    scenario(async |s| {
        let cluster = s.cluster("prod").create().await?;
        cluster.lone_machine("boss", json!({keys::CONTROL_PLANE: ""})).await?;
        s.cloud.set_health("boss", Health::NotReady)?;
        s.api
            .wait(MACHINE, "boss", "is unready", |machine| machine.condition("NodeReady")["status"] == "False")
            .await?;

        cluster.lose_contact().await?;
        cluster.regain_contact().await
    });
}

#[test]
fn the_manager_has_only_the_rights_that_are_aggregated_to_it() {
    scenario(async |s| {
        let may_create = async |resource| {
            let question = ["auth", "can-i", "--as=system:serviceaccount:capi-system:capi-manager", "create", resource];
            anyhow::Ok(s.api.try_kubectl(&question).await?.stdout.trim().to_owned())
        };
        assert_eq!([may_create("machines").await?, may_create("pods").await?], ["yes", "no"]);
        Ok(())
    });
}
