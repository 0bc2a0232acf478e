//! What a refresh means for the pods, and what is done about it.
//!
//! - [`admission`]: the look before a VM is spent.
//! - [`clearance`]: the look before the point of no return.
//! - [`site`], [`budgets`], [`volumes`], [`sole_replicas`], [`new_node`], [`zones`]: what those looks see.
//! - [`fence`]: dead Nodes.
//! - [`chores`]: our marks in the workload cluster, made and undone.
//! - [`safety`]: what the record says of it all.

pub mod admission;
mod budgets;
pub mod chores;
pub mod clearance;
pub mod fence;
mod new_node;
pub mod safety;
mod sight;
mod site;
mod sole_replicas;
mod volumes;
mod zones;

use jiff::Timestamp;

pub use self::sight::{Access, Errand, Gaze, errand};
use self::site::Site;
use super::scene::Scene;
use super::{Settings, Snapshot};
use crate::api::reason::Note;
use crate::view::Meta;

/// Every budget, volume and sole replica in the way of a Machine, blockers first; or why that is not known.
pub fn findings(snapshot: &Snapshot, settings: &Settings, now: Timestamp, machine: &str) -> Vec<Note> {
    let scene = Scene::new(snapshot, settings, now);
    let Some(machine) = scene.machine(machine) else { return Vec::new() };
    match &snapshot.workload {
        Access::Off => vec![safety::left_out()],
        Access::Lost(why) => vec![why.clone()],
        Access::Open(view) => Site::of(&scene, view, machine).map_or_else(Vec::new, |site| {
            let mut notes = admission::blockers(&site);
            if notes.is_empty() {
                notes.extend(volumes::stranded(&site).iter().map(|volume| volume.needs_the_spare(&site)));
            }
            notes.extend(budgets::warnings(&site));
            notes.extend(sole_replicas::all(&site).iter().map(|sole| sole.forecast(&site)));
            notes.extend(fence::is_due(&site).then(|| fence::announcement(&site)));
            notes.extend(fence::refusal(&site));
            notes
        }),
    }
}

/// `namespace/name`.
fn full_name(meta: &Meta) -> String {
    format!("{}/{}", meta.namespace, meta.name)
}
