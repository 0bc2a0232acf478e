//! The writes that change a pool. A plan has at most one.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use crate::api::attempt::Attempt;
use crate::api::claim::Claim;
use crate::api::marks::Retirement;
use crate::api::reboot::Reboot;
use crate::plan::input::StepId;
use crate::view::{
    ControlPlane, InfrastructureMachine, Kind, Machine, MachineDeployment, MachineSet, Meta, Object, ProviderRequest,
    RequestTemplate,
};

/// It applies only to the very version of the object that it holds.
#[derive(Clone, Debug, strum::IntoStaticStr, strum::EnumDiscriminants)]
#[strum_discriminants(name(StepKind), derive(strum::IntoStaticStr))]
pub enum Step {
    /// Adds the pause and the claim, in one patch.
    Claim {
        pool: Arc<MachineDeployment>,
        claim: Claim,
    },
    /// Rewrites the claim.
    Amend {
        pool: Arc<MachineDeployment>,
        claim: Claim,
    },
    /// Removes the claim, and the pause if it is ours, in one patch.
    Release {
        pool: Arc<MachineDeployment>,
    },
    /// Sets the replicas, and sets or removes the surge mark, in one patch.
    Scale {
        set: Arc<MachineSet>,
        replicas: u32,
        surge: Option<Timestamp>,
    },
    /// Stores a new attempt on the Machine.
    Begin {
        machine: Arc<Machine>,
        attempt: Attempt,
    },
    AmendAttempt {
        machine: Arc<Machine>,
        attempt: Attempt,
    },
    EndAttempt {
        machine: Arc<Machine>,
    },
    /// Changes the set's version and nothing else, so that a raise which is on its way fails its precondition.
    VoidRaise {
        set: Arc<MachineSet>,
    },
    /// Lifts a pause that a refresh of format 2 has left.
    ResumeSet {
        set: Arc<MachineSet>,
    },
    /// Sets or removes `delete-machine` with the value `surplus`.
    MarkSurplus {
        machine: Arc<Machine>,
        on: bool,
    },
    /// Gives the Machine another controller. Its set then passes over it, and the API server lets no set take it back.
    Detach {
        machine: Arc<Machine>,
        owners: Owners,
        attempt: Option<Attempt>,
        retirement: Option<Retirement>,
    },
    /// Undoes `Detach`.
    Reattach {
        machine: Arc<Machine>,
        set: Arc<MachineSet>,
        attempt: Attempt,
        /// Whether the reference has `blockOwnerDeletion`, as the set's own does.
        blocks_deletion: bool,
        /// Whether it gets the surplus mark in the same patch.
        is_surplus: bool,
    },
    /// Adds our finalizer, the retirement, and `delete-machine` unless a user has set it.
    ///
    /// A drain that is to be skipped is skipped here: once Cluster API has begun one, it looks again only after 20 s.
    Mark {
        machine: Arc<Machine>,
        retirement: Retirement,
        drain: Drain,
        /// Whether it gets the hook that keeps its VM.
        keep: bool,
    },
    /// Undoes `Mark`.
    Unmark {
        machine: Arc<Machine>,
    },
    /// The point of no return.
    Delete {
        machine: Arc<Machine>,
    },
    /// Removes our finalizer.
    RemoveFinalizer {
        machine: Arc<Machine>,
    },
    /// Removes the hook of `guardDeletes` from a Machine that is being deleted.
    LiftGuard {
        machine: Arc<Machine>,
        retirement: Option<Retirement>,
        keep: bool,
    },
    /// Replaces our marks with `kept` and `skip-remediation`, and takes the Machine out of its pool's selector.
    NoteKept {
        machine: Arc<Machine>,
        /// `None` if it has the note already.
        at: Option<Timestamp>,
        selector: BTreeMap<String, String>,
    },
    /// Removes the hook that keeps its VM.
    Discard {
        machine: Arc<Machine>,
    },
    /// Makes a control-plane Machine the next to go, but not yet. It gets `delete-machine`, `skip-remediation`,
    /// `held` and the pre-drain hook. It loses its retirement and our finalizer, which would keep a Cluster that is
    /// deleted while we are down.
    Hold {
        machine: Arc<Machine>,
        attempt: Attempt,
    },
    /// Removes `skip-remediation`, `held` and the hook. With a retirement it adds our finalizer, if it still can, and
    /// is the point of no return.
    LiftHold {
        machine: Arc<Machine>,
        retirement: Option<Retirement>,
    },
    /// Changes the template that a Machine's infrastructure machine says it was made from. It is that object's version
    /// which counts.
    SetClonedFrom {
        machine: Arc<Machine>,
        infrastructure: InfrastructureMachine,
        name: String,
    },
    /// Removes `remediation-in-progress`.
    EndRemediation {
        control_plane: Arc<ControlPlane>,
    },
    /// Stores, changes or removes the reboot. A new one comes with the guard's hook.
    NoteReboot {
        machine: Arc<Machine>,
        reboot: Option<Reboot>,
    },
    /// Creates the other provider's request. No version guards that.
    AskRemediator {
        machine: Arc<Machine>,
        template: RequestTemplate,
    },
    /// Deletes that request, and leaves its finalizers to their owner.
    DismissRemediator {
        machine: Arc<Machine>,
        request: ProviderRequest,
    },
    /// Sets or removes our `handed-back` annotation.
    NoteHandBack {
        machine: Arc<Machine>,
        is_handed_back: bool,
        /// The value that its `skip-remediation` is to have.
        skip_remediation: Option<String>,
    },
    /// Sets the conditions on which the Machine's owner remediates it.
    HandBack {
        machine: Arc<Machine>,
        at: Timestamp,
    },
    /// Undoes `HandBack`.
    TakeBack {
        machine: Arc<Machine>,
    },
}

