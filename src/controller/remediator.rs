//! Another provider's remediation, asked for in the way that a MachineHealthCheck would.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde_json::{Value, json};

use super::provider_kinds::ProviderKinds;
use crate::api::keys::{self, capi};
use crate::api::reboot::Reboot;
use crate::error::Error;
use crate::runtime::api::{Api, Verb, Write, found};
use crate::view::{Machine, ProviderRequest, Reference, Remediator, RequestTemplate};

pub async fn read(api: &Api, kinds: &ProviderKinds, machine: &Machine, reboot: &Reboot) -> Result<Remediator, Error> {
    let namespace = &machine.meta.namespace;
    let named = |kind, name: &str| Reference { api_group: reboot.api_group.clone(), kind, name: name.to_owned() };
    let request = named(reboot.kind.clone(), machine.name());
    if let Some((path, json)) = found(kinds.read(api, namespace, &request).await)? {
        return Ok(Remediator::Asked(ProviderRequest::parse(path, json)?));
    }
    if reboot.is_asked || reboot.ending.is_some() {
        return Ok(Remediator::Idle(None));
    }
    let (_, mut json) = kinds.read(api, namespace, &named(reboot.template_kind(), &reboot.template)).await?;
    let served = kinds.find(api, &request).await?;
    Ok(Remediator::Idle(Some(RequestTemplate {
        path: served.path(namespace),
        api_version: served.api_version,
        kind: served.kind,
        template: json.pointer_mut("/spec/template").map(Value::take).unwrap_or_default(),
    })))
}

pub fn ask(
    machine: &Machine,
    as_owner: OwnerReference,
    RequestTemplate { path, api_version, kind, template }: &RequestTemplate,
) -> Write {
    let map_at = |pointer| template.pointer(pointer).and_then(Value::as_object).cloned().unwrap_or_default();
    let mut metadata = json!({
        "name": machine.name(),
        "labels": map_at("/metadata/labels"),
        "annotations": map_at("/metadata/annotations"),
        "ownerReferences": [as_owner],
    });
    metadata["labels"][capi::CLUSTER_NAME] = json!(machine.cluster);
    if let Some(reboot) = &machine.reboot {
        metadata["annotations"][keys::REBOOT] = json!(reboot.since);
        metadata["annotations"][capi::CLONED_FROM_NAME] = json!(reboot.template);
        metadata["annotations"][capi::CLONED_FROM_KIND] = json!(format!("{kind}Template.{}", reboot.api_group));
    }
    let body = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": map_at("/spec")});
    Write { verb: Verb::Create, path: path.clone(), body }
}

/// Its remediator writes to it every few seconds, so only the UID is required.
pub fn dismiss(request: &ProviderRequest) -> Write {
    Write { verb: Verb::Delete, path: request.path.clone(), body: json!({"preconditions": {"uid": request.meta.uid}}) }
}
