//! Any tool can close a gate with an annotation: on the Machine, its pool, its Cluster, or the MachineRefresh.

use super::{Candidate, Verdict};
use crate::api::keys;
use crate::api::reason::Reason;
use crate::api::refresh::Trigger;
use crate::text::quoted;
use crate::view::{ClosedGate, Unread};

pub const RULE: &str = "No gate is closed.";

pub fn check(candidate @ Candidate { ctx, refresh, machine, .. }: &Candidate) -> Verdict {
    // A campaign's gate applies only while nobody else asks for this Machine through the same record.
    let is_campaigns_alone = refresh.ledger.asks.keys().eq([&Trigger::Campaign]);
    let on_record = refresh.record.gates.iter().filter(|gate| gate.name != keys::CAMPAIGN_GATE || is_campaigns_alone);
    let on = |gate: Option<&ClosedGate>, object: &dyn Fn() -> String| Some((gate?.clone(), object()));
    let closed = on(machine.gates.first(), &|| format!("Machine {}", machine.name()))
        .or_else(|| on(ctx.pool?.gates().first(), &|| ctx.pool_name()))
        .or_else(|| on(ctx.snapshot.cluster.as_ref()?.gates.first(), &|| format!("Cluster {}", ctx.cluster_name())))
        .or_else(|| on(on_record.clone().next(), &|| format!("MachineRefresh {}", refresh.record.meta.name)));
    let Some((ClosedGate { name, why }, object)) = closed else { return unread(candidate) };
    let message = match &refresh.record.campaign {
        Some(campaign) if name == keys::CAMPAIGN_GATE => format!(
            "RefreshCampaign {campaign} holds it: {}. To see more: kubectl refresh status campaign/{campaign}",
            quoted(&why)
        ),
        _ => format!(
            "A gate on {object} is closed: {}. It opens when its annotation {}{name} goes.",
            quoted(&why),
            keys::GATE
        ),
    };
    Verdict::long_wait(candidate, None, Reason::GateClosed.note(message))
}

/// A gate may be closed in an object that the controller has not read, as just after a restart.
pub fn unread(candidate @ Candidate { refresh, .. }: &Candidate) -> Verdict {
    let message = match refresh.record.unread {
        Some(Unread::Campaign) if refresh.ledger.asks.keys().eq([&Trigger::Campaign]) => format!(
            "Waits until the controller has seen that RefreshCampaign {} goes on, which takes seconds. If it lasts, this \
             controller does not run that campaign: see its log, or cancel this refresh.",
            refresh.record.campaign.as_deref().unwrap_or_default()
        ),
        Some(Unread::Namespace) if candidate.is_planned() => format!(
            "Namespace {} has more MachineRefreshes or other objects of ours than the controller keeps, so only repairs \
             go on. Delete those that have ended, and it goes on within 5 minutes. The controller's log names the kind.",
            refresh.record.meta.namespace
        ),
        _ => return Verdict::Pass,
    };
    Verdict::long_wait(candidate, None, Reason::GateClosed.note(message))
}
