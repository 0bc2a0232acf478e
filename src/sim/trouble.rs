//! What goes wrong in a schedule, and when.
//!
//! Most of it is tied to a request of ours rather than to a time: the instants that matter are a few
//! milliseconds wide, and a random time would hardly ever hit one.

use super::acts::Act;
use super::clock::{Millis, SECOND};
use super::coverage::Reached;
use super::ours::{self, Call, Failure, Request, label};
use super::world::{Event, Reader, Who, World};
use crate::plan::{Scope, Subject};

/// The longest that a request or a watch is held up. The API server itself gives up on a request within a minute.
pub const LONGEST_DELAY: Millis = 20 * SECOND;

/// What befalls one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mishap {
    CrashBefore,
    CrashAfter,
    /// The process dies, and the request lands when its successor is already at work.
    CrashDuring,
    LostReply,
    Refused,
    /// The sender gives up, and the request lands later.
    Late,
}

impl Mishap {
    pub const ALL: [Self; 6] =
        [Self::CrashBefore, Self::CrashAfter, Self::CrashDuring, Self::LostReply, Self::Refused, Self::Late];
}

#[derive(Default)]
pub struct Trouble {
    /// Whether any message may be slow.
    pub is_rough: bool,
    /// Whether anything has held up the controller or Cluster API.
    pub has_delayed: bool,
    pub reapplies_finalizers: bool,
    /// Earlier processes ran at the source of a move.
    pub first_at_target: usize,
    /// Whether passes begin at once. Otherwise the events of a moment share one.
    is_eager: bool,
    planned: Vec<(Cue, Blow)>,
    steps: u32,
    requests: u32,
}

/// Counted from the start of the schedule.
#[derive(Clone, Copy, PartialEq)]
enum Cue {
    Step(u32),
    Request(u32),
}

#[derive(Clone, Copy)]
enum Blow {
    Mishap(Mishap),
    Act(Act),
}

impl World {
    pub fn plan_trouble(&mut self, pools: u32) {
        self.trouble.is_rough = self.one_in(4);
        self.trouble.has_delayed = self.trouble.is_rough;
        self.trouble.is_eager = self.one_in(4);
        self.trouble.reapplies_finalizers = self.one_in(4);
        let mut cue = None;
        for _ in 0..self.rng.u32(1..=6) {
            // Blows that fall together find more than blows that fall apart.
            cue = Some(match cue.filter(|_| self.rng.bool()) {
                Some(Cue::Step(step)) => Cue::Step(step + self.rng.u32(0..3)),
                Some(Cue::Request(request)) => Cue::Request(request + self.rng.u32(0..10)),
                None if self.rng.bool() => Cue::Step(self.rng.u32(0..8 * pools)),
                None => Cue::Request(self.rng.u32(0..60 * pools)),
            });
            let blow = match self.rng.u32(..8) {
                0 | 1 => Blow::Mishap(self.pick(&Mishap::ALL).unwrap()),
                2 | 3 => Blow::Act(self.pick(Act::FAULTS).unwrap()),
                _ => Blow::Act(self.pick(Act::MEDDLING).unwrap()),
            };
            self.trouble.planned.extend(cue.map(|cue| (cue, blow)));
        }
    }

    pub fn end_trouble(&mut self) {
        self.trouble.planned.clear();
    }

    /// Sets off what is planned for this request.
    pub fn trouble_for(&mut self, request: &Request, subject: &Subject) -> Option<Mishap> {
        let trouble = &mut self.trouble;
        let is_step = matches!(request, Request::Step(_));
        let cues = [Some(Cue::Request(trouble.requests)), is_step.then_some(Cue::Step(trouble.steps))];
        trouble.requests += 1;
        trouble.steps += u32::from(is_step);

        let mut mishap = None;
        while let Some(index) = self.trouble.planned.iter().position(|(cue, _)| cues.contains(&Some(*cue))) {
            match self.trouble.planned.remove(index).1 {
                Blow::Mishap(planned) => mishap = Some(planned),
                Blow::Act(act) => {
                    let pool = match &subject.scope {
                        Scope::Pool(pool) if !self.one_in(4) => pool.clone(),
                        _ => self.rng.choice(self.sites.keys()).unwrap().clone(),
                    };
                    // Before the request lands, about then, or when its effects have spread.
                    let within = self.pick(&[0, 0, 40, 2 * SECOND]).unwrap();
                    self.clock.after(self.rng.i64(0..=within), Event::Act { act, pool });
                }
            }
        }
        mishap
    }

    pub fn befall(&mut self, call: Box<Call>, mishap: Mishap) {
        let process = call.sender.process;
        self.trouble.has_delayed = true;
        self.reached.push(Reached::Write(label(&call.request), Some(mishap)));
        self.say("fault", format_args!("{mishap:?}: {} of {}", label(&call.request), Who::Us(process)));
        let (latency, late) = (self.latency(), self.rng.i64(SECOND..LONGEST_DELAY));
        // What loses a reply often holds up the watch too.
        if let Request::Step(step) = &call.request
            && self.rng.bool()
        {
            let lasts = self.rng.i64(SECOND..LONGEST_DELAY);
            self.stall(Reader::Process(process), step.object().0, lasts);
        }
        match mishap {
            Mishap::CrashBefore | Mishap::Refused => {}
            Mishap::CrashAfter | Mishap::LostReply => self.tell(process, latency, ours::Event::Arrive(call.clone())),
            Mishap::CrashDuring | Mishap::Late => self.tell(process, late, ours::Event::Arrive(call.clone())),
        }
        match mishap {
            Mishap::Refused => self.tell(process, latency, ours::Event::Answer(call, Err(Failure::Refused))),
            Mishap::LostReply | Mishap::Late => {
                self.tell(process, latency, ours::Event::Answer(call, Err(Failure::Unanswered)));
            }
            Mishap::CrashBefore | Mishap::CrashAfter | Mishap::CrashDuring => {
                self.tell(process, 0, ours::Event::Die);
                let downtime = if self.one_in(4) { late } else { latency };
                self.clock.after(downtime, Event::Act { act: Act::Restart, pool: String::new() });
            }
        }
    }

    /// One way between a client and the server.
    pub fn latency(&mut self) -> Millis {
        self.delay(10, 400)
    }

    pub fn watch_lag(&mut self) -> Millis {
        self.delay(20, 2 * SECOND)
    }

    /// Cluster API reconciles an object at most once a second.
    pub fn reconcile_delay(&mut self) -> Millis {
        let usual = if self.rng.bool() { 20 } else { SECOND };
        self.delay(usual, 3 * SECOND)
    }

    pub fn pass_delay(&mut self) -> Millis {
        if self.trouble.is_eager { 0 } else { self.rng.i64(0..200) }
    }

    fn delay(&mut self, usual: Millis, worst: Millis) -> Millis {
        let most = if self.trouble.is_rough && self.one_in(10) { worst } else { usual };
        self.rng.i64(1..=most)
    }
}
