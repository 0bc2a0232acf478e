//! The API server: versions, finalizers, garbage collection, and one watch for each reader and kind.

use std::any::Any;
use std::sync::Arc;

use super::transcript::changes;
use super::{Millis, Stored, Who, World};
use crate::fleet::Change;
use crate::view::{Kind, Machine, Object, Remediation};

/// The kinds that Cluster API reads from its cache.
pub const CAPI_KINDS: [Kind; 6] =
    [Kind::Cluster, Kind::MachineDeployment, Kind::MachineSet, Kind::Machine, Kind::ControlPlane, Kind::MachinePool];

#[derive(Clone, Copy, Default)]
pub struct Watch {
    /// Counts the breaks. What was on its way before the last one is lost.
    pub epoch: u32,
    pub is_broken: bool,
    /// Events arrive in order, so none arrives before this.
    pub busy_until: Millis,
}

impl World {
    pub fn create<V: Stored>(&mut self, who: Who, mut view: V) {
        let meta = view.meta_mut();
        meta.uid = format!("u{}", self.version + 1);
        if meta.created == jiff::Timestamp::default() {
            meta.created = self.clock.whole_seconds();
        }
        self.store(who, view);
    }

    /// A write that changes nothing makes no new version. A deleting Machine goes with its last finalizer.
    pub fn edit<V: Stored>(&mut self, who: Who, name: &str, edit: impl FnOnce(&mut V)) {
        let Some(before) = V::table(&self.api).get(name) else { return };
        let mut view = V::clone(before);
        edit(&mut view);
        if let Some(machine) = (&mut view as &mut dyn Any).downcast_mut::<Machine>().filter(|it| it.is_deleting()) {
            machine.deleting_since.get_or_insert(self.clock.whole_seconds());
        }
        if let Some(machine) = (&view as &dyn Any).downcast_ref::<Machine>().filter(|it| self.is_finalized(it)) {
            self.remove::<Machine>(who, name);
            self.remove::<Remediation>(Who::Capi, name);
            self.provider(&self.pool_of(machine)).last_gone = Some(name.to_owned());
        } else if view != **before {
            self.store(who, view);
        }
    }

    pub fn patch<V: Stored>(&mut self, who: Who, seen: &Arc<V>, edit: impl FnOnce(&mut V)) {
        self.edit(who, &seen.meta().name, edit);
    }

    /// Whether it is still there, with the same UID.
    pub fn exists<V: Stored>(&self, seen: &V) -> bool {
        V::table(&self.api).get(&seen.meta().name).is_some_and(|it| it.meta().uid == seen.meta().uid)
    }

    pub fn has_object(&self, seen: &Object) -> bool {
        self.api.find(seen.kind(), &seen.meta().name).is_some_and(|it| it.meta().uid == seen.meta().uid)
    }

    pub fn delete<V: Stored>(&mut self, who: Who, name: &str) {
        self.edit(who, name, |view: &mut V| view.meta_mut().deleting = true);
    }

    pub fn remove<V: Stored>(&mut self, who: Who, name: &str) {
        let Some(view) = V::table(&self.api).get(name) else { return };
        let object = self.with_next_version(V::clone(view));
        self.api.forget(&object);
        self.say(who, || format!("{} {name} is gone", V::KIND));
        self.judge_change(Some(&object), None);
        self.publish(&Change::Deleted(object), V::KIND);
    }

    fn store<V: Stored>(&mut self, who: Who, view: V) {
        let object = self.with_next_version(view);
        let before = self.api.put(object.clone());
        self.say(who, || format!("{} {}", V::KIND, changes(before.as_ref(), &object)));
        self.judge_change(before.as_ref(), Some(&object));
        self.publish(&Change::Watched(object), V::KIND);
    }

    fn with_next_version(&mut self, mut view: impl Stored) -> Object {
        self.version += 1;
        view.meta_mut().version = self.version;
        view.into()
    }

    fn publish(&mut self, change: &Change, kind: Kind) {
        self.let_through_if_quiet();
        if CAPI_KINDS.contains(&kind) {
            self.send_change(Who::Capi, kind, change.clone());
        } else if kind == Kind::Remediation {
            self.wake_every(Kind::HealthCheck);
            if self.is_stock {
                self.wake_every(Kind::MachineSet);
                self.wake_every(Kind::MachinePool);
            }
        }
        for process in 0..self.processes.len() {
            if self.processes[process].is_some() && self.is_watched_kind(kind) {
                self.send_change(Who::Us(process), kind, change.clone());
            }
        }
    }

    fn send_change(&mut self, reader: Who, kind: Kind, change: Change) {
        let (lag, Watch { epoch, is_broken, .. }) = (self.watch_lag(), *self.watch(reader, kind));
        if !is_broken {
            let delay = self.delay_watch(reader, kind, lag);
            self.after(delay, move |world| match reader {
                _ if world.watch(reader, kind).epoch != epoch => {}
                Who::Us(process) => world.notify_process(process, change),
                _ => world.notify_capi(kind, change),
            });
        }
    }

    /// Lets no new event arrive for at least this long. Returns how long.
    pub fn delay_watch(&mut self, reader: Who, kind: Kind, delay: Millis) -> Millis {
        let (now, watch) = (self.clock.now, self.watch(reader, kind));
        watch.busy_until = watch.busy_until.max(now + delay);
        watch.busy_until - now
    }

    pub fn watch(&mut self, reader: Who, kind: Kind) -> &mut Watch {
        self.watches.entry((reader, kind)).or_default()
    }

    /// Drops what is on its way, and lists afresh after `delay`.
    pub fn break_watch(&mut self, process: usize, kind: Kind, delay: Millis) {
        let reader = Who::Us(process);
        let epoch = self.watch(reader, kind).epoch + 1;
        *self.watch(reader, kind) = Watch { epoch, is_broken: true, busy_until: 0 };
        self.notify_process(process, Change::ListBegan(kind));
        self.after(delay, move |world| {
            if world.watch(reader, kind).epoch == epoch {
                world.watch(reader, kind).is_broken = false;
                let objects = world.api.list(kind).into_iter().map(Change::Watched);
                objects.chain([Change::ListEnded(kind)]).for_each(|change| world.send_change(reader, kind, change));
            }
        });
    }
}
