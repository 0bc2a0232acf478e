//! Which Machines are chosen, and by which instance.

use std::iter::repeat_n;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::api::campaign::RefreshCampaignSpec;
use crate::api::campaign_reason::CampaignReason::{NoTargets, TooManyTargets};
use crate::campaign::labels;
use crate::campaign::targets::{Choice, Criteria};
use crate::campaign::watcher::is_in_scope;
use crate::controller::WatchScope;
use crate::plan::tests::fixture::World;
use crate::runtime::mock::{Server, reply};
use crate::view::{Campaign, Kind, Machine};

/// The pools `a` and `b`, whose youngest Machine is `a-0`, and a Machine with no pool.
fn fleet() -> World {
    let mut world = World::default();
    world.add_pool("a", vec!["a-0".into(), "a-1".into(), "a-2".into()]);
    world.add_pool("b", vec!["b-0".into(), "b-1".into()]);
    world.edit(Kind::Machine, "a-0", json!({"metadata": {"creationTimestamp": "2026-01-20T00:00:00Z"}}));
    world.edit(Kind::Machine, "b-1", json!({"metadata": {"deletionTimestamp": "2026-01-20T00:00:00Z"}}));
    world.edit(Kind::Machine, "lone", json!({"spec": {"clusterName": "prod"}}));
    world.edit(Kind::Cluster, "prod", json!({"metadata": {"labels": {"env": "prod"}}}));
    world
}

fn spec(targets: Value) -> RefreshCampaignSpec {
    serde_json::from_value(json!({"targets": targets})).unwrap()
}

fn choose(targets: Value) -> Result<Choice, String> {
    let (world, spec) = (fleet(), spec(targets));
    Ok(Choice::among(Criteria::parse(&spec.targets)?.candidates(&world.fleet.store), &spec, &world.fleet, world.now))
}

#[test]
fn pools_take_turns_and_what_would_be_refused_is_left_out_and_named() {
    let stored = choose(json!({"namespaces": ["ns"]})).unwrap().to_stored("/").unwrap();
    assert_eq!(json!(stored.machines), json!(["ns/a-1/a-1", "ns/b-0/b-0", "ns/a-2/a-2", "ns/a-0/a-0", "ns/b-1/b-1"]));
    assert!(stored.left_out == 1 && stored.left_out_message.contains("ns/lone (NoMachineDeployment)"), "{stored:?}");
}

#[test]
fn all_that_is_given_must_match() {
    for (targets, count) in [
        (json!({"clusterSelector": {"matchLabels": {"env": "prod"}}}), 5),
        (json!({"clusterSelector": {"matchLabels": {"env": "prod"}}, "createdBefore": "2026-01-20"}), 4),
        (json!({"clusterSelector": {"matchLabels": {"env": "test"}}, "namespaces": ["ns"]}), 0),
        (json!({"createdBefore": "2027-01-01T00:00:00Z", "namespaces": ["other"]}), 0),
    ] {
        let stored = choose(targets.clone()).unwrap().to_stored("/");
        let expected = if count == 0 { Err(NoTargets) } else { Ok(count) };
        assert_eq!(stored.map(|it| it.machines.len()).map_err(|why| why.reason), expected, "{targets}");
    }
}

#[test]
fn targets_that_select_everything_or_cannot_be_read_are_refused_by_field() {
    for (targets, named) in [
        (json!({}), "every Machine"),
        (json!({"namespaces": [], "machineSelector": {}, "nodeSelector": {"matchLabels": {}}}), "every Machine"),
        (json!({"createdBefore": "2027-13-45"}), "createdBefore"),
        (
            json!({"nodeSelector": {"matchExpressions": [{"key": "a", "operator": "in", "values": ["b"]}]}}),
            "nodeSelector",
        ),
    ] {
        assert!(choose(targets.clone()).err().unwrap().contains(named), "{targets}");
    }
}

#[test]
fn ten_thousand_long_names_fit_and_a_list_past_either_limit_is_refused() {
    for (count, length, refusal) in
        [(10_000, 63, None), (20_001, 5, Some(TooManyTargets)), (10_000, 253, Some(TooManyTargets))]
    {
        let mut machine = Machine::default();
        (machine.meta.namespace, machine.meta.name, machine.meta.uid) =
            ("n".repeat(63), "m".repeat(length), "u".repeat(36));
        let choice = Choice { targets: repeat_n(Arc::new(machine), count).collect(), left_out: Vec::new() };
        assert_eq!(choice.to_stored("/").err().map(|why| why.reason), refusal, "{count} of {length}");
    }
}

#[tokio::test]
async fn labels_are_read_from_every_page_and_a_cluster_that_cannot_be_read_stops_the_choice() {
    let server = Server::start(|request| {
        let item = |uid, role| json!({"metadata": {"uid": uid, "labels": {"role": role}}});
        match request.uri().to_string() {
            uri if uri.contains("/secrets/") => reply(404, json!({"status": "Failure", "code": 404})),
            uri if uri.contains("continue=next") => reply(200, json!({"metadata": {}, "items": [item("b-0", "db")]})),
            _ => {
                reply(200, json!({"metadata": {"continue": "next"}, "items": [item("a-0", "db"), item("a-1", "web")]}))
            }
        }
    });
    let (api, world) = (server.await.api().await, fleet());
    let matching = async |field: &str| {
        let criteria = Criteria::parse(&spec(json!({field: {"matchLabels": {"role": "db"}}})).targets).unwrap();
        labels::matching(&api, &criteria, criteria.candidates(&world.fleet.store)).await
    };
    let machines = matching("machineSelector").await.unwrap();
    assert_eq!(Vec::from_iter(machines.iter().map(|machine| machine.name())), ["a-0", "b-0"]);
    let message = matching("nodeSelector").await.unwrap_err().message;
    assert!(message.contains("ns/prod") && message.contains("Secret prod-kubeconfig does not exist"), "{message}");
}

#[test]
fn an_instance_takes_only_a_campaign_that_lies_within_its_part() {
    for (namespace, filter, namespaces, label, takes) in [
        (None, None, json!(["a", "b"]), None, true),
        (Some("a"), None, json!(["a"]), None, true),
        (Some("a"), None, json!(["a", "b"]), None, false),
        (Some("a"), None, json!([]), None, false),
        (None, Some("x"), json!([]), Some("x"), true),
        (None, Some("x"), json!([]), Some("y"), false),
        (Some("a"), Some("x"), json!(["a"]), None, false),
    ] {
        let scope =
            WatchScope { namespace: namespace.map(Into::into), filter: filter.map(Into::into), ..Default::default() };
        let (spec, watch_filter) = (spec(json!({"namespaces": namespaces})), label.map(Into::into));
        assert_eq!(
            is_in_scope(&Campaign { spec, watch_filter, ..Default::default() }, &scope),
            takes,
            "{scope:?} {namespaces}"
        );
    }
}
