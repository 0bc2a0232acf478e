//! A pool's task in the workload cluster, after `src/workload`. It does one thing at a time, so a live read comes
//! after all its writes. What it reads is chosen by the real queries.

use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;

use futures::future::{Either, select};
use tokio::sync::Notify;

use crate::api::reason::Reason;
use crate::controller::workload_request;
use crate::error::Error;
use crate::plan::{Access, WatchList, WorkloadAction};
use crate::sim::patches::Patched;
use crate::sim::process::Client;
use crate::sim::requests::status;
use crate::sim::{Act, Millis, Request, SECOND, Safeguard, Sender, Who, World};
use crate::view::Meta;
use crate::view::workload::{Focus, Item, Pod, Workload};
use crate::workload::query::Query;

const RESYNC_EVERY: Millis = 10 * SECOND;

#[derive(Default)]
pub struct Watcher {
    pub list: RefCell<WatchList>,
    pub actions: RefCell<Vec<(WorkloadAction, Sender)>>,
    /// The writes since the last resync that no list has followed. None is sent twice.
    pub unlisted: RefCell<Vec<(Meta, u64)>>,
    pub access: RefCell<Access>,
    pub changed: Notify,
}

fn eviction(action: &WorkloadAction) -> Option<(Meta, u64)> {
    let WorkloadAction::Evict { pod, budget_version } = action else { return None };
    Some((Meta { version: required_version(action).unwrap_or_default(), ..pod.meta.clone() }, *budget_version))
}

fn required_version(eviction: &WorkloadAction) -> Option<u64> {
    let body = workload_request::of_action(eviction).write.body;
    body["deleteOptions"]["preconditions"]["resourceVersion"].as_str()?.parse().ok()
}

fn unlisted(action: &WorkloadAction) -> Option<(Meta, u64)> {
    if let WorkloadAction::Announce { node, .. } = action { Some((node.meta.clone(), 0)) } else { eviction(action) }
}

impl Watcher {
    pub fn queue(&self, mut actions: Vec<WorkloadAction>, sender: Sender) {
        actions.retain(|action| unlisted(action).is_none_or(|it| !self.unlisted.borrow().contains(&it)));
        if let (Access::Open(view), [_, ..]) = (&mut *self.access.borrow_mut(), &actions[..]) {
            if actions.iter().any(|action| eviction(action).is_none()) {
                Arc::make_mut(view).read_live_at = None;
            }
            self.changed.notify_one();
        }
        self.actions.replace(actions.into_iter().map(|action| (action, sender)).collect());
    }

    pub async fn run(self: Rc<Self>, client: Client) {
        let (process, mut listed_at, mut focus) = (&client.process, 0, Focus::default());
        let mut resync_at = 0;
        loop {
            let is_reachable = process.world().api.is_in_contact("a");
            let (actions, mut is_lost) = (self.actions.take(), !is_reachable);
            let has_written = actions.iter().any(|(action, _)| unlisted(action).is_none());
            if self.unlisted.borrow().is_empty() {
                resync_at = process.world().clock.now + RESYNC_EVERY;
            }
            self.unlisted.borrow_mut().extend(actions.iter().filter_map(|(action, _)| unlisted(action)));
            for (action, sender) in actions.into_iter().filter(|_| is_reachable) {
                is_lost |= matches!(client.send(sender, Request::Workload(action)).await, Err(Error::Transport(_)));
            }
            let (list, latency) = (self.list.borrow().clone(), process.world().latency());
            let is_live = list.live || has_written;
            if (is_live || list.focus != focus) && process.world().without != Some(Safeguard::WorkloadLiveRead) {
                listed_at = process.world().clock.now;
            }
            focus = list.focus;
            let mut view = process.world().view(&focus, listed_at);
            process.sleep(latency).await;

            let is_confirmed = is_live && self.actions.borrow().iter().all(|(action, _)| eviction(action).is_some());
            view.read_live_at = match &*self.access.borrow() {
                _ if is_confirmed => Some(process.world().clock.timestamp()),
                Access::Open(earlier) => earlier.read_live_at,
                _ => None,
            };
            self.list.borrow_mut().live &= !is_confirmed && !is_lost;
            let lost = is_lost.then(|| Access::Lost(Reason::WorkloadUnreachable.note("The cluster does not answer.")));
            let next = lost.unwrap_or_else(|| Access::Open(Arc::new(view)));
            // As the real one, it wakes the pool once for each outage.
            if !matches!(self.access.replace(next), Access::Lost(_)) || !is_lost {
                process.state.queue.wake([client.subject.clone()]);
            }
            if is_lost && is_reachable {
                process.sleep(SECOND).await;
            } else if self.actions.borrow().is_empty() && !self.list.borrow().live {
                let (changed, wait) = (pin!(self.changed.notified()), resync_at - process.world().clock.now);
                if self.unlisted.borrow().is_empty() {
                    changed.await;
                } else if let Either::Right(_) = select(changed, pin!(process.sleep(wait.max(0)))).await {
                    self.unlisted.take();
                }
            }
        }
    }
}

