//! The writes that record or report, and scale or delete nothing of Cluster API's.

use std::sync::Arc;

use super::Drain;
use crate::api::condition::Condition;
use crate::api::ledger::Ledger;
use crate::api::policy::RefreshPolicyStatus;
use crate::api::pool_refresh::PoolRefreshSpec;
use crate::api::reason::Note;
use crate::api::refresh::{MachineRefreshSpec, MachineRefreshStatus};
use crate::plan::input::Written;
use crate::view::{DeletionTimeouts, Kind, Machine, MachineRefresh, Meta, Object, Policy, PoolRefresh};

#[derive(Clone, Debug)]
pub enum Report {
    CreateRecord {
        namespace: String,
        spec: MachineRefreshSpec,
        ledger: Ledger,
    },
    /// Stores the ledger, and the labels and the owner that follow from it. With `reopen`, also
    /// replaces the spec and removes the `retry` annotation.
    UpdateRecord {
        record: Arc<MachineRefresh>,
        ledger: Ledger,
        reopen: Option<MachineRefreshSpec>,
    },
    /// Replaces the status. `news` is what has changed, for Events and the log.
    RecordStatus {
        record: Arc<MachineRefresh>,
        status: MachineRefreshStatus,
        news: Vec<Note>,
    },
    DeleteRecord {
        record: Arc<MachineRefresh>,
    },
    /// Creates the pool's PoolRefresh, or replaces `previous`.
    PutPoolRefresh {
        name: String,
        pool: Object,
        previous: Option<Arc<PoolRefresh>>,
        spec: PoolRefreshSpec,
    },
    DeletePoolRefresh {
        pool_refresh: Arc<PoolRefresh>,
    },
    /// Sets the `Refreshing` condition on a Machine or a pool.
    SetCondition {
        kind: Kind,
        on: Meta,
        condition: Condition,
    },
    /// Removes that condition from its place in the list.
    RemoveCondition {
        kind: Kind,
        on: Meta,
        index: usize,
    },
    /// Sets our `dismissed` annotation, or removes it.
    Dismiss {
        machine: Arc<Machine>,
        requests: Option<String>,
    },
    /// Sets our `skip-remediation` for this health check, or removes it.
    SkipRemediation {
        machine: Arc<Machine>,
        from: Option<String>,
    },
    PolicyStatus {
        policy: Arc<Policy>,
        status: RefreshPolicyStatus,
    },
    /// Sets or removes a hook, a timeout, or a mark that goes with our work in the workload cluster.
    MarkMachine {
        machine: Arc<Machine>,
        mark: MachineMark,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum MachineMark {
    NodeMarked(bool),
    /// `NodeMarked`, with the note that the Node is cordoned.
    NodeCordoned,
    /// The same for our soft taint.
    NodeTainted,
    Guard(bool),
    Keep(bool),
    Timeouts(DeletionTimeouts),
    Fence(bool),
    Drain(Drain),
}

impl Report {
    pub fn written(&self) -> Written {
        let (kind, name, is_status) = match self {
            Self::CreateRecord { spec, .. } => (Kind::MachineRefresh, &spec.machine_name, false),
            Self::UpdateRecord { record, .. } | Self::DeleteRecord { record } => {
                (Kind::MachineRefresh, &record.meta.name, false)
            }
            Self::RecordStatus { record, .. } => (Kind::MachineRefresh, &record.meta.name, true),
            Self::PutPoolRefresh { name, .. } => (Kind::PoolRefresh, name, false),
            Self::DeletePoolRefresh { pool_refresh } => (Kind::PoolRefresh, &pool_refresh.meta.name, false),
            Self::SetCondition { kind, on, .. } | Self::RemoveCondition { kind, on, .. } => (*kind, &on.name, true),
            Self::Dismiss { machine, .. }
            | Self::SkipRemediation { machine, .. }
            | Self::MarkMachine { machine, .. } => (Kind::Machine, &machine.meta.name, false),
            Self::PolicyStatus { policy, .. } => (policy.kind(), &policy.meta.name, true),
        };
        Written { kind, name: name.clone(), is_status }
    }
}
