//! The look before the point of no return.

use super::new_node::Lack;
use super::site::{Site, summed_up};
use super::{admission, budgets, fence, new_node, sight, sole_replicas, volumes, zones};
use crate::api::marks::SetBy;
use crate::api::reason::{Note, Reason};
use crate::plan::Drain;
use crate::plan::scene::Scene;
use crate::view::workload::Workload;
use crate::view::{Kind, Machine};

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
    // A move leaves the status behind. Until Cluster API has found the Node again, nothing on it can be checked.
    let was_moved = scene.claim.zip(scene.deployment).is_some_and(|(claim, pool)| claim.pool_uid != pool.meta.uid);
    if was_moved && machine.node.is_none() && spare.is_serving() {
        return Clearance::Blocked { why: preparing(machine), counts: false };
    }
    let clearance = match complete_view(scene, machine, spare) {
        Some(view) => judge(scene, view, machine, spare),
        None if spare.is_serving() => return look_again(scene, machine),
        None => return by_the_spare_alone,
    };
    match clearance {
        Clearance::Go(_) | Clearance::Misplaced(_) if !sight::is_live(scene) => look_again(scene, machine),
        settled => settled,
    }
}

/// Asks for all that is missing at once, so that it takes one round of reads.
fn complete_view<'a>(scene: &Scene<'a>, machine: &Machine, spare: &Machine) -> Option<&'a Workload> {
    let mut parts = vec![sight::of_departing(scene), sight::of_node(scene, spare)];
    parts.extend(new_node::peers(scene, machine, spare).iter().map(|peer| sight::of_node(scene, peer)));
    let view = sight::of_drain(scene, machine).filter(|view| sight::knows_zones(scene, view, machine));
    view.filter(|_| parts.iter().all(Option::is_some))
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

/// Our own writes take a moment, also when the deadline passed while we were down. Only a refusal can last.
fn own_work(why: Note, is_refused: bool) -> Clearance {
    if is_refused { Clearance::Blocked { why, counts: true } } else { Clearance::Busy(why) }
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
        let (name, node) = (spare.name(), spare.node.as_deref().unwrap_or_default());
        let note = |lack| Reason::NewNodeNotReady.note(format!("The new Machine {name} has Node {node}, {lack}."));
        match new_node::lack(scene, view, machine, spare).filter(|_| !machine.skips_checks) {
            Some(Lack::Own(lack)) => return Clearance::SpareUnready(Some(note(lack))),
            Some(Lack::Shared(lack)) => return Clearance::Busy(note(lack)),
            None => {}
        }
    }
    if let Some(site) = checked {
        if let Some(why) = summed_up(&admission::blockers(site), machine) {
            // A budget makes room only after the new pods are ready, and may turn out to need more than those.
            let has_moved = site.node.moving_since.is_some();
            if has_moved && why.reason == Reason::BudgetBlocksDrain && !sole_replicas::is_out_of_time(site) {
                return Clearance::Busy(Reason::MovingPods.note(why.message));
            }
            // Once the spare is gone its pod has no Node, and the look before the next VM finds nothing.
            let goes_with_spare = spare.node.as_ref().is_some_and(|node| budgets::is_used_up_on(site, node));
            return Clearance::Blocked { why, counts: has_moved || goes_with_spare };
        }
        if let Some(why) = summed_up(&Vec::from_iter(stranded.iter().map(|volume| volume.blocker(site))), machine) {
            return Clearance::Blocked { why, counts: true };
        }
    }
    if let Some(site) = &site {
        let is_refused = scene.is_refused(Kind::Machine, machine.name());
        if let Some(note) = sole_replicas::waiting(site, &sole_replicas::all(site)) {
            // The moves have a limit of their own only from the cordon on.
            return own_work(note, site.node.moving_since.is_none() && (is_refused || view.setback.is_some()));
        }
        if fence::is_in_prospect(site) && !fence::is_prepared(site) {
            return own_work(preparing(machine), is_refused);
        }
    }
    let spares_node = spare.node.as_ref().and_then(|name| view.node(name));
    if spares_node.is_some_and(|node| !node.has_scale_down_mark) && view.setback.is_none() {
        if !spare.node_marked {
            return own_work(preparing(machine), scene.is_refused(Kind::Machine, spare.name()));
        }
        scene.gaze.wait_a_moment();
        return Clearance::Busy(preparing(machine));
    }
    Clearance::Go(if is_fenced && machine.skips_drain != SetBy::Others { Drain::Skipped } else { Drain::Usual })
}
