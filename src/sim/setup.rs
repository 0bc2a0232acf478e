//! The fleet that a schedule starts from. Names nest: Cluster `a` has pool `a0`, and that has Machine `a0-k3`.

use jiff::SignedDuration;
use smart_default::SmartDefault;

use super::capi::{new_set, owner};
use super::faults::LONGEST_DELAY;
use super::{Act, DAY, Millis, SECOND, Simulation, Who::User, World, cluster_of, name_of, named, timestamp};
use crate::api::condition::Truth;
use crate::api::policy::{
    BlockedDrains, Budget, DeadNodeAction, DrainBy, FailureTolerance, LocalVolumes, RefreshPolicySpec, SoleReplicas,
};
use crate::api::pool::PoolKind;
use crate::api::quantity::ShareText;
use crate::api::strategy::StrategyChoice;
use crate::plan::Settings;
use crate::view::{
    Cluster, ConditionStatus, ControlPlane, HealthCheck, Kind, Machine, MachineDeployment, MachinePool, MachineSet,
    Meta, Owner, Policy, Reference,
};

/// In seconds.
pub const SOLE_REPLICAS_TIMEOUT: i64 = 30;
pub const PROTECTED_PODS_TIMEOUT: i64 = 150;
pub const PROVISION_TIMEOUT: i64 = 60;
pub const POD_TIMEOUT: i64 = 40;
pub const DYING_FOR: Millis = 2400 * SECOND;

/// The settings of a schedule. The judge reads them here, and not through the controller's parser.
#[derive(Clone, SmartDefault)]
pub struct Limits {
    #[default = 1]
    pub per_pool: usize,
    #[default = 3]
    pub per_cluster: usize,
    #[default = 10]
    pub fleet: usize,
    #[default = 2]
    pub attempts: u32,
    /// Whether Machines have zones, and `failureTolerance` is `Zone`.
    pub has_zones: bool,
    pub has_max_age: bool,
    /// The health check's `unhealthyLessThanOrEqualTo`.
    #[default = 99]
    pub check_threshold: usize,
    #[default(300 * SECOND)]
    pub dead_after: Millis,
    /// Whether the health check's template has `tryFirst`, and whether that names a template which is missing.
    pub tries_first: bool,
    pub lacks_template: bool,
    /// Whether each new Node falls sick soon after it has joined, for the first [`DYING_FOR`].
    pub has_dying_vms: bool,
    /// The rest of the policy.
    pub policy: RefreshPolicySpec,
}

impl Limits {
    pub fn starts_nothing(&self) -> bool {
        self.policy.paused || self.policy.provision_timeout.is_some()
    }

    pub fn settings(&self) -> Settings {
        Settings {
            provision_timeout: SignedDuration::from_secs(PROVISION_TIMEOUT),
            attempts: self.attempts,
            ..Settings::default()
        }
    }
}

impl Simulation {
    /// Pool `a0` at rest, with no process of ours yet.
    pub fn with_pool(seed: u64, replicas: u32, has_check: bool) -> Self {
        let simulation = Self::new(seed);
        simulation.world().add_cluster("a", has_check);
        simulation.world().add_pool("a0", false, replicas, 0);
        simulation.world().restart_capi();
        simulation
    }
}

