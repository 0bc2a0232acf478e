//! The metrics, read off the records and claims, so that they say what `kubectl get` says.

use jiff::Timestamp;

use super::Controller;
use crate::api::condition;
use crate::api::marks::SetBy;
use crate::api::reason::Reason;
use crate::api::refresh::{
    ADMITTED, MACHINE_DELETED, MachineRefreshStatus, Phase, REPLACEMENT_READY, REPLICAS_RESTORED, WORKLOADS_MOVED,
};
use crate::fleet::Store;
use crate::metrics::{METRICS, Readings, Step};
use crate::view::MachineRefresh;

impl Controller {
    pub fn readings(&self) -> Readings {
        let (store, now) = (&self.fleet().store, Timestamp::now());
        let mut readings = Readings { is_leader: true, ..Readings::default() };
        for pool in store.deployments.all() {
            if pool.pause == SetBy::Us {
                readings.pools_paused += 1;
                // Without a claim that we can read, Cluster API's condition tells since when.
                let since = pool.readable_claim().map_or(pool.seen_paused.since, |claim| claim.since);
                readings.longest_pause = readings.longest_pause.max(now.duration_since(since));
            }
        }
        for pool in store.pools() {
            let mut records = store.records.children(&pool.meta().namespace, &pool.key());
            readings.pools_held += i64::from(
                records.any(|record| record.may_hold_its_pool() || held_template(record) == Some(pool.template())),
            );
        }
        for record in store.records.all() {
            count(record, store, now, &mut readings);
        }
        readings.detached = store.machines.all().filter(|it| it.is_detached() && !it.is_deleting()).count() as i64;
        readings.kept = store.machines.all().filter(|it| it.is_kept()).count() as i64;
        readings.repairs_abandoned = store.abandoned_repairs().count() as i64;
        readings
    }
}

fn held_template(record: &MachineRefresh) -> Option<&str> {
    record.ledger.as_ref()?.ending.as_ref()?.holds_template.as_deref()
}

fn count(record: &MachineRefresh, store: &Store, now: Timestamp, readings: &mut Readings) -> Option<()> {
    let status = &record.status;
    if let Some(reason) = &status.waiting_on {
        *readings.waiting_on.entry(reason.clone()).or_default() += 1;
    }
    if let Some(reason) = store.stop_of_repair(record) {
        *readings.repairs_stopped.entry(reason).or_default() += 1;
    }
    match status.phase? {
        Phase::Pending => *readings.queued.entry(status.trigger?).or_default() += 1,
        Phase::Succeeded | Phase::Cancelled => {}
        Phase::Failed => {
            let why = record.ledger.as_ref()?.ending.as_ref()?.why.reason;
            let stays = store.machines.get(&record.meta.namespace, record.machine()).is_some();
            readings.attempts_exhausted += i64::from(why == Reason::AttemptsExhausted && stays);
            readings.drains_taken_back += i64::from(why == Reason::PodsNotReady && stays);
        }
        phase => {
            *readings.in_flight.entry(phase).or_default() += 1;
            // The pool is released as the drain begins, for a spare as for the flagged Machine.
            let leaving_since =
                true_since(status, REPLICAS_RESTORED).filter(|_| true_since(status, MACHINE_DELETED).is_none())?;
            readings.longest_drain = readings.longest_drain.max(now.duration_since(leaving_since));
        }
    }
    Some(())
}

/// Counts what a new status has added.
pub fn progress(before: &MachineRefreshStatus, after: &MachineRefreshStatus) {
    // After a move or a restore an ended refresh gets its status back, and must not be counted twice. A request
    // that is refused also begins with no status, but has 0 attempts.
    let is_rebuilt = before.phase.is_none() && after.start_time.is_none() && after.attempts != Some(0);
    if is_rebuilt {
        return;
    }
    if let Some((trigger, phase)) = after.trigger.zip(after.phase)
        && phase.has_ended()
        && (before.phase, before.request_time) != (after.phase, after.request_time)
    {
        METRICS.refresh_ended(trigger, phase);
    }
    let ready = true_since(after, REPLACEMENT_READY);
    let steps = [
        (Step::Queue, after.request_time.filter(|_| before.start_time.is_none()), ADMITTED),
        (Step::Provision, true_since(after, ADMITTED), REPLACEMENT_READY),
        (Step::Move, ready, WORKLOADS_MOVED),
        (Step::Restore, true_since(after, WORKLOADS_MOVED).or(ready), REPLICAS_RESTORED),
        (Step::Drain, ready, MACHINE_DELETED),
    ];
    for (step, start, ends_with) in steps {
        if let (Some(start), Some(end), None) = (start, true_since(after, ends_with), true_since(before, ends_with)) {
            METRICS.step_ended(step, end.duration_since(start));
        }
    }
}

fn true_since(status: &MachineRefreshStatus, kind: &str) -> Option<Timestamp> {
    condition::find(&status.conditions, kind).filter(|found| found.is_true()).map(|found| found.last_transition_time)
}
