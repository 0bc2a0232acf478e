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
