//! Machines whose VM is kept.

use super::*;
use crate::plugin::assert_says;

#[test]
fn a_kept_machines_vm_stays_while_its_pool_is_whole_and_goes_on_discard_or_with_its_cluster() {
    scenario(async |s| {
        let [keep, discard] = recipe("Keep a suspect VM")?;
        let pool = s.pool_of(1).await?;
        let old = &pool.originals[0];
        let (node, shell) = (s.node_of(old).await?, shell_for(s, &pool, old).await?);
        let controller = s.start_controller().await?;
        let stays = |machine: &str| anyhow::Ok(s.cloud.vm(machine)?.destroyed_at.is_none());

        let output = shell.attempt(&keep).await?;
        assert_eq!(output.code, Some(0), "{output:?}");
        assert_says(&output.stdout, &["Its VM is kept", "Succeeded Kept", "REASON", "Kept"]);
        assert_says(&output.stderr, &["has been kept for", &format!("kubectl refresh discard {old}")]);
        let new = pool.new_machine().await?;
        holds_for(secs(3), "the VM stays, beside a whole pool", async || {
            let machines = pool.machines().await?;
            let others = machines.iter().filter(|it| it.name() != old).map(|it| (it.name(), it.is_serving()));
            Ok(stays(old)? && others.eq([(&*new, true)]) && is_cordoned(&pool, &node).await?)
        })
        .await?;
        // Not before: a paused pool's status stands still, and then counts the kept Machine for a moment.
        let is_whole = |it: &Object| ["/status/replicas", "/status/availableReplicas"].map(|at| it.count(at)) == [1, 1];
        s.api.wait(pool.kind, &pool.name, "is whole", is_whole).await?;
        assert_eq!(controller.metric("machine_refresh_machines_kept", &[]).await?, 1.0);
        assert_says(&shell.attempt("kubectl refresh doctor").await?.stdout, &["warning Kept", old, "ok      Marks"]);

        shell.run(&discard).await?;
        assert!(!stays(old)?);
        pool.replaces(&[old]).await?;
        assert_says(&shell.run("kubectl refresh status $MACHINE").await?, &["Discarded since"]);

        shell.run(&format!("kubectl refresh machine {new} --keep --strategy=Detach --wait")).await?;
        controller.kill();
        assert_says(&release(s).await?, &["are kept", &new, &format!("{}-", keys::KEEP_HOOK)]);
        assert!(stays(&new)? && s.api.get(MACHINE, &new).await?.annotation(keys::KEEP_HOOK).is_some());
        pool.cluster.delete().await?;
        controller.restart().await?;
        s.api.wait_gone(CLUSTER, &pool.cluster.name).await?;
        assert!(!stays(&new)?);
        Ok(())
    });
}

#[test]
fn a_kept_machine_holds_up_no_upgrade_of_its_cluster_class_cluster() {
    scenario(async |s| {
        s.cloud.use_upstream_kubelets();
        let cluster = s.cluster("prod").from_a_cluster_class().create().await?;
        let pools = [cluster.pool("first").create().await?, cluster.pool("second").create().await?];
        let old = &pools[0].originals[0];
        s.start_controller().await?;
        let spec = json!({"machineName": old, "keep": true});
        s.api.create(json!({"kind": "MachineRefresh", "metadata": {"name": old}, "spec": spec})).await?;
        s.refresh_reaches(old, "Succeeded").await?;

        pools.iter().for_each(|pool| s.promises.allow(Allow::Rollout(pool.name.clone())));
        let upgrade =
            async |version| s.api.patch(CLUSTER, "prod", json!({"spec": {"topology": {"version": version}}})).await;
        upgrade("v1.34.4").await?;
        until("both pools are upgraded", async || {
            let machines = s.api.list(MACHINE).await?;
            let others = machines.iter().filter(|it| it.name() != old);
            Ok(others.map(|it| (it.text("/spec/version"), it.is_serving())).eq([("v1.34.4", true); 2]))
        })
        .await?;
        s.cloud.hold_upgrades();
        until("the next version is accepted", async || upgrade("v1.34.5").await.map(|_| true)).await?;
        assert!(s.cloud.vm(old)?.destroyed_at.is_none());
        s.api.unannotate(MACHINE, old, keys::KEEP_HOOK).await?;
        s.api.wait_gone(MACHINE, old).await
    });
}
