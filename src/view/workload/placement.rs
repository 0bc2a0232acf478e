//! The scheduler's hard rules: selectors, required affinity, taints and spread.

use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Labels, Node, Pod, Taint, selector};
use crate::api::keys::kubernetes;
use crate::text::quoted;
use crate::view::raw::{elements, read};

/// The part of a pod's spec that says where it may run.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Placement {
    node_selector: Labels,
    affinity: Affinity,
    tolerations: Vec<Toleration>,
    topology_spread_constraints: Vec<Spread>,
}

impl Placement {
    pub fn admits(&self, node: &Node) -> bool {
        self.unmet_on(node).is_none()
    }

    /// What the pod needs, and the Node does not offer. It follows "it needs".
    pub fn unmet_on(&self, node: &Node) -> Option<String> {
        if let Some((key, value)) = self.node_selector.iter().find(|(key, value)| node.labels.get(*key) != Some(value))
        {
            return Some(format!("the label {}", quoted(&format!("{key}={value}"))));
        }
        if let Some(terms) = self.affinity.node_affinity.required.as_ref().filter(|terms| !terms.admit(node)) {
            return Some(format!("{} to match its node affinity", quoted(terms.first_unmet_on(node))));
        }
        let taint = node.hard_taints().find(|taint| !self.tolerates(taint))?;
        Some(format!("a Node without the taint {}", quoted(&taint.key)))
    }

    /// Whether it names this Node as the only one.
    pub fn singles_out(&self, node: &Node) -> bool {
        self.node_selector.contains_key(kubernetes::HOSTNAME)
            || self.affinity.node_affinity.required.as_ref().is_some_and(|terms| terms.single_out(node))
    }

    pub fn ignores_a_cordon(&self) -> bool {
        self.tolerates(&Taint {
            key: kubernetes::UNSCHEDULABLE.into(),
            effect: "NoSchedule".into(),
            ..Taint::default()
        })
    }

    /// Whether it must run near other pods.
    pub fn follows_pods(&self) -> bool {
        !self.affinity.pod_affinity.required.is_empty()
    }

    pub fn anti_affinity(&self) -> &[Avoidance] {
        &self.affinity.pod_anti_affinity.required
    }

    /// The topology key and the `maxSkew` of each hard constraint in which a cordoned Node still counts.
    pub fn hard_spreads(&self) -> impl Iterator<Item = (&str, usize)> {
        let hard = self.topology_spread_constraints.iter().filter(|it| it.when_unsatisfiable == "DoNotSchedule");
        hard.filter(|it| it.node_taints_policy != "Honor").map(|it| (it.topology_key.as_str(), it.max_skew))
    }

    fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|toleration| toleration.covers(taint))
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spread {
    topology_key: String,
    max_skew: usize,
    when_unsatisfiable: String,
    node_taints_policy: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    node_affinity: NodeAffinity,
    pod_affinity: PodTerms<IgnoredAny>,
    pod_anti_affinity: PodTerms<Avoidance>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct PodTerms<Term: Default> {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Vec<Term>,
}

/// A term of a required anti-affinity.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Value")]
pub struct Avoidance {
    pub topology_key: String,
    /// `None` also if the term selects namespaces by labels, which we do not read.
    selector: Option<Selector>,
    namespaces: Vec<String>,
}

impl From<Value> for Avoidance {
    fn from(term: Value) -> Self {
        Self {
            topology_key: read(&term["topologyKey"]),
            selector: selector(&term["labelSelector"]).filter(|_| term["namespaceSelector"].is_null()),
            namespaces: elements(&term["namespaces"]).map(read).collect(),
        }
    }
}

impl Avoidance {
    /// Whether `pod`, which has this term, must keep away from `other`.
    pub fn keeps_apart(&self, pod: &Pod, other: &Pod) -> bool {
        let is_in_reach = match &self.namespaces[..] {
            [] => pod.meta.namespace == other.meta.namespace,
            listed => listed.contains(&other.meta.namespace),
        };
        is_in_reach && self.selector.as_ref().is_some_and(|selector| selector.matches(&other.labels))
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct NodeAffinity {
    /// A pod has the long name, and a volume the short one.
    #[serde(alias = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<Terms>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Terms {
    node_selector_terms: Vec<Term>,
}

impl Terms {
    pub fn admit(&self, node: &Node) -> bool {
        self.node_selector_terms.iter().any(|term| {
            term.requirements().next().is_some()
                && term.match_expressions.iter().all(|rule| rule.holds_for(node.labels.get(&rule.key)))
                && term.match_fields.iter().all(|rule| rule.holds_for(Some(&node.meta.name)))
        })
    }

    fn first_unmet_on(&self, node: &Node) -> &str {
        let mut rules = self.node_selector_terms.iter().flat_map(Term::requirements);
        rules.find(|rule| !rule.holds_for(node.labels.get(&rule.key))).map_or("", |rule| &rule.key)
    }

    /// Whether they admit this Node alone, by its name or its hostname.
    pub fn single_out(&self, node: &Node) -> bool {
        let hostname = node.labels.get(kubernetes::HOSTNAME);
        let names_it = |rule: &Requirement| {
            let is_its_name = |value: &String| value == node.name() || Some(value) == hostname;
            rule.operator == "In" && !rule.values.is_empty() && rule.values.iter().all(is_its_name)
        };
        !self.node_selector_terms.is_empty()
            && self.node_selector_terms.iter().all(|term| term.requirements().any(names_it))
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Term {
    match_expressions: Vec<Requirement>,
    match_fields: Vec<Requirement>,
}

impl Term {
    fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.match_expressions.iter().chain(&self.match_fields)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Requirement {
    key: String,
    operator: String,
    values: Vec<String>,
}

impl Requirement {
    fn holds_for(&self, value: Option<&String>) -> bool {
        let is_listed = value.is_some_and(|value| self.values.contains(value));
        let numbers = || Some((value?.parse::<i64>().ok()?, self.values.first()?.parse::<i64>().ok()?));
        match self.operator.as_str() {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            "Gt" => numbers().is_some_and(|(have, bound)| have > bound),
            "Lt" => numbers().is_some_and(|(have, bound)| have < bound),
            _ => false,
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Toleration {
    key: String,
    operator: String,
    value: String,
    effect: String,
}

impl Toleration {
    fn covers(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && (self.operator == "Exists" || self.value == taint.value)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn admits(spec: Value) -> bool {
        let node = json!({
            "metadata": {"name": "n", "labels": {"zone": "a", "cores": "8"}},
            "spec": {"taints": [
                {"key": "gpu", "value": "yes", "effect": "NoSchedule"}, {"key": "old", "effect": "PreferNoSchedule"},
            ]},
        });
        serde_json::from_value::<Placement>(spec).unwrap().admits(&serde_json::from_value(node).unwrap())
    }

    #[test]
    fn a_hard_taint_needs_a_toleration() {
        assert!(!admits(json!({})));
        assert!(!admits(json!({"tolerations": [{"key": "gpu", "value": "no"}]})));
        assert!(admits(json!({"tolerations": [{"key": "gpu", "value": "yes"}]})));
    }

    #[test]
    fn one_term_must_hold_in_full() {
        let requiring = |terms: Value| {
            let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
            admits(json!({"tolerations": [{"operator": "Exists"}], "affinity": {"nodeAffinity": required}}))
        };
        let elsewhere = json!({"key": "zone", "operator": "NotIn", "values": ["a"]});
        let large = json!({"key": "cores", "operator": "Gt", "values": ["4"]});
        assert!(requiring(json!([{"matchExpressions": [elsewhere]}, {"matchExpressions": [large]}])));
        assert!(!requiring(json!([{"matchExpressions": [elsewhere, large]}])));
        assert!(!requiring(json!([{}])));
    }
}
