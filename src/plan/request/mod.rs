//! From requests to records: who wants which Machine refreshed, and what each record must remember.

mod asks;
mod dismissal;
mod ending;
mod health_check;
mod ledger;
mod pods;
mod pool_annotation;
mod refusal;
mod repairs;
mod vacancy;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

pub use self::asks::not_due;
pub use self::ending::{holds_pool, no_room_hint};
pub use self::health_check::{asks_for as health_check_asks, skip_remediation};
pub use self::pool_annotation::{PoolAnnotation, has_unread_names};
pub use self::refusal::{
    by_spec as spec_refusal, is_about_the_owner, of_new_record as refusal_of_new_record, template_refusal,
};
pub use self::repairs::{Slowdown, backoff, due_reboot, replaced_by};
use crate::api::condition::whole_seconds;
use crate::api::keys;
use crate::api::ledger::{Asks, Ledger};
use crate::api::reason::{Note, Reason};
use crate::api::refresh::{MachineRefreshSpec, Trigger};
use crate::api::request::Due;
use crate::api::strategy::StrategyChoice;
use crate::plan::input::{Context, Scope, after, oldest_baseline};
use crate::plan::write::Report;
use crate::text::relayed;
use crate::view::{Kind, Machine, MachineRefresh, Pool};

/// A MachineRefresh, and what its ledger should hold now.
pub struct Refresh<'a> {
    pub record: &'a Arc<MachineRefresh>,
    /// `None` if the Machine is gone, even if another has taken its name.
    pub machine: Option<&'a Arc<Machine>>,
    pub ledger: Ledger,
    /// Set if the refresh starts over or changes hands, with this spec.
    reopen: Option<MachineRefreshSpec>,
    /// The Machine's primary record, if that is another one. Only the primary is acted on.
    superseded_by: Option<&'a str>,
    wants_live_read: bool,
}

/// All requests for the Machines of one subject.
pub struct Refreshes<'a> {
    pub all: Vec<Refresh<'a>>,
    pub pool_annotation: PoolAnnotation<'a>,
    /// The record whose failure keeps the whole pool from starting anything.
    pub holder: Option<&'a str>,
    /// The record whose drain has done harm, which keeps the pool's planned refreshes from going on.
    pub harmful: Option<&'a str>,
    pub slowdown: Option<Slowdown>,
    /// Machines whose request stands and gets no record, and why. With no note, their condition must stay as it is.
    pub unrecorded: BTreeMap<&'a str, Option<Note>>,
    /// The writes that bring records and the PoolRefresh up to date.
    pub writes: Vec<Report>,
    /// Whether the cache suggests something that is stored only once a live read agrees.
    pub wants_live_read: bool,
}

