//! How the new Machines of the present stage are doing. A Node that was Ready once may yet die.
//!
//! A MachineRefresh names its replacement, but its tenant can edit or delete it. So the status keeps the first few
//! names, and those that have been seen unhealthy, since a health check may then remove the Machine too.

use std::collections::HashMap;

use super::row::{Row, State};
use super::targets::is_leaving;
use crate::api::campaign::{MAX_MACHINE_NAME_CHARS, MAX_REPLACEMENTS, Replacement};
use crate::api::condition::Truth;
use crate::fleet::Store;
use crate::view::Campaign;

/// How many healthy ones the status names. That covers a canary stage, and keeps the status small.
const HEALTHY_STORED: usize = 10;

#[derive(Default)]
pub struct Replacements {
    /// For the next status.
    pub stored: Vec<Replacement>,
    /// The namespace and name of each that is sick, or was when it went.
    pub unhealthy: Vec<String>,
    /// Those of them that are still there.
    pub sick: Vec<String>,
    /// Whether one that the last status calls unhealthy is well again.
    pub has_recovered: bool,
    /// Whether the stage has a result, good or bad: a replacement that is there or has died, or a failure.
    pub has_result: bool,
}

impl Replacements {
    pub fn of(campaign: &Campaign, rows: &[Row], store: &Store) -> Self {
        let known: HashMap<_, _> = campaign.status.replacements.iter().map(|it| (it.target as usize, it)).collect();
        let (mut all, first) = (Self::default(), campaign.status.first_of_stage.unwrap_or(0) as usize);
        for (index, row) in rows.iter().enumerate() {
            let (known, is_of_stage) = (known.get(&index), index >= first);
            let was_unhealthy = known.is_some_and(|it| it.unhealthy);
            all.has_result |= is_of_stage && row.state == State::Failed;
            if row.state != State::Replaced || !(is_of_stage || was_unhealthy) {
                continue;
            }
            let name = known.map(|it| &it.name).or_else(|| row.own?.ledger.as_ref()?.replacement.as_ref());
            let Some(name) = name.filter(|name| name.len() <= MAX_MACHINE_NAME_CHARS) else { continue };
            let machine =
                store.machines.get(&row.target.namespace, name).filter(|it| it.meta.created >= campaign.meta.created);
            let stays = machine.is_some_and(|it| !is_leaving(it, store));
            let unhealthy = match machine {
                Some(machine) if stays => machine.is_sick(),
                // The Node of any Machine that is deleted goes, so that alone is no fault.
                Some(machine) => was_unhealthy || (machine.health_check == Truth::False && !machine.remediation_forced),
                None => was_unhealthy,
            };
            all.has_result |= is_of_stage && (stays || unhealthy);
            all.has_recovered |= was_unhealthy && !unhealthy;
            let full_name = || format!("{}/{name}", row.target.namespace);
            all.unhealthy.extend(unhealthy.then(full_name));
            all.sick.extend((unhealthy && stays).then(full_name));
            if all.stored.len() < if unhealthy { MAX_REPLACEMENTS } else { HEALTHY_STORED } {
                all.stored.push(Replacement { target: index as u32, name: name.clone(), unhealthy });
            }
        }
        all
    }
}
