//! `tryFirst`: ask another provider's remediation, mostly a reboot, before a sick Machine is replaced.
//!
//! ```text
//! note the reboot ─▶ create the request ─▶ the check no longer asks ─────────▶ delete the request
//!                                       └─▶ it gives up, or the time runs out ─▶ the same, and join the queue
//! ```
//!
//! A remediator may give up by having the Machine's owner delete it, sooner than we could react. So the Machine has the
//! hook of [`super::guard`] from the first write, and its replacement still comes before its drain.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::{CACHED_WITHIN, Decision, Progress, Stage};
use crate::api::quantity::show_duration;
use crate::api::reason::{Note, Reason};
use crate::api::reboot::{Reboot, unusable, was_cut_short};
use crate::api::refresh::Trigger;
use crate::plan::gate::{self, Candidate};
use crate::plan::input::{Context, StepId, after};
use crate::plan::request::{Refresh, Refreshes, due_reboot, health_check_asks};
use crate::plan::write::{Step, StepKind};
use crate::text::relayed;
use crate::view::{Machine, ProviderRequest, Remediator};

/// The request is not watched, so it is read this often, in any pass of the first seconds.
const READ_EVERY: i64 = 10;
const READ_FOR: i64 = 2;
/// How long after `asking_at` the request may be created.
const TO_ASK: SignedDuration = SignedDuration::from_secs(5);
const RIGHTS: &str = "We need get on its templates, and get, create and delete on its requests: see the manual's page \
                      on health checks.";

struct Rebooting<'a> {
    ctx: &'a Context<'a>,
    machine: &'a Arc<Machine>,
    reboot: &'a Reboot,
    /// The open record that it was begun for.
    refresh: Option<&'a Refresh<'a>>,
    /// `None` without a live read.
    remediator: Option<&'a Result<Remediator, String>>,
}

pub fn begin(&Candidate { ctx, refresh, machine, .. }: &Candidate) -> Option<Step> {
    Some(Step::NoteReboot { machine: machine.clone(), reboot: Some(due_reboot(ctx, refresh, machine)?) })
}

pub fn advance(ctx: &Context, refreshes: &Refreshes, decision: &mut Decision) {
    for (machine, reboot) in ctx.machines().filter_map(|machine| Some((machine, machine.reboot.as_deref()?))) {
        let name = machine.name();
        let refresh = refreshes.open_for(name).filter(|it| it.ledger.requested <= reboot.since);
        let remediator = ctx.snapshot.remediators.get(name).filter(|_| ctx.is_live);
        let it = Rebooting { ctx, machine, reboot, refresh, remediator };
        let mut why = reboot.note(name);
        let step = match (&reboot.ending, it.ending()) {
            _ if ctx.cluster_is_paused() => None,
            (Some(_), _) => it.clear_away(decision),
            (None, Some(ending)) => Some(it.store(Reboot { ending: Some(ending), ..reboot.clone() })),
            (None, None) if reboot.is_asked => it.read_again(decision),
            (None, None) => {
                // It began from the cache, and the request is the write that does something.
                let verdict = refresh.map(|it| gate::before_a_reboot(&Candidate::of(ctx, refreshes, it, machine)));
                verdict.iter().for_each(|verdict| decision.follow_up(verdict));
                let objection = verdict.as_ref().and_then(|verdict| verdict.why());
                why = objection.cloned().unwrap_or(why);
                objection.is_none().then(|| it.ask(decision)).flatten()
            }
        };
        decision.steps.extend(step);
        decision.alarms.extend(it.deadline());
        if machine.is_rebooting() && ctx.target(name).is_none() {
            let why = if ctx.cluster_is_paused() { ctx.cluster_paused_note() } else { why };
            decision.progress.extend(refresh.map(|_| (name.to_owned(), Progress::new(Stage::Pending, why))));
            decision.out_of_queue.insert(name.to_owned());
        }
    }
}

