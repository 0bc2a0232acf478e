//! How progress looks: timelines that redraw on a terminal, and elsewhere a line for each change.

use std::collections::{BTreeMap, BTreeSet};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::Followed;
use crate::api::refresh::Phase;
use crate::plugin::screen::{Screen, Tone, complain};
use crate::plugin::session::Session;
use crate::plugin::{standing, timeline};
use crate::text::harmless;

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const FRAMES_PER_SECOND: u8 = 20;

pub struct Board<'a> {
    session: &'a Session,
    screen: &'a Screen,
    /// The part of a terminal that is redrawn.
    live: Option<ProgressBar>,
    frame: usize,
    /// The last line about each refresh, by namespace and name.
    said: BTreeMap<(String, String), String>,
    /// Those whose ending stands above the live part.
    concluded: BTreeSet<(String, String)>,
    warning: String,
}

impl<'a> Board<'a> {
    pub fn new(session: &'a Session) -> Self {
        let screen = &session.screen;
        let target = ProgressDrawTarget::term(screen.term.clone(), FRAMES_PER_SECOND);
        let style = ProgressStyle::with_template("{msg}").ok().filter(|_| !target.is_hidden());
        let live = style.map(|style| ProgressBar::with_draw_target(None, target).with_style(style));
        Self {
            session,
            screen,
            live,
            frame: 0,
            said: BTreeMap::new(),
            concluded: BTreeSet::new(),
            warning: String::new(),
        }
    }

    /// Off a terminal, prints what has changed.
    pub fn report(&mut self, one: &Followed) {
        let news = match (&one.untold, &one.record) {
            _ if self.live.is_some() => return,
            (Some((phase, why)), _) => format!("{phase}: {why}"),
            (None, Some(r)) => format!("{} {}: {}", standing::phase(r), standing::reason(r), standing::message(r)),
            (None, None) => return,
        };
        if self.said.insert(owned_key(one), news.clone()).as_ref() != Some(&news) {
            self.screen.show(&harmless(&format!("{:.0} {} {news}", self.session.now(), one.key().1)));
        }
    }

    /// Says it once, however often it holds.
    pub fn warn(&mut self, text: &str) {
        if std::mem::replace(&mut self.warning, text.to_owned()) != text {
            self.above(|| complain("warning", text));
        }
    }

    pub fn draw(&mut self, all: &[&Followed]) {
        let Some(live) = self.live.clone() else { return };
        self.frame += 1;
        let (ended, mut open): (Vec<&Followed>, Vec<&Followed>) = all.iter().partition(|one| one.outcome().is_some());
        for one in ended {
            if self.concluded.insert(owned_key(one)) {
                self.above(|| self.screen.show(&self.ending(one, all.len())));
            }
        }

        // Those in flight, or else the one that knows why nothing is.
        let phase = |one: &Followed| one.record.as_deref().map_or(Phase::Pending, standing::phase);
        let is_queued =
            |one: &Followed| one.record.as_deref().is_none_or(|record| standing::reason(record) == "Queued");
        open.sort_by_key(|one| (phase(one) == Phase::Pending, is_queued(one)));
        let in_flight = open.iter().filter(|one| phase(one) != Phase::Pending).count();
        let mut lines: Vec<String> = Vec::new();
        for one in open.iter().take(in_flight.max(1)) {
            let block = self.progress(one, all.len());
            if !lines.is_empty() && lines.len() + block.lines().count() + 3 > self.screen.term.size().0.into() {
                break;
            }
            lines.extend(block.lines().map(str::to_owned));
        }
        let tally = match all.len() {
            1 => String::new(),
            total => format!(
                "{} of {total} ended, {in_flight} in flight, {} to go. ",
                total - open.len(),
                open.len() - in_flight
            ),
        };
        lines.push(self.screen.paint(Tone::Faint, &format!("{tally}Ctrl-C only stops watching.")));
        live.set_message(lines.join("\n"));
    }

    /// Every refresh has ended.
    pub fn conclude(&mut self, all: &[&Followed]) {
        self.draw(all);
        if let Some(live) = self.live.take() {
            live.finish_and_clear();
        }
        let counted = [Phase::Succeeded, Phase::Failed, Phase::Cancelled].into_iter().filter_map(|phase| {
            let count = all.iter().filter(|one| one.outcome() == Some(phase)).count();
            (count > 0).then(|| format!("{count} {}", phase.to_string().to_lowercase()))
        });
        match all.len() {
            0 => self.screen.say("There is no Machine to wait for."),
            1 => {}
            total => {
                self.screen.say(&format!("{total} refreshes have ended: {}.", counted.collect::<Vec<_>>().join(", ")))
            }
        }
    }

    /// Leaves the last picture as it is. The echo of Ctrl-C has moved the cursor, so a redraw would miss.
    pub fn leave(self) {
        if let Some(live) = self.live {
            live.set_draw_target(ProgressDrawTarget::hidden());
            self.screen.show("");
        }
    }

    fn above(&self, print: impl FnOnce()) {
        match &self.live {
            Some(live) => live.suspend(print),
            None => print(),
        }
    }

    fn progress(&self, one: &Followed, total: usize) -> String {
        let unseen = Default::default();
        let spinner = SPINNER[self.frame % SPINNER.len()];
        let steps =
            timeline::render(self.screen, one.record.as_deref().unwrap_or(&unseen), self.session.now(), spinner);
        if total == 1 { steps } else { format!("{}\n{steps}", self.screen.paint(Tone::Strong, one.key().1)) }
    }

    fn ending(&self, one: &Followed, total: usize) -> String {
        match (&one.untold, &one.record) {
            (Some((phase, why)), _) => self.screen.paragraph(&format!("{phase} "), &format!("{}: {why}", one.key().1)),
            (None, Some(record)) if total > 1 => timeline::ending(self.screen, record),
            (None, Some(record)) => format!("{}\n{}", self.progress(one, total), timeline::ending(self.screen, record)),
            (None, None) => String::new(),
        }
    }
}

fn owned_key(one: &Followed) -> (String, String) {
    (one.key().0.to_owned(), one.key().1.to_owned())
}
