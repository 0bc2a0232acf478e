//! Fencing: a pod on a dead Node runs elsewhere, and never twice at once.

use bed::prelude::*;

use super::{has_event, pool_with_old, safety, set_policy, stays, waits_on};

const SKIP_DRAIN: &str = "machine.cluster.x-k8s.io/exclude-node-draining";
const SKIP_VOLUME_WAIT: &str = "machine.cluster.x-k8s.io/exclude-wait-for-node-volume-detach";

/// A Node counts as dead at once, and the policy vouches for the simulated provider.
fn dead_node(action: &str) -> Value {
    json!({"action": action, "after": "1s", "alsoFence": [SIM_MACHINE.name]})
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Twist {
    SlowProvider,
    /// And the VM goes while the controller is down.
    Crash,
}

#[test]
fn a_stateful_pod_leaves_a_dead_node_past_its_budget_but_only_once_the_vm_is_gone() {
    scenario_for_each([Twist::SlowProvider, Twist::Crash], async |s, twist| {
        let (pool, old, node) = pool_with_old(s, 2).await?;
        let (cluster, workload) = (&pool.cluster, &pool.cluster.workload);
        cluster.zonal_volume("data", "zone-a").await?;
        let db = cluster.stateful_set("db").mounting("data").preferring(&node).create().await?;
        db.disruption_budget(json!({"minAvailable": 1})).await?;
        let first = db.pods().await?.remove(0);
        assert_eq!(first.node(), node);
        set_policy(s, json!({"blockedDrains": "Wait", "deadNode": dead_node("Wait")})).await?;
        let controller = s.start_controller().await?;

        s.cloud.set_health(&old, Health::Dead)?;
        s.api.wait(MACHINE, &old, "is not serving", |machine| !machine.is_serving()).await?;
        s.cloud.hold_boots();
        s.cloud.hold_deletions();
        s.flag(&old).await?;
        waits_on(s, &old, "BudgetBlocksDrain", "/db").await?;
        stays(s, &old).await?;

        set_policy(s, json!({"deadNode": dead_node("Fence")})).await?;
        s.api.wait(SIM_MACHINE, &old, "is being deleted", Object::is_deleting).await?;
        has_event(s, "Fenced", "PodDisruptionBudget").await?;
        let is_untouched = async || {
            let is_attached = cluster.attachments_of("data").await?.iter().any(|one| one.node() == node);
            Ok(is_attached && workload.get(POD, "db-0").await?.uid() == first.uid())
        };
        holds_for(secs(4), "the pod has no successor", is_untouched).await?;

        if twist == Twist::Crash {
            controller.kill();
            s.cloud.release_deletions();
            workload.wait(NODE, &node, "is deleted", Object::is_deleting).await?;
            controller.restart().await?;
        }
        s.cloud.release_deletions();
        assert_ne!(db.runs_away_from(&node).await?[0].uid(), first.uid());
        assert!(cluster.relay.writes().iter().any(|write| write.verb == "delete" && write.is_for(POD)));
        assert!(s.cloud.vms()[2].joined_at.is_none(), "it waited for the spare");

        let record = s.refresh_reaches(&old, "Succeeded").await?;
        let (reason, message) = safety(&record);
        assert!(reason == "Fenced" && message.contains("/db"), "{reason}: {message}");
        workload.wait_gone(NODE, &node).await?;
        s.cloud.release_boots();
        pool.settles_at(2).await.map(drop)
    });
}

#[test]
fn no_pod_is_forced_out_on_a_provider_that_nobody_vouches_for() {
    scenario(async |s| {
        let (pool, old, node) = pool_with_old(s, 1).await?;
        pool.cluster.stateful_set("db").create().await?;
        set_policy(s, json!({"deadNode": {"after": "1s"}})).await?;
        s.start_controller().await?;
        s.cloud.set_health(&old, Health::Dead)?;
        s.api.wait(MACHINE, &old, "is not serving", |machine| !machine.is_serving()).await?;

        s.flag(&old).await?;
        pool.swaps(&[&old]).await?;
        let record = s.api.get(MACHINE_REFRESH, &old).await?;
        let (reason, message) = safety(&record);
        assert!(reason == "NotFenced" && message.contains("add SimMachine to deadNode.alsoFence"), "{message}");
        let writes = pool.cluster.relay.writes();
        // The Node's status gets only its lifecycle conditions.
        let mut writes_to_spec = writes.iter().filter(|write| write.subresource != "status");
        assert!(!writes_to_spec.any(|write| write.verb == "delete" || write.name == node), "{writes:?}");
        Ok(())
    });
}

/// What happens between the mark and the delete.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Turn {
    None,
    Cancel,
    Recovery,
}