impl Rebooting<'_> {
    fn store(&self, reboot: Reboot) -> Step {
        Step::NoteReboot { machine: self.machine.clone(), reboot: Some(reboot) }
    }

    fn deadline(&self) -> Option<Timestamp> {
        self.ctx.deadline_while_running(self.reboot.since, self.reboot.timeout)
    }

    fn request(&self) -> Option<&ProviderRequest> {
        if let Some(Ok(Remediator::Asked(request))) = self.remediator { Some(request) } else { None }
    }

    /// One of an earlier reboot may still be there. Someone else's does what ours would.
    fn is_current(&self, request: &ProviderRequest) -> bool {
        request.made_for.is_none_or(|since| since == self.reboot.since)
    }

    fn ending(&self) -> Option<Note> {
        let Self { ctx, machine, reboot: Reboot { kind, timeout, is_asked, .. }, refresh, .. } = *self;
        let (name, asks) = (machine.name(), refresh.map(|it| &it.ledger.asks));
        let failed = |what: &str| Some(Reason::RebootFailed.note(format!("{kind} {name} {what}.")));
        let is_named = |trigger: &Trigger| {
            matches!(trigger, Trigger::Direct | Trigger::MachineAnnotation | Trigger::DeploymentAnnotation)
        };
        let create = StepId { object: name.to_owned(), step: StepKind::AskRemediator.into() };
        match self.remediator {
            _ if machine.is_deleting() => failed("has not mended the Machine, which has been deleted"),
            _ if !health_check_asks(ctx, machine) && machine.skip_remediation.is_none() => {
                Some(Reason::Recovered.note(format!("The check no longer asks, after {kind} {name} was tried.")))
            }
            _ if refresh.is_none() || asks.is_some_and(|it| it.keys().any(is_named)) => {
                Some(Reason::Cancelled.note(format!("{kind} {name} is no longer waited for.")))
            }
            _ if machine.remediation_forced => failed("is no longer waited for: the Machine has remediate-machine"),
            _ if self.request().is_some_and(|it| it.has_given_up && self.is_current(it)) => failed("has given up"),
            _ if self.deadline().is_some_and(|time| time <= ctx.now) => {
                failed(&format!("has not mended the Machine within {}", show_duration(*timeout)))
            }
            Some(Err(why)) if !is_asked => Some(unusable(&format!(
                "The API server says: {} The {} must be in namespace {}. {RIGHTS}",
                relayed(why),
                self.reboot.template_kind(),
                machine.meta.namespace
            ))),
            _ => {
                let refusal = ctx.keeps_failing(&create).filter(|it| !is_asked && it.last >= self.reboot.since)?;
                Some(unusable(&format!("{} {RIGHTS}", refusal.message)))
            }
        }
    }

    fn ask(&self, decision: &mut Decision) -> Option<Step> {
        let Self { ctx, machine, reboot, .. } = *self;
        match self.remediator {
            Some(Ok(Remediator::Asked(request))) if self.is_current(request) => {
                Some(self.store(Reboot { is_asked: true, ..reboot.clone() }))
            }
            Some(Ok(Remediator::Idle(Some(template)))) => Some(match ctx.is_over(reboot.asking_at, TO_ASK) {
                true => self.store(Reboot { asking_at: ctx.now, ..reboot.clone() }),
                false => Step::AskRemediator { machine: machine.clone(), template: template.clone() },
            }),
            Some(_) => self.dismissal().or_else(|| self.read_again(decision)),
            None => {
                decision.reads.pool_live = true;
                None
            }
        }
    }

    fn read_again(&self, decision: &mut Decision) -> Option<Step> {
        let (now, into_turn) = (self.ctx.now, self.ctx.now.as_second().rem_euclid(READ_EVERY));
        if self.ctx.running_since().is_some() {
            decision.reads.pool_live |= into_turn < READ_FOR;
            decision.alarms.extend(Timestamp::from_second(now.as_second() - into_turn + READ_EVERY).ok());
        }
        None
    }

    fn dismissal(&self) -> Option<Step> {
        let request = self.request().filter(|it| it.made_for.is_some() && !it.meta.deleting)?;
        Some(Step::DismissRemediator { machine: self.machine.clone(), request: request.clone() })
    }

    /// The note goes last, and the hook with it. Until then the remediator may still have the Machine deleted.
    fn clear_away(&self, decision: &mut Decision) -> Option<Step> {
        let Self { ctx, machine, reboot, refresh, .. } = *self;
        // A create that we gave up on may still land.
        let landed_by = after(ctx.deadline(reboot.asking_at, TO_ASK), CACHED_WITHIN);
        decision.alarms.push(landed_by);
        if !reboot.is_dismissed {
            decision.reads.pool_live = true;
            if matches!(self.remediator, Some(Ok(Remediator::Unknown))) {
                return self.read_again(decision);
            }
            let is_done = self.remediator.is_some() && landed_by <= ctx.now;
            return self
                .dismissal()
                .or_else(|| is_done.then(|| self.store(Reboot { is_dismissed: true, ..reboot.clone() })));
        }
        let has_failed = !reboot.ending.as_ref().is_some_and(was_cut_short);
        let is_repair = has_failed && refresh.is_some_and(|it| it.ledger.asks.contains_key(&Trigger::HealthCheck));
        // A remediator works on for as long as its finalizer keeps the request.
        let may_give_up = health_check_asks(ctx, machine) && self.deadline().is_none_or(|time| time > ctx.now);
        let is_needed = is_repair || may_give_up || (machine.is_deleting() && machine.has_guard);
        (!is_needed || ctx.settings.releasing).then(|| Step::NoteReboot { machine: machine.clone(), reboot: None })
    }
}
