//! Puts a fixture of `e2e/upgrade/` on a live pool.

use std::fs;

use bed::host::scratch_dir;
use bed::prelude::*;
use bed::upgrade::{Part, Parts, campaign_name, marks};
use http::Method;
use jiff::{Timestamp, civil::DateTime};

use crate::as_typed::page;

/// Of a flagged Machine that is gone.
const GONE_UID: &str = "00000000-0000-0000-0000-000000000000";
const BY_THE_TEST: &str = "by the test";

pub struct Restored {
    pub pool: Pool,
    pub old: String,
    pub spare: Option<String>,
    pub fixture: Value,
    pub parts: Parts,
    /// The pool's Machine, before the fixture was put on it.
    pub original: Object,
}

impl Restored {
    /// The promise watcher looks only for marks that it saw the controller make.
    pub async fn loses_its_marks(&self) -> Result<()> {
        until("no mark is left", async || {
            for Part { key, api, kind, name } in self.parts.all.iter().filter(|part| part.kind != MACHINE_REFRESH) {
                let Some(object) = api.find(*kind, name).await? else { continue };
                let (mut annotations, finalizers) = marks(&object);
                annotations.retain(|key, _| key != keys::DISMISSED || self.pool.name != "dismissed");
                // The watcher knows whether a policy asks for the guard.
                annotations.remove(keys::GUARD_HOOK);
                ensure!(annotations.is_empty() && finalizers.is_empty(), "{key} has {annotations:?} {finalizers:?}");
                ensure!(object["spec"]["unschedulable"] != true, "{key} is cordoned");
            }
            Ok(true)
        })
        .await
    }
}

/// Brings a pool of one to the state in a fixture. No controller runs yet.
pub async fn restore(s: &Scenario, pool: Pool, outline: Value) -> Result<Restored> {
    let original = s.api.get(MACHINE, &pool.originals[0]).await?;
    // Before the spare is made, since a Machine that is older than the claim cannot be its spare.
    let time = Timestamp::now() - secs(1);
    if outline["oldMachine"].is_object() {
        // The promise watcher takes a restored record for the controller's, and must see someone ask.
        s.flag(original.name()).await?;
        s.unflag(original.name()).await?;
    }
    let (name, uid) = (original.name().to_owned(), original.uid());
    let (old, uid, spare) = match (outline["oldMachine"].is_object(), outline["spareMachine"].is_object()) {
        (false, _) => (format!("{}-gone", pool.name), GONE_UID, Some(name)),
        (true, false) => (name, uid, None),
        (true, true) => (name, uid, Some(make_spare(s, &pool, &outline).await?)),
    };
    if outline["campaign"].is_object() {
        // First, since the names of its other objects follow from its UID.
        let mut spec = outline["campaign"]["spec"].clone();
        spec["targets"]["namespaces"] = json!([s.namespace()]);
        s.api
            .create(json!({"kind": CAMPAIGN.name, "metadata": {"name": campaign_name(s, &pool)}, "spec": spec}))
            .await?;
    }
    let parts = Parts::of(s, &pool, &old, uid, spare.as_deref()).await?;
    let fixture = filled_in(&outline, &parts.placeholders, time)?;
    for key in fixture.as_object().context("the fixture is empty")?.keys() {
        ensure!(parts.all.iter().any(|part| part.key == key), "the pool has no {key}");
    }
    if let Some(value) = fixture["machineSet"]["metadata"]["annotations"][keys::PAUSED].as_str() {
        // As the controller, or the promise watcher would not let it lift this pause.
        pause(&s.api_as_controller()?, MACHINE_SET, pool.machine_set().await?.name(), value).await?;
    } else if spare.is_none() && is_out_of_its_set(&fixture) {
        // Or the set could take the Machine back.
        pause(&s.api, MACHINE_SET, pool.machine_set().await?.name(), BY_THE_TEST).await?;
    }
    for part in parts.all.iter().filter(|part| fixture[part.key].is_object()) {
        let mut ours = fixture[part.key].clone();
        match part.kind {
            MACHINE_REFRESH | POOL_REFRESH | CAMPAIGN_TARGETS => create(part, ours).await?,
            CAMPAIGN => drop(s.api.patch_status(CAMPAIGN, &part.name, ours["status"].take()).await?),
            _ => mark(part, ours).await?,
        }
    }
    Ok(Restored { pool, old, spare, fixture, parts, original })
}

