//! A process of the controller: the real [passes](crate::pass), whose requests and timers are events.
//!
//! A subject gets a pass only when the real code wakes it, so a missed wake-up leaves work undone.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::BTreeMap;
use std::future::pending;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;

use futures::channel::oneshot;
use futures::executor::LocalSpawner;
use futures::future::{RemoteHandle, select};
use futures::task::LocalSpawnExt;
use jiff::Timestamp;
use semver::Version;

use super::faults::{INJECTED_PANIC, RequestFault};
use super::workload::Watcher;
use super::world::Provider;
use super::{Millis, Request, SECOND, Safeguard, Sender, Who, World, cluster_of, millis};
use crate::api::reboot::Reboot;
use crate::error::Error;
use crate::fleet::{Change, Fleet};
use crate::pass::{self, Io, Read, State};
use crate::plan::{Access, Report, Snapshot, Step, Subject, WatchList, WorkloadAction};
use crate::view::{ControlPlaneVersions, InfrastructureMachine, Kind, Machine, Meta, Object, Reference, Remediator};

pub struct Process {
    pub id: usize,
    pub state: State,
    /// The server's version when it started.
    started_at: u64,
    pub world: Rc<RefCell<World>>,
    pub spawner: LocalSpawner,
    pub watchers: RefCell<BTreeMap<Subject, RunningWatcher>>,
    /// By pool: the version that our last step on a Machine has made, and when that was sent.
    last_steps: RefCell<BTreeMap<Subject, (u64, Millis)>>,
}

/// Dropping the handle ends the task.
type RunningWatcher = (Rc<Watcher>, RemoteHandle<()>);

/// The I/O of one pass.
pub struct Client {
    pub process: Rc<Process>,
    pub subject: Subject,
    /// The server's version at the last decision.
    decided_at: Cell<u64>,
    /// The same, if that decision has had the Machines read.
    listed_at: Cell<u64>,
    sender: Cell<Sender>,
}

impl World {
    pub fn start_process(&mut self) {
        if self.is_stock {
            return;
        }
        let id = self.processes.len();
        self.say(Who::Us(id), || "starts".to_owned());
        let budget = if self.without == Some(Safeguard::FleetBudget) { 99 } else { self.limits.fleet };
        let state = State::new(Fleet::new(self.settings(), budget));
        let (world, spawner) = (self.this.upgrade().unwrap(), self.spawner.clone().unwrap());
        let (started_at, (watchers, last_steps)) = (self.version, Default::default());
        let process = Rc::new(Process { id, state, started_at, world, spawner, watchers, last_steps });
        self.processes.push(Some(process.clone()));
        process.spawner.spawn_local(process.clone().run()).unwrap();
        for &kind in Kind::ALL {
            if self.is_watched_kind(kind) {
                let latency = self.latency();
                self.break_watch(id, kind, latency);
            } else {
                process.state.take_in(Change::ListEnded(kind));
            }
        }
    }

    /// Its tasks wait for events, and get none from now on.
    pub fn stop_process(&mut self, id: usize) {
        if self.processes[id].take().is_some() {
            self.say(Who::Us(id), || "stops".to_owned());
        }
    }

    /// The newest process that lives.
    pub fn leader(&self) -> Option<usize> {
        self.processes.iter().rposition(Option::is_some)
    }

    pub fn notify_process(&mut self, id: usize, change: Change) {
        let Some(Process { state, .. }) = self.processes[id].as_deref() else { return };
        let was_synced = state.fleet().store.is_synced();
        state.take_in(match change {
            Change::Watched(object) => Change::Watched(self.as_shown(object)),
            other => other,
        });
        if !was_synced && state.fleet().store.is_synced() {
            state.fleet().prime(self.clock.timestamp());
        }
    }
}

impl Process {
    pub fn world(&self) -> RefMut<'_, World> {
        self.world.borrow_mut()
    }

    async fn run(self: Rc<Self>) {
        loop {
            let now = self.world().clock.timestamp();
            while let Some(subject) = self.state.start_next(now) {
                self.spawner.spawn_local(self.client(subject).pass()).unwrap();
            }
            let changed = pin!(self.state.queue.changed.notified());
            match self.state.next_alarm(now) {
                Some(alarm) => _ = select(changed, pin!(self.sleep(millis(alarm) + 1 - millis(now)))).await,
                None => changed.await,
            }
            let delay = self.world().pass_delay();
            self.sleep(delay).await;
        }
    }

    pub fn client(self: &Rc<Self>, subject: Subject) -> Client {
        let (read_from, is_releasing) = (self.world().version, self.state.fleet().settings.releasing);
        let sender =
            Sender { process: self.id, started_at: self.started_at, read_from, is_releasing, ..Sender::default() };
        let (decided_at, listed_at) = (Cell::new(read_from), Cell::default());
        Client { process: self.clone(), subject, decided_at, listed_at, sender: Cell::new(sender) }
    }

    pub async fn sleep(&self, delay: Millis) {
        let (ring, rung) = oneshot::channel();
        self.world().after(delay, |_| ring.send(()).unwrap_or_default());
        self.receive(rung).await;
    }

    /// Never returns in a process that has stopped.
    async fn receive<T>(&self, message: oneshot::Receiver<T>) -> T {
        let message = message.await.ok().filter(|_| self.world().processes[self.id].is_some());
        let Some(message) = message else { return pending().await };
        message
    }
}

impl Client {
    async fn pass(self) {
        let panic = pass::run(&self, &self.process.state, self.subject.clone()).await;
        if let Some(panic) = panic.filter(|panic| panic != INJECTED_PANIC) {
            self.process.world().broke("it panics", panic);
        }
    }

