//! Whether the namespace that was checked is the one that matters.

use std::collections::BTreeSet;

use super::{Finding, Warning, not_checked, passed};
use crate::api::API_VERSION;
use crate::api::refresh::Phase;
use crate::plugin::session::{Session, collection};
use crate::text::listed;
use crate::view::{Kind, MachineRefresh};

pub async fn check(session: &Session) -> Vec<Finding> {
    let Some(namespace) = &session.namespace else { return Vec::new() };
    let is_empty = session.may_list(&[Kind::Cluster]) && session.fleet.store.clusters.all().next().is_none();
    let empty = is_empty.then(|| {
        Warning
            .because("NoCluster", format!("Namespace {namespace} has no Cluster."))
            .about_any("Namespace", "", namespace)
            .remedy("Check -n, or add -A.")
    });
    empty.into_iter().chain([elsewhere(session, namespace).await]).collect()
}

async fn elsewhere(session: &Session, namespace: &str) -> Finding {
    let path = collection(API_VERSION, None, Kind::MachineRefresh.plural());
    let records: Vec<MachineRefresh> = match session.list_at(&path, None).await {
        Ok(records) => records,
        Err(error) => return not_checked(&format!("list the refreshes outside namespace {namespace}"), &error),
    };
    let troubled = records.iter().filter(|record| record.needs_attention() && record.phase() != Phase::Succeeded);
    let others = BTreeSet::from_iter(troubled.map(|record| &record.meta.namespace).filter(|it| *it != namespace));
    let only = format!("Only namespace {namespace} is checked.");
    let finding = match listed(others).as_str() {
        "" => passed(format!("{only} No refresh in another has failed or is held.")),
        others => Warning
            .because("TroubleElsewhere", format!("{only} A refresh has failed or is held in namespace {others}.")),
    };
    finding.remedy("To check all: kubectl refresh doctor -A")
}
