//! The request for one Machine: a new MachineRefresh, or a change to the one that it has.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::keys::{self, capi};
use crate::api::refresh::{MAX_REASON_CHARS, MachineRefreshSpec, Trigger};
use crate::error::Error;
use crate::plugin::args::Request;
use crate::plugin::kept;
use crate::plugin::refresh_status::options_in_words;
use crate::plugin::screen::node_suffix;
use crate::plugin::session::{Session, failure};
use crate::plugin::wait::Followed;
use crate::runtime::api::replacement_patch;
use crate::text::clipped;
use crate::view::{Kind, Machine, MachineRefresh, Meta, Owner};

pub struct Ask {
    pub machine: Arc<Machine>,
    /// False if it came with a selector, an age or a pool.
    pub is_named: bool,
    pub(super) action: Action,
    /// What the record's spec is to be, but for who has asked.
    pub(super) spec: MachineRefreshSpec,
    /// Whether it adds a person's request to a record that something else has opened. Windows and brakes hold the
    /// refresh until then, and the withdrawal of the other request would end it.
    pub(super) is_by_name: bool,
    /// Whether the user has typed `--cordon`, `--keep` and `--avoid`.
    pub(super) typed: [bool; 3],
}

pub(super) enum Action {
    Create,
    Retry(Arc<MachineRefresh>),
    Follow(Arc<MachineRefresh>),
}

impl Ask {
    pub(super) fn by_name(session: &Session, machine: Arc<Machine>, request: &Request) -> Result<Self> {
        let record = session.record_of(&machine.meta.namespace, machine.name());
        let ask = Self::new(session, machine, record, request)?;
        let is_by_name = match &ask.action {
            Action::Create => false,
            Action::Retry(_) => true,
            Action::Follow(record) => !is_a_persons(record) && !ask.machine.is_deleting(),
        };
        Ok(Self { is_by_name, ..ask })
    }

    pub(super) fn new(
        session: &Session,
        machine: Arc<Machine>,
        record: Option<&Arc<MachineRefresh>>,
        request: &Request,
    ) -> Result<Self> {
        let name = machine.name();
        ensure!(!machine.is_kept(), kept::describe(session, &machine));
        record.map_or(Ok(()), |record| record.check_readable())?;
        let action = match record {
            Some(record) if record.is_open() && (!record.is_cancelled() || machine.is_deleting()) => {
                Action::Follow(record.clone())
            }
            _ if machine.is_deleting() => bail!("Machine {name} is being deleted already."),
            Some(record) => Action::Retry(record.clone()),
            None => Action::Create,
        };
        check_keep(session, &machine, request.keep)?;
        let before = record.map(|record| record.spec.clone()).unwrap_or_default();
        let reason = request.reason.clone().filter(|reason| !reason.is_empty());
        let spec = MachineRefreshSpec {
            machine_name: name.to_owned(),
            reason: match (reason, before.reason) {
                // Any other request has its reason where it was made. A person's has only this record.
                (Some(ours), Some(theirs)) if matches!(&action, Action::Follow(it) if is_a_persons(it)) => {
                    Some(if theirs.contains(&ours) {
                        theirs
                    } else {
                        clipped(&format!("{ours}; {theirs}"), MAX_REASON_CHARS)
                    })
                }
                (ours, theirs) => ours.or(theirs),
            },
            strategy: request.strategy.or(before.strategy),
            cordon: request.cordon.or(before.cordon),
            keep: request.keep.or(before.keep),
            avoid: request.avoid.clone().or(before.avoid),
            ..before
        };
        // For any other request the planner says so, but it does not review one that is in flight.
        let is_replaced_by_its_owner =
            machine.is_in_control_plane() || matches!(machine.owner, Owner::MachinePool { .. });
        ensure!(
            !(request.keep == Some(true) && is_replaced_by_its_owner && matches!(action, Action::Follow(_))),
            "spec.keep cannot be used: the pool of Machine {name} would make no Machine in the place of one that is \
             kept. Its refresh is open, and destroys its VM. To stop that: {}",
            session.command(&format!("cancel {name}"), &machine.meta.namespace)
        );
        let typed = [request.cordon.is_some(), request.keep.is_some(), request.avoid.is_some()];
        Ok(Self { machine, is_named: true, action, spec, is_by_name: false, typed })
    }

