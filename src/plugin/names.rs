//! From what the user typed to the objects that they mean. Nothing is guessed: a name that fits no
//! object, or several, stops the command before it has written anything.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};

use super::args::Selection;
use super::session::Session;
use crate::fleet::Store;
use crate::text::{listed, quoted};
use crate::view::{Kind, Machine, MachineDeployment, MachineRefresh, View};

const MAX_NAME_CHARS: usize = 253;
const MAX_SUGGESTIONS: usize = 3;
const MAX_ERRORS: usize = 5;

/// What a name is the name of. It is displayed as the command that takes such names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Noun {
    Machine,
    Node,
    Pool,
    Refresh,
}

/// A name, and what its prefix says it is, as in `node/worker-1`.
struct Typed {
    noun: Option<Noun>,
    name: String,
}

/// The refreshes that were named, one by one or by their pool.
pub struct Refreshes {
    pub records: Vec<Arc<MachineRefresh>>,
    pub pools: Vec<Arc<MachineDeployment>>,
}

impl Selection {
    /// Whether `-o json` gives a List even of one.
    pub fn is_list(&self) -> bool {
        !parse(&self.names).is_ok_and(|typed| typed.len() == 1)
    }

    /// What [`Self::refreshes`] must be able to list.
    pub fn required_kinds(&self) -> &'static [Kind] {
        let has_pool = parse(&self.names).is_ok_and(|typed| typed.iter().any(|typed| typed.noun == Some(Noun::Pool)));
        if has_pool { &[Kind::MachineRefresh, Kind::MachineDeployment] } else { &[Kind::MachineRefresh] }
    }

    pub async fn machines(&self, session: &Session, noun: Noun) -> Result<Vec<Arc<Machine>>> {
        self.resolve(session, |typed| machine(session, noun, typed)).await
    }

    pub async fn pools(&self, session: &Session) -> Result<Vec<Arc<MachineDeployment>>> {
        self.resolve(session, |typed| pool(session, typed)).await
    }

    /// `verb` is the command, to repeat in a hint.
    pub async fn refreshes(&self, session: &Session, verb: &str) -> Result<Refreshes> {
        let (pools, records): (Vec<_>, _) = parse(&self.names)?.into_iter().partition(|it| it.noun == Some(Noun::Pool));
        let pools = find_each(&pools, |typed| pool(session, typed))?;
        let records = match &self.selector {
            Some(selector) => select(session, selector).await?,
            None => find_each(&records, |typed| record(session, verb, typed))?,
        };
        Ok(Refreshes { records, pools })
    }

    async fn resolve<V: View>(&self, session: &Session, find: impl Fn(&Typed) -> Found<V>) -> Result<Vec<Arc<V>>> {
        match &self.selector {
            Some(selector) => select(session, selector).await,
            None => find_each(&parse(&self.names)?, find),
        }
    }
}

type Found<V> = Result<Arc<V>>;

async fn select<V: View>(session: &Session, selector: &str) -> Result<Vec<Arc<V>>> {
    match session.list(V::KIND, Some(selector)).await {
        Ok(found) if found.is_empty() => bail!("no {} in {} matches {}.", V::KIND, session.scope(), quoted(selector)),
        Ok(found) => Ok(found),
        Err(error) => Err(session.explain_failed_list(V::KIND, &error).await),
    }
}

/// Each object once, or one error about all the names that are wrong.
fn find_each<V: View>(names: &[Typed], find: impl Fn(&Typed) -> Found<V>) -> Result<Vec<Arc<V>>> {
    let (mut found, mut seen, mut errors) = (Vec::new(), BTreeSet::new(), Vec::new());
    for typed in names {
        match find(typed) {
            Ok(view) => found.extend(seen.insert(view.meta().uid.clone()).then_some(view)),
            Err(_) if errors.len() == MAX_ERRORS => bail!("{}\nMore names are wrong.", errors.join("\n")),
            Err(error) => errors.push(error.to_string()),
        }
    }
    ensure!(errors.is_empty(), errors.join("\n"));
    Ok(found)
}

fn machine(session: &Session, default: Noun, typed: &Typed) -> Found<Machine> {
    let noun = typed.expect(default, &[Noun::Machine, Noun::Node])?;
    let is_meant = |m: &&Arc<Machine>| match noun {
        Noun::Node => m.node.as_ref() == Some(&typed.name),
        _ => m.name() == typed.name,
    };
    exactly_one(session, noun, typed, session.fleet.store.machines.all().filter(is_meant).collect(), |m| {
        (m.cluster.clone(), session.command(&format!("machine {}", m.name()), &m.meta.namespace))
    })
}

