//! The claim of a `Surge`: a pool's lock, the proof that its pause is ours, and all that recovery needs.
//!
//! It is JSON in an annotation on the MachineDeployment, and a stored format: add only fields
//! that have a default.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::reason::{Note, Reason};

/// All annotations of an object share 256 KiB. This fits about 3,000 Machine names.
pub const MAX_BYTES: usize = 200 * 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Claim {
    pub format: Format,
    pub since: Timestamp,
    /// How long the spares have, from the moment that the set is raised.
    pub timeout: SignedDuration,
    /// The MachineDeployment's UID. If it differs, the pool was moved or restored, and every UID is new.
    pub pool_uid: String,
    /// The MachineDeployment's replicas.
    pub replicas: u32,
    /// A digest of the rest of the MachineDeployment's spec.
    pub spec: String,
    /// The MachineSet that makes the spares.
    pub set: String,
    /// The only version of that set on which it may be raised. Once it has another, no raise can be on its way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set_version: Option<u64>,
    /// The replicas of each MachineSet before we touched it.
    pub sets: BTreeMap<String, u32>,
    pub targets: Vec<Target>,
    /// The Machines that the pool had. Any other is a spare. Names, because a move changes UIDs and times.
    pub existing: BTreeSet<String>,
}

/// A flagged Machine that a claim or an attempt covers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    pub machine: String,
    pub uid: String,
    pub set: String,
    pub record: String,
    pub attempt: u32,
    /// Set once we have decided to keep the Machine. Stored, so that the rollback goes on even if its cause ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dropped: Option<Dropped>,
    #[serde(default, skip_serializing_if = "Clock::has_never_stopped")]
    pub clock: Clock,
}

impl Target {
    pub fn has_done_harm(&self) -> bool {
        self.dropped.as_ref().is_some_and(Dropped::is_harm)
    }

    /// Whether its attempt has failed because of this spare.
    pub fn rejects(&self, spare: &str) -> bool {
        self.dropped.as_ref().is_some_and(|dropped| dropped.spare.as_deref() == Some(spare))
    }
}

/// The time that does not count toward the timeout, since we waited for something other than the spare.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Clock {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_at: Option<Timestamp>,
    /// The length of the stops that have ended.
    pub stopped_for: SignedDuration,
}

impl Clock {
    fn has_never_stopped(&self) -> bool {
        *self == Self::default()
    }

    pub fn stopped(self, now: Timestamp) -> Self {
        Self { stopped_at: self.stopped_at.or(Some(now)), ..self }
    }

    pub fn running(self, now: Timestamp) -> Self {
        let stop = self.stopped_at.map(|time| now.duration_since(time)).filter(SignedDuration::is_positive);
        Self { stopped_at: None, stopped_for: self.stopped_for.saturating_add(stop.unwrap_or_default()) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dropped {
    /// Whether this uses up one of the attempts.
    pub failed: bool,
    #[serde(flatten)]
    pub why: Note,
    /// The spare to remove, if one of several is at fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spare: Option<String>,
}

impl Dropped {
    /// Whether pods that we have moved did not run.
    pub fn is_harm(&self) -> bool {
        self.why.reason == Reason::PodsNotReady
    }
}

/// Reads only the format that this release knows, so that a later one is never misread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct Format<const N: u32 = 1>;

impl<const N: u32> TryFrom<u32> for Format<N> {
    type Error = String;

    fn try_from(format: u32) -> Result<Self, String> {
        if format == N { Ok(Self) } else { Err(format!("format {format} is from a later release")) }
    }
}

impl<const N: u32> From<Format<N>> for u32 {
    fn from(_: Format<N>) -> Self {
        N
    }
}

impl Claim {
    /// Anyone can edit an annotation, and these counts say how far a MachineSet is scaled down.
    pub fn parse(json: &str) -> Result<Self, String> {
        let claim: Self = serde_json::from_str(json).map_err(|error| error.to_string())?;
        let Self { sets, existing, targets, .. } = &claim;
        let in_sets: u64 = sets.values().copied().map(u64::from).sum();
        let known =
            targets.iter().filter(|target| existing.contains(&target.machine) && sets.contains_key(&target.set));
        let fault = if in_sets != u64::from(claim.replicas) || in_sets != existing.len() as u64 {
            "its replicas, sets and existing Machines do not add up"
        } else if targets.is_empty() || BTreeSet::from_iter(known.map(|target| &target.machine)).len() < targets.len() {
            "its targets are not among its existing Machines and sets"
        } else if !claim.timeout.is_positive() {
            "its timeout is not above zero"
        } else {
            return Ok(claim);
        };
        Err(fault.to_owned())
    }

    /// The replicas of the set that makes the spares, while it is raised.
    pub fn raised_count(&self) -> u32 {
        self.sets.get(&self.set).copied().unwrap_or_default().saturating_add(self.targets.len() as u32)
    }

    /// Those of these names that the pool did not have. They must be sorted, which saves a search for each.
    pub fn unknown<'a>(&self, sorted: impl IntoIterator<Item = &'a str>) -> BTreeSet<&'a str> {
        let mut known = self.existing.iter().map(String::as_str).peekable();
        let is_unknown = |name: &&str| {
            while known.next_if(|it| it < name).is_some() {}
            known.next_if_eq(name).is_none()
        };
        sorted.into_iter().filter(is_unknown).collect()
    }

    pub fn target(&self, machine: &str) -> Option<&Target> {
        self.targets.iter().find(|target| target.machine == machine)
    }

    pub fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = r#"{"format":1,"since":"2026-01-05T10:00:00Z","timeout":"PT20M","poolUid":"u0",
        "replicas":2,"spec":"5f0c","set":"md-x","sets":{"md-x":2},"existing":["a","b"],
        "targets":[{"machine":"a","uid":"u1","set":"md-x","record":"a","attempt":2,
                    "dropped":{"failed":true,"reason":"ProvisionTimeout","message":"too slow"}}]}"#;

    #[test]
    fn a_claim_of_format_1_opens_whole() {
        let claim = Claim::parse(FORMAT_1).unwrap();
        let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
        assert_eq!(json(&claim.to_json()), json(FORMAT_1));
    }

    #[test]
    fn a_later_format_is_refused() {
        let later = FORMAT_1.replace(r#""format":1"#, r#""format":2"#);
        assert!(Claim::parse(&later).unwrap_err().contains("later release"));
    }
}
