//! A pool that is being deleted makes no Machine.

use super::{Candidate, Verdict};
use crate::api::reason::Reason;

pub const RULE: &str = "The pool is not being deleted.";

pub fn check(Candidate { ctx, .. }: &Candidate) -> Verdict {
    if !ctx.pool_is_deleting() {
        return Verdict::Pass;
    }
    let (pool, cluster) = (ctx.pool_name(), ctx.cluster_name());
    Verdict::wait(
        Reason::PoolDeleting.note(format!("{pool} or Cluster {cluster} is being deleted, or does not exist.")),
    )
}
