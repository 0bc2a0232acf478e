//! `machine`, `node` and `retry`: asking for the refresh of single Machines.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::args::{Request, Selection};
use super::names::Noun;
use super::screen::print_notice;
use super::session::{Session, failure};
use super::wait::{self, Followed, Goal};
use super::{Exit, dry_run, refusals};
use crate::api::keys::{self, capi};
use crate::api::refresh::{MachineRefreshSpec, Phase};
use crate::api::request::{Due, is_request};
use crate::api::strategy::StrategyChoice;
use crate::runtime::api::Error;
use crate::view::{Kind, Machine, MachineRefresh, Meta, Owner};

/// The request for one Machine.
pub struct Ask {
    pub machine: Arc<Machine>,
    /// False if it came with a selector or a pool.
    pub is_named: bool,
    action: Action,
    reason: Option<String>,
    strategy: Option<StrategyChoice>,
    /// Whether the Machine must be annotated too. Windows and brakes hold a refresh that a pool, an
    /// age limit or a health check has opened, until a person asks for that Machine by name.
    must_annotate: bool,
}

enum Action {
    Create,
    Retry(Arc<MachineRefresh>),
    Follow(Arc<MachineRefresh>),
}

pub async fn machines(mut session: Session, noun: Noun, selection: &Selection, request: &Request) -> Result<Exit> {
    session.load(&[Kind::Machine, Kind::MachineRefresh]).await?;
    let is_held_back = |record: &Arc<MachineRefresh>| {
        let ledger = record.ledger.as_ref().filter(|ledger| !ledger.asks.is_empty());
        let is_in_flight = matches!(record.phase(), Phase::Surging | Phase::Retiring);
        ledger.is_some_and(|ledger| ledger.is_routine() || ledger.is_automatic()) && !is_in_flight
    };
    let mut asks = Vec::new();
    for machine in selection.machines(&session, noun).await? {
        let record = session.record_of(&machine.meta.namespace, machine.name());
        match Ask::new(machine, record, request) {
            Ok(ask) => asks.push(Ask {
                must_annotate: record.is_some_and(is_held_back),
                is_named: selection.selector.is_none(),
                ..ask
            }),
            Err(why) if selection.selector.is_some() => print_notice("note", &why.to_string()),
            Err(why) => return Err(why),
        }
    }
    submit(&mut session, asks, request, selection.is_list()).await
}

pub async fn retry(mut session: Session, selection: &Selection, request: &Request) -> Result<Exit> {
    session.load(&[selection.required_kinds(), vec![Kind::Machine]].concat()).await?;
    let named = selection.refreshes(&session, "retry").await?;
    let ask = |record: &Arc<MachineRefresh>| {
        let (name, machine) = (&record.meta.name, record.machine());
        ensure!(record.phase() != Phase::Succeeded, "MachineRefresh {name} has succeeded: nothing is left to retry.");
        let found = session.machine_of(record);
        let found = found.ok_or(anyhow!("Machine {machine} is gone, so {name} cannot be retried."))?;
        Ask::new(found.clone(), Some(record), request)
    };
    // What cannot be retried is an error if it was named, and is skipped if it came with a selector or a pool.
    let (mut asks, mut selected) = match selection.selector {
        Some(_) => (Vec::new(), named.records),
        None => (named.records.iter().map(ask).collect::<Result<_>>()?, Vec::new()),
    };
    selected.extend(named.pools.iter().flat_map(|pool| session.records_in(*pool)).cloned());
    let selected = selected.iter().filter(|record| !record.is_open()).filter_map(|record| ask(record).ok());
    asks.extend(selected.map(|ask| Ask { is_named: false, ..ask }));
    let is_list = selection.is_list() || !named.pools.is_empty();
    submit(&mut session, asks, request, is_list).await
}

async fn submit(session: &mut Session, mut asks: Vec<Ask>, request: &Request, is_list: bool) -> Result<Exit> {
    let members = asks.iter().filter(|ask| matches!(ask.machine.owner, Owner::ControlPlane { .. }));
    session.look_for_control_planes_flag(members.map(|ask| &*ask.machine.meta.namespace).collect()).await;
    if !request.is_dry_run() {
        asks = refusals::without_refused(session, asks)?;
    }
    ensure!(!asks.is_empty(), "none of those can be refreshed now, so nothing was asked for.");
    if request.is_dry_run() {
        return dry_run::of_machines(session, &asks).await;
    }
    for ask in &asks {
        ask.write(session).await?;
        let is_annotated = ask.must_annotate && ask.annotate(session).await;
        session.screen.say(&ask.confirmation(is_annotated));
    }
    let followed = || asks.iter().map(Ask::followed);
    let exit = match &asks[..] {
        _ if request.waiting.wait => wait::follow(session, &request.waiting, followed(), &[], Goal::Replace).await?,
        [ask] => wait::say_how(session, &ask.followed().key.1, &ask.machine.meta.namespace),
        _ => Exit::Done,
    };
    session.emit(followed().map(|one| (Kind::MachineRefresh, one.key)), is_list).await?;
    Ok(exit)
}

