//! What stays as it is until a person or their tool acts: closed gates and kept Machines.

use super::{Finding, Warning, or_passed, unknown};
use crate::api::keys;
use crate::plugin::kept;
use crate::plugin::session::Session;
use crate::text::quoted;
use crate::view::{ClosedGate, Kind, Meta};

pub fn gates(session: &Session) -> Vec<Finding> {
    let store = &session.fleet.store;
    let mut objects: Vec<(Kind, &Meta, &[ClosedGate])> = Vec::new();
    objects.extend(store.clusters.all().map(|it| (Kind::Cluster, &it.meta, &it.gates[..])));
    objects.extend(store.pools().map(|it| (it.kind().into(), it.meta(), it.gates())));
    objects.extend(store.machines.all().map(|it| (Kind::Machine, &it.meta, &it.gates[..])));
    let open = store.records.all().filter(|record| record.is_open());
    objects.extend(open.map(|it| (Kind::MachineRefresh, &it.meta, &it.gates[..])));
    let mut closed = Vec::new();
    for (kind, meta @ Meta { namespace, name, .. }, gates) in objects {
        // A campaign opens its own gate.
        let is_ours = |gate: &ClosedGate| kind == Kind::MachineRefresh && gate.name == keys::CAMPAIGN_GATE;
        closed.extend(gates.iter().filter(|gate| !is_ours(gate)).map(|gate| {
            // Other projects have `clusters` and `machines` too.
            let resource = format!("{}.{}", kind.plural(), kind.group());
            let open = format!("kubectl annotate {resource} {name} -n {namespace} {}{}-", keys::GATE, gate.name);
            let why = quoted(&gate.why);
            let problem = format!("A gate on {kind} {namespace}/{name} holds all but repairs: {why}.");
            Warning.because("GateClosed", problem).about(kind, meta).remedy(format!("To open it: {open}"))
        }));
    }
    let findings = or_passed(closed, format!("None is closed in {}.", session.scope()));
    if session.has_whole_pools() { findings } else { unknown(session) }
}

pub fn kept_machines(session: &Session) -> Vec<Finding> {
    let found = kept::all(session).map(|machine| {
        let finding = Warning.because("MachineKept", kept::describe(session, machine));
        finding.about(Kind::Machine, &machine.meta).remedy(kept::remedy(session, machine))
    });
    let findings = or_passed(found.collect(), format!("None is kept in {}.", session.scope()));
    if session.may_list(&[Kind::Machine]) { findings } else { unknown(session) }
}
