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

/// What ends a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// Something that will come without anyone's help.
    Itself(&'static str),
    /// A person. A sick Machine that waits for one shows in `doctor`, and fires an alert.
    Person(&'static str),
}

macro_rules! reasons {
    ($($(#[$attribute:meta])* $severity:ident $name:ident $meaning:literal $(=> $end:ident $how:literal)?,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, Serialize, Deserialize)]
        pub enum Reason {
            $(#[doc = $meaning] $(#[$attribute])* $name,)*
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

            /// `None` for a reason that nothing waits on.
            pub fn end(self) -> Option<End> {
                match self { $(Self::$name => None$(.or(Some(End::$end($how))))?,)* }
            }
        }
    };
}

reasons! {
    // Waiting to start.
    Normal Queued "Other Machines of the pool go first."
        => Itself "The end of the refreshes ahead. A repair passes one that has stood still for 30 s.",
    Normal PoolSettling "One of the pool's Machines is being deleted, or the pool is scaling and needs a `Surge`."
        => Itself "The end of that drain or scaling. A repair waits 30 s at most.",
    Normal RolloutInProgress "The pool is rolling out a new template, or updating Machines in place."
        => Itself "The rollout's end, or `provisionTimeout` with no progress. With `strategy: Surge`, only its end.",
    Normal ClusterPaused "The Cluster is paused. Nothing in it is scaled or deleted, and no timeout runs."
        => Person "Resuming the Cluster. Cluster API repairs nothing until then either.",
    Normal PoolPaused "Someone else has paused the pool, its MachineSet or the Machine."
        => Person "Lifting that pause. A sick Machine waits only for a pause on itself or its own set.",
    Normal PoolDeleting "The pool or its Cluster is being deleted, or does not exist."
        => Itself "The deletion, which takes the Machine too.",
    Normal PolicyPaused "The pool's RefreshPolicy or FleetRefreshPolicy is paused."
        => Person "Unsetting the policy's `paused`.",
    Warning PolicyInvalid "The pool's RefreshPolicy or FleetRefreshPolicy is invalid, so nothing starts."
        => Person "Mending the policy. A Machine with no Node does not wait.",
    Normal OutsideWindow "No maintenance window is open."
        => Itself "The next window, or a request by name.",
    Normal GateClosed "An annotation closes a gate, or the refresh's campaign holds it."
        => Person "Removing the annotation, or the campaign's next step. A repair does not wait.",
    Normal Scheduled "The time in the annotation has not come."
        => Itself "That time.",
    Normal PoolBudget "The pool's budget is zero."
        => Person "Raising `budget.perPool`. A Machine that serves nothing does not wait.",
    Normal ClusterBudget "The Cluster has as many refreshes in flight as its budget allows."
        => Itself "The end of another refresh. A repair passes one that has stood still for 30 s.",
    Normal FleetBudget "The fleet has as many refreshes in flight as `--max-concurrent-refreshes` allows, less the places kept for other namespaces."
        => Itself "The end of another refresh. A repair passes one that has stood still for 30 s.",
    Normal OtherZoneInFlight "With `failureTolerance: Zone`, Machines of another zone go first."
        => Itself "The end of those refreshes. A repair passes one that has stood still for 30 s.",
    Normal MachinesMissing "With `DeleteFirst`, the pool already lacks as many Machines as its budget allows."
        => Person "The missing Machines' Nodes turning Ready. If they do not, mending them, or a higher `budget.perPool`.",
    Warning ControlPlaneBlocked "The control plane makes, deletes or remediates no Machine, to protect etcd or the API server."
        => Person "Mending the Machine that the message names. Cluster API does no more until then either.",
    Normal NodeMayReturn "The Machine can have no spare, and its Node has not been lost for long."
        => Itself "`deadNode.after`, or `strategy: DeleteFirst`.",
    Normal HandedBack "The Machine can have no spare, so its owner is asked to remediate it, as without our template."
        => Itself "The owner's deletion of the Machine.",
    Warning PoolTooLarge "The names of the pool's Machines do not fit in an annotation."
        => Person "Splitting the pool, or `strategy: DeleteFirst`.",
    Warning ClaimUnreadable "The claim on the pool, or the attempt on the Machine, is damaged or missing, and we do not guess."
        => Person "The steps in the message.",
    Warning LedgerUnreadable "The record's ledger is damaged or from a later release, so the record is left alone."
        => Person "Deleting the record, or running the release that wrote it.",
    Warning RecordRefused "The API server refuses to store the MachineRefresh or PoolRefresh. It is tried again."
        => Person "Mending the admission policy, quota or role.",

    // Brakes.
    Warning PoolHeld "The pool's spares keep failing, or the pods that an earlier refresh moved did not run."
        => Person "A new template, or a retry. A repair waits for `brakes.cooldown` at most, and not at all for failed pods.",
    Warning ReplacementUnhealthy "A Machine that has replaced another in the pool is unhealthy, so the next might fail too."
        => Person "That Machine's recovery, repair or deletion. A repair does not wait.",
    Warning ContactLost "Cluster API cannot reach the workload cluster."
        => Person "The return of contact. Cluster API repairs nothing until then either.",
    Warning ClusterUnhealthy "Too many of the Cluster's Nodes are unhealthy for an automatic refresh."
        => Person "The Nodes' return, a request by name, or a higher `brakes.maxUnhealthy`.",
    Warning ZoneUnhealthy "Too many of the zone's Nodes are unhealthy for an automatic refresh."
        => Person "The Nodes' return, a request by name, or a higher `brakes.maxUnhealthy`.",
    Warning OtherZoneDown "With `failureTolerance: Zone`, healthy Machines stay while another zone is down."
        => Person "That zone's return, or `failureTolerance: Node`. A sick Machine does not wait.",
    Warning HealthCheckHalted "The MachineHealthCheck's own threshold forbids remediation."
        => Person "The Nodes' return, or a request by name. Cluster API repairs nothing until then either.",
    Warning CoolingDown "The Machine has recovered during a refresh before."
        => Itself "The end of `brakes.cooldown`, the Node's next relapse, or its death.",

    Warning RepairsSlowed "The pool's replacements keep falling sick young or never boot, so each repair waits longer than the last."
        => Itself "The time in the message, a new template, or a request by name.",

    // What is tried before a repair.
    Normal Rebooting "The remediation that `tryFirst` names has been asked to mend the Machine."
        => Itself "The Machine's recovery, the remediator giving up, `tryFirst.timeout`, or a request by name.",
    Warning RebootFailed "That remediation has given up or run out of time, so the Machine is replaced.",
    Warning TryFirstUnusable "The template that `tryFirst` names is missing or of the wrong kind, or we lack the rights. The Machine is replaced.",

    // Workloads.
    Warning KubeconfigUnusable "The Cluster's kubeconfig Secret is missing, malformed, refused, or not inline."
        => Person "Mending the Secret, or `skip-workload-checks`.",
    Warning WorkloadUnreachable "The workload cluster cannot be read, so nothing is deleted."
        => Person "The cluster's answer, or `skip-workload-checks`.",
    Warning BudgetBlocksDrain "A PodDisruptionBudget can never allow the eviction of a pod on the Node."
        => Person "Loosening the budget, or a `nodeDrainTimeoutSeconds`.",
    Warning BudgetMayBlockDrain "A PodDisruptionBudget allows no eviction now, and the refresh goes on, since it may open.",
    Warning LocalVolume "A bound PersistentVolume has its data on the Node itself."
        => Person "Moving the data, `localVolumes: Discard`, or `skip-workload-checks`.",
    Warning VolumeStranded "No other Node can take a pod together with its zonal volume."
        => Person "A Node in that zone, or `skip-workload-checks`.",
    Normal ProtectedPod "A pod on the Node asks not to be disrupted."
        => Itself "The pod's end, or `protectedPodsTimeout`. A repair does not wait.",
    Warning ProtectedPodEvicted "Such a pod is evicted, since the time has run out or the Machine is sick.",
    Normal NewNodeNotReady "The new Node is cordoned, has a start-up taint, or waits for a DaemonSet pod."
        => Itself "The Node's start-up, or `provisionTimeout`. A sick Machine waits 5 minutes at most.",
    Warning NewNodeUnproven "The new Node has not passed those checks, and the sick Machine is replaced all the same.",
    Normal PreparingDrain "The workload cluster is being read and marked, before the point of no return."
        => Itself "A few requests, or `provisionTimeout`.",
    Normal MovingPods "New pods of a Deployment start elsewhere before the drain."
        => Itself "The new pods, or `drain.podTimeout`. Under `Surge` and `Restart`, and where Cluster API drains, `soleReplicasTimeout`.",
    Warning PodDoesNotFit "A pod on the Node fits on no Node that stays, by its selectors, tolerations, ports, devices or volumes."
        => Person "Changing the pod or the pool's template, or `skip-workload-checks`. A repair does not wait.",
    Warning PodMayNotFit "A pod fits on none of the other Nodes, so the Machine stays unless the new Node differs from them.",
    Normal EvictingPods "The Node is cordoned, and its pods are evicted and start elsewhere."
        => Itself "The pods, or `drain.podTimeout`. After `provisionTimeout` the rest is left to Cluster API.",
    Normal Soaking "The pods run elsewhere, and the Node is out of its load balancers."
        => Itself "The end of `drain.soak`.",
    Normal ReturningPods "The drain is taken back, and pods that do not run elsewhere return to the Node."
        => Itself "The pods, or `provisionTimeout`.",
    Normal WorkloadsMoved "Every pod has left the Node, and those that were Ready run elsewhere.",
    Normal LeftToClusterApi "Cluster API drains the Node after the delete, so nothing checks that its pods run elsewhere.",
    Warning BarePod "A pod on the Node has no controller, so nothing starts it again.",
    Warning WorkloadDown "A workload had no ready pod while its pods were moved.",
    Warning SoleReplica "All ready pods of a Deployment are on the Node, so the drain is an outage.",
    Warning NotDrained "The Machine has `exclude-node-draining`, so no pod is evicted, and no disruption budget applies.",
    Warning Fenced "The Node is dead, so its drain is skipped, disruption budgets included.",
    Warning NotFenced "The Node is dead, but its provider cannot show that the host is off, so it is drained as usual.",
    Normal FreeingPods "The dead Node's VM is gone, and its pods and volumes are being freed."
        => Itself "A few requests. If the workload cluster does not answer, `skip-workload-checks`.",
    Normal WorkloadsChecked "The checks of the workloads are made, and warn of nothing.",
    Normal ChecksLeftOut "The workloads are not checked, by the controller's flag or the Machine's annotation.",

    // Steps.
    Normal Admitted "An attempt has begun.",
    Normal DetachingMachine "The flagged Machine is being taken out of its MachineSet."
        => Itself "One request.",
    Normal PausingPool "Cluster API has yet to acknowledge our pause."
        => Itself "Cluster API's manager, in about a second.",
    Normal AddingMachine "The MachineSet or the control plane has yet to create the new Machine."
        => Itself "The new Machine, or `provisionTimeout`.",
    Normal CreationBlocked "A preflight check of the MachineSet fails, as in a control plane's upgrade. No attempt is used."
        => Itself "That check passing. Cluster API makes no Machine until then either.",
    Normal WaitingForReplacement "The new Machine is not Available yet."
        => Itself "The new Machine, or `provisionTimeout`.",
    Normal ReplacementReady "The new Machine is Available.",
    Normal DeletingMachine "The flagged Machine is being deleted."
        => Itself "Cluster API's manager, in about a second.",
    Normal RemovingSpare "The attempt is being rolled back."
        => Itself "Cluster API's deletion of the spare.",
    Normal ReattachingMachine "The attempt is being rolled back, and the flagged Machine returns to its MachineSet."
        => Itself "Cluster API's manager, in about a second.",
    Warning CannotGoBack "The attempt has failed or was cancelled, but the Machine's set has no place for it any more, or its control plane has deleted it."
        => Person "A usable new Machine, after which the old one is deleted. After a cancel under `OnDelete`: a retry, or deleting it. With your `delete-machine`: a set that can make a Machine, or removing that mark.",
    Normal RestoringReplicas "The MachineSet is going back to its count."
        => Itself "Cluster API's manager, in about a second.",
    Normal ReplicasRestored "The pool has its count again, and is unpaused.",
    Normal Draining "Cluster API is draining the old Node and removing its infrastructure."
        => Itself "Cluster API's drain, as after a plain delete. After 30 s it holds up no repair and no scale-up.",
    Normal MachineDeleted "The flagged Machine is gone.",
    Normal NotStarted "An earlier step comes first.",
    Warning WriteFailed "The API server refuses the next step. It is tried again."
        => Person "Mending the admission policy or role. At `provisionTimeout` the attempt is rolled back.",

    // Why an attempt is rolled back.
    Warning ProvisionTimeout "The new Machine was not ready in time. This uses up an attempt.",
    Warning PodsNotReady "A pod that was moved is not Ready, or the new Machine has fallen sick. The drain is taken back, and is not tried again."
        => Person "Only where a Machine stays beside its pool: mending the cause, and deleting that Machine.",
    Warning WrongZone "The new Machine is in a zone where it cannot take over. This uses up an attempt.",
    Warning AvoidedNode "The new Machine's Node matches `spec.avoid`. This uses up an attempt.",
    Warning PauseLifted "Someone lifted our pause. This uses up an attempt.",
    Warning SpareRemoved "The autoscaler removed the new Machine before it had a Node. This uses up an attempt.",
    Normal PoolChanged "The pool's owner changed it during a Surge. The refresh starts again, by Detach unless Surge is asked for.",

    // Endings.
    Normal Refreshed "The Machine has been replaced.",
    Normal Kept "The Machine has left its pool. Its VM stays until it is discarded.",
    Normal DeletedByOthers "Someone else deleted the Machine.",
    Normal Cancelled "A user cancelled the refresh, or withdrew the request.",
    Normal Recovered "The Machine became healthy before the point of no return.",
    Normal Released "`machine-refresh release` ended the refresh.",
    Normal Dismissed "The record was deleted while its request stands, so the request is not run.",
    Warning AttemptsExhausted "Every attempt has failed.",

    // Refusals.
    Warning MachineNotFound "No Machine has that name.",
    Warning ControlPlaneMachine "The Machine belongs to a control plane that we do not surge: see [control planes](control-planes.md#what-happens).",
    Warning MachinePoolMachine "The Machine belongs to a MachinePool, serves, and `DeleteFirst` is not asked for.",
    Warning NoMachineDeployment "The Machine belongs to no pool.",
    // A ledger of format 1 may hold that refusal, which no longer has a cause.
    #[serde(alias = "SelectorTooBroad")]
    Warning SpecUnusable "The record asks for `keep` or `avoid`, and that cannot be done for this Machine.",
    Warning AnnotationInTemplate "The annotation is in a Machine template, so each replacement would ask again.",
    Warning AlreadyRequested "Another MachineRefresh covers the Machine.",
    Warning RecordNameTaken "A MachineRefresh about another Machine has this Machine's name.",
    Warning TimeUnclear "The annotation looks like a time, but is not one that has a single meaning.",
    Warning NameNotFound "A name in the pool's annotation matches none of its Machines.",

    // Policies.
    Normal Valid "The policy is valid.",
}

impl Reason {
    pub fn note(self, message: impl Into<String>) -> Note {
        Note { reason: self, message: crate::text::as_message(message.into()) }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|reason| reason.as_str() == name)
    }

    pub fn waits_for_a_person(self) -> bool {
        matches!(self.end(), Some(End::Person(_)))
    }
}
