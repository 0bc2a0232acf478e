//! `controller/pass.rs` as a state machine that stops at each request.

use std::sync::Arc;

use super::live::LiveRead;
use super::writes::target;
use super::{Call, Event, Failure, Process, Reply, Request, Safeguard, Sender};
use crate::api::condition::Truth;
use crate::api::marks::SetBy;
use crate::fleet::Change;
use crate::plan::{Next, Report, Snapshot, Step};
use crate::sim::clock::{Millis, SECOND, millis};
use crate::sim::world::{Who, World};
use crate::view::Kind;

const REPORTS_PER_PASS: usize = 16;
const LOOK_AGAIN_AFTER: Millis = SECOND;

pub struct Pass {
    entry: usize,
    snapshot: Snapshot,
    alarm: Option<Millis>,
    live: Option<LiveRead>,
    read_from: u64,
    /// How many lists of Machines had ended when the live read began.
    lists: u32,
    unanswered: usize,
}

impl Pass {
    fn wake_by(&mut self, time: Option<Millis>) {
        self.alarm = self.alarm.into_iter().chain(time).min();
    }

    fn set_back(&mut self, retry_at: Millis) {
        self.wake_by(Some(retry_at));
        self.snapshot.setback = Some("the request failed".to_owned());
    }
}

impl Process {
    pub(super) fn begin(&mut self, world: &mut World, entry: usize) {
        let turn = &mut self.agenda[entry];
        (turn.is_woken, turn.is_running, turn.alarm) = (false, true, None);
        let snapshot = self.fleet.store.snapshot(&turn.subject);
        let read_from = world.version;
        let mut pass = Box::new(Pass { entry, snapshot, alarm: None, live: None, read_from, lists: 0, unanswered: 0 });
        self.decide(world, &mut pass);
        self.suspend(world, pass);
    }

    pub(super) fn answered(&mut self, world: &mut World, call: &Call, result: Result<Reply, Failure>) {
        let mut pass = self.agenda[call.entry].pass.take().unwrap();
        pass.unanswered -= 1;
        if let Ok(Reply::Written(Some(object))) = &result {
            self.take_in(world, Change::Replied(object.clone(), call.lists));
        }
        match (&call.request, result) {
            (Request::Read(_), result) => self.read_answered(world, &mut pass, result),
            (Request::Step(step), Ok(Reply::Written(reply))) => {
                match reply.filter(|object| object.meta().version != step.object().1.version) {
                    Some(object) => {
                        pass.snapshot.absorb(object);
                        self.decide(world, &mut pass);
                    }
                    None => pass.wake_by(Some(world.clock.now + LOOK_AGAIN_AFTER)),
                }
            }
            (request, Err(failure)) => self.write_failed(world, &mut pass, request, failure),
            (_, Ok(_)) => {}
        }
        self.suspend(world, pass);
    }

    fn suspend(&mut self, world: &mut World, pass: Box<Pass>) {
        let entry = pass.entry;
        match pass.unanswered {
            0 => self.end(world, entry, pass.alarm),
            _ => self.agenda[entry].pass = Some(pass),
        }
    }

    fn decide(&mut self, world: &mut World, pass: &mut Pass) {
        loop {
            deceive(world.without, &mut pass.snapshot);
            let plan = self.fleet.plan(&mut pass.snapshot, world.clock.timestamp());
            let may_go_on = pass.snapshot.setback.is_none();
            match plan.next {
                Next::Confirm if may_go_on && world.without == Some(Safeguard::LiveRead) => {
                    (pass.read_from, pass.snapshot.read_live_at) = (world.version, Some(world.clock.timestamp()));
                }
                Next::Confirm if may_go_on => match self.held_until(world, Kind::Deployment, "") {
                    Some(retry_at) => pass.set_back(retry_at),
                    None => {
                        (pass.read_from, pass.live) = (world.version, Some(LiveRead::new(&pass.snapshot)));
                        pass.lists = self.fleet.store.lists_of(Kind::Machine);
                        return self.read_on(world, pass);
                    }
                },
                Next::Step(step) if may_go_on => match self.held_until(world, step.object().0, &step.object().1.name) {
                    Some(retry_at) => {
                        if matches!(step, Step::Claim { .. }) {
                            self.fleet.claim_refused(&pass.snapshot.subject);
                        }
                        pass.set_back(retry_at);
                    }
                    None => return self.send(world, pass, Request::Step(step)),
                },
                _ => {
                    pass.wake_by(plan.wake_at.map(millis));
                    return self.report(world, pass, plan.reports);
                }
            }
        }
    }

