//! A KubeadmControlPlane makes a spare only while all of its Machines are healthy, and then deletes one that is outdated
//! or has `delete-machine`. So the flagged Machine must be the only one that it could choose.

use super::{Candidate, Verdict, rollout};
use crate::api::keys::capi;
use crate::api::marks::SetBy;
use crate::api::reason::Reason;
use crate::plan::input::Context;
use crate::view::{ControlPlane, Machine};

pub const RULE: &str = "The control plane is healthy, and could choose no other Machine to delete.";

pub fn check(Candidate { ctx, machine, .. }: &Candidate) -> Verdict {
    obstacle(ctx, machine)
}

/// The causes that only a person can remove come first, since they also keep the others from ending.
pub fn obstacle(ctx: &Context, flagged: &Machine) -> Verdict {
    let Some(control_plane) = &ctx.snapshot.control_plane else { return Verdict::Pass };
    let pool = ctx.pool_name();
    if ctx.machines().any(|it| it.attempt.is_some() && it.name() != flagged.name()) {
        let message = format!("Waits for its turn in {pool}, where one Machine goes at a time.");
        return Verdict::wait(Reason::Queued.note(message));
    }
    let staying = || ctx.machines().filter(|it| !it.is_deleting());
    if let Some(verdict) = staying().find_map(|it| unhealthy(ctx, it, flagged)) {
        return verdict;
    }
    if let Some(verdict) = staying().find_map(|it| remediation_due(ctx, it)) {
        return verdict;
    }
    if let Some(marked) = staying().find(|it| it.delete_mark == SetBy::Others) {
        return Verdict::wait(Reason::ControlPlaneBlocked.note(format!(
            "Machine {} has the annotation {}, so {pool} would delete it as soon as it has a spare. Remove that.",
            marked.name(),
            capi::DELETE_MACHINE
        )));
    }
    if staying().any(|it| it.outdated || it.updating_in_place) {
        let message = format!("{} {}", rollout::message(ctx), control_plane.obstacle);
        return Verdict::wait(Reason::RolloutInProgress.note(message.trim_end()));
    }
    match unsettled(ctx, control_plane, flagged) {
        Some(what) => Verdict::wait(Reason::PoolSettling.note(format!("Waits for {what}."))),
        None => Verdict::Pass,
    }
}

/// A Machine that is new has time to start, and one whose components cannot be inspected has time for that to pass.
fn unhealthy(ctx: &Context, machine: &Machine, flagged: &Machine) -> Option<Verdict> {
    let (fault, name, pool) = (machine.fault()?, machine.name(), ctx.pool_name());
    let started_by = ctx.deadline(machine.meta.created, ctx.provision_timeout());
    if started_by > ctx.now && !ctx.is_down(machine) {
        let why =
            Reason::PoolSettling.note(format!("Waits for Machine {name} to be healthy: see its {}.", fault.condition));
        return Some(Verdict::wait_until(ctx.down_at(machine).or(Some(started_by)), why));
    }
    let command = format!("kubectl refresh machine {name} --strategy DeleteFirst");
    let remedy = match (machine.is_failed_member(), name == flagged.name()) {
        (false, _) => "Its message says what cannot be inspected.".to_owned(),
        (true, true) => format!("Mend it, or have it remediated with no spare: {command}"),
        (true, false) => format!("Mend it, or have that one remediated first: {command}"),
    };
    let fact = format!("{pool} makes no spare while the condition {} of Machine {name} is not True.", fault.condition);
    Some(Verdict::wait(Reason::ControlPlaneBlocked.note(format!("{fact} {remedy}"))))
}

/// It makes no spare until it has remediated the Machine, and a hold would keep it from deleting the flagged one.
fn remediation_due(ctx: &Context, machine: &Machine) -> Option<Verdict> {
    let state = machine.owner_remediation.as_ref().filter(|_| ctx.is_about_to_be_remediated(machine))?;
    let (name, pool, late_at) = (machine.name(), ctx.pool_name(), ctx.remediation_late_at(state));
    if late_at > ctx.now {
        let why = Reason::PoolSettling.note(format!("Waits for {pool} to remediate Machine {name}."));
        return Some(Verdict::wait_until(Some(late_at), why));
    }
    let message = format!(
        "{pool} has been asked to remediate Machine {name}, and has not. It does not while it is paused, or deletes \
         another Machine. Resume it, let that one go, or mend this one. {}",
        state.answer
    );
    Some(Verdict::wait(Reason::ControlPlaneBlocked.note(message.trim_end())))
}

fn unsettled(ctx: &Context, control_plane: &ControlPlane, flagged: &Machine) -> Option<String> {
    let pool = ctx.pool_name();
    let is_left_to_it = |it: &Machine| it.is_handed_back && it.name() != flagged.name();
    if let Some(leaving) = ctx.machines().find(|it| it.is_deleting() || it.is_marked() || is_left_to_it(it)) {
        Some(format!("Machine {} to go; `kubectl describe` on it shows what that waits for", leaving.name()))
    } else if ctx.snapshot.machines.len() != control_plane.replicas as usize {
        Some(format!("{pool} to scale to {} Machines", control_plane.replicas))
    } else {
        (!control_plane.acknowledged).then(|| format!("Cluster API to act on the last change to {pool}"))
    }
}
