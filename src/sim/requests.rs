//! What the API server does with each request of `controller/request.rs`.

use std::cell::Cell;
use std::fmt::Debug;
use std::io::Write;
use std::rc::Rc;
use std::sync::Arc;

use kube::core::Status;

use super::capi::resize;
use super::{Millis, Objects, Reached, Safeguard, Stored, Who, World, named, set_finalizer};
use crate::api::attempt::Attempt;
use crate::api::condition::{Condition, Truth, whole_seconds};
use crate::api::keys;
use crate::api::marks::SetBy;
use crate::pass::Read;
use crate::plan::{Drain, MachineMark, Report, Step, WorkloadAction, Written};
use crate::runtime::api::Error;
use crate::view::{
    InfrastructureMachine, Kind, Machine, MachineRefresh, Meta, Object, OurCondition, Owner, Pool, PoolRefresh,
};

#[expect(clippy::large_enum_variant, reason = "only the few in flight are kept")]
pub enum Request {
    Read(Read),
    /// It is no [`Object`], so the answer is left in the cell.
    ReadInfrastructure(String, Rc<Cell<Option<InfrastructureMachine>>>),
    Step(Step),
    Report(Box<Report>),
    Workload(WorkloadAction),
}

/// What the judge may know of where a write comes from.
#[derive(Clone, Copy, Default)]
pub struct Sender {
    pub process: usize,
    /// The server's version when the process started.
    pub started_at: u64,
    /// The server's version when the live read behind the write began.
    pub read_from: u64,
    /// The time then.
    pub read_at: Millis,
    /// The server's version when the write was sent.
    pub sent_at: u64,
    /// The generation of the policy that the write follows.
    pub policy: usize,
    /// Whether the process gave up on the write before it landed.
    pub has_given_up: bool,
}

impl Request {
    pub fn label(&self) -> String {
        match self {
            Self::Read(_) | Self::ReadInfrastructure(..) => "Read".to_owned(),
            Self::Step(Step::Scale { surge, .. }) => if surge.is_some() { "Raise" } else { "Lower" }.to_owned(),
            Self::Step(Step::Detach { machine, .. }) if machine.is_deleting() => "FreePlace".to_owned(),
            Self::Step(Step::Detach { .. }) => "DetachMachine".to_owned(),
            Self::Step(Step::Reattach { .. }) => "ReattachMachine".to_owned(),
            Self::Step(step) => variant(step),
            Self::Report(report) => match &**report {
                Report::MarkMachine { mark, .. } => variant(mark),
                report => variant(report),
            },
            Self::Workload(WorkloadAction::Node(_, mark)) => variant(mark),
            Self::Workload(action) => variant(action),
        }
    }
}

/// The name of an enum's variant. The short buffer stops the formatting soon after that.
fn variant(value: &impl Debug) -> String {
    let mut start = [0; 20];
    drop(write!(&mut start[..], "{value:?}"));
    start.into_iter().map(char::from).take_while(char::is_ascii_alphabetic).collect()
}

pub fn status(code: u16) -> Error {
    Error::Answered(Status::failure("the request failed", "").with_code(code).boxed())
}

impl World {
    pub fn serve(&mut self, request: &Request, sender: Sender) -> Result<Vec<Object>, Error> {
        let objects = match request {
            Request::Workload(action) => self.apply_in_workload(action, sender).map(|()| Vec::new())?,
            // What the controller at the source of a move still sends stays at the source.
            _ if sender.process < self.faults.first_at_target => return Err(status(404)),
            Request::Read(read) => self.read(read, sender),
            Request::ReadInfrastructure(name, found) => {
                found.set(Some(self.read_infrastructure(name)?));
                return Ok(Vec::new());
            }
            Request::Step(step) => Vec::from_iter(self.apply_step(step, sender)?),
            Request::Report(report) => Vec::from_iter(self.apply_report(report, sender)?),
        };
        if !matches!(request, Request::Read(_)) {
            self.judge.writes += 1;
            self.reached.push(Reached::Request(request.label(), None));
        }
        Ok(objects.into_iter().map(|object| self.as_shown(object)).collect())
    }

