//! What a campaign waits for, and why it has ended. `docs/campaigns.md` says what ends each wait.

use strum::{Display, EnumIter, EnumString};

use super::reason::Severity;
use crate::text::as_message;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, EnumString)]
pub enum CampaignReason {
    ClusterUnreadable,
    Refreshing,
    Soaking,
    Approval,
    Paused,
    GateClosed,
    QueryFiring,
    QueryFailed,
    TooManyFailures,
    ReplacementUnhealthy,
    SpecInvalid,
    WriteFailed,
    Cancelling,

    // The endings, from here on.
    Completed,
    MachinesRemain,
    Cancelled,
    NoTargets,
    TooManyTargets,
    TargetsInvalid,
    TargetsLost,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CampaignNote {
    pub reason: CampaignReason,
    pub message: String,
}

impl CampaignReason {
    pub fn note(self, message: impl Into<String>) -> CampaignNote {
        CampaignNote { reason: self, message: as_message(message.into()) }
    }

    pub fn is_ending(self) -> bool {
        self >= Self::Completed
    }

    pub fn severity(self) -> Severity {
        use CampaignReason::{Approval, Cancelled, Cancelling, Completed, GateClosed, Paused, Refreshing, Soaking};
        match self {
            Refreshing | Soaking | Approval | Paused | GateClosed | Cancelling | Completed | Cancelled => {
                Severity::Normal
            }
            _ => Severity::Warning,
        }
    }
}
