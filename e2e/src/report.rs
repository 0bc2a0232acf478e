//! What a failed scenario prints, and the fuller files that it leaves in `target/bed-failures/`.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use crate::api::{Object, kinds::*};
use crate::host::tools::repository;
use crate::promises::Site;
use crate::{Scenario, keys};

const TAIL: usize = 30;
/// The annotations that a summary shows, beside ours.
const SHOWN: [&str; 5] =
    [keys::REFRESH, keys::PAUSED, keys::DELETE_MACHINE, keys::CLONED_FROM_NAME, keys::REMEDIATION_IN_PROGRESS];

impl Scenario {
    /// The objects, the controller's last writes and the end of its log.
    pub async fn describe(&self, name: &str) -> String {
        describe(name, self).await
    }
}

async fn describe(name: &str, scenario: &Scenario) -> String {
    let mut lines = vec![format!("--- {name}, in namespace {}", scenario.namespace())];
    let objects = present_objects(scenario).await;
    lines.extend(objects.iter().map(|(kind, object)| summary(*kind, object)));

    for Site { api, proxy } in scenario.promises.managements().iter().chain(&scenario.promises.workloads()) {
        let writes = proxy.writes();
        if !writes.is_empty() {
            lines.push(format!("--- the last of the controller's {} writes in {}", writes.len(), api.namespace()));
            lines.extend(writes.iter().skip(writes.len().saturating_sub(TAIL)).map(ToString::to_string));
        }
    }
    for controller in scenario.controllers() {
        lines.push(format!(
            "--- the end of the log of controller {} (exit: {:?})",
            controller.id(),
            controller.exit_status()
        ));
        lines.push(controller.log_tail(TAIL));
    }
    lines.extend(scenario.promises.violations().await.iter().flatten().map(ToString::to_string));
    lines.push(match save(scenario, &objects) {
        Ok(dir) => format!("--- objects, history and logs are in {}", dir.display()),
        Err(error) => format!("--- could not save the details: {error:#}"),
    });
    lines.join("\n")
}

/// Whatever can still be read: the failure may be that a server is down.
async fn present_objects(scenario: &Scenario) -> Vec<(Kind, Object)> {
    let mut lists = Vec::new();
    for Site { api, .. } in scenario.promises.managements() {
        for kind in [
            CLUSTER,
            MACHINE_DEPLOYMENT,
            MACHINE_SET,
            MACHINE_POOL,
            KUBEADM_CONTROL_PLANE,
            DEV_MACHINE,
            MACHINE,
            HEALTH_CHECK,
            REFRESH_POLICY,
            REMEDIATION,
            POOL_REFRESH,
            MACHINE_REFRESH,
        ] {
            lists.push((kind, api.list(kind).await));
        }
    }
    for site in scenario.promises.workloads() {
        for kind in [NODE, POD] {
            lists.push((kind, site.list(kind).await));
        }
    }
    lists
        .into_iter()
        .flat_map(|(kind, list)| list.unwrap_or_default().into_iter().map(move |object| (kind, object)))
        .collect()
}

fn summary(kind: Kind, object: &Object) -> String {
    let mut words = vec![kind.name.to_owned(), object.name().to_owned()];
    words.extend([object.phase(), object.node(), object.message()].map(str::to_owned));
    words.extend(object.is_deleting().then(|| format!("deleting {:?}", object.finalizers())));
    for (label, pointer) in [("replicas", "/spec/replicas"), ("taints", "/spec/taints")] {
        words.extend(object.pointer(pointer).map(|value| format!("{label}={value}")));
    }
    for (key, value) in object["metadata"]["annotations"].as_object().into_iter().flatten() {
        if key.starts_with(keys::OURS) || SHOWN.contains(&key.as_str()) {
            words.push(format!("{key}={}", value.as_str().unwrap_or_default()));
        }
    }
    let holding: Vec<_> = object
        .items("/status/conditions")
        .iter()
        .filter(|one| one["status"] == "True")
        .filter_map(|one| one["type"].as_str())
        .collect();
    words.push(format!("[{}]", holding.join(" ")));
    words.retain(|word| !word.is_empty());
    words.join(" ")
}

fn save(scenario: &Scenario, objects: &[(Kind, Object)]) -> Result<PathBuf> {
    let dir = repository().join("target/bed-failures").join(scenario.namespace());
    fs::create_dir_all(&dir)?;
    let objects: Vec<&Value> = objects.iter().map(|(_, object)| &**object).collect();
    fs::write(dir.join("objects.json"), format!("{:#}", json!(objects)))?;

    let mut history: Vec<_> = scenario
        .promises
        .history()
        .iter()
        .map(|change| {
            (
                change.object.revision(),
                format!("{}{}", if change.gone { "gone: " } else { "" }, summary(change.kind, &change.object)),
            )
        })
        .collect();
    history.dedup_by(|(_, later), (_, earlier)| later == earlier);
    fs::write(
        dir.join("history.txt"),
        history.iter().map(|(revision, line)| format!("{revision} {line}\n")).collect::<String>(),
    )?;

    let requests = scenario.proxy.requests();
    fs::write(
        dir.join("requests.txt"),
        requests.iter().map(|one| format!("{:?} {one}\n", one.revision)).collect::<String>(),
    )?;
    for (index, controller) in scenario.controllers().iter().enumerate() {
        fs::write(dir.join(format!("controller-{index}.log")), controller.log())?;
    }
    let management = scenario.management();
    for manager in management.provider_managers.iter().chain([&management.manager]) {
        let log = manager.process.log();
        let mentions = log.lines().filter(|line| line.contains(scenario.namespace()));
        fs::write(dir.join(format!("{}.log", manager.name)), mentions.collect::<Vec<_>>().join("\n"))?;
    }
    Ok(dir)
}