fn is_out_of_its_set(fixture: &Value) -> bool {
    let owners = fixture["oldMachine"]["metadata"]["ownerReferences"].as_array();
    owners.is_some_and(|owners| owners.iter().all(|owner| owner["controller"] != true))
}

/// Has Cluster API make the spare in the way that the fixture's release did. It serves if the fixture has its Node.
async fn make_spare(s: &Scenario, pool: &Pool, outline: &Value) -> Result<String> {
    let old = Object::from(outline["oldMachine"].clone());
    let has_returned = old.annotation(keys::ATTEMPT).is_some_and(|attempt| attempt.contains("reattachedAt"));
    if pool.kind == KUBEADM_CONTROL_PLANE {
        outdate(s, pool).await?;
    } else if is_out_of_its_set(outline) || has_returned || pool.kind == MACHINE_SET {
        if !old.is_deleting() {
            // The promise watcher compares a Machine that stays with its last version that had no attempt.
            s.api.annotate(MACHINE, &pool.originals[0], keys::ATTEMPT, BY_THE_TEST).await?;
        }
        take_out(s, pool).await?;
    } else {
        pause(&s.api, MACHINE_DEPLOYMENT, &pool.name, BY_THE_TEST).await?;
        s.api.patch(MACHINE_SET, pool.machine_set().await?.name(), json!({"spec": {"replicas": 2}})).await?;
    }
    let spare = pool.new_machine().await?;
    // Until then Cluster API is still adding finalizers, which the fixture's must not replace.
    until("the spare has a VM", async || Ok(s.cloud.vm(&spare).is_ok())).await?;
    if outline["spareNode"].is_object() {
        s.api.wait(MACHINE, &spare, "is serving", Object::is_serving).await?;
    }
    Ok(spare)
}

async fn pause(api: &Api, kind: Kind, name: &str, value: &str) -> Result<()> {
    api.annotate(kind, name, keys::PAUSED, value).await?;
    api.wait(kind, name, "is paused", |it| it.is("Paused")).await.map(drop)
}

/// Takes the Machine out of its set's selector, and leaves it a plain owner.
async fn take_out(s: &Scenario, pool: &Pool) -> Result<()> {
    let (set, owner) = (pool.machine_set().await?, pool.owner().await?);
    let labels = match set["spec"]["selector"]["matchLabels"].get(keys::SET_NAME) {
        Some(_) => json!({keys::SET_NAME: "machine-refresh.detached"}),
        None => json!({keys::TEMPLATE_HASH: null, keys::MEMBER_OF: null}),
    };
    let owner =
        json!({"apiVersion": pool.kind.api_version, "kind": pool.kind.name, "name": pool.name, "uid": owner.uid()});
    let metadata = json!({"labels": labels, "ownerReferences": [owner]});
    pause(&s.api, MACHINE_SET, set.name(), BY_THE_TEST).await?;
    let patch = json!({"metadata": metadata, "spec": {"minReadySeconds": 0}});
    until_seen(&s.api, &s.api.patch(MACHINE, &pool.originals[0], patch).await?).await?;
    s.api.unannotate(MACHINE_SET, set.name(), keys::PAUSED).await.map(drop)
}

/// Holds the Machine, and has its control plane take it for outdated.
async fn outdate(s: &Scenario, pool: &Pool) -> Result<()> {
    let old = &pool.originals[0];
    s.api.annotate(MACHINE, old, keys::HELD, BY_THE_TEST).await?;
    s.api.annotate(DEV_MACHINE, old, keys::CLONED_FROM_NAME, BY_THE_TEST).await?;
    // It does not watch infrastructure machines.
    until("the control plane makes a spare", async || {
        s.api.nudge(MACHINE, old).await?;
        Ok(pool.machines().await?.len() == 2)
    })
    .await
}

