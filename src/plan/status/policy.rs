//! The status of a namespace's RefreshPolicies, or of the FleetRefreshPolicies.

use std::sync::Arc;

use jiff::Timestamp;

use crate::api::condition::{self, Condition};
use crate::api::policy::{MAX_LISTED_POOLS, RefreshPolicyStatus, VALID};
use crate::api::reason::Reason;
use crate::plan::write::Report;
use crate::view::{Governing, Kind, Policy, Pool};

pub fn policy_statuses<'a>(
    policies: impl Iterator<Item = &'a Arc<Policy>>,
    pools: &[(Pool, Governing)],
    now: Timestamp,
) -> Vec<Report> {
    let changed = |policy: &Arc<Policy>| {
        let pools = || pools.iter().filter(|(_, governing)| governing.includes(policy)).map(|(pool, _)| pool);
        // Whoever may read a FleetRefreshPolicy must not learn from it what other tenants have.
        let listed = if policy.kind() == Kind::FleetPolicy { 0 } else { MAX_LISTED_POOLS };
        let status = RefreshPolicyStatus {
            pool_count: pools().count().try_into().ok(),
            pools: pools().take(listed).map(|pool| pool.key()).collect(),
            conditions: vec![validity(policy, now)],
        };
        (status != policy.status).then(|| Report::PolicyStatus { policy: policy.clone(), status })
    };
    policies.filter_map(changed).collect()
}

fn validity(policy: &Policy, now: Timestamp) -> Condition {
    let note = match &policy.rules {
        Ok(_) => Reason::Valid.note("The policy is valid."),
        Err(why) => Reason::PolicyInvalid.note(format!("Nothing starts in this policy's pools. Mend {why}.")),
    };
    let previous = condition::find(&policy.status.conditions, VALID);
    Condition {
        observed_generation: Some(policy.meta.generation),
        ..Condition::next(VALID, policy.rules.is_ok().into(), &note, previous, now)
    }
}
