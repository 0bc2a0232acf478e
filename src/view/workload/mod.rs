//! Views of a workload cluster: the few Nodes that a refresh is about, and what runs on them.

mod apps;
mod drain_rule;
mod node;
mod placement;
mod pod;
mod storage;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use serde::Deserialize;
use serde::de::IgnoredAny;

pub use self::apps::{App, Budget, DaemonSet};
pub use self::drain_rule::DrainRule;
pub use self::node::{Node, Taint};
pub use self::pod::Pod;
pub use self::storage::{Attachment, Volume, VolumeClaim};
use super::Meta;
use super::raw::Raw;

pub type Labels = BTreeMap<String, String>;

/// What a plan wants to know of a workload cluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Focus {
    /// The Nodes whose drain is in question, each with the name of its Machine.
    pub leaving: BTreeMap<String, String>,
    /// The Nodes of which the Node itself and its pods are enough.
    pub others: BTreeSet<String>,
    /// Whether volume attachments matter, as they do to a dead Node.
    pub attachments: bool,
    /// Whether the zone of every Node matters, as it does where Machines report none.
    pub zones: bool,
}

/// All that bears on a [`Focus`].
#[derive(Clone, Debug, Default)]
pub struct Workload {
    pub focus: Focus,
    pub nodes: Shelf<Node>,
    pub pods: Shelf<Pod>,
    pub budgets: Shelf<Budget>,
    pub apps: Shelf<App>,
    pub daemon_sets: Shelf<DaemonSet>,
    pub claims: Shelf<VolumeClaim>,
    pub volumes: Shelf<Volume>,
    pub attachments: Shelf<Attachment>,
    /// From the management cluster, in the order in which they apply.
    pub drain_rules: Shelf<DrainRule>,
    /// The labels of Machines, by namespace and name, and of the workload cluster's Namespaces, by name alone.
    pub labelled: Shelf<Labelled>,
    /// When it was last read from the API server itself, with no write of ours on its way.
    pub read_live_at: Option<Timestamp>,
    /// The error with which the last write was refused.
    pub setback: Option<String>,
}

/// Objects of one kind, by namespace and name.
#[derive(Clone, Debug)]
pub struct Shelf<V>(BTreeMap<(String, String), Arc<V>>);

impl<V> Default for Shelf<V> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<V> Shelf<V> {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&Arc<V>> {
        self.0.get(&(namespace.to_owned(), name.to_owned()))
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<V>> {
        self.0.values()
    }
}

macro_rules! items {
    ($($view:ident in $shelf:ident,)*) => {
        /// A view of any of these kinds.
        #[derive(Clone, Debug)]
        pub enum Item {
            $($view(Arc<$view>),)*
        }

        impl Item {
            pub fn meta(&self) -> &Meta {
                match self { $(Self::$view(view) => &view.meta,)* }
            }
        }

        impl Workload {
            /// Keeps the later of two versions.
            pub fn put(&mut self, item: &Item) {
                let key = (item.meta().namespace.clone(), item.meta().name.clone());
                match item {
                    $(Item::$view(view) => {
                        let kept = self.$shelf.0.entry(key).or_insert_with(|| view.clone());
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

items! {
    Node in nodes,
    Pod in pods,
    Budget in budgets,
    App in apps,
    DaemonSet in daemon_sets,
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

    pub fn app_of(&self, pod: &Pod) -> Option<&Arc<App>> {
        self.apps.get(&pod.meta.namespace, &pod.membership.as_ref()?.app)
    }

    pub fn claims_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a Arc<VolumeClaim>> {
        pod.claims.iter().filter_map(|name| self.claims.get(&pod.meta.namespace, name))
    }

    pub fn volumes_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = (&'a Arc<VolumeClaim>, &'a Arc<Volume>)> {
        self.claims_of(pod).filter_map(|claim| Some((claim, self.volumes.get("", claim.volume.as_ref()?)?)))
    }
}

/// An object of which only the labels are read.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Raw<IgnoredAny, IgnoredAny>")]
pub struct Labelled {
    pub meta: Meta,
    pub labels: Labels,
}

impl From<Raw<IgnoredAny, IgnoredAny>> for Labelled {
    fn from(Raw { metadata, .. }: Raw<IgnoredAny, IgnoredAny>) -> Self {
        Self { meta: metadata.meta(), labels: metadata.labels }
    }
}

/// Empty if there is none, or it cannot be read.
fn selector(typed: Option<LabelSelector>) -> Option<Selector> {
    Selector::try_from(typed?).ok()
}
