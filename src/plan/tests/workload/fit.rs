//! Pods that are certain to fit on no Node that stays.

use serde_json::{Value, json};

use super::fixture::{Cases, Cluster};
use crate::api::keys::kubernetes::HOSTNAME;

const FITS: &str = "fits";

fn surged() -> Cluster {
    let mut cluster = Cluster::with_pool_of(2);
    cluster.surge(&["md-0"]);
    ["md-0", "md-1", "spare"].iter().for_each(|it| cluster.label_node(it, HOSTNAME, it));
    cluster.label_node("md-0", "disk", "fast");
    cluster
}

fn pod(cluster: &mut Cluster, spec: Value) {
    cluster.pod("app", "md-0", json!({"metadata": {"labels": {"app": "app"}}, "spec": spec}));
}

fn on_each_other_node(cluster: &mut Cluster, spec: Value) {
    for machine in ["md-1", "spare"] {
        cluster.pod(machine, machine, json!({"metadata": {"labels": {"app": "app"}}, "spec": spec}));
    }
    pod(cluster, spec);
}

fn need(cluster: &mut Cluster) -> String {
    let message = cluster.status().message.unwrap();
    match cluster.outcome().as_str() {
        "PodDoesNotFit" => message.rsplit("it needs ").next().unwrap().split(". ").next().unwrap().to_owned(),
        "EvictingPods" => FITS.to_owned(),
        _ => message,
    }
}

#[test]
fn a_misfit_is_named_with_what_it_needs() {
    let by_label = || json!({"nodeSelector": {"disk": "fast"}});
    let label_a_peer = |cluster: &mut Cluster| {
        pod(cluster, by_label());
        cluster.label_node("md-1", "disk", "fast");
    };
    fn gpus(cluster: &mut Cluster, offered: &str) {
        pod(cluster, json!({"containers": [{"resources": {"requests": {"nvidia.com/gpu": "8"}}}]}));
        cluster.node("spare", json!({"status": {"allocatable": {"nvidia.com/gpu": offered}}}));
    }
    let port = json!({"containers": [{"ports": [{"hostPort": 443}]}]});
    let apart = json!([{"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": "app"}}}]);
    let apart = json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}}});

    let cases = Cases(surged, need);
    cases.check("it needs nothing", |c| pod(c, json!({})), FITS);
    cases.check("a label that was set by hand", |c| pod(c, by_label()), r#"the label "disk=fast""#);
    cases.check("another Node has that label", label_a_peer, FITS);
    cases.check("too few GPUs", |c| gpus(c, "4"), r#"8 of "nvidia.com/gpu", where the Node has 4"#);
    cases.check("enough GPUs", |c| gpus(c, "8"), FITS);
    cases.check("a host port", |c| on_each_other_node(c, port), "the host port 443");
    let keeps_away = "to keep away from pod spare, by its anti-affinity";
    cases.check("anti-affinity", |c| on_each_other_node(c, apart), keeps_away);
    let names_its_node = |cluster: &mut Cluster| {
        cluster.web(&["md-0"], json!({}));
        cluster.web_pod("web-0", "md-0", json!({"spec": {"nodeSelector": {HOSTNAME: "md-0"}}}));
    };
    cases.check("it names its Node", names_its_node, "Pod shop/web-0 can run only on Node node-md-0, which it names");
}

#[test]
fn a_dry_run_warns_of_a_pod_that_fits_on_none_of_the_pools_other_nodes() {
    let mut cluster = Cluster::with_pool_of(2);
    cluster.label_node("md-0", "disk", "fast");
    pod(&mut cluster, json!({"nodeSelector": {"disk": "fast"}}));
    cluster.flag(&["md-0"]);
    assert_eq!(cluster.findings(), ["PodMayNotFit"]);
    cluster.label_node("md-1", "disk", "fast");
    assert_eq!(cluster.findings(), [""; 0]);
}
