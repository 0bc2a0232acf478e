//! Data that would be lost, volumes that could not follow their pods, and zones.

use serde_json::{Value, json};

use super::fixture::{Cases, Cluster, RETIRES, STARTS, merged, named};
use crate::api::keys;
use crate::plan::tests::fixture::conditions;
use crate::plan::{Access, Next, Snapshot};
use crate::view::Kind;
use crate::view::workload::{Volume, VolumeClaim};

const BLOCKS: &str = "LocalVolume";
const DISCARDS: &str = "ends: WrongZone";

/// A volume that is bound to the claim `db-data`.
fn volume(cluster: &mut Cluster, patch: Value) {
    let spec = json!({"claimRef": {"namespace": "shop", "name": "db-data"}});
    cluster.put::<Volume>(json!({"metadata": {"name": "disk"}, "spec": spec, "status": {"phase": "Bound"}}), patch);
    cluster.put::<VolumeClaim>(named("db-data"), json!({"spec": {"volumeName": "disk"}}));
}

fn tied_to(key: &str, value: &str) -> Value {
    let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
    json!({"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}})
}

fn local(key: &str, value: &str) -> Value {
    merged(tied_to(key, value), json!({"spec": {"local": {}}}))
}

fn mount(cluster: &mut Cluster, source: Value) {
    cluster.pod("db", "md-0", json!({"spec": {"volumes": [merged(json!({"name": "data"}), source)]}}));
}

fn by_claim() -> Value {
    json!({"persistentVolumeClaim": {"claimName": "db-data"}})
}

#[test]
fn a_bound_volume_that_is_tied_to_the_node_blocks_whether_or_not_a_pod_uses_it() {
    const HOST: &str = "kubernetes.io/hostname";
    let with_an_idle_volume = || {
        let mut cluster = Cluster::with_pool_of(2);
        for (machine, id) in [("md-0", "a"), ("md-1", "b")] {
            let labels = json!({HOST: format!("host-{id}"), "disk-id": id, "os": "linux"});
            cluster.node(machine, json!({"metadata": {"labels": labels}}));
        }
        volume(&mut cluster, local(HOST, "host-a"));
        cluster.flag(&["md-0"]);
        cluster
    };
    let host_path = |cluster: &mut Cluster| volume(cluster, json!({"spec": {"hostPath": {}}}));
    let host_path_in_use = |cluster: &mut Cluster| {
        host_path(cluster);
        mount(cluster, by_claim());
    };
    let released = merged(local(HOST, "host-a"), json!({"status": {"phase": "Released"}}));
    let cases = Cases(with_an_idle_volume, Cluster::outcome);
    cases.check("by its hostname", |_| {}, BLOCKS);
    cases.check("by a CSI driver's key", |c| volume(c, tied_to("lvm/node", "node-md-0")), BLOCKS);
    cases.check("by a label that only this Node has", |c| volume(c, local("disk-id", "a")), BLOCKS);
    cases.check("by a label that all have", |c| volume(c, local("os", "linux")), STARTS);
    cases.check("to another Node", |c| volume(c, local(HOST, "host-b")), STARTS);
    cases.check("to no Node", host_path, STARTS);
    cases.check("to no Node, but in use on this one", host_path_in_use, BLOCKS);
    cases.check("its claim is deleted", |c| volume(c, released), STARTS);
    cases.check("it is a pod's ephemeral volume", |c| mount(c, json!({"ephemeral": {}})), STARTS);
    cases.check("blockedDrains is Drain", |c| c.policy(json!({"blockedDrains": "Drain"})), BLOCKS);
    cases.check("localVolumes is Discard", |c| c.policy(json!({"localVolumes": "Discard"})), STARTS);
}

fn place(cluster: &mut Cluster, machine: &str, zone: &str) {
    cluster.machine(machine, json!({"status": {"failureDomain": zone}}));
    cluster.node(machine, json!({"metadata": {"labels": {"zone": zone}}}));
}

/// The old Machine is alone in its zone, and the spare is in another.
fn spare_elsewhere() -> Cluster {
    let mut cluster = Cluster::with_pool_of(1);
    place(&mut cluster, "md-0", "a");
    cluster.surge(&["md-0"]);
    place(&mut cluster, "spare", "b");
    cluster
}

#[test]
fn the_last_machine_in_its_zone_binds_the_spare_only_under_zone_tolerance_and_never_when_sick() {
    let tolerate_zones = |cluster: &mut Cluster| cluster.policy(json!({"failureTolerance": "Zone"}));
    let sick = |cluster: &mut Cluster| {
        tolerate_zones(cluster);
        cluster.machine("md-0", json!({"status": conditions(&[("NodeReady", "False")])}));
    };
    let cases = Cases(spare_elsewhere, Cluster::outcome);
    cases.check("by default", |_| {}, RETIRES);
    cases.check("under Zone", tolerate_zones, DISCARDS);
    cases.check("under Zone, when sick", sick, RETIRES);
}

#[test]
fn a_node_that_departs_in_another_pool_is_no_place_for_a_zonal_volume() {
    fn with_a_zonal_volume() -> Cluster {
        let mut cluster = spare_elsewhere();
        cluster.leave_drains_to_cluster_api();
        volume(&mut cluster, tied_to("zone", "a"));
        mount(&mut cluster, by_claim());
        cluster.world.add_pool("other", vec!["other-0".into()]);
        place(&mut cluster, "other-0", "a");
        cluster
    }
    fn depart(cluster: &mut Cluster) {
        cluster.add_departing_neighbour();
        place(cluster, "other-0", "a");
    }
    let cases = Cases(with_a_zonal_volume, Cluster::outcome);
    cases.check("it stays", |_| {}, RETIRES);
    cases.check("it departs", depart, DISCARDS);
}

#[test]
fn a_machine_that_cannot_go_back_asks_for_a_node_in_the_zone_of_its_volume() {
    let mut cluster = Cluster::with_pool_of(1);
    cluster.leave_drains_to_cluster_api();
    cluster.policy(json!({"strategy": "Detach"}));
    cluster.flag(&["md-0"]);
    cluster.world.run();
    cluster.world.roll_out();
    cluster.world.cancel("md-0");
    cluster.world.run();

    cluster.world.add_machine("md", "newer", "spare");
    place(&mut cluster, "md-0", "a");
    place(&mut cluster, "spare", "b");
    volume(&mut cluster, tied_to("zone", "a"));
    mount(&mut cluster, by_claim());
    assert_eq!(cluster.outcome(), "VolumeStranded");
    place(&mut cluster, "spare", "a");
    assert_eq!(cluster.outcome(), RETIRES);
}

#[test]
fn volumes_are_read_only_while_the_policy_keeps_their_data() {
    let mut cluster = Cluster::with_pool_of(1);
    cluster.policy(json!({"localVolumes": "Discard"}));
    cluster.flag(&["md-0"]);
    let without_volumes = cluster.snapshot().workload;
    assert!(matches!(&without_volumes, Access::Open(view) if view.focus.discards_data));

    cluster.policy(json!({"localVolumes": "Block"}));
    let mut snapshot = Snapshot { workload: without_volumes, ..cluster.snapshot() };
    let plan = cluster.world.fleet.plan(&mut snapshot, cluster.world.now);
    assert!(!matches!(plan.next, Next::Step(_)) && !plan.watch.unwrap().focus.discards_data);
}

#[test]
fn a_spare_that_may_hold_data_or_a_protected_pod_leaves_its_set_and_is_deleted_only_when_that_is_over() {
    type Change = fn(&mut Cluster);
    fn job(cluster: &mut Cluster, value: &str) {
        cluster.pod("job", "spare", json!({"metadata": {"annotations": {keys::DO_NOT_DISRUPT: value}}}));
    }
    let cases: [(&str, Change, Change); 3] = [
        ("db-data", |it| volume(it, local("host", "spare")), |it| it.policy(json!({"localVolumes": "Discard"}))),
        ("shop/job", |it| job(it, "true"), |it| job(it, "false")),
        ("One list has failed", |it| it.is_lost = true, |it| it.is_lost = false),
    ];
    for (named, begin, end) in cases {
        for (strategy, is_released) in [("Surge", false), ("Detach", false), ("Surge", true)] {
            let mut cluster = Cluster::with_pool_of(2);
            cluster.policy(json!({"strategy": strategy}));
            cluster.flag(&["md-0"]);
            match strategy {
                "Surge" => cluster.surge(&["md-0"]),
                _ => drop(cluster.world.run()),
            }
            cluster.world.add_spare("spare", true);
            cluster.node("spare", json!({"metadata": {"labels": {"host": "spare"}}}));
            begin(&mut cluster);
            cluster.world.fleet.settings.releasing = is_released;
            cluster.world.cancel("md-0");

            let steps = cluster.run();
            assert!(steps.contains(&"detach Machine spare".to_owned()), "{named}, {strategy}: {steps:?}");
            assert!(!steps.iter().any(|step| step.starts_with("delete")), "{named}, {strategy}: {steps:?}");
            cluster.world.add_spare("refill", false);
            cluster.machine("refill", json!({"status": {"nodeRef": null}}));
            cluster.run();
            cluster.world.drain("refill");
            cluster.world.count_machines("md", 3);
            cluster.run();
            cluster.world.delete(Kind::Machine, "refill");
            assert!(cluster.snapshot().machine_deployment.unwrap().claim.is_none(), "{named}, {strategy}");
            assert!(cluster.status().message.unwrap().contains(named), "{named}, {strategy}");

            cluster.machine("spare", json!({"status": {"nodeRef": null}}));
            assert_eq!(cluster.run(), [""; 0], "a move has taken the name of its Node: {named}, {strategy}");
            cluster.machine("spare", json!({"status": {"nodeRef": {"name": "node-spare"}}}));

            end(&mut cluster);
            assert_eq!(cluster.run()[0], "delete Machine spare", "{named}, {strategy}");
        }
    }
}

#[test]
fn cluster_api_is_not_pointed_at_a_spare_that_holds_data() {
    let mut cluster = Cluster::with_pool_of(2);
    cluster.surge(&["md-0"]);
    cluster.world.annotate(Kind::Machine, "md-0", &format!("{}backup", keys::GATE), "");
    cluster.node("spare", json!({"metadata": {"labels": {"host": "spare"}}}));
    cluster.plan();
    assert_eq!(cluster.world.first_to_go(), ["spare"]);
    volume(&mut cluster, local("host", "spare"));
    cluster.plan();
    assert_eq!(cluster.world.first_to_go(), ["md-0"]);
}

#[test]
fn a_paused_set_is_not_lowered_while_it_may_still_count_a_spare_that_has_left_it() {
    let mut cluster = Cluster::with_pool_of(2);
    cluster.surge(&["md-0"]);
    cluster.is_lost = true;
    let paused = json!({"type": "Paused", "status": "True", "lastTransitionTime": cluster.world.now});
    let metadata = json!({"annotations": {keys::capi::PAUSED: ""}});
    cluster.world.edit(Kind::MachineSet, "md", json!({"metadata": metadata, "status": {"conditions": [paused]}}));
    assert_eq!(cluster.run().last().unwrap(), "detach Machine spare");
    cluster.pass(30);
    assert_eq!(cluster.run()[0], "scale MachineSet md from 3 to 2");
}
