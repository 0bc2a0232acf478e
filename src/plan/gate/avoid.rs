//! A spare is discarded if it has landed on the hardware that is being retired.

use super::{Candidate, Verdict};
use crate::api::reason::Reason;
use kube::core::SelectorExt;

pub const RULE: &str = "The spare's Node does not match `avoid`.";

pub fn check(candidate @ Candidate { ctx, refresh, .. }: &Candidate) -> Verdict {
    let Some((spare, avoided)) = candidate.needed_spare().zip(refresh.spec().avoided().ok().flatten()) else {
        return Verdict::Pass;
    };
    let node = candidate.view.and_then(|view| view.node(spare.node.as_ref()?));
    let Some(node) = node.filter(|node| avoided.matches(&node.labels)) else { return Verdict::Pass };
    let why = Reason::AvoidedNode.note(format!(
        "The new Machine {} has Node {}, which matches spec.avoid ({avoided}).",
        spare.name(),
        node.name()
    ));
    Verdict::reject_spare(ctx, spare, why)
}
