//! Our marks in a workload cluster: each is made while it is wanted, and undone when it is not.
//!
//! A Machine is marked before its Node or any pod on it, and unmarked after a live read finds them
//! clean. So the management cluster alone says where to look, with no record and after any crash.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::site::Site;
use super::{fence, sight, sole_replicas};
use crate::api::ledger::Ledger;
use crate::api::marks::Retirement;
use crate::api::reason::Reason;
use crate::plan::cases::Docket;
use crate::plan::progress::Course;
use crate::plan::scene::Scene;
use crate::plan::{Drain, Report};
use crate::view::Machine;
use crate::view::workload::{App, Attachment, Node, Pod, Workload};

/// A write for the sake of the workloads. All but the first kind go to the workload cluster.
#[derive(Clone, Debug)]
pub enum Chore {
    Machine(Arc<Machine>, MachineMark),
    Node(Arc<Node>, NodeMark),
    /// Takes `pod-template-hash` off, so that the ReplicaSet makes another while this one serves.
    Detach(Arc<Pod>),
    /// Puts it back, so that the ReplicaSet adopts the pod and trims itself.
    Reattach(Arc<Pod>),
    /// Deletes a detached pod whose Deployment is gone.
    Discard(Arc<Pod>),
    Restart {
        app: Arc<App>,
        at: String,
    },
    /// Deletes a pod without waiting for its kubelet.
    ForceOut(Arc<Pod>),
    Free(Arc<Attachment>),
}

#[derive(Clone, Copy, Debug)]
pub enum MachineMark {
    NodeMarked(bool),
    Fence(bool),
    Drain(Drain),
}

#[derive(Clone, Copy, Debug)]
pub enum NodeMark {
    /// Keeps cluster-autoscaler from removing a new Node that is still empty.
    Shield(bool),
    /// Cordons it, unless someone else has, and notes when.
    StartMoving(Timestamp),
    StopMoving,
    Fence(bool),
    OutOfService(Timestamp),
}

/// What a live Machine's Node should have now.
#[derive(Default, PartialEq)]
struct Wanted<'a> {
    shield: bool,
    /// Whether the pool is claimed for it, so that what was begun stays.
    leaving: bool,
    /// Set while the drain waits for new pods.
    moving: Option<&'a Ledger>,
}

/// Asks for every Node that has, or is about to get, something of ours.
pub(super) fn keep_in_sight(scene: &Scene) {
    for machine in scene.machines() {
        if is_target(scene, machine) && machine.is_alive() {
            sight::of_departing(scene);
        }
        let is_replaced = matches!(machine.retirement, Some(Retirement::ReplacedBy(_)));
        if is_target(scene, machine) || is_replaced || machine.is_fenced() {
            sight::of_drain(scene, machine);
        } else if machine.node_marked && machine.is_alive() {
            sight::of_node(scene, machine);
        }
    }
}

fn is_target(scene: &Scene, machine: &Machine) -> bool {
    scene.claim.and_then(|claim| claim.target(machine.name())).is_some_and(|target| target.dropped.is_none())
}

pub fn all(scene: &Scene, docket: &Docket, course: &Course) -> Vec<Report> {
    if scene.is_frozen() {
        return Vec::new();
    }
    let heirs: BTreeSet<&str> = (scene.machines())
        .filter_map(|machine| match &machine.retirement {
            Some(Retirement::ReplacedBy(heir)) => Some(heir.as_str()),
            _ => None,
        })
        .collect();
    let ledger_of = |machine: &Machine| {
        let mut open = docket.cases.iter().filter(|case| case.ledger.is_open() && case.machine.is_some());
        open.find(|case| case.record.machine() == machine.name()).map(|case| &case.ledger)
    };
    let of_machine = |machine: &Arc<Machine>| {
        if !machine.is_alive() {
            return of_deleting(scene, machine, !sight::is_off(scene) && ledger_of(machine).is_some());
        }
        if scene.settings.releasing || sight::is_off(scene) {
            return of_alive(scene, machine, &Wanted::default());
        }
        let is_spare = scene.deployment.is_some_and(|pool| pool.has_spare(machine.name())) && !machine.is_marked();
        let is_moving = course.progress.get(machine.name()).is_some_and(|p| p.note.reason == Reason::MovingPods);
        let wanted = Wanted {
            shield: is_spare || heirs.contains(machine.name()),
            leaving: is_target(scene, machine),
            moving: is_moving.then(|| ledger_of(machine)).flatten(),
        };
        of_alive(scene, machine, &wanted)
    };
    scene.machines().flat_map(of_machine).map(Report::Workload).collect()
}

