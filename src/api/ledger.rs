//! What a MachineRefresh must remember when its status is lost, as in a restore or `clusterctl move`.
//!
//! It is JSON in an annotation on the record, and a stored format: add only fields that have a default.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::claim::Format;
use super::condition::whole_seconds;
use super::quantity::show_duration;
use super::reason::{Note, Reason};
use super::refresh::{Phase, Trigger};

/// The first bad spell, and two relapses.
pub const SPELLS_THAT_STAND: usize = 3;
const KEEP_RECORDS_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);

/// Who wants a Machine refreshed. The value identifies the request: a changed one is a new request.
pub type Asks = BTreeMap<Trigger, String>;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Ledger {
    pub format: Format,
    pub requested: Timestamp,
    pub asks: Asks,
    /// The most urgent trigger in `asks`. It stays when the requests are withdrawn.
    pub trigger: Trigger,
    pub health_check: Option<String>,
    /// What that check has found, in Cluster API's words.
    pub finding: Option<String>,
    /// When a check has asked for this Machine within a day. It outlasts the record's endings.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub bad_spells: BTreeSet<Timestamp>,
    /// What has become of the remediation that `tryFirst` names.
    pub reboot: Option<Note>,
    /// Set if the Machine is a replacement that has fallen sick young, or has never booted.
    pub sick_young: Option<SickYoung>,
    /// `None` until the Machine has been seen.
    pub binding: Option<Binding>,
    /// The id of a request on the pool that has this name, and meant an earlier Machine by it.
    pub earlier_pool_request: Option<String>,
    /// Attempts that have been used up.
    pub failures: u32,
    pub last_failure: Option<Note>,
    /// How many more a repair has been given after its last.
    pub extra_attempts: Option<u32>,
    /// The Machine that took over, from the point of no return.
    pub replacement: Option<String>,
    /// Set if the Machine was deleted with no spare.
    pub vacancy: Option<Vacancy>,
    /// Whether a `Surge` has had to give way to the pool's owner.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub gave_way: bool,
    /// Whether an attempt has found that a preflight check keeps its MachineSet from making a Machine.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_blocked: bool,
    /// Whether the Machine was deleted with the hook that keeps its VM.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub kept: bool,
    /// Whether it was deleted with someone else's `exclude-node-draining`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub undrained: bool,
    /// When we first found a pod on its Node that asks not to be disrupted.
    pub protected_since: Option<Timestamp>,
    /// Whether another such pod has landed there since.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub protected_again: bool,
    /// How far our drain has come. `None` if there is none.
    pub pods: Option<Pods>,
    /// The workloads that were seen with no ready pod during it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub outages: BTreeMap<String, Outage>,
    pub flaps: Option<Flaps>,
    pub ending: Option<Ending>,
    /// Whether `asks` has every request that existed when `spec.cancel` was set. Only a later one reopens the refresh.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cancel_seen: bool,
    /// The policy's [`settings`](super::policy::RefreshPolicySpec::settings), to finish with if it turns invalid.
    pub settings: Option<serde_json::Value>,
}

/// Where the Machine belongs, and which Machine of that name is meant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Binding {
    pub cluster: String,
    /// Its [key](super::pool).
    pub pool: Option<String>,
    /// If the Cluster's UID differs, it was moved or restored, and the Machine's UID is new too.
    pub cluster_uid: Option<String>,
    pub machine_uid: String,
}

#[skip_serializing_none]
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Vacancy {
    /// A Machine that was made before this is not the replacement.
    pub since: Timestamp,
    /// When we first saw the Machine gone. The replacement's time counts from then.
    pub gone_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Pods {
    /// It has none, so our drain has nothing to do.
    Absent,
    Moving,
    Moved,
    Returning,
}

#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outage {
    /// The length of those that have ended.
    pub lasted: SignedDuration,
    /// The start of one that has not.
    pub since: Option<Timestamp>,
}

impl Outage {
    pub fn end(&mut self, now: Timestamp) {
        let more = self.since.take().map(|since| now.duration_since(since)).unwrap_or_default();
        self.lasted = self.lasted.saturating_add(more.max(SignedDuration::ZERO));
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SickYoung {
    pub created: Timestamp,
    /// The digest of its pool's template.
    pub template: String,
    /// How many earlier Machines of this name, and so of this record, fell sick young before it.
    #[serde(default)]
    pub namesakes: u8,
}

/// How often the Machine has recovered after a spare was made for it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flaps {
    pub count: u32,
    pub last: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ending {
    pub outcome: Outcome,
    pub at: Timestamp,
    #[serde(flatten)]
    pub why: Note,
    /// After spares have kept failing, or pods have, the pool is held for as long as its template has this digest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holds_template: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Succeeded,
    Failed,
    Cancelled,
}

impl From<Outcome> for Phase {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Succeeded => Self::Succeeded,
            Outcome::Failed => Self::Failed,
            Outcome::Cancelled => Self::Cancelled,
        }
    }
}

