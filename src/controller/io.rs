//! The requests of a pass, over HTTP. This is the one place that writes to the management cluster.

use jiff::Timestamp;
use tracing::{info, warn};

use super::{Controller, list, measure, remediator, request, workload_request};
use crate::api::keys;
use crate::api::pool::{PoolKind, fits_a_label};
use crate::api::reason::Severity;
use crate::api::reboot::Reboot;
use crate::error::Error;
use crate::pass::{Io, Read};
use crate::plan::{Access, Report, Snapshot, Step, Subject, WatchList, WorkloadAction};
use crate::runtime::api::{Verb, Write, found};
use crate::text::harmless;
use crate::view::{
    ControlPlaneVersions, InfrastructureMachine, Kind, Machine, MachineRefresh, MachineSet, Object, Reference,
    Remediator,
};

impl Io for Controller {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn watch_filter(&self) -> Option<&str> {
        self.scope.filter.as_deref()
    }

    async fn read(&self, namespace: &str, read: Read) -> Result<Vec<Object>, Error> {
        match read {
            Read::SetsOf(pool) => list::parse::<MachineSet>(&self.list(Kind::MachineSet, namespace, &pool).await?),
            Read::MachinesOf(pool) => {
                let reply = self.list(Kind::Machine, namespace, &pool).await?;
                list::machines(&reply, |name| self.fleet().store.machines.get(namespace, name).cloned())
            }
            Read::OtherRecords => {
                let labels = [format!("!{}", keys::capi::DEPLOYMENT_NAME)].into_iter();
                let selector = Vec::from_iter(labels.chain(self.scope.selector(Kind::MachineRefresh))).join(",");
                let path = format!("{}?labelSelector={selector}", Kind::MachineRefresh.path(namespace));
                list::parse::<MachineRefresh>(&self.api.get_text(&path).await?)
            }
            Read::Get(kind, name) => match found(self.api.get_text(&format!("{}/{name}", kind.path(namespace))).await)?
            {
                Some(reply) => Ok(vec![kind.parse(&reply)?]),
                None => Ok(Vec::new()),
            },
        }
    }

    async fn read_infrastructure(&self, namespace: &str, of: &Reference) -> Result<InfrastructureMachine, Error> {
        let (path, json) = self.provider_kinds.read(&self.api, namespace, of).await?;
        Ok(InfrastructureMachine::parse(path, json)?)
    }

    async fn read_remediator(&self, machine: &Machine, reboot: &Reboot) -> Result<Remediator, Error> {
        remediator::read(&self.api, &self.provider_kinds, machine, reboot).await
    }

    async fn read_versions(&self, namespace: &str, of: &Reference) -> Result<ControlPlaneVersions, Error> {
        let (_, json) = self.provider_kinds.read(&self.api, namespace, of).await?;
        Ok(ControlPlaneVersions::parse(&json, self.now()))
    }

    async fn step(&self, step: &Step) -> Result<Option<Object>, Error> {
        let reply = self.write(step.object().0, &request::of_step(step)).await?;
        Ok(reply.filter(|_| !step.is_for_a_provider()))
    }

    async fn report(&self, kind: Kind, report: &Report) -> Result<Option<Object>, Error> {
        let _slot = self.report_slots.acquire().await;
        let reply = self.write(kind, &request::of_report(report, self.watch_filter())).await?;
        if let Report::RecordStatus { record, status, news } = report {
            measure::progress(&record.status, status);
            for note in news {
                let (machine, reason) = (record.machine(), note.reason.as_str());
                let [requested_by, why] =
                    [&record.spec.requested_by, &record.spec.reason].map(|it| it.as_deref().map(harmless));
                match note.reason.severity() {
                    Severity::Normal => info!(machine, reason, requested_by, why, "{}", note.message),
                    Severity::Warning => warn!(machine, reason, requested_by, why, "{}", note.message),
                }
                self.events.publish(record, note);
            }
        }
        Ok(reply)
    }

    fn workload(&self, subject: &Subject) -> Access {
        self.workloads.access(subject)
    }

    fn watch_workload(&self, snapshot: &Snapshot, list: Option<WatchList>) {
        self.workloads.watch(snapshot, list);
    }

    fn write_workload(&self, subject: &Subject, actions: Vec<WorkloadAction>) {
        self.workloads.queue_writes(subject, actions.iter().map(workload_request::of_action).collect());
    }

    async fn await_workload_read(&self, subject: &Subject) {
        self.workloads.await_live_read(subject).await;
    }
}

impl Controller {
    async fn list(&self, of: Kind, namespace: &str, pool: &str) -> Result<String, Error> {
        let (kind, name) = PoolKind::of(pool);
        let values = match kind {
            _ if !fits_a_label(name) => String::new(),
            PoolKind::MachineSet => format!("%20in%20({name},{})", keys::NO_SET),
            _ => format!("%3D{name}"),
        };
        self.api.get_text(&format!("{}?labelSelector={}{values}", of.path(namespace), kind.label())).await
    }

    async fn write(&self, kind: Kind, write: &Write) -> Result<Option<Object>, Error> {
        let reply = self.api.write(write).await?;
        // Deleting what has no finalizer answers with a Status, which has no version.
        let is_gone = write.verb == Verb::Delete && kind != Kind::Machine;
        Ok(kind.parse(&reply).ok().filter(|object| !is_gone && object.meta().version > 0))
    }
}
