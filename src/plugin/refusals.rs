//! What the controller would refuse at once. The user gets its message, and no MachineRefresh is created.

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::dry_run::{self, Outlook};
use super::machine_request::Ask;
use super::screen::print_notice;
use super::session::Session;
use crate::api::pool::PoolKind;
use crate::api::reason::Reason;
use crate::plan;
use crate::view::{Kind, Machine, Pool};

/// The asks that can go on. One that is refused is an error if its Machine was named, and otherwise gets a note.
pub fn without_refused(session: &mut Session, mut asks: Vec<Ask>) -> Result<Vec<Ask>> {
    let doubtful = Vec::from_iter(asks.iter().filter(|ask| may_be_refused(session, &ask.machine)));
    let (mut errors, mut notes) = (Vec::new(), Vec::new());
    for preview in dry_run::preview_machines(session, doubtful) {
        let is_about_the_owner = |reason| Reason::named(reason).is_some_and(plan::is_about_the_owner);
        for it in preview.machines.iter().filter(|it| it.outlook == Outlook::Refused && is_about_the_owner(&it.reason))
        {
            let is_it =
                |ask: &mut Ask| ask.machine.meta.namespace == preview.namespace && ask.machine.name() == it.machine;
            for ask in asks.extract_if(.., is_it) {
                if ask.is_named { &mut errors } else { &mut notes }
                    .push(session.screen.hints.within(&it.message, Some(&preview.namespace)));
            }
        }
    }
    ensure!(errors.is_empty(), "nothing was asked for. {}", errors.join("\n"));
    notes.iter().for_each(|message| print_notice("note", &format!("Skipped: {message}")));
    Ok(asks)
}

/// It is an error if every Machine of a pool would be refused.
pub fn check_pools(session: &mut Session, pools: &[Pool], before: Timestamp) -> Result<()> {
    let is_doubtful = |pool: &Pool| pool.kind() != PoolKind::MachineDeployment && can_judge(session, pool.kind());
    let doubtful = Vec::from_iter(pools.iter().copied().filter(is_doubtful));
    for preview in dry_run::preview_pools(session, &doubtful, before) {
        let Some(first) = preview.machines.first() else { continue };
        let is_refused = preview.machines.iter().all(|machine| machine.outlook == Outlook::Refused);
        let why = session.screen.hints.within(&first.message, Some(&preview.namespace));
        ensure!(!is_refused, "nothing was asked for. {why}");
    }
    Ok(())
}

/// A MachineDeployment that exists can replace any of its Machines.
fn may_be_refused(session: &Session, machine: &Machine) -> bool {
    machine.pool().is_none_or(|key| {
        let kind = PoolKind::of(key).0;
        let is_missing = session.fleet.store.pool(&machine.meta.namespace, key).is_none();
        (kind != PoolKind::MachineDeployment || is_missing) && can_judge(session, kind)
    })
}

/// Without the pool or its policy our planner would refuse what the controller does not.
fn can_judge(session: &Session, kind: PoolKind) -> bool {
    session.fleet.settings.unwatched.contains(&kind)
        || session.may_list(&[
            kind.into(),
            Kind::Cluster,
            Kind::Machine,
            Kind::Policy,
            Kind::FleetPolicy,
            Kind::Remediation,
        ])
}