/// What is on its Node goes with the Node.
fn of_deleting(scene: &Scene, machine: &Arc<Machine>, is_flagged: bool) -> Vec<Chore> {
    if machine.node_marked && scene.settings.releasing {
        return vec![Chore::Machine(machine.clone(), MachineMark::NodeMarked(false))];
    }
    fence::chores(scene, machine, is_flagged)
}

fn of_alive(scene: &Scene, machine: &Arc<Machine>, wanted: &Wanted) -> Vec<Chore> {
    let mark = |mark| vec![Chore::Machine(machine.clone(), mark)];
    if *wanted == Wanted::default() && !machine.node_marked && !machine.is_fenced() {
        return Vec::new();
    }
    if sight::is_off(scene) {
        // The note that there is something to undo stays, for a controller that can.
        return match machine.is_fenced() {
            true => mark(MachineMark::Fence(false)),
            false if scene.settings.releasing => mark(MachineMark::NodeMarked(false)),
            false => Vec::new(),
        };
    }
    if (wanted.shield || wanted.moving.is_some()) && !machine.node_marked && machine.node.is_some() {
        return mark(MachineMark::NodeMarked(true));
    }
    let view = if wanted.leaving { sight::of_drain(scene, machine) } else { sight::of_node(scene, machine) };
    let Some(view) = view else { return Vec::new() };
    let site = Site::of(scene, view, machine);
    let to_fence = wanted.leaving && site.as_ref().is_some_and(fence::is_in_prospect);
    if to_fence && !machine.is_fenced() {
        return mark(MachineMark::Fence(true));
    }

    let mut chores = site.map(|site| on_node(&site, wanted, to_fence)).unwrap_or_default();
    if !wanted.leaving {
        chores.extend(strays(view, machine));
    }
    // A marked Machine has had a Node. If it names none, a move has wiped its status, and the Node is still to be seen.
    let is_clean =
        || chores.is_empty() && if machine.node.is_some() { sight::is_live(scene) } else { scene.settings.releasing };
    if machine.is_fenced() && !to_fence && is_clean() {
        mark(MachineMark::Fence(false))
    } else if machine.node_marked && *wanted == Wanted::default() && is_clean() {
        mark(MachineMark::NodeMarked(false))
    } else {
        chores
    }
}

/// One write to the Node at a time, and pods only once the cordon is there.
fn on_node(site: &Site, wanted: &Wanted, to_fence: bool) -> Vec<Chore> {
    let node = site.node;
    let mark = match (node.moving_since, wanted.moving) {
        _ if wanted.shield && !node.has_scale_down_mark => NodeMark::Shield(true),
        _ if !wanted.shield && node.shielded => NodeMark::Shield(false),
        _ if to_fence != node.is_fenced() && !(to_fence && node.meta.deleting) => NodeMark::Fence(to_fence),
        (Some(_), _) if !wanted.leaving => NodeMark::StopMoving,
        (None, Some(_)) => NodeMark::StartMoving(site.scene.now),
        (Some(_), Some(ledger)) => {
            return sole_replicas::all(site).iter().flat_map(|sole| sole.chores(site, ledger)).collect();
        }
        _ => return Vec::new(),
    };
    vec![Chore::Node(node.clone(), mark)]
}

fn strays(view: &Workload, machine: &Machine) -> Vec<Chore> {
    let pods = machine.node.iter().flat_map(|node| view.pods_on(node));
    let undo = |pod: &Arc<Pod>| match view.app_of(pod) {
        Some(_) => Chore::Reattach(pod.clone()),
        None => Chore::Discard(pod.clone()),
    };
    pods.filter(|pod| pod.is_detached() && !pod.meta.deleting).map(undo).collect()
}
