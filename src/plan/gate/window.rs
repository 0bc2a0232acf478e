//! Routine refreshes start only in a maintenance window.

use super::{Candidate, Verdict};
use crate::api::reason::Reason;
use crate::policy::Opening;

pub const RULE: &str = "A maintenance window is open.";

pub fn check(Candidate { ctx, .. }: &Candidate) -> Verdict {
    let Opening::Closed(next) = ctx.rules.opening(ctx.now) else { return Verdict::Pass };
    let outlook = next.as_ref().map_or("None will open again.".to_owned(), |next| {
        let zone = next.time_zone().iana_name().unwrap_or("UTC");
        format!("The next opens at {} ({zone}).", next.strftime("%Y-%m-%dT%H:%M:%S%:z"))
    });
    let why = Reason::OutsideWindow.note(format!(
        "No maintenance window of {} is open. {outlook} To go sooner, ask for this Machine by name.",
        ctx.source_of("windows")
    ));
    Verdict::wait_until(next.map(|next| next.timestamp()), why)
}
