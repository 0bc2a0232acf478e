//! `--wait` for a campaign: its board on a terminal, and elsewhere a line for each change. It only reads.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::StreamExt;
use indicatif::ProgressBar;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{Config, Event};
use tokio::time::{Instant, interval, sleep};

use super::board::{self, NO_CONTROLLER};
use super::{explain, path};
use crate::api::campaign;
use crate::api::campaign_reason::CampaignReason;
use crate::error::Error;
use crate::plugin::Exit;
use crate::plugin::args::Waiting;
use crate::plugin::screen::{Tone, print_notice};
use crate::plugin::session::Session;
use crate::plugin::wait::{ANSWER_TIMEOUT, live_area, unless_stopped};
use crate::runtime::watch::watch;
use crate::text::harmless;
use crate::view::{Campaign, MachineRefresh};

const FRAME: Duration = Duration::from_millis(250);

/// Where the campaign must get to for the exit code to be 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Complete,
    Pause,
    Cancel,
}

/// For a `create` without `--wait`, so that a choice that is refused does not pass for a running campaign.
pub async fn for_the_targets(session: &Session, name: &str) -> Result<Exit> {
    let deadline = Instant::now() + ANSWER_TIMEOUT;
    while Instant::now() < deadline {
        sleep(FRAME).await;
        let campaign: Campaign = session.read(&path(name)).await.map_err(|it| explain("read the campaign", &it))?;
        if campaign.has_current_status() {
            session.screen.show(&board::render(session, &campaign, []));
            if !campaign.status.has_ended() {
                let hint = format!("To follow it: kubectl refresh campaign status {name} --wait");
                session.screen.say(&session.screen.hints.within(&hint, None));
            }
            return Ok(verdict(&campaign, Goal::Complete).unwrap_or(Exit::Done));
        }
    }
    print_notice("warning", NO_CONTROLLER);
    Ok(Exit::Done)
}

/// `None` while there is more to wait for. A script must not hang on failures, which need a person to look.
pub fn verdict(campaign: &Campaign, goal: Goal) -> Option<Exit> {
    match (campaign.status.reason().filter(|_| campaign.has_current_status())?, goal) {
        (CampaignReason::Completed, Goal::Complete)
        | (CampaignReason::Paused, Goal::Pause)
        | (CampaignReason::Cancelled, Goal::Cancel) => Some(Exit::Done),
        (reason, _) => (reason.is_ending() || reason == CampaignReason::TooManyFailures).then_some(Exit::BadNews),
    }
}

pub async fn follow_if_asked(session: &Session, campaign: &Campaign, waiting: &Waiting, goal: Goal) -> Result<Exit> {
    if !waiting.wait {
        return Ok(Exit::Done);
    }
    let mut follower = Follower {
        session,
        campaign: campaign.clone(),
        records: BTreeMap::new(),
        live: live_area(session),
        printed: String::new(),
    };
    let exit = unless_stopped(waiting, follower.run(goal)).await;
    if !follower.live.is_hidden() {
        follower.live.finish_and_clear();
        session.screen.show(&board::render(session, &follower.campaign, follower.records.values()));
    }
    if matches!(exit, Ok(Exit::Interrupted | Exit::TimedOut)) {
        print_notice(
            "note",
            "Only the watching has stopped: the campaign goes on. To stop that too, pause or cancel it.",
        );
    }
    exit
}

struct Follower<'a> {
    session: &'a Session,
    campaign: Campaign,
    /// By namespace and name.
    records: BTreeMap<(String, String), MachineRefresh>,
    live: ProgressBar,
    printed: String,
}

impl Follower<'_> {
    async fn run(&mut self, goal: Goal) -> Result<Exit> {
        let (client, name) = (self.session.api.client(), self.campaign.meta.name.clone());
        let by_name = Config::default().fields(&format!("metadata.name={name}"));
        let mut changes = watch::<Campaign, Campaign>(client, campaign::PATH, by_name).default_backoff().boxed();
        let (path, label) = board::source(&self.campaign);
        let mut records = watch::<MachineRefresh, MachineRefresh>(client, &path, Config::default().labels(&label))
            .default_backoff()
            .boxed();
        let (mut frames, began, mut is_listed) = (interval(FRAME), Instant::now(), false);
        loop {
            if let Some(exit) = verdict(&self.campaign, goal) {
                self.draw(true);
                return Ok(exit);
            }
            tokio::select! {
                Some(event) = changes.next() => match event.map_err(Error::from) {
                    Ok(Event::Init) => is_listed = false,
                    Ok(Event::InitApply(it) | Event::Apply(it)) if it.meta.uid == self.campaign.meta.uid => {
                        is_listed = true;
                        self.campaign = it;
                    }
                    Ok(Event::InitDone) if is_listed => {}
                    Ok(_) => bail!("someone has deleted campaign {name}, which cancels it."),
                    Err(error) if matches!(error.code(), Some(401 | 403 | 404)) => bail!(explain("watch campaigns", &error)),
                    Err(error) if error.code() == Some(410) => {}
                    Err(error) => {
                        self.live.suspend(|| print_notice("warning", &format!("The watch broke, and is tried again: {error}")));
                        sleep(error.retry_after()).await;
                    }
                },
                Some(event) = records.next(), if !self.live.is_hidden() => event.into_iter().for_each(|it| self.take_in(it)),
                _ = frames.tick() => self.draw(began.elapsed() > ANSWER_TIMEOUT),
            }
        }
    }

    fn take_in(&mut self, event: Event<MachineRefresh>) {
        let is_deleted = matches!(event, Event::Delete(_));
        match event {
            Event::Init => self.records.clear(),
            Event::InitApply(record) | Event::Apply(record) | Event::Delete(record) => {
                let key = (record.meta.namespace.clone(), record.meta.name.clone());
                match board::is_shown(&record, &self.campaign) && !is_deleted {
                    true => self.records.insert(key, record),
                    false => self.records.remove(&key),
                };
            }
            _ => {}
        }
    }

    /// A campaign with no status is shown only once that `is_late`.
    fn draw(&mut self, is_late: bool) {
        let (screen, status) = (&self.session.screen, &self.campaign.status);
        let line = match status.succeeded() {
            Some(it) => {
                format!(
                    "{}: {} ({})",
                    it.reason,
                    screen.hints.within(&it.message, None),
                    board::counts(status).unwrap_or("no targets".into())
                )
            }
            None if is_late => NO_CONTROLLER.to_owned(),
            None => return,
        };
        if !self.live.is_hidden() {
            let board = board::render(self.session, &self.campaign, self.records.values());
            self.live.set_message(format!("{board}\n{}", screen.paint(Tone::FAINT, "Ctrl-C only stops watching.")));
        } else if self.printed != line {
            screen.show(&harmless(&format!("{:.0} campaign/{} {line}", self.session.now(), self.campaign.meta.name)));
            self.printed = line;
        }
    }
}
