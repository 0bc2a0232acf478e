//! What to say of a name that fits nothing.

use std::collections::BTreeSet;

use super::address::is_address;
use super::{Noun, Typed};
use crate::api::refresh::Phase;
use crate::plugin::args::shell_word;
use crate::plugin::pool_names;
use crate::plugin::screen::short_duration;
use crate::plugin::session::Session;
use crate::text::{listed, quoted};
use crate::view::{Kind, MachineRefresh};

const MAX_SUGGESTIONS: usize = 3;

#[derive(Debug, thiserror::Error)]
#[error("no such {0}")]
pub(super) struct NotFound(pub Noun);

pub(super) struct Search<'a> {
    session: &'a Session,
    /// All namespaces. They are listed once, and only when a name is not found in the user's.
    everywhere: Option<anyhow::Result<Session>>,
}

impl<'a> Search<'a> {
    pub fn new(session: &'a Session) -> Self {
        Self { session, everywhere: None }
    }

    pub async fn explain(&mut self, noun: Noun, typed @ Typed { name, .. }: &Typed) -> String {
        let session = self.session;
        let hint = match as_another_kind(session, noun, name).or_else(|| as_replaced(session, noun, name)) {
            Some(hint) => hint,
            None => self.further_afield(noun, name).await,
        };
        let verb = if is_address(name) { "has the address or provider ID" } else { "is named" };
        let message = format!("no {} in {} {verb} {}. {hint}", typed.title(noun), session.scope(), quoted(name));
        message.trim_end().to_owned()
    }

    /// Names that are alike belong to healthy Machines, so they are suggested only for one that exists nowhere.
    async fn further_afield(&mut self, noun: Noun, name: &str) -> String {
        let near = listed(nearest(name, noun.names(&self.session.fleet.store)));
        let suggestion =
            if near.is_empty() || is_address(name) { String::new() } else { format!("Did you mean {near}?") };
        if self.session.namespace.is_none() {
            return suggestion;
        }
        match self.everywhere().await {
            Some(all) => in_other_namespaces(all, name).or_else(|| as_replaced(all, noun, name)).unwrap_or(suggestion),
            None => {
                "It may be in another namespace, and you cannot list them all. Check its spelling, and -n.".to_owned()
            }
        }
    }

    async fn everywhere(&mut self) -> Option<&Session> {
        if self.everywhere.is_none() {
            let mut all = self.session.in_all_namespaces();
            let kinds = [&[Kind::Machine, Kind::MachineRefresh], Noun::Pool.kinds()].concat();
            self.everywhere = Some(all.load_only(&kinds, &[Kind::Machine]).await.map(|()| all));
        }
        self.everywhere.as_ref()?.as_ref().ok()
    }
}

fn in_other_namespaces(all: &Session, name: &str) -> Option<String> {
    let store = &all.fleet.store;
    let machines = || store.machines.all().map(|it| (it, &it.meta.namespace, it.cluster.as_str()));
    let mut found = BTreeSet::new();
    found.extend(machines().filter(|(it, ..)| it.name() == name).map(|(_, ns, cluster)| (ns, "Machine", cluster)));
    found.extend(machines().filter(|(it, ..)| Noun::Node.fits(it, name)).map(|(_, ns, cluster)| (ns, "Node", cluster)));
    let pools = pool_names::fitting(store, None, name).into_iter();
    found.extend(pools.map(|it| (&it.meta().namespace, Kind::from(it.kind()).name(), it.cluster())));
    // The record of a Machine that is gone is explained by when that was replaced.
    let records = store.records.all().filter(|it| it.meta.name == name && it.machine() != name);
    found.extend(records.filter_map(|it| Some((&it.meta.namespace, Kind::MachineRefresh.name(), it.cluster()?))));
    let places = found
        .iter()
        .map(|(ns, kind, cluster)| format!("a {kind} of Cluster {cluster} in namespace {ns} (add -n {ns})"));
    (!found.is_empty()).then(|| format!("It is {}.", listed(places)))
}

