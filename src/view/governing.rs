//! The policies that govern one pool, and which of them each setting comes from.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::Arc;

use super::{Cluster, Kind, Policy, Pool};
use crate::policy::{PAUSED, Rules};

/// A pool takes each setting from its RefreshPolicy if that sets it, else from its FleetRefreshPolicy, else the default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Governing<'a> {
    pub own: Option<&'a Policy>,
    pub fleet: Option<&'a Policy>,
}

impl<'a> Governing<'a> {
    /// Of each kind, the policy with the highest priority that selects the pool, and among equals the first by name.
    pub fn of(policies: impl IntoIterator<Item = &'a Arc<Policy>>, cluster: &Cluster, pool: Pool) -> Self {
        let rank = |policy: &'a Policy| (Reverse(policy.selectors.priority), &policy.meta.name);
        let mut found = Self::default();
        for policy in policies.into_iter().filter(|policy| policy.selects(cluster, pool)) {
            let best = if policy.kind() == Kind::FleetPolicy { &mut found.fleet } else { &mut found.own };
            if best.is_none_or(|best| rank(policy) < rank(best)) {
                *best = Some(policy);
            }
        }
        found
    }

    /// The one that overrides comes first.
    pub fn iter(self) -> impl Iterator<Item = &'a Policy> {
        self.own.into_iter().chain(self.fleet)
    }

    pub fn includes(self, policy: &Policy) -> bool {
        self.iter().any(|it| it.meta == policy.meta)
    }

    /// If either policy is invalid, so is the whole: what its author meant is not known. The error is a sentence.
    pub fn rules(self) -> Result<Cow<'a, Rules>, String> {
        let invalid =
            |policy: &Policy, why: &String| format!("{} is invalid, so nothing starts. Mend {why}.", policy.title());
        let checked = |policy: &'a Policy| policy.rules.as_deref().map_err(|why| invalid(policy, why));
        match (self.own, self.fleet) {
            (None, None) => Ok(Cow::Borrowed(Rules::standard())),
            (Some(only), None) | (None, Some(only)) => checked(only).map(Cow::Borrowed),
            (Some(own), Some(fleet)) => {
                checked(own).and(checked(fleet))?;
                own.fields.over(&fleet.fields).map(Cow::Owned).map_err(|why| invalid(own, &why))
            }
        }
    }

    /// The policy that the setting at this path comes from. `None` if it has its default.
    pub fn source_of(self, path: &str) -> Option<&'a Policy> {
        self.iter().find(|policy| policy.fields.get(path).is_some())
    }

    /// The pause of an invalid policy holds too.
    pub fn is_paused(self) -> bool {
        self.source_of(PAUSED).is_some()
    }

    /// "RefreshPolicy slow sets provisionTimeout. FleetRefreshPolicy all sets maxMachineAge, windows." `None` if there
    /// is no policy.
    pub fn sources_in_words(self) -> Option<String> {
        let sentence = |policy: &Policy| {
            let is_its = |path: &&str| self.source_of(path).is_some_and(|source| source.meta == policy.meta);
            let paths = Vec::from_iter(policy.fields.paths().filter(is_its)).join(", ");
            format!("{} sets {}.", policy.title(), if paths.is_empty() { "nothing" } else { &paths })
        };
        self.iter().map(sentence).reduce(|first, second| format!("{first} {second}"))
    }
}
