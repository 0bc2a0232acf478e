//! Which disruption budgets are waited for beforehand, and which are only warned of.

use serde_json::{Value, json};

use super::fixture::{Cases, Cluster, RETIRES, STARTS, merged, named, owned_by, ready};
use crate::api::refresh::{MachineRefreshStatus, Phase};
use crate::plan::tests::fixture::conditions;
use crate::plan::{Next, Report, Step};
use crate::view::workload::StatefulSet;

const WAITS: &str = "BudgetBlocksDrain";
const WARNS: &str = "starts, BudgetMayBlockDrain";

/// Two pods on two Nodes, under `maxUnavailable: 0`.
fn exhausted() -> Cluster {
    let mut cluster = Cluster::with_pool_of(2);
    cluster.web(&["md-0", "md-1"], json!({}));
    cluster.budget("web", [2, 2, 2], json!({}));
    cluster
}

fn admission(cluster: &mut Cluster) -> String {
    cluster.flag(&["md-0"]);
    let outcome = cluster.outcome();
    let warnings = cluster.findings().into_iter().filter(|reason| *reason == "BudgetMayBlockDrain");
    [outcome.as_str()].into_iter().chain(warnings.map(|reason| -> &str { reason })).collect::<Vec<_>>().join(", ")
}

fn operators() -> Value {
    owned_by("Database", "db")
}

fn make_stateful(cluster: &mut Cluster, patch: Value) {
    let selector = json!({"spec": {"selector": {"matchLabels": {"app": "web"}}}});
    cluster.put::<StatefulSet>(merged(named("db"), selector), patch);
    cluster.web_pod("web-0", "md-0", owned_by("StatefulSet", "db"));
    cluster.web_pod("web-1", "md-1", owned_by("StatefulSet", "db"));
}

fn cover_only_the_primary(cluster: &mut Cluster) {
    cluster.web_pod("web-0", "md-0", json!({"metadata": {"labels": {"role": "primary"}}}));
    cluster.budget("web", [1, 1, 1], json!({"spec": {"selector": {"matchLabels": {"role": "primary"}}}}));
}

fn set_drain_timeout(cluster: &mut Cluster) {
    cluster.machine("md-0", json!({"spec": {"deletion": {"nodeDrainTimeoutSeconds": 600}}}));
}

fn fall_sick(cluster: &mut Cluster) {
    cluster.machine("md-0", json!({"status": conditions(&[("NodeReady", "True"), ("NodeHealthy", "False")])}));
}

#[test]
fn auto_waits_only_for_a_budget_that_nothing_will_open() {
    let cases = Cases(exhausted, admission);
    cases.check("a plain Deployment", |_| {}, WAITS);
    cases.check("a plain StatefulSet", |c| make_stateful(c, json!({})), WAITS);
    cases.check("the budget covers only the primary", cover_only_the_primary, WARNS);
    cases.check("an operator owns the budget", |c| c.budget("web", [2, 2, 2], operators()), WARNS);
    cases.check("an operator owns the Deployment", |c| c.web(&["md-0", "md-1"], operators()), WARNS);
    cases.check("an operator owns the StatefulSet", |c| make_stateful(c, operators()), WARNS);
    cases.check("an operator owns the pod", |c| c.web_pod("web-0", "md-0", operators()), WARNS);
    cases.check("the drain has a timeout", set_drain_timeout, WARNS);
    cases.check("the Machine is sick", fall_sick, WARNS);
    cases.check("the budget has room", |c| c.budget("web", [2, 1, 2], json!({})), STARTS);
}

#[test]
fn budgets_that_overlap_are_waited_for_unless_an_operator_may_remove_one() {
    let overlap = |cluster: &mut Cluster, second| {
        cluster.budget("web", [2, 1, 2], json!({}));
        cluster.budget("second", [2, 1, 2], second);
    };
    let cases = Cases(exhausted, admission);
    cases.check("both are plain", |c| overlap(c, json!({})), WAITS);
    cases.check("an operator owns one", |c| overlap(c, operators()), WARNS);
}