impl World {
    /// Most fleets are one small pool: races need few Machines, and a short transcript is easier to read.
    pub fn populate(&mut self) {
        let (pools, requests): (&[&str], _) = match self.rng.u32(..20) {
            // There is one workload cluster, and much of what happens in it takes two Nodes.
            0..4 if self.has_workloads => (&["a0", "a1"], 1),
            4..8 if self.has_workloads => (&["a0"], 3),
            0 => (&["a0", "a1"], 1),
            1 => (&["a0", "b0"], 1),
            2 if self.one_in(3) => (&["a0", "a1", "b0"], 2),
            2 | 3 => (&["a0"], 3),
            _ => (&["a0"], 1),
        };
        let is_control_plane = self.kind == PoolKind::KubeadmControlPlane;
        let pools =
            Vec::from_iter(pools.iter().map(|name| self.kind.key(name)).take(if is_control_plane { 1 } else { 3 }));
        self.limits.attempts = self.rng.u32(1..=2);
        self.choose_strategy();
        // Otherwise most requests would be refused.
        if self.kind == PoolKind::MachinePool && !self.one_in(3) {
            self.limits.policy.strategy = StrategyChoice::DeleteFirst;
        }
        let is_default = self.limits.policy == RefreshPolicySpec::default();
        if pools.len() > 1 || requests > 1 || self.has_workloads || !is_default {
            self.choose_budgets(requests);
            self.limits.fleet = self.rng.usize(1..=3);
            (self.limits.has_zones, self.limits.has_max_age) = (self.one_in(3) && !is_control_plane, self.one_in(4));
            self.choose_workload_settings();
            self.apply_policy();
        }
        self.faults.workload_lag = if self.one_in(4) { self.rng.i64(SECOND..LONGEST_DELAY) } else { 20 };
        let has_checks = self.one_in(if is_control_plane { 2 } else { 3 });
        self.limits.check_threshold = self.pick(&[1, 2, 99, 99]).unwrap();

        (self.limits.tries_first, self.limits.lacks_template) = (self.seed % 3 == 1, self.seed % 33 == 1);
        // A control plane has its own limit on remediations, which is not modelled.
        self.limits.has_dying_vms = has_checks && !is_control_plane && self.seed % 13 == 3;
        let mut asks = vec![Act::AnnotateMachine, Act::AnnotateMachine, Act::AnnotatePool, Act::CreateRecord];
        if has_checks {
            asks.extend([[Act::FailNode; 6].as_slice(), &[Act::Remediate, Act::Flap]].concat());
            asks.extend([Act::SilenceNode, Act::ReclaimVm]);
        }
        asks.extend(self.has_workloads.then_some(Act::KillNode));
        asks.extend(self.limits.policy.guard_deletes.then_some([Act::DeleteMachine; 4]).into_iter().flatten());
        for pool in &pools {
            if !self.api.clusters.contains_key(cluster_of(pool)) {
                self.add_cluster(cluster_of(pool), has_checks);
            }
            let replicas = self.rng.u32(1..=2) + u32::from(requests > 1 || self.one_in(3));
            match self.kind {
                PoolKind::MachineDeployment => {
                    let on_delete = self.one_in(5);
                    let outdated = if on_delete { self.rng.u32(0..=replicas) } else { 0 };
                    self.add_pool(pool, on_delete, replicas - outdated, outdated);
                }
                PoolKind::KubeadmControlPlane => self.add_control_plane(pool),
                PoolKind::MachineSet | PoolKind::MachinePool => self.add_other_pool(pool, replicas, replicas),
            }
            for _ in 0..if self.has_workloads { self.rng.u32(1..=2) } else { 0 } {
                let within = self.pick(&[1, 1, 10 * SECOND + 2 * self.faults.workload_lag]).unwrap();
                self.act_within(0..within, Act::Deploy, pool);
            }
            for _ in 0..requests {
                let act = self.pick(&asks).unwrap();
                // The guard takes a moment to be put on.
                self.act_within(0..if act == Act::DeleteMachine { 4 * SECOND } else { SECOND }, act, pool);
            }
            if self.has_workloads && self.one_in(6) {
                self.act_within(0..1, Act::BreakRuntime, pool);
            }
            if self.one_in(6) {
                self.edit_pool(User, pool, |pool| pool.autoscaled = true);
            }
            let flaws = [(6, Act::MarkSibling), (12, Act::BreakImage), (8, Act::ReuseName), (12, Act::LoseNextVm)];
            for (odds, act) in flaws.into_iter().chain([(12, Act::ChangeTemplate), (16, Act::HangDrains)]) {
                if self.one_in(odds) {
                    self.act_within(0..1, act, pool);
                }
            }
        }
        self.restart_capi();
        self.wake_every(Kind::HealthCheck);
    }

    pub fn choose_budgets(&mut self, requests: usize) {
        (self.limits.per_pool, self.limits.per_cluster) = (self.rng.usize(1..=requests + 1), self.rng.usize(1..=3));
    }