    /// A live read with no list of Machines begins with our last step on one, if that was in the second before.
    fn read_from(&self) -> u64 {
        let (decided_at, last_step) =
            (self.decided_at.get(), self.process.last_steps.borrow().get(&self.subject).copied());
        match last_step.filter(|_| self.listed_at.get() != decided_at) {
            Some((version, sent_at)) if millis(self.now()) <= sent_at + SECOND => version,
            _ => decided_at,
        }
    }

    fn watcher(&self) -> Option<Rc<Watcher>> {
        self.process.watchers.borrow().get(&self.subject).map(|(watcher, _)| watcher.clone())
    }

    pub async fn send(&self, sender: Sender, request: Request) -> Result<Vec<Object>, Error> {
        let (reply_to, reply) = oneshot::channel();
        if self.process.world().send(request, &self.subject, sender, reply_to) == Some(RequestFault::Panic) {
            std::panic::resume_unwind(Box::new(INJECTED_PANIC));
        }
        self.process.receive(reply).await
    }
}

impl Io for Client {
    fn now(&self) -> Timestamp {
        self.process.world().clock.timestamp()
    }

    fn watch_filter(&self) -> Option<&str> {
        None
    }

    async fn read(&self, _: &str, read: Read) -> Result<Vec<Object>, Error> {
        if matches!(read, Read::MachinesOf(_)) || self.subject.pool_key().is_none() {
            self.listed_at.set(self.decided_at.get());
        }
        self.sender.update(|sender| Sender { read_from: self.read_from(), ..sender });
        self.send(self.sender.get(), Request::Read(read)).await
    }

    async fn read_infrastructure(&self, _: &str, of: &Reference) -> Result<InfrastructureMachine, Error> {
        let found = Rc::new(Cell::new(None));
        self.send(self.sender.get(), Request::ReadInfrastructure(of.name.clone(), found.clone())).await?;
        Ok(found.take().unwrap())
    }

    async fn read_remediator(&self, machine: &Machine, reboot: &Reboot) -> Result<Remediator, Error> {
        let latency = self.process.world().latency();
        self.process.sleep(latency).await;
        self.process.world().read_remediator(machine.name(), reboot)
    }

    /// An upgrade lasts for as long as any pool of the Cluster fails its preflight checks.
    async fn read_versions(&self, _: &str, of: &Reference) -> Result<ControlPlaneVersions, Error> {
        let latency = self.process.world().latency();
        self.process.sleep(latency).await;
        let is_blocked = |(pool, it): (&String, &Provider)| cluster_of(pool) == of.name && it.fails_preflight;
        let wanted = Version::new(1, 34, self.process.world().providers.iter().any(is_blocked).into());
        Ok(ControlPlaneVersions { read_at: self.now(), wanted: Some(wanted), running: Some(Version::new(1, 34, 0)) })
    }

    async fn step(&self, step: &Step) -> Result<Option<Object>, Error> {
        let (process, sent_at) = (&self.process, millis(self.now()));
        let reply = self.send(self.sender.get(), Request::Step(step.clone())).await?.pop();
        if let Some(Object::Machine(new)) = &reply {
            process.last_steps.borrow_mut().insert(self.subject.clone(), (new.meta.version, sent_at));
            if process.world().without == Some(Safeguard::Barrier) {
                // The watch seems to have come this far.
                let meta = Meta { version: new.meta.version, ..Meta::default() };
                process.state.take_in(Change::Deleted(Machine { meta, ..Machine::default() }.into()));
            }
        }
        Ok(reply)
    }

    async fn report(&self, _: Kind, report: &Report) -> Result<Option<Object>, Error> {
        Ok(self.send(self.sender.get(), Request::Report(Box::new(report.clone()))).await?.pop())
    }

    fn workload(&self, _: &Subject) -> Access {
        self.decided_at.set(self.process.world().version);
        match self.watcher() {
            Some(watcher) => watcher.access.borrow().clone(),
            None if self.process.world().has_workloads => Access::Open(Arc::default()),
            None => Access::Off,
        }
    }

    fn watch_workload(&self, snapshot: &Snapshot, list: Option<WatchList>) {
        let read_at = millis(snapshot.live_read_began.unwrap_or(self.now()));
        let policy = snapshot.policies.first().map_or(0, |policy| policy.meta.generation as usize);
        self.sender.update(|sender| Sender { read_at, policy, ..sender });

        let (process, access) = (&self.process, self.workload(&self.subject));
        let mut watchers = process.watchers.borrow_mut();
        let Some(mut list) = list else { return drop(watchers.remove(&self.subject)) };
        let (watcher, _) = watchers.entry(self.subject.clone()).or_insert_with(|| {
            let watcher = Rc::new(Watcher { access: access.into(), ..Watcher::default() });
            let task = watcher.clone().run(process.client(self.subject.clone()));
            (watcher, process.spawner.spawn_local_with_handle(task).unwrap())
        });
        list.live |= watcher.list.borrow().live;
        if watcher.list.replace(list) != *watcher.list.borrow() {
            watcher.changed.notify_one();
        }
    }

    fn write_workload(&self, _: &Subject, actions: Vec<WorkloadAction>) {
        self.watcher().inspect(|watcher| watcher.queue(actions, self.sender.get()));
    }

    async fn await_workload_read(&self, _: &Subject) {
        if self.watcher().is_some_and(|watcher| watcher.list.borrow().live) {
            self.process.sleep(30).await;
        }
    }
}
