//! What the API server does with each request of `controller/request.rs`.
//!
//! As there, a patch is made from the object that the write holds, and applied to the one that the server has.

use std::fmt::Debug;
use std::io::Write;

use kube::core::Status;

use super::clock::Millis;
use super::coverage::Reached;
use super::objects::{Objects, named};
use super::safeguard::Safeguard;
use super::world::{Who, World};
use crate::api::keys;
use crate::api::marks::SetBy;
use crate::pass::Read;
use crate::plan::{Drain, MachineMark, Report, Step, WorkloadAction, Written};
use crate::runtime::api::Error;
use crate::view::{Kind, Machine, MachineDeployment, MachineRefresh, Meta, Object, OurCondition, Policy, PoolRefresh};

pub enum Request {
    Read(Read),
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
    /// The generation of the policy that the write follows.
    pub policy: usize,
    /// Whether the process gave up on the write before it landed.
    pub has_given_up: bool,
}

impl Request {
    pub fn label(&self) -> String {
        match self {
            Self::Read(_) => "Read".to_owned(),
            Self::Step(Step::Scale { surge, .. }) => if surge.is_some() { "Raise" } else { "Lower" }.to_owned(),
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
            self.say(Who::Us(sender.process), format_args!("reads {pool} live, from v{}", sender.read_from));
        }
        let cache = self.processes[sender.process].as_ref().filter(|_| self.without == Some(Safeguard::LiveRead));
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
        let name = &meta.name;
        let current = self
            .api
            .find(kind, name)
            .filter(|current| current.meta().version == meta.version || self.without == Some(Safeguard::Preconditions));
        let Some(current) = current else {
            self.say(who, format_args!("conflict on {kind} {name}"));
            return Err(status(409));
        };
        self.judge_step(step, sender);
        match step {
            Step::Claim { claim, .. } => drop(self.edit(who, name, |pool: &mut MachineDeployment| {
                (pool.pause, pool.claim) = (SetBy::Us, Some(Ok(claim.clone().into())));
            })),
            Step::Amend { claim, .. } => {
                self.edit(who, name, |pool: &mut MachineDeployment| pool.claim = Some(Ok(claim.clone().into())));
            }
            Step::Release { pool: seen } => drop(self.edit(who, name, |pool: &mut MachineDeployment| {
                pool.claim = None;
                pool.pause = if seen.pause == SetBy::Us { SetBy::Nobody } else { pool.pause };
            })),
            Step::Scale { replicas, surge, .. } => self.scale_and_mark_set(who, name, *replicas, *surge),
            Step::Mark { machine: seen, retirement, drain } => drop(self.edit_machine(who, name, |machine| {
                set_drain(machine, *drain);
                machine.retirement = Some(retirement.clone());
                machine.delete_mark = if seen.delete_mark == SetBy::Nobody { SetBy::Us } else { machine.delete_mark };
                machine.finalizers = others_finalizers(seen).chain([keys::FINALIZER.to_owned()]).collect();
            })),
            Step::Unmark { machine: seen } => drop(self.edit_machine(who, name, |machine| {
                if !seen.is_deleting() {
                    set_drain(machine, Drain::Usual);
                }
                machine.retirement = None;
                machine.delete_mark = if seen.delete_mark == SetBy::Us { SetBy::Nobody } else { machine.delete_mark };
                machine.finalizers = others_finalizers(seen).collect();
            })),
            Step::RemoveFinalizer { machine: seen } => {
                self.edit_machine(who, name, |machine| machine.finalizers = others_finalizers(seen).collect());
            }
            Step::Delete { .. } => drop(self.delete_machine(who, name)),
        }
        Ok(self.api.find(kind, name).or(Some(current)))
    }

