//! Every decision, as a pure function: [`decide`] turns a snapshot and a time into a plan.
//!
//! Nothing here has a client, a clock or a memory. A plan holds at most one [`Step`], so a crash
//! can fall only between two decisions, and the next one starts from the objects alone.
//!
//! - [`cases`]: who wants which Machine refreshed, and what each record must remember.
//! - [`queue`]: whether the pool may be claimed, and for which Machines.
//! - [`claimed`]: the steps under a claim, forward or back.
//! - [`sweep`]: marks of ours that no claim explains.
//! - [`workload`]: what all that means for the pods.
//! - [`report`]: status and conditions.

mod cases;
mod claimed;
mod health_check;
mod policy_status;
mod progress;
mod queue;
mod report;
mod scene;
mod snapshot;
mod stored;
mod sweep;
mod workload;
mod write;

#[cfg(test)]
mod tests;

use jiff::{SignedDuration, Timestamp};

use self::cases::Docket;
pub use self::policy_status::policy_statuses;
pub use self::queue::{Demand, Grant};
use self::scene::Scene;
pub use self::snapshot::{Census, CheckLoad, Scope, Snapshot, Subject};
pub use self::workload::chores::{Chore, MachineMark, NodeMark};
pub use self::workload::{Access, Errand, findings};
pub use self::write::{Drain, Report, Step, Written};
use crate::api::reason::Reason;

/// What the controller's flags tell the planner.
#[derive(Clone, Debug)]
pub struct Settings {
    pub provision_timeout: SignedDuration,
    pub attempts: u32,
    /// The Node that runs the controller. Its Machine goes last.
    pub own_node: Option<String>,
    /// Ends every refresh and starts none, for `machine-refresh release`.
    pub releasing: bool,
    /// When this controller began to work.
    pub started_at: Option<Timestamp>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            provision_timeout: SignedDuration::from_mins(20),
            attempts: 3,
            own_node: None,
            releasing: false,
            started_at: None,
        }
    }
}

#[derive(Debug, Default)]
pub struct Plan {
    pub next: Next,
    /// Writes that record the state. They do not depend on each other. Empty while there is
    /// something more urgent to do, unless that is failing.
    pub reports: Vec<Report>,
    /// What the pool would start, if the budgets that it shares with others allow.
    pub demand: Option<Demand>,
    /// What to watch in the workload cluster. Empty if the pool has no business there.
    pub errand: Option<Errand>,
    /// When time alone will change the plan.
    pub wake_at: Option<Timestamp>,
}

#[derive(Debug, Default)]
pub enum Next {
    /// Nothing but the reports, until something changes.
    #[default]
    Wait,
    /// The cache is not enough for what it suggests: read the pool live, and decide again.
    Confirm,
    Step(Step),
}

pub fn decide(snapshot: &Snapshot, settings: &Settings, now: Timestamp) -> Plan {
    plan(snapshot, settings, now, false)
}

/// Like [`decide`], but with the reports even when a step would come first. For rehearsals.
pub fn decide_and_report(snapshot: &Snapshot, settings: &Settings, now: Timestamp) -> Plan {
    plan(snapshot, settings, now, true)
}

/// The Machines that wait for a refresh, in the order in which they go.
pub fn queue_order(snapshot: &Snapshot, settings: &Settings, now: Timestamp) -> Vec<String> {
    let scene = Scene::new(snapshot, settings, now);
    queue::order(&scene, &Docket::draw_up(&scene))
}

fn plan(snapshot: &Snapshot, settings: &Settings, now: Timestamp, always_report: bool) -> Plan {
    let scene = Scene::new(snapshot, settings, now);
    if let Some(mut reports) = cases::hand_over_to_pool(&scene) {
        reports.extend(report::of_unwritable_records(&scene));
        return Plan { reports, ..Plan::default() };
    }
    let docket = Docket::draw_up(&scene);

    let mut course = match scene.claim {
        Some(claim) => claimed::advance(&scene, claim, &docket),
        None => sweep::tidy(&scene, &docket),
    };
    let demand = queue::advance(&scene, &docket, &mut course);

    // A claim is guarded by its precondition, and checked live before anything follows from it.
    let step = course.step.take().filter(|step| matches!(step, Step::Claim { .. }) || scene.is_confirmed());
    let next = match step {
        Some(step) => Next::Step(step),
        None if scene.wants_confirmation() => Next::Confirm,
        None => Next::Wait,
    };

    let awaits_grant = demand.is_some() && snapshot.grant.is_none();
    let reports = match (&next, &snapshot.setback) {
        (Next::Wait, _) if !awaits_grant => report::all(&scene, docket, &course),
        (Next::Confirm | Next::Step(_), Some(error)) => {
            course.stall(&Reason::WriteFailed.note(format!("The next step fails, and is tried again: {error}")));
            report::all(&scene, docket, &course)
        }
        _ if always_report => report::all(&scene, docket, &course),
        _ => Vec::new(),
    };
    Plan { next, reports, demand, errand: workload::errand(&scene), wake_at: scene.alarm() }
}
