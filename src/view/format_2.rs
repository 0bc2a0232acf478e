//! A Machine that was detached in format 2. It has no controller, lacks a label of its set's selector, and with an
//! attempt has another `minReadySeconds`. The next write to its owners undoes all that, so no decision knows of it.

use serde_json::Value;

use super::raw::{RawMeta, read};
use crate::api::attempt::Attempt;
use crate::api::keys::{self, capi};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OldDetach {
    /// What it was before.
    pub min_ready_seconds: Option<u32>,
}

impl OldDetach {
    /// For a Machine that is detached. `None` if that is in today's format.
    pub(super) fn of(metadata: &RawMeta, spec: &Value, attempt: Option<&Attempt>) -> Option<Self> {
        let stored: Option<u32> = read(&spec["minReadySeconds"]);
        // It was raised by one, or set to 0.
        let min_ready_seconds = match attempt.is_some_and(|attempt| attempt.baseline.is_some()) {
            true => stored.and_then(|seconds| seconds.checked_sub(1)),
            false => stored,
        };
        (!metadata.has_annotation(keys::DETACHED)).then_some(Self { min_ready_seconds })
    }
}

/// Its set, if it looks detached in this format.
pub(super) fn detached_from<'a>(metadata: &'a RawMeta, attempt: Option<&'a Attempt>) -> Option<&'a str> {
    let by_label = metadata.labels.get(capi::SET_NAME).map(String::as_str);
    let plain_set = metadata.owner("MachineSet");
    let is_out = match metadata.labels.contains_key(capi::DEPLOYMENT_NAME) {
        _ if metadata.controller().is_some() => false,
        true => plain_set.is_none() && !metadata.labels.contains_key(capi::TEMPLATE_HASH),
        false => {
            let has_left = |it: &Attempt| it.baseline.is_some() && it.reattached_at.is_none();
            plain_set.is_some() || by_label == Some(keys::NO_SET) || attempt.is_some_and(has_left)
        }
    };
    is_out.then(|| plain_set.or(attempt.map(|it| it.target.set.as_str())).or(by_label).unwrap_or_default())
}