impl Ask {
    fn new(machine: Arc<Machine>, record: Option<&Arc<MachineRefresh>>, request: &Request) -> Result<Self> {
        let action = match record {
            Some(record) if record.is_open() && (!record.is_cancelled() || machine.is_deleting()) => {
                Action::Follow(record.clone())
            }
            _ if machine.is_deleting() => bail!("Machine {} is being deleted already.", machine.name()),
            Some(record) => Action::Retry(record.clone()),
            None => Action::Create,
        };
        let reason = request.reason.clone().filter(|reason| !reason.is_empty());
        Ok(Self { machine, is_named: true, action, reason, strategy: request.strategy, must_annotate: false })
    }

    pub fn followed(&self) -> Followed {
        match &self.action {
            Action::Create => Followed::expected(&self.machine.meta.namespace, self.machine.name()),
            Action::Retry(record) => Followed::retried(record),
            Action::Follow(record) => Followed::existing(record),
        }
    }

    fn spec(&self) -> MachineRefreshSpec {
        let (machine_name, reason) = (self.machine.name().to_owned(), self.reason.clone());
        MachineRefreshSpec { machine_name, reason, strategy: self.strategy, ..MachineRefreshSpec::default() }
    }

    /// The annotation's value: the reason, unless the controller would read that as "no" or as a time.
    fn annotation(&self) -> String {
        let reason = self.reason.clone().filter(|reason| is_request(reason) && Due::of(reason) == Due::Now);
        reason.unwrap_or("Asked for by name.".to_owned())
    }

    /// Does to the cache what [`Self::write`] does to the cluster.
    pub fn pretend(&self, session: &mut Session, now: Timestamp) {
        if self.must_annotate {
            session.put(Machine { request: Some(self.annotation()), ..Machine::clone(&self.machine) });
        }
        match &self.action {
            Action::Create => {
                let meta = Meta { uid: String::new(), created: now, generation: 1, ..self.machine.meta.clone() };
                session.put(MachineRefresh { meta, spec: self.spec(), ..MachineRefresh::default() });
            }
            Action::Retry(record) | Action::Follow(record) => {
                let mut record = MachineRefresh::clone(record);
                record.retry |= matches!(self.action, Action::Retry(_));
                record.spec.strategy = self.strategy.or(record.spec.strategy);
                session.put(record);
            }
        }
    }

    async fn write(&self, session: &Session) -> Result<()> {
        let Meta { namespace, name, .. } = &self.machine.meta;
        let written = match &self.action {
            Action::Create => self.create(session).await,
            Action::Retry(record) => {
                let mut patch = json!({"metadata": {"annotations": {keys::RETRY: session.now()}}});
                if let Some(reason) = &self.reason {
                    patch["spec"]["reason"] = json!(reason);
                }
                if let Some(strategy) = self.strategy {
                    patch["spec"]["strategy"] = json!(strategy);
                }
                session.patch(Kind::MachineRefresh, &record.meta, patch).await
            }
            Action::Follow(record) if self.strategy.is_some() => {
                session.patch(Kind::MachineRefresh, &record.meta, json!({"spec": {"strategy": self.strategy}})).await
            }
            Action::Follow(_) => Ok(()),
        };
        written.map_err(|error| failure(&format!("ask for Machine {name} in namespace {namespace}"), &error))
    }

    /// Returns whether that worked. The refresh is asked for either way.
    async fn annotate(&self, session: &Session) -> bool {
        let patch = json!({"metadata": {"annotations": {keys::REFRESH: self.annotation()}}});
        let Err(error) = session.patch(Kind::Machine, &self.machine.meta, patch).await else { return true };
        let cause = failure(&format!("annotate Machine {}", self.machine.name()), &error);
        print_notice("warning", &format!("Windows and brakes still hold it: {cause}"));
        false
    }

    async fn create(&self, session: &Session) -> Result<(), Error> {
        let Meta { namespace, name, .. } = &self.machine.meta;
        let mut record = json!({"metadata": {"name": name}, "spec": self.spec()});
        record["spec"]["requestedBy"] = json!(session.requester().await);
        // A controller under --watch-filter sees only what has the label.
        let machine: Value = session.get(Kind::Machine, namespace, name).await?;
        if let Some(filter) = machine["metadata"]["labels"].get(capi::WATCH_FILTER) {
            record["metadata"]["labels"] = json!({capi::WATCH_FILTER: filter});
        }
        let Err(error) = session.create(Kind::MachineRefresh, namespace, record).await else { return Ok(()) };
        // Someone else may have asked in the same moment.
        let other = if error.code() == Some(409) { session.find(namespace, name).await? } else { None };
        other.filter(|record: &MachineRefresh| record.machine() == name && record.is_open()).map(drop).ok_or(error)
    }

    fn confirmation(&self, is_annotated: bool) -> String {
        let node = self.machine.node.as_ref().map_or(String::new(), |node| format!(" (Node {node})"));
        let machine = format!("Machine {}{node}", self.machine.name());
        match &self.action {
            Action::Create => format!("Asked to refresh {machine}."),
            Action::Retry(_) => format!("Asked again to refresh {machine}."),
            Action::Follow(_) if is_annotated => format!(
                "{machine} is in the queue already. It is now asked for by name, so no window or brake holds it."
            ),
            Action::Follow(record) => {
                let unused = if self.reason.is_some() { " It keeps its own reason." } else { "" };
                let next = self.strategy.map(|it| format!(" Its next attempt takes {it:?}.")).unwrap_or_default();
                format!("{machine} has a refresh already, which is {}.{unused}{next}", record.phase())
            }
        }
    }
}
