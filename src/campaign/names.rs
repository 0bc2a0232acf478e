//! The names of a campaign's objects.

use crate::api::campaign_targets::Target;
use crate::text::digest;
use crate::view::Campaign;

const MAX_NAME_CHARS: usize = 253;

/// With a digest of the UID, so that a later campaign of the same name finds none of this one's objects.
pub fn unique_name(campaign: &Campaign) -> String {
    format!("{}-{:.6}", campaign.meta.name, digest(&campaign.meta.uid))
}

/// `prefix` is the campaign's [`unique_name`]. The name is the same each time, so that a write whose reply was lost makes
/// no second MachineRefresh.
pub fn record_name(prefix: &str, Target { name: machine, .. }: &Target) -> String {
    let plain = format!("{prefix}-{machine}");
    if plain.len() <= MAX_NAME_CHARS { plain } else { format!("{prefix}-{}", digest(machine)) }
}
