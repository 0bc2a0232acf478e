//! Incidents that Cluster API mends by itself. Each can be played with the controller and without it: the scenarios
//! require that both end, and `hack/bench` times them.

use anyhow::{Context as _, ensure};
use tokio::time::sleep;

use crate::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Incident {
    /// One VM of a rollout never joins, and the rollout waits for it.
    StuckRollout,
    /// Of three members under `maxUnavailable: 1`, one is to be drained and the Node of another dies.
    DeadMemberBesideDrain,
    /// The cloud takes back two VMs of three, and deletes their Nodes.
    SpotReclaim,
    /// A Machine is to be replaced while replicas change every 25 s and VMs take 40 s.
    BusyAutoscaler,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Remediation {
    /// The health check asks the controller, and a user annotates the Machine. No policy is set.
    MachineRefresh,
    /// No controller runs: the health check has Cluster API delete the Machine, and so does a user.
    Stock,
}

impl Incident {
    pub const ALL: [Self; 4] =
        [Self::StuckRollout, Self::DeadMemberBesideDrain, Self::SpotReclaim, Self::BusyAutoscaler];

    /// Fails unless just the right Machines are replaced. Returns the time from the fault until all is well.
    pub async fn play(self, s: &Scenario, remediation: Remediation) -> Result<Duration> {
        let replicas = if matches!(self, Self::StuckRollout | Self::BusyAutoscaler) { 1 } else { 3 };
        let pool = s.cluster("prod").without_health_check().create().await?.pool("md-0").of(replicas).create().await?;
        let mut check = pool.health_check();
        if self == Self::StuckRollout {
            check = check.node_must_join_within(secs(30));
        }
        match remediation {
            Remediation::MachineRefresh => {
                tokio::try_join!(check.that_refreshes().create(), s.start_controller())?;
            }
            Remediation::Stock => {
                s.promises.allow(Allow::DeletionsIn(pool.name.clone()));
                check.create().await?;
            }
        }
        let play = Play { s, pool, remediation };
        match self {
            Self::StuckRollout => play.stuck_rollout().await,
            Self::DeadMemberBesideDrain => play.dead_member_beside_drain().await,
            Self::SpotReclaim => play.spot_reclaim().await,
            Self::BusyAutoscaler => play.busy_autoscaler().await,
        }
    }
}

struct Play<'a> {
    s: &'a Scenario,
    pool: Pool,
    remediation: Remediation,
}

impl Play<'_> {
    async fn replace(&self, machine: &str) -> Result<()> {
        match self.remediation {
            Remediation::MachineRefresh => self.s.flag(machine).await,
            Remediation::Stock => self.pool.delete_machine(machine).await,
        }
    }

    /// Waits until the pool has its first size again, having lost just these Machines and made one for each.
    async fn ends_without(&self, machines: &[&String]) -> Result<()> {
        for machine in machines {
            self.s.api.wait_gone(MACHINE, machine).await?;
        }
        self.pool.settles_at(self.pool.originals.len()).await?;
        let tally = self.pool.tally().await?;
        ensure!([tally.made.len(), tally.deleted.len()] == [machines.len(); 2], "{machines:?} should go: {tally:?}");
        Ok(())
    }

    async fn stuck_rollout(&self) -> Result<Duration> {
        let (Self { s, pool, .. }, start) = (self, Instant::now());
        s.cloud.never_boot_next(1);
        pool.roll_out().await?;
        self.ends_without(&[&pool.new_machine().await?, &pool.originals[0]]).await?;
        Ok(start.elapsed())
    }

    async fn dead_member_beside_drain(&self) -> Result<Duration> {
        let Self { s, pool, .. } = self;
        let (drained, dead) = (&pool.originals[0], &pool.originals[1]);
        let db = pool.cluster.stateful_set("db").replicas(3).one_to_a_node().create().await?;
        db.disruption_budget(json!({"maxUnavailable": 1})).await?;
        // The eviction must come after the death, however fast the drain would begin.
        s.hold_drain(drained).await?;
        self.replace(drained).await?;
        s.api.wait(MACHINE, drained, "is deleting", Object::is_deleting).await?;

        let start = Instant::now();
        s.cloud.set_health(dead, Health::Dead)?;
        let is_short = |budget: &Object| budget.count("/status/currentHealthy") == 2;
        pool.cluster.workload.wait(DISRUPTION_BUDGET, "db", "has lost a member", is_short).await?;
        s.release_drain(drained).await?;
        let is_blocked = |it: &Object| it.condition("Deleting")["message"].to_string().contains("disruption budget");
        s.api.wait(MACHINE, drained, "waits for the budget", is_blocked).await?;

        self.ends_without(&[dead, drained]).await?;
        let is_whole = |set: &Object| set.count("/status/readyReplicas") == 3;
        pool.cluster.workload.wait(STATEFUL_SET, "db", "has its three members", is_whole).await?;
        Ok(start.elapsed())
    }

    async fn spot_reclaim(&self) -> Result<Duration> {
        let (Self { s, pool, .. }, start) = (self, Instant::now());
        let lost = [&pool.originals[0], &pool.originals[1]];
        // Neither repair may wait for the other's replacement.
        s.cloud.hold_boots();
        tokio::try_join!(pool.take_back(lost[0]), pool.take_back(lost[1]))?;
        until("both replacements boot", async || Ok(s.cloud.vms().len() == 5)).await?;
        s.cloud.release_boots();
        self.ends_without(&lost).await?;
        Ok(start.elapsed())
    }

    async fn busy_autoscaler(&self) -> Result<Duration> {
        let Self { s, pool, remediation } = self;
        let old = &pool.originals[0];
        s.cloud.boot_in(secs(40));
        pool.scale(2).await?;
        pool.new_machine().await?;

        let (start, mut scale_ups) = (Instant::now(), 1);
        self.replace(old).await?;
        let autoscaler = async {
            loop {
                for replicas in [1, 2] {
                    sleep(secs(25)).await;
                    scale_ups += replicas - 1;
                    pool.scale(replicas).await?;
                }
            }
        };
        let is_replaced = async || Ok(s.api.find(MACHINE, old).await?.is_none() && pool.ready_count().await? > 0);
        let outcome: Result<()> = tokio::select! {
            failed = autoscaler => failed,
            replaced = until("the Machine is replaced", is_replaced) => replaced,
        };
        let took = outcome.map(|()| start.elapsed())?;

        let tally = pool.tally().await?;
        let ours = tally.made.len().checked_sub(scale_ups).context("the owner's scale-up made nothing")?;
        ensure!(ours <= 1, "it cost {ours} VMs: {tally:?}");
        ensure!(tally.least_ready == usize::from(*remediation == Remediation::MachineRefresh), "{tally:?}");
        Ok(took)
    }
}
