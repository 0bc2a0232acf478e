//! What the API server does with each request. Those for Cluster API's objects are the ones that we ship.

use std::cell::Cell;
use std::fmt::Debug;
use std::io::Write;
use std::rc::Rc;
use std::sync::Arc;

use kube::core::Status;
use serde_json::Value;

use super::patches::{CHECK_INDEX, Patched, REQUEST_INDEX, change_conditions};
use super::{Millis, Objects, Reached, Safeguard, Stored, Who, World, named};
use crate::api::condition::Condition;
use crate::api::keys::{self, capi};
use crate::controller::request;
use crate::error::Error;
use crate::pass::Read;
use crate::plan::{Report, Step, WorkloadAction, Written};
use crate::runtime::api::{self, Verb};
use crate::view::{
    InfrastructureMachine, Kind, Machine, MachineRefresh, Meta, Object, OurCondition, Pool, PoolRefresh,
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
    /// Whether the process is `release`.
    pub is_releasing: bool,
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
        if let Read::Get(Kind::Cluster, name) | Read::MachinesOf(name) = read {
            self.say(Who::Us(sender.process), || format!("reads {name} live, from v{}", sender.read_from));
        }
        let is_cached = self.without == Some(Safeguard::LiveRead)
            || (self.without == Some(Safeguard::LiveRequest) && matches!(read, Read::Get(Kind::Remediation, _)));
        let cache = self.processes[sender.process].as_ref().filter(|_| is_cached);
        let cache = cache.map(|process| Objects::cached(&process.state.fleet().store));
        let api = cache.as_ref().unwrap_or(&self.api);
        match read {
            Read::Get(kind, name) => Vec::from_iter(api.find(*kind, name)),
            Read::OtherRecords => api.list(Kind::MachineRefresh),
            Read::SetsOf(pool) => api.sets_of(pool).cloned().map(Object::MachineSet).collect(),
            Read::MachinesOf(pool) => api.machines_of(pool).cloned().map(Object::Machine).collect(),
        }
    }

    fn apply_step(&mut self, step: &Step, sender: Sender) -> Result<Option<Object>, Error> {
        let (kind, meta) = step.object();
        let write = request::of_step(&with_indices(step.clone()));
        match step {
            Step::AskRemediator { .. } => return self.create_provider_request(write).map(|()| None),
            Step::DismissRemediator { .. } => return self.delete_provider_request(&meta.name, write).map(|()| None),
            _ => {}
        }
        // That step writes to the infrastructure machine, and requires its version.
        let is_elsewhere = matches!(step, Step::SetClonedFrom { .. });
        let by_version = requires_version(&write) && !is_elsewhere && self.without != Some(Safeguard::Preconditions);
        let current = self.require(kind, meta, by_version)?;
        self.judge_step(step, sender);
        if let Step::SetClonedFrom { infrastructure, .. } = step {
            let name = write.body["metadata"]["annotations"][capi::CLONED_FROM_NAME].as_str().unwrap();
            return self.set_cloned_from(infrastructure, name, sender).map(|()| None);
        }
        self.apply(Who::Us(sender.process), &current, write)?;
        if let Step::Reattach { machine, .. } = step {
            self.judge_reattach(machine, sender);
        }
        // Removing the last finalizer answers with the object as it was.
        Ok(self.api.find(kind, &meta.name).or(Some(current)))
    }

    fn apply(&mut self, who: Who, object: &Object, api::Write { verb, body, .. }: api::Write) -> Result<(), Error> {
        match (object, verb) {
            (Object::MachineDeployment(pool), Verb::MergePatch) => self.patch(who, pool, |it| it.merge(&body)),
            (Object::MachineSet(set), Verb::MergePatch) => self.patch(who, set, |it| it.merge(&body)),
            (Object::ControlPlane(pool), Verb::MergePatch) => self.patch(who, pool, |it| it.merge(&body)),
            (Object::Machine(machine), Verb::MergePatch) => return self.merge_into(who, machine, body),
            (Object::Machine(machine), Verb::JsonPatch) => self.patch(who, machine, |it| change_conditions(it, &body)),
            (Object::Machine(machine), Verb::Delete) => self.patch(who, machine, |it| it.meta.deleting = true),
            _ => panic!("{verb:?} of {}", object.kind()),
        }
        Ok(())
    }

    fn merge_into(&mut self, who: Who, machine: &Arc<Machine>, mut body: Value) -> Result<(), Error> {
        let annotations = &body["metadata"]["annotations"];
        // The view has one field for the two.
        assert_eq!(
            annotations.get(keys::HELD).map(Value::is_null),
            annotations.get(keys::PRE_DRAIN_HOOK).map(Value::is_null)
        );
        let mut is_orphan = false;
        if let Some(owner) = body.pointer_mut("/metadata/ownerReferences/0") {
            let kind = Kind::ALL.iter().find(|kind| owner["kind"] == kind.name()).unwrap();
            is_orphan =
                self.api.find(*kind, owner["name"].as_str().unwrap()).is_none_or(|it| owner["uid"] != it.meta().uid);
            if self.without == Some(Safeguard::Controller) && *kind != Kind::MachineSet {
                owner["controller"] = false.into();
            }
        }
        let mut new = Machine::clone(machine);
        new.merge(&body);
        if machine.is_deleting() && new.finalizers.iter().any(|it| !machine.finalizers.contains(it)) {
            return Err(status(422));
        }
        // The garbage collector takes a Machine whose owner is gone.
        new.meta.deleting |= is_orphan;
        self.patch(who, machine, |it| *it = new);
        Ok(())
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
                self.judge_new_record(&spec.machine_name, sender);
                let (spec, ledger) = (spec.clone(), Some(ledger.clone()));
                self.create(who, MachineRefresh { meta: named(name), spec, ledger, ..MachineRefresh::default() });
            }
            Report::UpdateRecord { record, ledger, reopen } => self.update(who, record, |it| {
                it.ledger = Some(ledger.clone());
                if let Some(spec) = reopen {
                    it.meta.generation += i64::from(it.spec != *spec);
                    (it.retry, it.spec) = (false, spec.clone());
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
            Report::PolicyStatus { policy, status } => self.update(who, policy, |it| it.status = status.clone())?,
            Report::MarkMachine { machine, .. }
            | Report::Dismiss { machine, .. }
            | Report::SkipRemediation { machine, .. } => {
                let write = request::of_report(report, None);
                let current = self.require(kind, &machine.meta, requires_version(&write))?;
                if let Report::MarkMachine { mark, .. } = report {
                    self.judge_mark(machine, *mark, sender);
                }
                self.apply(who, &current, write)?;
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

fn requires_version(api::Write { body, .. }: &api::Write) -> bool {
    ["metadata", "preconditions"].iter().any(|part| body[part]["resourceVersion"].is_string())
        || body[0]["path"] == "/metadata/resourceVersion"
}

/// A view here comes from no list of conditions, so it lacks their places in one.
fn with_indices(mut step: Step) -> Step {
    if let Step::TakeBack { machine } = &mut step {
        let state = Arc::make_mut(machine).owner_remediation.as_mut().unwrap();
        (state.check_index, state.request_index) = (Some(CHECK_INDEX), Some(REQUEST_INDEX));
    }
    step
}
