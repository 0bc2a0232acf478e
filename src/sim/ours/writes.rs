//! What the API server does with each request of `controller/request.rs`.
//!
//! As there, a patch is made from the object that the write holds, and applied to the one that the server has.

// A write that the model does not know must fail the simulator, and not its build.
#![allow(unreachable_patterns)]

use super::{Failure, Request, Safeguard, Sender};
use crate::api::keys;
use crate::api::marks::SetBy;
use crate::plan::{Drain, Report, Step};
use crate::sim::coverage::Reached;
use crate::sim::objects::named;
use crate::sim::world::{Who, World};
use crate::view::{Deployment, Kind, Machine, Meta, Object, Policy, Posted, Receipt, Record};

type Outcome = Result<Option<Object>, Failure>;

impl World {
    pub(super) fn apply_step(&mut self, step: &Step, sender: Sender) -> Outcome {
        let who = Who::Us(sender.process);
        let (kind, meta) = step.object();
        let name = &meta.name;
        let current = self
            .api
            .find(kind, name)
            .filter(|current| current.meta().version == meta.version || self.without == Some(Safeguard::Preconditions));
        let Some(current) = current else {
            self.say(who, format_args!("conflict on {kind} {name}"));
            return Err(Failure::Outdated);
        };
        self.judge_step(step, sender);
        self.wrote(step_label(step));
        match step {
            Step::Claim { claim, .. } => drop(self.edit(who, name, |pool: &mut Deployment| {
                (pool.pause, pool.claim) = (SetBy::Us, Some(Ok(claim.clone().into())));
            })),
            Step::Amend { claim, .. } => {
                self.edit(who, name, |pool: &mut Deployment| pool.claim = Some(Ok(claim.clone().into())));
            }
            Step::Release { pool: seen } => drop(self.edit(who, name, |pool: &mut Deployment| {
                pool.claim = None;
                pool.pause = if seen.pause == SetBy::Us { SetBy::Nobody } else { pool.pause };
            })),
            Step::Scale { replicas, surge, .. } => self.scale_and_mark_set(who, name, *replicas, *surge),
            Step::Mark { machine: seen, retirement, drain: Drain::Usual } => {
                drop(self.edit_machine(who, name, |machine| {
                    machine.retirement = Some(retirement.clone());
                    machine.delete_mark =
                        if seen.delete_mark == SetBy::Nobody { SetBy::Us } else { machine.delete_mark };
                    machine.finalizers = others_finalizers(seen).chain([keys::FINALIZER.to_owned()]).collect();
                }))
            }
            Step::Unmark { machine: seen } => drop(self.edit_machine(who, name, |machine| {
                machine.retirement = None;
                machine.delete_mark = if seen.delete_mark == SetBy::Us { SetBy::Nobody } else { machine.delete_mark };
                machine.finalizers = others_finalizers(seen).collect();
            })),
            Step::LetGo { machine: seen } => {
                self.edit_machine(who, name, |machine| machine.finalizers = others_finalizers(seen).collect());
            }
            Step::Delete { .. } => drop(self.delete_machine(who, name)),
            other => panic!("the simulator does not model {other:?}"),
        }
        Ok(self.api.find(kind, name).or(Some(current)))
    }

    pub(super) fn apply_report(&mut self, report: &Report, who: Who) -> Outcome {
        let (kind, name) = target(report);
        let current = self.api.find(kind, name);
        let applies = match (report, current.as_ref().map(Object::meta)) {
            (Report::Post { on, .. }, current) => current.is_some_and(|current| current.uid == on.uid),
            (_, current) => current.map(|meta| meta.version) == precondition(report).map(|meta| meta.version),
        };
        if !applies {
            return Err(Failure::Outdated);
        }
        self.wrote(report_label(report));
        match report {
            Report::CreateRecord { spec, ledger, .. } => {
                let (spec, ledger) = (spec.clone(), Some(ledger.clone()));
                self.create(who, Record { meta: named(name), spec, ledger, ..Record::default() });
            }
            Report::UpdateRecord { ledger, reopen, .. } => drop(self.edit(who, name, |record: &mut Record| {
                record.ledger = Some(ledger.clone());
                if let Some(spec) = reopen {
                    record.meta.generation +=
                        i64::from(record.spec.reason != spec.reason || record.spec.cancel.is_some());
                    (record.retry, record.spec.cancel, record.spec.reason) = (false, None, spec.reason.clone());
                }
            })),
            Report::RecordStatus { status, .. } => {
                self.edit(who, name, |record: &mut Record| record.status = status.clone());
            }
            Report::DeleteRecord { .. } => self.remove::<Record>(who, name),
            Report::PutReceipt { previous: None, spec, pool } => {
                self.create(who, Receipt { meta: named(name), spec: spec.clone() });
                if self.api.pools.get(name).is_none_or(|owner| owner.meta.uid != pool.meta.uid) {
                    self.remove::<Receipt>(Who::Capi, name);
                }
            }
            Report::PutReceipt { spec, .. } => drop(self.edit(who, name, |it: &mut Receipt| it.spec = spec.clone())),
            Report::DeleteReceipt { .. } => self.remove::<Receipt>(who, name),
            Report::Post { condition, .. } => {
                self.post(who, kind, name, Some(Box::new(Posted { index: 0, condition: condition.clone() })));
            }
            Report::Retract { .. } => self.post(who, kind, name, None),
            Report::Dismiss { requests, .. } => {
                self.edit_machine(who, name, |machine| machine.dismissed = requests.clone());
            }
            Report::Hide { from, .. } => drop(self.edit_machine(who, name, |machine| {
                machine.skip_remediation = from.as_ref().map(|check| format!("{}{check}", keys::OURS));
            })),
            Report::PolicyStatus { status, .. } => {
                self.edit(who, name, |policy: &mut Policy| policy.status = status.clone());
            }
            other => panic!("the simulator does not model {other:?}"),
        }
        Ok(self.api.find(kind, name))
    }

