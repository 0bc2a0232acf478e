//! One scenario's VMs, and the knobs that decide how they behave.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::sync::watch;

use crate::host::lock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Healthy,
    /// The kubelet runs and reports `Ready=False`.
    NotReady,
    /// The Node is Ready, with this condition `True`: `DiskPressure`, say, or `KernelDeadlock`.
    Reports(&'static str),
    /// The kubelet does nothing: no lease, no status, no pod is started or finished.
    Dead,
}

#[derive(Clone, Debug)]
pub struct Vm {
    pub machine: String,
    /// `None` for a Machine with no pool.
    pub pool: String,
    /// The name that its Node has or will have.
    pub node: String,
    pub zone: String,
    pub health: Health,
    pub made_at: Instant,
    pub joined_at: Option<Instant>,
    pub destroyed_at: Option<Instant>,
    pub reboots: usize,
    /// While it is off for a reboot: the health that it had.
    pub(super) health_before_reboot: Option<Health>,
    /// Its hypervisor, which its Node has as a label.
    pub(super) host: Option<String>,
    pub(super) tenant: String,
    pub(super) kubelet_version: String,
    pub(super) broken: bool,
    pub(super) gpus: usize,
    /// The apps whose image it cannot pull.
    pub(super) cannot_pull: BTreeSet<String>,
    /// For an in-memory VM: the health that its Node and pods were last given.
    pub(super) shown_health: Health,
    pub(super) delete_asked_at: Option<Instant>,
    /// By UID.
    pub(super) pods: BTreeMap<String, PodRun>,
}

#[derive(Clone, Debug)]
pub(super) struct PodRun {
    pub ip: String,
    pub volumes: Vec<String>,
    pub started_at: Option<Instant>,
    pub ready: bool,
}

impl Vm {
    pub(super) fn new(machine: &str, node: String, zone: String, tenant: String) -> Self {
        Self {
            machine: machine.to_owned(),
            pool: String::new(),
            node,
            zone,
            health: Health::Healthy,
            made_at: Instant::now(),
            joined_at: None,
            destroyed_at: None,
            reboots: 0,
            health_before_reboot: None,
            host: None,
            tenant,
            kubelet_version: String::new(),
            broken: false,
            gpus: 0,
            cannot_pull: BTreeSet::new(),
            shown_health: Health::Healthy,
            delete_asked_at: None,
            pods: BTreeMap::new(),
        }
    }

    pub fn provider_id(&self) -> String {
        format!("sim://{}", self.node)
    }

    pub(super) fn kubelet_runs(&self) -> bool {
        self.joined_at.is_some() && self.destroyed_at.is_none() && self.health != Health::Dead
    }
}

#[derive(Default)]
pub(super) struct State {
    /// VMs take these in turns.
    pub boot_delays: Vec<Duration>,
    pub room: Option<usize>,
    pub boots_held: bool,
    pub reboots_held: bool,
    pub reboots_fail: bool,
    pub broken_next: usize,
    pub broken_pools: BTreeSet<String>,
    pub next_health: Option<Health>,
    pub refills_held: bool,
    pub deletion_delay: Duration,
    pub deletions_held: bool,
    pub next_zones: VecDeque<String>,
    pub next_host: Option<String>,
    pub reports_zones: bool,
    pub startup_taint: Option<String>,
    pub upstream_kubelets: bool,
    pub upgrades_held: bool,
    pub pod_start_delay: Duration,
    pub held_apps: BTreeSet<String>,
    pub unpullable_apps: BTreeSet<String>,
    pub gpus: usize,
    /// In the order they were made.
    pub vms: Vec<Vm>,
}

impl State {
    pub fn is_full(&self) -> bool {
        self.room.is_some_and(|room| self.vms.iter().filter(|vm| vm.destroyed_at.is_none()).count() >= room)
    }

