//! The other gates may have passed on a watch that is behind, so they are asked again after a live read.

use super::{Candidate, Need, Verdict};

pub fn check(Candidate { ctx, view, .. }: &Candidate) -> Verdict {
    if view.is_some() && !ctx.workload_is_live() { Verdict::Unknown(Need::LiveRead) } else { Verdict::Pass }
}
