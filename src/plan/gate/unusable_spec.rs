//! A record's spec can change while its attempt runs. What would have been refused at the start ends the attempt.

use super::{Candidate, Verdict};
use crate::plan::request::spec_refusal;

pub const RULE: &str = "The record's `keep` and `avoid` can be used.";

pub fn check(Candidate { ctx, refresh, machine, .. }: &Candidate) -> Verdict {
    spec_refusal(ctx, refresh.spec()).filter(|_| !machine.is_deleting()).map_or(Verdict::Pass, Verdict::give_way)
}