fn as_another_kind(session: &Session, noun: Noun, name: &str) -> Option<String> {
    let store = &session.fleet.store;
    // Whoever typed `status`, `cancel` or `discard` has not asked for a refresh.
    let dry_run = if session.screen.hints.request.is_none() { " --dry-run" } else { "" };
    let command = |it: Noun, namespace| session.command(&format!("{it} {}{dry_run}", shell_word(name)), namespace);
    for it in [Noun::Machine, Noun::Node].into_iter().filter(|it| *it != noun) {
        if let Some(machine) = store.machines.all().find(|machine| it.fits(machine, name)) {
            let (title, command) = (it.title(), command(it, &machine.meta.namespace));
            return Some(match noun {
                Noun::Refresh => format!("That {title} has none. For one: {command}"),
                _ => format!("That is a {title}: {command}"),
            });
        }
    }
    let pool = *pool_names::fitting(store, None, name).first()?;
    Some(match noun {
        Noun::Refresh | Noun::Pool => format!("That is a {}: write {}.", pool.kind(), pool_names::with_kind(pool)),
        _ => format!("That is a {}: {}", pool.kind(), command(Noun::Pool, &pool.meta().namespace)),
    })
}

/// The names that are near one that is gone belong to healthy Machines, so this goes before any suggestion.
fn as_replaced(session: &Session, noun: Noun, name: &str) -> Option<String> {
    let is_about_it = |it: &MachineRefresh| it.machine() == name || it.status.node_name.as_deref() == Some(name);
    let records = session.fleet.store.records.all().filter(|_| noun != Noun::Pool);
    let gone = records.filter(|record| is_about_it(record) && session.machine_of(record).is_none());
    let record = gone.max_by_key(|record| record.status.request_time)?;
    let status = &record.status;
    let see =
        format!("To see more: {}", session.command(&format!("status {}", record.meta.name), &record.meta.namespace));
    let Some(ended) = status.end_time.filter(|_| record.phase() == Phase::Succeeded) else {
        // A record that names no Node may be about a Machine that never was.
        return status.node_name.as_ref().map(|_| format!("It is gone, and its refresh is {}. {see}", record.phase()));
    };
    let when =
        format!("at {} UTC, {} ago", ended.strftime("%F %T"), short_duration(session.now().duration_since(ended)));
    Some(match (&status.replacement, &status.replacement_node_name) {
        (Some(machine), Some(node)) => format!("It was replaced {when}, by Node {node} (Machine {machine})."),
        (Some(machine), None) => format!("It was replaced {when}, by Machine {machine}."),
        (None, _) => format!("It was deleted {when}. {see}"),
    })
}

/// The known names of which `typed` may be a misspelling or a part. The closest first.
fn nearest<'a>(typed: &str, known: BTreeSet<&'a str>) -> Vec<&'a str> {
    let distance = |name: &str| match strsim::osa_distance(typed, name) {
        typos if typos <= (typed.len() / 4).clamp(1, 3) => Some(typos),
        _ => (name.contains(typed) || typed.starts_with(&format!("{name}."))).then_some(2),
    };
    let mut near: Vec<_> = known.into_iter().filter_map(|name| Some((distance(name)?, name))).collect();
    near.sort_unstable();
    near.into_iter().take(MAX_SUGGESTIONS).map(|(_, name)| name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typos_and_parts_of_names_are_suggested_and_unrelated_names_are_not() {
        let known = || BTreeSet::from(["md-0-x7k2p-9fz4q", "md-0-x7k2p-b8wlm", "ip-10-0-4-17.ec2.internal", "db"]);
        assert_eq!(nearest("md-0-x7k2p-9zf4q", known()), ["md-0-x7k2p-9fz4q"]);
        assert_eq!(nearest("ip-10-0-4-17", known()), ["ip-10-0-4-17.ec2.internal"]);
        assert_eq!(nearest("db.example.com", known()), ["db"]);
        assert!(nearest("web", known()).is_empty());
    }
}
