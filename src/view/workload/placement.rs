//! The scheduler's hard rules about Nodes: selectors, required affinity and taints.

use serde::Deserialize;

use super::{Labels, Node, Taint};

/// The part of a pod's spec that says where it may run.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Placement {
    node_selector: Labels,
    affinity: Affinity,
    tolerations: Vec<Toleration>,
}

impl Placement {
    pub fn admits(&self, node: &Node) -> bool {
        self.node_selector.iter().all(|(key, value)| node.labels.get(key) == Some(value))
            && self.affinity.node_affinity.required.as_ref().is_none_or(|terms| terms.admit(node))
            && node.hard_taints().all(|taint| self.tolerations.iter().any(|toleration| toleration.covers(taint)))
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    node_affinity: NodeAffinity,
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

    /// Whether they admit this Node alone, by its name or its hostname.
    pub fn single_out(&self, node: &Node) -> bool {
        let hostname = node.labels.get("kubernetes.io/hostname");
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
