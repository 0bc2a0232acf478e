//! What is looked at in a workload cluster, and what counts as proof there.

mod budgets;
mod cordon;
mod dead_node;
mod drain;
mod fit;
pub mod fixture;
mod moved;
mod new_node;
mod protected_pods;
mod together;
mod volumes;

use std::collections::BTreeSet;

use serde_json::json;

use self::fixture::{Cluster, named};
use crate::api::reason::Reason;
use crate::view::workload::{Volume, VolumeClaim};

#[test]
fn a_long_queue_is_inspected_at_its_head_and_its_blocked_machines_in_turns() {
    let mut cluster = Cluster::with_pool_of(100);
    (0..100).for_each(|index| cluster.world.flag(&format!("md-{index}")));
    let queue = cluster.world.settle("md").queue;
    let inspected = |cluster: &mut Cluster| Vec::from_iter(cluster.plan().watch.unwrap().focus.leaving.into_values());
    assert_eq!(inspected(&mut cluster), queue[..1]);

    for name in &queue[..40] {
        cluster.world.edit_record(name, |record| record.status.waiting_on = Some(Reason::LocalVolume.to_string()));
    }
    let mut seen = BTreeSet::new();
    for _ in 0..5 {
        let now = Vec::from_iter(cluster.first_watch_list().focus.leaving.into_values());
        assert!(now.len() == 9 && now.contains(&queue[40]), "{now:?}");
        seen.extend(now);
        cluster.pass(30);
    }
    assert_eq!(seen.len(), 41);
}

#[test]
fn findings_name_a_csi_disk_inside_the_node_and_budgets_that_overlap() {
    let mut cluster = Cluster::with_pool_of(2);
    cluster.pod("db", "md-0", json!({"spec": {"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]}}));
    for name in ["one", "two"] {
        cluster.budget(name, [2, 1, 2], json!({"spec": {"selector": {"matchLabels": null}}}));
    }
    let term = json!({"matchExpressions": [{"key": "lvm/node", "operator": "In", "values": ["node-md-0"]}]});
    let affinity = json!({"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}});
    cluster.put::<VolumeClaim>(named("data"), json!({"spec": {"volumeName": "disk"}}));
    cluster.put::<Volume>(json!({"metadata": {"name": "disk"}}), json!({"spec": affinity}));
    cluster.flag(&["md-0"]);
    assert_eq!(cluster.findings(), ["LocalVolume", "BudgetMayBlockDrain"]);
    let found = cluster.notes();
    assert!(found[0].message.contains("shop/data") && found[1].message.contains("shop/one, shop/two"), "{found:?}");
}