    /// Registers a new VM, with the fate that the knobs have in store for it.
    pub fn add(&mut self, mut vm: Vm) -> Vm {
        vm.broken = self.broken_next > 0 || self.broken_pools.contains(&vm.pool);
        vm.health = self.next_health.take().unwrap_or(vm.health);
        (vm.host, vm.gpus, vm.cannot_pull) = (self.next_host.take(), self.gpus, self.unpullable_apps.clone());
        self.broken_next = self.broken_next.saturating_sub(1);
        self.vms.push(vm.clone());
        vm
    }

    /// How long until the VM's Node may join; none if it is broken or boots are held.
    pub fn boot_time_left(&self, vm: &Vm) -> Option<Duration> {
        (!vm.broken && !self.boots_held).then(|| self.boot_delay_of(vm).saturating_sub(vm.made_at.elapsed()))
    }

    fn boot_delay_of(&self, vm: &Vm) -> Duration {
        let turn = self.vms.iter().position(|other| other.node == vm.node).unwrap_or_default();
        self.boot_delays.iter().cycle().nth(turn).copied().unwrap_or_default()
    }
}

/// Every knob takes effect at once. By default nothing is slow and nothing fails.
#[derive(Clone)]
pub struct Cloud {
    state: Arc<Mutex<State>>,
    changed: watch::Sender<()>,
}

impl Cloud {
    pub(crate) fn new(changed: watch::Sender<()>) -> Self {
        Self { state: Arc::default(), changed }
    }

    /// The time from a VM being made to its Node joining.
    pub fn boot_in(&self, delay: Duration) {
        self.boot_in_turns(&[delay]);
    }

    /// Each VM takes the next of these times, round and round.
    pub fn boot_in_turns(&self, delays: &[Duration]) {
        self.change(|state| state.boot_delays = delays.to_vec());
    }

    /// A rack or a quota: while this many VMs exist, a new Machine waits for one to be destroyed.
    pub fn have_room_for(&self, vms: usize) {
        self.change(|state| state.room = Some(vms));
    }

    /// VMs are still made, but no Node joins until [`Self::release_boots`].
    pub fn hold_boots(&self) {
        self.change(|state| state.boots_held = true);
    }

    pub fn release_boots(&self) {
        self.change(|state| state.boots_held = false);
    }

    /// A host that a remediator has turned off stays off until [`Self::release_reboots`].
    pub fn hold_reboots(&self) {
        self.change(|state| state.reboots_held = true);
    }

    pub fn release_reboots(&self) {
        self.change(|state| state.reboots_held = false);
    }

    /// A host comes back from a reboot as sick as it was. Otherwise it is cured.
    pub fn fail_reboots(&self) {
        self.change(|state| state.reboots_fail = true);
    }

    /// The next `count` VMs never join.
    pub fn never_boot_next(&self, count: usize) {
        self.change(|state| state.broken_next = count);
    }

    /// A bad image: this pool's new VMs never join.
    pub fn never_boot_in(&self, pool: &str) {
        self.change(|state| state.broken_pools.insert(pool.to_owned()));
    }

    /// The Node of the next VM has this health from its first moment, until [`Self::set_health`].
    pub fn join_next_as(&self, health: Health) {
        self.change(|state| state.next_health = Some(health));
    }

    /// The group of a MachinePool starts no VM until [`Self::release_refills`], so no Machine appears either.
    pub fn hold_refills(&self) {
        self.change(|state| state.refills_held = true);
    }

    pub fn release_refills(&self) {
        self.change(|state| state.refills_held = false);
    }

    /// VMs made from now on join. Those made broken stay so.
    pub fn boot_normally(&self) {
        self.change(|state| (state.broken_next, state.broken_pools) = (0, BTreeSet::new()));
    }

    /// The time from a VM's deletion being asked for to the VM being off.
    pub fn destroy_in(&self, delay: Duration) {
        self.change(|state| state.deletion_delay = delay);
    }

    pub fn hold_deletions(&self) {
        self.change(|state| state.deletions_held = true);
    }

