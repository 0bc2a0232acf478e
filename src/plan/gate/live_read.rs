//! The other gates may have passed on a watch that is behind, so they are asked again after a live read.

use super::{Candidate, Need, Verdict};

pub const RULE: &str = "The other checks have passed on a read from the API servers, and not only on a cache.";

pub fn check(candidate @ Candidate { ctx, view, .. }: &Candidate) -> Verdict {
    let has_read_a_node = view.is_some() && (candidate.has_node() || candidate.needs_spare);
    if has_read_a_node && !ctx.workload_is_live() { Verdict::Unknown(Need::LiveRead) } else { Verdict::Pass }
}