impl<'a> Refreshes<'a> {
    pub fn review(ctx: &Context<'a>) -> Self {
        let (pool_annotation, write) = PoolAnnotation::read(ctx);
        let primaries = primary_records(ctx);
        let all: Vec<Refresh> = (ctx.snapshot.records.values().filter(|record| record.ledger_fault.is_none()))
            .map(|record| ledger::review(ctx, &pool_annotation, record, primaries[record.machine()]))
            .collect();
        let wants_live_read = write.is_some() || all.iter().any(|refresh| refresh.wants_live_read);
        let mut writes = Vec::from_iter(write.filter(|_| ctx.is_live));
        writes.extend(all.iter().filter_map(|refresh| refresh.write(ctx)));

        let mut unrecorded = BTreeMap::new();
        let mut fresh = Vec::new();
        for machine in ctx.machines().filter(|machine| !machine.may_be_draining()) {
            let name = machine.name();
            let mut dismissed = None;
            if let Some(primary) = primaries.get(name) {
                unrecorded.extend(unreadable(&ctx.snapshot.records[*primary]).map(|note| (name, Some(note))));
                dismissed = dismissal::beside_a_record(ctx, &pool_annotation, machine);
            } else if ctx.cannot_go_back(machine) && name_taken(ctx, machine).is_none() {
                // To delete its record has not cancelled it, and the gates need one.
                let trigger = if machine.is_guarded() { Trigger::GuardedDelete } else { Trigger::Direct };
                fresh.push((machine, ledger::open(ctx, machine, Asks::from([(trigger, String::new())]))));
            } else if !ctx.settings.releasing && !machine.is_deleting() {
                let asks = asks::standing(ctx, &pool_annotation, machine, &Asks::new());
                dismissed = dismissal::of(ctx, &pool_annotation, machine, &asks);
                if dismissed.is_some() {
                    // Until the annotation is stored, the earlier condition is the proof that there was a record.
                    unrecorded.insert(name, (dismissed == machine.dismissed).then(|| dismissal::note(machine)));
                } else if !asks.is_empty() {
                    let name_taken = name_taken(ctx, machine);
                    fresh.extend(name_taken.is_none().then(|| (machine, ledger::open(ctx, machine, asks))));
                    let why = name_taken.or_else(|| ctx.refusal(Kind::MachineRefresh, name));
                    unrecorded.extend(why.map(|note| (name, Some(note))));
                }
            }
            // In the middle of a move a record may be missing, but we have not seen that one deleted.
            let is_sure = !ctx.cluster_is_paused() || ctx.snapshot.deleted_records.contains_key(name);
            if dismissed != machine.dismissed && is_sure {
                writes.push(Report::Dismiss { machine: machine.clone(), requests: dismissed });
            }
        }
        // In the order of the queue, which starts to move before a large pool has all its records.
        fresh.sort_by_key(|(machine, (_, ledger))| (ledger.trigger, machine.meta.created));
        writes.extend(fresh.into_iter().map(|(machine, (spec, ledger))| Report::CreateRecord {
            namespace: machine.meta.namespace.clone(),
            spec,
            ledger,
        }));
        let find =
            |fits: &dyn Fn(&Ledger) -> bool| Some(all.iter().find(|it| fits(&it.ledger))?.record.meta.name.as_str());
        let harmful = find(&|it| it.has_done_harm() && (it.is_open() || holds_pool(ctx, it)));
        let holder = find(&|it| !it.has_done_harm() && holds_pool(ctx, it));
        let holder = holder.or_else(|| Some(&unreadable_failure(ctx)?.meta.name));
        let slowdown = repairs::slowdown(ctx, &all);
        Self { all, pool_annotation, holder, harmful, slowdown, unrecorded, writes, wants_live_read }
    }

    pub fn get(&self, record: &str) -> Option<&Refresh<'a>> {
        let index = self.all.binary_search_by_key(&record, |refresh| &refresh.record.meta.name);
        self.all.get(index.ok()?)
    }

    /// The Machines whose Nodes are to be cordoned while they wait.
    pub fn cordons(&self) -> BTreeSet<&'a str> {
        let asking =
            self.all.iter().filter(|it| it.ledger.is_open() && it.is_primary() && it.spec().cordon == Some(true));
        asking.filter_map(|refresh| Some(refresh.machine?.name())).collect()
    }

    /// The one that counts for this Machine, whether it is open or has ended.
    pub fn primary_for(&self, machine: &str) -> Option<&Refresh<'a>> {
        self.all.iter().find(|it| it.is_primary() && it.machine.is_some_and(|it| it.name() == machine))
    }

    pub fn open_for(&self, machine: &str) -> Option<&Refresh<'a>> {
        self.all
            .iter()
            .find(|refresh| refresh.ledger.is_open() && refresh.machine.is_some_and(|it| it.name() == machine))
    }

    /// When a time in an annotation comes, a Machine gets too old or its Node counts as dead, or a record
    /// stops waiting for a replacement, gets another attempt or expires.
    pub fn alarms(&self, ctx: &Context) -> Vec<Timestamp> {
        let pool = ctx.pool.filter(|_| matches!(self.pool_annotation, PoolAnnotation::NotDue(_)));
        let due = ctx.machines().map(|machine| machine.due).chain(pool.and_then(Pool::request).map(Due::of));
        let scheduled = due.filter_map(|due| if let Due::At(time) = due { Some(time) } else { None });
        let aged = ctx.machines().filter_map(|machine| Some(after(machine.meta.created, ctx.rules.max_machine_age?)));
        let of_record = |Refresh { ledger, machine, .. }: &Refresh| {
            let dead_at = machine.and_then(|machine| ctx.dead_at(machine));
            let protected_until =
                ledger.protected_since.map(|since| ctx.deadline(since, ctx.rules.protected_pods_timeout));
            [
                ledger.expiry(),
                vacancy::deadline(ctx, ledger),
                repairs::next_attempt_at(ctx, ledger),
                dead_at,
                protected_until,
            ]
        };
        scheduled.chain(aged).chain(self.all.iter().flat_map(of_record).flatten()).collect()
    }
}

