//! From what the user typed to the objects that they mean. Nothing is guessed: a name that fits no
//! object, or several, stops the command before it has written anything.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};

use super::args::Which;
use super::session::Session;
use super::survey::{Survey, diagnose};
use crate::fleet::Store;
use crate::text::{listed, quoted};
use crate::view::{Kind, Machine, MachineDeployment, MachineRefresh, Meta, View};

const MAX_NAME_CHARS: usize = 253;
const MAX_SUGGESTIONS: usize = 3;
const MAX_COMPLAINTS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Noun {
    Machine,
    Node,
    Pool,
    Refresh,
}

/// A name, and what its prefix says it is, as in `node/worker-1`.
#[derive(Debug, PartialEq)]
struct Typed {
    noun: Option<Noun>,
    name: String,
}

/// The refreshes that were named, one by one or by their pool.
#[derive(Default)]
pub struct Refreshes {
    pub records: Vec<Arc<MachineRefresh>>,
    pub pools: Vec<Arc<MachineDeployment>>,
}

pub async fn machines(session: &Session, survey: &Survey, noun: Noun, which: &Which) -> Result<Vec<Arc<Machine>>> {
    resolve(session, which, |typed| {
        let noun = typed.expect(noun, &[Noun::Machine, Noun::Node])?;
        let is_meant = |m: &&Arc<Machine>| match noun {
            Noun::Node => m.node.as_ref() == Some(&typed.name),
            _ => m.name() == typed.name,
        };
        let found: Vec<_> = survey.store().machines.all().filter(is_meant).collect();
        the_one(session, survey.store(), noun, typed, &found, |m| {
            (session.command(&format!("machine {}", m.name()), &m.meta.namespace), m.cluster.clone())
        })
    })
    .await
}

pub async fn pools(session: &Session, survey: &Survey, which: &Which) -> Result<Vec<Arc<MachineDeployment>>> {
    resolve(session, which, |typed| pool(session, survey.store(), typed)).await
}

pub async fn refreshes(session: &Session, survey: &Survey, verb: &str, which: &Which) -> Result<Refreshes> {
    if let Some(selector) = &which.selector {
        return Ok(Refreshes { records: select(session, selector).await?, pools: Vec::new() });
    }
    let (pools, records): (Vec<_>, Vec<_>) =
        parse(&which.names)?.into_iter().partition(|typed| typed.noun == Some(Noun::Pool));
    Ok(Refreshes {
        pools: each(&pools, |typed| pool(session, survey.store(), typed))?,
        records: each(&records, |typed| record(session, survey.store(), verb, typed))?,
    })
}

/// Whether `-o json` gives a List even of one.
pub fn is_list(which: &Which) -> bool {
    !parse(&which.names).is_ok_and(|typed| typed.len() == 1)
}

/// Whether any of the names is `pool/NAME`.
pub fn has_pool(names: &[String]) -> bool {
    parse(names).is_ok_and(|typed| typed.iter().any(|typed| typed.noun == Some(Noun::Pool)))
}

async fn resolve<V: View>(
    session: &Session,
    which: &Which,
    find: impl Fn(&Typed) -> Result<Arc<V>>,
) -> Result<Vec<Arc<V>>> {
    match &which.selector {
        Some(selector) => select(session, selector).await,
        None => each(&parse(&which.names)?, find),
    }
}

async fn select<V: View>(session: &Session, selector: &str) -> Result<Vec<Arc<V>>> {
    match session.list(V::KIND, Some(selector)).await {
        Ok(found) if found.is_empty() => bail!("no {} in {} matches {}.", V::KIND, session.scope(), quoted(selector)),
        Ok(found) => Ok(found),
        Err(error) => Err(diagnose(session, V::KIND, &error).await),
    }
}

/// Each object once, or the complaints about all the names that are wrong.
fn each<V: View>(names: &[Typed], find: impl Fn(&Typed) -> Result<Arc<V>>) -> Result<Vec<Arc<V>>> {
    let (mut found, mut seen, mut complaints) = (Vec::new(), BTreeSet::new(), Vec::new());
    for typed in names {
        match find(typed) {
            Ok(view) => found.extend(seen.insert(view.meta().uid.clone()).then_some(view)),
            Err(_) if complaints.len() == MAX_COMPLAINTS => bail!("{}\nMore names are wrong.", complaints.join("\n")),
            Err(complaint) => complaints.push(complaint.to_string()),
        }
    }
    ensure!(complaints.is_empty(), complaints.join("\n"));
    Ok(found)
}

