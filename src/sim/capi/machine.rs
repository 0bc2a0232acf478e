//! The Machine controller, after `core/reconcilers/machine`, and the VMs behind it.

use std::sync::Arc;

use super::{Write, on, patch, set_condition};
use crate::api::condition::Truth;
use crate::api::pool::PoolKind;
use crate::sim::setup::DYING_FOR;
use crate::sim::{
    Millis, SECOND, Safeguard, Vm, Who, World, cluster_of, millis, name_of, named, revision, set_finalizer,
};
use crate::view::{ConditionStatus, Kind, Machine, NodeLoss, Owner};

pub const FINALIZER: &str = "machine.cluster.x-k8s.io";
const AWAITS_PRE_DRAIN_HOOK: &str = "WaitingForPreDrainHook";
pub const AWAITS_PRE_TERMINATE_HOOK: &str = "WaitingForPreTerminateHook";

impl World {
    /// A Machine, and its VM. The caller stores it.
    pub fn new_machine(&mut self, owner: Owner) -> Machine {
        let machine = Machine { owner, ..Machine::default() };
        let pool = machine.pool().unwrap().to_owned();
        let claim = self.api.pools.get(&pool).and_then(|pool| pool.readable_claim());
        // A claim knows the UIDs of its targets only.
        let baselines = || self.api.machines_of(&pool).filter_map(|it| it.readable_attempt()?.baseline.as_ref());
        let is_free = |name: &mut String| {
            claim.is_none_or(|it| it.target(name).is_some() || !it.existing.contains(name))
                && baselines().all(|it| !it.existing.contains(name))
        };
        let provider = self.providers.get_mut(&pool).unwrap();
        let reused = if provider.reuses_name { provider.last_gone.take_if(is_free) } else { None };
        // The letter is random, as real names are: Cluster API breaks ties by name.
        let name = reused.unwrap_or_else(|| format!("{}-{}{}", name_of(&pool), self.rng.lowercase(), self.vms.len()));
        let is_lost = std::mem::take(&mut provider.loses_next_vm);
        let boots_at = (!provider.bad_image && !is_lost).then(|| self.clock.now + self.rng.i64(0..8 * SECOND));
        let failure = std::mem::take(&mut provider.fails_next_node).then_some(Truth::False);
        self.vms.insert(
            name.clone(),
            Vm {
                serial: self.version,
                made_at: millis(self.clock.whole_seconds()),
                boots_at,
                is_lost,
                runs_no_pods: provider.bad_runtime,
                failure,
                ..Vm::default()
            },
        );
        if let Some(time) = boots_at.filter(|time| self.limits.has_dying_vms && (1..DYING_FOR).contains(time)) {
            self.fail_young(&name, time);
        }
        Machine {
            meta: named(&name),
            cluster: cluster_of(&pool).to_owned(),
            // Like the simulated provider, this one keeps its object until the VM is gone. So dead Nodes are fenced.
            infrastructure_kind: "AWSMachine".to_owned(),
            owner_remediation: (self.kind == PoolKind::KubeadmControlPlane).then(Box::default),
            zone: self.limits.has_zones.then(|| if self.rng.bool() { "east" } else { "west" }.to_owned()),
            finalizers: vec![FINALIZER.to_owned()],
            ..machine
        }
    }

    fn fail_young(&mut self, name: &str, boots_at: Millis) {
        let (name, serial) = (name.to_owned(), self.version);
        let delay = boots_at - self.clock.now + self.rng.i64(SECOND..25 * SECOND);
        self.after(delay, move |world| {
            let vm = world.vm(&name);
            if vm.serial == serial && vm.boots_at == Some(boots_at) {
                vm.failure = vm.failure.or(Some(Truth::False));
                world.say("", || format!("the Node of {name} falls sick young"));
                world.wake_all();
                world.report_node_health();
            }
        });
    }

    pub(super) fn reconcile_machine(&mut self, machine: &Arc<Machine>) -> Option<Write> {
        if machine.seen_paused.is_true() != machine.paused {
            let paused = self.condition(machine.paused);
            return Some(patch(machine, move |it| it.seen_paused = paused));
        }
        if machine.paused || self.capi.cache.is_paused(&machine.cluster) {
            return None;
        }
        // A neighbouring set selects the whole Cluster. It would count this Machine, and delete one of its own.
        if matches!(machine.owner, Owner::Detached { is_owned: false, .. }) && !machine.is_deleting() {
            self.broke("another set adopts a detached Machine", machine.name().to_owned());
        }
        if machine.is_deleting() { self.drain(machine) } else { self.report_node(machine) }
    }

    /// What the VM's Node reports now.
    pub fn node_ready(&self, name: &str) -> ConditionStatus {
        ConditionStatus { status: self.vms[name].failure.unwrap_or(Truth::True), since: self.clock.whole_seconds() }
    }

