//! What a drain has to say: how far it has come, what it waits for, and what harm it has done.

use std::collections::BTreeSet;

use super::Drain;
use crate::api::condition::whole_seconds;
use crate::api::quantity::show_duration;
use crate::api::reason::{Note, Reason};
use crate::plan::workload::{full_name, sole_replicas};
use crate::text::listed;
use crate::view::workload::{Behavior, Pod, Trouble};

impl Drain<'_> {
    /// Evidence that the pods do not run elsewhere.
    pub fn harm(&self) -> Option<String> {
        let (now, timeout) = (self.old.ctx.now, show_duration(self.old.ctx.rules.pod_timeout));
        let soles = sole_replicas::all(self.old).into_iter().filter(|sole| sole.is_moved_first());
        let awaited = self.awaited(&soles.map(|sole| format!("Deployment {}", sole.name())).collect());
        let is_over = self.ends_at() <= now;
        awaited.into_iter().find_map(|(workload, its)| {
            match its.starting.iter().find(|pod| is_over || self.fails_at(pod) <= now) {
                Some(pod) => Some(format!("Pod {} was not Ready within {timeout}. {}", placed(pod), cause(pod))),
                None => (is_over && !self.is_stopping(workload))
                    .then(|| format!("{workload} has made no pod that could take over: see its Events.")),
            }
        })
    }

    pub fn progress(&self) -> Note {
        let moved = |(workload, before): (&String, &crate::api::drain::ReadyPods)| {
            let its = &self.moves[workload.as_str()];
            (workload.clone(), its.gone.saturating_sub(its.short), before.here)
        };
        let all = Vec::from_iter(self.note.workloads.iter().map(moved));
        let (done, total) = all.iter().fold((0, 0), |sum, it| (sum.0 + it.1, sum.1 + it.2));
        let names =
            listed(all.iter().filter(|it| it.1 > 0).map(|(name, done, all)| format!("{name} ({done} of {all})")));
        let (node, names) = (self.old.node.name(), if names.is_empty() { names } else { format!(": {names}") });
        let mut message = format!("Of the {total} ready pods on Node {node}, {done} run elsewhere{names}.");
        let waits = self.awaited_pod().into_iter().chain(self.held_pod()).chain(self.old.view.last_error.clone());
        waits.for_each(|sentence| message += &format!(" {}", sentence.trim_end()));
        Reason::EvictingPods.note(message)
    }

    fn awaited_pod(&self) -> Option<String> {
        let (workload, its) = *self.awaited(&BTreeSet::new()).first()?;
        Some(match self.troubled().or(its.starting.first().copied()) {
            Some(pod) => format!(
                "Pod {} has until {} to be Ready, or the drain is taken back. {}",
                placed(pod),
                whole_seconds(self.fails_at(pod)),
                pod.trouble.as_ref().map_or("", Trouble::words)
            ),
            None => format!("Waits for {workload} to make its next pod."),
        })
    }

    fn held_pod(&self) -> Option<String> {
        let old = self.old;
        let of_budget = self.remaining().filter(|pod| pod.serves()).find_map(|pod| {
            let budget = full_name(&old.view.budgets_of(pod).find(|budget| budget.allows == 0)?.meta);
            Some(format!("PodDisruptionBudget {budget} allows no eviction of pod {} now.", pod.meta.name))
        });
        let to_end = self.remaining().find(|pod| pod.meta.deleting || old.behavior(pod) == Behavior::WaitCompleted);
        let to_end = to_end.map(|pod| format!("Waits for pod {} to be gone.", full_name(&pod.meta)));
        let refusal = self.remaining().next().and(old.view.eviction_error.clone());
        let why = of_budget.or(to_end).or(refusal)?;
        Some(format!("{why} After {}, what is left goes to Cluster API's drain.", show_duration(self.limit())))
    }

    pub fn soaking(&self) -> Note {
        Reason::Soaking.note(format!(
            "The pods of Node {} run elsewhere, and it is out of its load balancers. It stays until {}.",
            self.old.node.name(),
            whole_seconds(self.soaked_at().unwrap_or_default())
        ))
    }
}

fn placed(pod: &Pod) -> String {
    match pod.node.as_str() {
        "" => full_name(&pod.meta),
        node => format!("{} on Node {node}", full_name(&pod.meta)),
    }
}

fn cause(pod: &Pod) -> &str {
    pod.trouble.as_ref().map_or("See its probes and its Events.", Trouble::words)
}
