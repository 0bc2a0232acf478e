//! Machines whose VM is kept.

use serde_json::json;

use super::fixture::World;
use crate::api::keys::{self, capi};
use crate::plan::{Scope, Subject};
use crate::view::Kind;

/// `md-0` is replaced by this strategy, and drained.
fn drained(strategy: &str) -> World {
    let mut world = World::with_pool_of(2);
    world.policy(json!({"strategy": strategy}));
    world.flag("md-0");
    world.settle("md");
    world.edit_record("md-0", |record| record.spec.keep = Some(true));
    world.run();
    world.add_spare("new", true);
    world.run();
    world.set_condition("md-0", "Deleting", "True", "WaitingForPreTerminateHook");
    world.run();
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
fn a_control_plane_keeps_no_machine() {
    let mut world = World::with_control_plane_of(3);
    world.flag("cp-0");
    world.settle(&world.pool.clone());
    world.edit_record("cp-0", |record| record.spec.keep = Some(true));
    assert_eq!((world.run(), world.reason_of("cp-0").as_str()), (vec![], "SpecUnusable"));
}