fn pool(session: &Session, store: &Store, typed: &Typed) -> Result<Arc<MachineDeployment>> {
    let noun = typed.expect(Noun::Pool, &[Noun::Pool])?;
    let found: Vec<_> = store.deployments.all().filter(|pool| pool.meta.name == typed.name).collect();
    the_one(session, store, noun, typed, &found, |pool| (format!("-n {}", pool.meta.namespace), pool.cluster.clone()))
}

/// By its own name, or else its Machine's or its Node's. Of those, an open one is meant before any that has ended.
fn record(session: &Session, store: &Store, verb: &str, typed: &Typed) -> Result<Arc<MachineRefresh>> {
    let fits = |noun, name: Option<&str>| typed.noun.is_none_or(|said| said == noun) && name == Some(&typed.name);
    let mut found: Vec<_> = store.records.all().filter(|r| fits(Noun::Refresh, Some(&r.meta.name))).collect();
    if found.is_empty() {
        let node = |record: &MachineRefresh| {
            let machine = store.machines.get(&record.meta.namespace, record.machine());
            record.status.node_name.clone().or_else(|| machine?.node.clone())
        };
        let is_about =
            |r: &&Arc<MachineRefresh>| fits(Noun::Machine, Some(r.machine())) || fits(Noun::Node, node(r).as_deref());
        found.extend(store.records.all().filter(is_about));
        if found.iter().any(|record| record.is_open()) {
            found.retain(|record| record.is_open());
        }
    }
    the_one(session, store, Noun::Refresh, typed, &found, |record| {
        let Meta { namespace, name, .. } = &record.meta;
        (session.command(&format!("{verb} {name}"), namespace), record.status.cluster_name.clone().unwrap_or_default())
    })
}

/// `choice` gives the way to name one candidate alone, and its Cluster.
fn the_one<V>(
    session: &Session,
    store: &Store,
    noun: Noun,
    typed: &Typed,
    found: &[&Arc<V>],
    choice: impl Fn(&V) -> (String, String),
) -> Result<Arc<V>> {
    match found {
        [one] => Ok(Arc::clone(one)),
        [] => Err(not_found(session, store, noun, &typed.name)),
        several => {
            let mut message = format!("{} fits more than one {}. Choose:", quoted(&typed.name), noun.title());
            for (way, cluster) in several.iter().map(|view| choice(view)) {
                write!(message, "\n  Cluster {cluster}: {way}")?;
            }
            bail!(message)
        }
    }
}

fn not_found(session: &Session, store: &Store, noun: Noun, name: &str) -> anyhow::Error {
    let other = [Noun::Machine, Noun::Node, Noun::Pool]
        .into_iter()
        .find(|other| *other != noun && other.names(store).contains(name));
    let near = nearest(name, noun.names(store));
    let hint = match (other, noun) {
        (Some(Noun::Pool), Noun::Refresh) => format!(" That is a MachineDeployment: write pool/{name}."),
        (Some(other), Noun::Refresh) => {
            format!(" That {} has none. To ask: kubectl refresh {} {name}", other.title(), other.word())
        }
        (Some(other), _) => format!(" That is a {}: kubectl refresh {} {name}", other.title(), other.word()),
        (None, _) if !near.is_empty() => format!(" Did you mean {}?", listed(near)),
        (None, _) if session.namespace.is_some() => " To look in every namespace, add -A.".to_owned(),
        (None, _) => String::new(),
    };
    anyhow!("no {} in {} is named {}.{hint}", noun.title(), session.scope(), quoted(name))
}

/// The names that a slip of the finger, or a part of the name, could stand for. The closest first.
fn nearest<'a>(typed: &str, known: BTreeSet<&'a str>) -> Vec<&'a str> {
    let distance = |name: &str| match strsim::osa_distance(typed, name) {
        slips if slips <= (typed.len() / 4).clamp(1, 3) => Some(slips),
        _ => (name.contains(typed) || typed.starts_with(&format!("{name}."))).then_some(2),
    };
    let mut near: Vec<_> = known.into_iter().filter_map(|name| Some((distance(name)?, name))).collect();
    near.sort_unstable();
    near.into_iter().take(MAX_SUGGESTIONS).map(|(_, name)| name).collect()
}

