//! A crash, a cancel and the owner's change at each step of a drain. The watcher checks that no mark is left.

use bed::controller::run_to_end;
use bed::prelude::*;

use super::{is_cordoned, pool_of_one};

#[derive(Clone, Copy, Debug, PartialEq)]
enum At {
    Cordon,
    Eviction,
    SlowSuccessor,
    LoadBalancerLabel,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Event {
    Crash,
    Cancel,
    ScaleUp,
    Release,
}

fn at_each_step(strategy: Strategy, event: Event) {
    let steps = [At::Cordon, At::Eviction, At::SlowSuccessor, At::LoadBalancerLabel, At::Delete];
    scenario_for_each(steps, async |s, at| play(s, strategy, event, at).await);
}

#[test]
fn after_a_crash_the_drain_goes_on() {
    at_each_step(Strategy::Detach, Event::Crash);
}

#[test]
fn a_cancel_brings_the_pods_back() {
    at_each_step(Strategy::Surge, Event::Cancel);
}

#[test]
fn the_owner_of_a_paused_pool_waits_for_no_drain() {
    at_each_step(Strategy::Surge, Event::ScaleUp);
}

#[test]
fn a_detached_machine_takes_its_pods_back_on_a_cancel_and_in_release() {
    scenario_for_each([Event::Cancel, Event::Release], async |s, event| {
        play(s, Strategy::Detach, event, At::SlowSuccessor).await
    });
}

async fn play(s: &Scenario, strategy: Strategy, event: Event, at: At) -> Result<()> {
    let (pool, old, node) = pool_of_one(s).await?;
    let db = pool.cluster.stateful_set("db").replicas(2).create().await?;
    s.policy(json!({"strategy": strategy, "drain": {"soak": "1s"}})).await?;
    let controller = s.start_controller().await?;
    let on_node = |text| Match::verb("patch").of(NODE).named(&node).containing(text);
    let (proxy, request) = match at {
        At::Cordon => (&pool.cluster.relay, on_node("unschedulable")),
        At::Eviction => (&pool.cluster.relay, Match::verb("create").of(POD)),
        At::SlowSuccessor => (&pool.cluster.relay, Step::Boot.of(&pool, &old)),
        At::LoadBalancerLabel => (&pool.cluster.relay, on_node(keys::NO_LOAD_BALANCERS)),
        At::Delete => (&s.proxy, Step::Delete.of(&pool, &old)),
    };
    let mut trap = proxy.inject(request.always(), Fault::Stall);
    if at == At::SlowSuccessor {
        s.cloud.hold_pods_of("db");
    }
    s.flag(&old).await?;
    match at {
        At::SlowSuccessor => drop(s.refresh_says(&old, "to be Ready").await?),
        _ => drop(trap.sprung().await?),
    }

    match event {
        Event::Crash | Event::Release => controller.kill(),
        Event::Cancel => s.cancel(&old).await?,
        Event::ScaleUp => pool.scale(2).await?,
    }
    drop(trap);
    if event == Event::ScaleUp {
        until("the owner has its Machines", async || Ok(s.cloud.vms().len() > 2)).await?;
    }
    s.cloud.release_pods_of("db");
    match event {
        Event::Crash => controller.restart().await?,
        Event::Release => {
            let kubeconfig = format!("--kubeconfig={}", s.controller_kubeconfig().await?.display());
            run_to_end(&["release", &kubeconfig, "--namespace", s.namespace()]).await?.success()?;
        }
        Event::Cancel | Event::ScaleUp => {}
    }

    let stays = matches!(event, Event::Cancel | Event::Release);
    s.refresh_reaches(&old, if stays { "Cancelled" } else { "Succeeded" }).await?;
    let machines = pool.settles_at(if event == Event::ScaleUp { 2 } else { 1 }).await?;
    ensure!(machines.contains(&old) == stays && !(stays && is_cordoned(&pool, &node).await?), "{machines:?}");
    until("both pods are Ready", async || Ok(db.pods().await?.iter().filter(|pod| pod.is("Ready")).count() == 2)).await
}
