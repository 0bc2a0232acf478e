//! What goes wrong in a schedule, and when.
//!
//! Most of it is tied to a request of ours rather than to a time: the instants that matter are a few
//! milliseconds wide, and a random time would hardly ever hit one.

use futures::channel::oneshot;

use self::RequestFault::*;
use super::requests::status;
use super::{Act, Millis, Reached, Request, SECOND, Sender, Who, World};
use crate::api::pool::PoolKind;
use crate::error::Error;
use crate::plan::{Scope, Subject};
use crate::view::Object;

/// The longest that a request or a watch is held up. The API server itself gives up on a request within a minute.
pub const LONGEST_DELAY: Millis = 20 * SECOND;

pub const INJECTED_PANIC: &str = "a panic that the schedule asks for";

type Reply = oneshot::Sender<Result<Vec<Object>, Error>>;

/// What can go wrong with one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RequestFault {
    CrashBefore,
    CrashAfter,
    /// The process dies, and the request lands when its successor is already at work.
    CrashDuring,
    LostReply,
    Refused,
    /// The sender gives up, and the request lands later.
    Late,
    /// The pass panics before it sends the request.
    Panic,
}

pub const REQUEST_FAULTS: [RequestFault; 7] = [CrashBefore, CrashAfter, CrashDuring, LostReply, Refused, Late, Panic];

#[derive(Default)]
pub struct Faults {
    /// Whether any message may be slow.
    pub is_slow: bool,
    /// Whether anything has held up the controller or Cluster API.
    pub has_delayed: bool,
    /// Whether a set applies its Machines at each reconcile, as with a cold cache of its requests.
    pub reapplies_machines: bool,
    /// How far our watches of the workload cluster are behind.
    pub workload_lag: Millis,
    /// No change to an infrastructure machine reaches Cluster API's cache before this.
    pub infrastructure_cached_at: Millis,
    /// New pods never start.
    pub pods_hang: bool,
    /// Earlier processes ran at the source of a move.
    pub first_at_target: usize,
    /// Whether passes begin at once. Otherwise the events of a moment share one.
    is_eager: bool,
    pub planned: Vec<(Moment, Fault)>,
    steps: u32,
    requests: u32,
}

/// The sending of a step, or of any request, counted from the start of the schedule.
#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    Step(u32),
    Request(u32),
}

#[derive(Clone, Copy)]
pub enum Fault {
    Request(RequestFault),
    Act(Act),
}

impl World {
    pub fn plan_faults(&mut self) {
        let pools = self.providers.len() as u32;
        self.faults.is_slow = self.one_in(4);
        self.faults.has_delayed = self.faults.is_slow;
        self.faults.is_eager = self.one_in(4);
        self.faults.reapplies_machines = self.one_in(4);
        let (mut moment, in_workloads) = (None, [Act::IN_WORKLOADS, &[Act::Undeploy]].concat());
        for _ in 0..self.rng.u32(1..=6) {
            // Faults that come close together find more than those that are far apart.
            moment = Some(match moment.filter(|_| self.rng.bool()) {
                Some(Moment::Step(step)) => Moment::Step(step + self.rng.u32(0..3)),
                Some(Moment::Request(request)) => Moment::Request(request + self.rng.u32(0..10)),
                None if self.rng.bool() => Moment::Step(self.rng.u32(0..8 * pools)),
                None => Moment::Request(self.rng.u32(0..60 * pools)),
            });
            let fault = match self.rng.u32(..8) {
                0 | 1 => Fault::Request(self.pick(&REQUEST_FAULTS).unwrap()),
                2 | 3 => Fault::Act(self.pick(Act::FAULTS).unwrap()),
                4 if self.has_workloads => Fault::Act(self.pick(&in_workloads).unwrap()),
                4 if self.kind == PoolKind::KubeadmControlPlane => {
                    Fault::Act(self.pick(Act::IN_CONTROL_PLANES).unwrap())
                }
                _ => Fault::Act(self.pick(Act::CHANGES).unwrap()),
            };
            self.faults.planned.extend(moment.map(|moment| (moment, fault)));
        }
        // A control plane takes most of its steps while we send nothing. And it is the rollbacks that have most of ours.
        if self.kind == PoolKind::KubeadmControlPlane {
            let pool = self.providers.keys().next().unwrap().clone();
            for among in [Act::CHANGES, Act::IN_CONTROL_PLANES, &[Act::Cancel, Act::DeleteRecord, Act::FailSpare]] {
                if let Some((act, within)) = self.pick(among).zip(self.pick(&[4, 15, 100])).filter(|_| self.one_in(3)) {
                    self.act_within(0..within * SECOND, act, &pool);
                }
            }
            let (moment, fault) = (Moment::Step(self.rng.u32(0..20)), self.pick(&REQUEST_FAULTS).unwrap());
            self.faults.planned.push((moment, Fault::Request(fault)));
        }
        // A late write matters most if the pool changes while it is on its way, and chance rarely pairs the two.
        if self.one_in(25) {
            let (moment, change) = (Moment::Step(self.rng.u32(1..4)), self.pick(&[Act::ScaleUp, Act::ChangeTemplate]));
            self.faults.planned.extend([(moment, Fault::Request(Late)), (moment, Fault::Act(change.unwrap()))]);
        }
    }

