//! Views of a workload cluster: the few Nodes that a refresh is about, and what runs on them.

mod apps;
mod drain_rule;
mod node;
mod placement;
mod pod;
mod resources;
mod storage;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::Value;
use smart_default::SmartDefault;

pub use self::apps::{DaemonSet, Deployment, DisruptionBudget, Service, StatefulSet};
pub use self::drain_rule::{Behavior, DrainRule};
pub use self::node::{Lifecycle, Node, Taint};
#[cfg(test)]
pub use self::pod::{Membership, Protection};
pub use self::pod::{Pod, Trouble};
pub use self::storage::{Attachment, Volume, VolumeClaim};
use super::Meta;
use super::raw::{Raw, read};
use crate::api::drain::NodeDrain;

pub type Labels = BTreeMap<String, String>;

/// What a plan wants to know of a workload cluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Focus {
    /// The Nodes that the plan may drain, each with the name of its Machine.
    pub leaving: BTreeMap<String, String>,
    /// Those of them that we drain ourselves.
    pub draining: BTreeSet<String>,
    /// More Nodes to read with their pods, such as those of spares. Budgets and volumes are not read for these.
    pub others: BTreeSet<String>,
    /// The Nodes that a new one is compared with. They are only watched, and never read live.
    pub peers: BTreeSet<String>,
    /// The Nodes of any pool that are being replaced or deleted at the same time. They are read for our marks.
    pub departing: BTreeSet<String>,
    /// Whether the policy gives up local data, so that volumes which no pod uses do not matter.
    pub discards_data: bool,
    /// Whether volume attachments matter, as they do to a dead Node.
    pub attachments: bool,
    /// Whether every Node matters, as where Machines report no zone, or a pod does not fit on the new Node.
    pub all_nodes: bool,
    /// Whether the DaemonSet pods that have no Node matter, since a new Node is slow to get its own.
    pub unplaced_daemons: bool,
}

impl Focus {
    /// Whether the Node is read for its own sake, and not only beside another.
    pub fn has_own(&self, node: &str) -> bool {
        self.others.contains(node) || self.leaving.contains_key(node)
    }

    /// Whether all pods of this one's workload are read: to follow its move, or to tell whether it is a sole replica.
    pub fn has_siblings_of(&self, pod: &Pod) -> bool {
        let may_be_sole = self.leaving.contains_key(&pod.node) && pod.membership.is_some() && pod.ready.is_true();
        pod.is_workload() && !pod.ends && (self.draining.contains(&pod.node) || may_be_sole)
    }

    /// The Nodes that a live read covers.
    pub fn read_live(&self) -> impl Iterator<Item = &String> {
        self.leaving.keys().chain(&self.others).chain(&self.departing)
    }
}

/// The objects that have been read for a [`Focus`].
#[derive(Clone, Debug, Default)]
pub struct Workload {
    pub focus: Focus,
    pub nodes: ByName<Node>,
    pub pods: ByName<Pod>,
    pub budgets: ByName<DisruptionBudget>,
    pub deployments: ByName<Deployment>,
    pub stateful_sets: ByName<StatefulSet>,
    pub daemon_sets: ByName<DaemonSet>,
    pub services: ByName<Service>,
    pub claims: ByName<VolumeClaim>,
    pub volumes: ByName<Volume>,
    pub attachments: ByName<Attachment>,
    /// From the management cluster, in the order in which they apply.
    pub drain_rules: ByName<DrainRule>,
    /// The labels of Machines, by namespace and name, and of the workload cluster's Namespaces, by name alone.
    pub labelled: ByName<Labelled>,
    /// The plural names of the kinds that were asked for, and that its API does not have.
    pub not_served: BTreeSet<&'static str>,
    /// When it was last read from the API server itself, with no write of ours on its way.
    pub read_live_at: Option<Timestamp>,
    /// The error with which the last write was refused, other than an eviction.
    pub last_error: Option<String>,
    /// The error with which the last eviction was refused.
    pub eviction_error: Option<String>,
}

/// Objects of one kind, by namespace and name.
#[derive(Clone, Debug, SmartDefault)]
pub struct ByName<V>(BTreeMap<String, Arc<V>>);

/// Sorts as the pair would. Comparing the empty namespaces of Nodes on their own is many times slower on some CPUs.
fn key(namespace: &str, name: &str) -> String {
    [namespace, "\0", name].concat()
}

impl<V> ByName<V> {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&Arc<V>> {
        self.0.get(&key(namespace, name))
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<V>> {
        self.0.values()
    }
}

macro_rules! items {
    ($($view:ident in $field:ident,)*) => {
        /// A view of any of these kinds.
        #[derive(Clone, Debug)]
        pub enum Item {
            $($view(Arc<$view>),)*
        }

        impl Item {
            pub fn meta(&self) -> &Meta {
                match self { $(Self::$view(view) => &view.meta,)* }
            }

            /// Tells it from the others of its kind.
            pub fn key(&self) -> String {
                key(&self.meta().namespace, &self.meta().name)
            }
        }

        impl Workload {
            /// Keeps the later of two versions.
            pub fn put(&mut self, item: &Item) {
                match item {
                    $(Item::$view(view) => {
                        let kept = self.$field.0.entry(item.key()).or_insert_with(|| view.clone());
                        if kept.meta.version < view.meta.version {
                            *kept = view.clone();
                        }
                    })*
                }
            }
        }

        $(impl From<$view> for Item {
            fn from(view: $view) -> Self {
                Self::$view(Arc::new(view))
            }
        })*
    };
}

impl AsRef<Meta> for Item {
    fn as_ref(&self) -> &Meta {
        self.meta()
    }
}

items! {
    Node in nodes,
    Pod in pods,
    DisruptionBudget in budgets,
    Deployment in deployments,
    StatefulSet in stateful_sets,
    DaemonSet in daemon_sets,
    Service in services,
    VolumeClaim in claims,
    Volume in volumes,
    Attachment in attachments,
    DrainRule in drain_rules,
    Labelled in labelled,
}

impl Workload {
    pub fn node(&self, name: &str) -> Option<&Arc<Node>> {
        self.nodes.get("", name)
    }

