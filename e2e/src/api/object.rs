//! Any Kubernetes object, as JSON.

use std::ops::Deref;
use std::sync::Arc;

use serde_json::Value;

use super::kinds::{KUBEADM_CONTROL_PLANE, Kind, MACHINE_SET, POOL_KINDS};
use crate::keys;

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

    /// The name of its owner of this kind, whether or not that is its controller.
    pub fn owner(&self, kind: Kind) -> Option<&str> {
        self.items("/metadata/ownerReferences").iter().find(|owner| owner["kind"] == kind.name)?["name"].as_str()
    }

    pub fn has_controller(&self) -> bool {
        self.items("/metadata/ownerReferences").iter().any(|owner| owner["controller"] == true)
    }

    /// For a Machine, detached or not: its MachineDeployment, stand-alone MachineSet, MachinePool or control plane.
    pub fn pool(&self) -> Option<&str> {
        self.label(keys::DEPLOYMENT_NAME)
            .or_else(|| POOL_KINDS.into_iter().find_map(|kind| self.owner(kind)))
            .or_else(|| self.annotation(keys::DETACHED))
            .or_else(|| self.label(keys::SET_NAME))
    }

    /// Whether this object, of this kind, is what [`Self::pool`] names.
    pub fn is_pool(&self, kind: Kind) -> bool {
        POOL_KINDS.contains(&kind) && (kind != MACHINE_SET || self.label(keys::DEPLOYMENT_NAME).is_none())
    }

    /// For a Machine: whether it has been taken out of its MachineSet, so that no set controls it.
    pub fn is_detached(&self) -> bool {
        let controls = |owner: &Value| owner["kind"] == MACHINE_SET.name && owner["controller"] == true;
        let is_of_a_set = self.owner(MACHINE_SET).or(self.label(keys::SET_NAME)).is_some();
        is_of_a_set && !self.items("/metadata/ownerReferences").iter().any(controls)
    }

    /// For a spare: whether it waits outside its set until it may be deleted.
    pub fn is_set_aside(&self) -> bool {
        self.annotation(keys::DETACHED).is_some() && self.annotation(keys::ATTEMPT).is_none()
    }

    /// For a Machine: whether it belongs to a KubeadmControlPlane.
    pub fn runs_etcd(&self) -> bool {
        self.owner(KUBEADM_CONTROL_PLANE).is_some()
    }

    /// For a Machine: whether it counts toward its pool's ready count.
    pub fn is_serving(&self) -> bool {
        !self.is_deleting() && self.is("NodeReady") && self.is("Available")
    }
}
