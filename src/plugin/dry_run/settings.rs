//! Each setting of a pool, and where it comes from.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use serde_json::{Value, json};

use crate::api::policy::RefreshPolicySpec;
use crate::api::quantity::show_duration;
use crate::plan::Settings;
use crate::policy::{Fields, PAUSED, Rules};
use crate::view::{Governing, Policy, Pool};

#[derive(Serialize)]
pub struct Setting {
    /// Its path in a policy's spec.
    name: String,
    /// As the policy has it. Null for a default that no value expresses.
    value: Value,
    /// Such as `FleetRefreshPolicy all`, or `default`.
    from: String,
    /// What else decides a default.
    #[serde(skip)]
    caveat: &'static str,
}

/// In the order of their names.
pub fn of(policies: Governing, pool: Pool, flags: &Settings) -> Vec<Setting> {
    const BY_FLAG: &str = ", unless the controller has a flag for it";
    let timeout = show_duration(flags.provision_timeout_for(Rules::standard(), Some(pool)));
    let constant = Fields::of(&json!(RefreshPolicySpec::default()));
    let mut defaults = BTreeMap::from([
        ("attempts", (json!(flags.attempts), BY_FLAG)),
        ("deadNode.alsoFence", (json!([]), "")),
        ("drain.soak", (Value::Null, ", which is longer in a cluster with load balancers")),
        ("maxMachineAge", (Value::Null, "")),
        (PAUSED, (json!(false), "")),
        ("provisionTimeout", (json!(timeout), BY_FLAG)),
        ("windows", (json!([]), "")),
    ]);
    defaults.extend(constant.paths().map(|path| (path, (json!(constant.get(path)), ""))));
    let setting = |(path, (default, caveat)): (&str, (Value, &'static str))| {
        let source = policies.source_of(path);
        Setting {
            name: path.to_owned(),
            value: source.and_then(|policy| policy.fields.get(path)).cloned().unwrap_or(default),
            from: source.map_or("default".to_owned(), Policy::title),
            caveat: if source.is_some() { "" } else { caveat },
        }
    };
    defaults.into_iter().map(setting).collect()
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, value, from, caveat } = self;
        write!(f, "{name:21} {:10} {from}{caveat}", in_words(value))
    }
}

fn in_words(value: &Value) -> String {
    match value {
        Value::Null => "none".to_owned(),
        Value::Array(items) if items.is_empty() => "none".to_owned(),
        Value::Array(items) => Vec::from_iter(items.iter().map(in_words)).join(", "),
        Value::Object(window) => {
            let part = |name: &str| window.get(name).and_then(Value::as_str);
            let [schedule, duration] = ["schedule", "duration"].map(|name| part(name).unwrap_or_default());
            format!("\"{schedule}\" for {duration} ({})", part("timeZone").unwrap_or("UTC"))
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::crds;
    use crate::view::{Kind, MachineDeployment};

    /// An object with the fields of the schema.
    fn outline(schema: &Value) -> Value {
        let Some(fields) = schema["properties"].as_object() else { return json!(true) };
        Value::Object(fields.iter().map(|(name, field)| (name.clone(), outline(field))).collect())
    }

    #[test]
    fn every_setting_of_the_schema_is_shown() {
        let crd = json!(crds::all().into_iter().find(|crd| crd.spec.names.kind == Kind::Policy.name()));
        let all = Fields::of(&outline(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"])["spec"]);
        let pool = MachineDeployment::default().into();
        let shown = of(Governing::default(), Pool::MachineDeployment(&pool), &Settings::default());
        assert_eq!(Vec::from_iter(shown.iter().map(|it| it.name.as_str())), Vec::from_iter(all.paths()));
    }
}
