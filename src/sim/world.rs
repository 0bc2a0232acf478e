//! Everything that exists in one schedule, and the loop that runs it.

use std::collections::BTreeMap;
use std::fmt;

use fastrand::Rng;

use super::acts::Act;
use super::capi::{Capi, Key};
use super::clock::{Clock, Millis};
use super::coverage::Reached;
use super::judge::Judge;
use super::objects::Objects;
use super::ours::{self, Process, Safeguard};
use super::server::Watches;
use super::setup::Limits;
use super::trouble::Trouble;
use crate::fleet::Change;
use crate::view::Kind;

/// Far more than any schedule needs. One that gets here goes round in circles.
const MAX_EVENTS: usize = 40_000;

pub struct World {
    pub rng: Rng,
    pub clock: Clock<Event>,
    /// The truth: what the API server holds.
    pub api: Objects,
    pub version: u64,
    pub watches: Watches,
    pub capi: Capi,
    /// The controller's processes, by number. One that has ended leaves its place empty.
    pub processes: Vec<Option<Box<Process>>>,
    /// What is behind each Machine, by its name.
    pub vms: BTreeMap<String, Vm>,
    pub sites: BTreeMap<String, Site>,
    pub limits: Limits,
    pub trouble: Trouble,
    pub without: Option<Safeguard>,
    pub judge: Judge,
    pub reached: Vec<Reached>,
    /// Kept only on a replay.
    pub transcript: Option<Vec<String>>,
}

pub enum Event {
    /// A watch brings a change, unless it has broken since.
    Deliver {
        reader: Reader,
        kind: Kind,
        epoch: u32,
        change: Change,
    },
    List {
        process: usize,
        kind: Kind,
        epoch: u32,
    },
    Reconcile(Key),
    /// The next write of one of Cluster API's reconciles arrives.
    Land(Key),
    Ours {
        process: usize,
        event: ours::Event,
    },
    Act {
        act: Act,
        pool: String,
    },
    /// The pool's owner has waited long enough for the claim made at this version to go.
    OwnerIsDue {
        pool: String,
        claim: u64,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Capi,
    Process(usize),
}

/// Who writes.
#[derive(Clone, Copy, PartialEq)]
pub enum Who {
    User,
    Capi,
    Us(usize),
}

#[derive(Default)]
pub struct Vm {
    /// Empty if it never does.
    pub boots_at: Option<Millis>,
    pub drained_at: Option<Millis>,
    pub is_sick: bool,
}

/// What a pool's infrastructure does.
#[derive(Default)]
pub struct Site {
    pub bad_image: bool,
    /// Its sets cannot create Machines, as when a preflight check fails.
    pub blocked: bool,
    pub drains_hang: bool,
    /// The next Machine takes the name of one that is gone.
    pub reuses_name: bool,
    pub last_gone: Option<String>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            clock: Clock::new(),
            api: Objects::default(),
            version: 0,
            watches: Watches::default(),
            capi: Capi::default(),
            processes: Vec::new(),
            vms: BTreeMap::new(),
            sites: BTreeMap::new(),
            limits: Limits::default(),
            trouble: Trouble::default(),
            without: None,
            judge: Judge::default(),
            reached: Vec::new(),
            transcript: None,
        }
    }

    /// Runs until a promise is broken, or nothing is due within `horizon`.
    pub fn settle(&mut self, horizon: Millis) {
        while self.judge.broken.is_empty() && self.step(horizon) {}
    }

    pub fn step(&mut self, horizon: Millis) -> bool {
        if self.clock.events_so_far() > MAX_EVENTS {
            self.broke("it never comes to rest", format_args!("{MAX_EVENTS} events have gone by"));
            return false;
        }
        let Some(event) = self.clock.advance(horizon) else { return false };
        match event {
            Event::Deliver { reader, kind, epoch, change } => self.deliver(reader, kind, epoch, change),
            Event::List { process, kind, epoch } => self.list(process, kind, epoch),
            Event::Reconcile(key) => self.reconcile(key),
            Event::Land(key) => self.land(key),
            Event::Ours { process, event } => self.run_ours(process, event),
            Event::Act { act, pool } => self.act(act, &pool),
            Event::OwnerIsDue { pool, claim } => self.judge_yielding(&pool, claim),
        }
        true
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    pub fn pick<T: Clone>(&mut self, among: &[T]) -> Option<T> {
        self.rng.choice(among).cloned()
    }

    pub fn site(&mut self, pool: &str) -> &mut Site {
        self.sites.get_mut(pool).unwrap()
    }

    pub fn say(&mut self, who: impl fmt::Display, what: fmt::Arguments) {
        if let Some(lines) = &mut self.transcript {
            lines.push(format!("{:>9.3}  {:<8} {what}", self.clock.now as f64 / 1000.0, who.to_string()));
        }
    }
}

impl fmt::Display for Who {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User => f.write_str("user"),
            Self::Capi => f.write_str("capi"),
            Self::Us(process) => write!(f, "ours#{process}"),
        }
    }
}
