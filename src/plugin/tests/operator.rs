//! The options of a request, `discard`, and what must not surprise a person at the keyboard.

use jiff::Timestamp;

use super::*;
use crate::api::ledger::{Asks, Binding, Ending, Ledger, Outcome};
use crate::api::reason::Reason;
use crate::api::refresh::Trigger;
use crate::plugin::doctor::{left_to_people, scope};
use crate::runtime::mock::kubeconfig;

impl Cluster {
    /// A record of the pool `twin`, as a controller would have written it. `ending` is the reason for which it ended.
    fn add_record(&mut self, machine: &str, triggers: &[Trigger], ending: Option<(Outcome, Reason)>) -> &mut Value {
        let at = LONG_AGO.parse().unwrap();
        let mut ledger = Ledger::new(Asks::from_iter(triggers.iter().map(|it| (*it, String::new()))), at);
        let (cluster, pool, machine_uid) = ("prod".into(), Some("twin".into()), format!("Machine-{machine}"));
        ledger.binding = Some(Binding { cluster, pool, cluster_uid: None, machine_uid });
        ledger.ending = ending.map(|(outcome, why)| Ending { outcome, at, why: why.note(""), holds_template: None });
        let record = self.add(Kind::MachineRefresh, machine);
        record["metadata"]["annotations"] = json!({keys::LEDGER: ledger.to_json()});
        record["spec"] = json!({"machineName": machine});
        record["status"] = json!({"phase": "Pending", "requestTime": LONG_AGO});
        if let Some((outcome, reason)) = ending {
            let condition = json!({
                "type": "Succeeded", "status": "False", "reason": reason.as_str(), "message": "", "lastTransitionTime": LONG_AGO,
            });
            record["status"] =
                json!({"phase": outcome, "requestTime": LONG_AGO, "endTime": LONG_AGO, "conditions": [condition]});
        }
        record
    }

    fn keep(&mut self, machine: &str) {
        let machine = self.get(Kind::Machine, machine);
        machine["metadata"]["annotations"] = json!({keys::KEEP_HOOK: ""});
        machine["metadata"]["deletionTimestamp"] = json!(LONG_AGO);
        machine["status"]["conditions"] = conditions(&[("Deleting", "True")]);
        machine["status"]["conditions"][0]["reason"] = json!("WaitingForPreTerminateHook");
    }

    async fn error_of(&self, line: &str) -> String {
        self.run(line).await.expect_err(line)
    }
}

#[tokio::test]
async fn cancelling_a_pool_or_a_selection_leaves_a_repair_alone() {
    let mut cluster = Cluster::new();
    cluster.get(Kind::MachineDeployment, "twin")["metadata"]["annotations"] = json!({keys::REFRESH: "all"});
    cluster.add_record("named", &[Trigger::Direct, Trigger::WholePool], None);
    cluster.add_record("plain", &[Trigger::WholePool], None);
    cluster.add_record("sick", &[Trigger::HealthCheck, Trigger::WholePool], None);
    let cases: [(&str, Expected); 4] = [
        ("cancel pool/twin", Ok(&["machinedeployments/twin", "machinerefreshes/plain"])),
        ("cancel -l any=label", Ok(&["machinerefreshes/named", "machinerefreshes/plain"])),
        ("cancel sick", Ok(&["machinerefreshes/sick"])),
        ("cancel pool/twin sick --dry-run", Ok(&[])),
    ];
    for (line, expected) in cases {
        cluster.check(line, expected).await;
    }
}

#[tokio::test]
async fn a_name_that_was_replaced_says_when_and_by_what_and_suggests_no_healthy_one() {
    let mut cluster = Cluster::new();
    let status = &mut cluster.add_record("md-1", &[], Some((Outcome::Succeeded, Reason::Refreshed)))["status"];
    (status["nodeName"], status["replacement"]) = (json!("md-2"), json!("new"));
    status["replacementNodeName"] = json!("node-9");
    for line in ["node md-2", "machine md-1", "discard md-1"] {
        let error = cluster.error_of(line).await;
        assert!(
            error.contains("replaced at 2020-01-01 00:00:00 UTC") && error.ends_with("by Node node-9 (Machine new)."),
            "{error}"
        );
    }
    cluster.check("node md-3", Err("Did you mean md-0?")).await;
}