    pub fn choose_strategy(&mut self) {
        use StrategyChoice::*;
        self.limits.policy.strategy = self.pick(&[Auto, Auto, Auto, Auto, Surge, Detach, Detach, DeleteFirst]).unwrap();
        self.limits.policy.guard_deletes = self.one_in(6);
    }

    pub fn choose_workload_settings(&mut self) {
        use BlockedDrains::*;
        use SoleReplicas::{Evict, Restart, Surge};
        let (policy, rng) = (&mut self.limits.policy, &mut self.rng);
        policy.sole_replicas = rng.choice([Evict, Surge, SoleReplicas::Auto, Restart]).unwrap();
        policy.blocked_drains = rng.choice([Auto, Auto, Wait, Drain]).unwrap();
        policy.local_volumes = if rng.u8(..4) == 0 { LocalVolumes::Discard } else { LocalVolumes::Block };
        policy.dead_node.action = if rng.u8(..4) == 0 { DeadNodeAction::Wait } else { DeadNodeAction::Fence };
        self.limits.dead_after = rng.choice([3 * SECOND, 20 * SECOND]).unwrap();
        if self.has_workloads {
            policy.sole_replicas = if rng.bool() { SoleReplicas::Auto } else { policy.sole_replicas };
            policy.drain.by = if rng.u8(..5) == 0 { DrainBy::ClusterApi } else { DrainBy::Refresh };
            policy.drain.soak = (rng.u8(..6) == 0).then(|| "5s".into());
        }
    }

    /// Creates or replaces the policy.
    pub fn apply_policy(&mut self) {
        let (limits, count) = (&self.limits, |budget: usize| ShareText::Count(budget as i64));
        let mut spec = RefreshPolicySpec {
            budget: Budget { per_pool: count(limits.per_pool), per_cluster: count(limits.per_cluster) },
            failure_tolerance: if limits.has_zones { FailureTolerance::Zone } else { FailureTolerance::Node },
            max_machine_age: limits.has_max_age.then(|| "100d".into()),
            sole_replicas_timeout: format!("{SOLE_REPLICAS_TIMEOUT}s").as_str().into(),
            protected_pods_timeout: format!("{PROTECTED_PODS_TIMEOUT}s").as_str().into(),
            ..limits.policy.clone()
        };
        spec.drain.pod_timeout = format!("{POD_TIMEOUT}s").as_str().into();
        spec.dead_node.after = format!("{}s", limits.dead_after / SECOND).as_str().into();
        let policy =
            Policy::new(Meta { generation: self.policies.len() as i64, ..named("policy") }, &serde_json::json!(spec));
        self.policies.push(self.limits.clone());
        let replace = |it: &mut Policy| {
            (it.meta.generation, it.fields, it.rules) =
                (policy.meta.generation, policy.fields.clone(), policy.rules.clone())
        };
        match self.api.policies.is_empty() {
            true => self.create(User, policy),
            false => self.edit(User, "policy", replace),
        }
    }

    pub fn add_cluster(&mut self, name: &str, has_check: bool) {
        let (seen_paused, contact) =
            (self.condition(false), ConditionStatus { since: timestamp(-DAY), ..self.condition(true) });
        let control_plane = Some(Reference { name: name.to_owned(), ..Reference::default() });
        self.create(User, Cluster { meta: named(name), seen_paused, contact, control_plane, ..Cluster::default() });
        if has_check {
            let (meta, cluster) = (named(&format!("{name}-check")), name.to_owned());
            self.create(User, HealthCheck { meta, cluster, asks_us: true, ..HealthCheck::default() });
        }
    }

