//! What the controller would do, without doing it: for `--observe-only` and the plugin's `--dry-run`.

use std::sync::Arc;

use jiff::Timestamp;

use super::Fleet;
use crate::plan::{self, Next, Report, Scope, Snapshot, Step, Subject};
use crate::view::{ControlPlaneVersions, MachineRefresh, Meta, PoolRefresh};

/// A PoolRefresh leads to records, and those to ledgers and a status: a few rounds settle them all.
const MAX_ROUNDS: usize = 8;

pub struct DryRun {
    /// With the records as they would be, status included.
    pub snapshot: Snapshot,
    /// The Machines that wait, in the order in which they would go.
    pub queue: Vec<String>,
    /// The first write to the pool.
    pub step: Option<Step>,
    pub wake_at: Option<Timestamp>,
}

impl Fleet {
    /// Trusts the cache as if it were a live read, and takes nothing from the budgets.
    pub fn dry_run(&mut self, subject: &Subject, now: Timestamp) -> DryRun {
        let versions = Some(ControlPlaneVersions { read_at: now, ..Default::default() });
        let mut snapshot = Snapshot { read_live_at: Some(now), versions, ..self.store.snapshot(subject) };
        if matches!(subject.scope, Scope::Pool(_)) {
            // The records that users have created, and that a controller would assign to this pool.
            let unassigned = self.store.record_index.unassigned(&subject.namespace);
            let ours = unassigned.filter(|record| snapshot.machines.contains_key(record.machine()));
            snapshot.records.extend(ours.map(|record| (record.meta.name.clone(), record.clone())));
            snapshot.neighbours = self.store.census_without(subject, snapshot.cluster_name().unwrap_or_default());
        }

        let (mut step, mut wake_at) = (None, None);
        for _ in 0..MAX_ROUNDS {
            let plan = self.decide_with_grant(&mut snapshot, now, plan::decide_and_report);
            wake_at = plan.wake_at;
            step = if let Next::Step(step) = plan.next { Some(step) } else { None };
            let applied = plan.reports.into_iter().filter_map(|report| apply_to_snapshot(report, &mut snapshot, now));
            if applied.count() == 0 {
                break;
            }
        }
        self.budgets.set_demand(subject, None);
        DryRun { queue: plan::queue_order(&snapshot, &self.settings, now), snapshot, step, wake_at }
    }
}

/// Makes the write in the snapshot alone. Returns nothing for one that no later decision depends on.
fn apply_to_snapshot(report: Report, snapshot: &mut Snapshot, now: Timestamp) -> Option<()> {
    let namespace = snapshot.subject.namespace.clone();
    let meta = |name: &str| Meta { namespace, name: name.to_owned(), created: now, ..Meta::default() };
    let record = match report {
        Report::CreateRecord { spec, ledger, .. } => {
            MachineRefresh { meta: meta(&spec.machine_name), spec, ledger: Some(ledger), ..MachineRefresh::default() }
        }
        Report::UpdateRecord { record, ledger, reopen } => MachineRefresh {
            retry: record.retry && reopen.is_none(),
            spec: reopen.unwrap_or_else(|| record.spec.clone()),
            ledger: Some(ledger),
            ..Arc::unwrap_or_clone(record)
        },
        Report::RecordStatus { record, status, .. } => MachineRefresh { status, ..Arc::unwrap_or_clone(record) },
        Report::PutPoolRefresh { name, spec, .. } => {
            snapshot.absorb(PoolRefresh { meta: meta(&name), spec }.into());
            return Some(());
        }
        _ => return None,
    };
    snapshot.absorb(record.into());
    Some(())
}
