//! The snapshot, the settings and the time, with the questions that every part of the planner asks.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::spares::Spares;
use super::stored::{self, MAX_CLOCK_SKEW};
use super::{Access, Census, FailedStep, Place, Settings, Snapshot, StepId, Written};
use crate::api::claim::{Claim, Target};
use crate::api::marks::{Retirement, SetBy};
use crate::api::policy::DrainBy;
use crate::api::pool::{self, PoolKind};
use crate::api::reason::{Note, Reason};
use crate::api::strategy::Strategy;
use crate::policy::Rules;
use crate::view::workload::Workload;
use crate::view::{Governing, Kind, Machine, MachineSet, Owner, Policy, Pool};

/// How long after a live read a step may rest on it.
const LIVE_FOR: SignedDuration = SignedDuration::from_secs(2);

pub struct Context<'a> {
    pub snapshot: &'a Snapshot,
    pub settings: &'a Settings,
    pub now: Timestamp,
    /// Whether the snapshot was just read from the API server, and not from the cache.
    pub is_live: bool,
    pub pool: Option<Pool<'a>>,
    pub claim: Option<&'a Claim>,
    /// Why the pool's claim cannot be used, if it has one that cannot.
    pub claim_fault: Option<String>,
    pub policies: Governing<'a>,
    /// Which of them is invalid and why, if one is.
    pub policy_fault: Option<String>,
    pub rules: Cow<'a, Rules>,
    /// The worker Nodes of the whole Cluster.
    pub census: Census,
    pub spares: Spares<'a>,
    /// The Machines with an attempt, or that we have marked for deletion. They are few, and are asked about for each Machine.
    touched: BTreeMap<&'a str, &'a Arc<Machine>>,
    /// The Machines that the claim does not know. The same goes for these.
    unclaimed: BTreeSet<&'a str>,
}

/// The attempt in flight on one Machine, whether a claim or the Machine stores it.
#[derive(Clone, Copy)]
pub struct Started<'a> {
    pub strategy: Strategy,
    pub since: Timestamp,
    pub timeout: SignedDuration,
    pub target: &'a Target,
}

impl<'a> Context<'a> {
    pub fn new(snapshot: &'a Snapshot, settings: &'a Settings, now: Timestamp) -> Self {
        let (pool, deployment) = (snapshot.pool(), snapshot.machine_deployment.as_ref());
        let policies = snapshot.governing();
        let (rules, policy_fault) = match policies.rules() {
            Ok(rules) => (rules, None),
            Err(fault) => {
                let mut rules = stored::rules_in_flight(snapshot).unwrap_or_else(Rules::strictest);
                rules.paused = policies.is_paused();
                (Cow::Owned(rules), Some(fault))
            }
        };
        let machines = || snapshot.machines.values();
        let unclaimed = deployment
            .and_then(|pool| pool.readable_claim())
            .map(|it| it.unknown(machines().map(|it| it.name())))
            .unwrap_or_default();
        let claim_fault = deployment.and_then(|pool| stored::claim_fault(snapshot, pool, &unclaimed));
        let mut census = snapshot.neighbours.clone();
        pool.inspect(|pool| census.count(*pool, machines(), |name| snapshot.remediations.contains_key(name)));
        let ctx = Self {
            snapshot,
            settings,
            now,
            is_live: snapshot.read_live_at.is_some_and(|read| now.duration_since(read) <= LIVE_FOR),
            pool,
            claim: deployment.and_then(|deployment| deployment.readable_claim()).filter(|_| claim_fault.is_none()),
            claim_fault,
            policies,
            policy_fault,
            rules,
            census,
            spares: Spares::default(),
            touched: machines()
                .filter(|it| it.retirement.is_some() || it.attempt.is_some())
                .map(|it| (it.name(), it))
                .collect(),
            unclaimed,
        };
        Self { spares: Spares::of(&ctx), ..ctx }
    }

    /// The end of a wait that counts from a stored time. One that was edited into the future holds nothing up.
    pub fn deadline(&self, start: Timestamp, wait: SignedDuration) -> Timestamp {
        if start.duration_since(self.now) > MAX_CLOCK_SKEW { self.now } else { after(start, wait) }
    }

