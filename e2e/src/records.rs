//! Making requests and policies, and following what the controller says of them.

use anyhow::Result;
use serde_json::{Value, json};

use crate::api::{Object, kinds::*};
use crate::{Scenario, Strategy};

impl Scenario {
    /// Creates a MachineRefresh directly.
    pub async fn request(&self, name: &str, machine: &str) -> Result<Object> {
        let spec = json!({"machineName": machine});
        self.api.create(json!({"kind": "MachineRefresh", "metadata": {"name": name}, "spec": spec})).await
    }

    pub async fn cancel(&self, name: &str) -> Result<()> {
        self.api.patch(MACHINE_REFRESH, name, json!({"spec": {"cancel": true}})).await.map(drop)
    }

    /// Creates or replaces the RefreshPolicy `default`.
    pub async fn policy(&self, spec: Value) -> Result<Object> {
        self.api.apply("bed", json!({"kind": "RefreshPolicy", "metadata": {"name": "default"}, "spec": spec})).await
    }

    /// Has every pool refreshed in this way, through the RefreshPolicy `default`.
    pub async fn choose(&self, strategy: Strategy) -> Result<()> {
        self.policy(json!({"strategy": strategy})).await.map(drop)
    }

    /// Waits until a MachineRefresh waits for this reason.
    pub async fn refresh_waits_on(&self, name: &str, reason: &str) -> Result<Object> {
        let what = format!("waits on {reason}");
        self.api.wait(MACHINE_REFRESH, name, &what, |record| record.text("/status/waitingOn") == reason).await
    }

    /// Waits until the `Refreshing` condition of a Machine or a MachineDeployment has this reason, and returns it.
    pub async fn condition_reaches(&self, kind: Kind, name: &str, reason: &str) -> Result<Object> {
        let what = format!("has the condition Refreshing with reason {reason}");
        let object = self.api.wait(kind, name, &what, |object| object.reason("Refreshing") == reason).await?;
        Ok(object.condition("Refreshing").clone().into())
    }
}
