//! The obvious ways to replace one Machine of three, and what the real Cluster API makes of each.
//!
//! They are why the controller takes its steps in the order that it does. They also show that the
//! watcher notices each kind of broken promise.

use bed::prelude::*;

struct Hand<'a> {
    s: &'a Scenario,
    pool: Pool,
    set: String,
    /// The flagged Machine. The last by name, since ties go to the first.
    old: String,
}

impl<'a> Hand<'a> {
    async fn over(s: &'a Scenario, pool: Pool) -> Result<Self> {
        let old = pool.originals[2].clone();
        s.flag(&old).await?;
        Ok(Self { s, set: pool.machine_set().await?.name().to_owned(), pool, old })
    }

    async fn new(s: &'a Scenario) -> Result<Self> {
        Self::over(s, s.pool_of(3).await?).await
    }

    async fn pause(&self, kind: Kind, name: &str) -> Result<()> {
        self.s.api.annotate(kind, name, keys::PAUSED, "").await?;
        self.s.api.wait(kind, name, "is paused", |it| it.is("Paused")).await.map(drop)
    }

    async fn unpause(&self) -> Result<()> {
        self.s.api.unannotate(MACHINE_DEPLOYMENT, "md-0", keys::PAUSED).await.map(drop)
    }

    async fn scale(&self, kind: Kind, name: &str, replicas: usize) -> Result<()> {
        self.s.api.patch(kind, name, json!({"spec": {"replicas": replicas}})).await.map(drop)
    }

    async fn four_serve(&self) -> Result<()> {
        until("four Machines serve", async || Ok(self.pool.ready_count().await? == 4)).await
    }

    /// The right start: pause the deployment, raise the set.
    async fn surge(&self) -> Result<()> {
        self.pause(MACHINE_DEPLOYMENT, "md-0").await?;
        self.scale(MACHINE_SET, &self.set, 4).await?;
        self.four_serve().await
    }

    async fn broken_promises(&self) -> Result<Vec<u8>> {
        let violations = self.s.promises.violations().await?;
        let promises = violations.iter().map(|broken| broken.promise).collect();
        self.s.promises.expect_broken(violations);
        Ok(promises)
    }
}

#[test]
fn the_right_order_makes_one_machine_and_deletes_the_flagged_one() {
    scenario(async |s| {
        let hand = Hand::new(s).await?;
        hand.surge().await?;
        s.cloud.hold_deletions();
        s.api.delete(MACHINE, &hand.old).await?;
        s.api.wait(MACHINE, &hand.old, "is seen deleting", |old| old.is("Deleting")).await?;
        hand.scale(MACHINE_SET, &hand.set, 3).await?;
        s.api
            .wait(MACHINE_SET, &hand.set, "is observed", |set| {
                set["status"]["observedGeneration"] == set["metadata"]["generation"]
            })
            .await?;
        s.cloud.release_deletions();
        hand.unpause().await?;
        hand.pool.settles_at(3).await?;

        let tally = hand.pool.tally().await?;
        assert_eq!((tally.made.len(), tally.deleted, tally.least_ready), (1, vec![hand.old], 3));
        Ok(())
    });
}

#[test]
fn deleting_the_machine_drops_the_ready_count() {
    scenario(async |s| {
        let hand = Hand::new(s).await?;
        s.api.delete(MACHINE, &hand.old).await?;
        assert_eq!(hand.pool.tally().await?.least_ready, 2);
        assert_eq!(hand.broken_promises().await?, [1]);
        Ok(())
    });
}

#[test]
fn raising_the_deployment_before_pausing_it_makes_two_machines_and_deletes_two() {
    scenario(async |s| {
        let hand = Hand::new(s).await?;
        hand.scale(MACHINE_DEPLOYMENT, "md-0", 4).await?;
        hand.four_serve().await?;
        hand.pause(MACHINE_DEPLOYMENT, "md-0").await?;
        s.api.delete(MACHINE, &hand.old).await?;
        until("the set makes another", async || Ok(hand.pool.tally().await?.made.len() == 2)).await?;
        hand.scale(MACHINE_DEPLOYMENT, "md-0", 3).await?;
        hand.unpause().await?;
        hand.pool.settles_at(3).await?;

        let tally = hand.pool.tally().await?;
        assert_eq!((tally.made.len(), tally.deleted.len()), (2, 2));
        assert_eq!(hand.broken_promises().await?, [1], "the owner asked for four");
        Ok(())
    });
}

#[test]
fn raising_what_is_paused_makes_nothing() {
    scenario_for_each([MACHINE_DEPLOYMENT.name, MACHINE_SET.name], async |s, kind| {
        let hand = Hand::new(s).await?;
        let (kind, name) =
            if kind == MACHINE_SET.name { (MACHINE_SET, hand.set.as_str()) } else { (MACHINE_DEPLOYMENT, "md-0") };
        hand.pause(kind, name).await?;
        hand.scale(kind, name, 4).await?;
        holds_for(secs(3), "there are three Machines", async || Ok(hand.pool.machines().await?.len() == 3)).await
    });
}

#[test]
fn an_unpaused_deployment_reverts_its_raised_set() {
    scenario(async |s| {
        let hand = Hand::new(s).await?;
        s.cloud.hold_boots();
        hand.scale(MACHINE_SET, &hand.set, 4).await?;
        s.api.wait(MACHINE_SET, &hand.set, "is back at three", |set| set["spec"]["replicas"] == 3).await?;
        assert_eq!(hand.pool.settles_at(3).await?, hand.pool.originals);
        Ok(())
    });
}

#[test]
fn a_topology_reverts_its_raised_deployment() {
    scenario(async |s| {
        let cluster = s.cluster("prod").from_a_cluster_class().create().await?;
        let hand = Hand::over(s, cluster.pool("md-0").of(3).create().await?).await?;
        s.cloud.hold_boots();
        hand.scale(MACHINE_DEPLOYMENT, "md-0", 4).await?;
        assert_eq!(hand.pool.settles_at(3).await?, hand.pool.originals);
        Ok(())
    });
}

#[test]
fn lifting_the_pause_over_a_ready_spare_lets_cluster_api_choose() {
    scenario(async |s| {
        let hand = Hand::new(s).await?;
        hand.surge().await?;
        hand.unpause().await?;
        let left = hand.pool.settles_at(3).await?;
        assert!(left.contains(&hand.old), "the flagged Machine stays");

        let spare_stays = left.iter().any(|machine| !hand.pool.originals.contains(machine));
        assert_eq!(hand.broken_promises().await?, if spare_stays { vec![2] } else { vec![] });
        Ok(())
    });
}

#[test]
fn marking_and_lowering_deletes_a_marked_sibling() {
    scenario(async |s| {
        let hand = Hand::new(s).await?;
        let sibling = &hand.pool.originals[0];
        hand.surge().await?;
        for machine in [sibling, &hand.old] {
            s.api.annotate(MACHINE, machine, keys::DELETE_MACHINE, "yes").await?;
        }
        hand.scale(MACHINE_SET, &hand.set, 3).await?;
        s.api.wait_gone(MACHINE, sibling).await?;

        assert_eq!(hand.pool.tally().await?.deleted, [sibling.as_str()]);
        assert_eq!(hand.broken_promises().await?, [2]);
        Ok(())
    });
}
