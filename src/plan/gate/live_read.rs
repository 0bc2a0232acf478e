//! The other gates may have passed on a watch that is behind, so they are asked again after a live read.

use super::{Candidate, Need, Verdict};

pub const RULE: &str = "The other checks have passed on a read from the API servers, and not only on a cache.";

pub fn check(candidate @ Candidate { ctx, view, refreshes, spare, .. }: &Candidate) -> Verdict {
    // The read leaves out the records of Machines that have gone, which say whether this spare has replaced one.
    if spare.is_some() && refreshes.all.iter().any(|it| it.ledger.replacement.is_none() && it.may_be_stale(ctx)) {
        return Verdict::Unknown(Need::Report);
    }
    let has_read_a_node = view.is_some() && (candidate.has_node() || candidate.needs_spare);
    if has_read_a_node && !ctx.workload_is_live() { Verdict::Unknown(Need::LiveRead) } else { Verdict::Pass }
}
