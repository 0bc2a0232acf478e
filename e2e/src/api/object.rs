//! Any Kubernetes object, as JSON.

use std::ops::Deref;
use std::sync::Arc;

use serde_json::Value;

/// Index it like the JSON it is: `machine["spec"]["providerID"]`. Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct Object(Arc<Value>);

impl From<Value> for Object {
    fn from(value: Value) -> Self {
        Self(Arc::new(value))
    }
}

impl Deref for Object {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl Object {
    /// The string at a JSON pointer, such as `/status/phase`; empty if there is none.
    pub fn text(&self, pointer: &str) -> &str {
        self.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    /// The count at a JSON pointer; 0 if there is none.
    pub fn count(&self, pointer: &str) -> usize {
        self.pointer(pointer).and_then(Value::as_u64).unwrap_or_default() as usize
    }

    /// The array at a JSON pointer; empty if there is none.
    pub fn items(&self, pointer: &str) -> &[Value] {
        self.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    pub fn name(&self) -> &str {
        self["metadata"]["name"].as_str().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.text("/metadata/namespace")
    }

    pub fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    /// The resource version. A bed has one etcd, so these order changes across kinds and servers.
    pub fn revision(&self) -> u64 {
        self.text("/metadata/resourceVersion").parse().unwrap_or_default()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self["metadata"]["labels"][key].as_str()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self["metadata"]["annotations"][key].as_str()
    }

    pub fn finalizers(&self) -> Vec<&str> {
        self.items("/metadata/finalizers").iter().filter_map(Value::as_str).collect()
    }

    pub fn is_deleting(&self) -> bool {
        !self["metadata"]["deletionTimestamp"].is_null()
    }

    /// The condition of this type; JSON null if there is none.
    pub fn condition(&self, name: &str) -> &Value {
        self.items("/status/conditions").iter().find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
    }

    /// Whether the condition of this type is `True`.
    pub fn is(&self, condition: &str) -> bool {
        self.condition(condition)["status"] == "True"
    }

    /// The reason of the condition of this type; empty if there is none.
    pub fn reason(&self, condition: &str) -> &str {
        self.condition(condition)["reason"].as_str().unwrap_or_default()
    }

    pub fn phase(&self) -> &str {
        self.text("/status/phase")
    }

    pub fn message(&self) -> &str {
        self.text("/status/message")
    }

    /// The Node of a Machine or a pod; empty if it has none.
    pub fn node(&self) -> &str {
        self["status"]["nodeRef"]["name"].as_str().unwrap_or_else(|| self.text("/spec/nodeName"))
    }

    /// For a Machine: whether it counts toward its pool's ready count.
    pub fn is_serving(&self) -> bool {
        !self.is_deleting() && self.is("NodeReady") && self.is("Available")
    }
}
