//! Each write of a campaign, as a request.

use serde_json::{Value, json};

use super::decide::Action;
use super::names::{record_name, unique_name};
use super::targets::record_spec;
use crate::api::API_VERSION;
use crate::api::campaign::{self, RefreshCampaignStatus};
use crate::api::campaign_report::{self, CampaignReportSpec};
use crate::api::campaign_targets::{self, CampaignTargetsSpec};
use crate::api::keys::{self, capi};
use crate::runtime::api::{Verb, Write};
use crate::view::{Campaign, Kind, MachineRefresh};

/// Only `Create` and `AddOptions` look at the campaign. `filter` is the value of `--watch-filter`.
pub fn of_action(action: &Action, campaign: &Campaign, filter: Option<&str>) -> Write {
    let gate = format!("{}{}", keys::GATE, keys::CAMPAIGN_GATE);
    match action {
        Action::Create(target) => {
            let stage = campaign.status.stage.unwrap_or(0).to_string();
            let mut metadata = json!({
                "name": record_name(&unique_name(campaign), target),
                "labels": {keys::CAMPAIGN: campaign.meta.name},
                "annotations": {keys::CAMPAIGN_UID: campaign.meta.uid, keys::CAMPAIGN_STAGE: stage},
            });
            if let Some(filter) = filter {
                metadata["labels"][capi::WATCH_FILTER] = json!(filter);
            }
            let (kind, spec) = (Kind::MachineRefresh, record_spec(&campaign.spec, &target.name));
            create(kind.path(&target.namespace), kind.name(), metadata, json!(spec))
        }
        Action::Retry(record) => annotate(record, json!({keys::RETRY: "campaign"})),
        Action::AddOptions(record, options) => {
            let notes = options.keys().map(|option| (format!("{}{option}", keys::LENT), campaign.meta.uid.clone()));
            let mut write = annotate(record, notes.collect());
            write.body["spec"] = json!(options);
            write
        }
        Action::RemoveOptions(record, options) => {
            let mut write = annotate(record, options.iter().map(|it| (format!("{}{it}", keys::LENT), ())).collect());
            write.body["spec"] = options.iter().map(|option| (*option, ())).collect();
            // A person may have made one of them their own since.
            write.body["metadata"]["resourceVersion"] = json!(record.meta.version.to_string());
            write
        }
        Action::Hold(record, reason) => annotate(record, json!({gate: reason.to_string()})),
        Action::LetGo(record) => annotate(record, json!({gate: null})),
        Action::Withdraw(record) => annotate(record, json!({gate: null, keys::WITHDRAWN: "true"})),
    }
}

pub fn of_targets(campaign: &Campaign, targets: &CampaignTargetsSpec) -> Write {
    let metadata = owned_by(campaign, &unique_name(campaign));
    create(campaign_targets::PATH.to_owned(), "CampaignTargets", metadata, json!(targets))
}

/// The write that adds these entries to a page of the report, and the one for a page that does not exist yet.
pub fn of_report(campaign: &Campaign, page: usize, entries: &CampaignReportSpec) -> [Write; 2] {
    let (name, path) = (format!("{}-{page}", unique_name(campaign)), campaign_report::PATH);
    [
        Write { verb: Verb::MergePatch, path: format!("{path}/{name}"), body: json!({"spec": entries}) },
        create(path.to_owned(), campaign_report::KIND, owned_by(campaign, &name), json!(entries)),
    ]
}

fn owned_by(Campaign { meta, .. }: &Campaign, name: &str) -> Value {
    let owner = json!({"apiVersion": API_VERSION, "kind": campaign::KIND, "name": meta.name, "uid": meta.uid});
    json!({"name": name, "labels": {keys::CAMPAIGN: meta.name}, "ownerReferences": [owner]})
}

/// See [`Campaign::chosen_as`].
pub fn of_chosen_mark(Campaign { meta, .. }: &Campaign) -> Write {
    let body = json!({"metadata": {"uid": meta.uid, "annotations": {keys::CAMPAIGN_UID: meta.uid}}});
    Write { verb: Verb::MergePatch, path: format!("{}/{}", campaign::PATH, meta.name), body }
}

/// It applies only to the version that the decision has read.
pub fn of_status(campaign: &Campaign, status: &RefreshCampaignStatus) -> Write {
    Write::of_status(&format!("{}/{}", campaign::PATH, campaign.meta.name), campaign.meta.version, status)
}

fn create(path: String, kind: &str, metadata: Value, spec: Value) -> Write {
    let body = json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec});
    Write { verb: Verb::Create, path, body }
}

fn annotate(MachineRefresh { meta, .. }: &MachineRefresh, annotations: Value) -> Write {
    let path = format!("{}/{}", Kind::MachineRefresh.path(&meta.namespace), meta.name);
    Write { verb: Verb::MergePatch, path, body: json!({"metadata": {"uid": meta.uid, "annotations": annotations}}) }
}