    pub fn pods_on<'a>(&'a self, node: &'a str) -> impl Iterator<Item = &'a Arc<Pod>> {
        self.pods.all().filter(move |pod| pod.node == node)
    }

    pub fn deployment_of(&self, pod: &Pod) -> Option<&Arc<Deployment>> {
        self.deployments.get(&pod.meta.namespace, &pod.membership.as_ref()?.deployment)
    }

    /// The Deployment or StatefulSet that a pod belongs to.
    pub fn controller_of(&self, pod: &Pod) -> Option<Controller<'_>> {
        self.controller(pod.workload.as_ref()?)
    }

    /// `None` if it is of another kind, or is gone.
    pub fn controller(&self, workload: &str) -> Option<Controller<'_>> {
        let (meta, has_owner, selector, replicas) = match split(workload) {
            ("Deployment", namespace, name) => {
                self.deployments.get(namespace, name).map(|it| (&it.meta, it.has_owner, &it.selector, it.replicas))?
            }
            ("StatefulSet", namespace, name) => {
                self.stateful_sets.get(namespace, name).map(|it| (&it.meta, it.has_owner, &it.selector, it.replicas))?
            }
            _ => return None,
        };
        Some(Controller { meta, has_owner, selector: selector.as_ref()?, replicas })
    }

    /// How many pods it wants now. `None` for a kind that we do not read.
    pub fn replicas_of(&self, workload: &str) -> Option<usize> {
        let replicas = || self.controller(workload).filter(|it| !it.meta.deleting).map_or(0, |it| it.replicas);
        matches!(split(workload).0, "Deployment" | "StatefulSet").then(replicas)
    }

    /// The pods that have been read, by [`Pod::workload`].
    pub fn pods_by_workload(&self) -> BTreeMap<&str, Vec<&Arc<Pod>>> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (workload, pod) in self.pods.all().filter_map(|pod| Some((pod.workload.as_deref()?, pod))) {
            all.entry(workload).or_default().push(pod);
        }
        all
    }

    /// The drain on a Node whose workloads have been read for it.
    pub fn drain_on(&self, node: &str) -> Option<&NodeDrain> {
        self.node(node)?.drain.as_ref().filter(|_| self.focus.has_own(node))
    }

    /// Those of its pods that have been read.
    pub fn pods_of<'a>(&'a self, controller: Controller<'a>) -> impl Iterator<Item = &'a Arc<Pod>> {
        let selected = self.pods.all().filter(move |pod| controller.selector.matches(&pod.labels));
        selected.filter(move |pod| self.controller_of(pod).is_some_and(|its| its.meta == controller.meta))
    }

    pub fn budgets_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a Arc<DisruptionBudget>> {
        self.budgets.all().filter(move |budget| budget.covers(pod))
    }

    /// Whether the eviction API may refuse this pod. If so, all pods of its controller are read.
    pub fn may_refuse_eviction(&self, pod: &Pod) -> bool {
        self.budgets_of(pod).enumerate().any(|(index, budget)| index > 0 || budget.allows == 0)
    }

    pub fn claims_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a Arc<VolumeClaim>> {
        pod.claims.iter().filter_map(|name| self.claims.get(&pod.meta.namespace, name))
    }

    pub fn volumes_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = (&'a Arc<VolumeClaim>, &'a Arc<Volume>)> {
        self.claims_of(pod).filter_map(|claim| Some((claim, self.volumes.get("", claim.volume.as_ref()?)?)))
    }
}

/// What Deployments and StatefulSets have in common.
#[derive(Clone, Copy)]
pub struct Controller<'a> {
    pub meta: &'a Meta,
    pub has_owner: bool,
    pub selector: &'a Selector,
    pub replicas: usize,
}

/// The kind, the namespace and the name in a [`Pod::workload`].
pub fn split(workload: &str) -> (&str, &str, &str) {
    let (kind, rest) = workload.split_once(' ').unwrap_or_default();
    let (namespace, name) = rest.split_once('/').unwrap_or_default();
    (kind, namespace, name)
}

/// An object of which only the labels are read.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Raw")]
pub struct Labelled {
    pub meta: Meta,
    pub labels: Labels,
}

impl From<Raw> for Labelled {
    fn from(Raw { metadata, .. }: Raw) -> Self {
        Self { meta: metadata.meta(), labels: metadata.labels }
    }
}

/// `None` if there is none, or it cannot be read.
fn selector(field: &Value) -> Option<Selector> {
    Selector::try_from(read::<Option<LabelSelector>>(field)?).ok()
}