#[tokio::test]
async fn a_hint_has_the_namespace_the_dry_run_and_the_options_that_were_typed() {
    let mut cluster = Cluster::new();
    cluster.objects.iter_mut().for_each(|(_, it)| it["metadata"]["namespace"] = json!("team"));
    cluster.get(Kind::Machine, "md-0")["status"]["nodeRef"]["name"] = json!("n-1");
    let cases: [(&str, &[&str]); 6] = [
        ("machine n-1 -A --dry-run --keep", &["refresh node n-1 -n team --kubeconfig=", "--keep", "--dry-run"]),
        ("machine twin -A --older-than=2h", &["refresh pool twin -n team", "--older-than=2h"]),
        ("pool twin -A --dry-run --avoid=!ssd", &["refresh machine -l", "-n team", "--avoid='!ssd'", "--dry-run"]),
        ("machine mp-0 -A --cordon", &["refresh machine -n team", "--cordon", "mp-0 --strategy DeleteFirst"]),
        ("cancel md-0 -n team", &["refresh machine md-0 --dry-run -n team"]),
        ("discard twin -A", &["refresh pool twin --dry-run -n team"]),
    ];
    for (line, parts) in cases {
        let error = cluster.error_of(line).await;
        assert!(parts.iter().all(|part| error.contains(part)), "{line}: {error}");
    }
}

#[tokio::test]
async fn an_age_chooses_only_older_machines() {
    let mut cluster = Cluster::new();
    for young in ["ms-0", "cp-0"] {
        cluster.get(Kind::Machine, young)["metadata"]["creationTimestamp"] = json!(Timestamp::now());
    }
    let cases: [(&str, Expected); 5] = [
        ("machine --older-than=30d", RECORD),
        ("node md-0 ms-0 --older-than=30d", RECORD),
        ("machine ms-0 --older-than=30d", Err("older than 30d")),
        ("pool twin ms/gpu --older-than=30d", Ok(&["machinedeployments/twin"])),
        ("pool ms/gpu --older-than=30d", Err("older than 30d")),
    ];
    for (line, expected) in cases {
        cluster.check(line, expected).await;
    }
}

#[tokio::test]
async fn only_a_kept_machine_is_discarded_and_one_that_drains_cannot_be_kept_any_more() {
    let mut cluster = Cluster::new();
    cluster.keep("ms-0");
    cluster.get(Kind::Machine, "ms-0")["status"]["nodeRef"]["name"] = json!("n-1");
    cluster.get(Kind::Machine, "md-0")["metadata"]["deletionTimestamp"] = json!(LONG_AGO);
    cluster.add_record("md-0", &[Trigger::Direct], None);
    let cases: [(&str, Expected); 7] = [
        ("discard ms-0", Ok(&["machines/ms-0"])),
        ("discard n-1", Ok(&["machines/ms-0"])),
        ("discard ms-0 --dry-run", Ok(&[])),
        ("discard ms-0 md-0", Err("md-0 is not kept")),
        ("machine ms-0", Err("kubectl refresh discard ms-0")),
        ("machine md-0 --keep", Err("too late to keep")),
        ("machine cp-0 --keep", Err("spec.keep cannot be used")),
    ];
    for (line, expected) in cases {
        cluster.check(line, expected).await;
    }
}

#[tokio::test]
async fn node_labels_choose_nothing_unless_every_cluster_answers() {
    let workload = Server::start(|request| match request.uri().query().unwrap().contains("labelSelector=host%3Da") {
        true => {
            reply(200, json!({"metadata": {}, "items": [{"metadata": {"name": "md-0"}}, {"metadata": {"name": "x"}}]}))
        }
        false => reply(200, json!({"metadata": {}, "items": []})),
    })
    .await;
    let mut cluster = Cluster::new();
    let value = k8s_openapi::ByteString(kubeconfig(&workload.url).to_string().into_bytes());
    cluster.objects.push(("secrets", json!({"metadata": {"name": "prod-kubeconfig"}, "data": {"value": value}})));
    cluster.check("node -l host=a", RECORD).await;
    cluster.check("node -l host=b", Err("no Node of a Machine")).await;

    cluster.add_machine("far-0", Kind::MachineSet, "far")["spec"]["clusterName"] = json!("far");
    cluster.failing = vec![("far-kubeconfig", 403)];
    cluster.check("node -l host=a", Err("Cluster default/far: ")).await;
}