    /// The same for a wait for Cluster API, which begins again when the Cluster is resumed. It has no end until then.
    pub fn deadline_while_running(&self, start: Timestamp, wait: SignedDuration) -> Option<Timestamp> {
        self.running_since().map(|_| self.deadline_since_resume(start, wait))
    }

    /// Like [`Self::deadline_while_running`], but a wait in a Cluster that is not running ends too.
    pub fn deadline_since_resume(&self, start: Timestamp, wait: SignedDuration) -> Timestamp {
        self.deadline(self.running_since().map_or(start, |since| since.max(start)), wait)
    }

    pub fn is_over(&self, start: Timestamp, wait: SignedDuration) -> bool {
        self.deadline(start, wait) <= self.now
    }

    /// "MachineDeployment md-0", for a message.
    pub fn pool_name(&self) -> String {
        self.snapshot.subject.pool_key().map_or("its control plane".to_owned(), pool::title)
    }

    /// Also `None` if its claim cannot be read.
    pub fn pool_without_claim(&self) -> Option<Pool<'a>> {
        self.pool.filter(|pool| !matches!(pool, Pool::MachineDeployment(it) if it.claim.is_some()))
    }

    pub fn is_control_plane(&self) -> bool {
        self.snapshot.subject.pool_kind() == Some(PoolKind::KubeadmControlPlane)
    }

    pub fn is_pool_unwatched(&self) -> bool {
        self.snapshot.subject.pool_kind().is_some_and(|kind| self.settings.unwatched.contains(&kind))
    }

    /// Whether the pool can be made to add a Machine before it loses one.
    pub fn can_make_spares(&self) -> bool {
        self.pool.is_some_and(|pool| match pool {
            Pool::MachineDeployment(_) | Pool::MachineSet(_) => true,
            Pool::ControlPlane(control_plane) => !control_plane.forbids_surge,
            Pool::MachinePool(_) => false,
        })
    }

    pub fn cluster_name(&self) -> &'a str {
        self.snapshot.cluster_name().unwrap_or_default()
    }

    /// "RefreshPolicy nightly", for a message that says where to change a setting for this pool, and not for the fleet.
    pub fn policy_name(&self) -> String {
        self.policies.own.map_or("a RefreshPolicy".to_owned(), Policy::title)
    }

    /// "FleetRefreshPolicy all", for a message that says where the setting at this path comes from.
    pub fn source_of(&self, path: &str) -> String {
        self.policies.source_of(path).map_or_else(|| self.policy_name(), Policy::title)
    }

    pub fn has_invalid_policy(&self) -> bool {
        self.policy_fault.is_some()
    }

    pub fn attempts(&self) -> u32 {
        self.rules.attempts.unwrap_or(self.settings.attempts)
    }

    pub fn provision_timeout(&self) -> SignedDuration {
        self.settings.provision_timeout_for(&self.rules, self.pool)
    }

    pub fn budget(&self) -> usize {
        self.pool.map_or(0, |pool| pool.budget(&self.rules))
    }

    /// `clusterctl move` and restores work on a paused Cluster, so its objects may be half there.
    pub fn cluster_is_paused(&self) -> bool {
        self.snapshot.cluster.as_ref().is_some_and(|cluster| cluster.paused)
    }

    /// Since when Cluster API has been able to work on the Cluster without a break.
    pub fn running_since(&self) -> Option<Timestamp> {
        self.snapshot.cluster.as_ref()?.running_since()
    }

    pub fn cluster_paused_note(&self) -> Note {
        Reason::ClusterPaused.note(format!("Cluster {} is paused. Resume it to go on.", self.cluster_name()))
    }

    /// Also if it is gone.
    pub fn cluster_is_deleting(&self) -> bool {
        self.snapshot.cluster.as_ref().is_none_or(|cluster| cluster.meta.deleting)
    }

    /// Also if it is gone, or its Cluster is being deleted.
    pub fn pool_is_deleting(&self) -> bool {
        self.cluster_is_deleting() || self.pool.is_none_or(|pool| pool.meta().deleting)
    }

    pub fn machine(&self, name: &str) -> Option<&'a Arc<Machine>> {
        self.snapshot.machines.get(name)
    }

    /// A pass goes on with the reply to its last step, so a pool's snapshot may still have a Machine that is now kept.
    pub fn in_pool(&self, name: &str) -> Option<&'a Arc<Machine>> {
        self.machine(name).filter(|machine| machine.owner != Owner::Kept)
    }

    pub fn machines(&self) -> impl Iterator<Item = &'a Arc<Machine>> + use<'a> {
        self.snapshot.machines.values()
    }

    pub fn machines_of(&self, set: &'a str) -> impl Iterator<Item = &'a Arc<Machine>> + use<'a> {
        self.machines().filter(move |machine| machine.set() == Some(set))
    }

    pub fn sets(&self) -> impl Iterator<Item = &'a Arc<MachineSet>> + use<'a> {
        self.snapshot.sets.values()
    }

    pub fn set_of(&self, machine: &Machine) -> Option<&'a Arc<MachineSet>> {
        self.snapshot.sets.get(machine.set()?)
    }

    pub fn newest_set(&self) -> Option<&'a Arc<MachineSet>> {
        self.sets().max_by_key(|set| (set.revision, set.meta.created))
    }

    /// One that someone else has paused, and that has Machines or would make the next.
    pub fn paused_set(&self) -> Option<&'a Arc<MachineSet>> {
        self.sets().find(|set| set.pause == SetBy::Others && (set.replicas > 0 || self.newest_set() == Some(set)))
    }

    /// Not by the pool's `RollingOut` condition, which is true for ever where kubelets report a vendor's version.
    pub fn is_rolling_out(&self) -> bool {
        let newest = self.newest_set().map(|set| &set.meta.name);
        self.sets().any(|set| set.replicas > 0 && Some(&set.meta.name) != newest)
            || self.machines().any(|machine| machine.outdated && !machine.is_detached())
    }

    pub fn started(&self, machine: &str) -> Option<Started<'a>> {
        let by_claim = self.claim.and_then(|it| Some((Strategy::Surge, it.since, it.timeout, it.target(machine)?)));
        let by_itself =
            || self.touched.get(machine)?.readable_attempt().map(|it| (it.strategy, it.since, it.timeout, &it.target));
        by_claim.or_else(by_itself).map(|(strategy, since, timeout, target)| Started {
            strategy,
            since,
            timeout,
            target,
        })
    }

    /// Whether an attempt in flight began before a move.
    pub fn was_moved(&self) -> bool {
        self.claim_was_moved() || self.machines().any(|it| it.has_moved_attempt())
    }

    fn claim_was_moved(&self) -> bool {
        self.claim.zip(self.pool).is_some_and(|(claim, pool)| pool.meta().uid != claim.pool_uid)
    }

    /// A Machine that was there when the pool was claimed, unless it is being deleted or another has taken its name.
    pub fn claimed(&self, name: &str) -> Option<&'a Arc<Machine>> {
        let (claim, machine) = self.claim.zip(self.machine(name))?;
        let was_moved = self.claim_was_moved();
        let uid = claim.target(name).and_then(|it| if was_moved { self.uid_after_move(it) } else { Some(&it.uid) });
        (uid.is_none_or(|uid| *uid == machine.meta.uid) && !machine.is_deleting()).then_some(machine)
    }

    /// A claim keeps the UIDs from before a move, and a record learns the new one.
    fn uid_after_move(&self, target: &Target) -> Option<&'a String> {
        let bound = self.snapshot.records.get(&target.record)?.ledger.as_ref()?.binding.as_ref()?;
        let is_current = bound.cluster_uid.as_ref()? == &self.snapshot.cluster.as_ref()?.meta.uid;
        Some(&bound.machine_uid).filter(|uid| is_current && **uid != target.uid)
    }

    pub fn target(&self, machine: &str) -> Option<&'a Target> {
        Some(self.started(machine)?.target)
    }

    /// Whether it has an attempt in flight that is not being rolled back.
    pub fn is_being_replaced(&self, machine: &Machine) -> bool {
        self.target(machine.name()).is_some_and(|target| target.dropped.is_none()) || self.cannot_go_back(machine)
    }

    /// Whether it has to go even if its attempt fails or is cancelled: it is detached and has lost its place, or its
    /// deletion has begun, and only its drain is held. One whose pods run nowhere else stays, even outside its set.
    pub fn cannot_go_back(&self, machine: &Machine) -> bool {
        let has_no_place = matches!(self.spares.place_of(machine.name()), Some(Place::None));
        let is_asked_for = || self.snapshot.records.values().any(|it| it.machine() == machine.name() && it.is_open());
        let is_kept = || {
            let has_done_harm = self.target(machine.name()).is_some_and(Target::has_done_harm);
            (has_done_harm && !self.is_sick(machine)) || (self.outlasts_a_cancel(machine) && !is_asked_for())
        };
        (has_no_place && !self.settings.releasing && !is_kept())
            || (machine.is_deleting() && !machine.may_be_draining())
    }

    /// When this controller started, since a wait in which it has had no chance to act begins again then. `None` for a
    /// Machine that is to go anyway: that may wait for long, and each restart would repeat a wait that has ended.
    pub fn restarted_at(&self, machine: &Machine) -> Option<Timestamp> {
        self.settings.started_at.filter(|_| !self.cannot_go_back(machine) && !machine.is_marked_as_flagged())
    }

    /// Whether the pool keeps this Machine's spare, however the attempt ends.
    pub fn has_lost_its_place(&self, machine: &Machine) -> bool {
        matches!(self.spares.place_of(machine.name()), Some(Place::None)) || self.cannot_go_back(machine)
    }

    /// Whether a cancel keeps it even outside its set. Under `OnDelete` its owner is not about to remove it.
    pub fn outlasts_a_cancel(&self, machine: &Machine) -> bool {
        self.is_on_delete() && !machine.is_deleting() && !self.is_removed_by_owner(machine)
    }

    /// Whether its owner has given it `delete-machine` and scaled down, while it was out of its set.
    pub fn is_removed_by_owner(&self, machine: &Machine) -> bool {
        let baseline = machine.readable_attempt().and_then(|attempt| attempt.baseline.as_ref());
        let is_lowered = self.pool.zip(baseline).is_some_and(|(pool, before)| pool.replicas() < before.replicas);
        machine.is_detached() && machine.delete_mark == SetBy::Others && is_lowered
    }

    /// Whether someone else has given `delete-machine` to one of its Machines. A mark of ours would tie with that.
    pub fn has_owners_choice(&self, set: &str) -> bool {
        self.machines_of(set).any(|it| it.delete_mark == SetBy::Others && !it.is_deleting())
    }

    pub fn is_on_delete(&self) -> bool {
        self.snapshot.machine_deployment.as_ref().is_some_and(|pool| pool.on_delete)
    }

    /// Whether its VM is to stay when it is deleted.
    pub fn is_to_be_kept(&self, machine: &Machine) -> bool {
        let record = || self.snapshot.records.get(&self.target(machine.name())?.record);
        machine.has_keep_hook || (!machine.may_be_draining() && record().is_some_and(|it| it.spec.keeps()))
    }

    /// Whether it was made under the claim, or for a Machine that is detached or held.
    pub fn is_spare(&self, machine: &Machine) -> bool {
        self.unclaimed.contains(machine.name()) || self.spares.made_for(machine.name()).is_some()
    }

    /// Whether we drain this Machine's Node.
    pub fn drains(&self, machine: &Machine) -> bool {
        self.rules.drain_by == DrainBy::Refresh
            && self.has_workload_access()
            && machine.leaves_its_drain_to_us()
            && !self.snapshot.remediations.contains_key(machine.name())
            && self.started(machine.name()).is_none_or(|it| it.strategy != Strategy::DeleteFirst)
    }

    /// Whether it is a spare that no Machine waits for, and that has not been set aside.
    pub fn is_unneeded_spare(&self, machine: &Machine) -> bool {
        let is_marked = matches!(machine.retirement, Some(Retirement::SpareFor(_)));
        let is_awaited = || {
            self.spares
                .awaiting(machine.name())
                .and_then(|it| self.machine(it))
                .is_some_and(|it| self.is_being_replaced(it))
        };
        (is_marked || (self.is_spare(machine) && !is_awaited())) && !machine.is_set_aside()
    }

    /// The set that makes the spare for this Machine, once it has been given cause to.
    pub fn growing_set(&self, machine: &Machine) -> Option<&'a Arc<MachineSet>> {
        let sets = &self.snapshot.sets;
        match self.started(machine.name())? {
            Started { strategy: Strategy::Surge, .. } => sets.get(&self.claim?.set).filter(|set| set.surge.is_some()),
            _ if !machine.is_detached() => None,
            // A rollout lowers an old set that lacks a Machine, and raises the newest.
            Started { target, .. } => sets
                .get(&target.set)
                .filter(|set| self.size_of(&target.set) < set.replicas as usize)
                .or(self.newest_set()),
        }
    }

    /// Whether the pool has all that its owner wants, without its detached Machines and their spares.
    pub fn pool_is_whole(&self) -> bool {
        let serving = self.machines().filter(|it| it.runs_pods() && !it.is_marked() && !it.is_detached());
        let serving = serving.filter(|it| !self.is_spare(it));
        self.pool.is_some_and(|pool| serving.count() >= pool.replicas() as usize)
    }

    /// The replicas of all its sets together.
    pub fn sets_want(&self) -> usize {
        self.sets().map(|set| set.replicas as usize).sum()
    }

    /// How many Machines a set has, not counting those that are being deleted.
    pub fn size_of(&self, set: &str) -> usize {
        self.machines().filter(|machine| machine.set() == Some(set) && !machine.is_deleting()).count()
    }

    /// A spare that was made for this Machine, and is being removed.
    pub fn leaving_spare(&self, machine: &str) -> Option<&'a Arc<Machine>> {
        self.touched.values().copied().find(|spare| spare.is_spare_for(machine))
    }

    /// Whether the Machine's set, or its control plane, has more Machines than it wants.
    pub fn is_set_overfull(&self, machine: &Machine) -> bool {
        if let Some(Pool::ControlPlane(control_plane)) = self.pool {
            return self.machines().filter(|it| !it.is_deleting()).count() > control_plane.replicas as usize;
        }
        let Some(set) = self.set_of(machine) else { return false };
        self.size_of(&set.meta.name) > set.replicas as usize
    }

    /// Why our last write to this object, other than to its status, has failed.
    pub fn refusal(&self, kind: Kind, name: &str) -> Option<Note> {
        let error = self.snapshot.failed_writes.get(&Written { kind, name: name.to_owned(), is_status: false })?;
        Some(Reason::RecordRefused.note(format!("{kind} {name} cannot be stored, and is tried again: {error}")))
    }

    pub fn keeps_failing(&self, step: &StepId) -> Option<&'a FailedStep> {
        self.snapshot.failed_steps.get(step).filter(|failed| failed.is_lasting())
    }

    pub fn has_workload_access(&self) -> bool {
        !matches!(self.snapshot.workload, Access::Off)
    }

    /// Why the workload cluster cannot be read.
    pub fn workload_error(&self) -> Option<&'a Note> {
        if let Access::Lost(why) = &self.snapshot.workload { Some(why) } else { None }
    }

    /// What has been read of the workload cluster so far.
    pub fn workload(&self) -> Option<&'a Workload> {
        if let Access::Open(view) = &self.snapshot.workload { Some(view) } else { None }
    }

    /// Whether that was just read from its API server.
    pub fn workload_is_live(&self) -> bool {
        // The pool is read next. If this read could expire during that one, a slow API server would stop every delete.
        let as_of = self.snapshot.live_read_began.filter(|_| self.is_live).unwrap_or(self.now);
        self.workload().and_then(|view| view.read_live_at).is_some_and(|read| as_of.duration_since(read) <= LIVE_FOR)
    }
}

/// `start` may be any time that an object holds, so the sum may be out of range.
pub fn after(start: Timestamp, wait: SignedDuration) -> Timestamp {
    start.checked_add(wait).unwrap_or(Timestamp::MAX)
}
