//! Protected pods, the cordon, gates from outside, and who has asked.

use super::*;
use crate::plugin::assert_says;

/// Returns its pod, once that runs.
async fn start_job(cluster: &Cluster) -> Result<Object> {
    let pod = json!({
        "restartPolicy": "Never",
        "tolerations": [{"key": keys::DEDICATED, "operator": "Exists"}],
        "containers": [{"name": "main", "image": "never-pulled"}],
    });
    let job = json!({"kind": "Job", "metadata": {"name": "backup"}, "spec": {"template": {"spec": pod}}});
    cluster.workload.create(job).await?;
    until_some("the Job's pod runs", async || {
        Ok(cluster.workload.list_labelled(POD, "job-name=backup").await?.into_iter().find(|pod| pod.is("Ready")))
    })
    .await
}

#[test]
fn a_protected_job_runs_to_its_end_and_only_then_is_its_node_replaced() {
    scenario(async |s| {
        let [protect, ask, wait] = recipe("Let a Job finish first")?;
        let [close_gate, open_gate] = recipe("Hold refreshes from another tool")?;
        let pool = s.pool_of(1).await?;
        let (old, workload) = (&pool.originals[0], &pool.cluster.workload);
        let (node, shell) = (s.node_of(old).await?, shell_for(s, &pool, old).await?);
        let pod = start_job(&pool.cluster).await?;
        let controller = s.start_controller().await?;

        shell.run(&protect).await?;
        let plan = shell.run("kubectl refresh node $NODE --cordon --avoid host=a --dry-run").await?;
        assert_says(&plan, &["Waits", pod.name(), "Options", "cordoned", "host=a", "protected_pods"]);
        shell.run(&ask).await?;
        s.refresh_waits_on(old, "ProtectedPod").await?;
        until("the Node is cordoned", async || is_cordoned(&pool, &node).await).await?;

        shell.run("kubectl refresh cancel $NODE --wait").await?;
        until("the cordon is undone", async || Ok(!is_cordoned(&pool, &node).await?)).await?;
        shell.run(&ask).await?;
        until("the Node is cordoned again", async || is_cordoned(&pool, &node).await).await?;
        s.refresh_waits_on(old, "ProtectedPod").await?;
        holds_for(secs(3), "the pod runs, and no VM is made", async || {
            Ok(s.cloud.vms().len() == 1 && !workload.get(POD, pod.name()).await?.is_deleting())
        })
        .await?;

        shell.run(&close_gate).await?;
        s.refresh_waits_on(old, "GateClosed").await?;
        workload.patch_status(POD, pod.name(), json!({"phase": "Succeeded"})).await?;
        let job = workload.wait(JOB, "backup", "is complete", |job| job.is("Complete")).await?;
        assert_eq!((job.count("/status/failed"), s.cloud.vms().len()), (0, 1));
        shell.run(&open_gate).await?;
        shell.run(&wait).await?;
        let new = pool.replaces(&[old]).await?.made.remove(0);
        assert_eq!(s.api.get(MACHINE_REFRESH, old).await?.reason("WorkloadsSafe"), "WorkloadsChecked");

        let user = shell.run("kubectl auth whoami -o jsonpath={.status.userInfo.username}").await?;
        let new_node = s.node_of(&new).await?;
        assert_says(&shell.run("kubectl refresh status $NODE").await?, &["By", &user, "failing disk", &new, &new_node]);
        let attribution = format!(r#"Requested by "{user}". Reason: "failing disk"."#);
        until("the last Event says who and why", async || {
            let says = |event: &Object| event["reason"] == "Refreshed" && event.text("/message").contains(&attribution);
            Ok(s.api.list(EVENT).await?.iter().any(says))
        })
        .await?;
        let log = controller.log();
        assert!(
            log.lines().any(|line| ["Refreshed", &user, "failing disk"].iter().all(|it| line.contains(it))),
            "{log}"
        );

        let again = shell.attempt(&ask).await?;
        assert_eq!(again.code, Some(1));
        assert_says(&again.stderr, &["It was replaced at", &format!("by Node {new_node}")]);
        Ok(())
    });
}
