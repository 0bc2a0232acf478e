//! What a script asks: what is stuck, and which Machine has the address in an alert.

use super::*;

#[tokio::test]
async fn a_node_is_found_by_any_spelling_of_its_address_or_provider_id_and_never_by_one_that_is_near() {
    let mut cluster = Cluster::new();
    let addresses = |all: &[&str]| Value::from_iter(all.iter().map(|it| json!({"type": "InternalIP", "address": it})));
    let machine = cluster.get(Kind::Machine, "md-0");
    machine["status"]["addresses"] = addresses(&["10.0.4.17", "fd00::a:1", "192.168.0.1", "host.lan"]);
    machine["spec"]["providerID"] = json!("azure:///subscriptions/1/resourceGroups/RG/vm-1");
    cluster.get(Kind::Machine, "ms-0")["status"]["addresses"] = addresses(&["10.0.4.170", "192.168.0.1"]);
    let (_server, session) = cluster.session().await;
    let find = async |typed: &str| {
        let selection = Selection { names: vec![typed.to_owned()], selector: None };
        let found = selection.machines(&session, crate::plugin::names::Noun::Node).await;
        found.map_or_else(|error| error.to_string(), |machines| machines[0].name().to_owned())
    };
    for typed in [
        "10.0.4.17",
        " 10.0.4.17:9100\r\n",
        "node/10.0.4.17",
        "::ffff:10.0.4.17",
        "FD00::A:1",
        "fd00:0000:0:0:0:0:000a:0001",
        "[fd00::a:1]",
        "[fd00::a:1]:9100",
        "azure:///subscriptions/1/resourceGroups/RG/vm-1",
        "node/azure:///subscriptions/1/resourcegroups/rg/vm-1",
    ] {
        assert_eq!(find(typed).await, "md-0", "{typed:?}");
    }
    for (typed, words) in [
        ("10.0.4.1", "has the address or provider ID"),
        ("azure:///subscriptions/1", "has the address or provider ID"),
        // Some programs read this as octal.
        ("010.0.4.17", "no Node"),
        ("192.168.0.1", "more than one Node"),
    ] {
        assert!(find(typed).await.contains(words), "{typed}: {}", find(typed).await);
    }
}

async fn exit_of(cluster: &Cluster, line: &str) -> Option<Exit> {
    let server = cluster.serve().await.0;
    let mut cli = Cli::parse_from(["kubectl-refresh"].into_iter().chain(line.split(' ')));
    cli.globals.connection = server.connection.clone();
    crate::plugin::run(cli).await.ok()
}

fn succeeded(reason: &str) -> Value {
    json!([{"type": "Succeeded", "status": "Unknown", "reason": reason, "message": "", "lastTransitionTime": LONG_AGO}])
}

#[tokio::test]
async fn stuck_is_what_needs_someone_and_not_what_someone_has_chosen() {
    for (machine, phase, reason, exit) in [
        ("md-0", "Pending", "BudgetBlocksDrain", Exit::BadNews),
        ("md-0", "Failed", "AttemptsExhausted", Exit::BadNews),
        ("md-0", "", "", Exit::BadNews),
        ("gone", "Failed", "AttemptsExhausted", Exit::Done),
        ("md-0", "Pending", "OutsideWindow", Exit::Done),
        ("md-0", "Pending", "GateClosed", Exit::Done),
    ] {
        let mut cluster = Cluster::new();
        let record = cluster.add(Kind::MachineRefresh, "r");
        record["spec"] = json!({"machineName": machine});
        if !phase.is_empty() {
            let ending = json!({"outcome": "Failed", "reason": reason, "message": "", "at": LONG_AGO});
            let ledger = json!({"requested": LONG_AGO, "ending": (phase == "Failed").then_some(ending)});
            record["metadata"]["annotations"] = json!({keys::LEDGER: ledger.to_string()});
            record["status"] = json!({"phase": phase, "requestTime": LONG_AGO, "conditions": succeeded(reason)});
        }
        for line in ["status --stuck", "status --stuck r -o name"] {
            assert_eq!(exit_of(&cluster, line).await, Some(exit), "{line}: {machine} {phase} {reason}");
        }
    }
}

#[tokio::test]
async fn a_campaign_can_be_stuck_with_no_record_and_not_to_see_the_machines_is_an_error() {
    for (reason, namespace, exit) in [
        ("QueryFailed", "default", Exit::BadNews),
        ("QueryFailed", "other", Exit::Done),
        ("Approval", "default", Exit::Done),
    ] {
        let mut cluster = Cluster::new();
        let (spec, status) =
            (json!({"targets": {"namespaces": [namespace]}}), json!({"conditions": succeeded(reason)}));
        cluster.objects.push(("refreshcampaigns", json!({"metadata": {"name": "c"}, "spec": spec, "status": status})));
        assert_eq!(exit_of(&cluster, "status --stuck").await, Some(exit), "{reason} {namespace}");
        cluster.failing.push(("machines", 403));
        assert_eq!(exit_of(&cluster, "status --stuck").await, None);
    }
}
