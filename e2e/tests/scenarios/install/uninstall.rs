//! The install page's ways out, taken in mid-refresh.

use bed::controller::Controller;
use bed::plane::install_product;
use bed::prelude::*;

use super::shell::Shell;

#[test]
fn uninstalling_in_mid_refresh_leaves_no_pool_paused() {
    private_scenario(async |s| {
        let (surging, retiring) = two_pools(s).await?;
        let stranded = strand(s, &s.start_controller().await?, &surging, &retiring).await?;

        let shell = Shell::on(&s.api)?;
        shell.follow("Stop and release").await?;
        shell.follow("Remove the rest").await?;

        let left = shell.run("kubectl get crds,clusterroles,clusterrolebindings,namespaces -o name").await?;
        assert!(!left.contains("refresh"), "{left}");
        // The watcher lists our kinds.
        install_product(&s.api).await?;
        stranded.has_ended_safely().await
    });
}

#[test]
fn the_steps_by_hand_release_a_pool_on_either_side_of_the_point_of_no_return() {
    scenario(async |s| {
        let (surging, retiring) = two_pools(s).await?;
        let stranded = strand(s, &s.start_controller().await?, &surging, &retiring).await?;
        let (pool, spare) = (&surging.name, &stranded.spare);

        let shell = Shell::on(&s.api)?.with("POOL", pool);
        let shown = shell.follow("Find the spares").await?;
        let (claim, machines) = shown.split_once('\n').context("no claim was shown")?;
        assert_eq!(serde_json::from_str::<Value>(claim)?["existing"], json!(surging.originals));
        assert!(machines.contains(spare));

        for mistake in [
            pool.clone(),
            format!("{pool} {}", stranded.replacement),
            format!("{} {}", retiring.name, stranded.replacement),
        ] {
            let refused = shell.attempt(&format!("hack/by-hand/release-pool {mistake}")).await?;
            assert_eq!((refused.code, refused.stdout.as_str()), (Some(1), ""), "{mistake}: {}", refused.stderr);
        }
        let release = async |what: &str| shell.run(&format!("hack/by-hand/release-pool {what}")).await;
        let with_spare = format!("{pool} {spare}");
        tokio::try_join!(release(&with_spare), release(&retiring.name))?;
        clean_node(&retiring, &s.node_of(&stranded.replacement).await?).await?;
        clean_node(&surging, &s.node_of(&surging.originals[0]).await?).await?;
        stranded.has_ended_safely().await?;

        shell.run(&format!("hack/by-hand/release-pool {pool}")).await?;
        stranded.has_ended_safely().await?;
        // As deleting the CRDs would.
        shell.run("kubectl delete machinerefreshes --all").await.map(drop)
    });
}

#[test]
fn the_steps_by_hand_remove_a_finalizer_that_a_set_puts_back() {
    scenario(async |s| {
        let (pool, shell) = (s.pool_of(1).await?, Shell::on(&s.api)?);
        let run = async { shell.run(&format!("hack/by-hand/release-pool {}", pool.name)).await.map(drop) };
        assert!(!s.finalizer_outlasts(&pool.originals[0], run).await?);
        Ok(())
    });
}

#[test]
fn the_steps_by_hand_undo_a_move_of_pods() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let (old, workload) = (&pool.originals[0], &pool.cluster.workload);
        let node = s.node_of(old).await?;
        let surge = json!({"metadata": {"annotations": {"refresh.cluster.x-k8s.io/sole-replicas": "Surge"}}});
        let web = pool.cluster.deployment("web").patched(surge).create().await?;
        let first = web.pods().await?.remove(0);
        s.cloud.hold_pods_of("web");
        let controller = s.start_controller().await?;
        s.flag(old).await?;
        until("there is a second pod", async || Ok(web.pods().await?.len() == 2)).await?;
        controller.kill();
        assert_eq!(workload.get(NODE, &node).await?["spec"]["unschedulable"], true);

        let (shell, spare) = (Shell::on(&s.api)?, pool.new_machine().await?);
        shell.run(&format!("hack/by-hand/release-pool {} {spare}", pool.name)).await?;
        workload.kubectl(&["taint", "node", &node, &format!("{}next-to-go:PreferNoSchedule", keys::OURS)]).await?;
        workload.kubectl(&["label", "node", &node, &format!("{}=true", keys::NO_LOAD_BALANCERS)]).await?;
        workload.annotate(NODE, &node, &format!("{}drain", keys::OURS), r#"{"excluded":true}"#).await?;
        clean_node(&pool, &node).await?;
        let cleaned = workload.get(NODE, &node).await?;
        assert_eq!(
            (cleaned.label(keys::NO_LOAD_BALANCERS), cleaned["spec"].to_string().contains(keys::OURS)),
            (None, false)
        );

        assert_eq!(pool.settles_at(1).await?, pool.originals);
        assert_eq!(workload.get(NODE, &node).await?["spec"]["unschedulable"], Value::Null);
        until("the first pod is alone, and in its ReplicaSet", async || {
            Ok(matches!(&web.pods().await?[..], [pod] if pod["metadata"]["labels"] == first["metadata"]["labels"]
                && pod.uid() == first.uid()))
        })
        .await?;

        // Our note is left from a cordon that a person has lifted, and then set again.
        workload.annotate(NODE, &node, &format!("{}cordoned", keys::OURS), "true").await?;
        workload.kubectl(&["cordon", &node]).await?;
        clean_node(&pool, &node).await?;
        assert_eq!(workload.get(NODE, &node).await?["spec"]["unschedulable"], true);
        workload.kubectl(&["uncordon", &node]).await?;
        shell.run("kubectl delete machinerefreshes --all").await.map(drop)
    });
}

