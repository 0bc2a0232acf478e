//! Every decision, as a pure function: [`decide`] turns a snapshot and a time into a plan.
//!
//! Nothing here has a client, a clock or a memory. A plan holds at most one [`Step`], so a crash can fall only between
//! two decisions, and the next one starts from the objects alone. Each module uses only those above it in this list.
//!
//! - [`input`]: all that a decision may know.
//! - [`write`]: every write that it can ask for, as data.
//! - [`request`]: who wants which Machine replaced, and what each record must remember.
//! - [`workload`]: what runs on a Node, and our marks in the workload cluster.
//! - [`gate`]: whether a refresh may go on. One rule a file, and lists that order them.
//! - [`strategy`]: how a Machine is replaced.
//! - [`queue`]: which of a pool's waiting refreshes start.
//! - [`status`]: what to tell the user.

mod gate;
mod input;
mod queue;
mod request;
mod status;
mod strategy;
mod workload;
mod write;

#[cfg(test)]
pub mod tests;

use std::collections::BTreeMap;

use jiff::Timestamp;

pub use self::gate::{Answer, Gate, lists as gate_lists};
use self::input::Context;
pub use self::input::{
    Access, Census, CheckLoad, FailedStep, Grant, Scope, Settings, Snapshot, StepId, Subject, Written, in_flight,
    is_new_to, oldest_baseline,
};
pub use self::queue::Demand;
use self::request::Refreshes;
pub use self::request::{has_unread_names, is_about_the_owner};
pub use self::status::policy_statuses;
pub use self::workload::WatchList;
pub use self::write::{Drain, MachineMark, NodeMark, Report, Step, WorkloadAction};
use crate::api::reason::{Note, Reason};
use crate::api::refresh::MachineRefreshSpec;
use crate::api::strategy::Strategy;
use crate::view::Reference;

#[derive(Debug, Default)]
pub struct Plan {
    pub next: Next,
    /// Writes that record the state. They do not depend on each other. `None` while there is something more urgent to
    /// do, unless that is failing.
    pub reports: Vec<Report>,
    /// Writes to the workload cluster. They are due when the reports are.
    pub actions: Vec<WorkloadAction>,
    /// What to read in the workload cluster. `None` if the pool needs nothing there.
    pub watch: Option<WatchList>,
    /// What the pool would start, if the budgets that it shares with others allow.
    pub demand: Option<Demand>,
    /// When time alone may change the plan.
    pub wake_at: Option<Timestamp>,
}

#[derive(Debug, Default)]
#[expect(clippy::large_enum_variant, reason = "one is made for each pass, and none is kept")]
pub enum Next {
    /// Nothing but the reports, until something changes.
    #[default]
    Wait,
    /// The cache is not enough for what it suggests: read the pool from the API server, and decide again.
    ReadLive,
    /// Read the versions of this control plane, and decide again.
    ReadVersions(Reference),
    Step(Step),
}

pub fn decide(snapshot: &Snapshot, settings: &Settings, now: Timestamp) -> Plan {
    plan(&Context::new(snapshot, settings, now), false)
}

/// Like [`decide`], but with the reports even when a step would come first. For dry runs.
pub fn decide_and_report(snapshot: &Snapshot, settings: &Settings, now: Timestamp) -> Plan {
    plan(&Context::new(snapshot, settings, now), true)
}

/// The Machines that wait for a refresh, in the order in which they go.
pub fn queue_order(snapshot: &Snapshot, settings: &Settings, now: Timestamp) -> Vec<String> {
    let ctx = Context::new(snapshot, settings, now);
    queue::waiting(&ctx, &Refreshes::review(&ctx)).iter().map(|candidate| candidate.machine.name().to_owned()).collect()
}

/// The Machines for which a new MachineRefresh with this spec would be refused, given access to the workloads, and why.
pub fn refusals(
    snapshot: Snapshot,
    settings: &Settings,
    now: Timestamp,
    spec: &MachineRefreshSpec,
) -> BTreeMap<String, Note> {
    let snapshot = Snapshot { workload: Access::Open(Default::default()), ..snapshot };
    let ctx = Context::new(&snapshot, settings, now);
    let refused =
        ctx.machines().filter_map(|it| Some((it.name().to_owned(), request::refusal_of_new_record(&ctx, it, spec)?)));
    refused.collect()
}

