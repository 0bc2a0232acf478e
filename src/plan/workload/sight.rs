//! What a decision sees of the workload cluster, and what it asks to see next.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::chores;
use crate::api::policy::LocalVolumes;
use crate::api::reason::Note;
use crate::plan::scene::Scene;
use crate::view::Machine;
use crate::view::workload::{Focus, Workload};

/// How long a live read vouches for what follows it.
const LIVE_FOR: SignedDuration = SignedDuration::from_secs(2);
/// Of how many departing Nodes the pods are read. Each costs two watches, and a scale-down may delete hundreds.
const MAX_DEPARTING: usize = 32;

#[derive(Clone, Debug, Default)]
pub enum Access {
    /// `--workload-access=false`.
    #[default]
    Off,
    Lost(Note),
    /// Empty until a plan has asked for something.
    Open(Arc<Workload>),
}

/// What is to be watched until the next plan.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Errand {
    pub focus: Focus,
    /// Whether to read it live now.
    pub live: bool,
}

/// What the parts of the planner have asked for, during one decision.
#[derive(Default)]
pub struct Gaze {
    errand: RefCell<Errand>,
    is_waiting: Cell<bool>,
}

impl Gaze {
    /// Notes that the answer is a round trip away, which is not worth a status.
    pub(super) fn wait_a_moment(&self) {
        self.is_waiting.set(true);
    }

    pub(super) fn is_on_a_drain(&self) -> bool {
        !self.errand.borrow().focus.leaving.is_empty()
    }

    pub fn is_waiting(&self) -> bool {
        self.is_waiting.get()
    }
}

/// The view, once it has all that bears on the drain of this Machine. Asks for that.
pub fn of_drain<'a>(scene: &Scene<'a>, machine: &Machine) -> Option<&'a Workload> {
    let Some(node) = &machine.node else { return open(scene) };
    let discards_data = scene.rules.local_volumes == LocalVolumes::Discard;
    let focus = &mut scene.gaze.errand.borrow_mut().focus;
    focus.leaving.insert(node.clone(), machine.name().to_owned());
    focus.discards_data = discards_data;
    open(scene).filter(|view| view.focus.leaving.contains_key(node) && (discards_data || !view.focus.discards_data))
}

/// The view, once it has the pods of the Nodes that leave at the same time, in any pool. Asks for those.
pub fn of_departing<'a>(scene: &Scene<'a>) -> Option<&'a Workload> {
    let departing: BTreeSet<String> = scene.census().leaving.iter().take(MAX_DEPARTING).cloned().collect();
    let view = open(scene).filter(|view| view.focus.departing == departing);
    scene.gaze.errand.borrow_mut().focus.departing = departing;
    view
}

/// The view, once it has this Machine's Node and pods. Asks for those.
pub fn of_node<'a>(scene: &Scene<'a>, machine: &Machine) -> Option<&'a Workload> {
    let Some(node) = &machine.node else { return open(scene) };
    scene.gaze.errand.borrow_mut().focus.others.insert(node.clone());
    open(scene).filter(|view| view.focus.others.contains(node) || view.focus.leaving.contains_key(node))
}

pub fn of_attachments<'a>(scene: &Scene<'a>) -> Option<&'a Workload> {
    scene.gaze.errand.borrow_mut().focus.attachments = true;
    open(scene).filter(|view| view.focus.attachments)
}

/// Whether the view can tell the zones of the pool of this Machine. Asks for that.
pub fn knows_zones(scene: &Scene, view: &Workload, machine: &Machine) -> bool {
    let node = machine.node.as_ref().and_then(|name| view.node(name));
    let is_up_to_nodes = machine.zone.is_none() && node.is_some_and(|node| node.zone().is_some());
    scene.gaze.errand.borrow_mut().focus.zones |= is_up_to_nodes;
    !is_up_to_nodes || view.focus.zones
}

/// Whether the view was just read live. If not, the plan asks for that.
pub fn is_live(scene: &Scene) -> bool {
    let read_at = open(scene).and_then(|view| view.read_live_at);
    // The two clusters are read side by side. Were each read to expire during the other, nothing would ever follow.
    let is_recent = |read: &Timestamp| scene.now.duration_since(*read) <= LIVE_FOR;
    let as_of = scene.seen.read_live_at.filter(is_recent).and(scene.seen.live_read_began).unwrap_or(scene.now);
    let is_live = read_at.is_some_and(|read| as_of.duration_since(read) <= LIVE_FOR);
    scene.gaze.errand.borrow_mut().live |= !is_live;
    is_live
}

pub fn lost<'a>(scene: &Scene<'a>) -> Option<&'a Note> {
    match &scene.seen.workload {
        Access::Lost(why) => Some(why),
        _ => None,
    }
}

pub fn is_off(scene: &Scene) -> bool {
    matches!(scene.seen.workload, Access::Off)
}

fn open<'a>(scene: &Scene<'a>) -> Option<&'a Workload> {
    match &scene.seen.workload {
        Access::Open(view) => Some(view),
        _ => None,
    }
}

/// Empty if the pool has no business in its workload cluster.
pub fn errand(scene: &Scene) -> Option<Errand> {
    if is_off(scene) || scene.seen.cluster.as_ref().is_none_or(|cluster| cluster.meta.deleting) {
        return None;
    }
    chores::keep_in_sight(scene);
    Some(scene.gaze.errand.take()).filter(|errand| errand.focus != Focus::default())
}
