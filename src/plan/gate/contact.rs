//! While Cluster API cannot reach the workload cluster, the Node conditions on Machines are out of date.

use super::{Candidate, Timeout, Verdict};
use crate::api::reason::{Note, Reason};
use crate::plan::input::Context;

pub const RULE: &str = "Cluster API can reach the workload cluster.";

pub fn check(Candidate { ctx, .. }: &Candidate) -> Verdict {
    // The clock need not be stopped: it starts from zero when contact returns.
    lost(ctx).map_or(Verdict::Pass, |why| Verdict::timed(why, Timeout::RollsBack { counts: false }))
}

pub fn lost(ctx: &Context) -> Option<Note> {
    if ctx.snapshot.cluster.as_ref().is_some_and(|cluster| cluster.contact.is_true()) {
        return None;
    }
    Some(Reason::ContactLost.note(format!(
        "Cluster API cannot reach Cluster {}: see its RemoteConnectionProbe condition. Nothing is deleted until it can.",
        ctx.cluster_name()
    )))
}
