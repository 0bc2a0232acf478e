//! Writes to `target/upgrade/` what the release in `BED_PRODUCT_DIR` stores in each phase of a refresh.
//!
//! Arguments name the phases to capture. The default is all.

use std::{env, fs};

use bed::host::tools::repository;
use bed::prelude::*;
use bed::proxy::Trap;
use bed::upgrade::{Parts, fall_sick, marks};

const CONDITION: &str = "Refreshing";
const FIXTURES: [&str; 18] = [
    "pending",
    "claimed",
    "surging",
    "marked",
    "deleted",
    "lowered",
    "draining",
    "whole-pool-surging",
    "sick-surging",
    "rolling-back-cancelled",
    "rolling-back-timed-out",
    "succeeded",
    "whole-pool-succeeded",
    "failed",
    "cancelled",
    "dismissed",
    "moving-pods",
    "fenced",
];

fn main() -> Result<()> {
    ensure!(env::var_os("BED_PRODUCT_DIR").is_some(), "set BED_PRODUCT_DIR to the folder of a release's binaries");
    let named: Vec<_> = env::args().skip(1).collect();
    let is_wanted = |name: &&str| named.is_empty() || named.iter().any(|one| one == name);
    scenario_for_each(FIXTURES.into_iter().filter(is_wanted), async |s, name| {
        s.promises.allow(Allow::Unfinished);
        // The release of format 1 cannot work with a vendor's kubelet, or beside a second health check.
        s.cloud.use_upstream_kubelets();
        let pool = s.cluster("prod").without_health_check().create().await?.pool(name).create().await?;
        let old = &pool.originals[0];
        let uid = s.api.get(MACHINE, old).await?.uid().to_owned();
        let controller = s.start_controller().await?;
        let _trap = run_to(s, &pool, name).await?;

        let spare = pool.machines().await?.into_iter().find(|machine| machine.name() != old);
        let mut parts = Parts::of(s, &pool, old, spare.as_ref().map(Object::name)).await?;
        parts.placeholders.push(("<oldMachine.uid>".to_owned(), uid));
        let stored = until_some("the controller has said all that it has to say", async || {
            let first = read(&parts).await?;
            holds_for(secs(2), "nothing changes", async || Ok(read(&parts).await? == first)).await?;
            Ok(Some(first))
        })
        .await?;
        controller.kill();

        let generalise = |text: String, (placeholder, value): &(String, String)| text.replace(value, placeholder);
        let fixture: Value = serde_json::from_str(&parts.placeholders.iter().fold(stored.to_string(), generalise))?;
        save(name, &fixture)?;
        if name == "failed" {
            save("digests", &digests_as_stored(s, &pool).await?)?;
        }
        Ok(())
    });
    Ok(())
}

/// Brings a refresh to the phase of this name. It stays there for as long as the trap is kept.
async fn run_to(s: &Scenario, pool: &Pool, name: &str) -> Result<Option<Trap>> {
    let old = &pool.originals[0];
    let stop_at = match name {
        "claimed" => Some(Step::Raise.of(pool, old)),
        "marked" => Some(Step::Delete.of(pool, old)),
        "deleted" | "rolling-back-timed-out" => Some(Step::Lower.of(pool, old)),
        "lowered" => Some(Step::LetGo.of(pool, old)),
        "rolling-back-cancelled" => Some(Match::verb("delete").of(MACHINE)),
        _ => None,
    };
    let mut trap = stop_at.map(|request| s.proxy.inject(request.always(), Fault::Refuse(409)));
    match name {
        "pending" | "cancelled" | "dismissed" => drop(s.policy(json!({"paused": true})).await?),
        "surging" | "whole-pool-surging" | "sick-surging" | "rolling-back-cancelled" => s.cloud.hold_boots(),
        "deleted" | "lowered" | "draining" => s.cloud.hold_deletions(),
        "rolling-back-timed-out" | "failed" => {
            s.cloud.hold_boots();
            s.policy(json!({"provisionTimeout": "5s", "attempts": if name == "failed" { 1 } else { 3 }})).await?;
        }
        "moving-pods" => {
            s.policy(json!({"soleReplicas": "Surge"})).await?;
            pool.cluster.deployment("web").create().await?;
            s.cloud.hold_pods_of("web");
        }
        "fenced" => {
            s.policy(json!({"deadNode": {"after": "1s"}})).await?;
            s.cloud.set_health(old, Health::Dead)?;
            s.api.wait(MACHINE, old, "is not serving", |machine| !machine.is_serving()).await?;
            s.cloud.hold_boots();
            s.cloud.hold_deletions();
        }
        _ => {}
    }
    match name {
        "whole-pool-surging" | "whole-pool-succeeded" => {
            s.api.annotate(MACHINE_DEPLOYMENT, &pool.name, keys::REFRESH, "all").await?;
        }
        "sick-surging" => fall_sick(s, pool).await?,
        _ => s.flag(old).await?,
    }
    if name == "rolling-back-cancelled" {
        pool.new_machine().await?;
        s.cancel(old).await?;
    }
    if let Some(trap) = &mut trap {
        trap.sprung().await?;
    }
    match name {
        "pending" => drop(s.refresh_reaches(old, "Pending").await?),
        "surging" | "whole-pool-surging" | "sick-surging" => drop(pool.new_machine().await?),
        "draining" => drop(s.refresh_waits_on(old, "Draining").await?),
        "succeeded" | "whole-pool-succeeded" => drop(pool.replaces(&[old]).await?),
        "failed" => {
            s.refresh_reaches(old, "Failed").await?;
            pool.is_as_it_was().await?;
        }
        "cancelled" => {
            s.refresh_reaches(old, "Pending").await?;
            s.cancel(old).await?;
            s.refresh_reaches(old, "Cancelled").await?;
        }
        "dismissed" => {
            s.api.wait(MACHINE, old, "has our condition", |machine| !machine.condition(CONDITION).is_null()).await?;
            s.api.delete(MACHINE_REFRESH, old).await?;
            s.condition_reaches(MACHINE, old, "Dismissed").await?;
        }
        "moving-pods" => drop(s.refresh_waits_on(old, "MovingPods").await?),
        "fenced" => drop(s.api.wait(SIM_MACHINE, old, "is being deleted", Object::is_deleting).await?),
        _ => {}
    }
    Ok(trap)
}

