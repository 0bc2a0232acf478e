//! What every gate is asked about, and what it can answer.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use crate::api::claim::Dropped;
use crate::api::reason::{Note, Reason};
use crate::api::refresh::Trigger;
use crate::api::strategy::Strategy;
use crate::plan::input::Context;
use crate::plan::request::{Refresh, Refreshes, due_reboot};
use crate::plan::workload::{NodeToDrain, Work, how_to_skip_checks, watch_list};
use crate::view::workload::Workload;
use crate::view::{Machine, NodeLoss};

/// One refresh, as a gate sees it.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub ctx: &'a Context<'a>,
    pub refreshes: &'a Refreshes<'a>,
    pub refresh: &'a Refresh<'a>,
    pub machine: &'a Arc<Machine>,
    /// Whether the Machine has no capacity to protect.
    pub serves_nothing: bool,
    /// Whether a reboot is to be tried before an attempt.
    pub awaits_reboot: bool,
    /// That of the attempt in flight, or of the one that is about to start.
    pub strategy: Option<Strategy>,
    /// Whether it may go only once a spare has taken over.
    pub needs_spare: bool,
    /// The Machine that would take its place, once there is one.
    pub spare: Option<&'a Arc<Machine>>,
    /// The workload cluster, once all that the gates need of it has been read.
    pub view: Option<&'a Workload>,
}

#[derive(Clone, Debug)]
pub enum Verdict {
    Pass,
    Wait(Wait),
    /// The attempt is rolled back. Before there is one, this is a wait.
    Abort(Dropped),
    /// The answer is one request away. The clock is left as it is.
    Unknown(Need),
}

#[derive(Clone, Debug)]
pub struct Wait {
    pub why: Note,
    pub timeout: Timeout,
    /// When time alone ends the wait.
    pub until: Option<Timestamp>,
    /// Each object on the Node that is in the way.
    pub findings: Vec<Note>,
    /// What must be done for the wait to end, and on the Node of which Machine.
    pub work: Option<(String, Work)>,
}

/// What an attempt's timeout means for a wait.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timeout {
    /// We wait for the spare. At the deadline the attempt has failed.
    Spare,
    /// At the deadline the attempt is rolled back. It must count unless a gate will then keep the next one from
    /// starting, or one VM after another would be spent.
    RollsBack { counts: bool },
    /// The clock stops: this is not the spare's doing.
    Stopped,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Need {
    /// The objects of the workload cluster that this plan is the first to ask for.
    FirstRead,
    /// Every Node of that cluster.
    AllNodes,
    /// A read of both clusters from their API servers.
    LiveRead,
    /// The name of a Machine's Node, which Cluster API looks up again after a move.
    NodeName,
    /// One of this plan's reports.
    Report,
    /// One of its workload actions.
    Action,
}

/// When a gate before a VM is asked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Asked {
    /// Once, for all that wait in the pool and that the same gates bind.
    Pool,
    /// For each Machine that waits.
    Machine,
    /// For those at the head of the queue.
    Next,
    /// For those that the budgets let start, once their Nodes have been read.
    Node,
}

/// The refreshes that a gate applies to.
#[derive(Clone, Copy)]
pub enum Binds {
    All,
    /// Those whose Machine may have capacity to protect.
    Serving,
    /// Those whose Machine is not sick.
    Healthy,
    /// Those of `Healthy` that no health check has asked for: all but repairs.
    Planned,
    /// Those of `Serving` that no person has asked for: health checks and age.
    Automatic,
    /// Those of a health check, unless a person has asked too.
    Remediation,
    /// Those of `Serving` for which nobody has named the Machine: campaigns, whole pools and age.
    Routine,
}

impl Binds {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::All => "all",
            Self::Serving => "Machines that serve",
            Self::Healthy => "Machines that are not sick",
            Self::Planned => "all but repairs",
            Self::Automatic => "health checks and age",
            Self::Remediation => "health checks",
            Self::Routine => "campaigns, whole pools and age",
        }
    }
}

pub struct Gate {
    pub name: &'static str,
    /// What must hold, for users.
    pub rule: &'static str,
    pub binds: Binds,
    pub check: fn(&Candidate) -> Verdict,
}

/// What one gate says in a dry run.
#[derive(Debug, Serialize)]
pub struct Answer {
    pub gate: &'static str,
    /// Empty if it passes.
    pub objections: Vec<Note>,
    #[serde(skip)]
    pub is_about_the_node: bool,
}

impl<'a> Candidate<'a> {
    /// `None` if the Machine is gone.
    pub fn new(ctx: &'a Context<'a>, refreshes: &'a Refreshes<'a>, refresh: &'a Refresh<'a>) -> Option<Self> {
        Some(Self::of(ctx, refreshes, refresh, refresh.machine?))
    }

