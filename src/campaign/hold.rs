//! Why a campaign may not go on. While it is held it starts no stage, and its open refreshes have a closed gate.

use super::progress::{Progress, State};
use super::stages::Stages;
use super::targets::record_spec;
use crate::api::campaign_reason::{CampaignNote, CampaignReason};
use crate::api::keys;
use crate::text::{listed, quoted};
use crate::view::{Campaign, ClosedGate};

/// What the campaign's present queries say.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Answer {
    /// They are on their way.
    #[default]
    Unknown,
    Clear,
    Holds(CampaignNote),
}

/// The first reason, with those that only a person ends before those that may pass.
pub fn of(campaign: &Campaign, progress: &Progress, answer: &Answer) -> Option<CampaignNote> {
    paused(campaign)
        .or_else(|| invalid(campaign))
        .or_else(|| failures(campaign, progress))
        .or_else(|| unhealthy_replacements(campaign, progress))
        .or_else(|| campaign.gates.first().map(gate))
        .or_else(|| if let Answer::Holds(why) = answer { Some(why.clone()) } else { None })
}

fn paused(Campaign { meta, spec, .. }: &Campaign) -> Option<CampaignNote> {
    let message = format!("It is paused. To go on: kubectl refresh campaign resume {}", meta.name);
    (spec.paused == Some(true)).then(|| CampaignReason::Paused.note(message))
}

fn invalid(Campaign { spec, .. }: &Campaign) -> Option<CampaignNote> {
    let avoid = || Some(format!("spec.template.avoid cannot be used: {}", record_spec(spec, "").avoided().err()?));
    // The default has no pause and no stages, so to run it would start everything.
    let unreadable =
        (*spec == Default::default()).then(|| "The spec has a value that this release does not know".to_owned());
    let fault = unreadable.or_else(|| Stages::new(&spec.stages, 1).err()).or_else(avoid)?;
    Some(CampaignReason::SpecInvalid.note(format!("{fault}. It goes on once that is mended.")))
}

fn failures(Campaign { spec, .. }: &Campaign, progress: &Progress) -> Option<CampaignNote> {
    let (failed, tolerated) = (progress.count(&[State::Failed]), spec.max_failures.unwrap_or(0) as usize);
    (failed > tolerated).then(|| {
        CampaignReason::TooManyFailures.note(format!(
            "{failed} failed, and spec.maxFailures tolerates {tolerated}: {}. To go on, mend the cause and retry with \
             `kubectl refresh retry`, or raise spec.maxFailures. For a Machine that is gone, only that helps.",
            listed(progress.with(State::Failed).map(|row| row.target))
        ))
    })
}

fn unhealthy_replacements(Campaign { spec, .. }: &Campaign, progress: &Progress) -> Option<CampaignNote> {
    let unhealthy = &progress.replacements.unhealthy;
    let needed = progress.count(&[State::Failed]) + unhealthy.len();
    (needed > spec.max_failures.unwrap_or(0) as usize).then(|| {
        CampaignReason::ReplacementUnhealthy.note(format!(
            "New Machines are unhealthy, or were when they were removed: {}. If they recover, the soak starts over. To \
             go on all the same, set spec.maxFailures to {needed}.",
            listed(unhealthy)
        ))
    })
}

fn gate(ClosedGate { name, why }: &ClosedGate) -> CampaignNote {
    let message = format!("A gate is closed: {}. It opens when the annotation {}{name} goes.", quoted(why), keys::GATE);
    CampaignReason::GateClosed.note(message)
}
