//! The CRDs of the simulated provider and remediators. They accept any fields.

use serde_json::{Value, json};

use crate::api::kinds::*;

pub(crate) fn crds() -> Vec<Value> {
    ALL_KINDS.iter().filter(|kind| kind.name.starts_with("Sim")).map(|&kind| crd(kind)).collect()
}

pub(crate) fn remediator_crds() -> Vec<Value> {
    [METAL3_REMEDIATION, METAL3_TEMPLATE, HETZNER_REMEDIATION, HETZNER_TEMPLATE].map(crd).into()
}

fn crd(kind: Kind) -> Value {
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{}.{}", kind.plural, kind.group()),
            "labels": {"cluster.x-k8s.io/v1beta2": kind.version(), "clusterctl.cluster.x-k8s.io": ""},
        },
        "spec": {
            "group": kind.group(),
            "scope": "Namespaced",
            "names": {"kind": kind.name, "plural": kind.plural},
            "versions": [{
                "name": kind.version(), "served": true, "storage": true, "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": anything, "status": anything}}},
            }],
        },
    })
}
