//! One pass over one subject: decide and write, until the plan is to wait. This is the one place that writes
//! to the management cluster.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use tracing::{Instrument, debug, info, info_span, warn};

use super::agenda::Turn;
use super::request::{self, Request};
use super::{Controller, chore, live, lock, measure};
use crate::api::reason::Severity;
use crate::fleet::Change;
use crate::plan::{Chore, Next, Report, Scope, Snapshot, Step};
use crate::runtime::api::{Error, Verb};
use crate::view::{Kind, Object};

/// After this many reports the pass decides again, so that a step never waits behind a long queue's records.
const REPORTS_PER_PASS: usize = 16;
/// After a write or a conflict the watch brings the next change. This is for when it does not.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// Why a request came to nothing.
enum Miss {
    /// The object has changed or gone since we read it.
    Outdated {
        retry_at: Timestamp,
    },
    Failed {
        error: String,
        retry_at: Timestamp,
    },
}

pub async fn run(controller: Arc<Controller>, mut turn: Turn) {
    let snapshot = controller.fleet().snapshot(&turn.subject);
    let pool = matches!(turn.subject.scope, Scope::Pool(_)).then(|| turn.subject.name());
    let span = info_span!("pass", namespace = turn.subject.namespace, cluster = snapshot.cluster_name(), pool);
    Pass { controller: &controller, turn: &mut turn }.run(snapshot).instrument(span).await;
}

struct Pass<'a> {
    controller: &'a Controller,
    turn: &'a mut Turn,
}

