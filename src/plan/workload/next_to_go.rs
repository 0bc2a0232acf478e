//! The Nodes that get our `PreferNoSchedule` taint, so that a pod does not land where it would have to move again.

use std::collections::BTreeSet;

use crate::plan::input::Context;
use crate::plan::request::Refreshes;
use crate::view::Machine;

/// Each costs several requests, and in a larger queue few pods would land on those that are next anyway.
const MAX_TAINTED: usize = 16;

/// The oldest flagged Machines, while another's pods are about to move or while they wait for a protected pod.
pub fn machines<'a>(ctx: &Context<'a>, refreshes: &Refreshes<'a>) -> BTreeSet<&'a str> {
    let is_in_flight = |it: &Machine| ctx.is_being_replaced(it) || it.is_marked_as_flagged();
    let in_flight = Vec::from_iter(ctx.machines().filter(|it| is_in_flight(it)));
    let mut nodes = in_flight.iter().filter_map(|machine| ctx.workload().zip(machine.node.as_ref()));
    let has_pods = nodes.any(|(view, node)| view.pods_on(node).any(|pod| pod.is_workload()));

    let open = refreshes.all.iter().filter(|refresh| refresh.ledger.is_open() && refresh.is_primary());
    let mut wanted = Vec::from_iter(open.filter_map(|refresh| {
        let machine = refresh.machine?;
        let is_behind_another = in_flight.iter().any(|other| other.name() != machine.name());
        // What is begun stays when the other Node is empty.
        let is_next = (is_behind_another && has_pods) || (machine.node_tainted && !in_flight.is_empty());
        let is_wanted = is_next || refresh.ledger.protected_since.is_some();
        (is_wanted && ctx.drains(machine)).then_some(machine)
    }));
    wanted.sort_by_key(|machine| (!machine.node_tainted, machine.meta.created));
    wanted.into_iter().take(MAX_TAINTED).map(|machine| machine.name()).collect()
}
