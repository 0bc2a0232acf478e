//! The look before the point of no return.

use super::site::{Site, summed_up};
use super::{admission, arrival, fence, sight, sole, volumes, zones};
use crate::api::marks::SetBy;
use crate::api::reason::{Note, Reason};
use crate::plan::Drain;
use crate::plan::scene::Scene;
use crate::view::Machine;
use crate::view::workload::Workload;

pub enum Clearance {
    Go(Drain),
    /// The spare cannot take over yet. With a note, Cluster API thinks that it can.
    SpareUnready(Option<Note>),
    /// We are at work, for a time that has a limit of its own.
    Busy(Note),
    /// At the deadline the attempt is rolled back. It counts unless the look before the next VM
    /// will find the same, or one VM after another would be spent on it.
    Blocked {
        why: Note,
        counts: bool,
    },
    /// The spare is of no use.
    Misplaced(Note),
}

pub fn of(scene: &Scene, machine: &Machine, spare: &Machine) -> Clearance {
    let by_the_spare_alone =
        if spare.is_serving() { Clearance::Go(Drain::Usual) } else { Clearance::SpareUnready(None) };
    let lost = sight::lost(scene);
    if sight::is_off(scene) || (lost.is_some() && (machine.skips_checks || !spare.is_serving())) {
        return by_the_spare_alone;
    }
    if let Some(why) = lost {
        return Clearance::Blocked { why: admission::without_access(why, machine), counts: machine.node.is_none() };
    }
    let view = sight::of_drain(scene, machine).filter(|view| sight::knows_zones(scene, view, machine));
    let clearance = match view.zip(sight::of_node(scene, spare)) {
        Some((view, _)) => judge(scene, view, machine, spare),
        None if spare.is_serving() => return look_again(scene, machine),
        None => return by_the_spare_alone,
    };
    match clearance {
        Clearance::Go(_) | Clearance::Misplaced(_) if !sight::is_live(scene) => look_again(scene, machine),
        settled => settled,
    }
}

/// The pool is read live at the same time, so the two reads cost one round trip.
fn look_again(scene: &Scene, machine: &Machine) -> Clearance {
    sight::is_live(scene);
    scene.is_confirmed();
    scene.gaze.wait_a_moment();
    Clearance::Busy(preparing(machine))
}

fn preparing(machine: &Machine) -> Note {
    Reason::PreparingDrain.note(format!("Getting ready to delete Machine {}.", machine.name()))
}

fn judge(scene: &Scene, view: &Workload, machine: &Machine, spare: &Machine) -> Clearance {
    let site = Site::of(scene, view, machine);
    let checked = site.as_ref().filter(|_| !machine.skips_checks);
    if let Some(why) = checked.and_then(|site| zones::misplaced(site, spare)) {
        return Clearance::Misplaced(why);
    }
    let stranded = checked.map(volumes::stranded).unwrap_or_default();

    // A dead Node serves nothing, so it waits for the spare only if a pod has nowhere else to go.
    let is_fenced = site.as_ref().is_some_and(fence::is_due);
    if !is_fenced || !stranded.is_empty() {
        if !spare.is_serving() {
            return Clearance::SpareUnready(None);
        }
        if let Some(lack) = arrival::lack(view, machine, spare).filter(|_| !machine.skips_checks) {
            let (name, node) = (spare.name(), spare.node.as_deref().unwrap_or_default());
            let message = format!("The new Machine {name} has Node {node}, {lack}.");
            return Clearance::SpareUnready(Some(Reason::NewNodeNotReady.note(message)));
        }
    }
    if let Some(site) = checked {
        if let Some(why) = summed_up(&admission::blockers(site), machine) {
            // A budget makes room only after the new pods are ready, and may turn out to need more than those.
            let has_moved = site.node.moving_since.is_some();
            if has_moved && why.reason == Reason::BudgetBlocksDrain && !sole::is_out_of_time(site) {
                return Clearance::Busy(Reason::MovingPods.note(why.message));
            }
            return Clearance::Blocked { why, counts: has_moved };
        }
        if let Some(why) = summed_up(&Vec::from_iter(stranded.iter().map(|volume| volume.blocker(site))), machine) {
            return Clearance::Blocked { why, counts: true };
        }
    }
    if let Some(site) = &site {
        if let Some(note) = sole::waiting(site, &sole::all(site)) {
            // The moves have a limit of their own only from the cordon on.
            let cannot_cordon = site.node.moving_since.is_none() && view.setback.is_some();
            return if cannot_cordon { Clearance::Blocked { why: note, counts: true } } else { Clearance::Busy(note) };
        }
        if fence::is_in_prospect(site) && !fence::is_prepared(site) {
            return Clearance::Blocked { why: preparing(machine), counts: true };
        }
    }
    let new_node = spare.node.as_ref().and_then(|name| view.node(name));
    if new_node.is_some_and(|node| !node.has_scale_down_mark) && view.setback.is_none() {
        if !spare.node_marked {
            return Clearance::Blocked { why: preparing(machine), counts: true };
        }
        scene.gaze.wait_a_moment();
        return Clearance::Busy(preparing(machine));
    }
    Clearance::Go(if is_fenced && machine.skips_drain != SetBy::Others { Drain::Skipped } else { Drain::Usual })
}
