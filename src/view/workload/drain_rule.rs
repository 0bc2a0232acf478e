use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::Value;

use super::{Labels, selector};
use crate::view::Meta;
use crate::view::raw::{Raw, elements, read};

/// A MachineDrainRule.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Raw")]
pub struct DrainRule {
    pub meta: Meta,
    pub behavior: Behavior,
    /// Machines, within Clusters.
    pub machines: SelectorPairs,
    /// Pods, within Namespaces.
    pub pods: SelectorPairs,
}

/// What a drain does with a pod.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Behavior {
    /// In this order: it waits until all pods with a lower one are gone.
    Evict(i32),
    /// Waits until the pod is gone, as for one with the order 0.
    WaitCompleted,
    Skip,
}

impl Behavior {
    /// `None` if the pod is not waited for.
    pub fn order(self) -> Option<i32> {
        match self {
            Self::Evict(order) => Some(order),
            Self::WaitCompleted => Some(0),
            Self::Skip => None,
        }
    }
}

/// Pairs of selectors, for an object and for what it is in. One pair must match, unless there is none.
#[derive(Clone, Debug)]
pub struct SelectorPairs(Vec<(Selector, Selector)>);

impl SelectorPairs {
    fn of(pairs: &Value, outer: &str) -> Self {
        let or_all = |field| selector(field).unwrap_or_default();
        Self(elements(pairs).map(|pair| (or_all(&pair["selector"]), or_all(&pair[outer]))).collect())
    }

    pub fn include(&self, own: &Labels, within: &Labels) -> bool {
        self.0.is_empty() || self.0.iter().any(|(inner, outer)| inner.matches(own) && outer.matches(within))
    }

    pub fn ask_for_own_labels(&self) -> bool {
        self.0.iter().any(|(inner, _)| !inner.selects_all())
    }

    pub fn ask_for_outer_labels(&self) -> bool {
        self.0.iter().any(|(_, outer)| !outer.selects_all())
    }
}

impl From<Raw> for DrainRule {
    fn from(Raw { metadata, spec, .. }: Raw) -> Self {
        Self {
            meta: metadata.meta(),
            behavior: match spec["drain"]["behavior"].as_str() {
                Some("Skip") => Behavior::Skip,
                Some("WaitCompleted") => Behavior::WaitCompleted,
                _ => Behavior::Evict(read(&spec["drain"]["order"])),
            },
            machines: SelectorPairs::of(&spec["machines"], "clusterSelector"),
            pods: SelectorPairs::of(&spec["pods"], "namespaceSelector"),
        }
    }
}
