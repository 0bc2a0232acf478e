//! What a dry run finds in the workload cluster, with the user's own right to its kubeconfig.

use super::forecast::{Forecast, Outlook};
use crate::plan::{self, Access, Explanation, Report, Settings};
use crate::plugin::session::Session;
use crate::workload;

pub async fn look_at(session: &Session, settings: &Settings, forecast: &mut Forecast) {
    let Forecast { snapshot, machines, cluster, namespace, .. } = forecast;
    let mut leaving: Vec<_> =
        machines.iter_mut().filter(|m| m.outlook != Outlook::Refused && m.node.is_some()).collect();
    if leaving.is_empty() {
        return;
    }
    workload::inspect(&session.api, snapshot, &leaving.iter().map(|m| m.machine.as_str()).collect::<Vec<_>>()).await;
    if let Access::Lost(why) = &snapshot.workload {
        // The controller's words for this would blame the Secret.
        let secret = format!("{cluster}-kubeconfig");
        let read =
            session.read::<serde::de::IgnoredAny>(&format!("/api/v1/namespaces/{namespace}/secrets/{secret}")).await;
        forecast.workloads_unchecked = Some(match read {
            Err(error) if error.code() == Some(403) => {
                format!("You may not read Secret {secret}. The controller makes these checks before it starts.")
            }
            _ => why.message.clone(),
        });
        return;
    }

    // Whether a finding holds the refresh back is for the planner to say.
    let now = snapshot.read_live_at.unwrap_or(session.now());
    let plan = plan::decide_and_report(snapshot, settings, now);
    let explanations =
        plan::explain(snapshot, settings, now, &Vec::from_iter(leaving.iter().map(|m| m.machine.as_str())));
    for (prospect, Explanation { gates, findings }) in leaving.iter_mut().zip(explanations) {
        let revised = plan.reports.iter().find_map(|report| match report {
            Report::RecordStatus { record, status, .. } if record.machine() == prospect.machine => Some(status),
            _ => None,
        });
        let reason = revised.and_then(|status| status.waiting_on.as_deref()).unwrap_or(&prospect.reason);
        if let Some(blocker) = findings.iter().find(|note| note.reason.as_str() == reason) {
            if prospect.outlook != Outlook::UnderWay {
                (prospect.outlook, prospect.message) = (Outlook::Blocked, blocker.message.clone());
            }
            prospect.reason = blocker.reason.to_string();
        }
        (prospect.gates, prospect.findings) = (gates, Some(findings));
    }
}
