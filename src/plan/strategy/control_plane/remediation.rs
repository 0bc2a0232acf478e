//! After a remediation, KubeadmControlPlane remediates no other Machine until it has made a new one. If it has
//! remediated one of four, because we had it make a spare, it never will.

use crate::api::condition::whole_seconds;
use crate::api::ledger::Ledger;
use crate::plan::input::Context;
use crate::plan::write::Step;
use crate::view::Machine;

pub fn end_remediation(ctx: &Context) -> Option<Step> {
    let control_plane = ctx.snapshot.control_plane.as_ref()?;
    let last = control_plane.remediating.as_ref()?;
    // The Machines may have been read a moment before the annotation. A later one may have taken the name.
    let is_remediated = |it: &Machine| it.name() == last.machine && it.meta.created < last.timestamp;
    let staying = || ctx.machines().filter(|machine| !machine.is_deleting() && !is_remediated(machine));
    // A paused control plane does not take back its word that a Machine is outdated, though our rollback ends.
    let is_kept = |it: &Machine| ctx.target(it.name()).is_some_and(|target| target.dropped.is_some());
    let makes_no_other =
        staying().count() >= control_plane.replicas as usize && staying().all(|it| !it.outdated || is_kept(it));

    let mut attempts = ctx.machines().filter_map(|machine| machine.readable_attempt());
    let mut statuses = ctx.snapshot.records.values().map(|record| &record.status);
    let was_in_a_refresh = attempts.any(|attempt| whole_seconds(attempt.since) <= last.timestamp)
        || ctx.leaving_spare(&last.machine).is_some()
        // Its record is gone, and the times with it.
        || ctx.machines().any(|machine| machine.dismissed.is_some())
        || statuses.any(|status| {
            status.start_time.is_some_and(|start| start <= last.timestamp)
                && status.end_time.is_none_or(|end| last.timestamp <= end)
        });
    let was_handed_back = ctx.machine(&last.machine).is_some_and(|machine| machine.is_handed_back)
        || (ctx.snapshot.records.values())
            .any(|it| it.machine() == last.machine && it.ledger.as_ref().is_some_and(Ledger::has_deleted));
    (makes_no_other && (was_in_a_refresh || was_handed_back))
        .then(|| Step::EndRemediation { control_plane: control_plane.clone() })
}
