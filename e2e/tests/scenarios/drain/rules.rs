//! Our drain and Cluster API's, each on the same pods and rules, and held to the same outcome.

use bed::prelude::*;
use futures::future::try_join_all;

use super::{evicted, pool_of_one};

const LABEL: &str = "cluster.x-k8s.io/drain";
const SKIPPED: [&str; 4] = ["label-skip", "mirror", "node-agent", "rule-skip"];
const AWAITED: [&str; 2] = ["label-wait", "rule-wait"];
const EVICTED: [&str; 7] = ["bare", "db", "empty-dir", "finished", "job", "two-rules", "web"];

#[test]
fn each_kind_of_pod_is_evicted_skipped_or_waited_for_as_by_cluster_api() {
    scenario_for_each(["Refresh", "ClusterAPI"], async |s, by| {
        let (pool, old, node) = pool_of_one(s).await?;
        let (cluster, workload) = (&pool.cluster, &pool.cluster.workload);
        let metadata = |field: &str, value: Value| json!({"metadata": {field: value}});
        let pods = [
            ("bare", json!({})),
            ("finished", json!({})),
            ("job", json!({"spec": {"restartPolicy": "OnFailure"}})),
            ("empty-dir", json!({"spec": {"volumes": [{"name": "scratch", "emptyDir": {}}]}})),
            (
                "mirror",
                json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "1"}}, "spec": {"nodeName": node}}),
            ),
            ("label-skip", metadata("labels", json!({LABEL: "skip"}))),
            ("label-wait", metadata("labels", json!({LABEL: "wait-completed"}))),
            ("two-rules", json!({})),
            ("rule-skip", json!({})),
            ("rule-wait", json!({})),
            ("early", metadata("finalizers", json!(["bed.test/slow"]))),
            ("late", json!({})),
        ];
        try_join_all(pods.map(|(name, patch)| cluster.bare_pod(name, patch))).await?;
        tokio::try_join!(cluster.deployment("web").create(), cluster.stateful_set("db").create())?;
        workload.patch_status(POD, "finished", json!({"phase": "Succeeded"})).await?;
        // Of two rules for a pod, the first by name holds.
        let rules = [
            ("a", "two-rules", json!({"behavior": "Drain"})),
            ("b", "two-rules", json!({"behavior": "Skip"})),
            ("c", "label-skip", json!({"behavior": "Drain"})),
            ("d", "rule-skip", json!({"behavior": "Skip"})),
            ("e", "rule-wait", json!({"behavior": "WaitCompleted"})),
            ("f", "early", json!({"behavior": "Drain", "order": -1})),
            ("g", "late", json!({"behavior": "Drain", "order": 1})),
        ];
        for (name, app, drain) in rules {
            let spec = json!({"drain": drain, "pods": [{"selector": {"matchLabels": {"app": app}}}]});
            s.api.create(json!({"kind": "MachineDrainRule", "metadata": {"name": name}, "spec": spec})).await?;
        }
        s.policy(json!({"drain": {"by": by}, "soleReplicas": "Evict"})).await?;
        s.start_controller().await?;
        s.cloud.hold_deletions();
        s.flag(&old).await?;

        let only_these_stay = async |groups: &[&[&str]]| {
            let mut expected = groups.concat();
            expected.sort_unstable();
            let is_so = async || {
                let pods = workload.list(POD).await?;
                let here = pods.iter().filter(|pod| pod.node() == node && !pod.is_deleting());
                let apps = Vec::from_iter(here.filter_map(|pod| pod.label("app")));
                ensure!(apps == expected, "{apps:?} are on the Node");
                Ok(true)
            };
            until(&format!("only {expected:?} stay"), is_so).await?;
            holds_for(secs(2), "no other is evicted", is_so).await
        };
        only_these_stay(&[&SKIPPED, &AWAITED, &EVICTED, &["late"]]).await?;
        workload.patch(POD, "early", metadata("finalizers", Value::Null)).await?;
        only_these_stay(&[&SKIPPED, &AWAITED, &["late"]]).await?;
        try_join_all(AWAITED.map(|pod| workload.delete(POD, pod))).await?;
        only_these_stay(&[&SKIPPED]).await?;

        assert_eq!(evicted(&pool).is_empty(), by == "ClusterAPI");
        s.cloud.release_deletions();
        pool.replaces(&[&old]).await.map(drop)
    });
}