    fn report_node(&mut self, machine: &Arc<Machine>) -> Option<Write> {
        let (boots_at, ready) = (self.vms[machine.name()].boots_at?, self.node_ready(machine.name()));
        if boots_at > self.clock.now {
            self.requeue_at(boots_at, Kind::Machine, machine.name());
            return None;
        }
        let is_gone = self.vms[machine.name()].is_destroyed;
        if !is_gone {
            self.register_node(machine, true);
        }
        // Without contact the conditions stay as they were.
        if !self.api.is_in_contact(&machine.cluster) || (is_gone && machine.node.is_none()) {
            return None;
        }
        let (ready, loss) = match ready.status {
            _ if is_gone => (self.condition(false), Some(NodeLoss::Deleted)),
            Truth::True => (ready, None),
            Truth::False => (ready, Some(NodeLoss::NotReady)),
            Truth::Unknown => (ready, Some(NodeLoss::Unreachable)),
        };
        let cache = &self.capi.cache;
        let outdated = match machine.set() {
            Some(set) => cache.sets.get(set)?.revision != revision(cache.pools.get(machine.pool()?)?),
            None => machine.outdated,
        };
        // The components of a control-plane Machine are among its readiness gates.
        let available = ready.is_true() && machine.fault().is_none();
        let is_news = machine.node.is_none()
            || (machine.node_loss, machine.outdated, machine.available) != (loss, outdated, available);
        is_news.then_some(patch(machine, move |it| {
            (it.node, it.available, it.node_loss) = (Some(it.meta.name.clone()), available, loss);
            it.outdated = if it.is_in_control_plane() { it.outdated } else { outdated };
            set_condition(&mut it.node_ready, ready);
        }))
    }

    fn drain(&mut self, machine: &Arc<Machine>) -> Option<Write> {
        if self.heeds_pre_drain_hook(machine) {
            // It goes on reporting the Node meanwhile.
            return enter_stage(machine, AWAITS_PRE_DRAIN_HOOK).or_else(|| self.report_node(machine));
        }
        let drained_at = self.clock.now + if self.one_in(3) { 0 } else { self.rng.i64(0..6 * SECOND) };
        let drained_at = *self.vm(machine.name()).drained_at.get_or_insert(drained_at);
        if machine.deletion_stage.as_ref().is_none_or(|stage| stage == AWAITS_PRE_DRAIN_HOOK) {
            self.judge_drain(machine);
            let node = self.workloads.nodes.get(machine.name()).map(|node| node.name().to_owned());
            let stage = Some("DrainingNode".to_owned());
            return Some(patch(machine, |it| (it.deletion_stage, it.node) = (stage, it.node.take().or(node))));
        }
        if !machine.finalizers.iter().any(|finalizer| finalizer == FINALIZER) || !self.drain_node(machine) {
            return None;
        }
        if drained_at > self.clock.now {
            self.requeue_at(drained_at, Kind::Machine, machine.name());
            return None;
        }
        if self.providers[&self.pool_of(machine)].drains_hang {
            return None;
        }
        let is_kept = machine.has_keep_hook && self.without != Some(Safeguard::KeepHook);
        if is_kept || self.vms[machine.name()].has_pre_terminate_hook {
            return enter_stage(machine, AWAITS_PRE_TERMINATE_HOOK);
        }
        Some(on(machine, |world, machine| {
            world.judge_destruction(machine.name());
            world.vm(machine.name()).is_destroyed = true;
            world.delete_node(machine.name());
            world.patch(Who::Capi, machine, |machine| {
                machine.deletion_stage = Some("DeletionCompleted".to_owned());
                set_finalizer(machine, FINALIZER, false);
            });
        }))
    }

    /// There is no drain, and so no hook before it, for the last Machine of a control plane or when all of it goes.
    fn heeds_pre_drain_hook(&self, machine: &Machine) -> bool {
        let (cache, pool) = (&self.capi.cache, &self.pool_of(machine));
        if machine.has_guard && self.without != Some(Safeguard::GuardHook) {
            return true;
        }
        machine.is_held
            && self.without != Some(Safeguard::PreDrainHook)
            && cache.machines_of(pool).any(|it| !it.is_deleting())
            && cache.pools.get(pool).is_some_and(|pool| !pool.meta.deleting)
            && !cache.clusters[&machine.cluster].meta.deleting
    }

    /// The real drain tries again every 20 s, for ever. Here it tries when something has changed.
    pub fn wake_drains(&mut self) {
        for machine in Vec::from_iter(self.capi.cache.machines.values().filter(|it| it.is_deleting()).cloned()) {
            self.wake(Kind::Machine, machine.name());
        }
    }
}

fn enter_stage(machine: &Arc<Machine>, stage: &'static str) -> Option<Write> {
    (machine.deletion_stage.as_deref() != Some(stage))
        .then(|| patch(machine, |it| it.deletion_stage = Some(stage.to_owned())))
}
