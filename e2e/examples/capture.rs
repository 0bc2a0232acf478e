//! Writes to `target/upgrade/` what the release in `BED_PRODUCT_DIR` has stored at each step of each [`Flow`].
//!
//! It knows no release's steps: it holds each write to a Machine or a pool, and takes a fixture before letting it land.
//! Arguments name the flows to capture. The default is all.

use std::cell::RefCell;
use std::{env, fs};

use bed::host::tools::repository;
use bed::prelude::*;
use bed::proxy::Request;
use bed::upgrade::{Flow, Parts, campaign_name, marks, start_controller_for};

const CONDITION: &str = "Refreshing";
const NODE_MARKED: &str = "refresh.cluster.x-k8s.io/node-marked";

fn main() -> Result<()> {
    ensure!(env::var_os("BED_PRODUCT_DIR").is_some(), "set BED_PRODUCT_DIR to the folder of a release's binaries");
    let named: Vec<_> = env::args().skip(1).collect();
    let wanted = |flows: &[Flow]| {
        Vec::from_iter(flows.iter().copied().filter(|flow| named.is_empty() || named.contains(&flow.name())))
    };
    let (workers, control_planes) = (wanted(&Flow::OF_WORKERS), wanted(&Flow::OF_CONTROL_PLANES));
    ensure!(workers.len() + control_planes.len() >= named.len(), "one of {named:?} is not the name of a flow");
    if !workers.is_empty() {
        scenario_for_each(workers, async |s, flow| {
            capture(s, flow, &flow.pool(&s.cluster("prod").create().await?, "captured").await?).await
        });
    }
    if !control_planes.is_empty() {
        provider_scenario_for_each(control_planes, async |s, flow| {
            capture(s, flow, &*s.control_plane_of(1).await?).await
        });
    }
    Ok(())
}

async fn capture(s: &Scenario, flow: Flow, pool: &Pool) -> Result<()> {
    s.promises.allow(Allow::Unfinished);
    let old = s.api.get(MACHINE, &pool.originals[0]).await?;
    s.policy(flow.policy()).await?;
    start_controller_for(s, pool).await?;
    s.cloud.hold_boots();
    let run = Run { s, flow, pool, old, taken: RefCell::default() };
    match flow {
        Flow::Campaign => run.campaign().await,
        _ if flow.is_cancelled() => run.cancelled().await,
        _ => run.at_each_step(run.to_the_end()).await,
    }
}

struct Run<'a> {
    s: &'a Scenario,
    flow: Flow,
    pool: &'a Pool,
    /// The flagged Machine, as it was at first.
    old: Object,
    /// The [`shape`] of each fixture so far.
    taken: RefCell<Vec<Value>>,
}

