//! The look before a VM is spent.
//!
//! Only the Machines that are about to start are inspected, and a few that were found blocked. The
//! other blocked ones keep what their record says until their turn to be looked at comes round.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::site::{Site, summed_up, way_past};
use super::{budgets, sight, volumes, zones};
use crate::api::reason::{Note, Reason};
use crate::api::refresh::Phase;
use crate::plan::cases::Case;
use crate::plan::scene::Scene;
use crate::view::Machine;

const BLOCKING: [Reason; 3] = [Reason::BudgetBlocksDrain, Reason::LocalVolume, Reason::VolumeStranded];
/// How many blocked Machines of a pool are watched at a time.
const WATCHED: usize = 8;
const TURN_SECONDS: i64 = 30;

/// The blocked Machines that are watched now.
pub struct Lookout<'a>(BTreeSet<&'a str>);

impl<'a> Lookout<'a> {
    pub fn over(scene: &Scene, waiting: impl Iterator<Item = &'a Case<'a>>) -> Self {
        let blocked: Vec<&str> = waiting.filter(|c| last_blocker(c).is_some()).map(|c| c.record.machine()).collect();
        let (turns, turn) = (blocked.len().div_ceil(WATCHED), scene.now.as_second() / TURN_SECONDS);
        if turns > 1 {
            scene.has_come(Timestamp::from_second((turn + 1) * TURN_SECONDS).unwrap_or(scene.now));
        }
        let watched = blocked.chunks(WATCHED).nth(usize::try_from(turn).unwrap_or_default() % turns.max(1));
        Self(watched.into_iter().flatten().copied().collect())
    }

    /// What is known to be in a Machine's way, without a look at any Node that is not watched already.
    pub fn obstacle(&self, scene: &Scene, case: &Case, machine: &Machine, is_next: bool) -> Option<Note> {
        if sight::is_off(scene) || machine.skips_checks || machine.node.is_none() {
            return None;
        }
        if let Some(known) = last_blocker(case) {
            let view = self.0.contains(machine.name()).then(|| sight::of_drain(scene, machine)).flatten();
            return view.map_or(Some(known), |view| blocker(&Site::of(scene, view, machine)?));
        }
        let why = sight::lost(scene).filter(|_| is_next)?;
        // One Node is enough to learn that access is back.
        if !scene.gaze.is_on_a_drain() {
            sight::of_drain(scene, machine);
        }
        Some(without_access(why, machine))
    }
}

fn last_blocker(case: &Case) -> Option<Note> {
    let status = Some(&case.record.status).filter(|status| status.phase == Some(Phase::Pending))?;
    let reason = BLOCKING.into_iter().find(|reason| status.waiting_on.as_deref() == Some(reason.as_str()))?;
    Some(reason.note(status.message.clone()?))
}

pub enum Entry {
    Clear,
    Blocked(Note),
    /// Its Node is being read.
    Unknown,
}

/// For a Machine that nothing else keeps from starting.
pub fn inspect(scene: &Scene, machine: &Machine) -> Entry {
    if sight::is_off(scene) || machine.skips_checks || machine.node.is_none() {
        return Entry::Clear;
    }
    let Some(view) = sight::of_drain(scene, machine) else {
        scene.gaze.wait_a_moment();
        return Entry::Unknown;
    };
    Site::of(scene, view, machine).and_then(|site| blocker(&site)).map_or(Entry::Clear, Entry::Blocked)
}

fn blocker(site: &Site) -> Option<Note> {
    summed_up(&blockers(site), site.machine)
}

/// What no new Machine would cure.
pub(super) fn blockers(site: &Site) -> Vec<Note> {
    let mut notes = volumes::local(site);
    notes.extend(budgets::blockers(site));
    if zones::is_pinned_elsewhere(site) {
        notes.extend(volumes::stranded(site).iter().map(|volume| volume.blocker(site)));
    }
    notes
}

pub(super) fn without_access(why: &Note, machine: &Machine) -> Note {
    why.reason.note(format!("{} {}", why.message, way_past(machine)))
}
