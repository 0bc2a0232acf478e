//! While Cluster API cannot reach the workload cluster, the Node conditions on Machines are out of date.

use super::{Candidate, Timeout, Verdict};
use crate::api::reason::Reason;

pub const RULE: &str = "Cluster API can reach the workload cluster.";

pub fn check(Candidate { ctx, .. }: &Candidate) -> Verdict {
    if ctx.snapshot.cluster.as_ref().is_some_and(|cluster| cluster.contact.is_true()) {
        return Verdict::Pass;
    }
    let why = Reason::ContactLost.note(format!(
        "Cluster API cannot reach Cluster {}: see its RemoteConnectionProbe condition. Nothing is deleted until it can.",
        ctx.cluster_name()
    ));
    // The clock need not be stopped: it starts from zero when contact returns.
    Verdict::timed(why, Timeout::RollsBack { counts: false })
}
