//! For `status --stuck`: what is stuck, and has no open MachineRefresh to show for it.

use anyhow::Result;

use crate::plugin::session::Session;
use crate::plugin::{campaign, unclear_times};
use crate::view::Meta;

/// A sentence for each.
pub async fn stuck(session: &Session) -> Result<Vec<String>> {
    let repairs = session.fleet.store.abandoned_repairs().map(|machine| {
        let Meta { namespace, name, .. } = &machine.meta;
        let command = session.command(&format!("machine {name}"), namespace);
        format!("Machine {namespace}/{name} is sick, and nobody will repair it. To repair it: {command}")
    });
    Ok(repairs.chain(unclear_times::all(session)).chain(campaign::stuck(session).await?).collect())
}
