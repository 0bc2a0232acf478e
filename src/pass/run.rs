//! One pass over one subject: decide and write, until the plan is to wait.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use jiff::Timestamp;
use tracing::{Instrument, debug, error, info, info_span, warn};

use super::backoff::Failure;
use super::{Io, REPORTS_PER_PASS, State, live, lock};
use crate::api::strategy::Strategy;
use crate::error::Error;
use crate::fleet::Change;
use crate::metrics::METRICS;
use crate::plan::{Next, Report, Snapshot, Step, Subject, Written};
use crate::view::{ControlPlaneVersions, Kind, Object, Reference};

/// After a write or a conflict a watch event usually starts the next pass. This is for when none comes.
const RECHECK_AFTER: Duration = Duration::from_secs(1);
const RETRY_PANIC_AFTER: Duration = Duration::from_secs(10);

struct Pass<'a, I> {
    io: &'a I,
    state: &'a State,
    subject: &'a Subject,
    /// When the subject wants its next pass, if nothing changes before then.
    alarm: Option<Timestamp>,
}

/// Runs the pass that [`State::start_next`] has started. Returns the message of a panic, which it has logged.
pub async fn run(io: &impl Io, state: &State, subject: Subject) -> Option<String> {
    let mut pass = Pass { io, state, subject: &subject, alarm: None };
    let panic = AssertUnwindSafe(pass.run()).catch_unwind().await.err().map(|payload| {
        let literal = payload.downcast_ref::<&str>().map(|text| (*text).to_owned());
        literal.or_else(|| payload.downcast_ref::<String>().cloned()).unwrap_or_default()
    });
    if let Some(panic) = &panic {
        error!(%subject, panic, "A pass has panicked, and is tried again. This is a bug: please report it");
        METRICS.panics.inc();
        pass.alarm = Some(io.now() + RETRY_PANIC_AFTER);
    }
    state.queue.finish(subject.clone(), pass.alarm);
    panic
}