#[tokio::test]
async fn a_wait_reports_no_success_that_it_did_not_see() {
    let exit_of = async |cluster: &Cluster, line: &str| {
        let server = cluster.serve().await.0;
        let mut cli = Cli::parse_from(["kubectl-refresh"].into_iter().chain(line.split(' ')));
        cli.globals.connection = server.connection.clone();
        crate::plugin::run(cli).await.unwrap()
    };
    let nothing = Cluster { objects: Vec::new(), failing: Vec::new() };
    nothing.check("status -n typo --wait", Err("no Cluster in namespace typo")).await;
    Cluster::new().check("status -l a=typo --wait", Err("none to wait for")).await;
    Cluster::new().check("status --wait", Ok(&[])).await;

    for (kind, name) in [(Kind::Machine, "md-0"), (Kind::MachineDeployment, "twin")] {
        let mut unanswered = Cluster::new();
        unanswered.get(kind, name)["metadata"]["annotations"] = json!({keys::REFRESH: "all"});
        assert_eq!(exit_of(&unanswered, "status --wait --timeout=200ms").await, Exit::TimedOut, "{kind}");

        unanswered.get(kind, name)["metadata"]["annotations"] = json!({keys::REFRESH: "tomorrow"});
        let line = if kind == Kind::Machine { "status --wait" } else { "status pool/twin --wait --timeout=5s" };
        assert_eq!(exit_of(&unanswered, line).await, Exit::BadNews, "{kind}");
        let found = fleet::refreshes(&unanswered.session().await.1);
        assert!(
            matches!(&found[..], [it] if it.verdict == Verdict::Warning && it.message.contains(name) && it.message.contains("tomorrow")),
            "{found:?}"
        );
    }
}

#[tokio::test]
async fn doctor_shows_closed_gates_kept_machines_abandoned_repairs_and_trouble_elsewhere() {
    let mut cluster = Cluster::new();
    cluster.keep("ms-0");
    cluster.get(Kind::Cluster, "prod")["metadata"]["annotations"] =
        json!({format!("{}ceph", keys::GATE): "rebalancing"});
    cluster.add(Kind::Remediation, "md-0");
    cluster.add_record("md-0", &[Trigger::HealthCheck], Some((Outcome::Cancelled, Reason::Cancelled)));
    cluster.add_record("far", &[], Some((Outcome::Failed, Reason::AttemptsExhausted)))["metadata"]["namespace"] =
        json!("team");
    let (_server, session) = cluster.session().await;
    let cases = [
        (left_to_people::gates(&session), Verdict::Warning, "prod -n default gate.refresh.cluster.x-k8s.io/ceph-"),
        (left_to_people::kept_machines(&session), Verdict::Warning, "kubectl refresh discard ms-0"),
        (fleet::refreshes(&session), Verdict::Fault, "md-0 is sick, and nobody will repair it"),
        (scope::check(&session).await, Verdict::Warning, "is held in namespace team"),
    ];
    for (found, verdict, words) in cases {
        assert!(matches!(&found[..], [it] if it.verdict == verdict && it.message.contains(words)), "{found:?}");
    }
}

#[tokio::test]
async fn a_name_from_another_namespace_says_where_it_is_and_suggests_no_healthy_one() {
    let mut cluster = Cluster::new();
    cluster.add(Kind::MachineDeployment, "twins")["metadata"]["namespace"] = json!("team");
    let far = cluster.add_machine("md-1", Kind::MachineSet, "far");
    (far["metadata"]["namespace"], far["status"]["nodeRef"]["name"]) = (json!("team"), json!("md-2"));
    for line in ["node md-2", "machine md-1", "node md-1", "discard md-2", "cancel md-1", "status md-2", "pool twins"] {
        let error = cluster.error_of(line).await;
        assert!(error.contains("in namespace team") && error.contains("-n team"), "{line}: {error}");
        assert!(!error.contains("Did you mean"), "{line}: {error}");
    }

    let replaced = cluster.add_record("md-3", &[], Some((Outcome::Succeeded, Reason::Refreshed)));
    (replaced["metadata"]["namespace"], replaced["status"]["replacement"]) = (json!("team"), json!("md-1"));
    cluster.check("machine md-3", Err("by Machine md-1")).await;

    cluster.failing = vec![("v1beta2/machines", 403)];
    let error = cluster.error_of("node md-2").await;
    assert!(error.contains("may be in another namespace") && !error.contains("Did you mean"), "{error}");
}

