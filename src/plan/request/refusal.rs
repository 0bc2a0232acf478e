//! The Machines that we do not replace, each with what to do instead.

use super::Refresh;
use crate::api::keys;
use crate::api::reason::{Note, Reason};
use crate::api::refresh::{MachineRefreshSpec, Trigger};
use crate::api::strategy::StrategyChoice;
use crate::plan::input::Context;
use crate::text::quoted;
use crate::view::{Machine, Owner, Pool};

const ROLL_OUT: &str = "To have it replace all of its Machines, set its spec.rollout.after.";
const DELETE_FIRST: &str = "The strategy DeleteFirst drains and deletes it, and the pool lacks its capacity until the \
                            replacement is ready. To accept that, set it in the pool's RefreshPolicy, or:";

pub fn of(ctx: &Context, machine: &Machine, refresh: &mut Refresh) -> Option<Note> {
    if refresh.may_be_handed_back(machine) {
        // Its owner would destroy the VM.
        return by_spec(ctx, refresh.spec()).filter(|_| refresh.spec().keeps());
    }
    if ctx.pool.is_none() {
        // The cache may not have the owner yet, or a move may not have brought it.
        let is_sure = ctx.is_pool_unwatched() || (!ctx.cluster_is_paused() && refresh.confirm(ctx));
        return is_sure.then(|| without_pool(ctx, machine));
    }
    let only_annotated = refresh.ledger.asks.keys().eq([&Trigger::MachineAnnotation]);
    let set_asks = ctx.set_of(machine).is_some_and(|set| set.template_asks);
    if only_annotated && (set_asks || ctx.pool.is_some_and(Pool::template_asks)) {
        return Some(template_refusal(ctx));
    }
    by_pool(ctx, machine, refresh.wanted_strategy(ctx)).or_else(|| by_spec(ctx, refresh.spec()))
}

/// Why a new MachineRefresh with this spec would be refused.
pub fn of_new_record(ctx: &Context, machine: &Machine, spec: &MachineRefreshSpec) -> Option<Note> {
    if ctx.pool.is_none() {
        return Some(without_pool(ctx, machine));
    }
    by_pool(ctx, machine, super::wanted_strategy(ctx, spec.strategy)).or_else(|| by_spec(ctx, spec))
}

pub fn by_spec(ctx: &Context, spec: &MachineRefreshSpec) -> Option<Note> {
    let (field, why) = match spec.avoided() {
        _ if spec.keeps() && (ctx.is_control_plane() || !ctx.can_make_spares()) => {
            ("keep", format!("{} would make no Machine in the place of one that is kept", ctx.pool_name()))
        }
        Err(why) => ("avoid", why.to_owned()),
        Ok(Some(_)) if !ctx.settings.workload_access => {
            ("avoid", "with --workload-access=false no Node is read".to_owned())
        }
        Ok(_) => return None,
    };
    Some(Reason::SpecUnusable.note(format!("spec.{field} cannot be used: {why}. Change it, and retry.")))
}

/// Whether it is the reason of a refusal that follows from what owns the Machine.
pub fn is_about_the_owner(reason: Reason) -> bool {
    use Reason::{ControlPlaneMachine, MachinePoolMachine, NoMachineDeployment, SpecUnusable};
    matches!(reason, ControlPlaneMachine | MachinePoolMachine | NoMachineDeployment | SpecUnusable)
}

fn without_pool(ctx: &Context, machine: &Machine) -> Note {
    let (name, pool) = (machine.name(), ctx.pool_name());
    match &machine.owner {
        Owner::ControlPlane { .. } if ctx.is_pool_unwatched() => Reason::ControlPlaneMachine.note(format!(
            "Machine {name} belongs to {pool}, and the controller runs without --control-planes. Install it with that \
             option, and retry. {ROLL_OUT}"
        )),
        Owner::ControlPlane { .. } => {
            Reason::ControlPlaneMachine.note(format!("Machine {name} belongs to {pool}, which does not exist."))
        }
        Owner::OtherControlPlane { kind } => Reason::ControlPlaneMachine.note(format!(
            "Machine {name} belongs to a control plane of {}, and only a KubeadmControlPlane is known to replace one \
             chosen Machine safely. Have its provider replace the Machine: set the control plane's \
             spec.rollout.after, or let a MachineHealthCheck ask.",
            kind.as_ref().map_or("no known kind".to_owned(), |kind| format!("the kind {}", quoted(kind)))
        )),
        Owner::MachinePool { .. } if ctx.is_pool_unwatched() => Reason::MachinePoolMachine.note(format!(
            "Machine {name} belongs to {pool}, but Cluster API did not serve MachinePools when the controller started. \
             Restart it, and retry."
        )),
        Owner::MachinePool { .. } => {
            Reason::MachinePoolMachine.note(format!("Machine {name} belongs to {pool}, which does not exist."))
        }
        Owner::Set { .. } | Owner::Detached { .. } | Owner::Kept | Owner::Other => {
            Reason::NoMachineDeployment.note(format!(
                "Machine {name} belongs to no MachineDeployment or other pool, so nothing can make its replacement. \
             Add a Machine yourself, then delete this one."
            ))
        }
    }
}

/// Why the pool cannot replace the Machine in the way that is wanted.
pub fn by_pool(ctx: &Context, machine: &Machine, wanted: StrategyChoice) -> Option<Note> {
    let (name, pool, deletes_first) = (machine.name(), ctx.pool_name(), wanted == StrategyChoice::DeleteFirst);
    let command = format!("kubectl refresh machine {name} --strategy DeleteFirst");
    // It serves nothing, or will if it does not come back.
    let is_lost = machine.node_loss.is_some() || (machine.node.is_none() && ctx.is_sick(machine));
    match ctx.pool? {
        // Its control plane is asked to remediate it.
        Pool::ControlPlane(_) if machine.is_failed_member() && (deletes_first || is_lost) => None,
        Pool::ControlPlane(_) if deletes_first => Some(Reason::ControlPlaneMachine.note(format!(
            "Machine {name} is not known to be down, and DeleteFirst would cost {pool} an etcd member. Ask again \
             with the strategy Auto."
        ))),
        _ if ctx.can_make_spares() => None,
        Pool::ControlPlane(_) => Some(Reason::ControlPlaneMachine.note(format!(
            "{pool} has a maxSurge of 0, so it would delete Machine {name} before it makes the next. Set \
             spec.rollout.strategy.rollingUpdate.maxSurge to 1, and retry."
        ))),
        _ if deletes_first || is_lost || ctx.serves_nothing(machine, false) => None,
        _ => Some(Reason::MachinePoolMachine.note(format!(
            "Machine {name} belongs to {pool}, whose provider cannot be made to add a Machine and then remove this one. \
             {DELETE_FIRST} {command}"
        ))),
    }
}

pub fn template_refusal(ctx: &Context) -> Note {
    let template = if ctx.is_control_plane() { "machineTemplate" } else { "template" };
    Reason::AnnotationInTemplate.note(format!(
        "The Machine template of {} has the annotation {}, so each replacement would ask for \
         another. Remove it from spec.{template}.metadata, and annotate a Machine or the pool itself.",
        ctx.pool_name(),
        keys::REFRESH,
    ))
}