/// What a detached Machine belongs to.
#[derive(Clone, Debug)]
pub struct Owners {
    /// Its MachineDeployment, or the Cluster of a stand-alone set.
    pub controller: Object,
    pub plain_set: Option<Arc<MachineSet>>,
    /// The set that it leaves, and that set's selector.
    pub from: String,
    pub selector: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Drain {
    /// As Cluster API and the user have it.
    Usual,
    /// The Node is dead, so its drain could not finish.
    Skipped,
}

impl Step {
    pub fn object(&self) -> (Kind, &Meta) {
        match self {
            Self::Claim { pool, .. } | Self::Amend { pool, .. } | Self::Release { pool } => {
                (Kind::MachineDeployment, &pool.meta)
            }
            Self::Scale { set, .. } | Self::VoidRaise { set } | Self::ResumeSet { set } => {
                (Kind::MachineSet, &set.meta)
            }
            Self::EndRemediation { control_plane } => (Kind::ControlPlane, &control_plane.meta),
            Self::Begin { machine, .. }
            | Self::LiftGuard { machine, .. }
            | Self::NoteKept { machine, .. }
            | Self::Discard { machine }
            | Self::Hold { machine, .. }
            | Self::LiftHold { machine, .. }
            | Self::SetClonedFrom { machine, .. }
            | Self::NoteHandBack { machine, .. }
            | Self::HandBack { machine, .. }
            | Self::NoteReboot { machine, .. }
            | Self::AskRemediator { machine, .. }
            | Self::DismissRemediator { machine, .. }
            | Self::TakeBack { machine }
            | Self::AmendAttempt { machine, .. }
            | Self::EndAttempt { machine }
            | Self::MarkSurplus { machine, .. }
            | Self::Detach { machine, .. }
            | Self::Reattach { machine, .. }
            | Self::Mark { machine, .. }
            | Self::Unmark { machine }
            | Self::Delete { machine }
            | Self::RemoveFinalizer { machine } => (Kind::Machine, &machine.meta),
        }
    }

    pub fn id(&self) -> StepId {
        // A raise that has landed in the end says nothing of the lowering.
        let is_lowering = matches!(self, Self::Scale { set, replicas, .. } if *replicas < set.replicas);
        let step = if is_lowering { "Lower" } else { self.into() };
        StepId { object: self.object().1.name.clone(), step }
    }

    /// Whether it writes to an object of a provider's, and not to [`Self::object`].
    pub fn is_for_a_provider(&self) -> bool {
        matches!(self, Self::SetClonedFrom { .. } | Self::AskRemediator { .. } | Self::DismissRemediator { .. })
    }

    /// How many refreshes it starts.
    pub fn starts(&self) -> usize {
        match self {
            Self::Claim { claim, .. } => claim.targets.len(),
            Self::Begin { .. } => 1,
            Self::NoteReboot { machine, .. } => machine.reboot.is_none().into(),
            _ => 0,
        }
    }

    /// Whether it removes the last finalizer of a Machine that is being deleted.
    pub fn ends_its_machine(&self) -> bool {
        matches!(self, Self::RemoveFinalizer { machine } if machine.is_deleting() && machine.finalizers.len() == 1)
    }

    /// Whether the next step needs a live read of its own. That covers the request which a first step has acted on, and
    /// a change that one read has missed can then cost one Machine at most.
    pub fn outdates_live_read(&self) -> bool {
        match self {
            // The delete that follows costs capacity, so a cancel gets one more chance.
            Self::Mark { retirement, .. } => *retirement == Retirement::NoSpare,
            Self::Scale { .. }
            | Self::Detach { .. }
            | Self::Delete { .. }
            | Self::Hold { .. }
            | Self::LiftHold { .. }
            | Self::HandBack { .. }
            | Self::NoteHandBack { .. } => true,
            _ => self.starts() > 0,
        }
    }

