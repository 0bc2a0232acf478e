//! A MachineRefresh's status as the plugin shows it: an outdated one counts as Pending.

use anyhow::{Result, ensure};

use super::screen::Tone;
use crate::api::condition::{self, Condition, whole_seconds};
use crate::api::reason::{Reason, Severity};
use crate::api::refresh::{MachineRefreshSpec, Phase, SUCCEEDED, WORKLOADS_SAFE};
use crate::view::MachineRefresh;

const UNREADABLE: &str = "Its ledger cannot be read: it is damaged, or from a later release. Use the controller and the \
                          plugin of the release that wrote it, or delete the record and ask again.";

impl MachineRefresh {
    /// Whether the status is about the present request. After a retry it describes the previous one for a
    /// while: until the controller has removed the annotation, and then until it has rewritten the status.
    pub(super) fn has_current_status(&self) -> bool {
        let (Some(ledger), Some(phase)) = (&self.ledger, self.status.phase) else { return false };
        self.status.request_time == Some(whole_seconds(ledger.requested))
            && !(phase.has_ended() && (self.retry || ledger.is_open()))
    }

    pub(super) fn phase(&self) -> Phase {
        self.status.phase.filter(|_| self.has_current_status()).unwrap_or(Phase::Pending)
    }

    /// What it waits for, or why it ended, as one word.
    pub(super) fn reason(&self) -> &str {
        let succeeded = condition::find(&self.status.conditions, SUCCEEDED).filter(|_| self.has_current_status());
        let otherwise = if self.ledger_fault.is_some() { Reason::LedgerUnreadable.as_str() } else { "Controller" };
        succeeded.map_or(otherwise, |condition| &condition.reason)
    }

    pub(super) fn message(&self) -> &str {
        let message = self.status.message.as_deref().filter(|_| self.has_current_status());
        message.unwrap_or(if self.ledger_fault.is_some() {
            UNREADABLE
        } else {
            "Waits for the controller to take it up."
        })
    }

    /// No request changes such a record, and no status tells how it ends.
    pub(super) fn check_readable(&self) -> Result<()> {
        ensure!(self.ledger_fault.is_none(), "MachineRefresh {}: {UNREADABLE}", self.meta.name);
        Ok(())
    }

    /// Its `WorkloadsSafe`, if that is false: what the pods have to bear, or that nobody has checked.
    pub(super) fn pod_warning(&self) -> Option<&Condition> {
        let safety = condition::find(&self.status.conditions, WORKLOADS_SAFE);
        let has_deleted = self.ledger.as_ref().is_some_and(|ledger| ledger.has_deleted());
        let had_outage = self.ledger.as_ref().is_some_and(|ledger| !ledger.outages.is_empty());
        let pods_stayed = matches!(self.phase(), Phase::Failed | Phase::Cancelled) && !has_deleted && !had_outage;
        safety.filter(|it| !it.is_true() && self.has_current_status() && !pods_stayed)
    }

    /// Past the point of no return the spec has no say.
    pub(super) fn keeps_vm(&self) -> bool {
        self.ledger.as_ref().filter(|it| it.has_deleted()).map_or(self.spec.keeps(), |ledger| ledger.kept)
    }

    pub(super) fn options_in_words(&self) -> Vec<String> {
        options_in_words(&MachineRefreshSpec { keep: Some(self.keeps_vm()), ..self.spec.clone() })
    }

    /// A MachineDeployment's name, or `Kind/name`.
    pub(super) fn shown_pool(&self) -> Option<&str> {
        self.status.machine_deployment.as_deref().or(self.status.pool.as_deref())
    }

    pub(super) fn needs_attention(&self) -> bool {
        Reason::named(self.reason()).is_some_and(|reason| reason.severity() == Severity::Warning)
    }

    pub(super) fn tone(&self) -> Tone {
        match self.phase() {
            Phase::Succeeded => Tone::GOOD,
            Phase::Failed => Tone::BAD,
            Phase::RollingBack => Tone::WARNING,
            _ if self.needs_attention() => Tone::WARNING,
            Phase::Cancelled => Tone::FAINT,
            Phase::Pending => Tone::PLAIN,
            Phase::Surging | Phase::Draining | Phase::Retiring => Tone::BUSY,
        }
    }
}

/// A sentence for each of `cordon`, `avoid` and `keep` that is set.
pub(super) fn options_in_words(spec: &MachineRefreshSpec) -> Vec<String> {
    let sentences = [
        (spec.cordon == Some(true)).then(|| "Its Node is cordoned while it waits.".to_owned()),
        spec.avoided().ok().flatten().map(|labels| format!("A new Machine whose Node has {labels} is discarded.")),
        spec.keeps().then(|| "Its VM is kept.".to_owned()),
    ];
    sentences.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::ledger::{Ending, Ledger, Outcome};

    #[test]
    fn the_last_ending_is_not_taken_for_that_of_a_retry() {
        let requested = "2026-01-05T10:00:00Z".parse().unwrap();
        let why = Reason::AttemptsExhausted.note("");
        let ending = Some(Ending { outcome: Outcome::Failed, at: requested, why, holds_template: None });
        let ledger = Some(Ledger { requested, ending, ..Ledger::default() });
        let mut record = MachineRefresh { ledger, ..MachineRefresh::default() };
        (record.status.phase, record.status.request_time) = (Some(Phase::Failed), Some(requested));
        assert_eq!(record.phase(), Phase::Failed);

        assert_eq!(MachineRefresh { retry: true, ..record.clone() }.phase(), Phase::Pending);
        let reopened_in_the_same_second = Some(Ledger { requested, ..Ledger::default() });
        assert_eq!(MachineRefresh { ledger: reopened_in_the_same_second, ..record }.phase(), Phase::Pending);
    }
}
