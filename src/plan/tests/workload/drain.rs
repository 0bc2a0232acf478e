//! Our own drain: which pods go when, and what ends it.

use std::sync::Arc;

use crate::plan::{Access, MachineMark, Report, Snapshot, decide_and_report};
use serde_json::{Value, json};

use super::fixture::{Cases, Cluster, RETIRES, merged, named, owned_by, ready};
use crate::api::keys::{self, capi, kubernetes};
use crate::api::refresh::Phase;
use crate::controller::workload_request;
use crate::plan::Next;
use crate::plan::tests::fixture::conditions;
use crate::view::Kind;
use crate::view::workload::{DaemonSet, DrainRule, Node, Service};

const EVICTS: &str = "EvictingPods";
const GOES_BACK: &str = "ends: PodsNotReady";

/// Of the four pods of `web`, three are on `md-0`, whose spare is ready.
fn surged() -> Cluster {
    let mut cluster = Cluster::with_pool_of(2);
    cluster.web(&["md-0", "md-0", "md-0", "md-1"], json!({}));
    cluster.surge(&["md-0"]);
    cluster.pass(1);
    cluster
}

fn cordoned() -> Cluster {
    let mut cluster = surged();
    cluster.land_marks();
    cluster
}

/// The pod is gone, and a new one has taken its name on the spare.
fn succeed(cluster: &mut Cluster, pod: &str, patch: Value) {
    cluster.web_pod(pod, "spare", merged(json!({"metadata": {"creationTimestamp": cluster.world.now}}), patch));
}

fn cannot_pull() -> Value {
    let waiting = json!({"reason": "ImagePullBackOff", "message": "no such image"});
    merged(
        ready("False"),
        json!({"status": {"phase": "Pending", "containerStatuses": [{"state": {"waiting": waiting}}]}}),
    )
}

fn move_all(cluster: &mut Cluster) {
    ["web-0", "web-1", "web-2"].iter().for_each(|pod| succeed(cluster, pod, json!({})));
    cluster.land_marks();
}

fn evictions(cluster: &mut Cluster) -> String {
    cluster.land_marks();
    cluster.writes().join(", ").replace(" Evict", "")
}

#[test]
fn one_pod_goes_first_and_the_machine_goes_only_once_all_run_elsewhere() {
    let mut cluster = cordoned();
    assert_eq!(cluster.node_of("md-0")["spec"]["unschedulable"], true);
    assert_eq!((evictions(&mut cluster).as_str(), cluster.status().phase), ("web-0", Some(Phase::Draining)));

    succeed(&mut cluster, "web-0", ready("False"));
    assert_eq!(evictions(&mut cluster), "");
    succeed(&mut cluster, "web-0", json!({}));
    assert_eq!(evictions(&mut cluster), "web-1, web-2");
    assert!(cluster.status().message.unwrap().contains("Deployment shop/web (1 of 3)"));

    succeed(&mut cluster, "web-1", json!({}));
    succeed(&mut cluster, "web-2", ready("False"));
    cluster.land_marks();
    assert_eq!(cluster.outcome(), EVICTS);
    move_all(&mut cluster);
    assert_eq!(cluster.outcome(), RETIRES);
    assert_eq!(cluster.node_of("md-0")["metadata"]["labels"][kubernetes::NO_LOAD_BALANCERS], "true");
}

#[test]
fn a_pod_that_recovers_elsewhere_does_not_pass_for_a_successor() {
    let mut cluster = surged();
    cluster.web_pod("web-3", "md-1", ready("False"));
    cluster.land_marks();
    cluster.web_pod("web-3", "md-1", json!({}));
    cluster.land_marks();
    succeed(&mut cluster, "web-0", ready("False"));
    assert_eq!(evictions(&mut cluster), "");
}

#[test]
fn a_node_that_was_next_is_watched_again_once_its_turn_has_come() {
    let mut cluster = surged();
    cluster.machine("md-0", json!({"metadata": {"annotations": {keys::NODE_MARKED: keys::NODE_IS_TAINTED}}}));
    assert_eq!(cluster.writes(), ["md-0 NodeMarked(true)"]);
}

#[test]
fn no_more_evictions_are_sent_than_a_budget_has_room_for() {
    let with_room = |room: i32| {
        let mut cluster = cordoned();
        succeed(&mut cluster, "web-0", json!({}));
        cluster.budget("web", [4, 4 - room, 4], json!({}));
        evictions(&mut cluster)
    };
    assert_eq!([1, 2].map(with_room), ["web-1", "web-1, web-2"]);
}

