//! `--cordon` and `--keep`, beside what other people and tools do to the Node.

use super::*;

const OUR_CORDON: &str = "refresh.cluster.x-k8s.io/cordoned";
const NODE_MARKED: &str = "refresh.cluster.x-k8s.io/node-marked";

#[test]
fn a_cancel_leaves_the_cordon_that_a_person_set_after_lifting_ours() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let (old, workload) = (&pool.originals[0], &pool.cluster.workload);
        let node = s.node_of(old).await?;
        s.policy(json!({"paused": true})).await?;
        s.start_controller().await?;
        refresh(s, &format!("machine {old} --cordon")).await?;
        s.api.wait(MACHINE, old, "notes the cordon", |it| it.annotation(NODE_MARKED) == Some("cordoned")).await?;

        workload.kubectl(&["uncordon", &node]).await?;
        workload.kubectl(&["cordon", &node]).await?;
        refresh(s, &format!("cancel {old} --wait")).await?;
        let left = workload.wait(NODE, &node, "has no mark of ours", |it| it.annotation(OUR_CORDON).is_none()).await?;
        assert_eq!(left["spec"]["unschedulable"], true);
        workload.kubectl(&["uncordon", &node]).await.map(drop)
    });
}

#[test]
fn a_node_that_is_kept_without_a_drain_is_cordoned_and_every_command_warns_of_its_pods() {
    scenario(async |s| {
        let template = json!({"metadata": {"annotations": {"machine.cluster.x-k8s.io/exclude-node-draining": "true"}}});
        let cluster = s.cluster("prod").create().await?;
        let pool = cluster.pool("md-0").patched(json!({"spec": {"template": template}})).create().await?;
        let old = &pool.originals[0];
        let node = s.node_of(old).await?;
        s.start_controller().await?;

        let followed = refresh(s, &format!("machine {old} --keep --wait")).await?;
        assert_says(&followed, &["Warning NotDrained", "go on running", "Succeeded Kept"]);
        assert_eq!(cluster.workload.get(NODE, &node).await?["spec"]["unschedulable"], true);
        for line in ["status", &format!("status {old}"), "doctor"] {
            let words = Vec::from_iter(["refresh"].into_iter().chain(line.split(' ')));
            let output = s.api.try_kubectl(&words).await?;
            assert_says(&(output.stdout + &output.stderr), &["its pods are not drained"]);
        }
        assert_says(
            &refresh(s, &format!("machine {} --dry-run", pool.new_machine().await?)).await?,
            &["with no drain"],
        );
        refresh(s, &format!("discard {old}")).await?;
        pool.replaces(&[old]).await.map(drop)
    });
}
