//! What the controller's flags tell the planner.

use jiff::{SignedDuration, Timestamp};

use crate::api::pool::PoolKind;
use crate::policy::Rules;
use crate::view::Pool;

const PROVISION_TIMEOUT: SignedDuration = SignedDuration::from_mins(20);
/// After this time cluster-autoscaler removes a Machine that has no Node, and lowers its pool, unless its flag or the
/// pool's annotation sets another.
const AUTOSCALER_DEFAULT_LIMIT: SignedDuration = SignedDuration::from_mins(15);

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
    /// We give up before the autoscaler does. We cannot see its flag, so its default limits no timeout that was chosen.
    pub fn provision_timeout_for(&self, rules: &Rules, pool: Option<Pool>) -> SignedDuration {
        let ahead_of = |limit: SignedDuration| limit * 4 / 5;
        let autoscaled = pool.filter(|pool| pool.is_autoscaled());
        match (rules.provision_timeout.or(self.provision_timeout_flag), autoscaled.map(Pool::autoscaler_limit)) {
            (chosen, Some(Some(limit))) => chosen.filter(|chosen| *chosen < limit).unwrap_or(ahead_of(limit)),
            (Some(chosen), _) => chosen,
            (None, Some(None)) => self.provision_timeout.min(ahead_of(AUTOSCALER_DEFAULT_LIMIT)),
            (None, None) => self.provision_timeout,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::MachineDeployment;

    #[test]
    fn a_flag_that_equals_the_default_also_holds_in_an_autoscaled_pool() {
        let pool = MachineDeployment { autoscaled: true, ..MachineDeployment::default() }.into();
        let minutes = |provision_timeout_flag| {
            let settings = Settings { provision_timeout_flag, ..Settings::default() };
            settings.provision_timeout_for(Rules::standard(), Some(Pool::MachineDeployment(&pool))).as_mins()
        };
        assert_eq!([minutes(None), minutes(Some(PROVISION_TIMEOUT))], [12, 20]);
    }
}
