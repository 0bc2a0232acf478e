//! Everything that exists in one schedule, and the loop that runs it.

use std::cell::{RefCell, RefMut};
use std::collections::BTreeMap;
use std::fmt;
use std::rc::{Rc, Weak};

use fastrand::Rng;
use futures::executor::{LocalPool, LocalSpawner};
use smart_default::SmartDefault;

use super::capi::Capi;
use super::clock::{Clock, Event};
use super::faults::Faults;
use super::infrastructure::Infrastructure;
use super::install::Install;
use super::judge::Judge;
use super::process::Process;
use super::remediator::Host;
use super::server::Watch;
use super::setup::Limits;
use super::stock::Deed;
use super::workload::WorkloadCluster;
use super::{Millis, Objects, Reached, Safeguard};
use crate::api::condition::Truth;
use crate::api::pool::PoolKind;
use crate::view::Kind;

/// Far more than any schedule needs. One that gets here goes round in circles.
const MAX_EVENTS: usize = 40_000;

/// The world, and the controller's tasks. Those borrow the world while they run, so they run between its events.
pub struct Simulation {
    world: Rc<RefCell<World>>,
    tasks: LocalPool,
    events: usize,
}

#[derive(SmartDefault)]
pub struct World {
    /// The kind of all its pools.
    #[default(PoolKind::MachineDeployment)]
    pub kind: PoolKind,
    pub seed: u64,
    pub install: Install,
    pub rng: Rng,
    pub clock: Clock,
    /// The truth: what the API server holds.
    pub api: Objects,
    pub version: u64,
    pub watches: BTreeMap<(Who, Kind), Watch>,
    pub capi: Capi,
    /// The controller's processes, by number. One that has ended leaves its place empty.
    pub processes: Vec<Option<Rc<Process>>>,
    /// What a new process needs to run its tasks in this world.
    pub this: Weak<RefCell<World>>,
    pub spawner: Option<LocalSpawner>,
    /// What is behind each Machine, by its name.
    pub vms: BTreeMap<String, Vm>,
    pub providers: BTreeMap<String, Provider>,
    pub limits: Limits,
    /// The limits at each generation of the policy. The first is for no policy.
    pub policies: Vec<Limits>,
    pub has_workloads: bool,
    pub workloads: WorkloadCluster,
    pub workload_history: Vec<(Millis, WorkloadCluster)>,
    pub workloads_are_due: bool,
    pub faults: Faults,
    pub without: Option<Safeguard>,
    /// The first steps that [`Safeguard::BusyPools`] holds back, each with its pool.
    pub held_back: Vec<(String, Event)>,
    /// What users and the infrastructure have done so far.
    pub deeds: Vec<Deed>,
    /// The Machine that the present act has chosen. Under stock remediation, the one that it chose with us.
    pub chosen: Option<String>,
    /// Whether Cluster API remediates by itself, and we do not run.
    pub is_stock: bool,
    pub judge: Judge,
    pub reached: Vec<Reached>,
    /// Kept only on a replay.
    pub transcript: Option<Vec<String>>,
}

/// Who writes, or watches.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Who {
    User,
    Capi,
    Kube,
    #[strum(to_string = "ours#{0}")]
    Us(usize),
}

#[derive(Default)]
pub struct Vm {
    /// It tells two Machines of one name apart.
    pub serial: u64,
    /// Zero for those that a schedule begins with.
    pub made_at: Millis,
    /// `None` if it never does.
    pub boots_at: Option<Millis>,
    pub drained_at: Option<Millis>,
    /// What its Node reports while it fails. `Unknown` is a silent kubelet, which may run all the same.
    pub failure: Option<Truth>,
    /// Whether its failure to boot, or its Node's failure, outlasts every repair.
    pub is_lost: bool,
    pub is_destroyed: bool,
    /// How often a health check has asked for it.
    pub bad_spells: u32,
    pub host: Host,
    /// Its Node is Ready, and no pod starts there.
    pub runs_no_pods: bool,
    /// The rest is only for a control plane. Its Machines are members of etcd for as long as they have this hook.
    pub has_pre_terminate_hook: bool,
    /// Its API server is down, whatever its Node reports.
    pub component_fails: bool,
    pub infrastructure: Infrastructure,
}

/// What a pool's infrastructure does.
#[derive(Default)]
pub struct Provider {
    pub bad_image: bool,
    /// New VMs join, and run no pods.
    pub bad_runtime: bool,
    /// The next VM never joins.
    pub loses_next_vm: bool,
    /// The next VM joins, with a Node that is not Ready.
    pub fails_next_node: bool,
    /// Its control plane does not compare `cloned-from-name`, as a later release might not.
    pub ignores_cloned_from: bool,
    /// Its sets cannot create Machines.
    pub blocked: bool,
    /// They say that a preflight check is the cause.
    pub fails_preflight: bool,
    pub drains_hang: bool,
    /// The next Machine takes the name of one that is gone.
    pub reuses_name: bool,
    pub last_gone: Option<String>,
}

impl Simulation {
    pub fn new(seed: u64) -> Self {
        let tasks = LocalPool::new();
        let (rng, spawner, policies) = (Rng::with_seed(seed), Some(tasks.spawner()), vec![Limits::default()]);
        let world = Rc::new_cyclic(|this| {
            RefCell::new(World { seed, rng, spawner, policies, this: this.clone(), ..World::default() })
        });
        Self { world, tasks, events: 0 }
    }

    pub fn world(&self) -> RefMut<'_, World> {
        self.world.borrow_mut()
    }

    /// Runs until a promise is broken, or nothing is due within `horizon`.
    pub fn settle(&mut self, horizon: Millis) {
        while self.is_sound() && self.step(horizon) {}
    }

    pub fn is_sound(&self) -> bool {
        self.world().judge.broken.is_none()
    }

    /// Lets the tasks run until all wait, and then makes the next event happen. Returns whether there was one.
    pub fn step(&mut self, horizon: Millis) -> bool {
        self.tasks.run_until_stalled();
        let mut world = self.world.borrow_mut();
        // Two leaders whose caches differ overwrite each other's conditions, until one of them stops.
        self.events += usize::from(world.processes.iter().flatten().count() < 2);
        if self.events > MAX_EVENTS {
            world.broke("it never comes to rest", format!("{MAX_EVENTS} events have gone by"));
            return false;
        }
        world.clock.advance(horizon).map(|event| event(&mut world)).is_some()
    }
}

impl World {
    pub fn after(&mut self, delay: Millis, event: impl FnOnce(&mut World) + 'static) {
        self.clock.at(self.clock.now + delay, Box::new(event));
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    pub fn pick<T: Clone>(&mut self, among: &[T]) -> Option<T> {
        self.rng.choice(among).cloned()
    }

    pub fn provider(&mut self, pool: &str) -> &mut Provider {
        self.providers.get_mut(pool).unwrap()
    }

    pub fn vm(&mut self, machine: &str) -> &mut Vm {
        self.vms.get_mut(machine).unwrap()
    }

    pub fn say(&mut self, who: impl fmt::Display, what: impl FnOnce() -> String) {
        if let Some(lines) = &mut self.transcript {
            lines.push(format!("{:>9.3}  {:<8} {}", self.clock.now as f64 / 1000.0, who.to_string(), what()));
        }
    }
}
