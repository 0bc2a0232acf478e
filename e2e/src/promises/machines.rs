//! Promises 1 and 2, judged by replaying the history.
//!
//! A pool's oldest Machines, as many as its owner wants, are its members. Any more are spares. When a
//! member goes, a spare takes its place; if the member was serving, so must that spare be.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::flags::{Flags, time_at};
use super::{Allow, Violation};
use crate::api::{Change, Object, kinds::*};
use crate::keys;
use crate::proxy::Request;

#[derive(Default)]
struct Pool {
    cluster: String,
    wanted: usize,
    claimed: bool,
    deleting: bool,
    members: Vec<Object>,
    spares: Vec<Object>,
}

impl Pool {
    fn fill(&mut self) {
        while self.members.len() < self.wanted && !self.spares.is_empty() {
            let best = self.spares.iter().position(Object::is_serving).unwrap_or(0);
            self.members.push(self.spares.remove(best));
        }
    }
}

#[derive(Default)]
struct Replay<'a> {
    allowed: &'a [Allow],
    deleted_by_controller: HashSet<&'a str>,
    flags: Flags,
    pools: HashMap<String, Pool>,
    deleting_clusters: HashSet<String>,
    /// Machines whose deletion has been judged and that are not yet gone.
    leaving: HashSet<String>,
    violations: Vec<Violation>,
}

pub(super) fn judge(history: &[Change], writes: &[Request], allowed: &[Allow]) -> Vec<Violation> {
    let deletes = writes.iter().filter(|write| write.verb == "delete" && write.is_for(MACHINE) && write.landed());
    let deleted_by_controller = deletes.map(|write| write.name.as_str()).collect();
    let mut replay = Replay { allowed, deleted_by_controller, ..Replay::default() };
    // What a move deletes lives on, under the same name, at the target.
    for change in history.iter().filter(|change| change.object.annotation(keys::DELETE_FOR_MOVE).is_none()) {
        replay.flags.observe(change);
        match change.kind {
            MACHINE => replay.machine(change),
            MACHINE_DEPLOYMENT => replay.deployment(change),
            CLUSTER if change.gone || change.object.is_deleting() => {
                replay.deleting_clusters.insert(change.object.name().to_owned());
            }
            _ => {}
        }
    }
    replay.violations
}

impl Replay<'_> {
    fn deployment(&mut self, Change { object, gone, .. }: &Change) {
        let pool = self.pools.entry(object.name().to_owned()).or_default();
        let (replicas, claimed) = (object.count("/spec/replicas"), object.annotation(keys::CLAIM).is_some());
        // A scale-up under a claim counts from the claim's end: the controller may be past its last look.
        pool.wanted = if claimed && pool.claimed { replicas.min(pool.wanted) } else { replicas };
        pool.claimed = claimed;
        pool.deleting = *gone || object.is_deleting();
        pool.cluster = object.text("/spec/clusterName").to_owned();
        pool.fill();
    }

    fn machine(&mut self, Change { object: machine, gone, .. }: &Change) {
        let name = machine.name();
        if (*gone || machine.is_deleting()) && self.leaving.insert(name.to_owned()) {
            self.deletion(machine);
        }
        if *gone {
            self.leaving.remove(name);
        } else if !self.leaving.contains(name) {
            self.presence(machine);
        }
    }

    fn presence(&mut self, machine: &Object) {
        let Some(pool_name) = machine.label(keys::DEPLOYMENT_NAME) else { return };
        let pool = self.pools.entry(pool_name.to_owned()).or_default();
        if let Some(known) =
            pool.members.iter_mut().chain(&mut pool.spares).find(|known| known.name() == machine.name())
        {
            *known = machine.clone();
            return;
        }
        pool.spares.push(machine.clone());
        pool.fill();
        let now = time_at(machine, "/metadata/creationTimestamp").unwrap_or_else(Timestamp::now);
        let flagged = pool.members.iter().filter(|member| self.flags.covers(member, now)).count();
        if pool.spares.len() > flagged && !self.allowed.contains(&Allow::Rollout(pool_name.to_owned())) {
            let what = format!(
                "{} was made, so {pool_name} had {} spare for {flagged} flagged",
                machine.name(),
                pool.spares.len()
            );
            self.violations.push(Violation { promise: 2, what });
        }
    }

    fn deletion(&mut self, machine: &Object) {
        let (name, pool_name) = (machine.name(), machine.label(keys::DEPLOYMENT_NAME).unwrap_or_default());
        let by_controller = self.deleted_by_controller.contains(name);
        let mut broken = |promise, what| self.violations.push(Violation { promise, what });
        let Some(pool) = self.pools.get_mut(pool_name) else {
            if by_controller {
                broken(2, format!("{name} was deleted, and has no MachineDeployment"));
            }
            return;
        };
        pool.spares.retain(|spare| spare.name() != name);
        let Some(index) = pool.members.iter().position(|member| member.name() == name) else { return };
        let was_serving = pool.members.remove(index).is_serving();
        let (scaling_down, covered) = (pool.members.len() >= pool.wanted, pool.spares.iter().any(Object::is_serving));
        pool.fill();

        let excuses =
            [Allow::DeletionOf(name.into()), Allow::DeletionsIn(pool_name.into()), Allow::Rollout(pool_name.into())];
        let owner_did_it = scaling_down
            || pool.deleting
            || self.deleting_clusters.contains(&pool.cluster)
            || excuses.iter().any(|excuse| self.allowed.contains(excuse));
        if owner_did_it && !by_controller {
            return;
        }
        if was_serving && !covered && !scaling_down {
            broken(1, format!("{name} was deleted while serving, and {pool_name} had no serving spare"));
        }
        let now = time_at(machine, "/metadata/deletionTimestamp").unwrap_or_else(Timestamp::now);
        if !self.flags.covers(machine, now) {
            broken(2, format!("{name} was deleted, and is neither flagged nor a spare"));
        }
    }
}