impl World {
    pub fn wake_watchers(&mut self) {
        for process in self.processes.iter().flatten() {
            process.watchers.borrow().values().for_each(|(watcher, _)| watcher.changed.notify_one());
        }
    }

    /// As the last list had it, or as the watches have it if they are further.
    fn view(&self, focus: &Focus, listed_at: Millis) -> Workload {
        let (_, cluster) = &self.workloads_since(listed_at.max(self.clock.now - self.faults.workload_lag))[0];
        let nodes = cluster.nodes.values().cloned().map(Item::Node);
        let objects = cluster.applications.values().flat_map(|application| application.objects.iter().cloned());
        let items = nodes.chain(cluster.pods.values().cloned().map(Item::Pod)).chain(objects);
        let mut unread = Vec::from_iter(items.filter_map(|item| self.as_shown_in_workload(item, focus)));
        let mut view = Workload { focus: focus.clone(), ..Workload::default() };
        loop {
            let (queries, count) = (Query::all_for(&view.focus, &view), unread.len());
            let found = unread.extract_if(.., |item| queries.iter().any(|query| answers(query, item)));
            found.for_each(|item| view.put(&item));
            if unread.len() == count {
                return view;
            }
        }
    }

    pub fn apply_in_workload(&mut self, action: &WorkloadAction, sender: Sender) -> Result<(), Error> {
        use WorkloadAction::*;
        let (cluster, patch) = (&mut self.workloads, || workload_request::of_action(action).write.body);
        let pod = |seen: &Pod| cluster.pods.get(&seen.meta.name).filter(|it| it.meta.uid == seen.meta.uid);
        let app = |seen: &Meta| cluster.applications.get(&seen.name);
        match action {
            Node(seen, _) | NoteDrain(seen, _)
                if cluster.nodes.get(seen.name()).is_some_and(|it| it.meta == seen.meta) =>
            {
                cluster.edit_node(seen.name(), |node| node.merge(&patch()));
            }
            Announce { node: seen, wanted, .. }
                if cluster.nodes.get(seen.name()).is_some_and(|it| it.meta == seen.meta) =>
            {
                cluster.edit_node(seen.name(), |node| node.lifecycle.clone_from(wanted));
            }
            Detach(seen) | Reattach(seen) if pod(seen).is_some_and(|it| it.meta == seen.meta) => {
                cluster.edit_pod(&seen.meta.name, |pod| pod.merge(&patch()));
            }
            Evict { pod: seen, .. }
                if let Some(pod) = pod(seen).cloned()
                    && required_version(action).is_none_or(|it| it == pod.meta.version) =>
            {
                if !cluster.lets_go(&pod) {
                    return Err(status(429));
                }
                self.judge_eviction(&pod);
                self.workloads.edit_pod(&pod.meta.name, |it| it.meta.deleting = true);
            }
            DeleteDetached(seen) if pod(seen).is_some() => {
                cluster.edit_pod(&seen.meta.name, |it| it.meta.deleting = true)
            }
            ForceDelete(seen) if pod(seen).is_some() => cluster.edit_pod(&seen.meta.name, |it| it.forced_out = true),
            Restart { deployment: seen, at }
                if app(&seen.meta).is_some_and(|it| it.objects.iter().any(|it| *it.meta() == seen.meta)) =>
            {
                cluster.edit_application(&seen.meta.name).restarted_at = Some(at.clone());
            }
            DeleteAttachment(seen) if app(&seen.meta).and_then(|it| it.attached_to.as_ref()) == Some(&seen.node) => {
                cluster.edit_application(&seen.meta.name).attached_to = None;
            }
            _ => return Err(status(409)),
        }
        self.judge_action(action, sender);
        // Chance rarely removes a Deployment and cancels while one of its pods is detached.
        if let Detach(pod) = action
            && self.one_in(8)
        {
            let pool = &self.kind.key(pod.node.split('-').next().unwrap());
            [Act::Undeploy, Act::Cancel].into_iter().for_each(|act| self.act_within(0..SECOND, act, pool));
        }
        if matches!(action, Restart { .. } | DeleteAttachment(_)) {
            self.report_status();
        }
        self.publish_workloads(Who::Us(sender.process));
        Ok(())
    }
}

fn answers(query: &Query, item: &Item) -> bool {
    match (query, item) {
        (Query::Node(name), Item::Node(_))
        | (Query::Claim { name, .. }, Item::VolumeClaim(_))
        | (Query::Volume(name), Item::Volume(_)) => item.meta().name == *name,
        (Query::PodsOn(node), Item::Pod(pod)) => pod.node == *node,
        (Query::PodsLike { selector, .. }, Item::Pod(pod)) => {
            selector.split(['=', '(', ',', ')']).any(|it| it == pod.labels["app"])
        }
        (Query::AllNodes, Item::Node(_))
        | (Query::BudgetsIn(_), Item::DisruptionBudget(_))
        | (Query::DeploymentsIn(_), Item::Deployment(_))
        | (Query::StatefulSetsIn(_), Item::StatefulSet(_))
        | (Query::AllVolumes, Item::Volume(_))
        | (Query::Attachments, Item::Attachment(_)) => true,
        _ => false,
    }
}
