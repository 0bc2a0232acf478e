//! "At each step": one pool per step, side by side, each with a refresh that is stopped just before its step.

use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use futures::future::{join_all, try_join_all};
use serde_json::json;

use crate::controller::Controller;
use crate::fixtures::{Cluster, Pool};
use crate::host::lock;
use crate::proxy::{Fault, Trap};
use crate::{Scenario, Step, Stop, Strategy};

/// The label by which each pool gets the policy of its strategy.
const STRATEGY: &str = "bed.test/strategy";

pub struct Stage {
    pub cluster: Cluster,
    pub controller: Controller,
    pub cases: Vec<Case>,
    scenario: Scenario,
    traps: Mutex<Vec<Trap>>,
}

pub struct Case {
    pub strategy: Strategy,
    /// What the refresh would do next.
    pub step: Step,
    pub pool: Pool,
    /// The flagged Machine. It is the last by name, so Cluster API would not pick it by chance.
    pub old: String,
    /// The new Machine, from [`Step::Boot`] on.
    pub spare: Option<String>,
}

impl Scenario {
    /// Starts a controller, and returns when a pool of one has come to each of these steps.
    pub async fn stop_before(&self, stops: &[Stop]) -> Result<Stage> {
        self.stop_pools_before(1, stops).await
    }

    pub async fn stop_pools_before(&self, replicas: usize, stops: &[Stop]) -> Result<Stage> {
        self.stop_pools_in(self.cluster("prod").create().await?, replicas, stops).await
    }

    pub async fn stop_pools_in(&self, cluster: Cluster, replicas: usize, stops: &[Stop]) -> Result<Stage> {
        ensure!(!stops.is_empty(), "there are no steps to stop before");
        for strategy in Strategy::BOTH.into_iter().filter(|strategy| stops.iter().any(|stop| stop.0 == *strategy)) {
            let spec = json!({
                "strategy": strategy, "budget": {"perCluster": stops.len()},
                "machineDeploymentSelector": {"matchLabels": {STRATEGY: strategy}},
            });
            let name = format!("{strategy:?}").to_lowercase();
            self.api.create(json!({"kind": "RefreshPolicy", "metadata": {"name": name}, "spec": spec})).await?;
        }
        let create = async |&(strategy, step): &Stop| {
            let pool = cluster.pool(&format!("{strategy:?}-before-{step:?}").to_lowercase()).of(replicas);
            let pool = pool.labelled(STRATEGY, &format!("{strategy:?}")).create().await?;
            let old = pool.originals.last().context("the pool is empty")?.clone();
            anyhow::Ok(Case { strategy, step, pool, old, spare: None })
        };
        let mut cases = try_join_all(stops.iter().map(create)).await?;
        let controller = self.start_controller().await?;

        let (booting, others): (Vec<_>, Vec<_>) = cases.iter_mut().partition(|case| case.step == Step::Boot);
        let traps = try_join_all(others.into_iter().map(|case| self.run_to_write(case))).await?;
        // Last, because it holds the boots of every pool.
        for case in booting {
            self.cloud.hold_boots();
            self.flag(&case.old).await?;
            case.spare = Some(case.pool.new_machine().await?);
            self.refresh_waits_on(&case.old, "WaitingForReplacement").await?;
        }
        Ok(Stage { cluster, controller, cases, scenario: self.clone(), traps: Mutex::new(traps) })
    }

    async fn run_to_write(&self, case: &mut Case) -> Result<Trap> {
        let mut trap = self.proxy.inject(case.step.of(&case.pool, &case.old).always(), Fault::Stall);
        self.flag(&case.old).await?;
        trap.sprung().await.with_context(|| case.pool.name.clone())?;
        if case.step > Step::Boot {
            case.spare = Some(case.pool.new_machine().await?);
        }
        Ok(trap)
    }
}

impl Stage {
    /// Does something in every pool, side by side, and reports every failure.
    pub async fn each(&self, act: impl AsyncFn(&Case) -> Result<()>) -> Result<()> {
        let act = async |case: &Case| act(case).await.map_err(|error| format!("{}: {error:#}", case.pool.name));
        let failures: Vec<_> = join_all(self.cases.iter().map(act)).await.into_iter().filter_map(Result::err).collect();
        ensure!(failures.is_empty(), "{}", failures.join("\n"));
        Ok(())
    }

    /// Lets every refresh go on. No write that was stopped lands: the controller decides afresh.
    pub fn go_on(&self) {
        // One may be on its way at this moment, decided on a read from before the test acted.
        let refuse = |case: &Case| self.scenario.proxy.inject(case.step.of(&case.pool, &case.old), Fault::Refuse(409));
        *lock(&self.traps) = self.cases.iter().map(refuse).collect();
        self.scenario.cloud.release_boots();
    }

    /// Waits until every refresh has ended as if nothing had disturbed it.
    pub async fn all_end_cleanly(&self) -> Result<()> {
        self.each(async |case| case.pool.replaces(&[&case.old]).await.map(drop)).await
    }
}