#[tokio::test]
async fn a_warning_about_the_pods_is_shown_in_the_timeline_and_by_doctor() {
    for ending in [None, Some((Outcome::Succeeded, Reason::Refreshed))] {
        let mut cluster = Cluster::new();
        let conditions = &mut cluster.add_record("md-0", &[Trigger::Direct], ending)["status"]["conditions"];
        let warning = json!({
            "type": "WorkloadsSafe", "status": "False", "reason": "SoleReplica", "message": "It is an outage of shop/web.",
            "lastTransitionTime": LONG_AGO,
        });
        *conditions = [warning].into_iter().chain(conditions.as_array().into_iter().flatten().cloned()).collect();
        let (_server, session) = cluster.session().await;
        let record = session.record_of("default", "md-0").unwrap();
        let timeline = crate::plugin::timeline::render(&session.screen, record, session.now(), "");
        assert!(timeline.contains("outage of shop/web"), "{timeline}");
        let found = fleet::refreshes(&session);
        assert!(
            matches!(&found[..], [it] if it.verdict == Verdict::Warning && it.message.contains("shop/web")),
            "{found:?}"
        );
    }
}

#[tokio::test]
async fn a_timeline_has_only_the_steps_of_its_strategy_in_their_order() {
    let cases: [(&str, &[&str]); 3] = [
        ("Surge", &["Wait", "Add", "Restore", "Drain"]),
        ("Detach", &["Wait", "Add", "Drain"]),
        ("DeleteFirst", &["Wait", "Drain", "Add"]),
    ];
    for (strategy, expected) in cases {
        let mut cluster = Cluster::new();
        let status = &mut cluster.add_record("md-0", &[Trigger::Direct], None)["status"];
        (status["phase"], status["startTime"], status["strategy"]) =
            (json!("Surging"), json!(LONG_AGO), json!(strategy));
        let (_server, session) = cluster.session().await;
        let record = session.record_of("default", "md-0").unwrap();
        let timeline = crate::plugin::timeline::render(&session.screen, record, session.now(), "");
        let steps = timeline.split_whitespace().filter(|word| cases[0].1.contains(word));
        assert_eq!(Vec::from_iter(steps), expected, "{timeline}");
    }
}

#[tokio::test]
async fn a_record_whose_ledger_cannot_be_read_is_not_taken_for_a_new_one() {
    let mut cluster = Cluster::new();
    cluster.add_record("md-0", &[], None)["metadata"]["annotations"][keys::LEDGER] = json!(r#"{"format":99}"#);
    for line in ["machine md-0", "retry md-0", "status md-0 --wait --timeout=5s"] {
        cluster.check(line, Err("cannot be read")).await;
    }
    let found = fleet::refreshes(&cluster.session().await.1);
    assert!(
        matches!(&found[..], [it] if it.verdict == Verdict::Warning && it.message.contains("cannot be read")),
        "{found:?}"
    );
}

#[tokio::test]
async fn the_release_that_doctor_advises_is_for_the_same_cluster_and_one_namespace() {
    let mut cluster = Cluster::new();
    let mark = json!({capi::DELETE_MACHINE: format!("{}retiring", keys::OURS)});
    cluster.get(Kind::Machine, "md-0")["metadata"]["annotations"] = mark;
    let found = fleet::marks(&cluster.session().await.1, 1);
    assert!(found[0].message.contains("machine-refresh release --namespace=default --kubeconfig="), "{found:?}");
}

#[tokio::test]
async fn a_vm_that_cannot_be_kept_is_never_called_kept() {
    let mut cluster = Cluster::new();
    for machine in ["cp-0", "mp-0"] {
        let record = cluster.add_record(machine, &[Trigger::Direct], None);
        (record["status"]["phase"], record["spec"]["strategy"]) = (json!("Surging"), json!("DeleteFirst"));
        cluster.check(&format!("machine {machine} --keep"), Err("destroys its VM")).await;
    }

    let record = cluster.add_record("md-0", &[Trigger::Direct], None);
    let ledger = Ledger { replacement: Some("new".into()), ..Ledger::default() };
    (record["metadata"]["annotations"][keys::LEDGER], record["spec"]["keep"]) = (json!(ledger.to_json()), json!(true));
    let (_server, session) = cluster.session().await;
    assert_eq!(session.record_of("default", "md-0").unwrap().options_in_words(), [""; 0]);
}