    fn read(&mut self, read: &Read, sender: Sender) -> Vec<Object> {
        if let Read::MachinesOf(pool) = read {
            self.say(Who::Us(sender.process), || format!("reads {pool} live, from v{}", sender.read_from));
        }
        let is_cached = self.without == Some(Safeguard::LiveRead)
            || (self.without == Some(Safeguard::LiveRequest) && matches!(read, Read::Get(Kind::Remediation, _)));
        let cache = self.processes[sender.process].as_ref().filter(|_| is_cached);
        let cache = cache.map(|process| Objects::cached(&process.state.fleet().store));
        let api = cache.as_ref().unwrap_or(&self.api);
        match read {
            Read::Get(kind, name) => Vec::from_iter(api.find(*kind, name)),
            Read::SetsOf(pool) => api.sets_of(pool).cloned().map(Object::MachineSet).collect(),
            Read::MachinesOf(pool) => api.machines_of(pool).cloned().map(Object::Machine).collect(),
        }
    }

    fn apply_step(&mut self, step: &Step, sender: Sender) -> Result<Option<Object>, Error> {
        let who = Who::Us(sender.process);
        let (kind, meta) = step.object();
        // That step writes to the infrastructure machine, and requires its version.
        let by_version = self.without != Some(Safeguard::Preconditions) && !matches!(step, Step::SetClonedFrom { .. });
        let current = self.require(kind, meta, by_version)?;
        self.judge_step(step, sender);
        match step {
            Step::Claim { pool, claim } => {
                self.patch(who, pool, |it| (it.pause, it.claim) = (SetBy::Us, Some(Ok(claim.clone().into()))));
            }
            Step::Amend { pool, claim } => self.patch(who, pool, |it| it.claim = Some(Ok(claim.clone().into()))),
            Step::Release { pool } => self.patch(who, pool, |it| (it.claim, it.pause) = (None, unset(it.pause))),
            Step::Scale { set, replicas, surge } => self.patch(who, set, |it| {
                resize(it, *replicas);
                (it.surge, it.is_voided) = (*surge, false);
            }),
            Step::Begin { machine, attempt } | Step::AmendAttempt { machine, attempt } => {
                self.patch(who, machine, |it| it.attempt = stored(attempt));
            }
            Step::EndAttempt { machine } => self.patch(who, machine, |it| it.attempt = None),
            Step::VoidRaise { set } => {
                // The value differs each time.
                self.patch(who, set, |it| (it.is_voided, it.scaling_up_detail) = (true, it.meta.version.to_string()));
            }
            Step::MarkSurplus { machine, on } => {
                self.patch(who, machine, |it| it.is_surplus = *on);
            }
            Step::ResumeSet { set } => self.patch(who, set, |it| it.pause = SetBy::Nobody),
            Step::Detach { machine, owners, attempt, retirement } => {
                let is_orphan = !self.has_object(&owners.controller);
                self.patch(who, machine, |it| {
                    let (pool, from) = (it.pool().unwrap().to_owned(), owners.from.clone());
                    it.owner = Owner::Detached { pool, from, is_owned: true, plain_set: None };
                    it.owner_remediation = None;
                    it.attempt = attempt.as_ref().and_then(stored).or(it.attempt.take());
                    it.retirement = retirement.clone().or(it.retirement.take());
                    it.meta.deleting |= is_orphan;
                });
            }
            Step::Reattach { machine, set, attempt, is_surplus, .. } => {
                let is_orphan = !self.exists(&**set);
                self.patch(who, machine, |it| {
                    it.owner = Owner::Set { pool: set.pool.clone(), set: set.meta.name.clone() };
                    it.owner_remediation = set.is_stand_alone().then(Box::default);
                    (it.attempt, it.meta.deleting) = (stored(attempt), it.meta.deleting || is_orphan);
                    it.is_surplus |= is_surplus;
                });
                self.judge_reattach(machine, sender);
            }
            Step::Mark { machine, retirement, drain, .. } => self.patch(who, machine, |it| {
                set_drain(it, *drain);
                set_finalizer(it, keys::FINALIZER, !it.is_in_control_plane());
                it.retirement = Some(retirement.clone());
                set_delete_mark(it);
            }),
            Step::Unmark { machine } => self.patch(who, machine, |it| {
                if !it.is_deleting() {
                    set_drain(it, Drain::Usual);
                }
                set_finalizer(it, keys::FINALIZER, false);
                (it.retirement, it.delete_mark) = (None, unset(it.delete_mark));
            }),
            Step::RemoveFinalizer { machine } => {
                self.patch(who, machine, |it| set_finalizer(it, keys::FINALIZER, false));
            }
            Step::Delete { machine } => self.patch(who, machine, |it| it.meta.deleting = true),
            Step::LiftGuard { .. } | Step::NoteKept { .. } | Step::Discard { .. } => {
                self.broke("a Machine is guarded or kept, though nobody has asked", step.describe());
            }
            // A Machine that is being deleted takes no new finalizer.
            Step::Hold { machine, .. } if machine.is_deleting() && !machine.has_our_finalizer() => {
                return Err(status(422));
            }
            Step::Hold { machine, attempt } => self.patch(who, machine, |it| {
                (it.attempt, it.is_held, it.retirement) = (stored(attempt), true, None);
                set_delete_mark(it);
                set_finalizer(it, keys::FINALIZER, true);
                if SetBy::of(it.skip_remediation.as_deref()) != SetBy::Others {
                    it.skip_remediation = Some(keys::SKIPPED_WHILE_HELD.to_owned());
                }
            }),
            Step::LiftHold { machine, retirement } => self.patch(who, machine, |it| {
                (it.is_held, it.retirement) = (false, retirement.clone());
                it.skip_remediation.take_if(|value| value == keys::SKIPPED_WHILE_HELD);
            }),
            Step::SetClonedFrom { infrastructure, name, .. } => {
                return self.set_cloned_from(infrastructure, name, sender).map(|()| None);
            }
            Step::EndRemediation { control_plane } => self.patch(who, control_plane, |it| it.remediating = None),
            Step::NoteHandBack { machine, is_handed_back, skip_remediation } => {
                self.patch(who, machine, |it| {
                    (it.is_handed_back, it.skip_remediation) = (*is_handed_back, skip_remediation.clone())
                });
            }
            Step::HandBack { machine, at } => self.patch(who, machine, |it| {
                let state = it.owner_remediation.as_mut().unwrap();
                state.check_is_ours |= it.health_check != Truth::False;
                state.since = if state.is_requested { state.since } else { whole_seconds(*at) };
                (it.health_check, state.is_requested) = (Truth::False, true);
            }),
            Step::TakeBack { machine } => self.patch(who, machine, |it| {
                if std::mem::take(it.owner_remediation.as_mut().unwrap()).check_is_ours {
                    it.health_check = Truth::Unknown;
                }
            }),
        }
        // Removing the last finalizer answers with the object as it was.
        Ok(self.api.find(kind, &meta.name).or(Some(current)))
    }

