//! `machine-refresh release`: the ordinary controller, told to end everything, run until nothing of ours is left.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Controller;
use crate::api::marks::SetBy;
use crate::plan::{Access, Snapshot, Subject};
use crate::view::{Meta, Pool};

/// How often the cache is looked at. No request is made for it.
const POLL_EVERY: Duration = Duration::from_millis(50);
/// A MachineSet applies its Machines' finalizers from its cache, and so may put back one that we have just removed.
/// With no controller left, that Machine could never be deleted.
const STAY_CLEAN_FOR: Duration = Duration::from_secs(5);
/// The last conditions get this long to be removed, and no longer: another controller may keep putting them back.
const AWAIT_IDLE_FOR: Duration = Duration::from_secs(10);

/// Returns the Machines whose VMs stay. Or, when the time is up, the subjects that still have something of ours, each
/// with what it waits for.
pub async fn release(controller: &Arc<Controller>, timeout: Duration) -> Result<Vec<Meta>, Vec<(Subject, String)>> {
    let is_clean = || controller.fleet().store.is_synced() && unfinished(controller).is_empty();
    let is_idle = || controller.state.queue.is_idle();
    let settle = async {
        let mut since = Instant::now();
        loop {
            tokio::time::sleep(POLL_EVERY).await;
            if !is_clean() {
                since = Instant::now();
            } else if since.elapsed() >= if is_idle() { STAY_CLEAN_FOR } else { AWAIT_IDLE_FOR } {
                break;
            }
        }
    };
    let has_settled = tokio::select! {
        never = controller.run(|| ()) => never,
        settled = tokio::time::timeout(timeout, settle) => settled.is_ok(),
    };
    // A short timeout only cuts the watching short.
    if !(has_settled || is_clean() && is_idle()) {
        return Err(unfinished(controller));
    }
    Ok(controller.fleet().store.machines.all().filter(|it| it.has_keep_hook).map(|it| it.meta.clone()).collect())
}

fn unfinished(controller: &Controller) -> Vec<(Subject, String)> {
    let fleet = controller.fleet();
    let snapshot =
        |subject| Snapshot { workload: controller.workloads.access(&subject), ..fleet.store.snapshot(&subject) };
    let snapshots = fleet.store.subjects().into_iter().map(snapshot);
    snapshots.filter_map(|snapshot| Some((snapshot.subject.clone(), leftover(&snapshot)?))).collect()
}

fn leftover(snapshot: &Snapshot) -> Option<String> {
    let is_claimed =
        snapshot.machine_deployment.as_ref().is_some_and(|pool| pool.claim.is_some() || pool.pause == SetBy::Us);
    let is_marked = snapshot.sets.values().any(|set| set.surge.is_some() || set.is_voided || set.pause == SetBy::Us)
        || snapshot.machines.values().any(|m| {
            m.attempt.is_some()
                || m.is_marked()
                || (!m.is_deleting() && (m.is_surplus || m.has_keep_hook))
                || m.is_held
                || m.has_guard
                || m.reboot.is_some()
                || m.is_handed_back
                || m.has_our_finalizer()
                || m.skipped_check().is_some()
                || m.dismissed.is_some()
        });
    let in_workload = snapshot.machines.values().find(|machine| machine.node_marked || machine.is_fenced());
    // A record whose Machine is draining has nothing left to stop.
    let open = (snapshot.records.values())
        .find(|record| record.is_open() && snapshot.machines.get(record.machine()).is_some_and(|m| !m.is_deleting()));
    if !is_claimed && !is_marked && in_workload.is_none() && open.is_none() {
        return None;
    }
    if snapshot.cluster.as_ref().is_some_and(|cluster| cluster.paused) {
        return Some("Its Cluster is paused. Resume it, and run this again.".to_owned());
    }
    if let Some(Err(why)) = snapshot.machine_deployment.as_ref().and_then(|pool| pool.claim.as_ref()) {
        return Some(format!("Its claim cannot be read ({why:?}). Release it by hand, as the manual describes."));
    }
    if let Some((machine, Access::Lost(why))) = in_workload.zip(Some(&snapshot.workload)) {
        return Some(format!("The Node of Machine {} may have marks of ours. {}", machine.name(), why.message));
    }
    if let Some(spare) = snapshot.machines.values().find(|machine| machine.is_set_aside()) {
        let why = snapshot.pool().and_then(Pool::refreshing).map_or("", |ours| &ours.condition.message);
        let told = snapshot.records.values().find(|it| spare.is_spare_for(it.machine()));
        let why = told.and_then(|record| record.status.message.as_deref()).unwrap_or(why);
        return Some(format!("Machine {} has left its pool, and is not deleted yet. {why}", spare.name()));
    }
    let in_flight = snapshot.records.values().find(|record| record.status.waiting_on.is_some());
    let waits_for = in_flight.and_then(|record| record.status.message.clone());
    Some(waits_for.unwrap_or_else(|| "Check that the Cluster API manager is running.".to_owned()))
}
