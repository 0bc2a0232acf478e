//! A campaign, a cache, and an API server that applies the campaign's requests to both.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::api::campaign::RefreshCampaignStatus;
use crate::api::campaign_reason::CampaignReason;
use crate::api::campaign_targets::{CampaignTargetsSpec, Target};
use crate::api::keys;
use crate::campaign::decide::{Action, Input, Plan, decide};
use crate::campaign::hold::Answer;
use crate::campaign::request;
use crate::fleet::{Change, Store};
use crate::plan::tests::fixture::merge;
use crate::runtime::api::Verb;
use crate::view::{Campaign, Kind, MachineRefresh};

pub struct World {
    pub campaign: Campaign,
    pub store: Store,
    pub answer: Answer,
    pub now: Timestamp,
    /// How many requests the campaign has sent.
    pub writes: usize,
    /// The Machine of each MachineRefresh that it has made.
    pub created: Vec<String>,
    pub targets: CampaignTargetsSpec,
    /// Why the report cannot be stored.
    pub report_failure: Option<&'static str>,
    /// The entries of all pages, by their places.
    pub report: Value,
    spec: Value,
    objects: BTreeMap<(Kind, String), Value>,
}

impl World {
    /// Its targets are the Machines `m0`, `m1` and so on.
    pub fn new(machines: usize, spec: Value) -> Self {
        let names = Vec::from_iter((0..machines).map(|index| format!("m{index}")));
        let machines = names.iter().map(|name| Target::new("ns", name, &format!("{name:x<8}"))).collect();
        let mut world = Self {
            campaign: Campaign::default(),
            store: Store::default(),
            answer: Answer::Clear,
            now: "2027-01-01T00:00:00Z".parse().unwrap(),
            writes: 0,
            created: Vec::new(),
            targets: CampaignTargetsSpec { machines, ..Default::default() },
            report_failure: None,
            report: json!({}),
            spec: json!({"targets": {"namespaces": ["ns"]}}),
            objects: BTreeMap::new(),
        };
        (world.campaign.meta.name, world.campaign.meta.uid) = ("c".into(), "first".into());
        names.iter().for_each(|name| world.edit(Kind::Machine, name, json!({})));
        world.set(spec);
        world
    }

    /// Merges into the campaign's spec.
    pub fn set(&mut self, patch: Value) {
        merge(&mut self.spec, patch);
        self.campaign.spec = serde_json::from_value(self.spec.clone()).unwrap();
        self.campaign.meta.generation += 1;
    }

    pub fn edit(&mut self, kind: Kind, name: &str, patch: Value) {
        let new = || json!({"metadata": {"namespace": "ns", "name": name, "uid": format!("{name:x<8}")}});
        let object = self.objects.entry((kind, name.to_owned())).or_insert_with(new);
        merge(object, patch);
        self.store.apply(Change::Watched(kind.parse(&object.to_string()).unwrap()));
    }

    pub fn delete(&mut self, kind: Kind, name: &str) {
        if let Some(object) = self.objects.remove(&(kind, name.to_owned())) {
            self.store.apply(Change::Deleted(kind.parse(&object.to_string()).unwrap()));
        }
    }

    pub fn pass(&mut self, minutes: i64) {
        self.now += SignedDuration::from_mins(minutes);
    }

    pub fn plan(&self) -> Plan {
        let Self { campaign, targets, store, answer, now, .. } = self;
        decide(&Input {
            campaign,
            targets,
            store,
            answer,
            failure: None,
            report_failure: self.report_failure,
            now: *now,
        })
    }

    pub fn act(&mut self, action: &Action) {
        let write = request::of_action(action, &self.campaign, None);
        let name = write.body["metadata"]["name"].as_str().or(write.path.rsplit('/').next()).unwrap().to_owned();
        assert_eq!(self.objects.contains_key(&(Kind::MachineRefresh, name.clone())), write.verb != Verb::Create);
        self.created.extend(write.body["spec"]["machineName"].as_str().map(str::to_owned));
        self.edit(Kind::MachineRefresh, &name, write.body);
        self.writes += 1;
    }

    /// Decides and writes until the campaign waits or has ended, and returns why.
    pub fn settle(&mut self) -> CampaignReason {
        for _ in 0..10 {
            let Plan { actions, report, status, .. } = self.plan();
            if self.status().has_ended() || (actions.is_empty() && status == *self.status()) {
                return self.status().reason().unwrap();
            }
            actions.iter().for_each(|action| self.act(action));
            if actions.is_empty() {
                self.writes += report.len() + 1;
                report.values().for_each(|page| merge(&mut self.report, json!(page.targets)));
                self.campaign.status = status;
            }
        }
        panic!("it does not stop writing: {:?}", self.plan());
    }

    pub fn status(&self) -> &RefreshCampaignStatus {
        &self.campaign.status
    }

    pub fn progress(&mut self) -> String {
        self.settle();
        self.status().progress.clone().unwrap()
    }

    pub fn record_name(&self, machine: &str) -> String {
        format!("{}-{machine}", crate::campaign::names::unique_name(&self.campaign))
    }

    pub fn record(&self, machine: &str) -> &MachineRefresh {
        self.store.records.get("ns", &self.record_name(machine)).unwrap()
    }

    /// The Machines whose MachineRefresh of the campaign's is open.
    pub fn open(&self) -> Vec<String> {
        let open = self.store.records.all().filter(|record| record.made_by.is_some() && record.is_open());
        open.map(|record| record.machine().to_owned()).collect()
    }

    pub fn set_ledger(&mut self, record: &str, ledger: Value) {
        let annotations = json!({keys::LEDGER: ledger.to_string(), keys::RETRY: null});
        self.edit(Kind::MachineRefresh, record, json!({"metadata": {"annotations": annotations}}));
    }

    pub fn end(&mut self, machine: &str, outcome: &str, reason: &str) {
        let ending = json!({"outcome": outcome, "reason": reason, "message": "", "at": self.now});
        let replacement = (outcome == "Succeeded").then(|| format!("new-{machine}"));
        self.set_ledger(&self.record_name(machine), json!({"ending": ending, "replacement": replacement}));
    }

    pub fn set_node_ready(&mut self, machine: &str, status: &str) {
        let conditions = json!([{"type": "NodeReady", "status": status}]);
        self.edit(Kind::Machine, machine, json!({"status": {"nodeRef": {"name": "n"}, "conditions": conditions}}));
    }

    /// The replacement of `m0` is `new-m0`.
    pub fn replace(&mut self, machine: &str) {
        self.delete(Kind::Machine, machine);
        self.set_node_ready(&format!("new-{machine}"), "True");
        self.end(machine, "Succeeded", "Refreshed");
    }

    pub fn fail(&mut self, machine: &str) {
        self.end(machine, "Failed", "AttemptsExhausted");
    }

    pub fn replace_all_open(&mut self) {
        self.open().iter().for_each(|machine| self.replace(machine));
    }
}