    fn apply_report(&mut self, report: &Report, sender: Sender) -> Result<Option<Object>, Error> {
        let who = Who::Us(sender.process);
        let Written { kind, ref name, .. } = report.written();
        match report {
            Report::CreateRecord { .. } | Report::PutPoolRefresh { previous: None, .. }
                if self.api.find(kind, name).is_some() =>
            {
                return Err(status(409));
            }
            Report::CreateRecord { spec, ledger, .. } => {
                let (spec, ledger) = (spec.clone(), Some(ledger.clone()));
                self.create(who, MachineRefresh { meta: named(name), spec, ledger, ..MachineRefresh::default() });
            }
            Report::UpdateRecord { record, ledger, reopen } => self.update(who, record, |it| {
                it.ledger = Some(ledger.clone());
                if let Some(spec) = reopen {
                    it.meta.generation += i64::from(it.spec.reason != spec.reason || it.spec.cancel.is_some());
                    (it.retry, it.spec.cancel, it.spec.reason) = (false, None, spec.reason.clone());
                    it.spec.strategy = spec.strategy;
                }
            })?,
            Report::RecordStatus { record, status, .. } => self.update(who, record, |it| it.status = status.clone())?,
            Report::DeleteRecord { record } => self.delete_seen(who, record)?,
            Report::PutPoolRefresh { previous: None, spec, pool, .. } => {
                self.create(who, PoolRefresh { meta: named(name), spec: spec.clone() });
                if !self.has_object(pool) {
                    self.remove::<PoolRefresh>(Who::Capi, name);
                }
            }
            Report::PutPoolRefresh { previous: Some(seen), spec, .. } => {
                self.update(who, seen, |it| it.spec = spec.clone())?;
            }
            Report::DeletePoolRefresh { pool_refresh } => self.delete_seen(who, pool_refresh)?,
            Report::SetCondition { on, condition, .. } => self.set_refreshing(who, kind, on, Some(condition))?,
            Report::RemoveCondition { on, .. } => self.set_refreshing(who, kind, on, None)?,
            Report::Dismiss { machine, requests } => self.update(who, machine, |it| it.dismissed = requests.clone())?,
            Report::SkipRemediation { machine, from } => self.update(who, machine, |it| {
                it.skip_remediation = from.as_ref().map(|check| format!("{}{check}", keys::OURS));
            })?,
            Report::PolicyStatus { policy, status } => self.update(who, policy, |it| it.status = status.clone())?,
            Report::MarkMachine { machine, mark } => {
                let is_by_uid = matches!(mark, MachineMark::NodeMarked(true) | MachineMark::Drain(Drain::Skipped));
                self.require(kind, &machine.meta, !is_by_uid)?;
                self.judge_mark(machine, *mark, sender);
                self.patch(who, machine, |it| match *mark {
                    MachineMark::NodeMarked(on) => it.node_marked = on,
                    MachineMark::NodeCordoned => (it.node_marked, it.node_cordoned) = (true, true),
                    MachineMark::Guard(on) => it.has_guard = on,
                    MachineMark::Keep(on) => it.has_keep_hook = on,
                    MachineMark::Timeouts(timeouts) => it.deletion_timeouts = timeouts,
                    MachineMark::Drain(drain) => set_drain(it, drain),
                    MachineMark::Fence(on) => set_finalizer(it, keys::FENCE, on),
                });
            }
        }
        Ok(self.api.find(kind, name))
    }

