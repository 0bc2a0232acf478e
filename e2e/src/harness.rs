//! Runs a test as a scenario: set up, run, judge, report, clean up.

use std::fmt::Debug;
use std::fs::File;
use std::io::Write;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use futures::{FutureExt, future::join_all};
use tokio::runtime::Runtime;
use tokio::sync::{OnceCell, Semaphore};

use crate::host::tools::product;
use crate::{Bed, Providers, Scenario, cleanup};

/// The shared bed outlives every test, so its tasks cannot live in a runtime of any one test's.
static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(Runtime::new);

/// Bounds the load, whatever the number of test threads and of cases in a test.
static TURNS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(parallel().into()));

fn parallel() -> u16 {
    std::env::var("BED_PARALLEL").ok().and_then(|count| count.parse().ok()).unwrap_or(8)
}

/// Runs a test in a namespace of its own on the shared bed, under the promise watcher.
#[track_caller]
pub fn scenario(test: impl AsyncFnOnce(&Scenario) -> Result<()>) {
    run(play(&test_name(), shared_bed(Providers::Simulated), test));
}

/// The same on a bed of its own, for a test that restarts a server or changes something cluster-wide.
#[track_caller]
pub fn private_scenario(test: impl AsyncFnOnce(&Scenario) -> Result<()>) {
    run(play(&test_name(), Bed::start().map(|bed| bed.map(Arc::new)), test));
}

/// The same with at most one other scenario beside it, for a test that needs the cores.
#[track_caller]
pub fn heavy_scenario(test: impl AsyncFnOnce(&Scenario) -> Result<()>) {
    let _turns = run(async { Ok(TURNS.acquire_many(parallel().saturating_sub(2).into()).await?) });
    private_scenario(test);
}

/// The same as [`scenario`] on the second bed, which has real providers.
#[track_caller]
pub fn provider_scenario(test: impl AsyncFnOnce(&Scenario) -> Result<()>) {
    run(play(&test_name(), shared_bed(Providers::Real), test));
}

/// One scenario per case, side by side. Every case runs, and every failure is reported.
#[track_caller]
pub fn scenario_for_each<C: Debug>(cases: impl IntoIterator<Item = C>, test: impl AsyncFn(&Scenario, C) -> Result<()>) {
    play_each(Providers::Simulated, cases, test);
}

/// The same on the second bed.
#[track_caller]
pub fn provider_scenario_for_each<C: Debug>(
    cases: impl IntoIterator<Item = C>,
    test: impl AsyncFn(&Scenario, C) -> Result<()>,
) {
    play_each(Providers::Real, cases, test);
}

#[track_caller]
fn play_each<C: Debug>(
    providers: Providers,
    cases: impl IntoIterator<Item = C>,
    test: impl AsyncFn(&Scenario, C) -> Result<()>,
) {
    let plays = cases.into_iter().map(async |case| {
        let name = format!("{} {case:?}", test_name());
        play(&name, shared_bed(providers), async |scenario| test(scenario, case).await)
            .await
            .map_err(|error| format!("{name}: {error:#}"))
    });
    run(async {
        let outcomes = join_all(plays).await;
        ensure!(!outcomes.is_empty(), "there are no cases");
        let failures: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
        ensure!(failures.is_empty(), "{}", failures.join("\n"));
        Ok(())
    });
}

/// Runs a test that needs no scenario, such as one against [`crate::plane::ApiServer::bare`].
#[track_caller]
pub fn run<T>(test: impl Future<Output = Result<T>>) -> T {
    // The build blocks its thread, so it must be over before any deadline runs.
    let test = async { product("machine-refresh").map(|_| test)?.await };
    match RUNTIME.as_ref().map(|runtime| runtime.block_on(test)) {
        Ok(Ok(value)) => value,
        Ok(Err(error)) => panic!("{error:#}"),
        Err(error) => panic!("no async runtime: {error}"),
    }
}

fn test_name() -> String {
    std::thread::current().name().unwrap_or("test").to_owned()
}

async fn shared_bed(providers: Providers) -> Result<Arc<Bed>> {
    static BEDS: [OnceCell<Result<Arc<Bed>>>; 2] = [const { OnceCell::const_new() }; 2];
    let bed = BEDS[providers as usize].get_or_init(async || Bed::start_with(providers).await.map(Arc::new)).await;
    bed.as_ref().cloned().map_err(|error| anyhow!("the bed did not start: {error:#}"))
}

async fn play(
    name: &str,
    bed: impl Future<Output = Result<Arc<Bed>>>,
    test: impl AsyncFnOnce(&Scenario) -> Result<()>,
) -> Result<()> {
    let _turn = TURNS.acquire().await?;
    let scenario = Scenario::open(bed.await?, &Scenario::namespace_for(name)).await?;
    let began = Instant::now();
    // Boxed, because a long test's future would overflow a test thread's stack.
    let outcome = match AssertUnwindSafe(Box::pin(test(&scenario))).catch_unwind().await {
        Ok(Ok(())) => judge(&scenario).await,
        Ok(Err(error)) => Err(error),
        Err(panic) => Err(anyhow!("{}", panic.downcast_ref::<String>().map_or("the test panicked", String::as_str))),
    };
    if outcome.is_err() {
        eprintln!("{}", scenario.describe(name).await);
    }
    scenario.stop();
    if let Some(path) = std::env::var_os("BED_COSTS") {
        let cost = format!("{}\t{}\t{name}\n", began.elapsed().as_secs(), scenario.cloud.vms().len());
        File::options().create(true).append(true).open(path)?.write_all(cost.as_bytes())?;
    }
    let (bed, promises) = (Arc::downgrade(&scenario.bed), &scenario.promises);
    tokio::spawn(cleanup::remove(bed, promises.managements(), promises.workloads()));
    outcome
}

async fn judge(scenario: &Scenario) -> Result<()> {
    scenario.promises.verdict().await?;
    ensure!(
        !scenario.controllers().iter().any(|controller| controller.log().contains("panicked at")),
        "the controller panicked"
    );
    Ok(())
}
