//! How progress looks: timelines that redraw on a terminal, and elsewhere a line for each change.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::{All, Followed};
use crate::api::refresh::Phase;
use crate::plugin::screen::{Tone, print_notice};
use crate::plugin::session::Session;
use crate::plugin::timeline;
use crate::text::harmless;
use crate::view::MachineRefresh;

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const FRAMES_PER_SECOND: u8 = 20;

/// The part of a terminal that is redrawn. Anywhere else it is hidden.
pub fn live_area(session: &Session) -> ProgressBar {
    let target = ProgressDrawTarget::term(session.screen.term(), FRAMES_PER_SECOND);
    let style = ProgressStyle::with_template("{msg}").expect("the template is valid");
    ProgressBar::with_draw_target(None, target).with_style(style)
}

pub struct Progress<'a> {
    session: &'a Session,
    live: ProgressBar,
    frame: usize,
    last_warning: String,
}

impl<'a> Progress<'a> {
    pub fn new(session: &'a Session) -> Self {
        Self { session, live: live_area(session), frame: 0, last_warning: String::new() }
    }

    /// Off a terminal, prints what has changed.
    pub fn report(&self, one: &mut Followed) {
        let line = match (&one.inferred_end, &one.record) {
            (Some((phase, why)), _) => format!("{phase}: {why}"),
            (None, Some(record)) => {
                format!("{} {}: {}", record.phase(), record.reason(), self.session.screen.hints.message_of(record))
            }
            (None, None) => return,
        };
        let warning = one.record.as_ref().and_then(MachineRefresh::pod_warning);
        let warning = warning.map(|it| format!("Warning {}: {}", it.reason, it.message));
        for (line, last) in warning.map(|it| (it, &mut one.warned)).into_iter().chain([(line, &mut one.printed)]) {
            if self.live.is_hidden() && *last != line {
                self.session.screen.show(&harmless(&format!("{:.0} {} {line}", self.session.now(), one.key.1)));
                *last = line;
            }
        }
    }

    /// A warning is not repeated until another has come between.
    pub fn warn(&mut self, text: &str) {
        if std::mem::replace(&mut self.last_warning, text.to_owned()) != text {
            self.live.suspend(|| print_notice("warning", &self.session.screen.hints.within(text, None)));
        }
    }

    /// On a terminal, prints each ending once, and redraws the open refreshes below them.
    pub fn draw(&mut self, all: &mut All) {
        if self.live.is_hidden() {
            return;
        }
        self.frame += 1;
        let (screen, total) = (&self.session.screen, all.len());
        for one in all.values_mut().filter(|one| one.phase().has_ended() && one.printed.is_empty()) {
            one.printed = self.ending(one, total);
            self.live.suspend(|| screen.show(&one.printed));
        }

        // Those in flight are shown. If there is none, then one whose message says what holds up the queue.
        let mut open: Vec<&Followed> = all.values().filter(|one| !one.phase().has_ended()).collect();
        let is_queued = |one: &Followed| one.record.as_ref().is_none_or(|record| record.reason() == "Queued");
        open.sort_by_key(|one| (one.phase() == Phase::Pending, is_queued(one)));
        let in_flight = open.iter().filter(|one| one.phase() != Phase::Pending).count();
        let mut lines: Vec<String> = Vec::new();
        for block in open.iter().take(in_flight.max(1)).map(|one| self.timeline(one, total)) {
            if !lines.is_empty() && lines.len() + block.lines().count() + 3 > screen.term().size().0.into() {
                break;
            }
            lines.extend(block.lines().map(str::to_owned));
        }
        let (ended, to_go) = (total - open.len(), open.len() - in_flight);
        let counts = (total != 1).then(|| format!("{ended} of {total} ended, {in_flight} in flight, {to_go} to go. "));
        lines.push(screen.paint(Tone::FAINT, &format!("{}Ctrl-C only stops watching.", counts.unwrap_or_default())));
        self.live.set_message(lines.join("\n"));
    }

    /// Every refresh has ended.
    pub fn finish(&mut self, all: &mut All) {
        self.draw(all);
        self.live.finish_and_clear();
        let counts = [Phase::Succeeded, Phase::Failed, Phase::Cancelled].into_iter().filter_map(|phase| {
            let count = all.values().filter(|one| one.phase() == phase).count();
            (count > 0).then(|| format!("{count} {}", phase.to_string().to_lowercase()))
        });
        let counts = Vec::from_iter(counts).join(", ");
        match all.len() {
            0 => self.session.screen.say("There is no Machine to wait for."),
            1 => {}
            total => self.session.screen.say(&format!("{total} refreshes have ended: {counts}.")),
        }
    }

    /// Leaves the last frame on the screen. The echo of Ctrl-C has moved the cursor, so a redraw would be misplaced.
    pub fn stop(self) {
        if !self.live.is_hidden() && !self.live.is_finished() {
            self.live.set_draw_target(ProgressDrawTarget::hidden());
            self.session.screen.show("");
        }
    }

    fn timeline(&self, one: &Followed, total: usize) -> String {
        let (screen, unseen, spinner) = (&self.session.screen, Default::default(), SPINNER[self.frame % SPINNER.len()]);
        let steps = timeline::render(screen, one.record.as_ref().unwrap_or(&unseen), self.session.now(), spinner);
        if total == 1 { steps } else { format!("{}\n{steps}", screen.paint(Tone::STRONG, &one.key.1)) }
    }

    fn ending(&self, one: &Followed, total: usize) -> String {
        let screen = &self.session.screen;
        match (&one.inferred_end, &one.record) {
            (Some((phase, why)), _) => screen.paragraph(&format!("{phase} "), &format!("{}: {why}", one.key.1)),
            (None, Some(record)) if total > 1 => {
                Vec::from_iter([timeline::ending(screen, record)].into_iter().chain(timeline::warning(screen, record)))
                    .join("\n")
            }
            (None, Some(record)) => format!("{}\n{}", self.timeline(one, total), timeline::ending(screen, record)),
            (None, None) => String::new(),
        }
    }
}
