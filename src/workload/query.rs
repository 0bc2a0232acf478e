//! What is read for a [`Focus`]. One list can call for more: a pod leads to its claim, and that to its volume.

use std::collections::{BTreeMap, BTreeSet};

use futures::stream::BoxStream;
use kube::Client;
use kube::core::Expression;
use kube::runtime::watcher::{self, Config, Event};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::runtime::watch::watch;
use crate::view::workload::{
    Attachment, DaemonSet, Deployment, DisruptionBudget, DrainRule, Focus, Item, Labelled, Node, Pod, Service,
    StatefulSet, Volume, VolumeClaim, Workload, split,
};

/// A namespace's name comes from the workload cluster, and must not be able to change the rest of a path.
const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');

/// One list, as narrow as the API allows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Query {
    Node(String),
    AllNodes,
    PodsOn(String),
    UnplacedPodsIn(String),
    PodsLike {
        namespace: String,
        selector: String,
    },
    BudgetsIn(String),
    DeploymentsIn(String),
    StatefulSetsIn(String),
    Services,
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
    /// The lists that the focus needs, to judge by the objects that have been read so far.
    pub fn all_for(focus: &Focus, seen: &Workload) -> BTreeSet<Self> {
        let mut queries = BTreeSet::new();
        let with_pods = || focus.leaving.keys().chain(&focus.others).chain(&focus.peers);
        queries.extend(with_pods().cloned().map(Self::PodsOn));
        queries
            .extend(focus.read_live().chain(focus.peers.iter().filter(|_| !focus.all_nodes)).cloned().map(Self::Node));
        for pod in with_pods().flat_map(|node| seen.pods_on(node)) {
            if pod.is_detached() {
                queries.insert(Self::DeploymentsIn(pod.meta.namespace.clone()));
                queries.extend(Self::siblings_of(pod, seen));
            }
            queries.extend((pod.daemon_set.is_some() && !focus.leaving.is_empty()).then_some(Self::DaemonSets));
        }
        for (node, machine) in &focus.leaving {
            for pod in seen.pods_on(node).filter(|pod| pod.is_workload()) {
                Self::add_for_drain(pod, machine, seen, &mut queries);
            }
            let daemons = seen.pods_on(node).filter(|pod| focus.unplaced_daemons && pod.daemon_set.is_some());
            queries.extend(daemons.map(|pod| Self::UnplacedPodsIn(pod.meta.namespace.clone())));
            if let Some(node) = seen.node(node).filter(|_| !focus.discards_data) {
                let is_in_doubt = seen.volumes.all().any(|volume| volume.claim.is_some() && volume.may_be_on(node));
                queries.insert(Self::AllVolumes);
                queries.extend(is_in_doubt.then_some(Self::AllNodes));
            }
        }
        Self::add_for_moves(focus, seen, &mut queries);
        queries.extend(focus.all_nodes.then_some(Self::AllNodes));
        queries.extend(focus.attachments.then_some(Self::Attachments));
        queries
    }

    /// All pods of the workloads that move, or have moved. A Node may have a hundred, so they share their lists.
    fn add_for_moves(focus: &Focus, seen: &Workload, queries: &mut BTreeSet<Self>) {
        let pods = seen.pods.all().filter(|pod| focus.has_siblings_of(pod));
        let drains = focus.leaving.keys().chain(&focus.others).filter_map(|node| seen.drain_on(node));
        let workloads = pods.flat_map(|pod| &pod.workload).chain(drains.flat_map(|drain| drain.workloads.keys()));
        let mut values = BTreeMap::<_, BTreeSet<String>>::new();
        for workload in BTreeSet::from_iter(workloads) {
            let (namespace, controller) = (split(workload).1.to_owned(), seen.controller(workload));
            queries.extend(Self::controllers_like(workload));
            let label = controller.into_iter().flat_map(|it| it.selector.clone()).find_map(|rule| match rule {
                Expression::Equal(key, value) => Some((key, value)),
                _ => None,
            });
            if let Some((key, value)) = label {
                values.entry((namespace, key)).or_default().insert(value);
            } else if seen.replicas_of(workload) != Some(0) {
                let selector = controller.map(|it| it.selector.to_string()).unwrap_or_default();
                queries.insert(Self::PodsLike { namespace, selector });
            }
        }
        for ((namespace, key), values) in values {
            queries.insert(Self::PodsLike { namespace, selector: Expression::In(key, values).to_string() });
        }
        queries.extend((!focus.draining.is_empty()).then_some(Self::Services));
    }

    fn controllers_like(workload: &str) -> Option<Self> {
        match split(workload) {
            ("Deployment", namespace, _) => Some(Self::DeploymentsIn(namespace.to_owned())),
            ("StatefulSet", namespace, _) => Some(Self::StatefulSetsIn(namespace.to_owned())),
            _ => None,
        }
    }

    /// All pods of its Deployment or StatefulSet, unless they are read with those of other workloads.
    fn siblings_of(pod: &Pod, seen: &Workload) -> Option<Self> {
        let selector = seen.controller_of(pod).filter(|_| !seen.focus.has_siblings_of(pod))?.selector.to_string();
        Some(Self::PodsLike { namespace: pod.meta.namespace.clone(), selector })
    }

    fn add_for_drain(pod: &Pod, machine: &str, seen: &Workload, queries: &mut BTreeSet<Self>) {
        let namespace = || pod.meta.namespace.clone();
        queries.extend([Self::DrainRules, Self::BudgetsIn(namespace())]);
        queries.extend(pod.workload.as_deref().and_then(Self::controllers_like));
        queries.extend(pod.membership.as_ref().map(|_| Self::Services));
        queries.extend(Self::siblings_of(pod, seen).filter(|_| seen.may_refuse_eviction(pod)));
        queries.extend(pod.claims.iter().map(|name| Self::Claim { namespace: namespace(), name: name.clone() }));
        queries.extend(seen.claims_of(pod).filter_map(|claim| claim.volume.clone()).map(Self::Volume));
        queries.extend(seen.volumes_of(pod).any(|(_, volume)| volume.is_confined()).then_some(Self::AllNodes));
        for rule in seen.drain_rules.all() {
            queries.extend(rule.machines.ask_for_own_labels().then(|| Self::Machine(machine.to_owned())));
            queries.extend(rule.pods.ask_for_outer_labels().then(|| Self::Namespace(namespace())));
        }
    }

    /// The path of its API and the plural name of its kind, if a workload cluster may lack that, as a virtual one does.
    pub fn optional_kind(&self) -> Option<(&'static str, &'static str)> {
        let (core, apps) = ("/api/v1", "/apis/apps/v1");
        Some(match self {
            Self::BudgetsIn(_) => ("/apis/policy/v1", "poddisruptionbudgets"),
            Self::DeploymentsIn(_) => (apps, "deployments"),
            Self::StatefulSetsIn(_) => (apps, "statefulsets"),
            Self::Services => (core, "services"),
            Self::DaemonSets => (apps, "daemonsets"),
            Self::Claim { .. } => (core, "persistentvolumeclaims"),
            Self::Volume(_) | Self::AllVolumes => (core, "persistentvolumes"),
            Self::Attachments => ("/apis/storage.k8s.io/v1", "volumeattachments"),
            // Without Nodes and pods it is not the cluster that we look for.
            Self::Node(_) | Self::AllNodes | Self::PodsOn(_) | Self::PodsLike { .. } => return None,
            Self::UnplacedPodsIn(_) | Self::Namespace(_) | Self::DrainRules | Self::Machine(_) => return None,
        })
    }

    pub fn is_for_management(&self) -> bool {
        matches!(self, Self::DrainRules | Self::Machine(_))
    }

    /// Whether a watch keeps it current. The others hardly ever change, and are listed again at each resync.
    pub fn is_watched(&self) -> bool {
        !self.is_for_management() && !matches!(self, Self::Claim { .. } | Self::Volume(_) | Self::Namespace(_))
    }

    /// Whether it is listed again before a step that needs current facts. Lists of a whole cluster are too large for that.
    pub fn is_read_live(&self, focus: &Focus) -> bool {
        match self {
            Self::Node(node) | Self::PodsOn(node) => focus.read_live().any(|it| it == node),
            Self::AllNodes | Self::AllVolumes | Self::DaemonSets | Self::Services | Self::UnplacedPodsIn(_) => false,
            Self::DrainRules => true,
            _ => self.is_watched(),
        }
    }

    /// Its list, and then its watch. `home` is the Cluster's namespace.
    pub fn watch(&self, client: &Client, home: &str) -> BoxStream<'static, watcher::Result<Event<Item>>> {
        // The watch is renewed after 240 s, in case its connection has died unnoticed.
        let all = Config::default().timeout(240).page_size(100);
        // Volumes and Services are many and small. A pod or a Node can be a hundred times as large.
        let all_small = all.clone().page_size(500);
        let named = |name| all.clone().fields(&format!("metadata.name={name}"));
        let path = |api, namespace, plural| {
            format!("/{api}/namespaces/{}/{plural}", utf8_percent_encode(namespace, ESCAPED_IN_PATH))
        };
        let (core, apps, capi) = ("api/v1", "apis/apps/v1", "apis/cluster.x-k8s.io/v1beta2");
        match self {
            Self::Node(name) => watch::<Node, _>(client, "/api/v1/nodes", named(name)),
            Self::AllNodes => watch::<Node, _>(client, "/api/v1/nodes", all),
            Self::PodsOn(node) => watch::<Pod, _>(client, "/api/v1/pods", all.fields(&format!("spec.nodeName={node}"))),
            Self::UnplacedPodsIn(namespace) => {
                watch::<Pod, _>(client, &path(core, namespace, "pods"), all.fields("spec.nodeName="))
            }
            Self::PodsLike { namespace, selector } => {
                watch::<Pod, _>(client, &path(core, namespace, "pods"), all.labels(selector))
            }
            Self::BudgetsIn(namespace) => {
                watch::<DisruptionBudget, _>(client, &path("apis/policy/v1", namespace, "poddisruptionbudgets"), all)
            }
            Self::DeploymentsIn(namespace) => {
                watch::<Deployment, _>(client, &path(apps, namespace, "deployments"), all)
            }
            Self::StatefulSetsIn(namespace) => {
                watch::<StatefulSet, _>(client, &path(apps, namespace, "statefulsets"), all)
            }
            Self::Services => watch::<Service, _>(client, "/api/v1/services", all_small),
            Self::DaemonSets => watch::<DaemonSet, _>(client, "/apis/apps/v1/daemonsets", all),
            Self::Claim { namespace, name } => {
                watch::<VolumeClaim, _>(client, &path(core, namespace, "persistentvolumeclaims"), named(name))
            }
            Self::Volume(name) => watch::<Volume, _>(client, "/api/v1/persistentvolumes", named(name)),
            Self::AllVolumes => watch::<Volume, _>(client, "/api/v1/persistentvolumes", all_small),
            Self::Attachments => watch::<Attachment, _>(client, "/apis/storage.k8s.io/v1/volumeattachments", all_small),
            Self::Namespace(name) => watch::<Labelled, _>(client, "/api/v1/namespaces", named(name)),
            Self::DrainRules => watch::<DrainRule, _>(client, &path(capi, home, "machinedrainrules"), all),
            Self::Machine(name) => watch::<Labelled, _>(client, &path(capi, home, "machines"), named(name)),
        }
    }
}
