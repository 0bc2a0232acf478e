//! Which Machines a campaign means, and in which order.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};

use crate::api::campaign::{RefreshCampaignSpec, Targets, Template};
use crate::api::campaign_reason::{CampaignNote, CampaignReason};
use crate::api::campaign_targets::{CampaignTargetsSpec, MAX_BYTES, MAX_TARGETS, Target};
use crate::api::reason::Note;
use crate::api::refresh::MachineRefreshSpec;
use crate::api::request::Due;
use crate::fleet::{Fleet, Store};
use crate::plan::{self, Subject};
use crate::text::{listed, quoted};
use crate::view::Machine;

/// `spec.targets`, parsed. A selector that is empty is none.
pub struct Criteria {
    pub namespaces: Vec<String>,
    pub clusters: Option<Selector>,
    pub machines: Option<Selector>,
    pub nodes: Option<Selector>,
    created_before: Option<Timestamp>,
}

impl Criteria {
    pub fn parse(targets: &Targets) -> Result<Self, String> {
        let time = |text: &String| match Due::of(text) {
            Due::At(time) => Ok(time),
            _ => Err(format!("spec.targets.createdBefore: {} is no time. Write it like 2027-03-01", quoted(text))),
        };
        let it = Self {
            namespaces: targets.namespaces.clone(),
            clusters: selector("targets.clusterSelector", &targets.cluster_selector)?,
            machines: selector("targets.machineSelector", &targets.machine_selector)?,
            nodes: selector("targets.nodeSelector", &targets.node_selector)?,
            created_before: targets.created_before.as_ref().map(time).transpose()?,
        };
        let has_selector = it.clusters.is_some() || it.machines.is_some() || it.nodes.is_some();
        if !has_selector && it.namespaces.is_empty() && it.created_before.is_none() {
            return Err("spec.targets would select every Machine. Give namespaces, createdBefore or a selector".into());
        }
        Ok(it)
    }

    /// The Machines that match as far as the cache can tell: it has no labels of Machines or Nodes.
    pub fn candidates(&self, store: &Store) -> Vec<Arc<Machine>> {
        let matches = |machine: &&Arc<Machine>| {
            let cluster = store.clusters.get(&machine.meta.namespace, &machine.cluster);
            (self.namespaces.is_empty() || self.namespaces.contains(&machine.meta.namespace))
                && self.created_before.is_none_or(|time| machine.meta.created < time)
                && self.clusters.as_ref().is_none_or(|wanted| cluster.is_some_and(|it| wanted.matches(&it.labels)))
                && (self.nodes.is_none() || machine.node.is_some())
        };
        store.machines.all().filter(matches).cloned().collect()
    }
}

fn selector(field: &str, typed: &Option<LabelSelector>) -> Result<Option<Selector>, String> {
    let parsed = Selector::try_from(typed.clone().unwrap_or_default()).map_err(|_| {
        format!("spec.{field}: use the operator In or NotIn with values, or Exists or DoesNotExist without")
    })?;
    Ok(Some(parsed).filter(|it| !it.selects_all()))
}

/// Such a Machine needs no refresh.
pub fn is_leaving(machine: &Machine, store: &Store) -> bool {
    let cluster = store.clusters.get(&machine.meta.namespace, &machine.cluster);
    machine.is_deleting() || machine.is_kept() || cluster.is_some_and(|it| it.meta.deleting)
}

/// The spec of the campaign's MachineRefresh for a Machine.
pub fn record_spec(campaign: &RefreshCampaignSpec, machine: &str) -> MachineRefreshSpec {
    let Template { reason, strategy, cordon, keep, avoid, requested_by } =
        campaign.template.clone().unwrap_or_default();
    let (machine_name, reason) = (machine.to_owned(), reason.or(campaign.reason.clone()));
    MachineRefreshSpec { machine_name, reason, cancel: None, strategy, cordon, keep, avoid, requested_by }
}

pub struct Choice {
    /// The pools take turns, each with its oldest Machine first. So a stage is spread over them, and their budgets
    /// let it run side by side. Those that are leaving come last: the campaign has only to see them gone.
    pub targets: Vec<Arc<Machine>>,
    pub left_out: Vec<(Arc<Machine>, Note)>,
}

impl Choice {
    pub fn among(matching: Vec<Arc<Machine>>, spec: &RefreshCampaignSpec, fleet: &Fleet, now: Timestamp) -> Self {
        let (leaving, staying): (Vec<_>, Vec<_>) = matching.into_iter().partition(|it| is_leaving(it, &fleet.store));
        let mut pools: BTreeMap<Subject, Vec<Arc<Machine>>> = BTreeMap::new();
        for machine in staying {
            pools.entry(Subject::of_machine(&machine)).or_default().push(machine);
        }
        let (mut turns, mut left_out) = (Vec::new(), Vec::new());
        for (subject, mut machines) in pools {
            let mut refused =
                plan::refusals(fleet.store.snapshot(&subject), &fleet.settings, now, &record_spec(spec, ""));
            machines.sort_by_key(|machine| machine.meta.created);
            let mut turn = 0..;
            for machine in machines {
                match refused.remove(machine.name()) {
                    Some(why) => left_out.push((machine, why)),
                    None => turns.push((turn.next(), machine)),
                }
            }
        }
        turns.sort_by_key(|(turn, _)| *turn);
        Self { targets: turns.into_iter().map(|(_, machine)| machine).chain(leaving).collect(), left_out }
    }

    /// What is stored, or why the campaign is refused.
    pub fn to_stored(&self, instance: &str) -> Result<CampaignTargetsSpec, CampaignNote> {
        let target = |it: &Arc<Machine>| Target::new(&it.meta.namespace, it.name(), &it.meta.uid);
        let named = listed(self.left_out.iter().map(|(machine, why)| format!("{} ({})", target(machine), why.reason)));
        let first = self.left_out.first();
        let stored = CampaignTargetsSpec {
            instance: instance.to_owned(),
            machines: self.targets.iter().map(target).collect(),
            left_out: self.left_out.len() as i32,
            left_out_message: first.map(|(_, why)| format!("Left out: {named}. {}", why.message)).unwrap_or_default(),
        };
        let (count, bytes) = (stored.machines.len(), serde_json::json!(stored).to_string().len());
        if count == 0 {
            Err(CampaignReason::NoTargets.note(match first {
                Some(_) => format!("Each Machine that matches would be refused. {}", stored.left_out_message),
                None => {
                    "No Machine matches the targets. Check the namespaces and the labels, which are case-sensitive, \
                         and create another campaign."
                        .to_owned()
                }
            }))
        } else if count > MAX_TARGETS || bytes > MAX_BYTES {
            Err(CampaignReason::TooManyTargets.note(format!(
                "{count} Machines match, and their list takes {bytes} bytes. A campaign holds {MAX_TARGETS} Machines \
                 and {MAX_BYTES} bytes. Split it, as by namespace."
            )))
        } else {
            Ok(stored)
        }
    }
}
