//! Kubernetes Events, sent in the background so that no step waits for one.
//!
//! kube's Recorder folds Events of one reason into a series that keeps the first message, and
//! each attempt of ours names other Machines.

use jiff::Timestamp;
use serde_json::json;
use tokio::sync::mpsc;

use crate::api::campaign;
use crate::api::reason::{Note, Reason, Severity};
use crate::api::{API_VERSION, MANAGER};
use crate::runtime::api::{Api, Verb, Write};
use crate::text::{clipped, harmless};
use crate::view::{Kind, MachineRefresh, Meta};

/// Events beyond this are dropped. The conditions and the log still have the same facts.
const BACKLOG: usize = 1024;
const MAX_NOTE_BYTES: usize = 1024;
/// Leaves most of that for the message.
const MAX_ATTRIBUTION_CHARS: usize = 160;
/// Leaves room in a name for the time.
const MAX_NAME_CHARS: usize = 200;

pub struct Events(mpsc::Sender<Write>);

impl Events {
    pub fn start(api: Api) -> Self {
        let (sender, mut backlog) = mpsc::channel(BACKLOG);
        tokio::spawn(async move {
            while let Some(event) = backlog.recv().await {
                if let Err(error) = api.write(&event).await {
                    tracing::warn!(%error, "An Event was not recorded");
                    tokio::time::sleep(error.retry_after()).await;
                }
            }
        });
        Self(sender)
    }

    pub fn publish(&self, record: &MachineRefresh, note: &Note) {
        let (reason, message) = (note.reason, who_and_why(record, note) + &note.message);
        self.publish_about(Kind::MachineRefresh.name(), &record.meta, reason.as_str(), reason.severity(), &message);
    }

    /// Kubernetes keeps the Events of a cluster-scoped object in `default`, which may be a tenant's namespace. A
    /// campaign's messages name the Machines and series of all tenants, so its Events have only the reason.
    pub fn publish_for_campaign(&self, meta: &Meta, reason: &str, severity: Severity) {
        let message = format!("To see more: kubectl refresh status campaign/{}", meta.name);
        self.publish_about(campaign::KIND, meta, reason, severity, &message);
    }

    fn publish_about(&self, kind: &str, meta: &Meta, reason: &str, severity: Severity, message: &str) {
        let now = Timestamp::now();
        let message = clipped(&harmless(message), MAX_NOTE_BYTES - '…'.len_utf8());
        let stem: String = meta.name.chars().take(MAX_NAME_CHARS).collect();
        let body = json!({
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            "metadata": {"name": format!("{}.{:x}", stem.trim_end_matches(['.', '-']), now.as_nanosecond())},
            "eventTime": format!("{now:.6}"),
            "type": format!("{severity:?}"),
            "reason": reason,
            "action": "Refresh",
            "note": message[..message.floor_char_boundary(MAX_NOTE_BYTES)],
            "regarding": {
                "apiVersion": API_VERSION,
                "kind": kind,
                "namespace": meta.namespace,
                "name": meta.name,
                "uid": meta.uid,
            },
            "reportingController": MANAGER,
            "reportingInstance": MANAGER,
        });
        let namespace = if meta.namespace.is_empty() { "default" } else { &meta.namespace };
        let path = format!("/apis/events.k8s.io/v1/namespaces/{namespace}/events");
        if self.0.try_send(Write { verb: Verb::Create, path, body }).is_err() {
            tracing::debug!("An Event was dropped: too many are waiting");
        }
    }
}

/// For the Events at the start and the end of a refresh, which outlast a record that is deleted.
fn who_and_why(MachineRefresh { spec, .. }: &MachineRefresh, note: &Note) -> String {
    use Reason::{Admitted, AttemptsExhausted, Cancelled, Kept, Refreshed};
    let is_due = matches!(note.reason, Admitted | Refreshed | Kept | Cancelled | AttemptsExhausted);
    let short = |text: &str| format!("{:?}", clipped(text, MAX_ATTRIBUTION_CHARS));
    let who = spec.requested_by.as_deref().map(|who| format!("Requested by {}. ", short(who)));
    let why = spec.reason.as_deref().filter(|why| !why.is_empty()).map(|why| format!("Reason: {}. ", short(why)));
    who.into_iter().chain(why).filter(|_| is_due).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_and_the_last_event_say_who_has_asked_and_why() {
        let (sender, mut backlog) = mpsc::channel(2);
        let (events, mut record) = (Events(sender), MachineRefresh::default());
        (record.spec.requested_by, record.spec.reason) = (Some("on-call".into()), Some("bad\nNIC".into()));
        [Reason::Refreshed, Reason::Draining].iter().for_each(|reason| events.publish(&record, &reason.note("Done.")));
        assert_eq!(backlog.try_recv().unwrap().body["note"], r#"Requested by "on-call". Reason: "bad\nNIC". Done."#);
        assert_eq!(backlog.try_recv().unwrap().body["note"], "Done.");
    }

    #[test]
    fn a_stored_message_stays_one_line_of_text() {
        let (sender, mut backlog) = mpsc::channel(1);
        let stored = Note { reason: Reason::Cancelled, message: "a\nb\x1b[2J\u{202e}".to_owned() };
        Events(sender).publish(&MachineRefresh::default(), &stored);
        assert_eq!(backlog.try_recv().unwrap().body["note"], r"a b\u{1b}[2J\u{202e}");
    }
}