#[test]
fn the_drain_is_skipped_from_before_the_delete_and_only_while_the_node_is_dead() {
    scenario_for_each([Turn::None, Turn::Cancel, Turn::Recovery], async |s, turn| {
        let (pool, old, node) = pool_with_old(s, 2).await?;
        set_policy(s, json!({"deadNode": dead_node("Fence")})).await?;
        s.api.annotate(MACHINE, &old, SKIP_VOLUME_WAIT, "the user's").await?;
        s.start_controller().await?;
        s.cloud.set_health(&old, Health::Dead)?;
        s.api.wait(MACHINE, &old, "is not serving", |machine| !machine.is_serving()).await?;
        s.cloud.hold_boots();
        s.cloud.hold_deletions();

        let mut delete = s.proxy.inject(Step::Delete.of(&pool, &old).always(), Fault::Refuse(500));
        s.flag(&old).await?;
        delete.sprung().await?;
        let skips_drain = |machine: &Object| machine.annotation(SKIP_DRAIN).is_some();
        assert!(skips_drain(&s.api.get(MACHINE, &old).await?), "Cluster API could begin a drain, and wait 20 s on it");

        match turn {
            Turn::None => {}
            Turn::Cancel => s.cancel(&old).await?,
            Turn::Recovery => s.cloud.set_health(&old, Health::Healthy)?,
        }
        if turn != Turn::None {
            let machine = s.api.wait(MACHINE, &old, "would be drained", |machine| !skips_drain(machine)).await?;
            assert_eq!(machine.annotation(SKIP_VOLUME_WAIT), Some("the user's"));
        }
        delete.release();
        s.cloud.release_boots();
        if turn == Turn::Cancel {
            s.cloud.release_deletions();
            return s.refresh_reaches(&old, "Cancelled").await.map(drop);
        }
        s.api.wait(SIM_MACHINE, &old, "is being deleted", Object::is_deleting).await?;
        assert_eq!(
            pool.cluster.workload.get(NODE, &node).await?["spec"]["unschedulable"] == true,
            turn == Turn::Recovery
        );
        s.cloud.release_deletions();
        assert_eq!(safety(&s.refresh_reaches(&old, "Succeeded").await?).0 == "Fenced", turn == Turn::None);
        pool.settles_at(2).await.map(drop)
    });
}

#[test]
fn no_node_is_fenced_while_its_zone_is_dark() {
    scenario(async |s| {
        s.cloud.report_zones();
        s.cloud.place_next_in(&["zone-a", "zone-a", "zone-b", "zone-b"]);
        let pool = s.pool_of(4).await?;
        let dark: Vec<_> = s.cloud.vms().into_iter().filter(|vm| vm.zone == "zone-a").map(|vm| vm.machine).collect();
        set_policy(s, json!({"deadNode": dead_node("Fence")})).await?;
        s.start_controller().await?;
        dark.iter().try_for_each(|machine| s.cloud.set_health(machine, Health::Dead))?;
        for machine in &dark {
            s.api.wait(MACHINE, machine, "is not serving", |machine| !machine.is_serving()).await?;
        }

        s.cloud.hold_boots();
        s.flag(&dark[0]).await?;
        waits_on(s, &dark[0], "WaitingForReplacement", "").await?;
        stays(s, &dark[0]).await?;

        s.cloud.set_health(&dark[1], Health::Healthy)?;
        assert_eq!(safety(&s.refresh_reaches(&dark[0], "Succeeded").await?).0, "Fenced");
        s.cloud.release_boots();
        pool.settles_at(4).await.map(drop)
    });
}