    pub fn followed(&self) -> Followed {
        match &self.action {
            Action::Create => Followed::expected(&self.machine.meta.namespace, self.machine.name()),
            Action::Retry(record) => Followed::retried(record),
            Action::Follow(record) => Followed::existing(record),
        }
    }

    /// Whether the record is to get the annotation `retry`.
    fn reopens(&self) -> bool {
        self.is_by_name || matches!(self.action, Action::Retry(_))
    }

    /// Does to the cache what [`Self::write`] does to the cluster.
    pub fn pretend(&self, session: &mut Session, now: Timestamp) {
        let spec = self.spec.clone();
        session.put(match &self.action {
            Action::Create => {
                let meta = Meta { uid: String::new(), created: now, generation: 1, ..self.machine.meta.clone() };
                MachineRefresh { meta, spec, ..MachineRefresh::default() }
            }
            Action::Retry(record) | Action::Follow(record) => MachineRefresh {
                spec,
                retry: record.retry || self.reopens(),
                by_name: record.by_name || self.is_by_name,
                ..MachineRefresh::clone(record)
            },
        });
    }

    pub(super) async fn write(&self, session: &Session, requester: Option<&str>) -> Result<()> {
        let Meta { namespace, name, .. } = &self.machine.meta;
        let written = match &self.action {
            Action::Create => self.create(session, requester).await,
            Action::Retry(record) | Action::Follow(record) => match self.patch(record, requester, session.now()) {
                Some(patch) => session.patch(Kind::MachineRefresh, &record.meta, patch).await,
                None => Ok(()),
            },
        };
        written.map_err(|error| failure(&format!("ask for Machine {name} in namespace {namespace}"), &error))?;
        // The refresh may have passed the point of no return since the Machine was listed.
        if matches!(&self.action, Action::Follow(record) if self.spec.keeps() && !record.spec.keeps()) {
            let live = session.get::<Machine>(Kind::Machine, namespace, name).await;
            let live = live.map_err(|error| failure(&format!("tell whether Machine {name} is kept"), &error))?;
            check_keep(session, &live, Some(true))?;
        }
        Ok(())
    }

    /// Only what changes, so that it undoes nothing that someone else has set meanwhile.
    fn patch(&self, record: &MachineRefresh, requester: Option<&str>, now: Timestamp) -> Option<Value> {
        let mut spec = self.spec.clone();
        if self.reopens() {
            spec.requested_by = requester.map(str::to_owned);
        }
        let before = json!(record.spec);
        let mut changes = replacement_patch(before.clone(), json!(spec));
        changes.as_object_mut()?.retain(|field, value| before[field] != *value);
        let mut patch = json!({"spec": changes});
        if self.reopens() {
            let value = if self.is_by_name { keys::BY_NAME.to_owned() } else { now.to_string() };
            patch["metadata"] = json!({"annotations": {keys::RETRY: value}});
        }
        // An option that a campaign has added is the user's own once they type it, and outlasts that campaign.
        for (option, _) in &record.lent_options {
            if keys::LENDABLE.into_iter().zip(self.typed).any(|typed| typed == (option, true)) {
                patch["metadata"]["annotations"][format!("{}{option}", keys::LENT)] = Value::Null;
            }
        }
        (patch != json!({"spec": {}})).then_some(patch)
    }

