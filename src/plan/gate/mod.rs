//! Whether a refresh may go on. Each gate is one rule, in a file of its own, and these lists put them in order.
//!
//! Users know these as checks. What they call a gate is an annotation, which [`closed`] reads.

mod avoid;
mod closed;
mod cluster_paused;
mod contact;
mod control_plane;
mod cooldown;
mod creation_blocked;
mod damaged_claim;
mod disruption_budgets;
mod drain;
mod earlier_harm;
mod earlier_reboot;
mod failing_spares;
mod health_check;
mod live_read;
mod local_volumes;
mod look_back;
mod machines_missing;
mod new_node;
mod no_spare;
mod node_marks;
mod other_zone;
mod outage;
mod owner_removes;
mod paused;
mod pods_fit;
mod policy;
mod pool_changed;
mod pool_deleting;
mod protected_pods;
mod rebooting;
mod rollout;
mod serves_nothing;
mod slowdown;
mod sole_replicas;
mod spare_ready;
mod spare_removed;
mod spare_to_remove;
mod spare_zone;
mod unusable_spec;
mod verdict;
mod window;
mod withdrawn;
mod workload_access;
mod zonal_volumes;

use self::Asked::{Machine, Next, Node, Pool};
use self::Binds::{All, Automatic, Healthy, Planned, Remediation, Routine, Serving};
pub use self::contact::lost as contact_lost;
pub use self::control_plane::obstacle as control_plane_obstacle;
pub use self::creation_blocked::{is_stalled, next_read as next_read_of_versions, stalled_at, versions_to_read};
pub use self::damaged_claim::{attempt_fault as damaged_attempt, fault as damaged_claim};
pub use self::disruption_budgets::warnings as budget_warnings;
pub use self::drain::of_spare as spare_drain;
pub use self::local_volumes::at_risk as data_at_risk;
pub use self::machines_missing::before_a_start as machines_missing;
pub use self::new_node::{warning as new_node_warning, warns_at as new_node_warns_at};
pub use self::paused::on_machine_or_set as paused_machine;
pub use self::pods_fit::warnings as fit_warnings;
pub use self::policy::paused as policy_paused;
pub use self::pool_changed::by_owner as pool_changed_by_owner;
pub use self::protected_pods::warning as protected_pods_warning;
pub use self::rollout::message as rollout_message;
pub use self::spare_to_remove::{as_watched as spare_as_watched, check as before_a_spare_goes};
pub use self::verdict::{Answer, Asked, Candidate, Gate, Need, Timeout, Verdict, Wait};
use self::verdict::{Binds, first_objection};

macro_rules! gate {
    ($binds:ident, $file:ident::$check:ident) => {
        Gate { name: stringify!($file), rule: $file::RULE, binds: $binds, check: $file::$check }
    };
}

const BEFORE_A_VM: &[(Asked, Gate)] = &[
    (Pool, gate!(Serving, damaged_claim::check)),
    (Pool, gate!(All, cluster_paused::check)),
    (Pool, gate!(All, pool_deleting::check)),
    (Pool, gate!(All, policy::check)),
    (Pool, gate!(Serving, failing_spares::check)),
    (Pool, gate!(Planned, earlier_harm::check)),
    (Pool, gate!(Healthy, paused::pool)),
    (Pool, gate!(Routine, rollout::check)),
    (Pool, gate!(All, contact::check)),
    (Pool, gate!(Serving, creation_blocked::before_a_vm)),
    (Pool, gate!(Planned, look_back::check)),
    (Machine, gate!(All, damaged_claim::attempt)),
    (Machine, gate!(All, paused::machine)),
    (Machine, gate!(Planned, closed::check)),
    (Machine, gate!(Healthy, rollout::in_place)),
    (Machine, gate!(All, control_plane::check)),
    (Machine, gate!(Automatic, outage::check)),
    (Machine, gate!(Healthy, other_zone::check)),
    (Machine, gate!(Routine, window::check)),
    (Machine, gate!(Remediation, health_check::check)),
    (Machine, gate!(Remediation, slowdown::check)),
    (Machine, gate!(Remediation, cooldown::check)),
    (Machine, gate!(Remediation, cooldown::settling)),
    (Machine, gate!(Serving, no_spare::check)),
    (Next, gate!(All, workload_access::before_a_vm)),
    (Node, gate!(All, local_volumes::check)),
    (Node, gate!(All, disruption_budgets::check)),
    (Node, gate!(Serving, zonal_volumes::check)),
    (Node, gate!(Planned, pods_fit::before_a_vm)),
    (Node, gate!(Planned, protected_pods::check)),
];

