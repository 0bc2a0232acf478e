//! `machine`, `node` and `retry`: asking for the refresh of single Machines.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use jiff::Timestamp;
use serde_json::json;

use super::args::{Request, Which};
use super::names::{self, Noun};
use super::screen::complain;
use super::session::{Session, failure};
use super::survey::Survey;
use super::wait::{self, Followed, Hope, Target};
use super::{Exit, dry_run, standing};
use crate::api::keys::{self, capi};
use crate::api::refresh::{MachineRefreshSpec, Phase};
use crate::api::request::{Due, is_request};
use crate::runtime::api::Error;
use crate::view::{Kind, Machine, MachineRefresh, Meta};

/// What it takes to have one Machine refreshed.
pub struct Ask {
    pub machine: Arc<Machine>,
    pub action: Action,
    reason: Option<String>,
    /// Whether the Machine must be annotated too. Windows and brakes hold a refresh that a pool, an
    /// age limit or a health check has opened, until a person asks for that Machine by name.
    must_name: bool,
}

pub enum Action {
    Create,
    Retry(Arc<MachineRefresh>),
    Follow(Arc<MachineRefresh>),
}

pub async fn machines(session: &Session, noun: Noun, which: &Which, request: &Request) -> Result<Exit> {
    let survey = Survey::take(session, &[Kind::Machine, Kind::MachineRefresh]).await?;
    let mut asks = Vec::new();
    for machine in names::machines(session, &survey, noun, which).await? {
        let record = survey.record_of(&machine.meta.namespace, machine.name());
        let is_held_back = |record: &Arc<MachineRefresh>| {
            let ledger = record.ledger.as_ref().filter(|ledger| !ledger.asks.is_empty());
            let is_in_flight = matches!(standing::phase(record), Phase::Surging | Phase::Retiring);
            ledger.is_some_and(|ledger| ledger.is_routine() || ledger.is_automatic()) && !is_in_flight
        };
        match Ask::new(machine, record, request) {
            Ok(ask) => asks.push(Ask { must_name: record.is_some_and(is_held_back), ..ask }),
            Err(why) if which.selector.is_some() => complain("note", &why.to_string()),
            Err(why) => return Err(why),
        }
    }
    carry_out(session, survey, asks, request, names::is_list(which)).await
}

pub async fn again(session: &Session, which: &Which, request: &Request) -> Result<Exit> {
    let survey = Survey::take(session, &[Kind::Machine, Kind::MachineRefresh]).await?;
    let named = names::refreshes(session, &survey, "retry", which).await?;
    let ask = |record: &Arc<MachineRefresh>| {
        let (name, machine) = (&record.meta.name, record.machine());
        ensure!(
            standing::phase(record) != Phase::Succeeded,
            "MachineRefresh {name} has succeeded: nothing is left to retry."
        );
        let found =
            survey.machine_of(record).ok_or(anyhow!("Machine {machine} is gone, so {name} cannot be retried."))?;
        Ask::new(found.clone(), Some(record), request)
    };
    // A selector or a pool means those that can be retried. A name means that one.
    let in_pools = named.pools.iter().flat_map(|pool| survey.records_in(pool));
    let (by_name, swept) =
        if which.selector.is_some() { (&[][..], &named.records[..]) } else { (&named.records[..], &[][..]) };
    let mut asks = by_name.iter().map(ask).collect::<Result<Vec<_>>>()?;
    asks.extend(swept.iter().chain(in_pools).filter(|record| !record.is_open()).filter_map(|record| ask(record).ok()));
    let is_list = names::is_list(which) || !named.pools.is_empty();
    carry_out(session, survey, asks, request, is_list).await
}

