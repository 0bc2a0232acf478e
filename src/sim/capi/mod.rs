//! Cluster API's manager. Its controllers share one cache for each kind, and each cache lags on its own.
//!
//! A reconcile reads the caches in one instant. Its writes then land one by one, most with no precondition
//! but the UID, and the next reconcile of that object waits until the caches have the children that it wrote.

mod control_plane;
mod deployment;
mod health_check;
mod machine;
mod machine_pool;
mod set;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

pub use self::control_plane::UNKNOWN_HEALTH;
pub use self::machine::FINALIZER;
pub use self::set::{new_set, owner, resize};
use super::server::{CAPI_KINDS, Watch};
use super::{Millis, Objects, Stored, Who, World};
use crate::api::pool::PoolKind;
use crate::fleet::Change;
use crate::view::{Cluster, ConditionStatus, Kind, Object};

/// One request of a reconcile.
type Write = Box<dyn FnOnce(&mut World)>;

#[derive(Default)]
pub struct Capi {
    cache: Objects,
    /// The last version that each kind's cache has taken in.
    cached_up_to: [u64; Kind::ALL.len()],
    queue: BTreeMap<(Kind, String), QueueEntry>,
}

#[derive(Default)]
struct QueueEntry {
    is_due: bool,
    woke_meanwhile: bool,
    writes: VecDeque<Write>,
    /// `DeferNextReconcileUntilCacheUpToDate`.
    awaits: Option<(Kind, u64)>,
    is_deferred: bool,
}

impl World {
    /// Brings the caches up to date at once, and forgets the reconciles in progress: a manager that has just started.
    pub fn restart_capi(&mut self) {
        self.capi.cache = self.api.clone();
        self.capi.cached_up_to.fill(self.version);
        for kind in CAPI_KINDS {
            let watch = self.watch(Who::Capi, kind);
            *watch = Watch { epoch: watch.epoch + 1, ..Watch::default() };
        }
        self.capi.queue.values_mut().for_each(|entry| entry.writes.clear());
    }

    pub fn notify_capi(&mut self, kind: Kind, change: Change) {
        let (object, before) = match change {
            Change::Watched(object) => (object.clone(), self.capi.cache.put(object)),
            Change::Deleted(object) => {
                self.capi.cache.forget(&object);
                (object, None)
            }
            other => panic!("Cluster API's watches do not bring {other:?}"),
        };
        self.capi.cached_up_to[kind as usize] = object.meta().version;
        self.wake(kind, &object.meta().name);
        match (&object, &before) {
            (Object::Cluster(_), _) => self.wake_all(),
            (Object::MachineDeployment(pool), Some(Object::MachineDeployment(old)))
                if pool.template == old.template => {}
            (Object::MachineDeployment(_), _) => self.wake_all(),
            (Object::MachineSet(set), _) => self.wake_pool(&set.pool),
            (Object::Machine(machine), _) => {
                let former = if let Some(Object::Machine(old)) = &before { old.set() } else { None };
                machine.set().or(former).inspect(|set| self.wake(Kind::MachineSet, set));
                self.wake_pool(&self.pool_of(machine));
                self.wake_every(Kind::HealthCheck);
            }
            _ => {}
        }
        let has_waited = |it: &QueueEntry| it.is_deferred && it.awaits == Some((kind, object.meta().version));
        let deferred = Vec::from_iter(self.capi.queue.iter().filter(|(_, it)| has_waited(it)).map(|it| it.0.clone()));
        deferred.iter().for_each(|(kind, name)| self.wake(*kind, name));
    }

    pub fn wake_all(&mut self) {
        CAPI_KINDS.into_iter().chain([Kind::HealthCheck]).for_each(|kind| self.wake_every(kind));
    }

    pub fn wake_every(&mut self, kind: Kind) {
        self.cache_of(kind).list(kind).iter().for_each(|object| self.wake(kind, &object.meta().name));
    }

    fn cache_of(&self, kind: Kind) -> &Objects {
        if CAPI_KINDS.contains(&kind) { &self.capi.cache } else { &self.api }
    }

    fn wake_pool(&mut self, key: &str) {
        let (kind, name) = PoolKind::of(key);
        self.wake(kind.into(), name);
    }

    /// The owner's next reconcile waits until the cache has the Machine as it is now.
    fn await_machine(&mut self, kind: Kind, owner: &str, machine: &str) {
        let version = self.api.machines.get(machine).map_or(0, |machine| machine.meta.version);
        self.queue_entry(kind, owner).awaits = Some((Kind::Machine, version));
    }

