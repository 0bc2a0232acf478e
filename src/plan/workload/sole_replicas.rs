//! Deployments whose ready pods are all on the Node, or on Nodes that leave with it, so that the drain would be an outage.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::SignedDuration;

use super::chores::Chore;
use super::full_name;
use super::site::Site;
use crate::api::condition::whole_seconds;
use crate::api::keys;
use crate::api::ledger::Ledger;
use crate::api::policy::SoleReplicas;
use crate::api::quantity::show_duration;
use crate::api::reason::{Note, Reason};
use crate::text::{digest, listed, quoted};
use crate::view::workload::{App, Node, Pod};

pub struct Sole<'a> {
    app: &'a Arc<App>,
    /// Its pods on the Node.
    pods: Vec<&'a Arc<Pod>>,
    /// How new pods are started first, or why they are not.
    way: Result<Way, String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Surge,
    Restart,
}

/// Those that the drain would take down now. One that has been moved is no longer among them.
pub fn all<'a>(site: &Site<'a>) -> Vec<Sole<'a>> {
    let mut by_app: BTreeMap<_, (_, Vec<_>)> = BTreeMap::new();
    for (app, pod) in site.evicted().filter_map(|pod| Some((site.view.app_of(pod)?, pod))) {
        by_app.entry((&app.meta.namespace, &app.meta.name)).or_insert((app, Vec::new())).1.push(pod);
    }
    let exposed = by_app.into_values().filter(|(app, pods)| is_exposed(site, app, pods));
    exposed.map(|(app, pods)| Sole { way: way(site, app, &pods), app, pods }).collect()
}

fn is_exposed(site: &Site, app: &App, here: &[&Arc<Pod>]) -> bool {
    let ready_here = here.iter().filter(|pod| pod.ready.is_true()).count();
    if ready_here == 0 || site.node.unreachable_since.is_some() {
        return false;
    }
    let is_surging = here.iter().any(|pod| pod.is_detached());
    if !is_surging && !site.view.may_depart_whole(app, site.node.name()) {
        return ready_here >= app.ready;
    }
    // The Deployment's status counts pods that are about to go, so count the pods themselves.
    let is_available = |pod: &&Arc<Pod>| {
        pod.node != site.node.name()
            && !site.view.focus.departing.contains(&pod.node)
            && !pod.is_detached()
            && (app.min_ready.is_zero() || site.scene.has_passed(app.min_ready, pod.ready.since))
    };
    let needed = if is_surging { ready_here } else { 1 };
    ready_pods(site, app).filter(is_available).count() < needed.min(app.replicas)
}

/// Those that have been read, on any Node.
fn ready_pods<'a>(site: &Site<'a>, app: &App) -> impl Iterator<Item = &'a Arc<Pod>> {
    let is_member = |pod: &Pod| site.view.app_of(pod).is_some_and(|owner| owner.meta == app.meta);
    site.view.pods.all().filter(move |pod| pod.is_active() && pod.ready.is_true() && is_member(pod))
}

fn way(site: &Site, app: &App, pods: &[&Arc<Pod>]) -> Result<Way, String> {
    let key = keys::SOLE_REPLICAS;
    let way = match (app.wish.as_ref().map(|wish| wish.to_lowercase()).as_deref(), site.scene.rules.sole_replicas) {
        (Some("surge"), _) | (None, SoleReplicas::Surge) => Way::Surge,
        (Some("restart"), _) | (None, SoleReplicas::Restart) => Way::Restart,
        (Some("evict") | None, _) => return Err(format!("To start new pods first, annotate it with {key}=Surge.")),
        (Some(other), _) => return Err(format!("Its {key} is {}: use Evict, Surge or Restart.", quoted(other))),
    };
    let no_twin = |why: &str| Err(format!("No second copy is started, because {why}."));
    if let Some(claim) = pods.iter().flat_map(|pod| site.view.claims_of(pod)).find(|claim| !claim.shared) {
        return no_twin(&format!("PersistentVolumeClaim {} takes one writer", claim.meta.name));
    }
    match way {
        _ if app.recreates => no_twin("its strategy is Recreate"),
        _ if app.max_surge == 0 => no_twin("its maxSurge is 0"),
        Way::Restart if app.paused => no_twin("it is paused"),
        Way::Restart if app.max_unavailable >= app.replicas => no_twin("its maxUnavailable lets a restart stop it"),
        _ if is_out_of_time(site) => Err(format!(
            "Its new pods were not ready within {}.",
            show_duration(site.scene.rules.sole_replicas_timeout)
        )),
        way => Ok(way),
    }
}

