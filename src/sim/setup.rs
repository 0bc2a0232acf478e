//! The fleet that a schedule starts from. Names nest: Cluster `a` has pool `a0`, and that has Machine `a0-k3`.

use jiff::SignedDuration;

use super::acts::Act;
use super::capi::new_set;
use super::clock::{DAY, SECOND, timestamp};
use super::objects::named;
use super::world::{Event, Site, Vm, Who::User, World};
use crate::api::condition::Truth;
use crate::api::policy::{Budget, FailureTolerance, RefreshPolicySpec};
use crate::api::quantity::ShareText;
use crate::plan::Settings;
use crate::view::{Cluster, Deployment, HealthCheck, Machine, Policy, Set};

/// The settings of a schedule. The judge reads them here, and not from the policy.
pub struct Limits {
    pub per_pool: usize,
    pub per_cluster: usize,
    pub fleet: usize,
    pub attempts: u32,
    /// Whether Machines have zones, and `failureTolerance` is `Zone`.
    pub has_zones: bool,
    pub has_max_age: bool,
    /// The health check's `unhealthyLessThanOrEqualTo`.
    pub check_threshold: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            per_pool: 1,
            per_cluster: 3,
            fleet: 10,
            attempts: 2,
            has_zones: false,
            has_max_age: false,
            check_threshold: 99,
        }
    }
}

impl Limits {
    pub fn settings(&self) -> Settings {
        Settings { provision_timeout: SignedDuration::from_secs(60), attempts: self.attempts, ..Settings::default() }
    }
}

impl World {
    /// Most fleets are one small pool: races need few Machines, and a short transcript is easier to read.
    pub fn populate(&mut self) {
        let (pools, requests): (&[&str], _) = match self.rng.u32(..20) {
            0 => (&["a0", "a1"], 1),
            1 => (&["a0", "b0"], 1),
            2 if self.one_in(3) => (&["a0", "a1", "b0"], 2),
            2 | 3 => (&["a0"], 3),
            _ => (&["a0"], 1),
        };
        self.limits.attempts = self.rng.u32(1..=2);
        if pools.len() > 1 || requests > 1 {
            self.limits.per_pool = self.rng.usize(1..=requests + 1);
            self.limits.per_cluster = self.rng.usize(1..=3);
            self.limits.fleet = self.rng.usize(1..=3);
            (self.limits.has_zones, self.limits.has_max_age) = (self.one_in(3), self.one_in(4));
            self.add_policy();
        }
        let has_checks = self.one_in(4);
        self.limits.check_threshold = self.pick(&[1, 2, 99, 99]).unwrap();

        let mut asks = vec![Act::AnnotateMachine, Act::AnnotateMachine, Act::AnnotatePool, Act::CreateRecord];
        if has_checks {
            asks.extend([[Act::Sicken; 6].as_slice(), &[Act::Remediate, Act::Flap]].concat());
        }
        for pool in pools {
            let cluster = self.cluster_of(pool);
            if !self.api.clusters.contains_key(&cluster) {
                self.add_cluster(&cluster, has_checks);
            }
            let replicas = self.rng.u32(1..=2) + u32::from(requests > 1 || self.one_in(3));
            let on_delete = self.one_in(5);
            let outdated = if on_delete { self.rng.u32(0..=replicas) } else { 0 };
            self.add_pool(pool, on_delete, replicas - outdated, outdated);
            for _ in 0..requests {
                let act = self.pick(&asks).unwrap();
                self.clock.after(self.rng.i64(0..SECOND), Event::Act { act, pool: (*pool).to_owned() });
            }
            for (odds, act) in [(6, Act::MarkSibling), (12, Act::BreakImage), (8, Act::ReuseName)] {
                if self.one_in(odds) {
                    self.clock.after(0, Event::Act { act, pool: (*pool).to_owned() });
                }
            }
        }
        self.restart_capi();
        self.wake_health_checks();
    }

    pub fn cluster_of(&self, pool: &str) -> String {
        pool[..1].to_owned()
    }

    fn add_policy(&mut self) {
        let count = |budget: usize| ShareText::Count(budget as i64);
        let spec = RefreshPolicySpec {
            budget: Budget { per_pool: count(self.limits.per_pool), per_cluster: count(self.limits.per_cluster) },
            failure_tolerance: if self.limits.has_zones { FailureTolerance::Zone } else { FailureTolerance::Node },
            max_machine_age: self.limits.has_max_age.then(|| "100d".into()),
            ..RefreshPolicySpec::default()
        };
        self.create(User, Policy::new(named("policy"), &spec));
    }

    pub fn add_cluster(&mut self, name: &str, has_check: bool) {
        let (seen_paused, contact) = (self.signal(false), self.signal(true));
        self.create(User, Cluster { meta: named(name), seen_paused, contact, ..Cluster::default() });
        if has_check {
            let (meta, cluster) = (named(&format!("{name}-check")), name.to_owned());
            self.create(User, HealthCheck { meta, cluster, asks_us: true, ..HealthCheck::default() });
        }
    }

    /// A pool at rest, with `outdated` Machines in an old set.
    pub fn add_pool(&mut self, name: &str, on_delete: bool, current: u32, outdated: u32) {
        self.sites.insert(name.to_owned(), Site::default());
        let pool = Deployment {
            on_delete,
            observed_generation: 1,
            seen_paused: self.signal(false),
            ..self.new_pool(name, current + outdated)
        };
        let pool = self.create(User, pool);
        for (revision, replicas) in [(1, outdated), (2, current)].into_iter().skip(usize::from(outdated == 0)) {
            let set = Set { acknowledged: true, scaling_up: self.signal(false), ..new_set(&pool, revision, replicas) };
            let set = self.create(User, set);
            for _ in 0..replicas {
                self.add_machine(&set, &pool.cluster);
            }
        }
    }

    fn add_machine(&mut self, set: &Set, cluster: &str) {
        let mut machine = self.new_machine(set, cluster);
        let age = if self.limits.has_max_age && self.one_in(3) { 200 * DAY } else { DAY };
        machine.meta.created = timestamp(-age);
        self.vms.insert(machine.name().to_owned(), Vm { boots_at: Some(-age), ..Vm::default() });
        let machine = Machine {
            node: Some(machine.name().to_owned()),
            node_ready: self.signal(true),
            available: true,
            outdated: set.revision != 2,
            health_check: if self.api.checks.is_empty() { Truth::Unknown } else { Truth::True },
            ..machine
        };
        self.create(User, machine);
    }

    pub fn recreate_pool(&mut self, name: &str) {
        self.account(name).may_create += 2;
        self.create(User, self.new_pool(name, 2));
    }

    fn new_pool(&self, name: &str, replicas: u32) -> Deployment {
        let (spec, template) = ("2".to_owned(), "2".to_owned());
        Deployment {
            meta: named(name),
            cluster: self.cluster_of(name),
            replicas,
            spec,
            template,
            ..Deployment::default()
        }
    }
}
