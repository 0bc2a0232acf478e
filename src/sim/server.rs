//! The API server: versions, finalizers, garbage collection, and one watch for each reader and kind.

use std::sync::Arc;

use super::clock::Millis;
use super::objects::{Stored, kind_of};
use super::safeguard::Safeguard;
use super::transcript::summary;
use super::world::{Reader, Who, World};
use crate::api::keys;
use crate::fleet::Change;
use crate::view::{Kind, Machine, Object, PoolRefresh, Remediation};

const KINDS: usize = Kind::ALL.len();
/// The kinds that Cluster API reads from its cache.
pub const CAPI_KINDS: [Kind; 4] = [Kind::Cluster, Kind::MachineDeployment, Kind::MachineSet, Kind::Machine];

#[derive(Default)]
pub struct Watches {
    capi: [Watch; KINDS],
    ours: Vec<[Watch; KINDS]>,
}

#[derive(Clone, Copy, Default)]
pub struct Watch {
    /// Counts the breaks. What was on its way before the last one is lost.
    pub epoch: u32,
    pub is_broken: bool,
    /// Events arrive in order, so none arrives before this.
    pub busy_until: Millis,
}

impl Watches {
    pub fn of(&mut self, reader: Reader, kind: Kind) -> &mut Watch {
        match reader {
            Reader::Capi => &mut self.capi[kind as usize],
            Reader::Process(process) => {
                self.ours.resize(self.ours.len().max(process + 1), [Watch::default(); KINDS]);
                &mut self.ours[process][kind as usize]
            }
        }
    }
}

impl World {
    pub fn create<V: Stored>(&mut self, who: Who, mut view: V) -> Arc<V> {
        let meta = view.meta_mut();
        meta.uid = format!("u{}", self.version + 1);
        if meta.created == jiff::Timestamp::default() {
            meta.created = self.clock.whole_seconds();
        }
        self.store(who, view)
    }

    /// A write that changes nothing makes no new version.
    pub fn edit<V: Stored>(&mut self, who: Who, name: &str, edit: impl FnOnce(&mut V)) -> Option<Arc<V>> {
        let before = V::table(&self.api).get(name)?.clone();
        let mut view = V::clone(&before);
        edit(&mut view);
        Some(if view == *before { before } else { self.store(who, view) })
    }

    /// Like `edit`, and removes a deleting Machine with its last finalizer. That answers with the Machine as it was.
    pub fn edit_machine(&mut self, who: Who, name: &str, edit: impl FnOnce(&mut Machine)) -> Option<Arc<Machine>> {
        let before = self.api.machines.get(name)?.clone();
        let mut machine = Machine::clone(&before);
        edit(&mut machine);
        let holds = |finalizer: &String| match self.without {
            Some(Safeguard::Finalizer) => finalizer != keys::FINALIZER,
            Some(Safeguard::FenceFinalizer) => finalizer != keys::FENCE,
            _ => true,
        };
        if !machine.is_deleting() || machine.finalizers.iter().any(holds) {
            return Some(if machine == *before { before } else { self.store(who, machine) });
        }
        self.remove::<Machine>(who, name);
        self.remove::<Remediation>(Who::Capi, name);
        self.provider(before.pool()?).last_gone = Some(name.to_owned());
        Some(before)
    }

    pub fn delete_machine(&mut self, who: Who, name: &str) -> Option<Arc<Machine>> {
        self.edit_machine(who, name, |machine| machine.meta.deleting = true)
    }

    pub fn remove_pool(&mut self, name: &str) {
        self.remove::<crate::view::MachineDeployment>(Who::Capi, name);
        self.remove::<PoolRefresh>(Who::Capi, name);
    }

    pub fn remove<V: Stored>(&mut self, who: Who, name: &str) {
        let Some(mut view) = V::table(&self.api).get(name).map(|view| V::clone(view)) else { return };
        self.version += 1;
        view.meta_mut().version = self.version;
        let object: Object = view.into();
        self.api.forget(&object);
        self.say(who, format_args!("{} {name} is gone", V::KIND));
        self.judge_change(Some(&object), None);
        self.publish(&Change::Deleted(object), V::KIND);
    }

    fn store<V: Stored>(&mut self, who: Who, mut view: V) -> Arc<V> {
        self.version += 1;
        view.meta_mut().version = self.version;
        let view = Arc::new(view);
        let object = V::object(view.clone());
        let before = self.api.put(object.clone());
        if self.transcript.is_some() {
            self.say(who, format_args!("{}", summary(&object)));
        }
        self.judge_change(before.as_ref(), Some(&object));
        self.publish(&Change::Watched(object), V::KIND);
        view
    }

    fn publish(&mut self, change: &Change, kind: Kind) {
        if CAPI_KINDS.contains(&kind) {
            self.send_change(Reader::Capi, kind, change.clone());
        } else if kind == Kind::Remediation {
            self.wake_health_checks();
        }
        for process in 0..self.processes.len() {
            if self.processes[process].is_some() {
                self.send_change(Reader::Process(process), kind, change.clone());
            }
        }
    }

    fn send_change(&mut self, reader: Reader, kind: Kind, change: Change) {
        let due = self.clock.now + self.watch_lag();
        let watch = self.watches.of(reader, kind);
        if !watch.is_broken {
            watch.busy_until = watch.busy_until.max(due);
            let (delay, epoch) = (watch.busy_until - self.clock.now, watch.epoch);
            self.after(delay, move |world| match reader {
                _ if world.watches.of(reader, kind).epoch != epoch => {}
                Reader::Capi => world.capi_takes_in(change),
                Reader::Process(process) => world.notify_process(process, change),
            });
        }
    }

    /// Drops what is on its way, and lists afresh after `delay`.
    pub fn break_watch(&mut self, process: usize, kind: Kind, delay: Millis) {
        let watch = self.watches.of(Reader::Process(process), kind);
        *watch = Watch { epoch: watch.epoch + 1, is_broken: true, busy_until: 0 };
        let epoch = watch.epoch;
        self.notify_process(process, Change::ListBegan(kind));
        self.after(delay, move |world| world.list(process, kind, epoch));
    }

    fn list(&mut self, process: usize, kind: Kind, epoch: u32) {
        let reader = Reader::Process(process);
        let watch = self.watches.of(reader, kind);
        if watch.epoch != epoch {
            return;
        }
        watch.is_broken = false;
        for object in self.api.list(kind) {
            self.send_change(reader, kind_of(&object), Change::Watched(object));
        }
        self.send_change(reader, kind, Change::ListEnded(kind));
    }
}