/// Waits until Cluster API's cache has this version of a Machine's spec.
async fn until_seen(api: &Api, machine: &Object) -> Result<()> {
    let generation = machine["metadata"]["generation"].as_u64();
    let is_seen = |it: &Object| it.condition("Paused")["observedGeneration"].as_u64() >= generation;
    api.wait(MACHINE, machine.name(), "is observed", is_seen).await.map(drop)
}

async fn create(Part { api, kind, name, .. }: &Part, mut object: Value) -> Result<()> {
    (object["apiVersion"], object["kind"]) = (json!(kind.api_version), json!(kind.name));
    object["metadata"]["name"] = json!(name);
    // In the controller's name, or the promise watcher would take the record for a user's request.
    let path = format!("{}?fieldManager={}", api.path(*kind, "").trim_end_matches('/'), keys::FIELD_MANAGER);
    api.request(Method::POST, &format!("{path}&fieldValidation=Strict"), &object).await?;
    if object["status"].is_object() {
        api.patch_status(*kind, name, object["status"].take()).await?;
    }
    Ok(())
}

async fn mark(Part { api, kind, name, .. }: &Part, mut ours: Value) -> Result<()> {
    let take = |from: &mut Value, key| from.as_object_mut().and_then(|fields| fields.remove(key));
    if let Some(status) = take(&mut ours, "status") {
        let applied =
            json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}, "status": status});
        let file = scratch_dir("upgrade")?.join("status.json");
        fs::write(&file, applied.to_string())?;
        let (manager, file) =
            (format!("--field-manager={}", keys::FIELD_MANAGER), format!("--filename={}", file.display()));
        api.kubectl(&["apply", "--server-side", "--subresource=status", "--validate=false", &manager, &file]).await?;
    }
    if ours["spec"]["unschedulable"] == true {
        // The controller tells its own cordon by the field's manager.
        let manager = format!("--field-manager={}", keys::FIELD_MANAGER);
        api.kubectl(&["patch", "node", name, &manager, r#"--patch={"spec": {"unschedulable": true}}"#]).await?;
    }
    ours["metadata"]["name"] = json!(name);
    let is_deleting = take(&mut ours["metadata"], "deletionTimestamp").is_some();
    if let Some(Value::Array(finalizers)) = ours.pointer_mut("/metadata/finalizers") {
        finalizers.splice(..0, api.get(*kind, name).await?.items("/metadata/finalizers").to_vec());
    }
    // What only served to make the spare.
    let present = api.get(*kind, name).await?;
    for (key, value) in present["metadata"]["annotations"].as_object().into_iter().flatten() {
        if value == BY_THE_TEST && ours["metadata"]["annotations"].get(key).is_none() {
            ours["metadata"]["annotations"][key] = Value::Null;
        }
    }
    let patched = api.patch(*kind, name, ours).await?;
    let generation = patched.count("/metadata/generation");
    if is_deleting {
        api.delete(*kind, name).await?;
        api.wait(*kind, name, "is Deleting", |machine| machine.is("Deleting")).await?;
    }
    if *kind == MACHINE {
        until_seen(api, &patched).await?;
    }
    if *kind == MACHINE_SET {
        api.wait(*kind, name, "is observed", |set| set.count("/status/observedGeneration") >= generation).await?;
    }
    Ok(())
}

pub fn read(format: u8, fixture: &str) -> Result<Value> {
    Ok(serde_saphyr::from_str(&page::read(format!("e2e/upgrade/format-{format}/{fixture}.yaml"))?)?)
}

/// Every time in the fixture becomes this one, so that no timeout has run out.
fn filled_in(fixture: &Value, placeholders: &[(String, String)], time: Timestamp) -> Result<Value> {
    let fill = |text: String, (placeholder, value): &(String, String)| text.replace(placeholder, value);
    let mut text = placeholders.iter().fold(fixture.to_string(), fill);
    let now = time.strftime("%Y-%m-%dT%H:%M:%S").to_string();
    for start in 0..text.len() {
        let place = start..start + now.len();
        if text.get(place.clone()).is_some_and(|time| time.parse::<DateTime>().is_ok()) {
            text.replace_range(place, &now);
        }
    }
    Ok(serde_json::from_str(&text)?)
}