async fn read(parts: &Parts) -> Result<Value> {
    let mut stored = json!({});
    for part in &parts.all {
        if let Some(object) = part.api.find(part.kind, &part.name).await? {
            stored[part.key] = ours(part.kind, &object);
        }
    }
    Ok(stored)
}

/// What the controller has written on an object, the user's request, and whether it is being deleted.
fn ours(kind: Kind, object: &Object) -> Value {
    let (annotations, finalizers) = marks(object);
    let mut ours = json!({});
    if kind == POD {
        ours["metadata"]["labels"]["pod-template-hash"] = json!(object.label("pod-template-hash"));
    }
    for (key, value) in annotations {
        ours["metadata"]["annotations"][key] = value;
    }
    if let Some(request) = object.annotation(keys::REFRESH).filter(|_| kind != MACHINE_SET) {
        ours["metadata"]["annotations"][keys::REFRESH] = json!(request);
    }
    if !finalizers.is_empty() {
        ours["metadata"]["finalizers"] = json!(finalizers);
    }
    if !object.condition(CONDITION).is_null() {
        ours["status"]["conditions"] = json!([object.condition(CONDITION)]);
    }
    let fields: &[&str] = match kind {
        MACHINE_REFRESH | POOL_REFRESH => &["metadata/labels", "metadata/ownerReferences", "spec", "status"],
        MACHINE_SET => &["spec/replicas"],
        MACHINE => &["metadata/deletionTimestamp"],
        NODE if object.annotation("refresh.cluster.x-k8s.io/cordoned").is_some() => &["spec/unschedulable"],
        _ => &[],
    };
    for field in fields {
        if let Some(value) = object.pointer(&format!("/{field}")) {
            *field.split('/').fold(&mut ours, |parent, key| &mut parent[key]) = value.clone();
        }
    }
    ours
}

/// The spec of a pool that is held, with the digests that the controller made of it.
async fn digests_as_stored(s: &Scenario, pool: &Pool) -> Result<Value> {
    let history = s.promises.history();
    let claim = history.iter().find_map(|change| change.object.annotation(keys::CLAIM)).context("no claim")?;
    let record = s.api.get(MACHINE_REFRESH, &pool.originals[0]).await?;
    let ledger = record.annotation("refresh.cluster.x-k8s.io/ledger").context("no ledger")?;
    Ok(json!({
        "spec": pool.deployment().await?["spec"],
        "specDigest": serde_json::from_str::<Value>(claim)?["spec"],
        "templateDigest": serde_json::from_str::<Value>(ledger)?["ending"]["holdsTemplate"],
    }))
}

fn save(name: &str, content: &Value) -> Result<()> {
    let folder = repository().join("target/upgrade");
    fs::create_dir_all(&folder)?;
    Ok(fs::write(folder.join(format!("{name}.yaml")), serde_saphyr::to_string(content)?)?)
}