    /// What it does, as an order: "delete Machine md-0-abc".
    pub fn describe(&self) -> String {
        let name = &self.object().1.name;
        match self {
            Self::Claim { .. } => format!("pause and claim MachineDeployment {name}"),
            Self::Amend { pool, claim } => {
                let is_rollback =
                    claim.targets.iter().filter(|t| t.dropped.is_none()).count() < pool.replacing().count();
                let what = if is_rollback { "note the rollback in" } else { "update" };
                format!("{what} the claim on MachineDeployment {name}")
            }
            Self::Release { .. } => format!("release MachineDeployment {name}"),
            Self::Scale { set, replicas, .. } => format!("scale MachineSet {name} from {} to {replicas}", set.replicas),
            Self::Begin { attempt, .. } => format!("begin {} on Machine {name}", attempt.strategy),
            Self::AmendAttempt { machine, .. } if machine.attempt.is_none() => {
                format!("guard the deletion of Machine {name}")
            }
            Self::AmendAttempt { machine, attempt } => {
                let was_dropped = machine.readable_attempt().is_some_and(|stored| stored.target.dropped.is_some());
                let what =
                    if attempt.target.dropped.is_some() && !was_dropped { "note the rollback in" } else { "update" };
                format!("{what} the attempt on Machine {name}")
            }
            Self::EndAttempt { .. } => format!("remove the attempt from Machine {name}"),
            Self::VoidRaise { .. } => format!("void any raise of MachineSet {name}"),
            Self::MarkSurplus { on: true, .. } => format!("let Machine {name} be the first to go"),
            Self::MarkSurplus { .. } => format!("let Machine {name} no longer be the first to go"),
            Self::ResumeSet { .. } => format!("resume MachineSet {name}"),
            Self::Detach { .. } => format!("detach Machine {name}"),
            Self::Reattach { set, .. } => format!("return Machine {name} to MachineSet {}", set.meta.name),
            Self::Mark { retirement, .. } => format!("mark Machine {name} for deletion ({retirement})"),
            Self::Unmark { .. } => format!("remove our marks from Machine {name}"),
            Self::Delete { .. } => format!("delete Machine {name}"),
            Self::RemoveFinalizer { .. } => format!("remove our finalizer from Machine {name}"),
            Self::LiftGuard { retirement: None, .. } => format!("let the deletion of Machine {name} pass the guard"),
            Self::LiftGuard { retirement: Some(why), .. } => format!("let the drain of Machine {name} begin ({why})"),
            Self::NoteKept { .. } => format!("note that Machine {name} is kept"),
            Self::Discard { .. } => format!("discard the kept Machine {name}"),
            Self::Hold { .. } => format!("hold Machine {name}"),
            Self::LiftHold { retirement: None, .. } => format!("lift the hold on Machine {name}"),
            Self::LiftHold { retirement: Some(why), .. } => {
                format!("let the control plane delete Machine {name} ({why})")
            }
            Self::SetClonedFrom { infrastructure, .. } if infrastructure.original_name().is_some() => {
                format!("restore the template's name on the infrastructure of Machine {name}")
            }
            Self::SetClonedFrom { .. } => format!("change the template's name on the infrastructure of Machine {name}"),
            Self::EndRemediation { .. } => format!("let KubeadmControlPlane {name} remediate again"),
            Self::NoteReboot { reboot: None, .. } => format!("remove the reboot from Machine {name}"),
            Self::NoteReboot { .. } if self.starts() > 0 => format!("begin a reboot of Machine {name}"),
            Self::NoteReboot { reboot: Some(Reboot { ending: Some(why), .. }), .. } => {
                format!("end the reboot of Machine {name} ({})", why.reason)
            }
            Self::NoteReboot { .. } => format!("update the reboot of Machine {name}"),
            Self::AskRemediator { template, .. } => format!("create {} {name}", template.kind),
            Self::DismissRemediator { .. } => format!("delete the request to reboot Machine {name}"),
            Self::NoteHandBack { is_handed_back: true, .. } => format!("note that Machine {name} is handed back"),
            Self::NoteHandBack { .. } => format!("remove the note that Machine {name} is handed back"),
            Self::HandBack { .. } => format!("ask the owner of Machine {name} to remediate it"),
            Self::TakeBack { .. } => format!("ask the owner of Machine {name} not to remediate it"),
        }
    }
}