impl Ledger {
    pub fn new(asks: Asks, requested: Timestamp) -> Self {
        let mut ledger = Self { requested, ..Self::default() };
        ledger.set_asks(asks);
        ledger
    }

    pub fn set_asks(&mut self, asks: Asks) {
        if let Some(&most_urgent) = asks.keys().next().filter(|_| self.is_open()) {
            self.trigger = most_urgent;
        }
        self.asks = asks;
    }

    pub fn is_open(&self) -> bool {
        self.ending.is_none()
    }

    /// When its record is deleted.
    pub fn expiry(&self) -> Option<Timestamp> {
        Some(self.ending.as_ref()?.at.checked_add(KEEP_RECORDS_FOR).unwrap_or(Timestamp::MAX))
    }

    /// Whether the refresh is past the point of no return.
    pub fn has_deleted(&self) -> bool {
        self.replacement.is_some() || self.vacancy.is_some()
    }

    /// Whether pods that we have moved did not run, so that the drain was taken back.
    pub fn has_done_harm(&self) -> bool {
        self.last_failure.as_ref().is_some_and(|why| why.reason == Reason::PodsNotReady)
    }

    /// Whether the Node has relapsed twice in a day, so that neither a recovery nor a reboot is trusted.
    pub fn keeps_relapsing(&self) -> bool {
        self.bad_spells.len() >= SPELLS_THAT_STAND
    }

    pub fn is_draining(&self) -> bool {
        matches!(self.pods, Some(Pods::Moving | Pods::Moved))
    }

    /// A sentence for each outage. `None` if there was none.
    pub fn outages_in_words(&self) -> Option<String> {
        let sentence = |(workload, outage): (&String, &Outage)| match outage.since {
            Some(since) => format!("{workload} has had no ready pod since {}.", whole_seconds(since)),
            None => {
                let seconds = SignedDuration::from_secs(outage.lasted.as_secs_f64().ceil() as i64);
                format!("{workload} had no ready pod for {}.", show_duration(seconds))
            }
        };
        (!self.outages.is_empty()).then(|| Vec::from_iter(self.outages.iter().map(sentence)).join(" "))
    }

    /// What became of a kept Machine's pods, to follow its name.
    pub fn drain_in_words(&self) -> &'static str {
        if self.undrained { "is not drained" } else { "is drained" }
    }

    pub fn pool(&self) -> Option<&str> {
        self.binding.as_ref()?.pool.as_deref()
    }

    /// Whether no person has asked: the brakes apply only to such a refresh.
    pub fn is_automatic(&self) -> bool {
        self.asks.keys().all(|trigger| matches!(trigger, Trigger::HealthCheck | Trigger::MaxAge))
    }

    /// Whether nobody has named this Machine: only such a refresh waits for a maintenance window.
    pub fn is_routine(&self) -> bool {
        self.asks.keys().all(|trigger| matches!(trigger, Trigger::Campaign | Trigger::WholePool | Trigger::MaxAge))
    }

    pub fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_that_has_no_cause_any_more_still_opens() {
        let ending = r#"{"outcome":"Failed","at":"2026-01-05T11:00:00Z","reason":"SelectorTooBroad","message":"why"}"#;
        assert_eq!(serde_json::from_str::<Ending>(ending).unwrap().why.message, "why");
    }

    #[test]
    fn a_ledger_of_format_1_opens_whole() {
        let stored = serde_json::json!({
            "format": 1, "requested": "2026-01-05T10:00:00Z", "trigger": "HealthCheck", "healthCheck": "workers",
            "asks": {"HealthCheck": "", "MaxAge": "2025-12-01T00:00:00Z"},
            "binding": {"cluster": "c", "pool": "md", "clusterUid": "u0", "machineUid": "u1"},
            "failures": 3, "lastFailure": {"reason": "ProvisionTimeout", "message": "too slow"},
            "replacement": "b", "flaps": {"count": 1, "last": "2026-01-05T09:00:00Z"},
            "ending": {"outcome": "Failed", "at": "2026-01-05T11:00:00Z", "reason": "AttemptsExhausted",
                       "message": "gave up", "holdsTemplate": "5f0c"},
        });
        let ledger: Ledger = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(serde_json::json!(ledger), stored);
    }
}
