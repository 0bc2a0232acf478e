//! Deleting a record cancels it, so a request that still stands must not bring it back.
//!
//! The Machine's condition remembers. It is posted only once there is a record, and after that its
//! message has a digest of each request that is dismissed.

use super::{PoolRequest, asks};
use crate::api::ledger::Asks;
use crate::api::reason::{Note, Reason};
use crate::api::refresh::Trigger;
use crate::plan::scene::Scene;
use crate::text::digest;
use crate::view::Machine;

/// For a Machine that has no record. Empty if nothing is dismissed, or if one of `asks` is new.
pub fn of(scene: &Scene, pool_request: &PoolRequest, machine: &Machine, asks: &Asks) -> Option<Note> {
    let posted = machine.posted.as_ref().map(|posted| &posted.condition);
    let had_record = scene.claim.is_some_and(|claim| claim.target(machine.name()).is_some())
        || posted.is_some_and(|posted| {
            ![Reason::Dismissed, Reason::RecordNameTaken].map(Reason::as_str).contains(&posted.reason.as_str())
        });
    let mentioned = posted.filter(|posted| posted.reason == Reason::Dismissed.as_str()).map(|posted| &posted.message);
    if !had_record && mentioned.is_none() {
        return None;
    }
    let is_mentioned = |asks: &Asks| mentioned.is_some_and(|message| message.contains(&format!(" {}", tag(asks))));

    let mut dismissed = asks::possible(scene, pool_request, machine);
    // A stored message may have one digest for all of them.
    if !had_record && !is_mentioned(&dismissed) {
        let is_among_asks = |trigger: &Trigger| asks.contains_key(trigger) && is_mentioned(asks);
        dismissed.retain(|trigger, id| is_among_asks(trigger) || is_mentioned(&Asks::from([(*trigger, id.clone())])));
    }
    if dismissed.is_empty() || asks.keys().any(|trigger| !dismissed.contains_key(trigger)) {
        return None;
    }
    let tags: Vec<String> = dismissed.into_iter().map(|ask| tag(&Asks::from([ask]))).collect();
    Some(Reason::Dismissed.note(format!(
        "The MachineRefresh for request {} is gone. To refresh after all: kubectl refresh machine {}",
        tags.join(" and "),
        machine.name(),
    )))
}

fn tag(asks: &Asks) -> String {
    format!("{:.6}", digest(&format!("{asks:?}")))
}