    /// The precondition of a write: the UID that it has seen, and perhaps the version.
    fn require(&mut self, kind: Kind, seen: &Meta, by_version: bool) -> Result<Object, Error> {
        let is_same = |it: &Meta| it.uid == seen.uid && (it.version == seen.version || !by_version);
        self.api.find(kind, &seen.name).filter(|it| is_same(it.meta())).ok_or_else(|| {
            self.say("", || format!("conflict on {kind} {}", seen.name));
            status(409)
        })
    }

    /// A patch that applies only to the version that was seen.
    fn update<V: Stored>(&mut self, who: Who, seen: &Arc<V>, edit: impl FnOnce(&mut V)) -> Result<(), Error> {
        self.require(V::KIND, seen.meta(), true).map(|_| self.patch(who, seen, edit))
    }

    fn delete_seen<V: Stored>(&mut self, who: Who, seen: &Arc<V>) -> Result<(), Error> {
        self.require(V::KIND, seen.meta(), true).map(|_| self.remove::<V>(who, &seen.meta().name))
    }

    fn set_refreshing(&mut self, who: Who, kind: Kind, on: &Meta, to: Option<&Condition>) -> Result<(), Error> {
        let refreshing = to.cloned().map(|condition| Box::new(OurCondition { index: 0, condition }));
        match self.require(kind, on, to.is_none())? {
            Object::Machine(machine) => self.patch(who, &machine, |it| it.refreshing = refreshing),
            pool => self.edit_pool(who, &Pool::of(&pool).unwrap().key(), |it| it.refreshing = refreshing),
        }
        Ok(())
    }
}

fn stored(attempt: &Attempt) -> Option<Arc<Result<Attempt, String>>> {
    Some(Arc::new(Ok(attempt.clone())))
}

fn set_delete_mark(machine: &mut Machine) {
    if machine.takes_delete_mark() {
        machine.delete_mark = SetBy::Us;
    }
}

fn set_drain(machine: &mut Machine, drain: Drain) {
    machine.skips_drain = if drain == Drain::Skipped { SetBy::Us } else { SetBy::Nobody };
    machine.skips_volume_wait = machine.skips_drain;
}

/// Removes an annotation, unless someone else has set it.
fn unset(by: SetBy) -> SetBy {
    if by == SetBy::Us { SetBy::Nobody } else { by }
}
