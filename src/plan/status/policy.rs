//! The status of a namespace's policies.

use std::sync::Arc;

use jiff::Timestamp;

use crate::api::condition::{self, Condition};
use crate::api::policy::{MAX_LISTED_POOLS, RefreshPolicyStatus, VALID};
use crate::api::reason::Reason;
use crate::plan::write::Report;
use crate::view::{Cluster, Policy, Pool};

pub fn policy_statuses(policies: &[Arc<Policy>], pools: &[(&Cluster, Pool)], now: Timestamp) -> Vec<Report> {
    let governed: Vec<(&str, String)> = (pools.iter())
        .filter_map(|(cluster, pool)| {
            Some((Policy::governing(policies, cluster, *pool)?.meta.name.as_str(), pool.key()))
        })
        .collect();
    let changed = |policy: &Arc<Policy>| {
        let pools = || governed.iter().filter(|(name, _)| *name == policy.meta.name).map(|(_, pool)| pool.clone());
        let status = RefreshPolicyStatus {
            pool_count: pools().count().try_into().ok(),
            pools: pools().take(MAX_LISTED_POOLS).collect(),
            conditions: vec![validity(policy, now)],
        };
        (status != policy.status).then(|| Report::PolicyStatus { policy: policy.clone(), status })
    };
    policies.iter().filter_map(changed).collect()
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