async fn clean_node(pool: &Pool, node: &str) -> Result<()> {
    Shell::on(&pool.cluster.workload)?.with("NODE", node).follow("Clean the Nodes").await.map(drop)
}

async fn two_pools(s: &Scenario) -> Result<(Pool, Pool)> {
    let cluster = s.cluster("prod").create().await?;
    tokio::try_join!(cluster.pool("surging").of(2).create(), cluster.pool("retiring").of(2).create())
}

/// Two paused pools that each have a new, serving Machine, and no controller.
struct Stranded<'a> {
    /// Its flagged Machine is marked, and not yet deleted.
    surging: &'a Pool,
    spare: String,
    /// Its flagged Machine is being deleted.
    retiring: &'a Pool,
    replacement: String,
}

async fn strand<'a>(
    s: &Scenario,
    controller: &Controller,
    surging: &'a Pool,
    retiring: &'a Pool,
) -> Result<Stranded<'a>> {
    let delete_in = |pool: &Pool| Match::verb("delete").of(MACHINE).named(&pool.originals[0]).always();
    let mut before_the_delete = s.proxy.inject(delete_in(surging), Fault::Hang);
    s.flag(&surging.originals[0]).await?;
    before_the_delete.sprung().await?;
    let after_the_delete = s.proxy.inject(delete_in(retiring), Fault::HoldReply);
    s.flag(&retiring.originals[0]).await?;
    controller.kill_at(after_the_delete).await?;
    // The mark of a dead Node's Machine has these too.
    for skipped in ["node-draining", "wait-for-node-volume-detach"] {
        let key = format!("machine.cluster.x-k8s.io/exclude-{skipped}");
        s.api.annotate(MACHINE, &surging.originals[0], &key, &format!("{}fence", keys::OURS)).await?;
    }

    for pool in [surging, retiring] {
        ensure!(pool.deployment().await?.annotation(keys::PAUSED).is_some(), "{} is not paused", pool.name);
    }
    Ok(Stranded { surging, spare: surging.new_machine().await?, retiring, replacement: retiring.new_machine().await? })
}

impl Stranded<'_> {
    async fn has_ended_safely(&self) -> Result<()> {
        tokio::try_join!(self.surging.settles_at(2), self.retiring.settles_at(2))?;
        for (pool, made, deleted) in
            [(self.surging, &self.spare, &self.spare), (self.retiring, &self.replacement, &self.retiring.originals[0])]
        {
            let tally = pool.tally().await?;
            assert_eq!((tally.made, tally.deleted, tally.least_ready), (vec![made.clone()], vec![deleted.clone()], 2));

            let (sets, machines) = (pool.machine_sets().await?, pool.machines().await?);
            for object in [vec![pool.deployment().await?], sets, machines, pool.cluster.nodes().await?].concat() {
                let metadata = &object["metadata"];
                let marks = json!([metadata["annotations"], metadata["labels"], metadata["finalizers"]]).to_string();
                assert!(!marks.contains(keys::OURS), "{} has {marks}", object.name());
                assert_eq!(object.condition("Refreshing"), &Value::Null, "{}", object.name());
            }
        }
        Ok(())
    }
}