/// A policy's strategy is for workers: none has a control plane give up an etcd member.
fn wanted_strategy(ctx: &Context, chosen: Option<StrategyChoice>) -> StrategyChoice {
    chosen.unwrap_or(if ctx.is_control_plane() { StrategyChoice::Auto } else { ctx.rules.strategy })
}

impl Refresh<'_> {
    pub fn is_primary(&self) -> bool {
        self.superseded_by.is_none()
    }

    pub fn wanted_strategy(&self, ctx: &Context) -> StrategyChoice {
        wanted_strategy(ctx, self.spec().strategy.filter(|_| !self.goes_on_without_its_campaign()))
    }

    /// Whether protected pods keep landing on its Node, so that it needs its spare and a cordon before they can all end.
    pub fn keeps_pods_off(&self, ctx: &Context) -> bool {
        let may_detach = matches!(self.wanted_strategy(ctx), StrategyChoice::Auto | StrategyChoice::Detach);
        self.ledger.protected_again && may_detach && ctx.can_make_spares() && !ctx.is_control_plane()
    }

    /// Whether the campaign that has written its spec is held or over, and another request keeps it going.
    fn goes_on_without_its_campaign(&self) -> bool {
        let Self { record, ledger, .. } = self;
        (record.is_withdrawn || record.gates.iter().any(|gate| gate.name == keys::CAMPAIGN_GATE))
            && ledger.asks.keys().any(|trigger| *trigger != Trigger::Campaign)
            && !ledger.asks.contains_key(&Trigger::Direct)
            && !ledger.has_deleted()
    }

    pub fn spec(&self) -> &MachineRefreshSpec {
        self.reopen.as_ref().unwrap_or(&self.record.spec)
    }

    /// Whether a health check asks, and the Machine's owner remediates it if we cannot. Such a refresh never fails.
    fn may_be_handed_back(&self, machine: &Machine) -> bool {
        self.ledger.asks.contains_key(&Trigger::HealthCheck) && machine.is_in_control_plane()
    }

    /// Whether the record holds what it should.
    pub fn is_written(&self) -> bool {
        self.record.ledger.as_ref() == Some(&self.ledger) && self.reopen.is_none()
    }

    /// The same, but for what the look at its Node has added. That look must not end for it.
    pub fn is_written_before_its_turn(&self) -> bool {
        let before = |stored: &Ledger| *stored == Ledger { protected_since: None, ..self.ledger.clone() };
        self.is_written() || (self.reopen.is_none() && self.record.ledger.as_ref().is_some_and(before))
    }

    /// Our cache may lack what the record of a Machine that has gone says of its replacement. A write shows that.
    pub fn may_be_stale(&self, ctx: &Context) -> bool {
        let is_refused = || ctx.refusal(Kind::MachineRefresh, &self.record.meta.name).is_some();
        self.machine.is_none() && self.record.is_open() && !self.is_written() && !is_refused()
    }

    /// Why the refresh is no longer wanted, if it is not.
    pub fn withdrawal(&self, ctx: &Context) -> Option<Note> {
        match &self.ledger.ending {
            Some(ending) => Some(ending.why.clone()),
            None => ending::withdrawal(ctx, self),
        }
    }

    /// Whether only the pool's annotation asks, and that has a new value, which may not mean this Machine.
    pub fn may_be_withdrawn(&self, pool_annotation: &PoolAnnotation) -> bool {
        let is_the_pools = |trigger: &Trigger| matches!(trigger, Trigger::DeploymentAnnotation | Trigger::WholePool);
        matches!(pool_annotation, PoolAnnotation::Unread) && self.ledger.asks.keys().all(is_the_pools)
    }

    /// Whether an attempt has failed, and the record has yet to store that.
    pub fn has_unstored_failure(&self) -> bool {
        self.record.ledger.as_ref().is_some_and(|stored| stored.failures < self.ledger.failures)
    }

    /// Whether a live read backs what the snapshot says. If not, the plan asks for one.
    fn confirm(&mut self, ctx: &Context) -> bool {
        self.wants_live_read = true;
        ctx.is_live
    }

    fn write(&self, ctx: &Context) -> Option<Report> {
        let record = self.record.clone();
        if !self.is_written() {
            return Some(Report::UpdateRecord { record, ledger: self.ledger.clone(), reopen: self.reopen.clone() });
        }
        let expired = self.ledger.expiry()? <= ctx.now;
        let name = record.machine();
        let is_needed = || match self.machine {
            Some(_) => {
                ledger::is_refused_repair(&self.ledger)
                    || (self.ledger.has_done_harm() && holds_pool(ctx, &self.ledger))
            }
            // The PoolRefresh has only names. Without the record, it would seem to mean the Machine that has this name now.
            None if ctx.machine(name).is_some()
                && ctx.snapshot.pool_refresh.as_ref().is_some_and(|it| it.spec.machines.contains(name)) =>
            {
                true
            }
            // Without the record, its replacement would pass for the spare of a Machine that was detached before it ended.
            None => oldest_baseline(ctx.machines())
                .zip(self.ledger.ending.as_ref())
                .is_some_and(|(then, ending)| self.ledger.replacement.is_some() && whole_seconds(then.at) <= ending.at),
        };
        (expired && !is_needed() && !record.meta.deleting && !ctx.cluster_is_paused())
            .then_some(Report::DeleteRecord { record })
    }
}