fn pool(session: &Session, typed: &Typed) -> Found<MachineDeployment> {
    let noun = typed.expect(Noun::Pool, &[Noun::Pool])?;
    let found = session.fleet.store.deployments.all().filter(|pool| pool.meta.name == typed.name).collect();
    exactly_one(session, noun, typed, found, |pool| (pool.cluster.clone(), format!("-n {}", pool.meta.namespace)))
}

/// By its own name, or else its Machine's or its Node's. Of those, an open one is meant before any that has ended.
fn record(session: &Session, verb: &str, typed: &Typed) -> Found<MachineRefresh> {
    let records = || session.fleet.store.records.all();
    let fits = |noun, name: Option<&str>| typed.noun.is_none_or(|said| said == noun) && name == Some(&typed.name);
    let mut found: Vec<_> = records().filter(|r| fits(Noun::Refresh, Some(&r.meta.name))).collect();
    if found.is_empty() {
        let node = |r: &MachineRefresh| r.status.node_name.clone().or_else(|| session.machine_of(r)?.node.clone());
        found.extend(
            records().filter(|r| fits(Noun::Machine, Some(r.machine())) || fits(Noun::Node, node(r).as_deref())),
        );
        if found.iter().any(|record| record.is_open()) {
            found.retain(|record| record.is_open());
        }
    }
    exactly_one(session, Noun::Refresh, typed, found, |MachineRefresh { meta, status, .. }| {
        let command = session.command(&format!("{verb} {}", meta.name), &meta.namespace);
        (status.cluster_name.clone().unwrap_or_default(), command)
    })
}

/// If several are found, `choice` gives each one's Cluster, and what to type to mean that one alone.
fn exactly_one<V>(
    session: &Session,
    noun: Noun,
    typed: &Typed,
    found: Vec<&Arc<V>>,
    choice: impl Fn(&V) -> (String, String),
) -> Found<V> {
    let choices = found.iter().map(|view| choice(view)).map(|(cluster, way)| format!("\n  Cluster {cluster}: {way}"));
    let choices = String::from_iter(choices);
    match found[..] {
        [one] => Ok(one.clone()),
        [] => Err(not_found(session, noun, &typed.name)),
        _ => bail!("{} fits more than one {}. Choose:{choices}", quoted(&typed.name), noun.title()),
    }
}

fn not_found(session: &Session, noun: Noun, name: &str) -> anyhow::Error {
    let is_named = |other: &Noun| *other != noun && other.names(&session.fleet.store).contains(name);
    let near = nearest(name, noun.names(&session.fleet.store));
    let hint = match ([Noun::Machine, Noun::Node, Noun::Pool].into_iter().find(is_named), noun) {
        (Some(Noun::Pool), Noun::Refresh) => format!(" That is a MachineDeployment: write pool/{name}."),
        (Some(it), Noun::Refresh) => format!(" That {} has none. To ask: kubectl refresh {it} {name}", it.title()),
        (Some(it), _) => format!(" That is a {}: kubectl refresh {it} {name}", it.title()),
        (None, _) if !near.is_empty() => format!(" Did you mean {}?", listed(near)),
        (None, _) if session.namespace.is_some() => " To look in every namespace, add -A.".to_owned(),
        (None, _) => String::new(),
    };
    anyhow!("no {} in {} is named {}.{hint}", noun.title(), session.scope(), quoted(name))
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
    fn expect(&self, default: Noun, allowed: &[Noun]) -> Result<Noun> {
        let (noun, name) = (self.noun.unwrap_or(default), quoted(&self.name));
        ensure!(allowed.contains(&noun), "{name} is given as a {}, not a {}.", noun.title(), default.title());
        Ok(noun)
    }
}

impl Noun {
    pub fn of(prefix: &str) -> Result<Self> {
        let resource = prefix.split('.').next().unwrap_or_default();
        Ok(match resource {
            "machine" | "machines" | "ma" => Self::Machine,
            "node" | "nodes" | "no" => Self::Node,
            "pool" | "pools" | "machinedeployment" | "machinedeployments" | "md" => Self::Pool,
            "machinerefresh" | "machinerefreshes" | "mr" => Self::Refresh,
            _ => bail!("{} is not machine, node, pool or machinerefresh. For a namespace, use -n.", quoted(prefix)),
        })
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
    fn typos_and_parts_of_names_are_suggested_and_unrelated_names_are_not() {
        let known = || BTreeSet::from(["md-0-x7k2p-9fz4q", "md-0-x7k2p-b8wlm", "ip-10-0-4-17.ec2.internal", "db"]);
        assert_eq!(nearest("md-0-x7k2p-9zf4q", known()), ["md-0-x7k2p-9fz4q"]);
        assert_eq!(nearest("ip-10-0-4-17", known()), ["ip-10-0-4-17.ec2.internal"]);
        assert_eq!(nearest("db.example.com", known()), ["db"]);
        assert!(nearest("web", known()).is_empty());
    }
}