/// Names as they are pasted: from `-o name`, from a list with commas, from a file made on Windows.
fn parse(arguments: &[String]) -> Result<Vec<Typed>> {
    let is_filler = |c: char| c.is_whitespace() || matches!(c, ',' | '\u{feff}' | '\u{200b}');
    let mut names = Vec::new();
    for argument in arguments {
        let before = names.len();
        for word in argument.split(is_filler).filter(|word| !word.is_empty()) {
            ensure!(word.len() <= 2 * MAX_NAME_CHARS, "{} is too long for a name.", quoted(word));
            // Kubernetes has no names with capitals, so this cannot change which object is meant.
            let lowered = word.to_ascii_lowercase();
            let (noun, name) = match lowered.split_once('/') {
                Some((prefix, name)) => (Some(Noun::of(prefix)?), name),
                None => (None, lowered.as_str()),
            };
            ensure!(!name.is_empty(), "{} has no name after the slash.", quoted(word));
            names.push(Typed { noun, name: name.to_owned() });
        }
        ensure!(names.len() > before, "a name is empty. Is a variable not set?");
    }
    Ok(names)
}

impl Typed {
    fn expect(&self, usual: Noun, allowed: &[Noun]) -> Result<Noun> {
        let noun = self.noun.unwrap_or(usual);
        ensure!(
            allowed.contains(&noun),
            "{} is given as a {}, not a {}.",
            quoted(&self.name),
            noun.title(),
            usual.title()
        );
        Ok(noun)
    }
}

impl Noun {
    fn of(prefix: &str) -> Result<Self> {
        let resource = prefix.split('.').next().unwrap_or_default();
        Ok(match resource {
            "machine" | "machines" | "ma" => Self::Machine,
            "node" | "nodes" | "no" => Self::Node,
            "pool" | "pools" | "machinedeployment" | "machinedeployments" | "md" => Self::Pool,
            "machinerefresh" | "machinerefreshes" | "mr" => Self::Refresh,
            _ => bail!("{} is not machine, node, pool or machinerefresh. For a namespace, use -n.", quoted(prefix)),
        })
    }

    fn word(self) -> &'static str {
        match self {
            Self::Machine => "machine",
            Self::Node => "node",
            Self::Pool => "pool",
            Self::Refresh => "status",
        }
    }

    fn title(self) -> &'static str {
        if self == Self::Node { "Node" } else { self.kind().name() }
    }

    /// The kind whose objects have these names.
    pub fn kind(self) -> Kind {
        match self {
            Self::Machine | Self::Node => Kind::Machine,
            Self::Pool => Kind::MachineDeployment,
            Self::Refresh => Kind::MachineRefresh,
        }
    }

    pub fn names(self, store: &Store) -> BTreeSet<&str> {
        match self {
            Self::Machine => store.machines.all().map(|machine| machine.name()).collect(),
            Self::Node => store.machines.all().filter_map(|machine| machine.node.as_deref()).collect(),
            Self::Pool => store.deployments.all().map(|pool| pool.meta.name.as_str()).collect(),
            Self::Refresh => store.records.all().map(|record| record.meta.name.as_str()).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(argument: &str) -> Result<Vec<(Option<Noun>, String)>> {
        Ok(parse(&[argument.to_owned()])?.into_iter().map(|typed| (typed.noun, typed.name)).collect())
    }

    #[test]
    fn pasted_names_are_read() {
        let pasted = parsed("\u{feff}A-1,\u{a0}machine.cluster.x-k8s.io/b\r\nNode/c.lan\r\n").unwrap();
        let meant = [(None, "a-1"), (Some(Noun::Machine), "b"), (Some(Noun::Node), "c.lan")];
        assert_eq!(pasted, meant.map(|(noun, name)| (noun, name.to_owned())));
    }

    #[test]
    fn an_empty_or_foreign_name_is_refused() {
        for argument in ["", " , ", "machine/", "prod/md-0", &"x".repeat(600)] {
            assert!(parsed(argument).is_err(), "{argument:?}");
        }
    }

    #[test]
    fn slips_and_parts_of_names_are_suggested_and_strangers_are_not() {
        let known = || BTreeSet::from(["md-0-x7k2p-9fz4q", "md-0-x7k2p-b8wlm", "ip-10-0-4-17.ec2.internal", "db"]);
        assert_eq!(nearest("md-0-x7k2p-9zf4q", known()), ["md-0-x7k2p-9fz4q"]);
        assert_eq!(nearest("ip-10-0-4-17", known()), ["ip-10-0-4-17.ec2.internal"]);
        assert_eq!(nearest("db.example.com", known()), ["db"]);
        assert!(nearest("web", known()).is_empty());
    }
}