async fn carry_out(
    session: &Session,
    mut survey: Survey,
    asks: Vec<Ask>,
    request: &Request,
    is_list: bool,
) -> Result<Exit> {
    ensure!(!asks.is_empty(), "none of those can be refreshed now, so nothing was asked for.");
    if request.is_dry_run() {
        return dry_run::of_machines(session, survey, &asks).await;
    }
    dry_run::refuse_the_hopeless(session, &mut survey, &asks)?;
    let mut followed = Vec::new();
    for ask in &asks {
        ask.write(session).await?;
        let is_named = ask.must_name && ask.name_it(session).await;
        session.screen.say(&ask.news(is_named));
        followed.push(ask.followed());
    }
    let exit = match &followed[..] {
        all if request.waiting.wait => {
            let targets = all.iter().cloned().map(Target::Refresh).collect();
            wait::follow(session, &request.waiting, targets, Hope::Replaced).await?
        }
        [one] => wait::say_how(session, one.key().1, one.key().0),
        _ => Exit::Done,
    };
    session.emit(Kind::MachineRefresh, &followed.iter().map(Followed::key).collect::<Vec<_>>(), is_list).await?;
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
        Ok(Self { machine, action, reason, must_name: false })
    }

    pub fn record_name(&self) -> &str {
        match &self.action {
            Action::Create => self.machine.name(),
            Action::Retry(record) | Action::Follow(record) => &record.meta.name,
        }
    }

    fn followed(&self) -> Followed {
        match &self.action {
            Action::Create => Followed::to_come(&self.machine.meta.namespace, self.machine.name()),
            Action::Retry(record) => Followed::anew(record),
            Action::Follow(record) => Followed::as_it_is(record),
        }
    }

    fn spec(&self) -> MachineRefreshSpec {
        MachineRefreshSpec { machine_name: self.machine.name().to_owned(), reason: self.reason.clone(), cancel: None }
    }

    /// The annotation's value. A reason such as "off" would say no.
    fn annotation(&self) -> String {
        self.reason
            .clone()
            .filter(|reason| is_request(reason) && Due::of(reason) == Due::Now)
            .unwrap_or("Asked for by name.".to_owned())
    }

    /// Does to the survey what [`Self::write`] does to the cluster.
    pub fn pretend(&self, survey: &mut Survey, now: Timestamp) {
        if self.must_name {
            survey.put(Machine { request: Some(self.annotation()), ..Machine::clone(&self.machine) });
        }
        match &self.action {
            Action::Create => {
                let meta = Meta { uid: String::new(), created: now, generation: 1, ..self.machine.meta.clone() };
                survey.put(MachineRefresh { meta, spec: self.spec(), ..MachineRefresh::default() });
            }
            Action::Retry(record) => survey.put(MachineRefresh { retry: true, ..MachineRefresh::clone(record) }),
            Action::Follow(_) => {}
        }
    }

    async fn write(&self, session: &Session) -> Result<()> {
        let Meta { namespace, name, .. } = &self.machine.meta;
        let written = match &self.action {
            Action::Create => self.create(session).await,
            Action::Retry(record) => {
                let mut patch = json!({"metadata": {"annotations": {keys::RETRY: session.now()}}});
                if let Some(reason) = &self.reason {
                    patch["spec"] = json!({"reason": reason});
                }
                session.patch(Kind::MachineRefresh, &record.meta, patch).await
            }
            Action::Follow(_) => Ok(()),
        };
        written.map_err(|error| failure(&format!("ask for Machine {name} in namespace {namespace}"), &error))
    }

    /// Returns whether that worked. The refresh stands either way.
    async fn name_it(&self, session: &Session) -> bool {
        let patch = json!({"metadata": {"annotations": {keys::REFRESH: self.annotation()}}});
        let Err(error) = session.patch(Kind::Machine, &self.machine.meta, patch).await else { return true };
        let cause = failure(&format!("annotate Machine {}", self.machine.name()), &error);
        complain("warning", &format!("Windows and brakes still hold it: {cause}"));
        false
    }

    async fn create(&self, session: &Session) -> Result<(), Error> {
        let Meta { namespace, name, .. } = &self.machine.meta;
        let mut record = json!({"metadata": {"name": name}, "spec": self.spec()});
        // A controller under --watch-filter sees only what has the label.
        let machine = session.get(Kind::Machine, namespace, name).await?;
        if let Some(filter) = machine["metadata"]["labels"].get(capi::WATCH_FILTER) {
            record["metadata"]["labels"] = json!({capi::WATCH_FILTER: filter});
        }
        let Err(error) = session.create(Kind::MachineRefresh, namespace, record).await else { return Ok(()) };
        // Someone else may have asked in the same moment.
        let rival =
            if error.code() == Some(409) { session.find::<MachineRefresh>(namespace, name).await? } else { None };
        if rival.is_some_and(|record| record.machine() == name && record.is_open()) { Ok(()) } else { Err(error) }
    }

    fn news(&self, is_named: bool) -> String {
        let node = self.machine.node.as_ref().map_or(String::new(), |node| format!(" (Node {node})"));
        let machine = format!("Machine {}{node}", self.machine.name());
        match &self.action {
            Action::Create => format!("Asked to refresh {machine}."),
            Action::Retry(_) => format!("Asked again to refresh {machine}."),
            Action::Follow(_) if is_named => {
                format!(
                    "{machine} is in the queue already. It is now asked for by name, so no window or brake holds it."
                )
            }
            Action::Follow(record) => {
                let unused = if self.reason.is_some() { " It keeps its own reason." } else { "" };
                format!("{machine} has a refresh already, which is {}.{unused}", standing::phase(record))
            }
        }
    }
}