impl<I: Io> Pass<'_, I> {
    async fn run(&mut self) {
        let snapshot = self.state.fleet().snapshot(self.subject, self.io.now());
        let pool = self.subject.pool_key();
        let span = info_span!("pass", namespace = self.subject.namespace, cluster = snapshot.cluster_name(), pool);
        self.decide_and_write(snapshot).instrument(span).await;
        self.state.wake_regranted(self.io.now());
    }

    async fn decide_and_write(&mut self, mut snapshot: Snapshot) {
        loop {
            snapshot.workload = self.io.workload(self.subject);
            let plan = self.state.fleet().plan(&mut snapshot, self.io.now());
            self.io.watch_workload(&snapshot, plan.watch);
            let outcome = match plan.next {
                Next::ReadLive if snapshot.last_error.is_none() => self.read_live(&mut snapshot).await,
                Next::ReadVersions(of) if snapshot.last_error.is_none() => {
                    self.read_versions(&of, &mut snapshot).await;
                    Ok(())
                }
                Next::Step(step) if snapshot.last_error.is_none() => self.step(&step, &mut snapshot).await,
                _ => {
                    self.wake_by(plan.wake_at);
                    self.io.write_workload(self.subject, plan.actions);
                    return self.report(plan.reports).await;
                }
            };
            if let Err(Failure { error, retry_at }) = outcome {
                self.wake_by(Some(retry_at));
                // After an error the pass decides once more, to put that error in the records.
                let Some(error) = error else { return };
                snapshot.last_error = Some(error);
            }
        }
    }

    async fn read_live(&self, snapshot: &mut Snapshot) -> Result<(), Failure> {
        // The workload cluster first: the pool's read would be of no use if it had to wait for that.
        self.io.await_workload_read(self.subject).await;
        let lists = self.state.fleet().store.lists_of(Kind::Machine);
        let is_watched =
            self.subject.pool_kind().is_some_and(|kind| !self.state.fleet().settings.unwatched.contains(&kind));
        // Under a watch filter the cache may lack some of the pool's Machines.
        let caught_up = self.state.fleet().caught_up(self.subject, self.io.now());
        let read = live::read(self.io, snapshot, is_watched, caught_up.filter(|_| self.io.watch_filter().is_none()));
        *snapshot = self.attempt(&self.subject.to_string(), read).await?;
        // The budgets count from the cache, which may lack a mark whose reply was lost.
        snapshot.retiring().for_each(|machine| self.state.take_in(Change::Replied(machine, lists)));
        self.state.fleet().store.complete_live_read(snapshot);
        Ok(())
    }

    /// They only save an attempt, so a control plane that cannot be read holds nothing up.
    async fn read_versions(&self, of: &Reference, snapshot: &mut Snapshot) {
        let versions = self.io.read_versions(&self.subject.namespace, of).await.unwrap_or_else(|error| {
            warn!(%error, "The control plane cannot be read, so an attempt may begin during its upgrade");
            ControlPlaneVersions { read_at: self.io.now(), ..Default::default() }
        });
        self.state.fleet().note_versions(self.subject, versions.clone());
        snapshot.versions = Some(versions);
    }

    async fn step(&self, step: &Step, snapshot: &mut Snapshot) -> Result<(), Failure> {
        let (kind, meta) = step.object();
        let path = self.path(kind, &meta.name, false);
        if step.starts() > 0 && self.backed_off(&path).is_some() {
            self.state.fleet().budgets.start_refused(self.subject, step);
        }
        let write = async {
            let sent_at = self.io.now();
            let reply = self.cache_reply(kind, self.io.step(step)).await;
            let mut fleet = self.state.fleet();
            fleet.note_step(self.subject, step, reply.as_ref().err(), self.io.now());
            match &reply {
                // A step requires the version that it holds, so a higher one is its own.
                Ok(Some(Object::Machine(new))) if new.meta.version > meta.version => {
                    fleet.barriers.set(self.subject, new.meta.version, sent_at);
                }
                Ok(_) if kind != Kind::Machine => {}
                _ => fleet.barriers.forget(self.subject),
            }
            reply
        };
        let reply = self.attempt(&path, write).await?;
        match step {
            Step::Claim { .. } => METRICS.attempts_began(Strategy::Surge, step.starts()),
            Step::Begin { attempt, .. } => METRICS.attempts_began(attempt.strategy, 1),
            _ => {}
        }
        if step.outdates_live_read() {
            snapshot.read_live_at = None;
        }
        info!(machine = (kind == Kind::Machine).then_some(&meta.name), "Step: {}", step.describe());

        // Removing a last finalizer answers with the Machine as it was, though that is now gone.
        if step.ends_its_machine() {
            snapshot.machines.remove(&meta.name);
            return Ok(());
        }
        let changed = reply.filter(|object| object.meta().version != meta.version);
        snapshot.absorb(changed.ok_or(Failure { error: None, retry_at: self.io.now() + RECHECK_AFTER })?);
        Ok(())
    }

    async fn report(&mut self, reports: Vec<Report>) {
        let (filter, mut due) = (self.io.watch_filter(), Vec::new());
        for report in reports.into_iter().filter(|report| is_ours_to_make(report, filter)) {
            if due.len() == REPORTS_PER_PASS {
                self.wake_by(Some(self.io.now() + RECHECK_AFTER));
                break;
            }
            let Written { kind, name, is_status } = report.written();
            let path = self.path(kind, &name, is_status);
            match self.backed_off(&path) {
                Some(failure) => self.wake_by(Some(failure.retry_at)),
                None => due.push((report, kind, path)),
            }
        }
        let writes = due.iter().map(|(report, kind, path)| async {
            let failure = self.attempt(path, self.cache_reply(*kind, self.io.report(*kind, report))).await.err();
            self.state.fleet().note_write(self.subject, report, failure.as_ref().and_then(|it| it.error.clone()));
            Some(failure?.retry_at)
        });
        let retry_at = join_all(Vec::from_iter(writes)).await.into_iter().flatten().min();
        self.wake_by(retry_at);
    }

    fn path(&self, kind: Kind, name: &str, is_status: bool) -> String {
        format!("{}/{name}{}", kind.path(&self.subject.namespace), if is_status { "/status" } else { "" })
    }

    /// Makes a write, and puts the reply in the cache.
    async fn cache_reply(
        &self,
        kind: Kind,
        write: impl Future<Output = Result<Option<Object>, Error>>,
    ) -> Result<Option<Object>, Error> {
        let lists = self.state.fleet().store.lists_of(kind);
        let reply = write.await?;
        reply.iter().for_each(|object| self.state.take_in(Change::Replied(object.clone(), lists)));
        Ok(reply)
    }

    /// Makes a request, unless its last failure is too recent.
    async fn attempt<T>(&self, object: &str, request: impl Future<Output = Result<T, Error>>) -> Result<T, Failure> {
        if let Some(failure) = self.backed_off(object) {
            return Err(failure);
        }
        let (error, at_least) = match request.await {
            Ok(reply) => {
                lock(&self.state.backoffs).succeeded(object);
                return Ok(reply);
            }
            Err(error) if error.is_outdated() => {
                debug!(object, %error, "The object has changed");
                (None, RECHECK_AFTER)
            }
            Err(error) => {
                warn!(object, %error, "A request failed, and is tried again");
                (Some(error.to_string()), error.retry_after())
            }
        };
        Err(lock(&self.state.backoffs).failed(object, error, at_least, self.io.now()))
    }

    fn backed_off(&self, object: &str) -> Option<Failure> {
        lock(&self.state.backoffs).recent_error(object, self.io.now())
    }

    fn wake_by(&mut self, time: Option<Timestamp>) {
        self.alarm = self.alarm.into_iter().chain(time).min();
    }
}

/// Every instance obeys a policy, but instances with different filters would not agree on its list of pools.
fn is_ours_to_make(report: &Report, filter: Option<&str>) -> bool {
    !matches!(report, Report::PolicyStatus { policy, .. } if filter.is_some() && policy.watch_filter.as_deref() != filter)
}
