//! Kept Machines, and `discard`.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use serde_json::json;

use super::Exit;
use super::args::Selection;
use super::screen::short_duration;
use super::session::{Session, failure, key};
use crate::api::keys;
use crate::view::{Kind, Machine};

/// A Machine stays for as long as it is kept, and its record for only 7 days.
pub fn all(session: &Session) -> impl Iterator<Item = &Arc<Machine>> {
    session.fleet.store.machines.all().filter(|machine| machine.is_kept())
}

pub fn describe(session: &Session, machine: &Machine) -> String {
    let age = machine.deleting_since.map(|since| short_duration(session.now().duration_since(since)));
    let state = age.map_or("is kept".to_owned(), |age| format!("has been kept for {age}"));
    format!("Machine {}/{} {state}. {}", machine.meta.namespace, machine.name(), remedy(session, machine))
}

pub fn remedy(session: &Session, machine: &Machine) -> String {
    format!("To destroy its VM: {}", session.command(&format!("discard {}", machine.name()), &machine.meta.namespace))
}

pub async fn discard(mut session: Session, names: Vec<String>, is_dry_run: bool) -> Result<Exit> {
    session.load(&[Kind::Machine]).await?;
    let selection = Selection { names, selector: None };
    let machines = selection.machines_or_nodes(&session).await?;
    for machine in &machines {
        let Machine { meta, has_keep_hook, .. } = &**machine;
        let record = session.record_of(&meta.namespace, &meta.name);
        let instead = record.filter(|record| record.is_open() && record.spec.keeps()).map(|_| {
            let command = session.command(&format!("machine {} --keep=false", meta.name), &meta.namespace);
            format!(" It will be, once it is drained. To let its VM go then: {command}")
        });
        ensure!(
            machine.is_kept() || (*has_keep_hook && meta.deleting),
            "Machine {} is not kept, so nothing was discarded.{}",
            meta.name,
            instead.unwrap_or_default()
        );
    }
    // Before the writes, since a Machine may be gone a moment after its own.
    session.emit(machines.iter().map(|machine| (Kind::Machine, key(&machine.meta))), selection.is_list()).await?;
    for machine in &machines {
        let name = machine.name();
        if is_dry_run {
            session.screen.say(&format!("Would discard Machine {name}, and Cluster API would destroy its VM."));
            continue;
        }
        let patch = json!({"metadata": {"annotations": {keys::KEEP_HOOK: null}}});
        session.patch(Kind::Machine, &machine.meta, patch).await.map_err(|error| match error.code() {
            Some(403) => anyhow!(
                "you may not discard Machine {name}. That takes `patch` on Machines, which none of our roles for \
                 people has. Ask whoever manages Cluster {}.",
                machine.cluster
            ),
            _ => failure(&format!("discard Machine {name}"), &error),
        })?;
        session.screen.say(&format!("Discarded Machine {name}. Cluster API now destroys its VM."));
    }
    Ok(Exit::Done)
}