    fn wake(&mut self, kind: Kind, name: &str) {
        if !std::mem::replace(&mut self.queue_entry(kind, name).is_due, true) {
            let delay = self.reconcile_delay();
            self.requeue_at(self.clock.now + delay, kind, name);
        }
    }

    fn requeue_at(&mut self, time: Millis, kind: Kind, name: &str) {
        let name = name.to_owned();
        self.after(time - self.clock.now, move |world| world.reconcile(kind, name));
    }

    fn queue_entry(&mut self, kind: Kind, name: &str) -> &mut QueueEntry {
        self.capi.queue.entry((kind, name.to_owned())).or_default()
    }

    fn reconcile(&mut self, kind: Kind, name: String) {
        let cached_up_to = self.capi.cached_up_to;
        let entry = self.queue_entry(kind, &name);
        (entry.is_due, entry.woke_meanwhile) = (false, !entry.writes.is_empty());
        // The event that it waits for wakes it again.
        entry.is_deferred = entry.awaits.is_some_and(|(kind, version)| cached_up_to[kind as usize] < version);
        if entry.woke_meanwhile || entry.is_deferred {
            return;
        }
        let writes = match self.cache_of(kind).find(kind, &name) {
            Some(Object::Cluster(cluster)) => Vec::from_iter(self.reconcile_cluster(&cluster)),
            Some(Object::MachineDeployment(pool)) => self.reconcile_deployment(&pool),
            Some(Object::MachineSet(set)) => self.reconcile_set(&set),
            Some(Object::ControlPlane(pool)) => self.reconcile_control_plane(&pool),
            Some(Object::MachinePool(pool)) => self.reconcile_machine_pool(&pool),
            Some(Object::Machine(machine)) => Vec::from_iter(self.reconcile_machine(&machine)),
            Some(Object::HealthCheck(check)) => self.reconcile_health_check(&check),
            _ => Vec::new(),
        };
        self.queue_entry(kind, &name).writes = writes.into();
        self.send_next_write(kind, name);
    }

    fn send_next_write(&mut self, kind: Kind, name: String) {
        let entry = self.queue_entry(kind, &name);
        if !entry.writes.is_empty() {
            let latency = self.latency();
            self.after(latency, move |world| {
                let Some(write) = world.queue_entry(kind, &name).writes.pop_front() else { return };
                write(world);
                world.send_next_write(kind, name);
            });
        } else if entry.woke_meanwhile {
            self.wake(kind, &name);
        }
    }

    /// The write with which a reconcile ends if it finds its object newly paused or resumed.
    fn acknowledge_pause<V: Stored>(
        &self,
        seen: &Arc<V>,
        is_paused: bool,
        condition: fn(&mut V) -> &mut ConditionStatus,
    ) -> Vec<Write> {
        let paused = self.condition(is_paused);
        vec![on(seen, move |world, seen| {
            // The patch helper writes a condition only onto the version that its cache has.
            let version = |objects| V::table(objects).get(&seen.meta().name).map(|it| it.meta().version);
            if version(&world.capi.cache) == version(&world.api) {
                world.patch(Who::Capi, seen, |it| set_condition(condition(it), paused));
            }
        })]
    }

    fn reconcile_cluster(&self, cluster: &Arc<Cluster>) -> Option<Write> {
        let paused = self.condition(cluster.paused);
        (cluster.seen_paused.status != paused.status)
            .then(|| patch(cluster, move |it| set_condition(&mut it.seen_paused, paused)))
    }

    pub fn condition(&self, holds: bool) -> ConditionStatus {
        ConditionStatus { status: holds.into(), since: self.clock.whole_seconds() }
    }
}

/// A write that lands only while the object is there, with the UID that was seen.
fn on<V: Stored>(seen: &Arc<V>, write: impl FnOnce(&mut World, &Arc<V>) + 'static) -> Write {
    let seen = seen.clone();
    Box::new(move |world| {
        if world.exists(&*seen) {
            write(world, &seen);
        }
    })
}

fn patch<V: Stored>(seen: &Arc<V>, edit: impl FnOnce(&mut V) + 'static) -> Write {
    on(seen, |world, seen| world.patch(Who::Capi, seen, edit))
}

/// A condition keeps its time unless its status changes.
pub fn set_condition(condition: &mut ConditionStatus, to: ConditionStatus) {
    if condition.status != to.status {
        *condition = to;
    }
}
