//! What the controller's flags tell the planner.

use jiff::{SignedDuration, Timestamp};

use crate::api::pool::PoolKind;
use crate::policy::Rules;

const PROVISION_TIMEOUT: SignedDuration = SignedDuration::from_mins(20);
/// After 15 minutes cluster-autoscaler removes a Machine that has no Node, and lowers its pool. We give up first.
const PROVISION_TIMEOUT_IF_AUTOSCALED: SignedDuration = SignedDuration::from_mins(12);

#[derive(Clone, Debug)]
pub struct Settings {
    /// Where nobody has chosen one.
    pub provision_timeout: SignedDuration,
    /// `--provision-timeout`, if it was given.
    pub provision_timeout_flag: Option<SignedDuration>,
    pub attempts: u32,
    /// The Node that runs the controller. Its Machine goes last.
    pub own_node: Option<String>,
    /// That Node's boot ID, which tells it from a Node of the same name in another cluster.
    pub own_boot_id: Option<u128>,
    /// The kinds of pool that are not watched: control planes without their flag, and any that we may not list.
    pub unwatched: Vec<PoolKind>,
    /// The flag itself. The snapshot of a dry run has no access either, since it reads no workload cluster.
    pub workload_access: bool,
    /// Ends every refresh and starts none, for `machine-refresh release`.
    pub releasing: bool,
    /// When this controller began to work.
    pub started_at: Option<Timestamp>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            provision_timeout: PROVISION_TIMEOUT,
            provision_timeout_flag: None,
            attempts: 3,
            own_node: None,
            own_boot_id: None,
            unwatched: Vec::new(),
            workload_access: true,
            releasing: false,
            started_at: None,
        }
    }
}

impl Settings {
    pub fn provision_timeout_for(&self, rules: &Rules, is_autoscaled: bool) -> SignedDuration {
        let most = if is_autoscaled { PROVISION_TIMEOUT_IF_AUTOSCALED } else { SignedDuration::MAX };
        rules.provision_timeout.or(self.provision_timeout_flag).unwrap_or(self.provision_timeout.min(most))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_that_equals_the_default_also_holds_in_an_autoscaled_pool() {
        let minutes = |provision_timeout_flag| {
            let settings = Settings { provision_timeout_flag, ..Settings::default() };
            settings.provision_timeout_for(Rules::standard(), true).as_mins()
        };
        assert_eq!([minutes(None), minutes(Some(PROVISION_TIMEOUT))], [12, 20]);
    }
}
