//! The requests of MachineHealthChecks.
//!
//! A check's loop stops at the first sick Machine that already has a request, and ours stand for as long as a refresh
//! waits. So while the check has an unhealthy target with no request, we give `skip-remediation` to the Machines that
//! have one. We remove it as soon as the check has caught up: until then it neither counts them nor sees them recover.

use std::sync::Arc;

use crate::api::condition::Truth;
use crate::api::marks::SetBy;
use crate::plan::input::{CheckLoad, Context};
use crate::plan::write::Report;
use crate::view::Machine;

pub fn asks_for(ctx: &Context, machine: &Machine) -> bool {
    let exempted_by_user = SetBy::of(machine.skip_remediation.as_deref()) == SetBy::Others;
    ctx.snapshot.remediations.contains_key(machine.name()) && !exempted_by_user && !has_recovered(ctx, machine)
}

/// A check removes its request when the Machine recovers, unless it is past its threshold. Then the Machine's condition
/// tells. But every check writes that one condition, so it counts only while the check's own count agrees.
fn has_recovered(ctx: &Context, machine: &Machine) -> bool {
    let checks = &ctx.snapshot.health_checks;
    let mut watching = checks.iter().filter(|load| load.check.watches(machine.name())).peekable();
    let is_agreed = match watching.peek() {
        Some(_) => watching.all(|load| load.check.halted && load.passing <= load.check.healthy),
        // We may just have removed our `skip-remediation`, and the check has yet to list the Machine again.
        None => {
            checks.is_empty()
                || (!machine.is_sick() && !machine.remediation_forced && ctx.target(machine.name()).is_none())
        }
    };
    let is_skipped = SetBy::of(machine.skip_remediation.as_deref()) == SetBy::Us;
    machine.health_check == Truth::True && !is_skipped && is_agreed
}

/// The write that sets or removes our `skip-remediation`, if one is due.
pub fn skip_remediation(ctx: &Context, machine: &Arc<Machine>) -> Option<Report> {
    let overlooked = |load: &CheckLoad| load.check.targets.len().saturating_sub(load.check.healthy + load.explained);
    let has_request = ctx.snapshot.remediations.contains_key(machine.name()) && !ctx.settings.releasing;
    let mut held_up =
        ctx.snapshot.health_checks.iter().filter(|load| has_request && overlooked(load) > 0 && !load.check.halted);
    let from = match machine.skipped_check() {
        Some(check) if held_up.any(|load| load.check.meta.name == check) => return None,
        Some(_) => None,
        None if machine.skip_remediation.is_some() => return None,
        None => {
            // Under `unhealthyInRange`, a check that sees too few unhealthy Machines stops.
            let can_do_without = |load: &&CheckLoad| overlooked(load) >= load.check.least_unhealthy;
            Some(
                held_up.filter(can_do_without).find(|load| load.check.watches(machine.name()))?.check.meta.name.clone(),
            )
        }
    };
    (!ctx.cluster_is_paused()).then(|| Report::SkipRemediation { machine: machine.clone(), from })
}
