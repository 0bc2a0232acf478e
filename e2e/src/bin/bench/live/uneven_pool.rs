//! A whole pool, a few Machines at a time, where some VMs are much slower than the others.

use std::sync::Arc;

use bed::Bed;
use bed::prelude::*;
use bed::promises::Tally;

use super::at_rest;
use crate::figures::{Samples, Table};
use crate::mirror::{Mirror, Seen};

const REPLICAS: usize = 12;
const AT_ONCE: usize = 3;
const BOOTS: [Duration; 3] = [secs(10), secs(10), secs(40)];

pub async fn measure(repeats: usize) -> Result<()> {
    eprintln!("Replacing {REPLICAS} Machines, {AT_ONCE} at a time, in two ways, {repeats} times each.");
    let bed = Arc::new(Bed::start().await?);
    let ((refreshed, ours), (rolled, theirs)) = tokio::try_join!(open(&bed, "controller"), open(&bed, "rollout"))?;
    refreshed.policy(json!({"budget": {"perPool": AT_ONCE}})).await?;
    refreshed.start_controller().await?;
    let flag_all = async || {
        let now = jiff::Timestamp::now().to_string();
        refreshed.api.annotate(MACHINE_DEPLOYMENT, &ours.name, keys::REFRESH, &now).await.map(drop)
    };
    let (ours, theirs) = tokio::try_join!(
        repeat(&refreshed, &ours, repeats, flag_all),
        repeat(&rolled, &theirs, repeats, async || theirs.roll_out().await),
    )?;

    let head = ["way", "last old Machine gone, s", "times the rollout's", "made", "least ready"];
    let mut table = Table::new(format!("{REPLICAS} Machines, {AT_ONCE} at a time, every third VM slow"), head);
    for (way, (times, tally)) in [("machine-refresh", &ours), ("rollout", &theirs)] {
        table.add([
            way.to_owned(),
            format!("{times:.1}"),
            format!("{:.2}", times.median() / theirs.0.median()),
            (tally.made.len() as f64 / repeats as f64).to_string(),
            tally.least_ready.to_string(),
        ]);
    }
    print!("{table}");
    Ok(())
}

async fn open(bed: &Arc<Bed>, namespace: &str) -> Result<(Scenario, Pool)> {
    let scenario = Scenario::open(bed.clone(), namespace).await?;
    let rollout = json!({"strategy": {"rollingUpdate": {"maxSurge": AT_ONCE, "maxUnavailable": 0}}});
    let pool = scenario.cluster("prod").create().await?.pool("md-0").of(REPLICAS);
    let pool = pool.patched(json!({"spec": {"rollout": rollout}})).create().await?;
    scenario.cloud.boot_in_turns(&BOOTS);
    Ok((scenario, pool))
}

/// `act` must lead to the replacement of every Machine.
async fn repeat(
    s: &Scenario,
    pool: &Pool,
    repeats: usize,
    act: impl AsyncFn() -> Result<()>,
) -> Result<(Samples, Tally)> {
    let (mirror, mut times) = (Mirror::of(&s.api).await?, Vec::new());
    for _ in 0..repeats {
        let old = at_rest(pool).await?;
        let start = Instant::now();
        act().await?;
        let is_new = |seen: &Seen| old.iter().all(|machine| !seen.machines.contains_key(machine));
        mirror.until(&pool.name, "has lost every old Machine", is_new).await?;
        times.push(start.elapsed().as_secs_f64());
    }
    s.promises.verdict().await?;
    Ok((times.into_iter().collect(), pool.tally().await?))
}
