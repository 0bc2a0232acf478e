//! Nothing is scaled or deleted in a paused Cluster.

use super::{Candidate, Verdict};

pub const RULE: &str = "The Cluster is not paused.";

pub fn check(Candidate { ctx, .. }: &Candidate) -> Verdict {
    if ctx.cluster_is_paused() { Verdict::wait(ctx.cluster_paused_note()) } else { Verdict::Pass }
}
