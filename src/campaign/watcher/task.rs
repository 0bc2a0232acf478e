//! Runs one campaign: has its targets chosen, then decides and writes until it ends.

use std::collections::BTreeSet;
use std::future::pending;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::Deserialize;
use tokio::sync::watch::{self, Receiver};
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::{Campaigns, let_go_on};
use crate::api::campaign::{Query, RefreshCampaignStatus};
use crate::api::campaign_reason::{CampaignNote, CampaignReason};
use crate::api::campaign_targets::{self, CampaignTargetsSpec};
use crate::api::keys;
use crate::api::reason::Severity;
use crate::campaign::decide::{Input, decide, with_note};
use crate::campaign::hold::Answer;
use crate::campaign::labels::{self, Key, Unread};
use crate::campaign::names::unique_name;
use crate::campaign::report::Pages;
use crate::campaign::request;
use crate::campaign::targets::{Choice, Criteria};
use crate::error::Error;
use crate::pass::State;
use crate::runtime::api::found;
use crate::text::{harmless, quoted};
use crate::view::Campaign;

const QUERY_EVERY: Duration = Duration::from_secs(10);
pub const RETRY_AFTER: Duration = Duration::from_secs(10);
/// Changes to the cache are gathered for at least this long.
const GATHER_FOR: Duration = Duration::from_millis(200);
/// A decision looks at every target. With many, they are made seldom enough to take a fiftieth of the time.
const GATHER_FACTOR: u32 = 50;
/// A soak ends by the wall clock, which may be set while we sleep.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
struct Stored {
    spec: CampaignTargetsSpec,
}

pub struct Task<'a> {
    campaigns: &'a Campaigns,
    state: &'a State,
    watched: Receiver<Campaign>,
    /// From the watch or from the reply to our last write, whichever is later.
    campaign: Campaign,
}

impl<'a> Task<'a> {
    pub fn new(campaigns: &'a Campaigns, state: &'a State, watched: Receiver<Campaign>) -> Self {
        let campaign = watched.borrow().clone();
        Self { campaigns, state, watched, campaign }
    }

    /// Returns when the campaign has ended, or turns out to be another instance's.
    pub async fn run(mut self) {
        let Some(targets) = self.targets().await else { return };
        let (sender, answers) = watch::channel(Default::default());
        let (prometheus, mut watched) = (&self.campaigns.prometheus, self.watched.clone());
        // Beside the decisions, so that a slow Prometheus delays no pause.
        let ask = async {
            loop {
                let queries = watched.borrow().spec.queries.clone();
                let answer = prometheus.ask(&queries).await;
                sender.send_replace((queries.clone(), answer));
                let edited = async { watched.wait_for(|campaign| campaign.spec.queries != queries).await.is_ok() };
                if timeout(QUERY_EVERY, edited).await == Ok(false) {
                    // The campaign has ended, and the Event that says so may be yet to come.
                    pending::<()>().await;
                }
            }
        };
        tokio::select! {
            () = ask => {}
            () = self.advance(&targets, answers) => {}
        }
    }

    /// Whether the campaign is still open.
    fn catch_up(&mut self) -> bool {
        let watched = self.watched.borrow_and_update();
        if watched.meta.version > self.campaign.meta.version {
            self.campaign = watched.clone();
        }
        !self.campaign.status.has_ended()
    }

    async fn targets(&mut self) -> Option<CampaignTargetsSpec> {
        let mut unread = BTreeSet::new();
        while self.catch_up() {
            let note = match self.read_or_choose(&mut unread).await {
                Ok(targets) if targets.instance == self.campaigns.instance() => match self.mark_as_chosen().await {
                    Ok(()) => return Some(targets),
                    Err(note) => note,
                },
                Ok(CampaignTargetsSpec { instance, .. }) => {
                    warn!(instance, "It is left to the instance that has chosen its targets");
                    return None;
                }
                Err(note) => note,
            };
            self.catch_up();
            let status = with_note(self.campaign.status.clone(), &self.campaign, &note, Timestamp::now());
            if !self.set_status(status).await || !note.reason.is_ending() {
                let generation = self.campaign.meta.generation;
                let edited = self.watched.wait_for(|campaign| campaign.meta.generation != generation);
                drop(timeout(RETRY_AFTER, edited).await);
            }
        }
        None
    }

    async fn mark_as_chosen(&mut self) -> Result<(), CampaignNote> {
        if self.campaign.chosen_as.is_none() {
            let reply = self.campaigns.api.write(&request::of_chosen_mark(&self.campaign)).await;
            self.campaign = reply.and_then(|reply| Ok(serde_json::from_str(&reply)?)).map_err(|error| {
                CampaignReason::WriteFailed
                    .note(format!("It cannot be annotated: {}. It is tried again.", error.clause()))
            })?;
        }
        Ok(())
    }

