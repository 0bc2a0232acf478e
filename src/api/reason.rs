//! Every reason that we report. Conditions, Events and metric labels all come from this list.

use serde::{Deserialize, Serialize};

/// A reason, and a sentence that names the objects and what the user can do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub reason: Reason,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// Things are going as they should.
    Normal,
    /// Someone may have to act.
    Warning,
}

macro_rules! reasons {
    ($($severity:ident $name:ident $meaning:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, Serialize, Deserialize)]
        pub enum Reason {
            $(#[doc = $meaning] $name,)*
        }

        impl Reason {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$name => stringify!($name),)* }
            }

            pub fn meaning(self) -> &'static str {
                match self { $(Self::$name => $meaning,)* }
            }

            pub fn severity(self) -> Severity {
                match self { $(Self::$name => Severity::$severity,)* }
            }
        }
    };
}

reasons! {
    // Waiting to start.
    Normal Queued "Other Machines of the pool go first.",
    Normal PoolSettling "The pool is scaling, or one of its Machines is being deleted.",
    Normal RolloutInProgress "The pool is rolling out a new template, or updating Machines in place.",
    Normal ClusterPaused "The Cluster is paused. Nothing in it is scaled or deleted, and no timeout runs.",
    Normal PoolPaused "Someone else has paused the MachineDeployment, its MachineSet or the Machine.",
    Normal PoolDeleting "The MachineDeployment or its Cluster is being deleted, or does not exist.",
    Normal PolicyPaused "The pool's RefreshPolicy is paused.",
    Warning PolicyInvalid "The pool's RefreshPolicy is invalid, so nothing starts.",
    Normal OutsideWindow "No maintenance window is open.",
    Normal Scheduled "The time in the annotation has not come.",
    Normal PoolBudget "The pool's budget is zero.",
    Normal ClusterBudget "The Cluster has as many refreshes in flight as its budget allows.",
    Normal FleetBudget "The fleet has as many refreshes in flight as `--max-concurrent-refreshes` allows.",
    Normal OtherZoneInFlight "With `failureTolerance: Zone`, Machines of another zone go first.",
    Warning PoolTooLarge "The names of the pool's Machines do not fit in the claim.",
    Warning ClaimUnreadable "The claim on the pool is damaged or missing, and we do not guess.",
    Warning LedgerUnreadable "The record's ledger is damaged or from a later release, so the record is left alone.",
    Warning RecordRefused "The API server refuses to store the MachineRefresh or PoolRefresh. It is tried again.",

    // Brakes.
    Warning PoolHeld "The pool's spares keep failing.",
    Warning ContactLost "Cluster API cannot reach the workload cluster.",
    Warning ClusterUnhealthy "Too many of the Cluster's Nodes are unhealthy for an automatic refresh.",
    Warning ZoneUnhealthy "Too many of the zone's Nodes are unhealthy for an automatic refresh.",
    Warning OtherZoneDown "With `failureTolerance: Zone`, healthy Machines stay while another zone is down.",
    Warning HealthCheckHalted "The MachineHealthCheck's own threshold forbids remediation.",
    Warning CoolingDown "The Machine has recovered during a refresh before.",

    // Workloads.
    Warning KubeconfigUnusable "The Cluster's kubeconfig Secret is missing, malformed, refused, or not inline.",
    Warning WorkloadUnreachable "The workload cluster cannot be read, so nothing is deleted.",
    Warning BudgetBlocksDrain "A PodDisruptionBudget can never allow the eviction of a pod on the Node.",
    Warning BudgetMayBlockDrain "A PodDisruptionBudget allows no eviction now, and the refresh goes on, since it may open.",
    Warning LocalVolume "A bound PersistentVolume has its data on the Node itself.",
    Warning VolumeStranded "No other Node can take a pod together with its zonal volume.",
    Normal NewNodeNotReady "The new Node is cordoned, has a start-up taint, or waits for a DaemonSet pod.",
    Normal PreparingDrain "The workload cluster is being read and marked, before the point of no return.",
    Normal MovingPods "New pods of a Deployment start elsewhere before the drain.",
    Warning SoleReplica "All ready pods of a Deployment are on the Node, so the drain is an outage.",
    Warning Fenced "The Node is dead, so its drain is skipped, disruption budgets included.",
    Warning NotFenced "The Node is dead, but its provider cannot show that the host is off, so it is drained as usual.",
    Normal FreeingPods "The dead Node's VM is gone, and its pods and volumes are being freed.",
    Normal WorkloadsChecked "The checks of the workloads are made, and warn of nothing.",
    Normal ChecksLeftOut "The workloads are not checked, by the controller's flag or the Machine's annotation.",

    // Steps.
    Normal Admitted "The refresh has claimed the pool.",
    Normal PausingPool "Cluster API has yet to acknowledge our pause.",
    Normal AddingMachine "The MachineSet is raised, and has yet to create the new Machine.",
    Normal CreationBlocked "A preflight check of the MachineSet fails, as in a control plane's upgrade. No attempt is used.",
    Normal WaitingForReplacement "The new Machine is not Available yet.",
    Normal ReplacementReady "The new Machine is Available.",
    Normal DeletingMachine "The flagged Machine is being deleted.",
    Normal RemovingSpare "The attempt is being rolled back.",
    Normal RestoringReplicas "The MachineSet is going back to its count.",
    Normal ReplicasRestored "The pool has its count again, and is unpaused.",
    Normal Draining "Cluster API is draining the old Node and removing its infrastructure.",
    Normal MachineDeleted "The flagged Machine is gone.",
    Normal NotStarted "An earlier step comes first.",
    Warning WriteFailed "The API server refuses the next step. It is tried again.",

    // Why an attempt is rolled back.
    Warning ProvisionTimeout "The new Machine was not ready in time. This uses up an attempt.",
    Warning WrongZone "The new Machine is in a zone where it cannot take over. This uses up an attempt.",
    Warning PauseLifted "Someone lifted our pause. This uses up an attempt.",
    Normal PoolChanged "The pool's owner changed it. The refresh starts again when it is quiet.",

    // Endings.
    Normal Refreshed "The Machine has been replaced.",
    Normal DeletedByOthers "Someone else deleted the Machine.",
    Normal Cancelled "A user cancelled the refresh, or withdrew the request.",
    Normal Recovered "The Machine became healthy before the point of no return.",
    Normal Released "`machine-refresh release` ended the refresh.",
    Normal Dismissed "The record was deleted while its request stands, so the request is not run.",
    Warning AttemptsExhausted "Every attempt has failed.",

    // Refusals.
    Warning MachineNotFound "No Machine has that name.",
    Warning ControlPlaneMachine "The Machine belongs to a control plane.",
    Warning MachinePoolMachine "The Machine belongs to a MachinePool.",
    Warning NoMachineDeployment "The Machine belongs to no MachineDeployment.",
    Warning AnnotationInTemplate "The annotation is in a Machine template, so each replacement would ask again.",
    Warning AlreadyRequested "Another MachineRefresh covers the Machine.",
    Warning RecordNameTaken "A MachineRefresh about another Machine has this Machine's name.",
    Warning TimeUnclear "The annotation looks like a time, but is not one that has a single meaning.",
    Warning NameNotFound "A name in the MachineDeployment's annotation matches none of its Machines.",

    // Policies.
    Normal Valid "The RefreshPolicy is valid.",
}

impl Reason {
    pub fn note(self, message: impl Into<String>) -> Note {
        Note { reason: self, message: message.into() }
    }
}