const BEFORE_THE_DELETE: &[Gate] = &[
    gate!(All, withdrawn::check),
    gate!(All, unusable_spec::check),
    gate!(All, owner_removes::check),
    gate!(All, rebooting::check),
    gate!(All, paused::lifted),
    gate!(Healthy, paused::pool),
    gate!(All, paused::machine),
    gate!(All, drain::harm),
    gate!(Planned, earlier_harm::check),
    gate!(Serving, spare_removed::check),
    gate!(All, pool_changed::check),
    gate!(All, contact::check),
    gate!(All, serves_nothing::check),
    gate!(Automatic, outage::check),
    gate!(Healthy, other_zone::check),
    gate!(Serving, machines_missing::check),
    gate!(Serving, creation_blocked::check),
    gate!(All, workload_access::before_the_delete),
    gate!(Serving, spare_zone::check),
    gate!(Serving, avoid::check),
    gate!(Serving, spare_ready::check),
    gate!(Serving, new_node::before_the_drain),
    gate!(Planned, look_back::check),
    gate!(Planned, closed::check),
    gate!(All, closed::unread),
    gate!(Planned, protected_pods::check),
    gate!(All, local_volumes::check),
    gate!(All, disruption_budgets::check),
    gate!(Serving, zonal_volumes::check),
    gate!(All, pods_fit::check),
    gate!(All, node_marks::check),
    gate!(All, withdrawn::unread),
    gate!(All, drain::begin),
    gate!(Serving, sole_replicas::check),
    gate!(All, drain::check),
    gate!(Serving, new_node::check),
    gate!(All, live_read::check),
];

/// A reboot loses no data, so few gates have a say. It costs a VM if its remediator gives up by deleting the Machine.
const BEFORE_A_REBOOT: &[Gate] = &[
    gate!(All, cluster_paused::check),
    gate!(All, policy::check),
    gate!(All, contact::check),
    gate!(All, damaged_claim::attempt),
    gate!(All, paused::machine),
    gate!(All, outage::check),
    gate!(All, health_check::check),
    gate!(All, slowdown::check),
    gate!(All, cooldown::settling),
    gate!(All, earlier_reboot::check),
];

/// The Machine is deleted already, so nothing is asked but whether its pods have somewhere to go.
const BEFORE_A_GUARDED_DRAIN: &[Gate] = &[
    gate!(All, contact::check),
    gate!(All, workload_access::before_the_delete),
    gate!(Serving, spare_ready::check),
    gate!(Serving, new_node::check),
    gate!(Serving, sole_replicas::check),
    gate!(All, live_read::check),
];

/// Each list under its title, for the reference.
pub fn lists() -> [(&'static str, Vec<&'static Gate>); 4] {
    [
        ("Before a VM is made", BEFORE_A_VM.iter().map(|(_, gate)| gate).collect()),
        ("Before the delete", BEFORE_THE_DELETE.iter().collect()),
        ("Before a reboot", BEFORE_A_REBOOT.iter().collect()),
        ("Before the drain of a guarded Machine", BEFORE_A_GUARDED_DRAIN.iter().collect()),
    ]
}

/// Why the refresh may not start, by the gates that are asked at this point in the queue.
pub fn before_a_vm(asked: Asked, candidate: &Candidate) -> Verdict {
    first_objection(BEFORE_A_VM.iter().filter(|(its, _)| *its == asked).map(|(_, gate)| gate), candidate)
}

/// Whether the old Machine may be deleted: the point of no return.
pub fn before_the_delete(candidate: &Candidate) -> Verdict {
    drain::without_waiting(candidate, first_objection(BEFORE_THE_DELETE.iter(), candidate))
}

pub fn before_a_reboot(candidate: &Candidate) -> Verdict {
    first_objection(BEFORE_A_REBOOT.iter(), candidate)
}

pub fn before_a_guarded_drain(candidate: &Candidate) -> Verdict {
    first_objection(BEFORE_A_GUARDED_DRAIN.iter(), candidate)
}

/// The answer of every gate before a VM that binds this refresh, for a dry run.
pub fn answers(candidate: &Candidate) -> Vec<Answer> {
    BEFORE_A_VM.iter().filter_map(|(asked, gate)| gate.answer(*asked, candidate)).collect()
}