    fn report(&mut self, world: &mut World, pass: &mut Pass, reports: Vec<Report>) {
        for report in reports {
            let (kind, name) = target(&report);
            match self.held_until(world, kind, name) {
                Some(retry_at) => pass.wake_by(Some(retry_at)),
                None => self.send(world, pass, Request::Report(Box::new(report))),
            }
            if pass.unanswered == REPORTS_PER_PASS {
                return pass.wake_by(Some(world.clock.now + LOOK_AGAIN_AFTER));
            }
        }
    }

    fn read_answered(&mut self, world: &mut World, pass: &mut Pass, result: Result<Reply, Failure>) {
        match (result, &mut pass.live) {
            (Ok(Reply::Found(found)), Some(live)) => live.take_in(found),
            _ => pass.live = None,
        }
        self.read_on(world, pass);
    }

    /// Sends the reads that are due, and decides again once the last is answered.
    fn read_on(&mut self, world: &mut World, pass: &mut Pass) {
        let is_idle = pass.unanswered == 0;
        for read in pass.live.as_mut().map(|live| live.due(&pass.snapshot, is_idle)).unwrap_or_default() {
            self.send(world, pass, Request::Read(read));
        }
        if pass.unanswered > 0 {
            return;
        }
        match pass.live.take() {
            Some(live) => {
                pass.snapshot = live.finish(world.clock.timestamp());
                pass.snapshot.retiring().for_each(|it| self.take_in(world, Change::Replied(it, pass.lists)));
                world.say(
                    Who::Us(self.id),
                    format_args!("has read {} live, from v{}", pass.snapshot.subject.name(), pass.read_from),
                );
            }
            None => pass.set_back(self.back_off(world, Kind::Deployment, "")),
        }
        self.decide(world, pass);
    }

    fn write_failed(&mut self, world: &mut World, pass: &mut Pass, request: &Request, failure: Failure) {
        if matches!(request, Request::Step(Step::Claim { .. })) && failure != Failure::Unanswered {
            self.fleet.claim_refused(&pass.snapshot.subject);
        }
        match request {
            _ if failure == Failure::Outdated => pass.wake_by(Some(world.clock.now + LOOK_AGAIN_AFTER)),
            Request::Step(step) => {
                pass.set_back(self.back_off(world, step.object().0, &step.object().1.name));
                self.decide(world, pass);
            }
            Request::Report(report) => {
                let (kind, name) = target(report);
                pass.wake_by(Some(self.back_off(world, kind, name)));
            }
            Request::Read(_) => {}
        }
    }

    fn send(&mut self, world: &mut World, pass: &mut Pass, request: Request) {
        pass.unanswered += 1;
        if let (Request::Step(step), Some(_)) = (&request, &world.transcript) {
            world.say(Who::Us(self.id), format_args!("> {} (at v{})", step.describe(), step.object().1.version));
        }
        let sender = Sender { process: self.id, started_at: self.started_at, read_from: pass.read_from };
        let mishap = world.trouble_for(&request, &pass.snapshot.subject);
        let lists = match &request {
            Request::Step(step) => self.fleet.store.lists_of(step.object().0),
            Request::Report(report) => self.fleet.store.lists_of(target(report).0),
            Request::Read(_) => 0,
        };
        let call = Box::new(Call { entry: pass.entry, lists, request, mishap, sender });
        match mishap {
            Some(mishap) => world.befall(call, mishap),
            None => {
                let latency = world.latency();
                world.tell(self.id, latency, Event::Arrive(call));
            }
        }
    }

    fn held_until(&self, world: &World, kind: Kind, name: &str) -> Option<Millis> {
        let mut held = self.backoffs.iter().filter(|(object, _)| object.0 == kind && object.1 == name);
        held.next().map(|(_, retry_at)| *retry_at).filter(|retry_at| *retry_at > world.clock.now)
    }

    /// The real delays double, with jitter. Here they are drawn from the seed.
    fn back_off(&mut self, world: &mut World, kind: Kind, name: &str) -> Millis {
        let retry_at = world.clock.now + world.rng.i64(100..800);
        self.backoffs.insert((kind, name.to_owned()), retry_at);
        retry_at
    }
}

/// Takes a wait away, by showing the planner what it waits for.
fn deceive(without: Option<Safeguard>, snapshot: &mut Snapshot) {
    match without {
        Some(Safeguard::WaitForDeleting) => {
            for machine in snapshot.machines.values_mut().filter(|machine| !machine.is_alive()) {
                Arc::make_mut(machine).deletion_stage.get_or_insert_default();
            }
        }
        Some(Safeguard::WaitForPaused) => {
            if let Some(pool) = snapshot.deployment.as_mut().filter(|pool| pool.pause == SetBy::Us) {
                Arc::make_mut(pool).seen_paused.status = Truth::True;
            }
        }
        _ => {}
    }
}
