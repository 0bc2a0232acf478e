//! One refresh as its steps, each with its start and its duration.

use jiff::Timestamp;

use super::screen::{Screen, Tone, short_duration};
use crate::api::condition::{self, Condition};
use crate::api::ledger::Ledger;
use crate::api::reason::Reason;
use crate::api::refresh::{MACHINE_DELETED, Phase, REPLACEMENT_READY, REPLICAS_RESTORED, WORKLOADS_MOVED};
use crate::api::strategy::Strategy;
use crate::view::MachineRefresh;

/// Room for the longest title with a usual Machine's name.
const TITLE_WIDTH: usize = 48;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Done,
    Running,
    /// The refresh ended at this step, or began to roll back.
    Stopped,
    Ahead,
}

struct Step {
    title: String,
    state: State,
    from: Option<Timestamp>,
    to: Option<Timestamp>,
}

/// The steps, with the record's message under the one that it is about. `spinner` marks the running one.
pub fn render(screen: &Screen, record: &MachineRefresh, now: Timestamp, spinner: &str) -> String {
    let mut lines = Vec::new();
    for Step { title, state, from, to } in steps(record) {
        let sign = match state {
            State::Done => screen.sign(Tone::GOOD, "✓", "done"),
            State::Running => screen.sign(record.tone(), spinner, "now"),
            State::Stopped => screen.sign(Tone::BAD, "✗", "stopped"),
            State::Ahead => screen.sign(Tone::FAINT, "·", "ahead"),
        };
        let began = from.map_or(String::new(), |time| time.strftime("%H:%M:%S").to_string());
        let lead = format!("  {sign} {}  ", screen.paint(Tone::FAINT, &format!("{began:8}")));
        let took = from.map_or(String::new(), |from| short_duration(to.unwrap_or(now).duration_since(from)));
        let text = format!("{title:TITLE_WIDTH$} {took:>6}");
        let tone = if state == State::Ahead { Tone::FAINT } else { Tone::PLAIN };
        lines.push(format!("{lead}{}", screen.paint(tone, text.trim_end())));
        if state == State::Running {
            let indent = " ".repeat(console::measure_text_width(&lead));
            let tone = if record.needs_attention() { Tone::WARNING } else { Tone::FAINT };
            lines.extend(
                screen.paragraph(&indent, &screen.hints.message_of(record)).lines().map(|l| screen.paint(tone, l)),
            );
        }
    }
    lines.extend(warning(screen, record));
    lines.join("\n")
}

/// What its pods have to bear.
pub fn warning(screen: &Screen, record: &MachineRefresh) -> Option<String> {
    let Condition { reason, message, .. } = record.pod_warning()?;
    let lead = format!("  {} ", screen.sign(Tone::WARNING, "!", "warning"));
    Some(screen.paragraph(&lead, &format!("{reason}: {message}")))
}

/// "Succeeded after 4m2s. Machine b has replaced a."
pub fn ending(screen: &Screen, record: &MachineRefresh) -> String {
    let status = &record.status;
    let took = status.end_time.zip(status.request_time).map(|(end, start)| short_duration(end.duration_since(start)));
    let phase = screen.paint(record.tone(), &record.phase().to_string());
    let rest = format!("after {}. {}", took.unwrap_or_default(), screen.hints.message_of(record));
    let is_told = record.pod_warning().is_some_and(|it| it.reason == Reason::WorkloadDown.as_str());
    let outages = record.ledger.as_ref().and_then(Ledger::outages_in_words).filter(|_| !is_told);
    screen.paragraph(&format!("{phase} "), format!("{rest} {}", outages.unwrap_or_default()).trim_end())
}

fn steps(record: &MachineRefresh) -> Vec<Step> {
    let blank = Default::default();
    let status = if record.has_current_status() { &record.status } else { &blank };
    let phase = record.phase();
    let reached = |kind| Some(condition::find(&status.conditions, kind).filter(|c| c.is_true())?.last_transition_time);
    let new = status.replacement.as_ref().map_or("a Machine".to_owned(), |name| format!("Machine {name}"));
    let attempt = status.attempts.filter(|count| *count > 1).map_or(String::new(), |n| format!(", attempt {n}"));

    let admitted = status.start_time.filter(|_| phase != Phase::Pending);
    let ready = reached(REPLACEMENT_READY);
    // Without a replacement this condition only says that nothing is scaled.
    let restored = reached(REPLICAS_RESTORED).filter(|_| ready.is_some());
    let is_drained = record.pod_warning().is_none_or(|it| it.reason != Reason::NotDrained.as_str());
    let moves = condition::find(&status.conditions, WORKLOADS_MOVED).is_some_and(|it| {
        it.is_true() || matches!(phase, Phase::Pending | Phase::Surging | Phase::Draining) && is_drained
    }) && status.strategy != Some(Strategy::DeleteFirst);
    let removal = match (is_drained, record.keeps_vm()) {
        (true, true) if moves => "Take the old Machine out, and keep its VM",
        (true, false) if moves => "Delete the old Machine",
        (true, true) => "Drain the old Machine, and keep its VM",
        (true, false) => "Drain and delete the old Machine",
        (false, true) => "Take the old Machine out, and keep its VM",
        (false, false) => "Delete the old Machine, with no drain",
    };
    let turn = ("Wait for its turn".to_owned(), admitted);
    let (add, remove) = ((format!("Add {new}{attempt}"), ready), (removal.to_owned(), reached(MACHINE_DELETED)));
    let mut plan = match status.strategy {
        _ if record.ledger.as_ref().is_some_and(Ledger::has_done_harm)
            && ready.is_none()
            && phase != Phase::Surging =>
        {
            vec![turn, ("Add a Machine, and move the pods".to_owned(), None)]
        }
        Some(Strategy::DeleteFirst) => vec![turn, remove, add],
        // `pool` is set for every kind but a MachineDeployment, and only that is scaled.
        Some(Strategy::Surge) | None if status.pool.is_none() => {
            vec![turn, add, ("Restore the pool's count".to_owned(), restored), remove]
        }
        _ => vec![turn, add, remove],
    };
    if moves && plan.len() > 2 {
        plan.insert(2, ("Move the pods".to_owned(), reached(WORKLOADS_MOVED)));
    }
    let deletes_first = status.strategy == Some(Strategy::DeleteFirst);

    let mut steps = Vec::new();
    let mut from = status.phase.map(|_| status.request_time.unwrap_or(record.meta.created));
    let mut is_ahead = false;
    let last = plan.len() - 1;
    for (index, (title, done)) in plan.into_iter().enumerate() {
        let state = match (done, phase) {
            _ if is_ahead => State::Ahead,
            (Some(_), _) => State::Done,
            // Someone else deleted the Machine, and this step never came.
            (None, Phase::Succeeded) => continue,
            (None, Phase::Retiring) if ready.is_none() && index < last && !deletes_first => continue,
            (None, Phase::RollingBack | Phase::Failed | Phase::Cancelled) => State::Stopped,
            (None, _) => State::Running,
        };
        steps.push(Step { title, state, from, to: done.or(status.end_time) });
        if state == State::Stopped {
            break;
        }
        is_ahead = state != State::Done;
        from = done.filter(|_| !is_ahead);
    }
    if phase == Phase::RollingBack {
        steps.push(Step { title: "Remove the spare".to_owned(), state: State::Running, from: None, to: None });
    }
    steps
}
