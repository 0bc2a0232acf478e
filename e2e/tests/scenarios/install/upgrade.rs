//! Today's controller takes over from a release that stored format 1, at any point of a refresh.

use std::fs;

use bed::host::scratch_dir;
use bed::prelude::*;
use bed::upgrade::{Part, Parts, digests, fall_sick, marks};
use futures::future::{join_all, try_join_all};
use http::Method;
use jiff::{Timestamp, civil::DateTime};

use super::page;

#[test]
fn a_refresh_in_flight_is_finished_with_the_spare_that_it_has() {
    const STEPS: [&str; 7] = ["pending", "claimed", "surging", "marked", "deleted", "lowered", "draining"];
    const OTHERS: [&str; 4] =
        ["whole-pool-surging", "sick-surging", "rolling-back-cancelled", "rolling-back-timed-out"];
    scenario(async |s| {
        let fixtures = [&STEPS[..], &OTHERS].concat();
        upgrade(s, &fixtures, async |Restored { pool, old, spare, .. }| {
            match pool.name.as_str() {
                "rolling-back-cancelled" => {
                    s.refresh_reaches(old, "Cancelled").await?;
                    let tally = pool.is_as_it_was().await?;
                    ensure!(tally.made == spare.as_slice(), "{tally:?}");
                }
                "rolling-back-timed-out" => {
                    let attempts = s.refresh_reaches(old, "Succeeded").await?.count("/status/attempts");
                    pool.settles_at(1).await?;
                    let tally = pool.tally().await?;
                    ensure!((attempts, tally.made.len(), tally.least_ready) == (2, 2, 1), "{attempts}, {tally:?}");
                }
                "sick-surging" => drop(pool.swaps(&[old]).await?),
                _ => {
                    let made = pool.replaces(&[old]).await?.made;
                    let status = &s.api.get(MACHINE_REFRESH, old).await?["status"];
                    ensure!(status["replacement"] == made[0] && status["attempts"] == 1, "{status}");
                }
            }
            Ok(())
        })
        .await
    });
}

#[test]
fn a_refresh_that_has_ended_stays_so_though_its_request_stands() {
    scenario(async |s| {
        let fixtures = ["succeeded", "whole-pool-succeeded", "failed", "cancelled", "dismissed"];
        upgrade(s, &fixtures, async |Restored { pool, old, fixture, .. }| {
            let phase = fixture["machineRefresh"]["status"]["phase"].as_str();
            let of_pool = format!("{}={}", keys::DEPLOYMENT_NAME, pool.name);
            holds_for(secs(3), "its record stays as it is, and no other is made", async || {
                let records = s.api.list_labelled(MACHINE_REFRESH, &of_pool).await?;
                Ok(records.iter().map(Object::phase).eq(phase))
            })
            .await?;
            match phase {
                // Only a controller that can read the ledger can tell the ending again.
                Some(phase) => {
                    s.api.patch_status(MACHINE_REFRESH, old, Value::Null).await?;
                    s.refresh_reaches(old, phase).await?;
                }
                None => drop(s.condition_reaches(MACHINE, old, "Dismissed").await?),
            }
            let tally = pool.is_as_it_was().await?;
            ensure!(tally.made.is_empty(), "{tally:?}");

            if phase == Some("Failed") {
                pool.scale(2).await?;
                let other = pool.new_machine().await?;
                pool.settles_at(2).await?;
                s.flag(&other).await?;
                s.refresh_waits_on(&other, "PoolHeld").await?;
            }
            Ok(())
        })
        .await
    });
}

