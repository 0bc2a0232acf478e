//! `pause`, `resume`, `approve` and `cancel`. Each sets one field of the campaign's spec.

use anyhow::Result;
use kube::api::{Patch, PatchParams, Request};
use serde_json::{Value, json};

use super::wait::Goal;
use super::{explain, find, finish};
use crate::api::campaign::{self, Approver};
use crate::api::campaign_reason::CampaignReason;
use crate::plugin::Exit;
use crate::plugin::args::Waiting;
use crate::plugin::args::campaign::{Approve, Named};
use crate::plugin::screen::print_notice;
use crate::plugin::session::{FIELD_MANAGER, Session};
use crate::view::Campaign;

pub async fn set_paused(session: Session, Named { name, waiting }: &Named, paused: bool) -> Result<Exit> {
    let campaign = find(&session, name).await?;
    let (done, effect, goal) = match paused {
        true => ("Paused", " Its refreshes make no VM and delete no Machine. Drains and repairs go on.", Goal::Pause),
        false => ("Resumed", "", Goal::Complete),
    };
    let done = format!("{done} campaign/{}.{effect}", campaign.meta.name);
    edit(&session, &campaign, json!({"paused": paused}), &done, waiting, goal).await
}

pub async fn approve(session: Session, Approve { named, stage }: &Approve) -> Result<Exit> {
    let campaign = find(&session, &named.name).await?;
    let number = match stage_to_approve(&campaign, *stage) {
        Ok(number) => number,
        Err(why_not) => {
            session.screen.say(&session.screen.hints.within(&why_not, None));
            return Ok(Exit::BadNews);
        }
    };
    let done = format!("Approved stage {number} of campaign/{}.", campaign.meta.name);
    if campaign.spec.approved_stage == Some(number) {
        session.screen.say(&done);
        print_notice("note", "That stage had its approval already, so nothing was changed.");
        return finish(&session, &campaign, &named.waiting, Goal::Complete).await;
    }
    let approver = session.requester().await.map(|user| Approver { stage: number, user });
    let spec = json!({"approvedStage": number, "approvedBy": approver});
    edit(&session, &campaign, spec, &done, &named.waiting, Goal::Complete).await
}

/// Unless another stage waits, a second `approve` means the same stage as the first, and never the one after it.
pub fn stage_to_approve(Campaign { meta, spec, status, .. }: &Campaign, typed: Option<u32>) -> Result<u32, String> {
    let (name, next) = (&meta.name, status.stage.unwrap_or(0) + 1);
    let last_possible = if status.has_ended() { next - 1 } else { next };
    let given = spec.approved_stage.filter(|number| (1..=last_possible).contains(number));
    match typed.or(status.unapproved_stage).or(given) {
        Some(number) if Some(number) == given => Ok(number),
        _ if status.has_ended() => Err(ended(name, status.message.as_deref())),
        Some(number) if number == next => Ok(number),
        Some(number) => Err(format!("Stage {number} cannot be approved: the next stage of campaign/{name} is {next}.")),
        None => Err(format!(
            "No stage of campaign/{name} waits for approval. {} To approve the next one ahead of time: \
             kubectl refresh campaign approve {name} --stage {next}",
            status.message.as_deref().unwrap_or("It has not started.")
        )),
    }
}

pub async fn cancel(session: Session, name: &str, waiting: &Waiting) -> Result<Exit> {
    let campaign = find(&session, name).await?;
    if campaign.status.reason() == Some(CampaignReason::Cancelled) {
        session.screen.say(&ended(&campaign.meta.name, campaign.status.message.as_deref()));
        return finish(&session, &campaign, waiting, Goal::Cancel).await;
    }
    let done = format!("Cancelled campaign/{}. A Machine that is being deleted still goes.", campaign.meta.name);
    edit(&session, &campaign, json!({"cancel": true}), &done, waiting, Goal::Cancel).await
}

async fn edit(
    session: &Session,
    campaign: &Campaign,
    spec: Value,
    done: &str,
    waiting: &Waiting,
    goal: Goal,
) -> Result<Exit> {
    let name = &campaign.meta.name;
    if campaign.status.has_ended() {
        session.screen.say(&ended(name, campaign.status.message.as_deref()));
        return Ok(Exit::BadNews);
    }
    let patch = Patch::Merge(json!({"metadata": {"uid": campaign.meta.uid}, "spec": spec}));
    let params = PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..Default::default() };
    let edited = session.write(Request::new(campaign::PATH).patch(name, &params, &patch)).await;
    let edited = edited.map_err(|error| explain(&format!("change campaign {name}"), &error))?;
    session.screen.say(done);
    finish(session, &edited, waiting, goal).await
}

fn ended(name: &str, message: Option<&str>) -> String {
    format!("campaign/{name} has ended already. {}", message.unwrap_or_default())
}
