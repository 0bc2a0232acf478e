//! Annotations that are meant as a time and name none. They lead to no record, so nothing else shows them.

use super::session::Session;
use crate::api::request::Due;
use crate::text::quoted;
use crate::view::{Kind, Meta, Pool};

pub const REMEDY: &str = "Write a time like 2027-03-01T02:00:00Z, or to refresh at once, true.";

/// A message for each, on the Machines and pools in scope.
pub fn all(session: &Session) -> Vec<String> {
    each(session).map(|(_, _, message)| message).collect()
}

pub fn each(session: &Session) -> impl Iterator<Item = (Kind, &Meta, String)> {
    let store = &session.fleet.store;
    let on_machines = store.machines.all().map(|it| (Kind::Machine, &it.meta, it.request.as_deref()));
    let on_pools = store.pools().map(|it| (it.kind().into(), it.meta(), it.request()));
    on_machines.chain(on_pools).filter_map(|(kind, meta, value)| Some((kind, meta, message(kind, meta, value?)?)))
}

pub fn on_pool(pool: Pool) -> Option<String> {
    message(pool.kind().into(), pool.meta(), pool.request()?)
}

fn message(kind: Kind, Meta { namespace, name, .. }: &Meta, value: &str) -> Option<String> {
    (Due::of(value) == Due::Unclear).then(|| {
        format!(
            "{kind} {namespace}/{name} is not refreshed: its annotation {} is not one exact time. {REMEDY}",
            quoted(value)
        )
    })
}
