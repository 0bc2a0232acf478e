//! Policies that are invalid, or govern nothing.

use super::{Fault, Finding, Unknown, Warning, or_passed, unknown};
use crate::plugin::session::Session;
use crate::view::{Governing, Kind, Policy, Pool};

pub fn check(session: &Session) -> Vec<Finding> {
    if !session.may_list(&[Kind::Policy]) {
        return unknown(session);
    }
    let store = &session.fleet.store;
    let in_scope = |policy: &&Policy| session.namespace.as_ref().is_none_or(|namespace| policy.covers(namespace));
    let policies = Vec::from_iter(store.all_policies().map(AsRef::as_ref).filter(in_scope));
    let pools = Vec::from_iter(store.pools().map(|pool| (pool, store.governing(pool))));
    let problems = policies.iter().filter_map(|policy| {
        Some(invalid(policy).or_else(|| idle(session, policy, &pools))?.about(policy.kind(), &policy.meta))
    });
    let mut findings = or_passed(problems.collect(), format!("{} found, and none is invalid.", policies.len()));
    if !session.may_list(&[Kind::FleetPolicy]) {
        findings.push(Unknown.because("NotChecked", "Not checked: you cannot list fleetrefreshpolicies."));
    }
    findings
}

fn title(policy: &Policy) -> String {
    match policy.kind() {
        Kind::FleetPolicy => policy.title(),
        kind => format!("{kind} {}/{}", policy.meta.namespace, policy.meta.name),
    }
}

fn invalid(policy: &Policy) -> Option<Finding> {
    let why = policy.rules.as_ref().err()?;
    let problem = format!("{} is invalid, so its pools start nothing.", title(policy));
    Some(Fault.because("PolicyInvalid", problem).remedy(format!("Mend {why}.")))
}

fn idle(session: &Session, policy: &Policy, pools: &[(Pool, Governing)]) -> Option<Finding> {
    let sees_its_pools = session.has_whole_pools()
        && session.may_list(&[Kind::MachinePool, Kind::ControlPlane])
        && (policy.kind() == Kind::Policy || session.namespace.is_none());
    // The controller's count stands in for the pools that are out of sight.
    let may_govern_others = !sees_its_pools && policy.status.pool_count != Some(0);
    if may_govern_others || pools.iter().any(|(_, governing)| governing.includes(policy)) {
        return None;
    }
    let selects = |pool: Pool| session.fleet.store.cluster_of(pool).is_some_and(|it| policy.selects(it, pool));
    let mut rivals = pools.iter().filter(|(pool, _)| selects(*pool)).flat_map(|(_, governing)| governing.iter());
    let problem = format!("{} governs no pool", title(policy));
    Some(match rivals.find(|rival| rival.kind() == policy.kind()) {
        Some(rival) => Warning
            .because("PolicyOutranked", format!("{problem}, since {} comes before it.", rival.title()))
            .remedy("Raise its priority, or delete it."),
        None => Warning
            .because("PolicyGovernsNothing", format!("{problem}."))
            .remedy("Check what it selects against your namespaces and labels, or delete it."),
    })
}
