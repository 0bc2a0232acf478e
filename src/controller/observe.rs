//! `--observe-only`: the same watches and decisions, with a log line in place of each write.

use std::collections::{BTreeMap, BTreeSet};

use futures::StreamExt;
use jiff::Timestamp;
use tracing::info;

use super::Controller;
use crate::fleet::DryRun;
use crate::plan::Subject;

/// A Machine, if the line is about one, and what would happen.
type Line = (Option<String>, String);

impl Controller {
    /// Each pool is planned as if it were the next to start, since none ever does.
    pub async fn observe(&self, on_synced: impl FnOnce()) -> ! {
        let mut changes = self.sync().await;
        on_synced();
        let mut logged: BTreeMap<Subject, BTreeSet<Line>> = BTreeMap::new();
        loop {
            let subject = tokio::select! {
                Some(change) = changes.next() => {
                    self.take_in(change);
                    continue;
                }
                subject = self.next_due() => subject,
            };
            let dry_run = self.fleet().dry_run(&subject, Timestamp::now());
            self.state.queue.finish(subject.clone(), dry_run.wake_at);

            let lines = lines(&dry_run);
            let (namespace, cluster) = (&subject.namespace, dry_run.snapshot.cluster_name());
            let pool = subject.pool_key();
            for (machine, line) in lines.difference(&logged.remove(&subject).unwrap_or_default()) {
                info!(namespace, cluster, pool, machine, "{line}");
            }
            if !lines.is_empty() {
                logged.insert(subject.clone(), lines);
            }
        }
    }
}

fn lines(dry_run: &DryRun) -> BTreeSet<Line> {
    let present = dry_run.snapshot.records.values().filter(|r| dry_run.snapshot.machines.contains_key(r.machine()));
    let records = present.filter_map(|record| {
        let (phase, trigger, message) = (record.status.phase?, record.status.trigger?, record.status.message.as_ref()?);
        Some((Some(record.machine().to_owned()), format!("Would report a {trigger} refresh as {phase}: {message}")))
    });
    records.chain(dry_run.step.iter().map(|step| (None, format!("Would {}", step.describe())))).collect()
}
