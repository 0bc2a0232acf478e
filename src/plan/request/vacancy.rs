//! A Machine that was deleted with no spare. If a user has chosen that, its record stays open until the pool has a
//! replacement. Otherwise the pool has lost nothing by the delete.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::Refresh;
use crate::api::condition::whole_seconds;
use crate::api::ledger::{Ending, Ledger, Outcome};
use crate::api::quantity::show_duration;
use crate::api::reason::{Note, Reason};
use crate::api::strategy::StrategyChoice;
use crate::plan::input::Context;
use crate::view::{Machine, MachineRefresh};

pub fn deadline(ctx: &Context, ledger: &Ledger) -> Option<Timestamp> {
    let gone_at = ledger.vacancy.filter(|_| ledger.is_open())?.gone_at?;
    ctx.deadline_while_running(gone_at, ctx.provision_timeout())
}

/// For a Machine that is gone. `None` while the replacement may yet come.
pub fn outcome(ctx: &Context, refresh: &mut Refresh) -> Option<(Outcome, Note)> {
    let is_chosen = refresh.wanted_strategy(ctx) == StrategyChoice::DeleteFirst;
    let (name, vacancy) = (refresh.record.machine(), refresh.ledger.vacancy.as_mut()?);
    if let Some(new) = replacement(ctx, refresh.record, vacancy.since).map(|new| new.name()) {
        refresh.ledger.replacement = Some(new.to_owned());
        return Some((Outcome::Succeeded, Reason::Refreshed.note(format!("Machine {new} has replaced {name}."))));
    }
    if !is_chosen || ctx.pool_is_whole() || ctx.pool_is_deleting() || ctx.settings.releasing {
        let message = format!("Machine {name} is gone, and the rest is up to {}.", ctx.pool_name());
        return Some((Outcome::Succeeded, Reason::Refreshed.note(message)));
    }
    vacancy.gone_at.get_or_insert(whole_seconds(ctx.now));
    let message = format!(
        "Machine {name} is gone, but no replacement was ready within {}. See the newest Machine of {}.",
        show_duration(ctx.provision_timeout()),
        ctx.pool_name()
    );
    (deadline(ctx, &refresh.ledger)? <= ctx.now).then(|| (Outcome::Failed, Reason::ProvisionTimeout.note(message)))
}

/// A record that did not wait for the replacement still comes to name it.
pub fn name_late_replacement(ctx: &Context, Refresh { record, ledger, .. }: &mut Refresh) {
    if let Some(vacancy) = ledger.vacancy.filter(|_| !ledger.is_open() && lacks_replacement(ctx, ledger)) {
        ledger.replacement = replacement(ctx, record, vacancy.since).map(|new| new.name().to_owned());
    }
}

fn lacks_replacement(ctx: &Context, ledger: &Ledger) -> bool {
    let is_recent = |it: &Ending| it.outcome == Outcome::Succeeded && !ctx.is_over(it.at, ctx.provision_timeout());
    ledger.replacement.is_none() && ledger.ending.as_ref().is_none_or(is_recent)
}

/// A serving Machine that is new and is no other record's. Records that wait together take them in turn.
fn replacement<'a>(ctx: &Context<'a>, record: &MachineRefresh, since: Timestamp) -> Option<&'a Arc<Machine>> {
    let ledgers = || ctx.snapshot.records.values().filter_map(|it| Some((it.machine(), it.ledger.as_ref()?)));
    let taken: BTreeSet<&str> = ledgers().filter_map(|(_, ledger)| ledger.replacement.as_deref()).collect();
    let ahead = ledgers().filter(|(machine, ledger)| {
        let is_earlier = ledger.vacancy.is_some_and(|its| (its.since, *machine) < (since, record.machine()));
        is_earlier && lacks_replacement(ctx, ledger) && ctx.machine(machine).is_none()
    });
    let mut new: Vec<_> = (ctx.machines())
        .filter(|it| it.meta.created >= since && it.is_serving() && !ctx.is_spare(it) && !taken.contains(it.name()))
        .collect();
    new.sort_by_key(|machine| machine.meta.created);
    new.get(ahead.count()).copied()
}
