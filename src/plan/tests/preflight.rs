//! A MachineSet whose preflight checks fail. None here has `status.deprecated`.

use serde_json::{Value, json};

use super::fixture::{Change, SECOND, World, conditions};
use crate::api::keys::capi;
use crate::plan::{Next, Subject};
use crate::view::{ControlPlaneVersions, Kind};

fn with_control_plane() -> World {
    let mut world = World::with_pool_of(2);
    world.policy(json!({"strategy": "Detach"}));
    world.edit(Kind::Cluster, "prod", json!({"spec": {"controlPlaneRef": {"kind": "AnyControlPlane", "name": "cp"}}}));
    world.flag("md-0");
    world.settle("md");
    world
}

/// Returns the next step once the control plane has been read.
fn read(world: &mut World, wanted: &str, status: Value) -> Option<String> {
    let versions = ControlPlaneVersions::parse(&json!({"spec": {"version": wanted}, "status": status}), world.now);
    world.fleet.note_versions(&Subject::pool("ns", "md"), versions);
    world.next_step()
}

#[test]
fn no_planned_attempt_starts_during_an_upgrade_unless_the_set_skips_that_check() {
    let cases: [(&str, Change, bool); 3] = [
        ("planned", |_| {}, false),
        ("skipped", |it| it.annotate(Kind::MachineSet, "md", capi::SKIP_PREFLIGHT, "KubeadmVersionSkew, All"), true),
        ("a repair tries once", |it| it.set_ready("md-0", false), true),
    ];
    for (what, change, starts) in cases {
        for status in
            [json!({"version": "v1.34.3"}), json!({"versions": [{"version": "v1.35.0"}, {"version": "v1.34.3"}]})]
        {
            let mut world = with_control_plane();
            change(&mut world);
            assert!(matches!(world.plan("md").next, Next::ReadVersions(_)));
            assert_eq!(read(&mut world, "v1.35.0", status).is_some(), starts, "{what}");
            world.pass(SECOND * 10);
            assert!(matches!(world.plan("md").next, Next::ReadVersions(_)));
            assert!(read(&mut world, "v1.35.0", json!({"version": "v1.35.0"})).is_some(), "{what}");
        }
    }
}

#[test]
fn a_skew_of_versions_costs_one_try_and_no_attempt_and_is_then_waited_for() {
    let (mut world, running) = (with_control_plane(), || json!({"version": "v1.35.0"}));
    let template = |version| {
        let spec = json!({"version": version, "bootstrap": {"configRef": {"kind": "KubeadmConfigTemplate"}}});
        json!({"spec": {"template": {"spec": spec}}})
    };
    world.edit(Kind::MachineSet, "md", template("v1.34.3"));
    read(&mut world, "v1.35.0", running());
    assert_eq!(world.run(), ["begin Detach on Machine md-0", "detach Machine md-0"]);

    world.edit(Kind::MachineSet, "md", json!({"status": conditions(&[("ScalingUp", "True")])}));
    assert!(world.run().contains(&"return Machine md-0 to MachineSet md".to_owned()));
    world.count_machines("md", 2);
    assert_eq!(world.run(), ["remove the attempt from Machine md-0"]);
    assert_eq!(world.fleet.store.records.get("ns", "md-0").unwrap().ledger.as_ref().unwrap().failures, 0);

    world.edit(Kind::MachineSet, "md", template("v1.35.0"));
    assert_eq!(world.next_step().unwrap(), "begin Detach on Machine md-0");
}
