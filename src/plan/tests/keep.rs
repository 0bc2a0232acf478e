//! Machines whose VM is kept.

use serde_json::json;

use super::fixture::World;
use crate::api::keys::{self, capi};
use crate::plan::{self, Report, Scope, Snapshot, Subject};
use crate::view::{Kind, Object};

/// `md-0` is replaced by this strategy, and drained.
fn drained(strategy: &str) -> World {
    let mut world = draining(strategy);
    world.run();
    world
}

/// The same, but we have yet to see the end of its drain.
fn draining(strategy: &str) -> World {
    let mut world = World::with_pool_of(2);
    world.policy(json!({"strategy": strategy}));
    world.flag("md-0");
    world.settle("md");
    world.edit_record("md-0", |record| record.spec.keep = Some(true));
    world.run();
    world.add_spare("new", true);
    world.run();
    world.set_condition("md-0", "Deleting", "True", "WaitingForPreTerminateHook");
    world
}

fn step_for_kept(world: &mut World) -> Option<String> {
    let subject = Subject { namespace: "ns".into(), scope: Scope::Machine("md-0".into()) };
    world.fleet.dry_run(&subject, world.now).step.map(|step| step.describe())
}

#[test]
fn a_kept_machine_leaves_its_pool_and_holds_up_nothing() {
    for strategy in ["Detach", "DeleteFirst"] {
        let mut world = drained(strategy);
        assert_eq!(world.marks_on("md-0"), [capi::SKIP_REMEDIATION, keys::KEEP_HOOK, keys::KEPT], "{strategy}");
        assert_eq!(world.reason_of("md-0"), "Kept", "{strategy}");
        assert_eq!(step_for_kept(&mut world), None);
        world.policy(json!({"strategy": "Surge"}));
        world.flag("md-1");
        assert_eq!(world.start_of("md-1"), "Surge", "{strategy}");
    }
}

#[test]
fn a_kept_machine_goes_with_its_cluster_and_is_deleted_again_after_a_move() {
    let mut world = drained("Detach");
    let woken = world.edit(Kind::Cluster, "prod", json!({"metadata": {"deletionTimestamp": world.now}}));
    assert!(woken.iter().any(|subject| subject.name() == "md-0"));
    assert_eq!(step_for_kept(&mut world).unwrap(), "discard the kept Machine md-0");

    let mut world = drained("Detach");
    world.edit(Kind::Machine, "md-0", json!({"metadata": {"deletionTimestamp": null}}));
    assert_eq!(step_for_kept(&mut world).unwrap(), "delete Machine md-0");
}

#[test]
fn the_record_ends_in_its_pool_also_in_the_pass_that_notes_that_the_machine_is_kept() {
    let mut world = draining("Detach");
    assert_eq!(world.take_step().unwrap(), "note that Machine md-0 is kept");
    let store = &world.fleet.store;
    let mut snapshot = Snapshot { read_live_at: Some(world.now), ..store.snapshot(&Subject::pool("ns", "md")) };
    snapshot.absorb(Object::Machine(store.machines.get("ns", "md-0").unwrap().clone()));
    let reports = plan::decide_and_report(&snapshot, &world.fleet.settings, world.now).reports;
    let ledger = reports.into_iter().find_map(|report| match report {
        Report::UpdateRecord { ledger, .. } => Some(ledger),
        _ => None,
    });
    let ledger = ledger.unwrap();
    assert_eq!((ledger.pool(), ledger.ending.as_ref().map(|it| it.why.reason.as_str())), (Some("md"), Some("Kept")));
}

#[test]
fn a_new_record_for_a_kept_machine_ends_and_says_so() {
    let mut world = drained("Detach");
    world.edit(Kind::MachineRefresh, "again", json!({"spec": {"machineName": "md-0"}}));
    let subject = Subject { namespace: "ns".into(), scope: Scope::Machine("md-0".into()) };
    let status = world.fleet.dry_run(&subject, world.now).snapshot.records["again"].status.clone();
    assert!(status.phase.unwrap().has_ended() && status.message.unwrap().contains("discard md-0"));
}

#[test]
fn a_control_plane_keeps_no_machine() {
    let mut world = World::with_control_plane_of(3);
    world.flag("cp-0");
    world.settle(&world.pool.clone());
    world.edit_record("cp-0", |record| record.spec.keep = Some(true));
    assert_eq!((world.run(), world.reason_of("cp-0").as_str()), (vec![], "SpecUnusable"));
}

#[test]
fn a_kept_machine_leaves_its_pools_selector_also_if_it_was_kept_in_format_2() {
    let in_topology = json!({"metadata": {"labels": {"topology.cluster.x-k8s.io/deployment-name": "md"}}});
    let mut world = draining("Detach");
    let labels = json!({capi::CLUSTER_NAME: "prod", "pool": "a"});
    world.edit(Kind::MachineSet, "md", json!({"spec": {"selector": {"matchLabels": labels}}}));
    world.edit(Kind::Machine, "md-0", json!({"metadata": {"labels": labels}}));
    world.edit(Kind::Machine, "md-0", in_topology.clone());
    world.run();
    let left = json!({capi::CLUSTER_NAME: "prod", capi::DEPLOYMENT_NAME: "md"});
    assert_eq!(world.machine("md-0")["metadata"]["labels"], left);

    world.edit(Kind::Machine, "md-0", in_topology);
    assert_eq!(step_for_kept(&mut world).unwrap(), "note that Machine md-0 is kept");
}

#[test]
fn keep_holds_from_when_it_is_asked_whoever_deletes_the_machine_and_ends_with_a_cancel() {
    for is_cancelled in [false, true] {
        let mut world = World::with_pool_of(2);
        world.policy(json!({"paused": true}));
        world.edit(Kind::MachineRefresh, "md-0", json!({"spec": {"machineName": "md-0", "keep": true}}));
        world.mark_machines();
        assert!(world.has("md-0", keys::KEEP_HOOK));
        if is_cancelled {
            world.cancel("md-0");
            world.mark_machines();
            assert_eq!(world.marks_on("md-0"), [""; 0]);
        } else {
            world.start_deleting("md-0");
            world.set_condition("md-0", "Deleting", "True", "WaitingForPreTerminateHook");
            world.run();
            assert_eq!(world.reason_of("md-0"), "Kept");
        }
    }
}

#[test]
fn a_machine_to_be_kept_that_a_person_has_deleted_is_deleted_again_if_a_move_interrupts_its_drain() {
    let mut world = World::with_pool_of(2);
    world.policy(json!({"paused": true}));
    world.edit(Kind::MachineRefresh, "md-0", json!({"spec": {"machineName": "md-0", "keep": true}}));
    world.mark_machines();
    world.start_deleting("md-0");
    world.run();
    world.edit(Kind::Machine, "md-0", json!({"metadata": {"deletionTimestamp": null}}));
    assert!(world.run().contains(&"delete Machine md-0".to_owned()));
    assert!(world.has("md-0", keys::KEEP_HOOK));
}

#[test]
fn keep_that_is_added_while_a_control_planes_spare_boots_ends_the_attempt_and_is_refused() {
    let mut world = World::surging_control_plane();
    world.edit_record("cp-0", |record| record.spec.keep = Some(true));
    world.set_condition("spare", "NodeReady", "True", "");
    assert!(!world.run().iter().any(|step| step.starts_with("let the control plane delete")));
    assert_eq!(world.reason_of("cp-0"), "SpecUnusable");
}
