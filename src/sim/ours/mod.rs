//! A process of the controller: `controller/mod.rs` and `agenda.rs` around the real [`Fleet`].
//!
//! A subject gets a pass only when the real code would wake it, so a missed wake-up leaves work undone.

mod live;
mod pass;
mod writes;

use std::collections::BTreeMap;

use self::live::{Found, Read};
use self::pass::Pass;
pub use self::writes::label;
use super::clock::{Millis, millis};
use super::trouble::Mishap;
use super::world::{self, Who, World};
use crate::fleet::{Change, Fleet};
use crate::plan::{Report, Step, Subject};
use crate::view::{Kind, Object};

/// What the harness can take away from the controller, to show that the simulator would miss it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Safeguard {
    /// The server lets a Machine go in spite of our finalizer.
    Finalizer,
    /// The planner is shown `Deleting=True` on every deleted Machine.
    WaitForDeleting,
    /// The planner is shown `Paused=True` as soon as it has paused.
    WaitForPaused,
    /// The server ignores the version that a step is for.
    Preconditions,
    /// The cache is passed off as a live read.
    LiveRead,
}

pub struct Process {
    id: usize,
    fleet: Fleet,
    is_primed: bool,
    agenda: Vec<Entry>,
    /// When each object that a request failed for may be tried again.
    backoffs: BTreeMap<(Kind, String), Millis>,
    expiry: Option<Millis>,
    /// The server's version when it started.
    started_at: u64,
}

struct Entry {
    subject: Subject,
    is_woken: bool,
    is_running: bool,
    alarm: Option<Millis>,
    /// While it waits for an answer.
    pass: Option<Box<Pass>>,
}

pub enum Event {
    Changed(Change),
    Begin {
        entry: usize,
    },
    Alarm {
        entry: usize,
    },
    Expiry,
    /// A request reaches the server, whether or not its sender still lives.
    Arrive(Box<Call>),
    Answer(Box<Call>, Result<Reply, Failure>),
    Die,
}

#[derive(Clone)]
pub struct Call {
    entry: usize,
    lists: u32,
    pub request: Request,
    pub mishap: Option<Mishap>,
    pub sender: Sender,
}

/// What the judge may know of where a write comes from.
#[derive(Clone, Copy)]
pub struct Sender {
    pub process: usize,
    pub started_at: u64,
    /// The server's version when the live read behind the write began.
    pub read_from: u64,
}

#[derive(Clone)]
pub enum Request {
    Read(Read),
    Step(Step),
    Report(Box<Report>),
}

pub enum Reply {
    Found(Found),
    /// Empty if the write removed the object.
    Written(Option<Object>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    /// 404 or 409.
    Outdated,
    /// 429.
    Refused,
    /// No answer: it may have landed, or may yet.
    Unanswered,
}

impl World {
    pub fn start_process(&mut self) {
        let id = self.processes.len();
        self.say(Who::Us(id), format_args!("starts"));
        self.processes.push(Some(Box::new(Process {
            id,
            fleet: Fleet::new(self.limits.settings(), self.limits.fleet),
            is_primed: false,
            agenda: Vec::new(),
            backoffs: BTreeMap::new(),
            expiry: None,
            started_at: self.version,
        })));
        for &kind in Kind::ALL {
            let latency = self.latency();
            self.break_watch(id, kind, latency);
        }
    }

    /// The newest process that lives.
    pub fn leader(&self) -> Option<usize> {
        self.processes.iter().rposition(Option::is_some)
    }

    pub fn run_ours(&mut self, id: usize, event: Event) {
        if let Event::Arrive(call) = event {
            return self.serve(call);
        }
        let Some(mut process) = self.processes[id].take() else { return };
        match event {
            Event::Changed(change) => process.take_in(self, change),
            Event::Begin { entry } => process.begin(self, entry),
            Event::Alarm { entry } if process.agenda[entry].alarm == Some(self.clock.now) => process.rouse(self, entry),
            Event::Expiry if process.expiry == Some(self.clock.now) => process.wake_regranted(self),
            Event::Answer(call, result) => process.answered(self, &call, result),
            Event::Die => return self.say(Who::Us(id), format_args!("stops")),
            Event::Alarm { .. } | Event::Expiry | Event::Arrive(_) => {}
        }
        self.processes[id] = Some(process);
    }

    pub fn tell(&mut self, process: usize, delay: Millis, event: Event) {
        self.clock.after(delay, world::Event::Ours { process, event });
    }

    fn serve(&mut self, call: Box<Call>) {
        let process = call.sender.process;
        if process < self.trouble.first_at_target {
            return;
        }
        let result = match &call.request {
            Request::Read(read) => Ok(Reply::Found(self.read(read))),
            Request::Step(step) => self.apply_step(step, call.sender).map(Reply::Written),
            Request::Report(report) => self.apply_report(report, Who::Us(process)).map(Reply::Written),
        };
        if call.mishap.is_none() {
            let latency = self.latency();
            self.tell(process, latency, Event::Answer(call, result));
        }
    }
}

impl Process {
    fn take_in(&mut self, world: &mut World, change: Change) {
        let concerned = self.fleet.store.apply(change);
        if !self.is_primed && self.fleet.store.is_synced() {
            self.is_primed = true;
            self.fleet.prime(world.clock.timestamp());
        }
        concerned.into_iter().for_each(|subject| self.wake(world, subject));
    }

    fn wake(&mut self, world: &mut World, subject: Subject) {
        let entry = self.agenda.iter().position(|entry| entry.subject == subject).unwrap_or_else(|| {
            self.agenda.push(Entry { subject, is_woken: false, is_running: false, alarm: None, pass: None });
            self.agenda.len() - 1
        });
        self.rouse(world, entry);
    }

    fn rouse(&mut self, world: &mut World, entry: usize) {
        if !std::mem::replace(&mut self.agenda[entry].is_woken, true) && !self.agenda[entry].is_running {
            self.begin_soon(world, entry);
        }
    }

    fn begin_soon(&self, world: &mut World, entry: usize) {
        let delay = world.pass_delay();
        world.tell(self.id, delay, Event::Begin { entry });
    }

    fn end(&mut self, world: &mut World, entry: usize, alarm: Option<Millis>) {
        self.agenda[entry].is_running = false;
        if self.agenda[entry].is_woken {
            self.begin_soon(world, entry);
        } else if let Some(time) = alarm.map(|time| time.max(world.clock.now)) {
            self.agenda[entry].alarm = Some(time);
            world.tell(self.id, time - world.clock.now, Event::Alarm { entry });
        }
        self.wake_regranted(world);
    }

    fn wake_regranted(&mut self, world: &mut World) {
        for subject in self.fleet.regranted(world.clock.timestamp()) {
            self.wake(world, subject);
        }
        let expiry = self.fleet.next_expiry().map(millis);
        if let Some(time) = expiry.filter(|_| expiry != self.expiry) {
            world.tell(self.id, time - world.clock.now, Event::Expiry);
        }
        self.expiry = expiry;
    }
}