#[test]
fn each_pod_is_evicted_skipped_or_waited_for_by_cluster_apis_rules() {
    fn rule(cluster: &mut Cluster, name: &str, drain: Value) {
        let spec = json!({"drain": drain, "pods": [{"selector": {"matchLabels": {"app": "other"}}}]});
        cluster.put::<DrainRule>(named(name), json!({"spec": spec}));
    }
    fn other(cluster: &mut Cluster, patch: Value) {
        cluster.pod("other", "md-0", merged(json!({"metadata": {"labels": {"app": "other"}}}), patch));
    }
    fn of_a_daemon_set(cluster: &mut Cluster) {
        cluster.put::<DaemonSet>(named("agent"), json!({}));
        other(cluster, owned_by("DaemonSet", "agent"));
        cluster.pod("agent", "spare", owned_by("DaemonSet", "agent"));
    }
    let labelled = |value: &str| json!({"metadata": {"labels": {capi::DRAIN: value}}});
    let with_other = || {
        let mut cluster = surged();
        other(&mut cluster, json!({}));
        cluster
    };
    let at_first_and_at_last = |cluster: &mut Cluster| {
        let first = evictions(cluster);
        move_all(cluster);
        format!("{first}; {}; {}", evictions(cluster), cluster.outcome())
    };
    let (skipped, awaited, last) = ("web-0; ; retires", "web-0; ; EvictingPods", "web-0; other; EvictingPods");
    let cases = Cases(with_other, at_first_and_at_last);
    cases.check("a ReplicaSet's", |_| {}, "other, web-0; other; EvictingPods");
    cases.check("a DaemonSet's", of_a_daemon_set, skipped);
    cases.check("its DaemonSet is gone", |c| other(c, owned_by("DaemonSet", "gone")), last);
    let mirror = json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": ""}}});
    cases.check("a static pod", |c| other(c, mirror), skipped);
    cases.check("nothing starts it again", |c| other(c, json!({"metadata": {"ownerReferences": []}})), last);
    cases.check("a Job's", |c| other(c, json!({"spec": {"restartPolicy": "Never"}})), last);
    cases.check("the label skip", |c| other(c, labelled("Skip")), skipped);
    cases.check("the label wait-completed", |c| other(c, labelled("wait-completed")), awaited);
    cases.check("a rule to skip", |c| rule(c, "a", json!({"behavior": "Skip"})), skipped);
    cases.check("a rule to wait", |c| rule(c, "a", json!({"behavior": "WaitCompleted"})), awaited);
    cases.check("a later order", |c| rule(c, "a", json!({"behavior": "Drain", "order": 1})), last);
    let earlier = json!({"behavior": "Drain", "order": -1});
    cases.check("an earlier order", |c| rule(c, "a", earlier), "other; other; EvictingPods");
}

#[test]
fn cluster_api_drains_for_a_repair_and_where_someone_else_has_a_say() {
    let annotate = |cluster: &mut Cluster, key: &str| {
        cluster.machine("md-0", json!({"metadata": {"annotations": {key: "true"}}}));
    };
    let sick = json!({"status": conditions(&[("NodeReady", "True"), ("NodeHealthy", "False")])});
    let cases = Cases(surged, Cluster::outcome);
    cases.check("by default", |_| {}, EVICTS);
    cases.check("the policy says so", Cluster::leave_drains_to_cluster_api, RETIRES);
    cases.check("a repair", |c| c.machine("md-0", sick), RETIRES);
    cases.check("a pre-drain hook", |c| annotate(c, &format!("{}/theirs", capi::PRE_DRAIN_PREFIX)), RETIRES);
    cases.check("it is not to be drained", |c| annotate(c, capi::EXCLUDE_DRAINING), RETIRES);
    cases.check("its workloads are not checked", |c| annotate(c, keys::SKIP_CHECKS), RETIRES);
}

