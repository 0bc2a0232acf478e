//! What a dry run finds in the workload cluster, with the user's own right to its kubeconfig.

use serde::de::IgnoredAny;

use super::preview::{Outlook, Preview};
use crate::api::reason::Reason;
use crate::plan::{self, Access, Explanation, Report};
use crate::plugin::session::Session;
use crate::workload;

pub async fn check(session: &Session, preview: &mut Preview) {
    let Preview { snapshot, machines, cluster, namespace, workloads_unchecked, .. } = preview;
    let leaving: Vec<_> = machines.iter_mut().filter(|m| m.outlook != Outlook::Refused && m.node.is_some()).collect();
    let names: Vec<&str> = leaving.iter().map(|m| m.machine.as_str()).collect();
    if names.is_empty() {
        return;
    }
    workload::inspect(&session.api, snapshot, &names).await;
    if let Access::Lost(why) = &snapshot.workload {
        // The message is written for the controller, and blames the Secret even if only this user may not read it.
        let secret = format!("{cluster}-kubeconfig");
        let read = session.read::<IgnoredAny>(&format!("/api/v1/namespaces/{namespace}/secrets/{secret}")).await;
        let forbidden =
            format!("You may not read Secret {secret}. The controller makes these checks before it starts.");
        let is_forbidden = read.is_err_and(|error| error.code() == Some(403));
        *workloads_unchecked = Some(if is_forbidden { forbidden } else { why.message.clone() });
        return;
    }

    // A finding blocks a refresh if the planner, now that it sees the pods, gives it as the reason to wait.
    let (settings, now) = (&session.fleet.settings, snapshot.read_live_at.unwrap_or(session.now()));
    let plan = plan::decide_and_report(snapshot, settings, now);
    let explanations = plan::explain(snapshot, settings, now, &names);
    for (it, Explanation { gates, findings, .. }) in leaving.into_iter().zip(explanations) {
        let revised = plan.reports.iter().find_map(|report| match report {
            Report::RecordStatus { record, status, .. } if record.machine() == it.machine => Some(status),
            _ => None,
        });
        let reason = revised.and_then(|status| status.waiting_on.as_deref()).unwrap_or(&it.reason);
        // Such a pod ends by itself, or its time runs out, so it blocks nothing.
        let (protected, others): (Vec<_>, Vec<_>) = findings.iter().partition(|it| it.reason == Reason::ProtectedPod);
        if let Some(blocker) = others.into_iter().find(|note| note.reason.as_str() == reason) {
            if it.outlook != Outlook::UnderWay {
                (it.outlook, it.message) = (Outlook::Blocked, blocker.message.clone());
            }
            it.reason = blocker.reason.to_string();
        } else if let Some(pod) = protected.first().filter(|_| it.outlook == Outlook::Starts) {
            (it.outlook, it.reason, it.message) = (Outlook::Waits, pod.reason.to_string(), pod.message.clone());
        }
        (it.gates, it.findings) = (if it.handed_back { Vec::new() } else { gates }, Some(findings));
    }
}