    /// `unread` has the Clusters that failed the last time.
    async fn read_or_choose(&self, unread: &mut BTreeSet<Key>) -> Result<CampaignTargetsSpec, CampaignNote> {
        let (api, campaign, name) = (&self.campaigns.api, &self.campaign, unique_name(&self.campaign));
        let failed = |error: Error| {
            let cause = error.clause();
            CampaignReason::WriteFailed.note(format!(
                "CampaignTargets {name} cannot be read or stored: {cause}. It is tried again. Check its CRD and the RBAC."
            ))
        };
        match found(api.get::<Stored>(&format!("{}/{name}", campaign_targets::PATH)).await).map_err(failed)? {
            Some(stored) => return Ok(stored.spec),
            // A second choice would take in the Machines that the first has made.
            None if campaign.status.progress.is_some() => {
                let message = format!("Someone has deleted CampaignTargets {name}. Create another campaign.");
                return Err(CampaignReason::TargetsLost.note(message));
            }
            None if campaign.chosen_as.as_ref().is_some_and(|uid| *uid != campaign.meta.uid) => {
                return Err(CampaignReason::TargetsLost.note(format!(
                    "It is a copy, as from a backup, of a campaign that has run. To choose again would replace that \
                     one's new Machines too. If you want that, create it without the annotation {}.",
                    keys::CAMPAIGN_UID
                )));
            }
            None if campaign.is_cancelled() => {
                return Err(CampaignReason::Cancelled.note("It was cancelled before its targets were chosen."));
            }
            None => {}
        }
        let targets = self.choose(unread).await?.to_stored(&self.campaigns.instance())?;
        api.write(&request::of_targets(campaign, &targets)).await.map_err(failed)?;
        let spec = &campaign.spec;
        let who =
            spec.template.iter().flat_map(|it| &it.requested_by).map(|it| format!("Requested by {}. ", quoted(it)));
        let why = spec.reason.iter().map(|reason| format!("Reason: {}. ", quoted(reason)));
        let (lead, count) = (String::from_iter(who.chain(why)), targets.machines.len());
        self.announce(
            "TargetsChosen",
            Severity::Normal,
            &format!("{lead}Targets: {count}. {}", targets.left_out_message),
        );
        Ok(targets)
    }

    async fn choose(&self, unread: &mut BTreeSet<Key>) -> Result<Choice, CampaignNote> {
        let (api, spec) = (&self.campaigns.api, &self.campaign.spec);
        let invalid = |fault: &str| CampaignReason::TargetsInvalid.note(format!("{fault}. Create another campaign."));
        let criteria = Criteria::parse(&spec.targets).map_err(|fault| invalid(&fault))?;
        let avoids = spec.template.as_ref().is_some_and(|template| template.avoid.is_some());
        if (criteria.nodes.is_some() || avoids) && !self.campaigns.workload_access {
            return Err(invalid(
                "With --workload-access=false no Node is read, so nodeSelector and avoid cannot be used",
            ));
        }
        let candidates = criteria.candidates(&self.state.fleet().store);
        let read = async {
            // The Clusters that failed last time are read first. While one still fails, we spare the others a read.
            if let Some(selector) = &criteria.nodes {
                let suspects = candidates.iter().filter(|machine| unread.contains(&labels::cluster_of(machine)));
                labels::on_nodes(api, suspects.cloned().collect(), selector).await?;
            }
            labels::matching(api, &criteria, candidates).await
        };
        let matching = read.await.map_err(|Unread { clusters, message }| {
            *unread = clusters;
            CampaignReason::ClusterUnreadable.note(format!(
                "{message} No target is chosen until that works. To leave a Cluster out, create a campaign whose \
                 clusterSelector or namespaces do."
            ))
        })?;
        Ok(Choice::among(matching, spec, &self.state.fleet(), Timestamp::now()))
    }

