//! The queue of a pool: what each waiting refresh waits for, and which of them start.

pub mod brakes;
mod obstacles;
pub mod quiet;

use std::cmp::Reverse;
use std::sync::Arc;

use jiff::Timestamp;

use super::Step;
use super::cases::{Case, Docket};
use super::progress::{Course, Progress, Stage};
use super::scene::Scene;
use super::workload::admission::{self, Entry, Lookout};
use crate::api::claim::{self, Claim, Clock, Format, Target};
use crate::api::policy::FailureTolerance;
use crate::api::reason::{Note, Reason};
use crate::api::refresh::Trigger;
use crate::view::{Deployment, Machine};

/// Who goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Sick,
    Named,
    WholePool,
    Aged,
    RunsController,
}

/// What a pool would start now, if the budgets that it shares with other pools allow.
#[derive(Clone, Debug, PartialEq)]
pub struct Demand {
    pub cluster: String,
    pub cluster_budget: usize,
    /// One for each Machine, most urgent first.
    pub classes: Vec<Class>,
    pub since: Timestamp,
    /// The zone of each Machine.
    pub zones: Vec<Option<String>>,
    /// Whether it may start only while nothing is in flight in another zone.
    pub one_zone_at_a_time: bool,
}

/// How many Machines of its demand a pool may start, and what holds back the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Grant {
    pub machines: usize,
    pub limit: Option<Reason>,
}

struct Candidate<'a> {
    case: &'a Case<'a>,
    machine: &'a Arc<Machine>,
    class: Class,
}

/// Tells each waiting refresh why it waits, and claims the pool for those that need not.
///
/// Only the head of the queue hears of passing obstacles. The rest are just `Queued`, or a pool of
/// 1,000 would rewrite 1,000 records each time one of them moved.
pub fn advance(scene: &Scene, docket: &Docket, course: &mut Course) -> Option<Demand> {
    let waiting = candidates(scene, docket);
    if waiting.is_empty() {
        return None;
    }
    let pool_obstacle = course.stuck.clone().or_else(|| obstacles::of_pool(scene, docket));
    let budget = scene.deployment.map_or(0, |pool| scene.rules.per_pool.of(pool.replicas.max(1) as usize));
    let one_zone_at_a_time = scene.rules.failure_tolerance == FailureTolerance::Zone;

    let lookout = Lookout::over(scene, waiting.iter().map(|candidate| candidate.case));
    let mut batch: Vec<Candidate> = Vec::new();
    for candidate in waiting {
        let obstacle =
            pool_obstacle.clone().or_else(|| obstacles::of_machine(scene, candidate.case, candidate.machine));
        let fits = scene.claim.is_none()
            && batch.len() < budget
            && candidate.case.is_written()
            && !candidate.case.is_in_doubt(&docket.pool_request)
            && batch.first().is_none_or(|head| !one_zone_at_a_time || head.machine.zone == candidate.machine.zone);
        match obstacle.or_else(|| lookout.obstacle(scene, candidate.case, candidate.machine, fits)) {
            None if fits => batch.push(candidate),
            other => wait(course, &candidate, other.unwrap_or_else(|| queued(scene))),
        }
    }

    let (head, pool) = batch.first().zip(scene.deployment)?;
    let growing_set = match quiet::growing_set(scene, pool).and_then(|set| quiet::is_unpaused(pool).map(|()| set)) {
        Ok(set) if course.step.is_none() => set,
        unquiet => {
            let note = unquiet.err().unwrap_or_else(|| queued(scene));
            batch.iter().for_each(|candidate| wait(course, candidate, note.clone()));
            return None;
        }
    };
    let demand = Demand {
        cluster: pool.cluster.clone(),
        cluster_budget: scene.rules.per_cluster.of(scene.census().replicas),
        classes: batch.iter().map(|candidate| candidate.class).collect(),
        since: head.case.ledger.requested,
        zones: batch.iter().map(|candidate| candidate.machine.zone.clone()).collect(),
        one_zone_at_a_time,
    };

    let grant = scene.seen.grant.unwrap_or_default();
    let (admitted, held_back) = batch.split_at(grant.machines.min(batch.len()));
    held_back.iter().for_each(|candidate| wait(course, candidate, obstacles::of_budget(scene, grant, &demand)));
    let admitted = inspected(scene, course, admitted);
    let claim = claim_for(scene, pool, &growing_set.meta.name, &admitted);
    if claim.to_json().len() > claim::MAX_BYTES {
        batch.iter().for_each(|candidate| wait(course, candidate, obstacles::too_large(scene)));
        return None;
    }
    if !admitted.is_empty() {
        let pausing = Reason::PausingPool.note(format!("Pausing MachineDeployment {}.", scene.pool()));
        admitted.iter().for_each(|candidate| wait(course, candidate, pausing.clone()));
        course.step = Some(Step::Claim { pool: pool.clone(), claim });
    }
    Some(demand)
}