#[test]
fn a_cancel_gives_a_detached_pod_back_and_lifts_the_cordon() {
    scenario(async |s| {
        s.policy(json!({"soleReplicas": "Surge"})).await?;
        let pool = s.cluster("prod").create().await?.pool("moving-pods").create().await?;
        let web = pool.cluster.deployment("web").create().await?;
        let first = web.pods().await?.remove(0);
        s.cloud.hold_pods_of("web");
        let restored = restore(s, pool).await?;
        until("there is a second pod", async || Ok(web.pods().await?.len() == 2)).await?;

        s.start_controller().await?;
        s.refresh_waits_on(&restored.old, "MovingPods").await?;
        s.cancel(&restored.old).await?;
        s.refresh_reaches(&restored.old, "Cancelled").await?;
        assert_eq!(restored.pool.is_as_it_was().await?.made.len(), 1);
        until("only the first pod is left, in its ReplicaSet", async || {
            let is_first = |pod: &Object| pod.uid() == first.uid() && pod.items("/metadata/ownerReferences").len() == 1;
            Ok(matches!(&web.pods().await?[..], [pod] if is_first(pod)))
        })
        .await?;
        restored.loses_its_marks().await
    });
}

#[test]
fn a_fence_is_finished_once_the_vm_is_gone() {
    scenario(async |s| {
        let pool = s.cluster("prod").create().await?.pool("fenced").create().await?;
        let (old, db) = (&pool.originals[0], pool.cluster.stateful_set("db").create().await?);
        let node = s.node_of(old).await?;
        s.cloud.set_health(old, Health::Dead)?;
        s.api.wait(MACHINE, old, "is not serving", |machine| !machine.is_serving()).await?;
        s.cloud.hold_deletions();
        let restored = restore(s, pool.clone()).await?;

        s.start_controller().await?;
        s.cloud.release_deletions();
        pool.swaps(&[old]).await?;
        db.runs_away_from(&node).await?;
        let writes = pool.cluster.relay.writes();
        assert!(writes.iter().any(|write| write.verb == "delete" && write.is_for(POD)), "no pod was forced out");
        restored.loses_its_marks().await
    });
}

/// The other tests hold the controller to [`digests`]. With another digest of the spec, an upgrade would roll back every
/// refresh in flight; with another of the template, it would lift every hold.
#[test]
fn the_digests_in_these_tests_are_those_that_the_release_stored() -> Result<()> {
    let stored = Object::from(read("digests")?);
    let (spec, template) = digests(&stored["spec"]);
    assert_eq!((spec.as_str(), template.as_str()), (stored.text("/specDigest"), stored.text("/templateDigest")));
    Ok(())
}

