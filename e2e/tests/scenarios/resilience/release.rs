//! `machine-refresh release`, with the controller gone.

use bed::controller::run_to_end;
use bed::host::Output;
use bed::prelude::*;

async fn release(s: &Scenario, timeout: &str) -> Result<Output> {
    let kubeconfig = format!("--kubeconfig={}", s.controller_kubeconfig().await?.display());
    run_to_end(&["release", &kubeconfig, "--namespace", s.namespace(), "--timeout", timeout]).await
}

#[test]
fn release_brings_each_refresh_to_a_safe_end_and_leaves_no_mark() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let steps = [Step::Raise, Step::Detach, Step::Boot, Step::Delete, Step::Lower, Step::LetGo];
        let stage = s.stop_before(&strategy.at(&steps)).await?;
        stage.controller.kill();
        stage.go_on();
        release(s, "100s").await?.success()?;

        let mut marks = s.promises.leftovers().await?;
        // Nothing runs that could note the end of a drain.
        marks.retain(|left| !left.starts_with("MachineRefresh"));
        assert_eq!(marks, [""; 0]);
        for kind in [MACHINE, MACHINE_DEPLOYMENT] {
            for object in s.api.list(kind).await? {
                assert!(object.condition("Refreshing").is_null(), "{} keeps our condition", object.name());
            }
        }
        stage.each(async |case| case.pool.settles_at(1).await.map(drop)).await?;

        // The annotations still stand, and a new install must not take them for new requests.
        stage.controller.restart().await?;
        stage
            .each(async |case| {
                if !case.step.can_turn_back() {
                    return case.pool.replaces(&[&case.old]).await.map(drop);
                }
                s.condition_reaches(MACHINE, &case.old, "Released").await?;
                s.refresh_reaches(&case.old, "Cancelled").await?;
                case.pool.is_as_it_was().await.map(drop)
            })
            .await
    });
}

#[test]
fn release_removes_a_finalizer_that_a_set_puts_back() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let run = async { release(s, "100s").await?.success().map(drop) };
        assert!(!s.finalizer_outlasts(&pool.originals[0], run).await?);
        Ok(())
    });
}

#[test]
fn release_names_a_paused_cluster_that_it_may_not_touch() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let stage = s.stop_before(&strategy.at(&[Step::Boot])).await?;
        stage.controller.kill();
        stage.cluster.set_paused(true).await?;
        let output = release(s, "8s").await?;
        assert!(output.code == Some(1) && output.stderr.contains("Its Cluster is paused"), "{output:?}");

        stage.cluster.set_paused(false).await?;
        release(s, "100s").await?.success()?;
        stage.cases[0].pool.is_as_it_was().await?;
        stage.controller.restart().await
    });
}

#[test]
fn release_needs_none_of_our_crds() {
    scenario_for_each(Strategy::BOTH, async |s, strategy| {
        let stage = s.stop_before(&strategy.at(&[Step::Boot])).await?;
        stage.controller.kill();
        // Other scenarios share the CRDs, so the proxy answers as an API server without them does.
        s.api.delete(MACHINE_REFRESH, &stage.cases[0].old).await?;
        let is_ours = Match::any().when(|request| request.uri.starts_with("/apis/refresh.cluster.x-k8s.io"));
        let _no_crds = s.proxy.inject(is_ours.always(), Fault::Refuse(404));

        release(s, "100s").await?.success()?;
        assert_eq!(s.promises.leftovers().await?, [""; 0]);
        stage.cases[0].pool.is_as_it_was().await.map(drop)
    });
}