/// A record that a user creates names only its Machine. This ties it to that Machine's pool, whose
/// decisions cover it from then on.
pub fn hand_over_to_pool(ctx: &Context) -> Option<Vec<Report>> {
    let Scope::Machine(name) = &ctx.snapshot.subject.scope else { return None };
    let machine = ctx.machine(name).filter(|machine| machine.pool().is_some())?;
    let hand_over = |record: &Arc<MachineRefresh>| {
        let ledger = Ledger { binding: Some(ledger::binding(ctx, machine)), ..ledger::ledger_of(record) };
        Report::UpdateRecord { record: record.clone(), ledger, reopen: None }
    };
    Some(ctx.snapshot.records.values().filter(|record| record.ledger_fault.is_none()).map(hand_over).collect())
}

/// Such a record may say that its refresh is cancelled, so nothing is done for its Machine.
pub fn unreadable(record: &MachineRefresh) -> Option<Note> {
    Some(Reason::LedgerUnreadable.note(format!(
        "The annotation {} on MachineRefresh {} cannot be read: {} Run the release that wrote it, \
         or delete the record and ask again.",
        keys::LEDGER,
        record.meta.name,
        relayed(record.ledger_fault.as_ref()?),
    )))
}

fn unreadable_failure<'a>(ctx: &Context<'a>) -> Option<&'a Arc<MachineRefresh>> {
    ctx.snapshot.records.values().find(|record| record.may_hold_its_pool())
}

/// Each Machine's primary record: the one in the claim, else the oldest open one, else the last to end.
fn primary_records<'a>(ctx: &Context<'a>) -> BTreeMap<&'a str, &'a str> {
    let mut records: Vec<&Arc<MachineRefresh>> = ctx.snapshot.records.values().collect();
    records.sort_by_cached_key(|record| {
        let target = ctx.target(record.machine());
        let ending = record.ledger.as_ref().and_then(|ledger| ledger.ending.as_ref());
        (
            target.is_some_and(|target| target.record == record.meta.name),
            ending.is_none(),
            ending.map(|ending| (ending.why.reason != Reason::AlreadyRequested, ending.at)),
            std::cmp::Reverse(record.meta.created),
        )
    });
    records.into_iter().map(|record| (record.machine(), record.meta.name.as_str())).collect()
}

fn name_taken(ctx: &Context, machine: &Machine) -> Option<Note> {
    let name = machine.name();
    ctx.snapshot.names_taken.contains(name).then(|| {
        Reason::RecordNameTaken.note(format!("MachineRefresh {name} is about another Machine. Delete it to go on."))
    })
}
