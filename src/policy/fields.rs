//! The settings that a policy has written down, and how one policy's are laid over another's.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Rules;
use crate::api::policy::RefreshPolicySpec;

/// These say which pools a policy governs, and not how.
const SELECTING: [&str; 4] = ["clusterSelector", "machineDeploymentSelector", "namespaces", "priority"];
pub const PAUSED: &str = "paused";

/// Each value by its path in the spec, such as `drain.podTimeout`. A list is one value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fields(BTreeMap<String, Value>);

impl Fields {
    /// `paused: false` sets nothing, so that no policy lifts the pause of another.
    pub fn of(spec: &Value) -> Self {
        let mut fields = Self::default();
        for (name, value) in spec.as_object().into_iter().flatten() {
            if !SELECTING.contains(&name.as_str()) && (name != PAUSED || *value == true) {
                fields.add(name.clone(), value);
            }
        }
        fields
    }

    fn add(&mut self, path: String, value: &Value) {
        match value {
            Value::Null => {}
            Value::Object(inner) => inner.iter().for_each(|(name, value)| self.add(format!("{path}.{name}"), value)),
            _ => drop(self.0.insert(path, value.clone())),
        }
    }

    pub fn get(&self, path: &str) -> Option<&Value> {
        self.0.get(path)
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The rules that take each setting from these fields, else from `others`, else the default.
    pub fn over(&self, others: &Self) -> Result<Rules, String> {
        let mut spec = json!({});
        for (path, value) in others.0.iter().chain(&self.0) {
            let place = path.split('.').try_fold(&mut spec, |object, name| {
                Some(object.as_object_mut()?.entry(name).or_insert_with(|| json!({})))
            });
            *place.ok_or_else(|| format!("spec.{path}: the two policies give it different types"))? = value.clone();
        }
        Rules::of(&RefreshPolicySpec::deserialize(spec).map_err(|error| format!("spec: {error}"))?)
    }
}