/// Restores each fixture on a pool of its own, starts the controller, and reports every pool that ends badly.
async fn upgrade(s: &Scenario, fixtures: &[&str], ends_well: impl AsyncFn(&Restored) -> Result<()>) -> Result<()> {
    let cluster = s.cluster("prod").create().await?;
    s.policy(json!({"budget": {"perCluster": fixtures.len()}})).await?;
    s.cloud.hold_deletions();
    let pools = try_join_all(fixtures.iter().map(async |name| {
        restore(s, cluster.pool(name).create().await?).await.with_context(|| format!("restoring {name}"))
    }))
    .await?;
    s.start_controller().await?;
    s.cloud.release_deletions();

    let judge = async |restored: &Restored| {
        let outcome = async { ends_well(restored).await.map(|()| restored.loses_its_marks())?.await };
        outcome.await.err().map(|error| format!("{}: {error:#}", restored.pool.name))
    };
    let failures: Vec<_> = join_all(pools.iter().map(judge)).await.into_iter().flatten().collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

struct Restored {
    pool: Pool,
    old: String,
    spare: Option<String>,
    fixture: Value,
    parts: Parts,
}

impl Restored {
    /// The promise watcher looks only for marks that it saw the controller make.
    async fn loses_its_marks(&self) -> Result<()> {
        until("no mark is left", async || {
            for Part { key, api, kind, name } in self.parts.all.iter().filter(|part| part.kind != MACHINE_REFRESH) {
                let Some(object) = api.find(*kind, name).await? else { continue };
                let (mut annotations, finalizers) = marks(&object);
                annotations.retain(|key, _| key != keys::DISMISSED || self.pool.name != "dismissed");
                ensure!(annotations.is_empty() && finalizers.is_empty(), "{key} has {annotations:?} {finalizers:?}");
                ensure!(object["spec"]["unschedulable"] != true, "{key} is cordoned");
            }
            Ok(true)
        })
        .await
    }
}

/// Brings a pool of one to the state in the fixture of its name. No controller runs yet.
async fn restore(s: &Scenario, pool: Pool) -> Result<Restored> {
    let (outline, original) = (read(&pool.name)?, pool.originals[0].clone());
    // Before the spare is made, since a Machine that is older than the claim cannot be its spare.
    let time = Timestamp::now() - secs(1);
    if pool.name == "sick-surging" {
        fall_sick(s, &pool).await?;
    }
    let (old, spare) = match (outline["oldMachine"].is_object(), outline["spareMachine"].is_object()) {
        (false, _) => (format!("{}-gone", pool.name), Some(original)),
        (true, false) => (original, None),
        (true, true) => (original, Some(make_spare(s, &pool, &outline).await?)),
    };
    let parts = Parts::of(s, &pool, &old, spare.as_deref()).await?;
    let fixture = filled_in(&outline, &parts.placeholders, time)?;
    for key in fixture.as_object().context("the fixture is empty")?.keys() {
        ensure!(parts.all.iter().any(|part| part.key == key), "the pool has no {key}");
    }
    for part in parts.all.iter().filter(|part| fixture[part.key].is_object()) {
        match part.kind {
            MACHINE_REFRESH | POOL_REFRESH => create(part, fixture[part.key].clone()).await?,
            _ => mark(part, fixture[part.key].clone()).await?,
        }
    }
    Ok(Restored { pool, old, spare, fixture, parts })
}

/// Leaves the pool paused, and its set raised.
async fn make_spare(s: &Scenario, pool: &Pool, outline: &Value) -> Result<String> {
    // The promise watcher allows a spare only for a Machine that is flagged.
    for (key, kind, name) in
        [("oldMachine", MACHINE, &pool.originals[0]), ("machineDeployment", MACHINE_DEPLOYMENT, &pool.name)]
    {
        if let Some(request) = outline[key]["metadata"]["annotations"][keys::REFRESH].as_str() {
            s.api.annotate(kind, name, keys::REFRESH, request).await?;
        }
    }
    s.api.annotate(MACHINE_DEPLOYMENT, &pool.name, keys::PAUSED, "by the test").await?;
    s.api.wait(MACHINE_DEPLOYMENT, &pool.name, "is paused", |pool| pool.is("Paused")).await?;
    s.api.patch(MACHINE_SET, pool.machine_set().await?.name(), json!({"spec": {"replicas": 2}})).await?;
    let spare = pool.new_machine().await?;
    s.api.wait(MACHINE, &spare, "is serving", Object::is_serving).await?;
    Ok(spare)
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
    ours["metadata"]["name"] = json!(name);
    let is_deleting = take(&mut ours["metadata"], "deletionTimestamp").is_some();
    if let Some(Value::Array(finalizers)) = ours.pointer_mut("/metadata/finalizers") {
        finalizers.splice(..0, api.get(*kind, name).await?.items("/metadata/finalizers").to_vec());
    }
    if *kind == MACHINE_DEPLOYMENT && ours["metadata"]["annotations"].get(keys::PAUSED).is_none() {
        ours["metadata"]["annotations"][keys::PAUSED] = Value::Null;
    }
    let generation = api.patch(*kind, name, ours).await?.count("/metadata/generation");
    if is_deleting {
        api.delete(*kind, name).await?;
        api.wait(*kind, name, "is Deleting", |machine| machine.is("Deleting")).await?;
    }
    if *kind == MACHINE_SET {
        api.wait(*kind, name, "is observed", |set| set.count("/status/observedGeneration") >= generation).await?;
    }
    Ok(())
}

fn read(fixture: &str) -> Result<Value> {
    Ok(serde_saphyr::from_str(&page::read(format!("e2e/upgrade/format-1/{fixture}.yaml"))?)?)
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
