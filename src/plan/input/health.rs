//! How sick a Machine is.

use jiff::{SignedDuration, Timestamp};

use super::census::NodeCount;
use super::{Context, after};
use crate::api::condition::Truth;
use crate::api::reason::Reason;
use crate::api::reboot::Reboot;
use crate::view::{Machine, NodeLoss};

/// After a move or a restore, a Machine names no Node until Cluster API has found that again.
pub const TO_FIND_NODE: SignedDuration = SignedDuration::from_mins(1);

impl Context<'_> {
    /// Whether its Node fails, or a health check asks for it. Another check may find it well all the same.
    pub fn is_sick(&self, machine: &Machine) -> bool {
        machine.is_sick() || self.has_request(machine)
    }

    /// Whether a sick Machine of the pool has a refresh, and has yet to be deleted.
    pub fn repair_waits(&self) -> bool {
        let is_sick = |name: &str| self.machine(name).is_some_and(|it| self.is_sick(it) && !it.is_deleting());
        self.snapshot.records.values().any(|record| record.is_open() && is_sick(record.machine()))
    }

    fn has_request(&self, machine: &Machine) -> bool {
        self.snapshot.remediations.contains_key(machine.name()) && !machine.remediation_forced
    }

    /// Whether too many Nodes are unhealthy at once, in the whole Cluster or in this Machine's zone.
    pub fn outage(&self, machine: &Machine) -> Option<Reason> {
        let is_outage =
            |count: &NodeCount| count.sick > 1 && self.rules.max_unhealthy.is_exceeded_by(count.sick, count.nodes);
        let in_zone = machine.zone.is_some() && self.census.zones.get(&machine.zone).is_some_and(is_outage);
        is_outage(&self.census.total()).then_some(Reason::ClusterUnhealthy).or(in_zone.then_some(Reason::ZoneUnhealthy))
    }

    /// Whether it has no capacity to protect. Once a spare has failed, or where there can be none, a Node that is not
    /// Ready is given up too.
    pub fn serves_nothing(&self, machine: &Machine, spare_has_failed: bool) -> bool {
        // Its Node is expected to be away, and some remediators delete that.
        if self.may_be_booting(machine) {
            return false;
        }
        let is_failing = machine.health_check == Truth::False && !machine.remediation_forced;
        let is_long_lost = || self.dead_at(machine).is_some_and(|time| time <= self.now);
        // A check that has a request standing does not write its condition again.
        let fails_check = is_failing || self.has_request(machine);
        let is_given_up = match machine.node_loss {
            _ if machine.node.is_none() => {
                return match is_failing {
                    true => !self.may_find_its_node(machine),
                    false => self.snapshot.remediations.contains_key(machine.name()) && is_long_lost(),
                };
            }
            None => return false,
            Some(NodeLoss::Deleted) => return true,
            Some(NodeLoss::Unreachable) => is_long_lost() || (spare_has_failed && fails_check),
            Some(NodeLoss::NotReady) if !self.can_make_spares() => is_long_lost(),
            Some(NodeLoss::NotReady) => spare_has_failed && (fails_check || is_long_lost()),
        };
        is_given_up && self.brake_on_giving_up(machine).is_none()
    }

    /// A move makes its Machines in a paused Cluster, and they name no Node until Cluster API has looked.
    pub fn may_find_its_node(&self, machine: &Machine) -> bool {
        let is_made_here = self.running_since().is_some_and(|since| since < machine.meta.created);
        machine.node.is_none() && !is_made_here && self.dead_at(machine).is_none_or(|time| time > self.now)
    }

    /// Also for its whole time if it seemed cured, since its host may have gone down for that reboot only afterwards.
    pub fn may_be_booting(&self, machine: &Machine) -> bool {
        let is_in_time =
            |it: &Reboot| self.deadline_while_running(it.since, it.timeout).is_none_or(|end| end > self.now);
        let may_boot =
            |it: &Reboot| it.ending.as_ref().is_none_or(|why| why.reason == Reason::Recovered && is_in_time(it));
        machine.reboot.as_deref().is_some_and(may_boot) && !machine.is_deleting()
    }

    /// Many lost Nodes may be a network split, and an invalid policy does not say how long to wait.
    pub fn brake_on_giving_up(&self, machine: &Machine) -> Option<Reason> {
        self.outage(machine).or(self.has_invalid_policy().then_some(Reason::PolicyInvalid))
    }

    /// When its Node will have been lost for `deadNode.after`. Time without contact to the cluster does not count.
    pub fn dead_at(&self, machine: &Machine) -> Option<Timestamp> {
        if machine.node.is_none() {
            let resumed = Some(machine.seen_paused).filter(|it| !it.is_true() && !machine.paused)?.since;
            return Some(after(machine.meta.created.max(resumed).max(self.running_since()?), TO_FIND_NODE));
        }
        let contact = self.snapshot.cluster.as_ref().map(|cluster| cluster.contact).filter(|it| it.is_true())?;
        machine.node_loss.map(|_| after(machine.node_ready.since.max(contact.since), self.rules.dead_after))
    }
}