/// For each of these Machines: its strategy, what every gate before a VM answers, and what its pods would have to bear.
pub fn explain(snapshot: &Snapshot, settings: &Settings, now: Timestamp, machines: &[&str]) -> Vec<Explanation> {
    let ctx = Context::new(snapshot, settings, now);
    let refreshes = Refreshes::review(&ctx);
    let explain = |name: &&str| {
        let candidate = gate::Candidate::new(&ctx, &refreshes, refreshes.open_for(name)?)?;
        let chosen = ctx.pool.and_then(|pool| strategy::choose(&candidate, pool).ok());
        let strategy = candidate.strategy.or(chosen).unwrap_or_else(|| strategy::preferred(&candidate));
        let may_lack_room = snapshot.machine_deployment.as_ref().is_some_and(|pool| pool.forbids_surge)
            || (refreshes.holder.is_some() && !ctx.is_control_plane());
        Some(Explanation {
            strategy: Some(strategy),
            advice: (may_lack_room && strategy != Strategy::DeleteFirst).then(|| request::no_room_hint(&ctx)),
            gates: gate::answers(&candidate),
            findings: status::findings(&candidate),
        })
    };
    machines.iter().map(|name| explain(name).unwrap_or_default()).collect()
}

#[derive(Debug, Default)]
pub struct Explanation {
    /// The one that an attempt would take now.
    pub strategy: Option<Strategy>,
    /// Names another, where that one may find no room.
    pub advice: Option<String>,
    pub gates: Vec<Answer>,
    /// Every budget, volume and sole replica in the way, those that hold the refresh first.
    pub findings: Vec<Note>,
}

/// A first step is checked live before anything follows from it. The surplus mark costs no Machine, and under a claim it
/// only moves from one to another.
fn may_rest_on_the_cache(ctx: &Context, step: &Step) -> bool {
    step.starts() > 0 || matches!(step, Step::MarkSurplus { on, .. } if *on || ctx.claim.is_some())
}

fn plan(ctx: &Context, always_report: bool) -> Plan {
    if let Some(mut reports) = request::hand_over_to_pool(ctx) {
        reports.extend(status::of_unwritable_records(ctx));
        return Plan { reports, ..Plan::default() };
    }
    let refreshes = Refreshes::review(ctx);
    let mut decision = strategy::advance(ctx, &refreshes);
    let demand = queue::advance(ctx, &refreshes, &mut decision);

    let step = decision.take_step(ctx);
    let object = step.as_ref().map(|step| step.id().object);
    let wants_live_read = step.is_some() || decision.reads.pool_live || refreshes.wants_live_read;
    let is_blocked = decision.progress.values().any(|progress| progress.note.reason == Reason::CreationBlocked);
    let wants_versions = decision.reads.versions || is_blocked;
    let next = match step {
        Some(step) if ctx.is_live || may_rest_on_the_cache(ctx, &step) => Next::Step(step),
        _ if wants_live_read && !ctx.is_live => Next::ReadLive,
        _ => gate::versions_to_read(ctx).filter(|_| wants_versions).cloned().map_or(Next::Wait, Next::ReadVersions),
    };
    let should_report = match (&next, &ctx.snapshot.last_error) {
        (Next::Wait, _) => always_report || demand.is_none() || ctx.snapshot.grant.is_some(),
        (_, Some(error)) => {
            let why = Reason::WriteFailed.note(format!("The next step fails, and is tried again: {error}"));
            decision.stall(object.as_deref(), &why);
            true
        }
        _ => always_report,
    };

    let mut plan = Plan { next, demand, ..Plan::default() };
    if should_report {
        let due = workload::actions::due(ctx, &refreshes, &decision.work);
        decision.reads.workload_live |= due.wants_live_read;
        if due.wants_pool_read && matches!(plan.next, Next::Wait) {
            plan.next = Next::ReadLive;
        }
        (plan.reports, plan.actions) = (due.marks, due.actions);
        plan.reports.extend(refreshes.writes.iter().cloned());
        let awaits_answer =
            decision.awaits_answer || ctx.machines().any(|it| workload::fence::awaits_first_read(ctx, it));
        // In a paused Cluster nothing is marked, so a gate that waits for a mark gets no answer.
        if !awaits_answer || ctx.cluster_is_paused() {
            plan.reports.extend(status::all(ctx, &refreshes, &decision));
        }
        plan.reports.extend(strategy::marks(ctx, &refreshes));
    }
    plan.watch = WatchList::of(ctx, &refreshes, &decision.reads);
    let alarms =
        [status::alarms(ctx, &refreshes, &decision), decision.alarms, refreshes.alarms(ctx), workload::alarms(ctx)];
    plan.wake_at = alarms.into_iter().flatten().filter(|time| *time > ctx.now).min();
    plan
}
