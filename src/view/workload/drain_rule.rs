use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Labels, selector};
use crate::view::Meta;
use crate::view::raw::Raw;

/// A MachineDrainRule.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Raw<Spec, IgnoredAny>")]
pub struct DrainRule {
    pub meta: Meta,
    pub evicts: bool,
    /// Machines, within Clusters.
    pub machines: Choices,
    /// Pods, within Namespaces.
    pub pods: Choices,
}

/// Pairs of selectors, for an object and for what it is in. One pair must match, unless there is none.
#[derive(Clone, Debug)]
pub struct Choices(Vec<(Selector, Selector)>);

impl Choices {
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

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    drain: Drain,
    machines: Vec<Choice>,
    pods: Vec<Choice>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Drain {
    behavior: String,
}

#[derive(Deserialize)]
struct Choice {
    selector: Option<LabelSelector>,
    #[serde(rename = "clusterSelector", alias = "namespaceSelector")]
    within: Option<LabelSelector>,
}

impl From<Raw<Spec, IgnoredAny>> for DrainRule {
    fn from(Raw { metadata, spec, .. }: Raw<Spec, IgnoredAny>) -> Self {
        let pair = |c: Choice| (selector(c.selector).unwrap_or_default(), selector(c.within).unwrap_or_default());
        Self {
            meta: metadata.meta(),
            evicts: !matches!(spec.drain.behavior.as_str(), "Skip" | "WaitCompleted"),
            machines: Choices(spec.machines.into_iter().map(pair).collect()),
            pods: Choices(spec.pods.into_iter().map(pair).collect()),
        }
    }
}