    /// Sets off what is planned for this request.
    fn fault_for(&mut self, request: &Request, subject: &Subject) -> Option<RequestFault> {
        let faults = &mut self.faults;
        let is_step = matches!(request, Request::Step(_));
        let moments = [Some(Moment::Request(faults.requests)), is_step.then_some(Moment::Step(faults.steps))];
        faults.requests += 1;
        faults.steps += u32::from(is_step);

        let mut fault = None;
        while let Some(index) = self.faults.planned.iter().position(|(moment, _)| moments.contains(&Some(*moment))) {
            match self.faults.planned.remove(index).1 {
                Fault::Request(planned) => fault = Some(planned),
                Fault::Act(act) => {
                    let pool = match &subject.scope {
                        Scope::Pool(pool) if !self.one_in(4) => pool.clone(),
                        _ => self.rng.choice(self.providers.keys()).unwrap().clone(),
                    };
                    // Before the request lands, about then, or when its effects have spread.
                    let within = self.pick(&[0, 0, 40, 2 * SECOND]).unwrap();
                    self.act_within(0..within + 1, act, &pool);
                }
            }
        }
        fault
    }

    /// Carries a request to the server and its reply back, with the fault that is planned for it. Returns that.
    pub fn send(
        &mut self,
        request: Request,
        subject: &Subject,
        sender: Sender,
        reply_to: Reply,
    ) -> Option<RequestFault> {
        let (process, latency, sender) = (sender.process, self.latency(), Sender { sent_at: self.version, ..sender });
        if let Request::Step(step) = &request {
            self.say(Who::Us(process), || format!("> {} (at v{})", step.describe(), step.object().1.version));
        }
        // The task that writes to a workload cluster runs no pass.
        let fault = self.fault_for(&request, subject);
        let Some(fault) = fault.filter(|fault| *fault != Panic || !matches!(request, Request::Workload(_))) else {
            let is_held_back = self.holds_back(&request, subject.name());
            let arrive = move |world: &mut World| {
                let (reply, latency) = (world.serve(&request, sender), world.latency());
                world.after(latency, |_| drop(reply_to.send(reply)));
            };
            match is_held_back {
                true => self.held_back.push((subject.name().to_owned(), Box::new(arrive))),
                false => self.after(latency, arrive),
            }
            return None;
        };
        self.faults.has_delayed = true;
        self.reached.push(Reached::Request(request.label(), Some(fault)));
        self.say("fault", || format!("{fault:?}: {} of {}", request.label(), Who::Us(process)));
        let late = self.rng.i64(SECOND..LONGEST_DELAY);
        // What loses a reply often holds up the watch too.
        if let Request::Step(step) = &request
            && self.rng.bool()
        {
            let lasts = self.rng.i64(SECOND..LONGEST_DELAY);
            self.stall(Who::Us(process), step.object().0, lasts);
        }
        self.judge.overlaps += u32::from(matches!(fault, CrashDuring | Late));
        let sender = Sender { has_given_up: fault == Late, ..sender };
        let arrive = move |world: &mut World| drop(world.serve(&request, sender));
        match fault {
            CrashBefore | Refused | Panic => {}
            CrashAfter | LostReply => self.after(latency, arrive),
            CrashDuring | Late => self.after(late, arrive),
        }
        let error = if fault == Refused { status(429) } else { Error::Transport("no answer".to_owned()) };
        if matches!(fault, CrashBefore | CrashAfter | CrashDuring) {
            self.after(0, move |world| world.stop_process(process));
            let downtime = if self.one_in(4) { late } else { latency };
            self.after(downtime, |world| world.act(Act::Restart, ""));
        }
        self.after(latency, |_| drop(reply_to.send(Err(error))));
        Some(fault)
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
        if self.faults.is_eager { 0 } else { self.rng.i64(0..200) }
    }

    fn delay(&mut self, usual: Millis, worst: Millis) -> Millis {
        let most = if self.faults.is_slow && self.one_in(10) { worst } else { usual };
        self.rng.i64(1..=most)
    }
}
