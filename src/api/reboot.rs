//! The remediation that `tryFirst` names, while we wait for it. Mostly it is a reboot.
//!
//! It is JSON in an annotation on the Machine, and a stored format: add only fields that have a default.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::GROUP;
use super::quantity::{parse_positive_duration, show_duration};
use super::reason::{Note, Reason};
use super::remediation::TryFirst;
use crate::text::quoted;

const TEMPLATE: &str = "Template";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reboot {
    pub since: Timestamp,
    pub timeout: SignedDuration,
    pub api_group: String,
    /// The kind of the request. That of its template has `Template` at the end.
    pub kind: String,
    /// The template's name.
    pub template: String,
    /// We create the request only just after this time, so it also says for how long a create may still land.
    pub asking_at: Timestamp,
    /// Whether we have seen the request. One that goes after that is not made again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_asked: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ending: Option<Note>,
    /// Whether we have deleted the request since, and no other can land.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_dismissed: bool,
}

impl Reboot {
    /// One that begins now, or why `tryFirst` cannot be used.
    pub fn new(TryFirst { template_ref, timeout }: &TryFirst, now: Timestamp) -> Result<Self, Note> {
        let (api_version, kind) = (template_ref.api_version.trim().to_lowercase(), template_ref.kind.trim());
        let api_group = api_version.split('/').next().unwrap_or_default().to_owned();
        if !kind.to_ascii_lowercase().ends_with("remediationtemplate") || api_group == GROUP {
            return Err(unusable(&format!(
                "{} is not another provider's remediation template. Name a kind that ends in RemediationTemplate.",
                quoted(kind)
            )));
        }
        Ok(Self {
            since: now,
            timeout: parse_positive_duration(&timeout.0).map_err(|why| unusable(&format!("Its timeout {why}.")))?,
            api_group,
            kind: kind[..kind.len() - TEMPLATE.len()].to_owned(),
            template: template_ref.name.trim().to_lowercase(),
            asking_at: now,
            is_asked: false,
            ending: None,
            is_dismissed: false,
        })
    }

    pub fn template_kind(&self) -> String {
        format!("{}{TEMPLATE}", self.kind)
    }

    /// How it has ended, or what is waited for.
    pub fn note(&self, machine: &str) -> Note {
        self.ending.clone().unwrap_or_else(|| {
            Reason::Rebooting.note(format!(
                "{} {machine} has {} to mend the Machine. To replace it now: kubectl refresh machine {machine}",
                self.kind,
                show_duration(self.timeout),
            ))
        })
    }

    pub fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

/// Whether a reboot that has ended so has not failed. Its host may still be booting.
pub fn was_cut_short(ending: &Note) -> bool {
    matches!(ending.reason, Reason::Recovered | Reason::Cancelled)
}

pub fn unusable(why: &str) -> Note {
    Reason::TryFirstUnusable.note(format!(
        "The tryFirst of the RefreshRemediationTemplate cannot be used, so the Machine is replaced. {why}"
    ))
}