    fn post(&mut self, who: Who, kind: Kind, name: &str, posted: Option<Box<Posted>>) {
        match kind {
            Kind::Machine => drop(self.edit_machine(who, name, |machine| machine.posted = posted)),
            _ => drop(self.edit(who, name, |pool: &mut Deployment| pool.posted = posted)),
        }
    }

    fn wrote(&mut self, label: &'static str) {
        self.judge.writes += 1;
        self.reached.push(Reached::Write(label, None));
    }
}

fn others_finalizers(machine: &Machine) -> impl Iterator<Item = String> {
    machine.finalizers.iter().filter(|finalizer| *finalizer != keys::FINALIZER).cloned()
}

/// The object that a report writes.
pub fn target(report: &Report) -> (Kind, &str) {
    match report {
        Report::CreateRecord { spec, .. } => (Kind::Record, &spec.machine_name),
        Report::UpdateRecord { record, .. } | Report::RecordStatus { record, .. } | Report::DeleteRecord { record } => {
            (Kind::Record, &record.meta.name)
        }
        Report::PutReceipt { pool, .. } => (Kind::Receipt, &pool.meta.name),
        Report::DeleteReceipt { receipt } => (Kind::Receipt, &receipt.meta.name),
        Report::Post { kind, on, .. } | Report::Retract { kind, on, .. } => (*kind, &on.name),
        Report::Dismiss { machine, .. } | Report::Hide { machine, .. } => (Kind::Machine, machine.name()),
        Report::PolicyStatus { policy, .. } => (Kind::Policy, &policy.meta.name),
        other => panic!("the simulator does not model {other:?}"),
    }
}

/// The version that a report applies to. Empty for one that creates.
fn precondition(report: &Report) -> Option<&Meta> {
    match report {
        Report::CreateRecord { .. } => None,
        Report::UpdateRecord { record, .. } | Report::RecordStatus { record, .. } | Report::DeleteRecord { record } => {
            Some(&record.meta)
        }
        Report::PutReceipt { previous, .. } => previous.as_ref().map(|receipt| &receipt.meta),
        Report::DeleteReceipt { receipt } => Some(&receipt.meta),
        Report::Retract { on, .. } => Some(on),
        Report::Dismiss { machine, .. } | Report::Hide { machine, .. } => Some(&machine.meta),
        Report::PolicyStatus { policy, .. } => Some(&policy.meta),
        other => panic!("the simulator does not model {other:?}"),
    }
}

pub fn label(request: &Request) -> &'static str {
    match request {
        Request::Read(_) => "Read",
        Request::Step(step) => step_label(step),
        Request::Report(report) => report_label(report),
    }
}

fn step_label(step: &Step) -> &'static str {
    match step {
        Step::Claim { .. } => "Claim",
        Step::Amend { .. } => "Amend",
        Step::Release { .. } => "Release",
        Step::Scale { surge: Some(_), .. } => "Raise",
        Step::Scale { .. } => "Lower",
        Step::Mark { .. } => "Mark",
        Step::Unmark { .. } => "Unmark",
        Step::Delete { .. } => "Delete",
        Step::LetGo { .. } => "LetGo",
        other => panic!("the simulator does not model {other:?}"),
    }
}

fn report_label(report: &Report) -> &'static str {
    match report {
        Report::CreateRecord { .. } => "CreateRecord",
        Report::UpdateRecord { .. } => "UpdateRecord",
        Report::RecordStatus { .. } => "RecordStatus",
        Report::DeleteRecord { .. } => "DeleteRecord",
        Report::PutReceipt { .. } => "PutReceipt",
        Report::DeleteReceipt { .. } => "DeleteReceipt",
        Report::Post { .. } => "Post",
        Report::Retract { .. } => "Retract",
        Report::Dismiss { .. } => "Dismiss",
        Report::Hide { .. } => "Hide",
        Report::PolicyStatus { .. } => "PolicyStatus",
        other => panic!("the simulator does not model {other:?}"),
    }
}
