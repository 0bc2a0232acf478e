//! Where a refresh stands, as far as its record can be believed.

use super::screen::Tone;
use crate::api::condition::{self, whole_seconds};
use crate::api::reason::{Reason, Severity};
use crate::api::refresh::{Phase, SUCCEEDED};
use crate::view::MachineRefresh;

/// Whether the status is about the present request. After a retry it tells of the last one for a
/// while: until the controller has removed the annotation, and then until it has rewritten the status.
pub fn is_current(record: &MachineRefresh) -> bool {
    let (Some(ledger), Some(phase)) = (&record.ledger, record.status.phase) else { return false };
    record.status.request_time == Some(whole_seconds(ledger.requested))
        && !(phase.has_ended() && (record.retry || ledger.is_open()))
}

pub fn phase(record: &MachineRefresh) -> Phase {
    record.status.phase.filter(|_| is_current(record)).unwrap_or(Phase::Pending)
}

/// What it waits for, or why it ended, as one word.
pub fn reason(record: &MachineRefresh) -> &str {
    let succeeded = condition::find(&record.status.conditions, SUCCEEDED).filter(|_| is_current(record));
    succeeded.map_or("Controller", |condition| &condition.reason)
}

pub fn message(record: &MachineRefresh) -> &str {
    record.status.message.as_deref().filter(|_| is_current(record)).unwrap_or("Waits for the controller to take it up.")
}

/// Whether someone may have to act.
pub fn is_troubled(record: &MachineRefresh) -> bool {
    let reason = reason(record);
    Reason::ALL.iter().any(|known| known.as_str() == reason && known.severity() == Severity::Warning)
}

pub fn tone(record: &MachineRefresh) -> Tone {
    match phase(record) {
        Phase::Succeeded => Tone::Good,
        Phase::Failed => Tone::Bad,
        Phase::RollingBack => Tone::Warning,
        _ if is_troubled(record) => Tone::Warning,
        Phase::Cancelled => Tone::Faint,
        Phase::Pending => Tone::Plain,
        Phase::Surging | Phase::Retiring => Tone::Busy,
    }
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
        let mut record = MachineRefresh {
            ledger: Some(Ledger { requested, ending, ..Ledger::default() }),
            ..MachineRefresh::default()
        };
        (record.status.phase, record.status.request_time) = (Some(Phase::Failed), Some(requested));
        assert_eq!(phase(&record), Phase::Failed);

        assert_eq!(phase(&MachineRefresh { retry: true, ..record.clone() }), Phase::Pending);
        let reopened_in_the_same_second = Some(Ledger { requested, ..Ledger::default() });
        assert_eq!(phase(&MachineRefresh { ledger: reopened_in_the_same_second, ..record }), Phase::Pending);
    }
}
