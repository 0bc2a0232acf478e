//! One policy for a fleet, and what scripts read.

mod many_namespaces;
mod policy;
mod scripts;

use bed::prelude::*;

async fn set_fleet_policy(api: &Api, name: &str, spec: Value) -> Result<Object> {
    api.apply("operator", json!({"kind": FLEET_POLICY.name, "metadata": {"name": name}, "spec": spec})).await
}
