//! A spare is discarded if it has landed on the hardware that is being retired.

use super::{Candidate, Need, Verdict};
use crate::api::claim::Dropped;
use crate::api::reason::Reason;
use kube::core::SelectorExt;

pub fn check(candidate @ Candidate { ctx, refresh, .. }: &Candidate) -> Verdict {
    let Some((spare, avoided)) = candidate.needed_spare().zip(refresh.spec().avoided().ok().flatten()) else {
        return Verdict::Pass;
    };
    let node = candidate.view.and_then(|view| view.node(spare.node.as_ref()?));
    let Some(node) = node.filter(|node| avoided.matches(&node.labels)) else { return Verdict::Pass };
    if !ctx.workload_is_live() {
        return Verdict::Unknown(Need::LiveRead);
    }
    let why = Reason::AvoidedNode.note(format!(
        "The new Machine {} has Node {}, which matches spec.avoid ({avoided}).",
        spare.name(),
        node.name()
    ));
    Verdict::Abort(Dropped { failed: true, why, spare: Some(spare.name().to_owned()) })
}
