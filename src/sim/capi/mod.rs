//! Cluster API's manager. Its controllers share one cache for each kind, and each cache lags on its own.
//!
//! A reconcile reads the caches in one instant. Its writes then land one by one, most with no precondition
//! but the UID, and the next reconcile of that object waits until the caches have the children that it wrote.

mod deployment;
mod health_check;
mod machine;
mod set;

use std::collections::VecDeque;

pub use self::machine::FINALIZER;
pub use self::set::new_set;
use super::clock::Millis;
use super::objects::{Objects, kind_of};
use super::server::{CAPI_KINDS, Watch};
use super::world::{Reader, Who, World};
use crate::api::condition::Truth;
use crate::fleet::Change;
use crate::view::{Cluster, ConditionStatus, Kind, Meta, Object};

/// An object's place in the work queue.
type Key = usize;

/// One request of a reconcile.
type Write = Box<dyn FnOnce(&mut World)>;

#[derive(Default)]
pub struct Capi {
    cache: Objects,
    /// The last version that each kind's cache has taken in.
    cached_up_to: [u64; Kind::ALL.len()],
    queue: Vec<Item>,
}

struct Item {
    kind: Kind,
    name: String,
    is_due: bool,
    woke_meanwhile: bool,
    writes: VecDeque<Write>,
    /// `DeferNextReconcileUntilCacheUpToDate`.
    awaits: Option<(Kind, u64)>,
}

impl World {
    /// Brings the caches up to date at once, and forgets the reconciles in progress: a manager that has just started.
    pub fn restart_capi(&mut self) {
        self.capi.cache = self.api.clone();
        self.capi.cached_up_to.fill(self.version);
        for kind in CAPI_KINDS {
            let watch = self.watches.of(Reader::Capi, kind);
            *watch = Watch { epoch: watch.epoch + 1, ..Watch::default() };
        }
        self.capi.queue.iter_mut().for_each(|item| item.writes.clear());
    }

    pub fn capi_takes_in(&mut self, change: Change) {
        let (object, before) = match change {
            Change::Watched(object) => (object.clone(), self.capi.cache.put(object)),
            Change::Deleted(object) => {
                self.capi.cache.forget(&object);
                (object, None)
            }
            other => panic!("Cluster API's watches do not bring {other:?}"),
        };
        self.capi.cached_up_to[kind_of(&object) as usize] = object.meta().version;
        self.wake(kind_of(&object), &object.meta().name);
        match (&object, &before) {
            (Object::Cluster(_), _) => self.wake_all(),
            (Object::MachineDeployment(pool), Some(Object::MachineDeployment(old)))
                if pool.template == old.template => {}
            (Object::MachineDeployment(_), _) => self.wake_all(),
            (Object::MachineSet(set), _) => self.wake(Kind::MachineDeployment, set.pool.as_deref().unwrap()),
            (Object::Machine(machine), _) => {
                self.wake(Kind::MachineSet, machine.set().unwrap());
                self.wake(Kind::MachineDeployment, machine.pool().unwrap());
                self.wake_health_checks();
            }
            _ => {}
        }
    }

    pub fn wake_all(&mut self) {
        for object in CAPI_KINDS.map(|kind| self.capi.cache.list(kind)).concat() {
            self.wake(kind_of(&object), &object.meta().name);
        }
        self.wake_health_checks();
    }

    pub fn wake_health_checks(&mut self) {
        for check in self.api.list(Kind::HealthCheck) {
            self.wake(Kind::HealthCheck, &check.meta().name);
        }
    }

    fn wake(&mut self, kind: Kind, name: &str) {
        let key = self.key(kind, name);
        if !std::mem::replace(&mut self.capi.queue[key].is_due, true) {
            let delay = self.reconcile_delay();
            self.after(delay, move |world| world.reconcile(key));
        }
    }

    fn requeue_at(&mut self, time: Millis, kind: Kind, name: &str) {
        let key = self.key(kind, name);
        self.after(time - self.clock.now, move |world| world.reconcile(key));
    }

    fn key(&mut self, kind: Kind, name: &str) -> Key {
        let queue = &mut self.capi.queue;
        queue.iter().position(|item| item.kind == kind && item.name == name).unwrap_or_else(|| {
            let (name, writes) = (name.to_owned(), VecDeque::new());
            queue.push(Item { kind, name, is_due: false, woke_meanwhile: false, writes, awaits: None });
            queue.len() - 1
        })
    }

    fn reconcile(&mut self, key: Key) {
        let item = &mut self.capi.queue[key];
        item.is_due = false;
        item.woke_meanwhile = !item.writes.is_empty();
        // The event that it waits for wakes it again.
        let is_behind = item.awaits.is_some_and(|(kind, version)| self.capi.cached_up_to[kind as usize] < version);
        if item.woke_meanwhile || is_behind {
            return;
        }
        let objects = if item.kind == Kind::HealthCheck { &self.api } else { &self.capi.cache };
        let writes = match objects.find(item.kind, &item.name) {
            Some(Object::Cluster(cluster)) => self.reconcile_cluster(&cluster),
            Some(Object::MachineDeployment(pool)) => self.reconcile_deployment(&pool),
            Some(Object::MachineSet(set)) => self.reconcile_set(&set),
            Some(Object::Machine(machine)) => self.reconcile_machine(&machine),
            Some(Object::HealthCheck(check)) => self.reconcile_health_check(&check),
            _ => Vec::new(),
        };
        if !writes.is_empty() {
            self.capi.queue[key].writes = writes.into();
            let latency = self.latency();
            self.after(latency, move |world| world.land(key));
        }
    }

    fn land(&mut self, key: Key) {
        let Some(write) = self.capi.queue[key].writes.pop_front() else { return };
        write(self);
        let item = &self.capi.queue[key];
        if !item.writes.is_empty() {
            let latency = self.latency();
            self.after(latency, move |world| world.land(key));
        } else if item.woke_meanwhile {
            let (kind, name) = (item.kind, item.name.clone());
            self.wake(kind, &name);
        }
    }

    fn await_cache(&mut self, (kind, name): (Kind, &str), child: Kind, version: u64) {
        let key = self.key(kind, name);
        self.capi.queue[key].awaits = Some((child, version));
    }

    fn exists(&self, kind: Kind, meta: &Meta) -> bool {
        self.api.find(kind, &meta.name).is_some_and(|object| object.meta().uid == meta.uid)
    }

    fn reconcile_cluster(&mut self, cluster: &Cluster) -> Vec<Write> {
        let (name, paused) = (cluster.meta.name.clone(), cluster.paused);
        if cluster.seen_paused.status == Truth::from(paused) {
            return Vec::new();
        }
        let signal = self.signal(paused);
        vec![Box::new(move |world| {
            drop(world.edit(Who::Capi, &name, |c: &mut Cluster| turn(&mut c.seen_paused, signal)))
        })]
    }

    pub fn signal(&self, holds: bool) -> ConditionStatus {
        ConditionStatus { status: holds.into(), since: self.clock.whole_seconds() }
    }
}

/// A condition keeps its time unless its status changes.
pub fn turn(condition: &mut ConditionStatus, to: ConditionStatus) {
    if condition.status != to.status {
        *condition = to;
    }
}