/// The time starts afresh when the controller starts or the Cluster is resumed: after the cordon, we may have had no
/// chance to start the new pods.
pub fn is_out_of_time(Site { scene, node, .. }: &Site) -> bool {
    let is_over = |since| scene.is_over(scene.rules.sole_replicas_timeout, since);
    let running_since = scene.seen.cluster.as_ref().and_then(|cluster| cluster.running_since());
    node.moving_since.is_some_and(is_over)
        && scene.settings.started_at.is_none_or(is_over)
        && running_since.is_none_or(is_over)
}

impl Sole<'_> {
    pub fn is_moved_first(&self) -> bool {
        self.way.is_ok()
    }

    pub fn gives_a_twin_to(&self, pod: &Pod) -> bool {
        self.is_moved_first() && self.pods.iter().any(|own| own.meta == pod.meta)
    }

    fn other_departing_nodes<'a>(&self, site: &Site<'a>) -> BTreeSet<&'a str> {
        let nodes = ready_pods(site, self.app).map(|pod| pod.node.as_str());
        nodes.filter(|node| *node != site.node.name() && site.view.focus.departing.contains(*node)).collect()
    }

    /// Two Nodes that each wrote their own restart time would restart the Deployment in turns, without end.
    fn is_first_to_move(&self, site: &Site) -> bool {
        let turn = |node: &Node| Some((node.moving_since?, node.name().to_owned()));
        let others = self.other_departing_nodes(site).into_iter().filter_map(|name| turn(site.view.node(name)?));
        others.min().is_none_or(|earliest| turn(site.node) < Some(earliest))
    }

    pub fn forecast(&self, site: &Site) -> Note {
        let (app, node) = (full_name(&self.app.meta), site.node.name());
        let fact = match listed(self.other_departing_nodes(site)) {
            none if none.is_empty() => format!("All ready pods of Deployment {app} are on Node {node}"),
            others => format!("All ready pods of Deployment {app} are on Nodes that leave together ({node}, {others})"),
        };
        match &self.way {
            Ok(Way::Surge) => Reason::MovingPods.note(format!("{fact}. New ones are started first, by Surge.")),
            Ok(Way::Restart) => Reason::MovingPods.note(format!("{fact}. New ones are started first, by Restart.")),
            Err(why) => Reason::SoleReplica.note(format!("{fact}, so the drain is an outage. {why}")),
        }
    }

    /// The writes that start its new pods, once the Node is cordoned.
    pub fn chores(&self, site: &Site, ledger: &Ledger) -> Vec<Chore> {
        match self.way {
            Ok(Way::Surge) => {
                // A pod that ignores the cordon comes back, and must not be detached again and again.
                let room = self.app.replicas.saturating_sub(self.pods.iter().filter(|pod| pod.is_detached()).count());
                let attached = self.pods.iter().filter(|pod| !pod.is_detached() && pod.ready.is_true());
                attached.take(room).map(|pod| Chore::Detach(Arc::clone(pod))).collect()
            }
            Ok(Way::Restart) => {
                let at = restart_time(site, ledger);
                let is_due = self.app.restarted_at.as_ref() != Some(&at) && self.is_first_to_move(site);
                Vec::from_iter(is_due.then(|| Chore::Restart { app: self.app.clone(), at }))
            }
            Err(_) => Vec::new(),
        }
    }
}

/// The same at every attempt of a refresh, so the Deployment restarts once and needs no mark of ours.
/// The fraction tells apart Machines that were asked for in the same second.
fn restart_time(site: &Site, ledger: &Ledger) -> String {
    let fraction = i64::from_str_radix(&digest(site.machine.name())[9..], 16).unwrap_or_default();
    let requested = whole_seconds(ledger.requested);
    requested.checked_add(SignedDuration::from_nanos(fraction)).unwrap_or(requested).to_string()
}

/// What the drain waits for, while new pods start.
pub fn waiting(site: &Site, soles: &[Sole]) -> Option<Note> {
    let apps = listed(soles.iter().filter(|sole| sole.is_moved_first()).map(|sole| full_name(&sole.app.meta)));
    let setback = site.view.setback.as_ref().map(|error| format!(" {error}")).unwrap_or_default();
    (!apps.is_empty()).then(|| {
        Reason::MovingPods.note(format!(
            "Waits up to {} for new pods of Deployment {apps} before Node {} is drained.{setback}",
            show_duration(site.scene.rules.sole_replicas_timeout),
            site.node.name()
        ))
    })
}