    pub fn of(ctx: &'a Context, refreshes: &'a Refreshes, refresh: &'a Refresh, machine: &'a Arc<Machine>) -> Self {
        let spare_has_failed = refresh.ledger.failures > 0 || refreshes.holder.is_some();
        let awaits_reboot = due_reboot(ctx, refresh, machine).is_some();
        // We never delete a control-plane Machine. One that serves nothing is handed back.
        let serves_nothing =
            ctx.serves_nothing(machine, spare_has_failed) && !machine.is_in_control_plane() && !awaits_reboot;
        let (strategy, view) = (ctx.started(machine.name()).map(|it| it.strategy), watch_list::of_drain(ctx, machine));
        Self {
            ctx,
            refreshes,
            refresh,
            machine,
            serves_nothing,
            awaits_reboot,
            strategy,
            needs_spare: true,
            spare: None,
            view,
        }
    }

    /// For the gates before the delete, with the spare that it has so far.
    pub fn with_spare(self, spare: Option<&'a Arc<Machine>>) -> Self {
        if self.serves_nothing {
            return Self { spare, ..self.without_spare() };
        }
        Self { spare, view: spare.and_then(|spare| watch_list::of_replacement(self.ctx, self.machine, spare)), ..self }
    }

    pub fn without_spare(self) -> Self {
        Self { needs_spare: false, view: watch_list::of_departure(self.ctx, self.machine), ..self }
    }

    /// The spare that has to take over.
    pub fn needed_spare(&self) -> Option<&'a Arc<Machine>> {
        self.spare.filter(|_| self.needs_spare)
    }

    pub fn is_healthy(&self) -> bool {
        !self.serves_nothing && !self.ctx.is_sick(self.machine)
    }

    pub fn is_planned(&self) -> bool {
        self.is_healthy() && self.refresh.ledger.trigger != Trigger::HealthCheck
    }

    pub fn node(&self) -> Option<NodeToDrain<'a>> {
        NodeToDrain::of(self.ctx, self.view?, self.machine)
    }

    /// `None` if a user has told us to skip the checks of the workloads.
    pub fn checked_node(&self) -> Option<NodeToDrain<'a>> {
        self.node().filter(|_| !self.machine.skips_checks)
    }

    pub fn needs_workload_checks(&self) -> bool {
        self.ctx.has_workload_access() && !self.machine.skips_checks && self.has_node()
    }

    pub fn has_node(&self) -> bool {
        self.machine.node.is_some() && self.machine.node_loss != Some(NodeLoss::Deleted)
    }

    /// Whether this is a `Surge`, whose claim on the pool keeps another such refresh waiting.
    pub fn claim_holds_up(&self, is_urgent: impl Fn(&Refresh) -> bool) -> bool {
        self.strategy == Some(Strategy::Surge)
            && self.refreshes.all.iter().any(|it| it.ledger.is_open() && is_urgent(it))
    }

    /// When the attempt's clock will have stood still for as long as its timeout. `None` unless it is stopped.
    pub fn stop_limit(&self) -> Option<Timestamp> {
        let started = self.ctx.started(self.machine.name())?;
        Some(self.ctx.deadline(started.target.clock.stopped_at?, started.timeout))
    }
}

impl Verdict {
    /// A wait during which an attempt's clock stops.
    pub fn wait(why: Note) -> Self {
        Self::timed(why, Timeout::Stopped)
    }

    pub fn wait_until(time: Option<Timestamp>, why: Note) -> Self {
        Self::Wait(Wait { why, timeout: Timeout::Stopped, until: time, findings: Vec::new(), work: None })
    }

    /// A wait that may last for hours. An attempt is not kept open for that long, with its spare and its pause, nor at
    /// all if a repair waits behind it. The same gate then holds the next one before it spends a VM.
    pub fn long_wait(
        candidate @ Candidate { ctx, machine, .. }: &Candidate,
        until: Option<Timestamp>,
        why: Note,
    ) -> Self {
        if ctx.started(machine.name()).is_none() || ctx.cannot_go_back(machine) {
            return Self::wait_until(until, why);
        }
        let limit = candidate.stop_limit();
        let is_repair = |it: &Refresh| it.machine.is_some_and(|it| ctx.is_sick(it) && !it.is_deleting());
        match candidate.claim_holds_up(is_repair) || limit.is_some_and(|time| time <= ctx.now) {
            true => Self::give_way(why),
            false => Self::wait_until(until.into_iter().chain(limit).min(), why),
        }
    }