    async fn advance(&mut self, targets: &CampaignTargetsSpec, mut answers: Receiver<(Vec<Query>, Answer)>) {
        let (mut cache, mut failure) = (self.state.changed.subscribe(), None::<String>);
        // After some writes, or their failure: when to make the next, unless the spec changes first.
        let mut not_before: Option<(Instant, i64)> = None;
        // When to try the report again, and why it has failed.
        let mut unreported: Option<(Instant, String)> = None;
        while self.catch_up() {
            let (queries, answer) = answers.borrow_and_update().clone();
            let answer = if queries == self.campaign.spec.queries { answer } else { Answer::Unknown };
            cache.mark_unchanged();
            let (began, campaign) = (Instant::now(), &self.campaign);
            unreported.take_if(|(at, _)| *at <= began);
            let plan = decide(&Input {
                campaign,
                targets,
                store: &self.state.fleet().store,
                answer: &answer,
                failure: failure.as_deref(),
                report_failure: unreported.as_ref().map(|(_, cause)| cause.as_str()),
                now: Timestamp::now(),
            });
            plan.may_go_on.inspect(|may| let_go_on(self.state, &campaign.meta.uid, *may));
            let gather = (began.elapsed() * GATHER_FACTOR).clamp(GATHER_FOR, RETRY_AFTER);

            not_before.take_if(|(at, generation)| *at <= began || *generation != campaign.meta.generation);
            // A hold is never put off.
            let actions = Vec::from_iter(plan.actions.into_iter().filter(|it| not_before.is_none() || it.is_urgent()));
            if !actions.is_empty() {
                let outcome = self.campaigns.act(self.state, &actions, campaign).await;
                let was_failing = std::mem::replace(&mut failure, outcome.err()).is_some();
                let pause = if failure.is_some() { RETRY_AFTER } else { gather };
                not_before = Some((Instant::now() + pause, campaign.meta.generation));
                if failure.is_none() || !was_failing {
                    continue;
                }
            }
            if let Err(error) = self.add_to_report(&plan.report).await {
                warn!(%error, "Its report was not written, and is tried again");
                let cause = format!("its CampaignReport: {}.", error.clause());
                unreported = Some((Instant::now() + error.retry_after().max(RETRY_AFTER), cause));
                continue;
            }
            let takes_targets = plan.status.pending != self.campaign.status.pending;
            let is_stored = self.set_status(plan.status).await;
            // A stage that has just started needs its MachineRefreshes, and no change to the cache will say so.
            if is_stored && (takes_targets || self.campaign.status.has_ended()) {
                continue;
            }

            let alarm = plan.wake_at.map(|time| time.duration_since(Timestamp::now()).try_into().unwrap_or_default());
            let next_writes = [not_before.map(|(at, _)| at), unreported.as_ref().map(|(at, _)| *at)];
            let next_writes = next_writes.into_iter().flatten().map(|at| at.saturating_duration_since(Instant::now()));
            let longest = if is_stored { LONGEST_SLEEP } else { RETRY_AFTER };
            let (version, has_failed) = (self.campaign.meta.version, !is_stored || !actions.is_empty());
            tokio::select! {
                _ = self.watched.wait_for(|watched| watched.meta.version > version) => {}
                _ = answers.changed() => {}
                () = async { sleep(gather).await; drop(cache.changed().await) }, if !has_failed => {}
                () = sleep(alarm.into_iter().chain(next_writes).fold(longest, Duration::min)) => {}
            }
        }
    }

    async fn add_to_report(&self, pages: &Pages) -> Result<(), Error> {
        for (page, entries) in pages {
            let [patch, create] = request::of_report(&self.campaign, *page, entries);
            if found(self.campaigns.api.write(&patch).await)?.is_none() {
                self.campaigns.api.write(&create).await?;
            }
        }
        Ok(())
    }

    /// Whether the campaign has this status now.
    async fn set_status(&mut self, status: RefreshCampaignStatus) -> bool {
        if status == self.campaign.status {
            return true;
        }
        let reply = self.campaigns.api.write(&request::of_status(&self.campaign, &status)).await;
        let written = match reply.and_then(|reply| Ok(serde_json::from_str(&reply)?)) {
            Ok(written) => written,
            Err(error) if error.is_outdated() => return false,
            Err(error) => {
                warn!(%error, "Its status was not written, and is tried again");
                sleep(error.retry_after()).await;
                return false;
            }
        };
        let before = std::mem::replace(&mut self.campaign, written).status;
        let is_news = (before.reason(), before.stage) != (status.reason(), status.stage);
        if let Some((reason, message)) = status.reason().zip(status.message.as_ref()).filter(|_| is_news) {
            self.announce(&reason.to_string(), reason.severity(), message);
        }
        // An admission webhook may change a field. To write again at once would never end.
        self.campaign.status == status
    }

    fn announce(&self, reason: &str, severity: Severity, message: &str) {
        let message = harmless(message.trim_end());
        match severity {
            Severity::Normal => info!(reason, "{message}"),
            Severity::Warning => warn!(reason, "{message}"),
        }
        self.campaigns.events.publish_for_campaign(&self.campaign.meta, reason, severity);
    }
}