pub fn order(scene: &Scene, docket: &Docket) -> Vec<String> {
    candidates(scene, docket).iter().map(|candidate| candidate.machine.name().to_owned()).collect()
}

/// Those whose drain nothing blocks, once that is known of all. Only now is a workload cluster worth a visit.
fn inspected<'a>(scene: &Scene, course: &mut Course, admitted: &'a [Candidate<'a>]) -> Vec<&'a Candidate<'a>> {
    let (mut clear, mut is_known) = (Vec::new(), true);
    for candidate in admitted {
        match admission::inspect(scene, candidate.machine) {
            Entry::Clear => clear.push(candidate),
            Entry::Blocked(why) => wait(course, candidate, why),
            Entry::Unknown => is_known = false,
        }
    }
    if is_known { clear } else { Vec::new() }
}

/// The open records that nothing is being done for, in the order in which they go.
fn candidates<'a>(scene: &Scene, docket: &'a Docket) -> Vec<Candidate<'a>> {
    let mut waiting: Vec<Candidate> = (docket.cases.iter())
        .filter(|case| case.ledger.is_open() && case.is_lead())
        .filter_map(|case| {
            Some(Candidate { case, machine: case.machine?, class: class_of(scene, case, case.machine?) })
        })
        .filter(|Candidate { machine, .. }| machine.is_alive() && !machine.is_marked())
        .filter(|Candidate { machine, .. }| scene.claim.is_none_or(|claim| claim.target(machine.name()).is_none()))
        .collect();
    waiting.sort_by_key(|Candidate { case, machine, class }| {
        let since = if case.ledger.is_routine() { machine.meta.created } else { case.ledger.requested };
        // One that has begun uses up its attempts first, so a bad image costs no more than those.
        (*class, Reverse(case.ledger.failures), since, machine.name())
    });
    waiting
}

fn class_of(scene: &Scene, case: &Case, machine: &Machine) -> Class {
    match case.ledger.trigger {
        _ if machine.node.is_some() && machine.node == scene.settings.own_node => Class::RunsController,
        _ if machine.is_sick() => Class::Sick,
        Trigger::HealthCheck => Class::Sick,
        Trigger::Direct | Trigger::MachineAnnotation | Trigger::DeploymentAnnotation => Class::Named,
        Trigger::WholePool => Class::WholePool,
        Trigger::MaxAge => Class::Aged,
    }
}

fn wait(course: &mut Course, candidate: &Candidate, note: Note) {
    course.progress.insert(candidate.machine.name().to_owned(), Progress::new(Stage::Pending, note));
}

fn queued(scene: &Scene) -> Note {
    let pool = scene.pool();
    Reason::Queued
        .note(format!("Waits for its turn in MachineDeployment {pool}. To see the queue: kubectl refresh status"))
}

fn claim_for(scene: &Scene, pool: &Deployment, growing_set: &str, admitted: &[&Candidate]) -> Claim {
    let target = |Candidate { case, machine, .. }: &Candidate| Target {
        machine: machine.name().to_owned(),
        uid: machine.meta.uid.clone(),
        set: machine.set().unwrap_or_default().to_owned(),
        record: case.record.meta.name.clone(),
        attempt: case.ledger.failures.saturating_add(1),
        dropped: None,
        clock: Clock::default(),
    };
    Claim {
        format: Format,
        since: scene.now,
        timeout: scene.rules.provision_timeout.unwrap_or(scene.settings.provision_timeout),
        pool_uid: pool.meta.uid.clone(),
        replicas: pool.replicas,
        spec: pool.spec.clone(),
        set: growing_set.to_owned(),
        sets: quiet::replicas_by_set(scene),
        targets: admitted.iter().copied().map(target).collect(),
        existing: scene.seen.machines.keys().cloned().collect(),
    }
}