    /// A pool at rest, with `outdated` Machines in an old set.
    pub fn add_pool(&mut self, name: &str, on_delete: bool, current: u32, outdated: u32) {
        self.add_provider(name);
        let (pool, no) = (self.new_pool(name, current + outdated), self.condition(false));
        self.create(User, MachineDeployment { on_delete, observed_generation: 1, seen_paused: no, ..pool.clone() });
        for (revision, replicas) in [(1, outdated), (2, current)].into_iter().skip(usize::from(outdated == 0)) {
            let set = new_set(&pool, revision, replicas);
            let set = MachineSet { acknowledged: true, scaling_up: no, seen_paused: no, counted: replicas, ..set };
            self.create(User, set.clone());
            for _ in 0..replicas {
                let machine = Machine { outdated: revision != 2, ..self.new_machine(owner(&set)) };
                self.add_machine(machine);
            }
        }
    }

    fn add_provider(&mut self, pool: &str) {
        self.providers.entry(pool.to_owned()).or_default();
        self.judge.histories.entry(pool.to_owned()).or_default();
    }

    /// It also chooses how we are installed, and whether the health check names our template.
    fn add_control_plane(&mut self, key: &str) {
        self.add_provider(key);
        (self.install.watches_control_planes, self.install.has_admission_policy) = (!self.one_in(8), self.rng.bool());
        self.provider(key).ignores_cloned_from = self.one_in(16);
        if self.one_in(4) {
            self.edit(User, &format!("{}-check", cluster_of(key)), |it: &mut HealthCheck| it.asks_us = false);
        }
        let replicas = if self.one_in(3) { 1 } else { 3 };
        let MachineDeployment { meta, cluster, template, .. } = self.new_pool(name_of(key), replicas);
        let forbids_surge = replicas > 1 && self.one_in(12);
        let pool =
            ControlPlane { meta, cluster, replicas, template, forbids_surge, acknowledged: true, ..Default::default() };
        self.create(User, pool.clone());
        for _ in 0..replicas {
            let mut machine = self.new_member(key, &pool.template);
            machine.member.as_mut().unwrap().fault = None;
            self.add_machine(machine);
        }
        if self.one_in(8) {
            self.act_within(0..1, Act::FailNextNode, key);
        }
    }

    /// A stand-alone MachineSet or a MachinePool.
    fn add_other_pool(&mut self, key: &str, replicas: u32, machines: u32) {
        self.add_provider(key);
        let pool = self.new_pool(name_of(key), replicas);
        let (set, no) = (new_set(&pool, 2, replicas), self.condition(false));
        let MachineDeployment { meta, cluster, template, .. } = pool;
        let owner = if self.kind == PoolKind::MachinePool {
            self.create(User, MachinePool { meta, cluster, replicas, template, ..MachinePool::default() });
            Owner::MachinePool { pool: key.to_owned() }
        } else {
            let set = MachineSet { meta, pool: key.to_owned(), cluster, template, ..set };
            let set = MachineSet { acknowledged: true, scaling_up: no, seen_paused: no, counted: machines, ..set };
            self.create(User, set.clone());
            owner(&set)
        };
        for _ in 0..machines {
            let machine = self.new_machine(owner.clone());
            self.add_machine(machine);
        }
    }

    /// Stores a new Machine as one that has been running for long.
    fn add_machine(&mut self, mut machine: Machine) {
        let age = if self.limits.has_max_age && self.one_in(3) { 200 * DAY } else { DAY };
        self.vm(machine.name()).boots_at = Some(-age);
        machine.meta.created = timestamp(-age);
        (machine.node, machine.node_ready, machine.available) =
            (Some(machine.meta.name.clone()), self.condition(true), true);
        machine.health_check = if self.api.checks.is_empty() { Truth::Unknown } else { Truth::True };
        self.register_node(&machine, false);
        self.create(User, machine);
    }

    pub fn recreate_pool(&mut self, name: &str) {
        self.history(name).may_create += 2;
        match self.kind {
            PoolKind::MachineDeployment => self.create(User, self.new_pool(name, 2)),
            _ => self.add_other_pool(name, 2, 0),
        }
    }

    fn new_pool(&self, name: &str, replicas: u32) -> MachineDeployment {
        let (meta, cluster, spec, template) =
            (named(name), cluster_of(name).to_owned(), "2".to_owned(), "2".to_owned());
        MachineDeployment { meta, cluster, replicas, spec, template, ..MachineDeployment::default() }
    }
}