impl Pass<'_> {
    async fn run(mut self, mut snapshot: Snapshot) {
        loop {
            snapshot.workload = self.controller.workloads.access(&snapshot.subject);
            let plan = self.controller.fleet().plan(&mut snapshot, Timestamp::now());
            self.controller.workloads.direct(&snapshot, plan.errand);
            let outcome = match plan.next {
                Next::Confirm if snapshot.setback.is_none() => self.confirm(&mut snapshot).await,
                Next::Step(step) if snapshot.setback.is_none() => self.step(&step, &mut snapshot).await,
                _ => {
                    self.turn.wake_by(plan.wake_at);
                    return self.report(plan.reports).await;
                }
            };
            match outcome {
                Ok(()) => {}
                Err(miss) => {
                    self.retry_after(&miss);
                    let Miss::Failed { error, .. } = miss else { return };
                    snapshot.setback = Some(error);
                }
            }
        }
    }

    async fn confirm(&self, snapshot: &mut Snapshot) -> Result<(), Miss> {
        let subject = snapshot.subject.to_string();
        let lists = self.controller.fleet().store.lists_of(Kind::Machine);
        *snapshot = self.attempt(&subject, live::read(&self.controller.api, snapshot)).await?;
        // The budgets count from the cache, which may lack a mark whose reply was lost.
        snapshot.retiring().for_each(|machine| self.controller.take_in(Change::Replied(machine, lists)));
        self.controller.workloads.await_live_read(&snapshot.subject).await;
        Ok(())
    }

    async fn step(&self, step: &Step, snapshot: &mut Snapshot) -> Result<(), Miss> {
        let request = request::of_step(step);
        let mut may_have_landed = false;
        let send = async {
            let reply = self.send(&request).await;
            may_have_landed = !reply.as_ref().is_err_and(Error::is_refusal);
            reply
        };
        let reply = self.attempt(&request.object, send).await;
        if matches!(step, Step::Claim { .. }) && !may_have_landed {
            self.controller.fleet().claim_refused(&snapshot.subject);
        }
        let (reply, (kind, meta)) = (reply?, step.object());
        info!(machine = (kind == Kind::Machine).then_some(&meta.name), "Step: {}", step.describe());

        // Removing a last finalizer answers with the object as it was. The watch will say that it is gone.
        let changed = reply.filter(|object| object.meta().version != meta.version);
        snapshot.absorb(changed.ok_or(Miss::Outdated { retry_at: Timestamp::now() + LOOK_AGAIN_AFTER })?);
        Ok(())
    }

    async fn report(&mut self, mut reports: Vec<Report>) {
        let mut orders = Vec::new();
        reports.retain(|report| match report {
            Report::Workload(chore) if !matches!(chore, Chore::Machine(..)) => {
                orders.push(chore::order(chore));
                false
            }
            _ => true,
        });
        self.controller.workloads.assign(&self.turn.subject, orders);

        let filter = self.controller.reach.filter.as_deref();
        let mut due = Vec::new();
        for report in reports.iter().filter(|report| is_ours_to_make(report, filter)) {
            let request = request::of_report(report, filter);
            match lock(&self.controller.backoffs).holding(&request.object, Timestamp::now()) {
                Some((_, retry_at)) => self.turn.wake_by(Some(retry_at)),
                None => due.push((report, request)),
            }
            if due.len() == REPORTS_PER_PASS {
                self.turn.wake_by(Some(Timestamp::now() + LOOK_AGAIN_AFTER));
                break;
            }
        }
        let outcomes = join_all(due.iter().map(|(report, request)| self.make(report, request))).await;
        outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).for_each(|miss| self.retry_after(miss));
    }

    async fn make(&self, report: &Report, request: &Request) -> Result<(), Miss> {
        let _slot = self.controller.report_slots.acquire().await;
        let outcome = self.attempt(&request.object, self.send(request)).await;
        let error = match &outcome {
            Err(Miss::Failed { error, .. }) => Some(error.clone()),
            _ => None,
        };
        self.controller.fleet().note_write(&self.turn.subject, report, error);
        outcome?;
        if let Report::RecordStatus { record, status, news } = report {
            measure::progress(&record.status, status);
            for note in news {
                let (machine, reason) = (record.machine(), note.reason.as_str());
                match note.reason.severity() {
                    Severity::Normal => info!(machine, reason, "{}", note.message),
                    Severity::Warning => warn!(machine, reason, "{}", note.message),
                }
                self.controller.events.publish(record, note);
            }
        }
        Ok(())
    }

    /// Writes, and puts the reply in the cache.
    async fn send(&self, request: &Request) -> Result<Option<Object>, Error> {
        let lists = self.controller.fleet().store.lists_of(request.kind);
        let reply = self.controller.api.write(&request.write).await?;
        // Deleting what has no finalizer answers with a Status, which has no version.
        let is_gone = request.write.verb == Verb::Delete && request.kind != Kind::Machine;
        let object = request.kind.parse(&reply).ok().filter(|object| !is_gone && object.meta().version > 0);
        if let Some(object) = &object {
            self.controller.take_in(Change::Replied(object.clone(), lists));
        }
        Ok(object)
    }

    /// Makes a request, unless its last failure is too recent.
    async fn attempt<T>(&self, object: &str, request: impl Future<Output = Result<T, Error>>) -> Result<T, Miss> {
        if let Some((error, retry_at)) = lock(&self.controller.backoffs).holding(object, Timestamp::now()) {
            return Err(Miss::Failed { error: error.to_owned(), retry_at });
        }
        let result = request.await;
        let mut backoffs = lock(&self.controller.backoffs);
        match result {
            Ok(reply) => {
                backoffs.succeeded(object);
                Ok(reply)
            }
            Err(error) if error.is_outdated() => {
                debug!(object, %error, "The object has changed");
                Err(Miss::Outdated { retry_at: backoffs.failed(object, None, LOOK_AGAIN_AFTER, Timestamp::now()) })
            }
            Err(error) => {
                warn!(object, %error, "A request failed, and is tried again");
                let retry_at = backoffs.failed(object, Some(error.to_string()), error.retry_after(), Timestamp::now());
                Err(Miss::Failed { error: error.to_string(), retry_at })
            }
        }
    }

    fn retry_after(&mut self, miss: &Miss) {
        let (Miss::Outdated { retry_at } | Miss::Failed { retry_at, .. }) = miss;
        self.turn.wake_by(Some(*retry_at));
    }
}

/// Every instance obeys a policy, but instances with different filters would not agree on its list of pools.
fn is_ours_to_make(report: &Report, filter: Option<&str>) -> bool {
    !matches!(report, Report::PolicyStatus { policy, .. } if filter.is_some() && policy.watch_filter.as_deref() != filter)
}