#[test]
fn wait_waits_for_any_budget_that_never_allows_and_drain_for_none() {
    let under_wait = |cluster: &mut Cluster| {
        cluster.policy(json!({"blockedDrains": "Wait"}));
        admission(cluster)
    };
    let cases = Cases(exhausted, under_wait);
    cases.check("the budget covers only the primary", cover_only_the_primary, WAITS);
    cases.check("the drain has a timeout", set_drain_timeout, WAITS);
    cases.check("the Machine is sick", fall_sick, WAITS);
    Cases(exhausted, admission).check("Drain", |c| c.policy(json!({"blockedDrains": "Drain"})), WARNS);
}

#[test]
fn pods_that_crash_are_waited_for_where_the_eviction_api_would_refuse() {
    /// Under `maxUnavailable: 1`.
    fn crash(cluster: &mut Cluster, pods: &[usize], budget: Value) {
        pods.iter().for_each(|i| cluster.web_pod(&format!("web-{i}"), &format!("md-{i}"), ready("False")));
        cluster.budget("web", [2 - pods.len() as i32, 1, 2], budget);
    }
    let always_allow = || json!({"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}});
    fn crash_the_only_pod(cluster: &mut Cluster) {
        crash(cluster, &[0], json!({}));
        cluster.pod("web-1", "md-1", json!({}));
        cluster.budget("web", [0, 0, 1], json!({}));
    }
    let pending = |cluster: &mut Cluster, node: &str| {
        crash(cluster, &[1], json!({}));
        let pod = merged(ready("False"), json!({"spec": {"nodeName": node}, "status": {"phase": "Pending"}}));
        cluster.web_pod("web-1", "none", pod);
    };
    fn crash_under_wait(cluster: &mut Cluster) {
        crash(cluster, &[0, 1], json!({}));
        cluster.policy(json!({"blockedDrains": "Wait"}));
    }
    fn sick_under_wait(cluster: &mut Cluster) {
        crash_under_wait(cluster);
        fall_sick(cluster);
    }
    let cases = Cases(exhausted, admission);
    cases.check("both crash", |c| crash(c, &[0, 1], json!({})), WAITS);
    cases.check("both crash, under AlwaysAllow", |c| crash(c, &[0, 1], always_allow()), STARTS);
    cases.check("both crash, under an operator's budget", |c| crash(c, &[0, 1], operators()), WARNS);
    cases.check("only the one on the Node crashes", |c| crash(c, &[0], json!({})), STARTS);
    let the_other_crashes = |cluster: &mut Cluster, sole_replicas: &str| {
        crash(cluster, &[1], always_allow());
        cluster.policy(json!({"soleReplicas": sole_replicas}));
    };
    cases.check("only the other crashes", |c| the_other_crashes(c, "Evict"), WAITS);
    cases.check("the same, and a second copy makes room", |c| the_other_crashes(c, "Auto"), STARTS);
    cases.check("a sole pod crashes", crash_the_only_pod, WAITS);
    cases.check("the other is Pending, and may fit on the new Node", |c| pending(c, ""), STARTS);
    let pending_on_a_node = |cluster: &mut Cluster| {
        pending(cluster, "node-md-1");
        cluster.policy(json!({"soleReplicas": "Evict"}));
    };
    cases.check("the other is Pending on another Node", pending_on_a_node, WAITS);
    cases.check("the other is Pending on this Node, so the drain moves it", |c| pending(c, "node-md-0"), STARTS);
    cases.check("both crash, under Wait", crash_under_wait, WAITS);
    cases.check("both crash, under Wait, on a sick Machine", sick_under_wait, WARNS);

    let mut cluster = exhausted();
    crash(&mut cluster, &[0, 1], json!({}));
    cluster.flag(&["md-0"]);
    let message = cluster.status().message.unwrap();
    assert!(message.contains("shop/web") && message.contains("AlwaysAllow"), "{message}");
}

#[test]
fn a_budget_that_is_not_waited_for_is_named_in_the_condition_and_an_event_until_the_end() {
    let mut cluster = exhausted();
    cluster.leave_drains_to_cluster_api();
    cluster.budget("web", [2, 2, 2], operators());
    cluster.surge(&["md-0"]);
    assert_eq!(cluster.outcome(), RETIRES);
    let warning = cluster.safety();
    assert!(warning.starts_with("False BudgetMayBlockDrain") && warning.contains("shop/web"), "{warning}");
    let has_event = |report: &Report| matches!(report, Report::RecordStatus { news, .. } if news.iter().any(|note| warning.ends_with(&note.message)));
    assert!(cluster.plan().reports.iter().any(has_event));

    let status = cluster.status();
    cluster.world.edit_record("md-0", |record| record.status = status);
    cluster.world.start_deleting("md-0");
    cluster.web_pod("web-0", "spare", json!({}));
    assert_eq!(cluster.safety(), warning);
}

#[test]
fn a_sole_replica_does_not_hide_the_warning_of_its_budget() {
    let mut cluster = Cluster::with_pool_of(2);
    cluster.policy(json!({"soleReplicas": "Evict"}));
    cluster.web(&["md-0"], json!({}));
    cluster.budget("shut", [1, 1, 1], operators());
    cluster.surge(&["md-0"]);
    let warning = cluster.safety();
    assert!(warning.contains("PodDisruptionBudget shop/shut") && warning.contains("is an outage"), "{warning}");
}

#[test]
fn a_budget_that_the_drain_itself_uses_up_is_not_warned_of() {
    let mut cluster = Cluster::with_pool_of(2);
    cluster.policy(json!({"blockedDrains": "Drain"}));
    cluster.surge(&["md-0"]);
    cluster.web(&["md-0", "md-1", "spare"], json!({}));
    cluster.web_pod("web-2", "spare", ready("False"));
    cluster.budget("web", [2, 2, 3], json!({}));
    assert!(cluster.safety().starts_with("False BudgetMayBlockDrain"));
    cluster.world.start_deleting("md-0");
    assert!(cluster.safety().starts_with("True WorkloadsChecked"));
}

#[test]
fn an_attempt_counts_only_if_the_pod_that_uses_up_the_budget_goes_with_the_spare() {
    let counts = |crashes_on| {
        let mut cluster = Cluster::with_pool_of(2);
        cluster.leave_drains_to_cluster_api();
        cluster.policy(json!({"soleReplicas": "Evict"}));
        cluster.surge(&["md-0"]);
        cluster.web(&["md-0", crashes_on], json!({}));
        cluster.web_pod("web-1", crashes_on, ready("False"));
        cluster.budget("web", [1, 1, 2], json!({}));
        cluster.pass(3600);
        let Next::Step(Step::Amend { claim, .. }) = cluster.plan().next else { panic!("the attempt goes on") };
        claim.targets[0].dropped.as_ref().unwrap().failed
    };
    assert_eq!([counts("md-1"), counts("spare")], [false, true]);
}

#[test]
fn a_blocked_refresh_whose_last_spare_still_drains_lets_the_next_go_first() {
    let mut cluster = Cluster::with_pool_of(3);
    cluster.web(&["md-0", "md-1"], json!({}));
    cluster.budget("web", [2, 2, 2], json!({}));
    cluster.flag(&["md-0", "md-2"]);
    let status = MachineRefreshStatus { phase: Some(Phase::RollingBack), ..cluster.status() };
    cluster.world.edit_record("md-0", |record| record.status = status);
    let Next::Step(Step::Claim { claim, .. }) = cluster.plan().next else { panic!("nothing starts") };
    assert_eq!(claim.targets[0].machine, "md-2");
}
