//! The kubeconfig Secret, and workload clusters that do not answer.

use bed::host::scratch_dir;
use bed::prelude::*;
use bed::proxy::Proxy;

use super::{SKIP_CHECKS, pool_with_old, safety, stays, waits_on, wishing};

#[test]
fn a_bad_secret_is_named_and_runs_nothing_and_reads_no_file() {
    scenario(async |s| {
        let (pool, old, _) = pool_with_old(s, 1).await?;
        let (cluster, good) = (&pool.cluster, pool.cluster.kubeconfig());
        let token = good["users"][0]["user"]["token"].as_str().context("no token")?;
        let dir = scratch_dir("secret")?;
        let (token_file, trace) = (dir.join("token"), dir.join("ran"));
        std::fs::write(&token_file, token)?;
        let with_user = |user: Value| {
            let mut kubeconfig = good.clone();
            kubeconfig["users"][0]["user"] = user;
            kubeconfig.to_string()
        };
        let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [trace]});

        s.api.delete(SECRET, &cluster.secret_name()).await?;
        let controller = s.start_controller().await?;
        s.flag(&old).await?;
        waits_on(s, &old, "KubeconfigUnusable", "Secret prod-kubeconfig does not exist").await?;
        for (text, fault) in [
            (format!("users: [{token}"), "does not hold a kubeconfig"),
            (with_user(json!({"exec": exec})), "sets `exec`"),
            (with_user(json!({"tokenFile": token_file})), "sets `tokenFile`"),
        ] {
            cluster.set_kubeconfig(&text).await?;
            let record = waits_on(s, &old, "KubeconfigUnusable", fault).await?;
            assert!(!record.to_string().contains(token));
        }
        assert!(!trace.exists(), "the command ran");
        assert_eq!(cluster.relay.requests().len(), 0, "the token in the file was used");
        cluster.set_kubeconfig(&with_user(json!({"token": "expired"}))).await?;
        waits_on(s, &old, "KubeconfigUnusable", "refuses the credentials").await?;
        assert_eq!(s.cloud.vms().len(), 1);

        cluster.set_kubeconfig(&good.to_string()).await?;
        s.refresh_reaches(&old, "Succeeded").await?;
        assert!(!controller.log().contains(token));
        assert!(s.proxy.requests().iter().filter(|one| one.is_for(SECRET)).all(|one| one.verb == "get"));
        Ok(())
    });
}

#[test]
fn a_secret_that_rotates_midway_is_followed_and_not_read_at_rest() {
    scenario(async |s| {
        let (pool, old, _) = pool_with_old(s, 1).await?;
        let reads = || s.proxy.requests().iter().filter(|one| one.is_for(SECRET)).count();
        s.start_controller().await?;
        holds_for(secs(1), "the Secret is not read", async || Ok(reads() == 0)).await?;
        s.cloud.hold_boots();
        s.flag(&old).await?;
        pool.new_machine().await?;

        let second = Proxy::start(&s.bed.workload()?.server).await?;
        let mut rotated = pool.cluster.kubeconfig();
        rotated["clusters"][0]["cluster"]["server"] = json!(second.url);
        pool.cluster.set_kubeconfig(&rotated.to_string()).await?;
        let _revoked = pool.cluster.relay.inject(Match::any().always(), Fault::Refuse(401));
        s.cloud.release_boots();

        s.refresh_reaches(&old, "Succeeded").await?;
        assert!(second.writes().iter().any(|write| write.is_for(NODE)));
        // While the second way in is still open.
        s.promises.verdict().await
    });
}

#[test]
fn a_hung_workload_cluster_loses_no_machine_and_delays_nothing_else() {
    scenario(async |s| {
        let (dark, old, node) = pool_with_old(s, 1).await?;
        let other = s.cluster("other").create().await?.pool("md-1").create().await?;
        let web = dark.cluster.deployment("web").preferring(&node).patched(wishing("Evict")).create().await?;
        s.start_controller().await?;
        s.cloud.hold_boots();
        s.flag(&old).await?;
        dark.new_machine().await?;

        let hang = dark.cluster.relay.inject(Match::any().always(), Fault::Hang);
        s.flag(&other.originals[0]).await?;
        s.cloud.release_boots();
        s.refresh_reaches(&other.originals[0], "Succeeded").await?;
        waits_on(s, &old, "WorkloadUnreachable", "Cluster prod").await?;

        // What has changed in the dark is seen when it ends.
        web.disruption_budget(json!({"minAvailable": 1})).await?;
        hang.release();
        waits_on(s, &old, "BudgetBlocksDrain", "/web").await?;
        stays(s, &old).await?;

        // A cancel frees the pool in the dark too. Only the spare stays, since it may hold data.
        let hang = dark.cluster.relay.inject(Match::any().always(), Fault::Hang);
        s.unflag(&old).await?;
        until("the pool is free", async || Ok(!dark.has_work_in_flight().await?)).await?;
        s.refresh_says(&old, "is not needed, but stays").await?;
        hang.release();
        s.refresh_reaches(&old, "Cancelled").await?;
        assert_eq!(dark.settles_at(1).await?, [old]);
        Ok(())
    });
}

#[test]
fn a_distant_cluster_that_refuses_the_shield_does_not_hold_up_the_refresh() {
    scenario(async |s| {
        let (pool, old, _) = pool_with_old(s, 1).await?;
        let relay = &pool.cluster.relay;
        let shield = relay.inject(Match::verb("patch").of(NODE).always(), Fault::Refuse(400));
        let _distance = relay.inject(Match::verb("list").always(), Fault::Delay(Duration::from_millis(700)));
        s.start_controller().await?;
        s.flag(&old).await?;

        pool.replaces(&[&old]).await?;
        assert!(!shield.struck().is_empty());
        Ok(())
    });
}

#[test]
fn the_override_goes_on_without_a_usable_secret() {
    scenario(async |s| {
        let (pool, old, _) = pool_with_old(s, 1).await?;
        pool.cluster.set_kubeconfig("spoilt").await?;
        s.start_controller().await?;
        s.flag(&old).await?;
        waits_on(s, &old, "KubeconfigUnusable", SKIP_CHECKS).await?;

        s.api.annotate(MACHINE, &old, SKIP_CHECKS, "true").await?;
        let record = s.refresh_reaches(&old, "Succeeded").await?;
        assert_eq!(safety(&record).0, "ChecksLeftOut");
        pool.cluster.set_kubeconfig(&pool.cluster.kubeconfig().to_string()).await
    });
}

#[test]
fn without_workload_access_no_secret_is_read_and_the_record_says_what_was_left_out() {
    scenario(async |s| {
        let (pool, old, _) = pool_with_old(s, 1).await?;
        s.controller().flag("--workload-access=false").start().await?;
        s.flag(&old).await?;

        let record = s.refresh_reaches(&old, "Succeeded").await?;
        let (reason, message) = safety(&record);
        assert!(reason == "ChecksLeftOut" && message.contains("disruption budgets"), "{reason}: {message}");
        assert!(!s.proxy.requests().iter().any(|one| one.is_for(SECRET) || one.body.contains("secrets")));
        assert_eq!(pool.cluster.relay.requests().len(), 0);
        Ok(())
    });
}