    fn apply_report(&mut self, report: &Report, sender: Sender) -> Result<Option<Object>, Error> {
        let who = Who::Us(sender.process);
        let Written { kind, ref name, .. } = report.written();
        let current = self.api.find(kind, name);
        let applies = match (report, current.as_ref().map(Object::meta)) {
            (Report::SetCondition { on, .. }, current) => current.is_some_and(|current| current.uid == on.uid),
            (
                Report::MarkMachine {
                    machine: seen,
                    mark: MachineMark::NodeMarked(true) | MachineMark::Drain(Drain::Skipped),
                },
                current,
            ) => current.is_some_and(|current| current.uid == seen.meta.uid),
            (_, current) => current.map(|meta| meta.version) == precondition(report).map(|meta| meta.version),
        };
        if !applies {
            return Err(status(409));
        }
        match report {
            Report::CreateRecord { spec, ledger, .. } => {
                let (spec, ledger) = (spec.clone(), Some(ledger.clone()));
                self.create(who, MachineRefresh { meta: named(name), spec, ledger, ..MachineRefresh::default() });
            }
            Report::UpdateRecord { ledger, reopen, .. } => drop(self.edit(who, name, |record: &mut MachineRefresh| {
                record.ledger = Some(ledger.clone());
                if let Some(spec) = reopen {
                    record.meta.generation +=
                        i64::from(record.spec.reason != spec.reason || record.spec.cancel.is_some());
                    (record.retry, record.spec.cancel, record.spec.reason) = (false, None, spec.reason.clone());
                }
            })),
            Report::RecordStatus { status, .. } => {
                self.edit(who, name, |record: &mut MachineRefresh| record.status = status.clone());
            }
            Report::DeleteRecord { .. } => self.remove::<MachineRefresh>(who, name),
            Report::PutPoolRefresh { previous: None, spec, pool } => {
                self.create(who, PoolRefresh { meta: named(name), spec: spec.clone() });
                if self.api.pools.get(name).is_none_or(|owner| owner.meta.uid != pool.meta.uid) {
                    self.remove::<PoolRefresh>(Who::Capi, name);
                }
            }
            Report::PutPoolRefresh { spec, .. } => {
                drop(self.edit(who, name, |it: &mut PoolRefresh| it.spec = spec.clone()))
            }
            Report::DeletePoolRefresh { .. } => self.remove::<PoolRefresh>(who, name),
            Report::SetCondition { condition, .. } => {
                self.post(who, kind, name, Some(Box::new(OurCondition { index: 0, condition: condition.clone() })));
            }
            Report::RemoveCondition { .. } => self.post(who, kind, name, None),
            Report::Dismiss { requests, .. } => {
                self.edit_machine(who, name, |machine| machine.dismissed = requests.clone());
            }
            Report::SkipRemediation { from, .. } => drop(self.edit_machine(who, name, |machine| {
                machine.skip_remediation = from.as_ref().map(|check| format!("{}{check}", keys::OURS));
            })),
            Report::PolicyStatus { status, .. } => {
                self.edit(who, name, |policy: &mut Policy| policy.status = status.clone());
            }
            Report::MarkMachine { machine, mark } => {
                self.judge_mark(machine, *mark, sender);
                self.edit_machine(who, name, |machine| apply_mark(machine, *mark));
            }
        }
        Ok(self.api.find(kind, name))
    }

    fn post(&mut self, who: Who, kind: Kind, name: &str, refreshing: Option<Box<OurCondition>>) {
        match kind {
            Kind::Machine => drop(self.edit_machine(who, name, |machine| machine.refreshing = refreshing)),
            _ => drop(self.edit(who, name, |pool: &mut MachineDeployment| pool.refreshing = refreshing)),
        }
    }
}

fn apply_mark(machine: &mut Machine, mark: MachineMark) {
    match mark {
        MachineMark::NodeMarked(on) => machine.node_marked = on,
        MachineMark::Drain(drain) => set_drain(machine, drain),
        MachineMark::Fence(true) => machine.finalizers.push(keys::FENCE.to_owned()),
        MachineMark::Fence(false) => machine.finalizers.retain(|finalizer| finalizer != keys::FENCE),
    }
}

fn set_drain(machine: &mut Machine, drain: Drain) {
    machine.skips_drain = if drain == Drain::Skipped { SetBy::Us } else { SetBy::Nobody };
    machine.skips_volume_wait = machine.skips_drain;
}

fn others_finalizers(machine: &Machine) -> impl Iterator<Item = String> {
    machine.finalizers.iter().filter(|finalizer| *finalizer != keys::FINALIZER).cloned()
}

/// The version that a report applies to. Empty for one that creates.
fn precondition(report: &Report) -> Option<&Meta> {
    match report {
        Report::CreateRecord { .. } => None,
        Report::UpdateRecord { record, .. } | Report::RecordStatus { record, .. } | Report::DeleteRecord { record } => {
            Some(&record.meta)
        }
        Report::PutPoolRefresh { previous, .. } => previous.as_ref().map(|pool_refresh| &pool_refresh.meta),
        Report::DeletePoolRefresh { pool_refresh } => Some(&pool_refresh.meta),
        Report::RemoveCondition { on, .. } => Some(on),
        Report::Dismiss { machine, .. }
        | Report::SkipRemediation { machine, .. }
        | Report::MarkMachine { machine, .. } => Some(&machine.meta),
        Report::PolicyStatus { policy, .. } => Some(&policy.meta),
        other => panic!("the simulator does not model {other:?}"),
    }
}
