//! What is read for a [`Focus`]. Each answer can raise more questions: a pod leads to its claim, and that to its volume.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::view::workload::{Focus, Pod, Workload};

/// One list, as narrow as the API allows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Query {
    Node(String),
    AllNodes,
    PodsOn(String),
    PodsLike {
        namespace: String,
        selector: String,
    },
    BudgetsIn(String),
    AppsIn(String),
    StatefulSet {
        namespace: String,
        name: String,
    },
    DaemonSets,
    Claim {
        namespace: String,
        name: String,
    },
    Volume(String),
    /// The API cannot select volumes by their Node.
    AllVolumes,
    Attachments,
    Namespace(String),
    /// In the management cluster.
    DrainRules,
    /// In the management cluster.
    Machine(String),
}

impl Query {
    /// All that is wanted, given what has been read so far.
    pub fn all_for(focus: &Focus, seen: &Workload) -> BTreeSet<Self> {
        let mut queries = BTreeSet::new();
        for node in focus.leaving.keys().chain(&focus.others).chain(&focus.departing) {
            queries.extend([Self::Node(node.clone()), Self::PodsOn(node.clone())]);
        }
        for pod in focus.leaving.keys().chain(&focus.others).flat_map(|node| seen.pods_on(node)) {
            if pod.is_detached() {
                queries.insert(Self::AppsIn(pod.meta.namespace.clone()));
                queries.extend(Self::siblings_of(pod, seen));
            }
            queries.extend((pod.daemon_set.is_some() && !focus.leaving.is_empty()).then_some(Self::DaemonSets));
        }
        for (node, machine) in &focus.leaving {
            for pod in seen.pods_on(node).filter(|pod| pod.is_workload()) {
                Self::add_for_drain(pod, machine, seen, &mut queries);
            }
            if let Some(node) = seen.node(node).filter(|_| !focus.discards_data) {
                let is_in_doubt = seen.volumes.all().any(|volume| volume.claim.is_some() && volume.may_be_on(node));
                queries.insert(Self::AllVolumes);
                queries.extend(is_in_doubt.then_some(Self::AllNodes));
            }
        }
        queries.extend(focus.zones.then_some(Self::AllNodes));
        queries.extend(focus.attachments.then_some(Self::Attachments));
        queries
    }

    /// All pods of its Deployment or StatefulSet.
    fn siblings_of(pod: &Pod, seen: &Workload) -> Option<Self> {
        let selector = seen.controller_of(pod)?.selector.to_string();
        Some(Self::PodsLike { namespace: pod.meta.namespace.clone(), selector })
    }

    fn add_for_drain(pod: &Pod, machine: &str, seen: &Workload, queries: &mut BTreeSet<Self>) {
        let namespace = || pod.meta.namespace.clone();
        queries.extend([Self::DrainRules, Self::BudgetsIn(namespace())]);
        queries.extend(pod.membership.as_ref().map(|_| Self::AppsIn(namespace())));
        if seen.may_refuse_eviction(pod) {
            queries.extend(pod.stateful_set.clone().map(|name| Self::StatefulSet { namespace: namespace(), name }));
            queries.extend(Self::siblings_of(pod, seen));
        } else if seen.deployment_of(pod).is_some_and(|app| seen.may_depart_whole(app, &pod.node)) {
            queries.extend(Self::siblings_of(pod, seen));
        }
        queries.extend(pod.claims.iter().map(|name| Self::Claim { namespace: namespace(), name: name.clone() }));
        queries.extend(seen.claims_of(pod).filter_map(|claim| claim.volume.clone()).map(Self::Volume));
        queries.extend(seen.volumes_of(pod).any(|(_, volume)| volume.is_confined()).then_some(Self::AllNodes));
        for rule in seen.drain_rules.all() {
            queries.extend(rule.machines.ask_for_own_labels().then(|| Self::Machine(machine.to_owned())));
            queries.extend(rule.pods.ask_for_outer_labels().then(|| Self::Namespace(namespace())));
        }
    }

    pub fn is_for_management(&self) -> bool {
        matches!(self, Self::DrainRules | Self::Machine(_))
    }

    /// The rest hardly ever change, and are read again now and then instead.
    pub fn is_watched(&self) -> bool {
        !self.is_for_management()
            && !matches!(self, Self::StatefulSet { .. } | Self::Claim { .. } | Self::Volume(_) | Self::Namespace(_))
    }

    /// Whether a live read covers it. The lists of a whole cluster are left to their watches.
    pub fn is_read_live(&self) -> bool {
        *self == Self::DrainRules
            || (self.is_watched() && !matches!(self, Self::AllNodes | Self::AllVolumes | Self::DaemonSets))
    }

    /// Ends in `?` or `&`. `home` is the Cluster's namespace.
    pub fn path(&self, home: &str) -> String {
        let named = |collection: &str, name| format!("{collection}?fieldSelector=metadata.name%3D{}&", escaped(name));
        let capi = format!("/apis/cluster.x-k8s.io/v1beta2/namespaces/{home}");
        match self {
            Self::Node(name) => named("/api/v1/nodes", name),
            Self::AllNodes => "/api/v1/nodes?".to_owned(),
            Self::PodsOn(node) => format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{}&", escaped(node)),
            Self::PodsLike { namespace, selector } => {
                format!("/api/v1/namespaces/{}/pods?labelSelector={}&", escaped(namespace), escaped(selector))
            }
            Self::BudgetsIn(namespace) => {
                format!("/apis/policy/v1/namespaces/{}/poddisruptionbudgets?", escaped(namespace))
            }
            Self::AppsIn(namespace) => format!("/apis/apps/v1/namespaces/{}/deployments?", escaped(namespace)),
            Self::StatefulSet { namespace, name } => {
                named(&format!("/apis/apps/v1/namespaces/{}/statefulsets", escaped(namespace)), name)
            }
            Self::DaemonSets => "/apis/apps/v1/daemonsets?".to_owned(),
            Self::Claim { namespace, name } => {
                named(&format!("/api/v1/namespaces/{}/persistentvolumeclaims", escaped(namespace)), name)
            }
            Self::Volume(name) => named("/api/v1/persistentvolumes", name),
            Self::AllVolumes => "/api/v1/persistentvolumes?".to_owned(),
            Self::Attachments => "/apis/storage.k8s.io/v1/volumeattachments?".to_owned(),
            Self::Namespace(name) => named("/api/v1/namespaces", name),
            Self::DrainRules => format!("{capi}/machinedrainrules?"),
            Self::Machine(name) => named(&format!("{capi}/machines"), name),
        }
    }
}

/// Percent-encodes one part of a URL.
pub fn escaped(text: &str) -> String {
    text.bytes().fold(String::new(), |mut url, byte| {
        match byte {
            b'-' | b'.' | b'_' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => url.push(byte.into()),
            _ => drop(write!(url, "%{byte:02X}")),
        }
        url
    })
}
