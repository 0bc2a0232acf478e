//! KubeadmControlPlane takes a Machine for outdated if the `cloned-from-name` of its infrastructure machine is not the
//! name of the template. That is no documented contract, so each change waits for the Machine's `UpToDate` to follow.
//!
//! It does not watch infrastructure machines, so we also change the Machine, until it has looked.

use jiff::{SignedDuration, Timestamp};

use crate::api::attempt::{Attempt, Outdating};
use crate::api::claim::Dropped;
use crate::api::keys::{self, capi};
use crate::api::reason::{Note, Reason};
use crate::plan::strategy::Decision;
use crate::plan::strategy::running::Running;
use crate::plan::write::{Step, StepKind};
use crate::view::InfrastructureMachine;

const FIRST_TOUCH_AFTER: SignedDuration = SignedDuration::from_secs(1);

/// `None` until a live read has it.
pub fn infrastructure<'a>(
    Running { ctx, machine, .. }: &Running<'a>,
) -> Option<Result<&'a InfrastructureMachine, &'a String>> {
    ctx.snapshot.infrastructure.get(machine.name()).filter(|_| ctx.is_live).map(Result::as_ref)
}

/// Why V cannot be outdated at all.
pub fn obstacle(running @ Running { ctx, machine, .. }: &Running) -> Option<Note> {
    let name = machine.name();
    match infrastructure(running)? {
        Ok(it) if it.cloned_from.is_some() => None,
        Ok(_) => Some(Reason::ControlPlaneMachine.note(format!(
            "The infrastructure machine of Machine {name} has no annotation {}, so {} never takes it for outdated. \
             Give it the two cloned-from annotations of a Machine that was made from the template.",
            capi::CLONED_FROM_NAME,
            ctx.pool_name()
        ))),
        Err(why) => Some(Reason::WriteFailed.note(format!(
            "The infrastructure machine of Machine {name} cannot be read: {why} If that is a lack of rights, \
             give the role machine-refresh-control-planes get and patch on its kind."
        ))),
    }
}

/// Set if the API server keeps refusing our change to the name.
pub fn refused(running: &Running) -> Option<Dropped> {
    running.failure_of(StepKind::SetClonedFrom)
}

/// `None` once V is outdated, or while the next touch is not due.
pub fn next_step(running @ &Running { ctx, machine, stored, .. }: &Running, decision: &mut Decision) -> Option<Step> {
    let outdating = stored.outdating?;
    if machine.outdated {
        return (!outdating.seen).then(|| store(running, Outdating { seen: true, ..outdating }));
    }
    let touch = touch(running, stored.baseline.as_ref()?.at, decision)?;
    let Some(infrastructure) = infrastructure(running) else {
        decision.reads.pool_live |= !ctx.is_live;
        return None;
    };
    Some(match infrastructure.ok().filter(|it| it.original_name().is_none()) {
        Some(it) => set_name(running, it, format!("{}{}", keys::OURS, it.cloned_from.as_ref()?)),
        None => touch,
    })
}

/// `None` until it is due. The gaps double, so a control plane that never follows costs a dozen writes.
pub fn touch(
    running @ &Running { ctx, stored, .. }: &Running,
    since: Timestamp,
    decision: &mut Decision,
) -> Option<Step> {
    let outdating = stored.outdating?;
    let due = outdating.touched_at.map(|last| ctx.deadline(last, last.duration_since(since).max(FIRST_TOUCH_AFTER)));
    decision.alarms.extend(due);
    due.is_none_or(|time| time <= ctx.now).then(|| store(running, Outdating { touched_at: Some(ctx.now), ..outdating }))
}

pub fn set_name(running: &Running, infrastructure: &InfrastructureMachine, name: String) -> Step {
    Step::SetClonedFrom { machine: running.machine.clone(), infrastructure: infrastructure.clone(), name }
}

pub fn store(&Running { machine, stored, .. }: &Running, outdating: Outdating) -> Step {
    Step::AmendAttempt { machine: machine.clone(), attempt: Attempt { outdating: Some(outdating), ..stored.clone() } }
}