#[test]
fn it_goes_back_only_on_evidence_of_harm() {
    fn scale_down(cluster: &mut Cluster) {
        cluster.web(&["spare", "md-0", "md-0"], json!({}));
        succeed(cluster, "web-0", cannot_pull());
    }
    fn spread(cluster: &mut Cluster) {
        ["md-0", "md-1", "spare"].iter().for_each(|it| cluster.label_node(it, kubernetes::HOSTNAME, it));
        ["web-1", "web-2"].iter().for_each(|pod| succeed(cluster, pod, json!({})));
        let rule = json!({"topologyKey": kubernetes::HOSTNAME, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"});
        let refusal = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
        let spec = json!({"nodeName": "", "topologySpreadConstraints": [rule]});
        succeed(cluster, "web-0", json!({"spec": spec, "status": {"phase": "Pending", "conditions": [refusal]}}));
    }
    fn spare_falls_sick(cluster: &mut Cluster) {
        succeed(cluster, "web-0", json!({}));
        cluster.world.set_ready("spare", false);
    }
    let after_the_pod_timeout = |cluster: &mut Cluster| {
        cluster.pass(600);
        cluster.land_marks();
        cluster.outcome()
    };
    let cases = Cases(cordoned, after_the_pod_timeout);
    cases.check("the successor is not Ready", |c| succeed(c, "web-0", cannot_pull()), GOES_BACK);
    cases.check("the spare falls sick", spare_falls_sick, GOES_BACK);
    cases.check("no pod has left", |_| {}, EVICTS);
    cases.check("the Deployment wants fewer by now", scale_down, EVICTS);
    cases.check("the cordoned Node holds up a topology spread", spread, RETIRES);
}

#[test]
fn after_harm_the_pod_is_sent_back_and_the_record_says_why() {
    let mut cluster = cordoned();
    succeed(&mut cluster, "web-0", cannot_pull());
    cluster.pass(599);
    assert_eq!(cluster.outcome(), EVICTS);
    cluster.pass(1);
    cluster.run();
    assert!(evictions(&mut cluster).starts_with("web-0"));
    assert_ne!(cluster.node_of("md-0")["spec"]["unschedulable"], true);
    let message = cluster.status().message.unwrap();
    assert!(message.contains("shop/web-0") && message.contains("ImagePullBackOff: no such image"), "{message}");

    cluster.web_pod("web-0", "md-0", json!({}));
    cluster.land_marks();
    assert!(!cluster.node_of("md-0").to_string().contains(keys::OURS), "{}", cluster.node_of("md-0"));
}

#[test]
fn evictions_that_are_still_refused_are_left_to_cluster_api() {
    for (drain_timeout, limit) in [(0, 1200), (90, 90)] {
        let mut cluster = cordoned();
        cluster.machine("md-0", json!({"spec": {"deletion": {"nodeDrainTimeoutSeconds": drain_timeout}}}));
        cluster.budget("web", [4, 4, 4], owned_by("Database", "db"));
        cluster.pass(limit - 1);
        assert_eq!(cluster.outcome(), EVICTS);
        cluster.pass(1);
        assert_eq!(cluster.outcome(), RETIRES);
    }
}

#[test]
fn an_owner_who_changes_the_pool_waits_for_no_drain() {
    let owner_scales = |cluster: &mut Cluster| {
        cluster.world.edit(Kind::MachineDeployment, "md", json!({"spec": {"replicas": 3}}));
        cluster.outcome()
    };
    let cases = Cases(cordoned, owner_scales);
    cases.check("the successor is slow", |c| succeed(c, "web-0", ready("False")), RETIRES);
    cases.check("the successor is in trouble", |c| succeed(c, "web-0", cannot_pull()), "ends: PoolChanged");
}

#[test]
fn load_balancers_get_their_time_before_the_delete() {
    let mut cluster = cordoned();
    cluster.put::<Service>(named("web"), json!({"spec": {"type": "LoadBalancer"}}));
    move_all(&mut cluster);
    cluster.pass(29);
    assert_eq!(cluster.outcome(), "Soaking");
    cluster.pass(1);
    assert_eq!(cluster.outcome(), RETIRES);
}

#[test]
fn a_second_copy_starts_first_unless_a_service_would_lose_the_first() {
    let sole = || {
        let mut cluster = Cluster::with_pool_of(1);
        cluster.web(&["md-0"], json!({}));
        cluster.surge(&["md-0"]);
        cluster.pass(1);
        cluster
    };
    fn never_ready(cluster: &mut Cluster) {
        cluster.land_marks();
        cluster.web_pod("web-0", "md-0", json!({"metadata": {"annotations": {keys::DETACHED: "web-1"}}}));
        succeed(cluster, "web-1", cannot_pull());
        cluster.pass(600);
    }
    let by_hash = json!({"spec": {"selector": {kubernetes::TEMPLATE_HASH: "1"}}});
    let cases = Cases(sole, evictions);
    cases.check("by default", |_| {}, "web-0 Detach");
    let copy_comes_back = |cluster: &mut Cluster| {
        let tolerant = || json!({"spec": {"tolerations": [{"operator": "Exists"}]}});
        cluster.web_pod(
            "web-0",
            "md-0",
            merged(tolerant(), json!({"metadata": {"annotations": {keys::DETACHED: "web-1"}}})),
        );
        cluster.web_pod("web-1", "md-0", tolerant());
    };
    cases.check("the copy lands on the same Node, by whatever clock", copy_comes_back, "web-0");
    cases.check("a Service selects the hash", |c| c.put::<Service>(named("web"), by_hash), "web-0");
    Cases(sole, Cluster::outcome).check("the copy is never Ready", never_ready, GOES_BACK);
    let spare_falls_sick = |cluster: &mut Cluster| {
        cluster.land_marks();
        cluster.web_pod("web-0", "md-0", json!({"metadata": {"annotations": {keys::DETACHED: "web-1"}}}));
        cluster.world.set_ready("spare", false);
    };
    Cases(sole, Cluster::outcome).check("the spare falls sick under the copy", spare_falls_sick, GOES_BACK);
}

#[test]
fn the_node_that_is_next_is_tainted_until_its_refresh_is_cancelled() {
    let mut cluster = surged();
    cluster.flag(&["md-1"]);
    let is_tainted = |cluster: &mut Cluster| {
        cluster.land_marks();
        cluster.node_of("md-1")["spec"]["taints"][0]["key"] == keys::NEXT_TO_GO
    };
    assert!(is_tainted(&mut cluster));
    cluster.world.cancel("md-1");
    assert!(!is_tainted(&mut cluster));
}

#[test]
fn a_refresh_that_has_ended_while_its_pods_could_not_be_seen_stays_ended() {
    let mut cluster = cordoned();
    cluster.world.cancel("md-0");
    cluster.run();
    cluster.world.edit(Kind::MachineDeployment, "md", json!({"metadata": {"annotations": {keys::CLAIM: null}}}));
    cluster.world.delete(Kind::Machine, "spare");
    cluster.run();
    assert_eq!(cluster.status().waiting_on.as_deref(), Some("ReturningPods"));
    cluster.world.edit(Kind::Cluster, "prod", json!({"spec": {"paused": true}}));
    assert_eq!(cluster.status().waiting_on.as_deref(), Some("ClusterPaused"));
    cluster.world.edit_record("md-0", |record| record.status.phase = Some(Phase::Cancelled));
    assert_eq!(cluster.status().phase, Some(Phase::Cancelled));
}

#[test]
fn a_drain_that_was_interrupted_as_it_was_taken_back_begins_anew() {
    let mut cluster = cordoned();
    let mut node = cluster.node_of("md-0").clone();
    node["metadata"]["annotations"].as_object_mut().unwrap().remove(keys::MOVING).unwrap();
    cluster.put::<Node>(node, json!({}));
    cluster.pass(1300);
    assert_ne!(cluster.outcome(), RETIRES, "no eviction was ever tried");
}

#[test]
fn the_watch_of_a_tainted_node_ends_only_after_a_live_read() {
    let mut cluster = surged();
    cluster.flag(&["md-1"]);
    cluster.land_marks();
    cluster.mark_node("md-1");
    let mut snapshot = cluster.snapshot();
    let ends_watch = |snapshot: &Snapshot| {
        let reports = decide_and_report(snapshot, &cluster.world.fleet.settings, cluster.world.now).reports;
        reports.iter().any(|it| matches!(it, Report::MarkMachine { mark: MachineMark::NodeTainted, .. }))
    };
    assert!(ends_watch(&snapshot));
    let Access::Open(view) = &mut snapshot.workload else { panic!("nothing was read") };
    Arc::make_mut(view).read_live_at = None;
    assert!(!ends_watch(&snapshot), "a condition of ours may be on the Node, and not yet in the watch");
}

fn conditions_on_the_node(cluster: &mut Cluster) -> String {
    cluster.land_marks();
    let all = cluster.node_of("md-0")["status"]["conditions"].as_array().unwrap().iter();
    let mut all =
        Vec::from_iter(all.map(|it| format!("{}{}", it["type"], it["reason"].as_str().map_or("", |it| &it[..1]))));
    all.sort();
    all.join(" ").replace('"', "").replace("Ready", "").trim().to_owned()
}

#[test]
fn the_node_has_each_lifecycle_condition_while_it_is_true_and_keeps_someone_elses() {
    fn planned_by_another(cluster: &mut Cluster) {
        let theirs = json!({"type": "MaintenancePlanned", "status": "True", "reason": "X"});
        cluster.node("md-0", json!({"status": {"conditions": [{"type": "Ready", "status": "True"}, theirs]}}));
    }
    fn cancel(cluster: &mut Cluster) {
        cluster.land_marks();
        cluster.world.cancel("md-0");
        cluster.run();
    }
    // Each is followed by the first letter of its reason.
    let cases = Cases(surged, conditions_on_the_node);
    cases.check("the spare boots", |c| c.world.set_ready("spare", false), "MaintenancePlannedM");
    cases.check("pods move", |_| {}, "DrainInProgressM MaintenancePlannedM");
    let all_moved = |c: &mut Cluster| {
        c.land_marks();
        move_all(c);
    };
    cases.check("all have moved", all_moved, "DrainedM MaintenancePlannedM");
    cases.check("it is cancelled", cancel, "");
    cases.check("someone else plans too", planned_by_another, "DrainInProgressM MaintenancePlannedX");
    cases.check("and we cancel", |c| [planned_by_another, cancel].iter().for_each(|act| act(c)), "MaintenancePlannedX");
    let by_cluster_api = |c: &mut Cluster| {
        c.leave_drains_to_cluster_api();
        c.land_marks();
        c.run();
    };
    cases.check("Cluster API drains", by_cluster_api, "DrainInProgressM MaintenancePlannedM");
}

#[test]
fn pods_with_copies_elsewhere_move_while_the_new_nodes_daemons_start_but_the_delete_waits() {
    let starting = || {
        let mut cluster = surged();
        cluster.put::<DaemonSet>(named("agent"), json!({}));
        for (machine, is_ready) in [("md-0", "True"), ("md-1", "True"), ("spare", "False")] {
            cluster.pod(&format!("agent-{machine}"), machine, merged(owned_by("DaemonSet", "agent"), ready(is_ready)));
        }
        cluster
    };
    let cases = Cases(starting, |cluster| {
        cluster.land_marks();
        cluster.outcome()
    });
    cases.check("each pod has a copy", |_| {}, EVICTS);
    cases.check("one has none", |c| c.pod("single", "md-0", json!({})), "NewNodeNotReady");
    let broken = merged(owned_by("DaemonSet", "agent"), cannot_pull());
    cases.check("the daemon is in trouble", |c| c.pod("agent-spare", "spare", broken), "NewNodeNotReady");
    let all_moved = |c: &mut Cluster| {
        c.land_marks();
        move_all(c);
    };
    cases.check("all have moved", all_moved, "NewNodeNotReady");
}

#[test]
fn a_node_that_had_no_pod_counts_as_moved_also_if_cluster_api_cordons_it_before_we_look_again() {
    let mut cluster = Cluster::with_pool_of(2);
    cluster.surge(&["md-0"]);
    cluster.land_marks();
    while !cluster.world.machine("md-0")["metadata"]["deletionTimestamp"].is_string() {
        let Next::Step(step) = cluster.plan().next else { panic!("it is not deleted") };
        cluster.world.take(&step);
    }
    cluster.node("md-0", json!({"spec": {"unschedulable": true}}));
    cluster.pass(5);
    cluster.land_marks();
    assert!(cluster.status().conditions.iter().any(|it| it.reason == "WorkloadsMoved"));
}

#[test]
fn the_second_copy_of_a_pod_that_arrived_with_the_cordon_has_a_limit_too() {
    let mut cluster = Cluster::with_pool_of(1);
    cluster.pod("bare", "md-0", json!({}));
    cluster.surge(&["md-0"]);
    cluster.pass(1);
    cluster.land_marks();
    cluster.web(&["md-0"], json!({}));
    assert_eq!(evictions(&mut cluster), "web-0 Detach");
    cluster.web_pod("web-0", "md-0", json!({"metadata": {"annotations": {keys::DETACHED: "web-1"}}}));
    succeed(&mut cluster, "web-1", cannot_pull());
    cluster.pass(600);
    assert_eq!(cluster.outcome(), GOES_BACK);
}

#[test]
fn a_pod_that_is_not_waited_for_is_evicted_only_while_it_is_still_not_ready() {
    for (status, requires_version) in [("False", true), ("True", false)] {
        let mut cluster = Cluster::with_pool_of(1);
        cluster.pod("one", "md-0", ready(status));
        cluster.surge(&["md-0"]);
        cluster.pass(1);
        cluster.land_marks();
        let eviction = workload_request::of_action(&cluster.plan().actions[0]).write.body;
        assert_eq!(eviction["kind"], "Eviction");
        assert_eq!(eviction["deleteOptions"]["preconditions"]["resourceVersion"].is_string(), requires_version);
    }
}