    async fn create(&self, session: &Session, requester: Option<&str>) -> Result<(), Error> {
        let Meta { namespace, name, .. } = &self.machine.meta;
        let spec = MachineRefreshSpec { requested_by: requester.map(str::to_owned), ..self.spec.clone() };
        let mut record = json!({"metadata": {"name": name}, "spec": spec});
        // A controller under --watch-filter sees only what has the label.
        let machine: Value = session.get(Kind::Machine, namespace, name).await?;
        if let Some(filter) = machine["metadata"]["labels"].get(capi::WATCH_FILTER) {
            record["metadata"]["labels"] = json!({capi::WATCH_FILTER: filter});
        }
        let created = session.create(Kind::MachineRefresh, namespace, record).await;
        let Err(error) = created else { return Ok(()) };
        // Someone else may have asked in the same moment. Their record does, unless it lacks our options.
        let other = if error.code() == Some(409) { session.find(namespace, name).await? } else { None };
        let will_do = |it: &MachineRefresh| {
            let (ours, theirs) = (json!(spec), json!(it.spec));
            let agrees = |option| ours[option].is_null() || ours[option] == theirs[option];
            it.machine() == name && it.is_open() && ["strategy", "cordon", "keep", "avoid"].into_iter().all(agrees)
        };
        other.filter(will_do).map(drop).ok_or(error)
    }

    pub(super) fn confirmation(&self) -> String {
        let node = node_suffix(self.machine.node.as_deref());
        let machine = format!("Machine {}{node}", self.machine.name());
        let asked = match &self.action {
            Action::Create => format!("Asked to refresh {machine}."),
            Action::Retry(_) => format!("Asked again to refresh {machine}."),
            Action::Follow(record) if self.is_by_name => format!(
                "{machine} has a refresh already, which is {}. It is now asked for by name, so no window or brake \
                 holds it.",
                record.phase()
            ),
            Action::Follow(record) => format!("{machine} has a refresh already, which is {}.", record.phase()),
        };
        // These may come from an earlier request, and then the user has not typed them.
        let strategy = self.spec.strategy.map(|it| format!("Its next attempt takes {it:?}."));
        let keep = if self.machine.may_be_draining() { Some(self.machine.has_keep_hook) } else { self.spec.keep };
        let options = options_in_words(&MachineRefreshSpec { keep, ..self.spec.clone() });
        Vec::from_iter([asked].into_iter().chain(strategy).chain(options)).join(" ")
    }
}

/// One that no controller has taken up yet is a person's too.
fn is_a_persons(record: &MachineRefresh) -> bool {
    record.ledger.as_ref().map_or(record.campaign.is_none(), |ledger| ledger.asks.contains_key(&Trigger::Direct))
}

/// The hook that keeps a VM is set, or left out, when the drain begins.
fn check_keep(session: &Session, machine: &Machine, keep: Option<bool>) -> Result<()> {
    let name = machine.name();
    match keep.filter(|keep| machine.may_be_draining() && *keep != machine.has_keep_hook) {
        Some(true) => bail!("it is too late to keep Machine {name}: it is being deleted, and its VM will go."),
        Some(false) => bail!("Machine {name} is being drained, and its VM stays. {}", kept::remedy(session, machine)),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plugin::selector;

    #[test]
    fn a_new_selector_takes_the_place_of_the_old_one_and_nothing_else_is_written() {
        let spec =
            |avoid| MachineRefreshSpec { avoid: selector::parse(avoid).ok(), keep: Some(true), ..Default::default() };
        let record = Arc::new(MachineRefresh { spec: spec("rack=1,ssd"), ..MachineRefresh::default() });
        let ask = |avoid| Ask {
            machine: Arc::default(),
            is_named: true,
            action: Action::Follow(record.clone()),
            spec: spec(avoid),
            is_by_name: false,
            typed: [false, false, true],
        };
        let patch = |avoid| ask(avoid).patch(&record, Some("on-call"), Timestamp::UNIX_EPOCH);
        let avoid = json!({"matchLabels": {"host": "a", "rack": null}, "matchExpressions": null});
        assert_eq!(patch("host=a"), Some(json!({"spec": {"avoid": avoid}})));
        assert_eq!(patch("rack=1,ssd"), None);

        let lent =
            MachineRefresh { lent_options: vec![("keep", "c".into()), ("avoid", "c".into())], ..(*record).clone() };
        let adopted = json!({"spec": {}, "metadata": {"annotations": {format!("{}avoid", keys::LENT): null}}});
        assert_eq!(ask("rack=1,ssd").patch(&lent, None, Timestamp::UNIX_EPOCH), Some(adopted));
    }
}