    pub fn timed(why: Note, timeout: Timeout) -> Self {
        Self::Wait(Wait { why, timeout, until: None, findings: Vec::new(), work: None })
    }

    /// A wait for the first of these objects on the Node. With none, it passes.
    pub fn blocked_by(findings: Vec<Note>, counts: bool) -> Self {
        let Some(why) = findings.first().cloned() else { return Self::Pass };
        Self::Wait(Wait { why, timeout: Timeout::RollsBack { counts }, until: None, findings, work: None })
    }

    /// A rollback that does not use up an attempt.
    pub fn give_way(why: Note) -> Self {
        Self::Abort(Dropped { failed: false, why, spare: None })
    }

    /// A rollback that uses up an attempt.
    pub fn fail(why: Note) -> Self {
        Self::Abort(Dropped { failed: true, why, spare: None })
    }

    /// Fails the attempt because of this spare. That costs a VM, so a live read must confirm it first.
    pub fn reject_spare(ctx: &Context, spare: &Machine, why: Note) -> Self {
        if !ctx.workload_is_live() {
            return Self::Unknown(Need::LiveRead);
        }
        Self::Abort(Dropped { failed: true, why, spare: Some(spare.name().to_owned()) })
    }

    /// Has a wait end at this time too.
    pub fn until(self, until: Option<Timestamp>) -> Self {
        if let Self::Wait(wait) = self { Self::Wait(Wait { until, ..wait }) } else { self }
    }

    /// Has a wait ask for this work on the Machine's Node.
    pub fn asking(mut self, machine: &Machine, work: Work) -> Self {
        if let Self::Wait(wait) = &mut self {
            wait.work = Some((machine.name().to_owned(), work));
        }
        self
    }

    pub fn awaits_spare(&self) -> bool {
        matches!(self, Self::Wait(Wait { timeout: Timeout::Spare, .. }))
    }

    pub fn why(&self) -> Option<&Note> {
        match self {
            Self::Wait(Wait { why, .. }) | Self::Abort(Dropped { why, .. }) => Some(why),
            Self::Pass | Self::Unknown(_) => None,
        }
    }

    fn findings(&self) -> &[Note] {
        if let Self::Wait(wait) = self { &wait.findings } else { &[] }
    }
}

impl Gate {
    fn ask(&self, candidate: &Candidate) -> Option<Verdict> {
        let ledger = &candidate.refresh.ledger;
        let binds = match self.binds {
            Binds::All => true,
            Binds::Remediation => ledger.is_automatic() && ledger.trigger == Trigger::HealthCheck,
            _ if candidate.serves_nothing => false,
            Binds::Serving => true,
            Binds::Healthy => candidate.is_healthy(),
            Binds::Planned => candidate.is_planned(),
            Binds::Automatic => ledger.is_automatic(),
            Binds::Routine => ledger.is_routine(),
        };
        binds.then(|| (self.check)(candidate))
    }

    pub fn answer(&self, asked: Asked, candidate: &Candidate) -> Option<Answer> {
        let is_about_the_node = matches!(asked, Asked::Next | Asked::Node);
        let verdict = self.ask(candidate).filter(|_| !is_about_the_node || candidate.view.is_some())?;
        let objections = match verdict.findings() {
            [] => Vec::from_iter(verdict.why().cloned()),
            findings => findings.to_vec(),
        };
        Some(Answer { gate: self.name, objections, is_about_the_node })
    }
}

/// The first verdict that is no pass. If it is about an object on the Node, its message also says how many more are in
/// the way, and how to get past them all, if that would work.
pub fn first_objection<'a>(gates: impl Iterator<Item = &'a Gate>, candidate: &Candidate) -> Verdict {
    let mut objections = gates.filter_map(|gate| gate.ask(candidate)).filter(|it| !matches!(it, Verdict::Pass));
    let mut first = objections.next().unwrap_or(Verdict::Pass);
    if let Verdict::Wait(Wait { why, findings, .. }) = &mut first
        && !findings.is_empty()
    {
        let mut reasons = Vec::from_iter(findings.iter().map(|note| note.reason));
        objections.for_each(|later| reasons.extend(later.findings().iter().map(|note| note.reason)));
        // Whether a pod fits is known only if all Nodes happen to have been read.
        let more = reasons.iter().filter(|it| **it == why.reason || **it != Reason::PodDoesNotFit).count() - 1;
        if more > 0 {
            why.message +=
                &format!(" `kubectl refresh machine {} --dry-run` lists {more} more.", candidate.machine.name());
        }
        if !reasons.contains(&Reason::BudgetBlocksDrain) {
            why.message += &format!(" {}", how_to_skip_checks(candidate.machine));
        }
    }
    first
}
