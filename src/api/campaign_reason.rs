//! What a campaign waits for, and why it has ended. The reference shows the comments on the reasons.

use strum::{Display, EnumIter, EnumMessage, EnumString};

use super::reason::Severity;
use crate::text::as_message;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, EnumMessage, EnumString)]
pub enum CampaignReason {
    /// `nodeSelector` needs a workload cluster that cannot be read. Restore access, or create a campaign that leaves it out.
    ClusterUnreadable,
    /// The stage's refreshes run. If none moves, the message names one and what it waits on.
    Refreshing,
    /// The stage's new Machines are watched, until the end of its `soak`.
    Soaking,
    /// The next stage waits for `kubectl refresh campaign approve`.
    Approval,
    /// Held until `kubectl refresh campaign resume`.
    Paused,
    /// Held until the annotation `gate.refresh.cluster.x-k8s.io/NAME` is taken off the campaign.
    GateClosed,
    /// Held until the query returns nothing.
    QueryFiring,
    /// Held until Prometheus gives a whole answer, or the query is mended.
    QueryFailed,
    /// Held until a failed refresh is retried, or `maxFailures` is raised.
    TooManyFailures,
    /// Held until the new Machine recovers, or `maxFailures` is raised.
    ReplacementUnhealthy,
    /// Held until the field that the message names is mended.
    SpecInvalid,
    /// An admission policy, a quota or a role refuses a write. No stage starts while the report cannot be stored.
    WriteFailed,
    /// The rollbacks and drains in flight have yet to end.
    Cancelling,

    // The endings, from here on.
    /// It has ended, and every Machine that matched is gone.
    Completed,
    /// It has ended, but a Machine that matched is still there or was not replaced, or a new one is sick.
    MachinesRemain,
    /// It has ended on a cancel.
    Cancelled,
    /// It has ended, since no Machine matched.
    NoTargets,
    /// It has ended, since more than 20,000 Machines matched, or their list is above 1.4 MB.
    TooManyTargets,
    /// It has ended, since `targets` cannot be used.
    TargetsInvalid,
    /// It has ended, since its CampaignTargets was deleted, or it was restored from a backup.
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