    pub fn release_deletions(&self) {
        self.change(|state| state.deletions_held = false);
    }

    /// Where the next VMs without a failure domain go. After these, the first zone again.
    pub fn place_next_in(&self, zones: &[&str]) {
        self.change(|state| state.next_zones = zones.iter().map(|&zone| zone.to_owned()).collect());
    }

    /// The Node of the next VM joins with this value in the label [`crate::keys::HOST`].
    pub fn place_next_on(&self, host: &str) {
        self.change(|state| state.next_host = Some(host.to_owned()));
    }

    /// The provider tells Cluster API where each VM is. Few do: mostly only the Node's label says so.
    pub fn report_zones(&self) {
        self.change(|state| state.reports_zones = true);
    }

    /// Nodes join with this `NoSchedule` taint, which stays until the test removes it.
    pub fn join_with_taint(&self, key: Option<&str>) {
        self.change(|state| state.startup_taint = key.map(str::to_owned));
    }

    /// VMs made from now on report the very version that their Machines name, and not a vendor's build of it.
    pub fn use_upstream_kubelets(&self) {
        self.change(|state| state.upstream_kubelets = true);
    }

    /// A control plane that is given another version keeps reporting its old one until [`Self::release_upgrades`].
    pub fn hold_upgrades(&self) {
        self.change(|state| state.upgrades_held = true);
    }

    pub fn release_upgrades(&self) {
        self.change(|state| state.upgrades_held = false);
    }

    /// The time from a pod having its Node and volumes to being Ready.
    pub fn start_pods_in(&self, delay: Duration) {
        self.change(|state| state.pod_start_delay = delay);
    }

    /// New pods with this `app` label run, but are not Ready until [`Self::release_pods_of`].
    pub fn hold_pods_of(&self, app: &str) {
        self.change(|state| state.held_apps.insert(app.to_owned()));
    }

    pub fn release_pods_of(&self, app: &str) {
        self.change(|state| state.held_apps.remove(app));
    }

    /// VMs made from now on join, but cannot pull the image of the pods with this `app` label.
    pub fn break_pulls_of(&self, app: &str) {
        self.change(|state| state.unpullable_apps.insert(app.to_owned()));
    }

    /// For VMs made from now on.
    pub fn mend_pulls(&self) {
        self.change(|state| state.unpullable_apps.clear());
    }

    /// VMs made from now on offer this many of [`crate::keys::GPU`].
    pub fn fit_gpus(&self, count: usize) {
        self.change(|state| state.gpus = count);
    }

    /// Kubernetes notices a [`Health::Dead`] Node after about 12 s, and anything else at once.
    pub fn set_health(&self, machine: &str, health: Health) -> Result<()> {
        let node = self.vm(machine)?.node;
        self.change_vm(&node, |vm| vm.health = health);
        Ok(())
    }

    /// The latest VM of this Machine.
    pub fn vm(&self, machine: &str) -> Result<Vm> {
        let state = self.state();
        state
            .vms
            .iter()
            .rfind(|vm| vm.machine == machine)
            .cloned()
            .with_context(|| format!("Machine {machine} has no VM"))
    }

    /// Every VM there has been, in the order they were made.
    pub fn vms(&self) -> Vec<Vm> {
        self.state().vms.clone()
    }

    pub(super) fn knobs(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(super) fn vm_on(&self, node: &str) -> Option<Vm> {
        self.state().vms.iter().find(|vm| vm.node == node).cloned()
    }

    /// Changes a VM and wakes every control loop, so call it only for a real change.
    pub(super) fn change_vm(&self, node: &str, edit: impl FnOnce(&mut Vm)) {
        self.change(|state| state.vms.iter_mut().find(|vm| vm.node == node).map(edit));
    }

    fn change<T>(&self, edit: impl FnOnce(&mut State) -> T) {
        edit(&mut self.state());
        self.changed.send_replace(());
    }
}
