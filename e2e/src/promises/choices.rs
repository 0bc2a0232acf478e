//! What users have chosen for a pool, in policies and records: its strategy and its budget.

use std::collections::HashMap;

use crate::api::{Change, Object, kinds::*};

#[derive(Default)]
pub(super) struct Choices {
    policies: HashMap<String, Object>,
    /// By Machine: the `spec.strategy` of its record.
    overrides: HashMap<String, String>,
}

impl Choices {
    pub fn observe(&mut self, Change { kind, object, gone }: &Change) {
        match (*kind, object.text("/spec/strategy")) {
            (REFRESH_POLICY, _) if *gone => drop(self.policies.remove(object.name())),
            (REFRESH_POLICY, _) => drop(self.policies.insert(object.name().to_owned(), object.clone())),
            (MACHINE_REFRESH, strategy) if !strategy.is_empty() => {
                self.overrides.insert(object.text("/spec/machineName").to_owned(), strategy.to_owned());
            }
            _ => {}
        }
    }

    /// The policies that may govern a pool. Only `matchLabels` rules one out.
    fn policies_of(&self, pool: &Object) -> impl Iterator<Item = &Object> {
        self.policies.values().filter(|policy| {
            let labels = policy["spec"]["machineDeploymentSelector"]["matchLabels"].as_object();
            labels.into_iter().flatten().all(|(key, value)| pool.label(key) == value.as_str())
        })
    }

    pub fn allow_delete_first(&self, pool: &Object, machine: &str) -> bool {
        match self.overrides.get(machine) {
            Some(strategy) => strategy == "DeleteFirst",
            None => self.policies_of(pool).any(|policy| policy["spec"]["strategy"] == "DeleteFirst"),
        }
    }

    pub fn rule_out_surge(&self, pool: &Object) -> bool {
        let is_other = |strategy: &str| ["Detach", "DeleteFirst"].contains(&strategy);
        let mut chosen = self.policies_of(pool).map(|policy| policy.text("/spec/strategy")).peekable();
        chosen.peek().is_some() && chosen.chain(self.overrides.values().map(String::as_str)).all(is_other)
    }

    /// How many Machines of the pool may be refreshed at once.
    pub fn budget(&self, pool: &Object) -> usize {
        let of_policy = |policy: &Object| match policy.text("/spec/budget/perPool").strip_suffix('%') {
            Some(percent) => (pool.count("/spec/replicas") * percent.parse().unwrap_or(0)).div_ceil(100),
            None if policy["spec"]["budget"]["perPool"].is_null() => 1,
            None => policy.count("/spec/budget/perPool"),
        };
        self.policies_of(pool).map(of_policy).max().unwrap_or(1)
    }
}
