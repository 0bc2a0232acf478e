//! What users, other controllers and the infrastructure do to a pool.

use std::ops::Range;
use std::sync::Arc;

use clap::ValueEnum;

use super::capi::set_condition;
use super::faults::LONGEST_DELAY;
use super::stock::Deed;
use super::world::Who::User;
use super::{Millis, Reached, SECOND, Vm, Who, World, cluster_of, name_of, named, revision};
use crate::api::condition::Truth;
use crate::api::marks::SetBy;
use crate::api::pool::PoolKind;
use crate::api::refresh::MachineRefreshSpec;
use crate::api::strategy::StrategyChoice;
use crate::view::{ClosedGate, Cluster, Kind, Machine, MachineDeployment, MachineRefresh, Owner};

macro_rules! acts {
    ($($(#[$doc:meta])* $group:ident: $($act:ident)*;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Act { $($($act,)*)* }

        impl Act {
            $($(#[$doc])* pub const $group: &[Self] = &[$(Self::$act,)*];)*
        }
    };
}

acts! {
    FAULTS: OurCacheLags CapiCacheLags EventsDropped SecondLeader;
    CHANGES: AnnotateMachine AnnotatePool CreateRecord Remediate Retry Withdraw Cancel DeleteRecord
        ScaleUp ScaleDown ChangeTemplate LiftPause PausePool PauseMachine PauseCluster DeleteMachine DeleteFlagged
        DeleteSpare DeletePool MarkSibling ReuseName Move FailNode Flap FailSpare BreakImage BlockCreation HangDrains
        LoseContact ChangePolicy BreakPolicy FailPreflight PauseSet SilenceNode ReclaimVm LoseNextVm RemoveUnjoined
        Keep CloseGate;
    IN_WORKLOADS: Deploy KillNode HangPods Cordon BreakRuntime;
    IN_CONTROL_PLANES: FailComponent FailNextNode InfrastructureCacheLags DeleteCluster ToggleFlag Release;
    /// This follows from `Release`.
    AFTER_RELEASE: Reinstall;
    /// These follow from others.
    FOLLOW_UPS: Restart Arrive RecreatePool FailNodeAgain;
    /// These end the faults that last.
    REPAIRS: ResumeCluster ResumePool ResumeSets ResumeMachines RegainContact RepairProvider Recover MendPolicy Undeploy
        OpenGates Discard;
}

impl Act {
    /// What undoes it.
    fn repair(self) -> Option<Self> {
        Some(match self {
            Self::DeletePool => Self::RecreatePool,
            Self::Release => Self::Reinstall,
            Self::PausePool => Self::ResumePool,
            Self::PauseSet => Self::ResumeSets,
            Self::PauseMachine => Self::ResumeMachines,
            Self::PauseCluster => Self::ResumeCluster,
            Self::FailComponent => Self::Recover,
            Self::LoseContact => Self::RegainContact,
            Self::CloseGate => Self::OpenGates,
            Self::BreakPolicy => Self::MendPolicy,
            Self::BreakRuntime => Self::RepairProvider,
            Self::BreakImage | Self::BlockCreation | Self::HangDrains | Self::HangPods => Self::RepairProvider,
            _ => return None,
        })
    }
}

impl World {
    pub fn act(&mut self, act: Act, pool: &str) {
        self.say("event", || format!("{act:?} {pool}"));
        if matches!(act, Act::AnnotateMachine | Act::AnnotatePool | Act::CreateRecord | Act::KillNode | Act::Release) {
            self.note_request();
        }
        let happened = match self.api.pools.get(pool).cloned() {
            _ if act == Act::Restart || Act::FAULTS.contains(&act) => self.fault(act),
            Some(pool) => self.change_pool(act, &pool),
            None => self.change_surroundings(act, pool),
        };
        self.reached.extend(happened.map(|()| Reached::Act(act)));
        let deed = Deed { at: self.clock.now, act, pool: pool.to_owned(), machine: self.chosen.take() };
        self.deeds.extend(happened.map(|()| deed).filter(|_| act != Act::Restart && !Act::FAULTS.contains(&act)));
        // Some faults last until the schedule has come to rest with them.
        if let Some(repair) = happened.and(act.repair()).filter(|_| !self.one_in(4)) {
            self.act_soon_or_late(repair, pool);
        }
    }

    fn act_soon_or_late(&mut self, act: Act, pool: &str) {
        let within = self.pick(&[SECOND, 10 * SECOND, 200 * SECOND]).unwrap();
        self.act_within(0..within, act, pool);
    }

    pub fn act_within(&mut self, delay: Range<Millis>, act: Act, pool: &str) {
        let (delay, pool) = (self.rng.i64(delay), pool.to_owned());
        if !self.is_stock {
            self.after(delay, move |world| world.act(act, &pool));
        }
    }

    fn fault(&mut self, act: Act) -> Option<()> {
        self.faults.has_delayed = true;
        let lasts = self.rng.i64(SECOND..LONGEST_DELAY);
        let kinds = [self.kind.into(), Kind::MachineSet, Kind::Machine, Kind::MachineRefresh];
        let watched = Vec::from_iter(Kind::ALL.iter().copied().filter(|kind| self.is_watched_kind(*kind)));
        let kind = if self.one_in(4) { self.pick(&watched)? } else { self.pick(&kinds)? };
        let of_capi = [Kind::Cluster, self.kind.into(), Kind::MachineSet, Kind::Machine];
        match act {
            Act::OurCacheLags => self.stall(Who::Us(self.leader()?), kind, lasts),
            Act::CapiCacheLags => self.pick(&of_capi).map(|kind| self.stall(Who::Capi, kind, lasts))?,
            Act::EventsDropped if !watched.contains(&kind) => return None,
            Act::EventsDropped => {
                self.say("", || format!("our watch of {kind} is down for {lasts} ms"));
                self.break_watch(self.leader()?, kind, lasts);
            }
            Act::SecondLeader => {
                let leader = self.leader()?;
                self.after(lasts, move |world| world.stop_process(leader));
                self.judge.overlaps += 1;
                self.start_process();
            }
            _ if self.processes.last()?.is_none() => self.start_process(),
            _ => return None,
        }
        Some(())
    }

    pub fn stall(&mut self, reader: Who, kind: Kind, lasts: Millis) {
        self.say("", || format!("its cache of {kind} stands still for {lasts} ms"));
        self.delay_watch(reader, kind, lasts);
    }

    /// `None` if the act finds nothing to do.
    fn change_pool(&mut self, act: Act, pool: &Arc<MachineDeployment>) -> Option<()> {
        let (name, version) = (&pool.meta.name, self.version);
        let is_control_plane = self.kind == PoolKind::KubeadmControlPlane;
        match act {
            Act::AnnotateMachine => self.edit_any(name, |_| true, |it| it.request = Some(format!("ask {version}")))?,
            Act::AnnotatePool => {
                let machine = self.any_machine(name, |_| true)?;
                let value = if self.one_in(3) { "all" } else { machine.name() };
                self.edit_pool(User, name, |it| it.request = Some(value.to_owned()));
            }
            Act::CreateRecord => self.create_record(name)?,
            Act::Remediate if !self.api.checks.is_empty() => {
                self.edit_any(name, |_| true, |machine| machine.remediation_forced = true)?
            }
            Act::Withdraw if pool.request.is_some() => self.edit_pool(User, name, |it| it.request = None),
            Act::Withdraw => self.edit_any(name, |m| m.request.is_some(), |machine| machine.request = None)?,
            Act::Retry | Act::Cancel | Act::DeleteRecord | Act::Keep | Act::Cordon => self.touch_record(act, name)?,
            Act::CloseGate if self.one_in(2) => self.edit(User, &pool.cluster, |it: &mut Cluster| it.gates = closed()),
            Act::CloseGate => self.edit_any(name, |_| true, |machine| machine.gates = closed())?,

            // A control plane has an odd number of replicas.
            Act::ScaleUp if is_control_plane => self.scale_pool(name, pool.replicas + 2),
            Act::ScaleDown if is_control_plane => self.scale_pool(name, pool.replicas.checked_sub(2)?),
            Act::ScaleUp => self.scale_pool(name, pool.replicas + 1),
            Act::ScaleDown => self.scale_pool(name, pool.replicas.checked_sub(1)?),
            Act::ChangeTemplate => self.edit_pool(User, name, |pool| {
                pool.template = (revision(pool) + 1).to_string();
                pool.spec = pool.template.clone();
                pool.meta.generation += 1;
            }),
            Act::DeletePool => self.edit_pool(User, name, |it| it.meta.deleting = true),
            Act::DeleteCluster => self.delete::<Cluster>(User, &pool.cluster),

            Act::LiftPause if pool.pause == SetBy::Us => self.set_pause(name, SetBy::Nobody),
            Act::ResumePool if pool.pause == SetBy::Others => self.set_pause(name, SetBy::Nobody),
            Act::PausePool => {
                self.faults.has_delayed |= self.kind == PoolKind::MachineSet;
                self.set_pause(name, SetBy::Others);
            }
            Act::PauseSet => {
                self.faults.has_delayed = true;
                let set = self.pick(&Vec::from_iter(self.api.sets_of(name).cloned()))?;
                self.patch(User, &set, |set| set.pause = SetBy::Others);
            }
            Act::PauseMachine => {
                self.faults.has_delayed = true;
                self.edit_any(name, |_| true, |machine| machine.paused = true)?;
            }
            Act::PauseCluster => self.pause_cluster(&pool.cluster, true),
            Act::LoseContact => self.set_contact(&pool.cluster, false),
            Act::Move => self.begin_move(pool)?,

            Act::DeleteMachine => self.delete_any(name, |_| true)?,
            Act::DeleteFlagged => {
                let is_claimed = |it: &Machine| pool.readable_claim().is_some_and(|c| c.target(it.name()).is_some());
                self.delete_any(name, |it| it.attempt.is_some() || is_claimed(it))?
            }
            Act::DeleteSpare => {
                let spares = self.history(name).spares.clone();
                self.delete_any(name, |machine| spares.contains(machine.name()))?
            }
            // As cluster-autoscaler does with a Machine that has no Node.
            Act::RemoveUnjoined if pool.autoscaled && pool.replicas > 0 => {
                self.edit_any(name, |it| it.node.is_none(), mark_for_deletion)?;
                self.scale_pool(name, pool.replicas - 1);
            }
            Act::MarkSibling => self.edit_any(name, |it| it.delete_mark == SetBy::Nobody, mark_for_deletion)?,
            _ => return self.change_surroundings(act, name),
        }
        Some(())
    }

    /// What needs no pool: the infrastructure, and putting things right.
    fn change_surroundings(&mut self, act: Act, pool: &str) -> Option<()> {
        let cluster = cluster_of(pool);
        match act {
            Act::FailNode | Act::Flap | Act::FailNodeAgain | Act::FailSpare | Act::KillNode => {
                self.fail_node(act, pool)?
            }
            Act::SilenceNode | Act::ReclaimVm => self.lose_vm(act, pool)?,
            Act::LoseNextVm => self.provider(pool).loses_next_vm = true,
            Act::FailNextNode => self.provider(pool).fails_next_node = true,
            Act::FailComponent => {
                let machine = self.any_machine(pool, |_| true)?;
                self.say("", || format!("the API server of {} fails", machine.name()));
                self.vm(machine.name()).component_fails = true;
            }
            Act::InfrastructureCacheLags => {
                let lasts = self.rng.i64(SECOND..LONGEST_DELAY);
                self.delay_infrastructure_cache(lasts);
            }
            Act::ToggleFlag | Act::Release | Act::Reinstall => self.reinstall(act)?,
            Act::Recover => {
                let vms = self.vms.iter_mut().filter(|(name, vm)| name.starts_with(name_of(pool)) && !vm.is_lost);
                let recover = |vm: &mut Vm| {
                    vm.host.is_booting = false;
                    vm.failure.take().is_some() | std::mem::take(&mut vm.component_fails)
                };
                vms.fold(false, |any, (_, vm)| recover(vm) || any).then_some(())?;
            }
            Act::Deploy => self.deploy(pool)?,
            Act::Undeploy => self.remove_applications()?,
            Act::BreakRuntime => self.provider(pool).bad_runtime = true,
            Act::HangPods => self.faults.pods_hang = true,
            Act::ChangePolicy if !self.limits.starts_nothing() => {
                self.choose_budgets(1);
                self.choose_workload_settings();
                self.choose_strategy();
                self.apply_policy();
            }
            Act::BreakPolicy | Act::MendPolicy => {
                let (policy, is_broken) = (&mut self.limits.policy, act == Act::BreakPolicy);
                (is_broken || policy.paused || policy.provision_timeout.is_some()).then_some(())?;
                policy.paused = is_broken && self.rng.bool();
                policy.provision_timeout = (is_broken && !policy.paused).then(|| "a typo".into());
                self.apply_policy();
            }
            Act::ReuseName => self.provider(pool).reuses_name = true,
            Act::BreakImage => {
                self.provider(pool).bad_image = true;
                // With us or without, a health check has one Machine after another replaced for as long as this lasts.
                if !self.api.checks.is_empty() {
                    self.act_within(0..300 * SECOND, Act::RepairProvider, pool);
                }
            }
            Act::BlockCreation | Act::FailPreflight => {
                (self.provider(pool).blocked, self.history(pool).was_blocked) = (true, true);
                // A refresh tries again for as long as this lasts, so it must end for the schedule to come to rest.
                if act == Act::FailPreflight {
                    self.provider(pool).fails_preflight = true;
                    self.act_within(0..200 * SECOND, Act::RepairProvider, pool);
                }
            }
            Act::HangDrains => self.provider(pool).drains_hang = true,
            Act::RepairProvider => self.repair_provider(pool)?,
            Act::RecreatePool if !self.api.pools.contains_key(pool) && self.kind != PoolKind::KubeadmControlPlane => {
                self.recreate_pool(pool)
            }
            Act::ResumeSets => {
                let paused: Vec<_> = self.api.sets_of(pool).filter(|set| set.pause == SetBy::Others).cloned().collect();
                paused.iter().map(|it| self.patch(User, it, |it| it.pause = SetBy::Nobody)).reduce(|(), ()| ())?;
            }
            Act::ResumeMachines => {
                let paused: Vec<_> = self.api.machines_of(pool).filter(|machine| machine.paused).cloned().collect();
                paused.iter().map(|it| self.patch(User, it, |it| it.paused = false)).reduce(|(), ()| ())?;
            }
            Act::OpenGates => {
                let before = self.version;
                self.edit(User, cluster, |it: &mut Cluster| it.gates.clear());
                let machines = Vec::from_iter(self.api.machines_of(pool).cloned());
                machines.iter().for_each(|it| self.patch(User, it, |it| it.gates.clear()));
                (self.version > before).then_some(())?;
            }
            Act::Discard => {
                let kept = Vec::from_iter(self.api.machines.values().filter(|it| it.owner == Owner::Kept).cloned());
                kept.iter().map(|it| self.patch(User, it, |it| it.has_keep_hook = false)).reduce(|(), ()| ())?;
            }
            Act::ResumeCluster if self.api.clusters.get(cluster)?.paused => self.pause_cluster(cluster, false),
            Act::RegainContact if !self.api.clusters.get(cluster)?.contact.is_true() => self.set_contact(cluster, true),
            Act::Arrive => self.finish_move(cluster, pool)?,
            _ => return None,
        }
        self.wake_all();
        self.report_node_health();
        Some(())
    }

    fn fail_node(&mut self, act: Act, pool: &str) -> Option<()> {
        let spares = self.history(pool).spares.clone();
        let machine = match act {
            Act::FailSpare => self.any_machine(pool, |machine| spares.contains(machine.name()))?,
            // Always the same Machine, for as long as it lasts.
            Act::Flap | Act::FailNodeAgain => self.api.machines_of(pool).min_by_key(|m| m.meta.created)?.clone(),
            _ => self.any_machine(pool, |_| true)?,
        };
        (!self.vm(machine.name()).is_lost).then_some(())?;
        self.say("", || format!("the Node of {} fails", machine.name()));
        self.vm(machine.name()).failure = Some(if act == Act::KillNode { Truth::Unknown } else { Truth::False });
        if act == Act::KillNode {
            self.patch(User, &machine, |machine| machine.request = Some("dead".to_owned()));
        }
        if act == Act::Flap {
            let mut after = 0;
            let spells = [Act::Recover, Act::FailNodeAgain, Act::Recover, Act::FailNodeAgain, Act::Recover];
            for act in spells.into_iter().take(4 + (self.seed % 2) as usize) {
                after += self.rng.i64(SECOND..12 * SECOND);
                self.act_within(after..after + 1, act, pool);
            }
        } else if self.one_in(4) {
            self.act_soon_or_late(Act::Recover, pool);
        }
        Some(())
    }

    /// For good: its kubelet falls silent, or the cloud takes the VM back and deletes its Node.
    fn lose_vm(&mut self, act: Act, pool: &str) -> Option<()> {
        let machine = self.any_machine(pool, |machine| machine.node.is_some())?;
        self.say("", || format!("the VM of {} is lost", machine.name()));
        let vm = self.vm(machine.name());
        (vm.failure, vm.is_lost) = (Some(Truth::Unknown), true);
        if act == Act::ReclaimVm {
            self.report_node_health();
            self.vm(machine.name()).is_destroyed = true;
            self.delete_node(machine.name());
        }
        Some(())
    }

    fn repair_provider(&mut self, pool: &str) -> Option<()> {
        let now = self.clock.now;
        let stuck = self.vms.iter_mut().filter(|(name, vm)| name.starts_with(name_of(pool)) && !vm.is_lost);
        stuck.for_each(|(_, vm)| (vm.boots_at, vm.runs_no_pods) = (vm.boots_at.or(Some(now)), false));
        self.wake_workload_controllers();
        let it = self.providers.get_mut(pool)?;
        it.fails_preflight = false;
        let flaws =
            [&mut it.bad_image, &mut it.bad_runtime, &mut it.blocked, &mut it.drains_hang, &mut self.faults.pods_hang];
        flaws.map(std::mem::take).contains(&true).then_some(())
    }

    fn create_record(&mut self, pool: &str) -> Option<()> {
        let machine =
            if self.one_in(16) { "typo".to_owned() } else { self.any_machine(pool, |_| true)?.name().to_owned() };
        let name = if self.rng.bool() { machine.clone() } else { format!("{}-ticket{}", name_of(pool), self.version) };
        if self.api.records.contains_key(&name) {
            return None;
        }
        let strategy = self.pick(StrategyChoice::value_variants()).filter(|_| self.one_in(3));
        self.judge.asked_by_hand.insert(machine.clone());
        let (keep, cordon) = (self.one_in(4).then_some(true), (self.has_workloads && self.one_in(3)).then_some(true));
        let spec =
            MachineRefreshSpec { machine_name: machine, strategy, keep, cordon, ..MachineRefreshSpec::default() };
        self.create(User, MachineRefresh { meta: named(&name), spec, ..MachineRefresh::default() });
        Some(())
    }

    fn touch_record(&mut self, act: Act, pool: &str) -> Option<()> {
        let records: Vec<_> =
            self.api.records.values().filter(|r| r.machine().starts_with(name_of(pool))).cloned().collect();
        let record = self.pick(&records)?;
        match act {
            Act::Retry => self.patch(User, &record, |it| it.retry = true),
            Act::DeleteRecord => {
                self.note_deleted_record(pool, record.machine());
                self.remove::<MachineRefresh>(User, &record.meta.name);
            }
            _ => self.patch(User, &record, |MachineRefresh { meta, spec, .. }| {
                meta.generation += 1;
                *match act {
                    Act::Keep => &mut spec.keep,
                    Act::Cordon => &mut spec.cordon,
                    _ => &mut spec.cancel,
                } = Some(true);
            }),
        }
        Some(())
    }

    pub fn scale_pool(&mut self, name: &str, replicas: u32) {
        self.edit_pool(User, name, |pool| {
            pool.replicas = replicas;
            pool.meta.generation += 1;
        });
    }

    pub fn set_pause(&mut self, name: &str, by: SetBy) {
        self.edit_pool(User, name, |pool| pool.pause = by);
    }

    pub fn pause_cluster(&mut self, name: &str, paused: bool) {
        self.faults.has_delayed = true;
        self.edit(User, name, |cluster: &mut Cluster| cluster.paused = paused);
    }

    fn set_contact(&mut self, name: &str, is_up: bool) {
        let signal = self.condition(is_up);
        self.edit(User, name, |cluster: &mut Cluster| set_condition(&mut cluster.contact, signal));
        self.wake_watchers();
    }

    fn any_machine(&mut self, pool: &str, fits: impl Fn(&Machine) -> bool) -> Option<Arc<Machine>> {
        let machines: Vec<_> = self.api.machines_of(pool).filter(|m| !m.is_deleting() && fits(m)).cloned().collect();
        let as_with_us = machines.iter().find(|it| self.is_stock && self.chosen.as_deref() == Some(it.name())).cloned();
        as_with_us.or_else(|| self.pick(&machines)).inspect(|it| self.chosen = Some(it.name().to_owned()))
    }

    fn edit_any(&mut self, pool: &str, fits: impl Fn(&Machine) -> bool, edit: impl FnOnce(&mut Machine)) -> Option<()> {
        self.any_machine(pool, fits).map(|machine| self.patch(User, &machine, edit))
    }

    fn delete_any(&mut self, pool: &str, fits: impl Fn(&Machine) -> bool) -> Option<()> {
        let machine = self.any_machine(pool, fits).filter(|it| self.admits_deletion(it.name()))?;
        self.delete::<Machine>(User, machine.name());
        self.history(pool).may_create += 1;
        self.judge.guarded.extend(machine.has_guard.then(|| (machine.name().to_owned(), self.version)));
        // A move may revive it, and the person still wants it gone.
        self.judge.asked_by_hand.extend(machine.has_guard.then(|| machine.name().to_owned()));
        Some(())
    }
}

/// The annotation has one value, so this replaces any of ours.
fn mark_for_deletion(machine: &mut Machine) {
    (machine.delete_mark, machine.is_surplus) = (SetBy::Others, false);
}

fn closed() -> Vec<ClosedGate> {
    vec![ClosedGate { name: "freeze".to_owned(), why: String::new() }]
}
