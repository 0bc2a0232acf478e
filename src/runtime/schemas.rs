//! The schemas that the API server has for our kinds. Anyone may read them from its OpenAPI document, whereas to read a
//! CRD takes a ClusterRole, which a controller for one namespace does not have.

use std::collections::BTreeMap;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde::Deserialize;
use serde_json::json;

use crate::api::{API_VERSION, VERSION};

pub fn path() -> String {
    format!("/openapi/v3/apis/{API_VERSION}")
}

#[derive(Default, Deserialize)]
pub struct Schemas {
    components: Components,
}

#[derive(Default, Deserialize)]
struct Components {
    /// By a name that ends in the version and the kind.
    schemas: BTreeMap<String, Fields>,
}

/// What a schema says of which fields there are.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    properties: BTreeMap<String, Fields>,
    items: Option<Box<Fields>>,
}

impl Schemas {
    /// The path of the first field that this CRD has and the server lacks. `None` also for a kind that the server has
    /// yet to publish, which is one that was created a moment ago.
    pub fn missing_field(&self, crd: &CustomResourceDefinition) -> Option<String> {
        let suffix = format!(".{VERSION}.{}", crd.spec.names.kind);
        let (_, served) = self.components.schemas.iter().find(|(name, _)| name.ends_with(&suffix))?;
        let ours = json!(crd.spec.versions.first()?.schema.as_ref()?.open_api_v3_schema);
        served.first_missing_of(&Fields::deserialize(ours).ok()?)
    }
}

impl Fields {
    fn first_missing_of(&self, wanted: &Self) -> Option<String> {
        if let Some((items, wanted)) = self.items.as_ref().zip(wanted.items.as_ref()) {
            return items.first_missing_of(wanted);
        }
        wanted.properties.iter().find_map(|(name, wanted)| match self.properties.get(name) {
            Some(field) => field.first_missing_of(wanted).map(|path| format!("{name}.{path}")),
            None => Some(name.clone()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::crds;

    /// What is missing from a server whose RefreshPolicy lacks this field, of the object at this pointer.
    fn missing_without(object: &str, field: &str) -> Vec<String> {
        let all = crds::all();
        let policy = all.iter().find(|crd| crd.spec.names.kind == "RefreshPolicy").unwrap();
        let mut schema = json!(policy)["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take();
        schema.pointer_mut(&format!("{object}/properties")).unwrap().as_object_mut().unwrap().remove(field);
        let document = json!({"components": {"schemas": {"io.x-k8s.cluster.refresh.v1alpha1.RefreshPolicy": schema}}});
        let published = Schemas::deserialize(document).unwrap();
        all.iter().filter_map(|crd| published.missing_field(crd)).collect()
    }

    #[test]
    fn a_field_that_the_server_would_drop_is_found_at_any_depth() {
        assert_eq!(missing_without("", "noSuchField"), [""; 0]);
        assert_eq!(missing_without("/properties/spec/properties/deadNode", "alsoFence"), ["spec.deadNode.alsoFence"]);
        assert_eq!(missing_without("/properties/spec/properties/windows/items", "timeZone"), ["spec.windows.timeZone"]);
    }
}
