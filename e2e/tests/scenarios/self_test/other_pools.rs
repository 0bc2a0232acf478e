//! Stand-alone MachineSets and MachinePools, changed by hand: what Cluster API does, and what the watcher makes of it.

use bed::prelude::*;

use super::watcher::broken;

#[test]
fn a_stand_alone_set_replaces_a_detached_machine() {
    scenario(async |s| {
        let set = s.cluster("prod").create().await?.stand_alone_set("ms-0", 1).await?;
        let (old, controller) = (&set.originals[0], s.api_as_controller()?);
        s.flag(old).await?;
        let cluster = s.api.get(CLUSTER, "prod").await?;
        let mut owners = s.api.get(MACHINE, old).await?["metadata"]["ownerReferences"].clone();
        (owners[0]["kind"], owners[0]["name"], owners[0]["uid"]) =
            (json!("Cluster"), json!("prod"), json!(cluster.uid()));
        controller.patch(MACHINE, old, json!({"metadata": {"ownerReferences": owners}})).await?;
        assert_eq!(s.promises.leftovers().await?, [format!("Machine {old} has no MachineSet")]);

        until("two Machines serve", async || Ok(set.ready_count().await? == 2)).await?;
        controller.delete(MACHINE, old).await?;
        assert_eq!(set.settles_without(&[old]).await?.least_ready, 1);
        assert_eq!(broken(s).await?, "");

        controller.patch(MACHINE_SET, &set.name, json!({"spec": {"replicas": 1}})).await?;
        assert!(broken(s).await?.contains("tried to write the spec of ms-0"));
        Ok(())
    });
}

#[test]
fn a_machine_pool_refills_after_a_delete_which_only_delete_first_excuses() {
    scenario(async |s| {
        let pool = s.cluster("prod").create().await?.machine_pool("mp-0", 1).await?;
        let (old, controller) = (&pool.originals[0], s.api_as_controller()?);
        s.policy(json!({"strategy": "DeleteFirst"})).await?;
        s.flag(old).await?;
        s.cloud.hold_refills();
        controller.delete(MACHINE, old).await?;
        s.api.wait_gone(MACHINE, old).await?;
        assert!(s.cloud.vm(old)?.destroyed_at.is_some());
        holds_for(secs(2), "no Machine is made", async || Ok(pool.machines().await?.is_empty())).await?;
        s.cloud.release_refills();
        let new = pool.settles_without(&[old]).await?.made.remove(0);
        assert_eq!(broken(s).await?, "");

        s.api.delete(REFRESH_POLICY, "default").await?;
        s.flag(&new).await?;
        controller.delete(MACHINE, &new).await?;
        controller.patch(MACHINE_POOL, &pool.name, json!({"spec": {"replicas": 1}})).await?;
        let broken = broken(s).await?;
        assert!(broken.contains("mp-0 had no serving spare") && broken.contains("the spec of mp-0"), "{broken}");
        Ok(())
    });
}