impl Run<'_> {
    async fn to_the_end(&self) -> Result<()> {
        let (s, old) = (self.s, self.old.name());
        match self.flow {
            Flow::Guard => {
                s.api.wait(MACHINE, old, "has the guard", |it| it.annotation(keys::GUARD_HOOK).is_some()).await?;
                self.pool.delete_machine(old).await?;
            }
            Flow::Keep => {
                let spec = json!({"machineName": old, "keep": true});
                s.api.create(json!({"kind": MACHINE_REFRESH.name, "metadata": {"name": old}, "spec": spec})).await?;
            }
            _ => s.flag(old).await?,
        }
        if self.flow != Flow::DeleteFirst {
            self.until_spare_boots(old).await?;
            self.take("While the spare boots").await?;
        }
        if self.flow == Flow::Guard {
            s.cloud.hold_deletions();
        }
        s.cloud.release_boots();
        // No step follows the one that lifts the guard.
        if self.flow == Flow::Guard {
            s.refresh_reaches(old, "Retiring").await?;
            self.take("While the Machine is drained").await?;
            s.cloud.release_deletions();
        }
        s.refresh_reaches(old, "Succeeded").await?;
        if self.flow == Flow::Keep {
            self.take("At the end").await?;
        }
        Ok(())
    }

    async fn cancelled(&self) -> Result<()> {
        let (s, old) = (self.s, self.old.name());
        let attempt_has = async |field: &str| {
            let has = |it: &Object| it.annotation(keys::ATTEMPT).is_some_and(|attempt| attempt.contains(field));
            s.api.wait(MACHINE, old, &format!("has an attempt with {field}"), has).await
        };
        let resume = Match::verb("patch").of(MACHINE_SET).containing(&format!(r#""{}":null"#, keys::PAUSED));
        let stays_paused =
            (self.flow == Flow::DetachCancelledEarly).then(|| s.proxy.inject(resume.always(), Fault::Refuse(409)));
        s.flag(old).await?;
        match stays_paused {
            Some(_) => drop(attempt_has("baseline").await?),
            None => self.until_spare_boots(old).await?,
        }
        self.at_each_step(async {
            s.cancel(old).await?;
            if let Some(trap) = stays_paused {
                attempt_has("dropped").await?;
                trap.release();
            }
            s.refresh_reaches(old, "Cancelled").await?;
            self.pool.is_as_it_was().await.map(drop)
        })
        .await
    }

    async fn campaign(&self) -> Result<()> {
        let (s, name) = (self.s, &campaign_name(self.s, self.pool));
        let edit = async |spec: Value| s.api.patch(CAMPAIGN, name, json!({"spec": spec})).await;
        let waits_on = async |reason: &str| {
            s.api.wait(CAMPAIGN, name, &format!("waits on {reason}"), |it| it["status"]["waitingOn"] == reason).await
        };
        let spec = json!({"targets": {"namespaces": [s.namespace()]}, "stages": [{"count": 1, "approval": "Manual"}]});
        s.api.create(json!({"kind": CAMPAIGN.name, "metadata": {"name": name}, "spec": spec})).await?;
        waits_on("Approval").await?;
        self.take("Before the approval").await?;

        edit(json!({"approvedStage": 1})).await?;
        let record = &self.parts().await?.record;
        self.until_spare_boots(record).await?;
        self.take("While the spare boots").await?;

        edit(json!({"paused": true})).await?;
        waits_on("Paused").await?;
        s.api
            .wait(MACHINE_REFRESH, record, "is held", |it| marks(it).0.keys().any(|key| key.starts_with("gate.")))
            .await?;
        self.take("While it is paused").await?;

        edit(json!({"paused": false})).await?;
        waits_on("Refreshing").await?;
        let _unreported = s.proxy.inject(Match::write().of(CAMPAIGN).always(), Fault::Hang);
        s.cloud.release_boots();
        s.refresh_reaches(record, "Succeeded").await?;
        self.take("Before its status says that the Machine is replaced").await
    }

    async fn until_spare_boots(&self, record: &str) -> Result<()> {
        self.s.refresh_says(record, &self.pool.new_machine().await?).await.map(drop)
    }

    /// Takes a fixture before each step that the controller makes meanwhile. Before the first it has stored nothing new.
    async fn at_each_step(&self, meanwhile: impl Future<Output = Result<()>>) -> Result<()> {
        let hold_next = || self.s.proxy.inject(Match::write().except_status().when(is_step), Fault::Hold);
        let mut held = hold_next();
        let steps = async {
            held.sprung().await?;
            loop {
                held = hold_next();
                let Request { verb, resource, .. } = held.sprung().await?;
                self.take(&format!("Before the next step: {verb} {resource}")).await?;
            }
        };
        tokio::select! {
            failed = steps => failed,
            ended = meanwhile => ended,
        }
    }

    async fn parts(&self) -> Result<Parts> {
        let Self { s, pool, old, .. } = self;
        let spare = pool.machines().await?.into_iter().find(|machine| machine.name() != old.name());
        Parts::of(s, pool, old.name(), old.uid(), spare.as_ref().map(Object::name)).await
    }

    async fn take(&self, moment: &str) -> Result<()> {
        let (parts, mut stored) = (self.parts().await?, json!({}));
        for part in &parts.all {
            if let Some(object) = part.api.find(part.kind, &part.name).await? {
                stored[part.key] = ours(part.kind, &object);
                if part.key == "oldMachine" && !object.runs_etcd() {
                    self.add_membership(&object, &mut stored[part.key]);
                }
            }
        }
        let mut taken = self.taken.borrow_mut();
        if taken.contains(&shape(&stored)) {
            return Ok(());
        }
        taken.push(shape(&stored));
        let generalise = |text: String, (placeholder, value): &(String, String)| text.replace(value, placeholder);
        let fixture: Value = serde_json::from_str(&parts.placeholders.iter().fold(stored.to_string(), generalise))?;
        let folder = repository().join("target/upgrade");
        fs::create_dir_all(&folder)?;
        let file = folder.join(format!("{}-{}.yaml", self.flow.name(), taken.len()));
        Ok(fs::write(file, format!("# {moment}.\n{}", serde_saphyr::to_string(&fixture)?))?)
    }

    /// All that a release may change to take the Machine out of its set. What it has removed is null.
    fn add_membership(&self, machine: &Object, ours: &mut Value) {
        for key in self.old["metadata"]["labels"].as_object().into_iter().flat_map(|labels| labels.keys()) {
            ours["metadata"]["labels"][key] = json!(machine.label(key));
        }
        ours["metadata"]["ownerReferences"] = machine["metadata"]["ownerReferences"].clone();
        ours["spec"]["minReadySeconds"] = machine["spec"]["minReadySeconds"].clone();
    }
}

/// A write that moves a refresh on. The notes that a Node is marked, and that a Machine is guarded, go beside those.
fn is_step(request: &Request) -> bool {
    let body: Value = serde_json::from_str(&request.body).unwrap_or_default();
    let is_note = body["metadata"]["annotations"].as_object().is_some_and(|written| {
        written.iter().all(|(key, value)| key == NODE_MARKED || (key == keys::GUARD_HOOK && !value.is_null()))
    });
    [MACHINE, MACHINE_SET, MACHINE_DEPLOYMENT, DEV_MACHINE].into_iter().any(|kind| request.is_for(kind)) && !is_note
}

/// What sets a fixture apart. A write that is tried again, or that only notes a time, makes no new one.
fn shape(stored: &Value) -> Value {
    let mut shape = json!({"campaign": stored["campaign"]["spec"]});
    for key in ["oldMachine", "spareMachine", "oldInfrastructure", "machineSet", "machineDeployment"] {
        let Some(part) = stored.get(key) else { continue };
        let mut metadata = part["metadata"].as_object().cloned().unwrap_or_default();
        let mut annotations = metadata.remove("annotations").and_then(|it| it.as_object().cloned()).unwrap_or_default();
        annotations.retain(|key, _| key != NODE_MARKED);
        for (_, json) in annotations.iter_mut().filter(|(key, _)| [keys::ATTEMPT, keys::CLAIM].contains(&key.as_str()))
        {
            *json = json.to_string().contains("dropped").into();
        }
        shape[key] = json!([metadata, annotations, part["spec"]]);
    }
    shape
}

/// What the controller has written on an object, the user's request, and whether it is being deleted.
fn ours(kind: Kind, object: &Object) -> Value {
    let (annotations, finalizers) = marks(object);
    let mut ours = json!({});
    for (key, value) in annotations {
        ours["metadata"]["annotations"][key] = value;
    }
    if let Some(request) = object.annotation(keys::REFRESH) {
        ours["metadata"]["annotations"][keys::REFRESH] = json!(request);
    }
    if !finalizers.is_empty() {
        ours["metadata"]["finalizers"] = json!(finalizers);
    }
    if !object.condition(CONDITION).is_null() {
        ours["status"]["conditions"] = json!([object.condition(CONDITION)]);
    }
    let fields: &[&str] = match kind {
        MACHINE_REFRESH | POOL_REFRESH | CAMPAIGN | CAMPAIGN_TARGETS => {
            &["metadata/labels", "metadata/ownerReferences", "spec", "status"]
        }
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
    if kind == DEV_MACHINE {
        ours["metadata"]["annotations"][keys::CLONED_FROM_NAME] = json!(object.annotation(keys::CLONED_FROM_NAME));
    }
    ours
}
