//! Promises 1 and 2, judged by replaying the history.
//!
//! A pool's oldest Machines, as many as its owner wants, are its members. Any more are spares. When a
//! member goes, a spare takes its place; if the member was serving, so must that spare be. Under `DeleteFirst` it need
//! not, as long as no more members are missing than the pool's budget.
//!
//! KubeadmControlPlane may delete a member too early, and a pre-drain hook then keeps it at work. So such a member
//! goes when its last hook does. So does one with the hook of `guardDeletes`, whose deletion by a person flags it.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::choices::Choices;
use super::flags::{Flags, time_at};
use super::{Allow, Violation};
use crate::api::{Change, Object, kinds::*};
use crate::keys;
use crate::proxy::Request;

#[derive(Default)]
struct Pool {
    owner: Option<Object>,
    /// The owner's count, but for a scale-up that does not count yet.
    wanted: usize,
    deleting: bool,
    members: Vec<Object>,
    spares: Vec<Object>,
}

impl Pool {
    fn replicas(&self) -> usize {
        self.owner.as_ref().map_or(0, |owner| owner.count("/spec/replicas"))
    }

    fn is_claimed(&self) -> bool {
        self.owner.as_ref().is_some_and(|owner| owner.annotation(keys::CLAIM).is_some())
    }

    /// A scale-up under a claim or an attempt counts from its end. The controller may be past its last look, and a
    /// detached Machine goes once the pool has gained one for it, without waiting for the rest.
    fn count_replicas(&mut self, stays_claimed: bool) {
        let has_attempt = self.members.iter().any(|member| member.annotation(keys::ATTEMPT).is_some());
        self.wanted = if stays_claimed || has_attempt { self.replicas().min(self.wanted) } else { self.replicas() };
        self.fill();
    }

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
    choices: Choices,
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
        replay.choices.observe(change);
        match change.kind {
            MACHINE => replay.machine(change),
            kind if change.object.is_pool(kind) => replay.owner(change),
            CLUSTER if change.gone || change.object.is_deleting() => {
                replay.deleting_clusters.insert(change.object.name().to_owned());
            }
            _ => {}
        }
    }
    replay.violations
}

impl Replay<'_> {
    fn owner(&mut self, Change { object, gone, .. }: &Change) {
        let pool = self.pools.entry(object.name().to_owned()).or_default();
        let was_claimed = pool.is_claimed();
        pool.owner = Some(object.clone());
        pool.deleting = *gone || object.is_deleting();
        pool.count_replicas(was_claimed && pool.is_claimed());
    }

    fn machine(&mut self, Change { object: machine, gone, .. }: &Change) {
        let name = machine.name();
        if !gone && self.is_kept_by_hook(machine) {
            if !machine.runs_etcd()
                && machine.annotation(keys::ATTEMPT).is_some()
                && !self.deleted_by_controller.contains(name)
            {
                self.flags.add(name);
            }
            return;
        }
        if (*gone || machine.is_deleting()) && self.leaving.insert(name.to_owned()) {
            self.deletion(machine);
        }
        if *gone {
            self.leaving.remove(name);
        } else if !self.leaving.contains(name) {
            self.presence(machine);
        }
        if let Some(pool) = machine.pool().and_then(|pool| self.pools.get_mut(pool)) {
            pool.count_replicas(pool.is_claimed());
        }
    }

    fn is_kept_by_hook(&self, machine: &Object) -> bool {
        let mut annotations = machine["metadata"]["annotations"].as_object().into_iter().flatten();
        let pool = machine.pool().and_then(|pool| self.pools.get(pool));
        let holds = |key: &str| key == keys::GUARD_HOOK || (machine.runs_etcd() && key.starts_with(keys::PRE_DRAIN));
        machine.is_deleting()
            && annotations.any(|(key, _)| holds(key))
            && pool.is_some_and(|pool| pool.members.iter().any(|member| member.name() == machine.name()))
    }

    fn presence(&mut self, machine: &Object) {
        let Some(pool_name) = machine.pool() else { return };
        let pool = self.pools.entry(pool_name.to_owned()).or_default();
        if machine.is_set_aside() && pool.members.iter().all(|member| member.name() != machine.name()) {
            return pool.spares.retain(|spare| spare.name() != machine.name());
        }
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
        let for_the_owner = if pool.is_claimed() { 0 } else { pool.replicas() - pool.wanted };
        if pool.spares.len() > flagged + for_the_owner && !self.allowed.contains(&Allow::Rollout(pool_name.to_owned()))
        {
            let what = format!(
                "{} was made, so {pool_name} had {} spare for {flagged} flagged",
                machine.name(),
                pool.spares.len()
            );
            self.violations.push(Violation { promise: 2, what });
        }
    }

    fn deletion(&mut self, machine: &Object) {
        let (name, pool_name) = (machine.name(), machine.pool().unwrap_or_default());
        let by_controller = self.deleted_by_controller.contains(name);
        let mut broken = |promise, what| self.violations.push(Violation { promise, what });
        let pool = self.pools.get_mut(pool_name);
        let Some((owner, pool)) = pool.and_then(|pool| Some((pool.owner.clone()?, pool))) else {
            if by_controller {
                broken(2, format!("{name} was deleted, and has no pool"));
            }
            return;
        };
        pool.spares.retain(|spare| spare.name() != name);
        let Some(index) = pool.members.iter().position(|member| member.name() == name) else { return };
        // A member that a hook kept may have failed since it was last looked at.
        let was_kept = machine.runs_etcd() || pool.members[index].annotation(keys::GUARD_HOOK).is_some();
        let was_serving = pool.members.remove(index).is_serving() && (!was_kept || machine.is("NodeReady"));
        let covers = |spare: &Object| if spare.runs_etcd() { spare.is("NodeReady") } else { spare.is_serving() };
        let (scaling_down, covered) = (pool.members.len() >= pool.wanted, pool.spares.iter().any(covers));
        // A set does not count a detached Machine, so a scale-down takes one of the others too.
        if scaling_down && machine.is_detached() && !pool.spares.is_empty() {
            pool.members.push(pool.spares.remove(0));
        }
        pool.fill();

        let excuses =
            [Allow::DeletionOf(name.into()), Allow::DeletionsIn(pool_name.into()), Allow::Rollout(pool_name.into())];
        let owner_did_it = scaling_down
            || pool.deleting
            || self.deleting_clusters.contains(machine.text("/spec/clusterName"))
            || excuses.iter().any(|excuse| self.allowed.contains(excuse));
        if owner_did_it && !by_controller {
            return;
        }
        if was_serving && !covered && !scaling_down {
            let missing = pool.wanted.saturating_sub(pool.members.iter().filter(|member| member.is_serving()).count());
            if machine.runs_etcd() || !self.choices.allow_delete_first(&owner, name) {
                broken(1, format!("{name} was deleted while serving, and {pool_name} had no serving spare"));
            } else if missing > self.choices.budget(&owner) {
                broken(
                    1,
                    format!("{name} was deleted first, and {pool_name} then had {missing} missing, over its budget"),
                );
            }
        }
        let now = time_at(machine, "/metadata/deletionTimestamp").unwrap_or_else(Timestamp::now);
        if !self.flags.covers(machine, now) {
            broken(2, format!("{name} was deleted, and is neither flagged nor a spare"));
        }
    }
}
