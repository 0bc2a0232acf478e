//! An attempt that needs no claim: all that recovery needs, kept on the flagged Machine itself.
//!
//! It is JSON in an annotation, and a stored format: add only fields that have a default.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::claim::{Format, Target};
use super::strategy::Strategy;
use crate::text::digest;

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub format: Format<2>,
    pub strategy: Strategy,
    pub since: Timestamp,
    /// How long the spare has, from the moment of the baseline.
    pub timeout: SignedDuration,
    pub target: Target,
    /// `None` until the Machine is detached, or held in its control plane.
    pub baseline: Option<Baseline>,
    pub reattached_at: Option<Timestamp>,
    /// Only for the `Surge` of a control plane.
    pub outdating: Option<Outdating>,
    /// The digest of its pool's template when the attempt began.
    pub template: Option<String>,
}

/// How far KubeadmControlPlane has followed us in taking the Machine for outdated, or for up to date again.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Outdating {
    /// Whether the Machine has had `UpToDate=False`.
    pub seen: bool,
    /// When a rollback found the template's name as it had been.
    pub undone_at: Option<Timestamp>,
    /// When we last changed the Machine, only to have KubeadmControlPlane look at it.
    pub touched_at: Option<Timestamp>,
    /// When a rollback had moved `delete-machine` from the Machine to its spare.
    pub unmarked_at: Option<Timestamp>,
}

/// The pool at the moment that it was given cause to make the spare.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    pub at: Timestamp,
    /// The pool's replicas.
    pub replicas: u32,
    /// Its Machines, less those that were being deleted and the spares of other attempts. Any other is new.
    pub existing: BTreeSet<String>,
    /// A digest of the two. With a name edited out, an old Machine would pass for the spare.
    check: String,
}

impl Baseline {
    pub fn new(at: Timestamp, replicas: u32, existing: BTreeSet<String>) -> Self {
        Self { at, replicas, check: check(replicas, &existing), existing }
    }
}

fn check(replicas: u32, existing: &BTreeSet<String>) -> String {
    digest(&serde_json::json!([replicas, existing]).to_string())
}

impl Attempt {
    pub fn new(strategy: Strategy, since: Timestamp, timeout: SignedDuration, target: Target) -> Self {
        let (baseline, reattached_at, outdating, template) = Default::default();
        Self { format: Format, strategy, since, timeout, target, baseline, reattached_at, outdating, template }
    }

    /// `machine` is the name of the Machine that has the annotation.
    pub fn parse(json: &str, machine: &str) -> Result<Self, String> {
        let attempt: Self = serde_json::from_str(json).map_err(|error| error.to_string())?;
        let fault = if attempt.target.machine != machine {
            "it is about another Machine"
        } else if attempt.strategy == Strategy::Surge && attempt.outdating.is_none() {
            "its strategy is Surge, which uses a claim"
        } else if attempt.baseline.as_ref().is_some_and(|it| it.check != check(it.replicas, &it.existing)) {
            "its list of Machines has been edited"
        } else if !attempt.timeout.is_positive() {
            "its timeout is not above zero"
        } else {
            return Ok(attempt);
        };
        Err(fault.to_owned())
    }

    pub fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_2: &str = r#"{"format":2,"strategy":"Detach","since":"2026-01-05T10:00:00Z","timeout":"PT20M",
        "target":{"machine":"a","uid":"u1","set":"md-x","record":"a","attempt":2,
                  "dropped":{"failed":true,"reason":"ProvisionTimeout","message":"too slow","spare":"c"}},
        "baseline":{"at":"2026-01-05T10:00:01Z","replicas":2,"existing":["a","b"],"check":"6888463b0195f7ca"},
        "reattachedAt":"2026-01-05T10:21:00Z"}"#;

    #[test]
    fn an_attempt_of_format_2_opens_whole() {
        let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
        assert_eq!(json(&Attempt::parse(FORMAT_2, "a").unwrap().to_json()), json(FORMAT_2));
    }

    #[test]
    fn an_attempt_on_a_control_plane_opens_whole() {
        let stored = serde_json::json!({
            "format": 2, "strategy": "Surge", "since": "2026-01-05T10:00:00Z", "timeout": "PT20M",
            "target": {"machine": "a", "uid": "u1", "set": "", "record": "a", "attempt": 1},
            "outdating": {"seen": true, "undoneAt": "2026-01-05T10:21:00Z", "touchedAt": "2026-01-05T10:21:02Z"},
        });
        assert_eq!(serde_json::json!(Attempt::parse(&stored.to_string(), "a").unwrap()), stored);
    }

    #[test]
    fn an_edited_attempt_is_refused() {
        for (from, to, fault) in [
            (r#""format":2"#, r#""format":3"#, "later release"),
            (r#"["a","b"]"#, r#"["a"]"#, "edited"),
            (r#""replicas":2"#, r#""replicas":9"#, "edited"),
            (r#""machine":"a""#, r#""machine":"b""#, "another Machine"),
            ("Detach", "Surge", "uses a claim"),
            ("PT20M", "PT0S", "above zero"),
        ] {
            let error = Attempt::parse(&FORMAT_2.replace(from, to), "a").unwrap_err();
            assert!(error.contains(fault), "{to}: {error}");
        }
    }
}
