//! From what the user typed to the objects that they mean. Nothing is guessed: a name that fits no
//! object, or several, stops the command before it has written anything.

mod address;
mod node_labels;
mod not_found;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use self::address::is_node_of;
use self::not_found::{NotFound, Search};
use super::args::Selection;
use super::pool_names;
use super::session::Session;
use crate::api::pool::{self, PoolKind};
use crate::fleet::Store;
use crate::text::quoted;
use crate::view::{Kind, Machine, MachineDeployment, MachineRefresh, Meta, Pool, View};

const MAX_NAME_CHARS: usize = 253;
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
    pool_kind: Option<PoolKind>,
    name: String,
}

/// The refreshes that were named, one by one or by their pool.
pub struct Refreshes<'a> {
    pub records: Vec<Arc<MachineRefresh>>,
    pub pools: Vec<Pool<'a>>,
}

impl Selection {
    /// Whether `-o json` gives a List even of one.
    pub fn is_list(&self) -> bool {
        !parse(&self.names).is_ok_and(|typed| typed.len() == 1)
    }

    /// What must be listed to find the refreshes, and the pools that a prefix names.
    pub fn required_kinds(&self) -> Vec<Kind> {
        let pools = parse(&self.names).unwrap_or_default().into_iter().filter(|typed| typed.noun == Some(Noun::Pool));
        pools.map(|typed| typed.listed_kind()).chain([Kind::MachineRefresh]).collect()
    }

    /// What must be listed for [`Self::pools`].
    pub fn required_pool_kinds(&self) -> Vec<Kind> {
        let named = parse(&self.names).unwrap_or_default().into_iter().map(|typed| typed.listed_kind());
        named.chain(self.selector.as_ref().map(|_| Kind::MachineDeployment)).chain([Kind::MachineRefresh]).collect()
    }

    pub async fn machines(&self, session: &Session, noun: Noun) -> Result<Vec<Arc<Machine>>> {
        match &self.selector {
            Some(selector) if noun == Noun::Node => node_labels::select(session, selector).await,
            Some(selector) => select(session, selector).await,
            None => {
                let find = |it: &Typed| machine(session, "machine", noun, it);
                find_each(session, &parse(&self.names)?, |it: &Arc<Machine>| &it.meta, find).await
            }
        }
    }

    /// For `discard`. A name with no prefix means a Node only if no Machine has it.
    pub async fn machines_or_nodes(&self, session: &Session) -> Result<Vec<Arc<Machine>>> {
        let has = |noun: Noun, typed: &Typed| session.fleet.store.machines.all().any(|it| noun.fits(it, &typed.name));
        let noun = |it: &Typed| if has(Noun::Node, it) && !has(Noun::Machine, it) { Noun::Node } else { Noun::Machine };
        let find = |it: &Typed| machine(session, "discard", noun(it), it);
        find_each(session, &parse(&self.names)?, |it: &Arc<Machine>| &it.meta, find).await
    }

    /// `kind` is that of a name with no prefix. A selector never reaches beyond MachineDeployments: a label such as the
    /// Cluster's name is on its control plane too.
    pub async fn pools<'a>(&self, session: &'a Session, kind: Option<PoolKind>) -> Result<Vec<Pool<'a>>> {
        let Some(selector) = &self.selector else {
            let mut names = parse(&self.names)?;
            names.iter_mut().for_each(|typed| {
                typed.pool_kind = typed.pool_kind.or(kind.filter(|_| typed.noun.is_none_or(|it| it == Noun::Pool)))
            });
            return find_each(session, &names, |pool: &Pool| pool.meta(), |typed| pool(session, typed)).await;
        };
        let selected = select::<MachineDeployment>(session, selector).await?;
        Ok(selected.iter().filter_map(|it| session.fleet.store.pool(&it.meta.namespace, &it.meta.name)).collect())
    }

    /// `verb` is the command, to repeat in a hint.
    pub async fn refreshes<'a>(&self, session: &'a Session, verb: &str) -> Result<Refreshes<'a>> {
        let (pools, records): (Vec<_>, _) = parse(&self.names)?.into_iter().partition(|it| means_a_pool(session, it));
        let pools = find_each(session, &pools, |pool: &Pool| pool.meta(), |typed| pool(session, typed)).await?;
        let records = match &self.selector {
            Some(selector) => select(session, selector).await?,
            None => {
                find_each(session, &records, |it: &Arc<MachineRefresh>| &it.meta, |it| record(session, verb, it))
                    .await?
            }
        };
        Ok(Refreshes { records, pools })
    }
}

type Found<V> = Result<Arc<V>>;

/// A name with no prefix means a pool only if nothing else has it.
fn means_a_pool(session: &Session, typed: &Typed) -> bool {
    let has_it = |noun: Noun| noun.names(&session.fleet.store).contains(&*typed.name);
    match typed.noun {
        Some(noun) => noun == Noun::Pool,
        None => {
            session.may_list(&[Kind::MachineDeployment])
                && has_it(Noun::Pool)
                && records(session, typed).is_empty()
                && !has_it(Noun::Machine)
                && !has_it(Noun::Node)
        }
    }
}

async fn select<V: View>(session: &Session, selector: &str) -> Result<Vec<Arc<V>>> {
    match session.list(V::KIND, Some(selector)).await {
        Ok(found) if found.is_empty() => bail!("no {} in {} matches {}.", V::KIND, session.scope(), quoted(selector)),
        Ok(found) => Ok(found),
        Err(error) => Err(session.explain_failed_list(V::KIND, &error).await),
    }
}

/// Each object once, or one error about all the names that are wrong.
async fn find_each<T>(
    session: &Session,
    names: &[Typed],
    meta: impl Fn(&T) -> &Meta,
    find: impl Fn(&Typed) -> Result<T>,
) -> Result<Vec<T>> {
    let (mut found, mut seen, mut errors) = (Vec::new(), BTreeSet::new(), Vec::new());
    let mut search = Search::new(session);
    for typed in names {
        match find(typed) {
            Ok(view) => found.extend(seen.insert(meta(&view).uid.clone()).then_some(view)),
            Err(_) if errors.len() == MAX_ERRORS => bail!("{}\nMore names are wrong.", errors.join("\n")),
            Err(error) => errors.push(match error.downcast_ref() {
                Some(NotFound(noun)) => search.explain(*noun, typed).await,
                None => error.to_string(),
            }),
        }
    }
    ensure!(errors.is_empty(), errors.join("\n"));
    Ok(found)
}

fn machine(session: &Session, verb: &str, default: Noun, typed: &Typed) -> Found<Machine> {
    let noun = typed.expect(default, &[Noun::Machine, Noun::Node])?;
    let is_meant = |machine: &&Arc<Machine>| noun.fits(machine, &typed.name);
    exactly_one(noun, typed, session.fleet.store.machines.all().filter(is_meant).cloned().collect(), |m| {
        (m.cluster.clone(), session.command(&format!("{verb} {}", m.name()), &m.meta.namespace))
    })
}

fn pool<'a>(session: &'a Session, typed: &Typed) -> Result<Pool<'a>> {
    let (noun, store) = (typed.expect(Noun::Pool, &[Noun::Pool])?, &session.fleet.store);
    let found = pool_names::fitting(store, typed.pool_kind, &typed.name);
    let owned = store.sets.all().find(|set| found.is_empty() && set.meta.name == typed.name && !set.is_stand_alone());
    if let Some(set) = owned {
        bail!("MachineSet {} is no pool of its own: it belongs to {}.", typed.name, pool::title(&set.pool));
    }
    exactly_one(noun, typed, found, |pool| {
        (pool.cluster().to_owned(), format!("{} -n {}", pool_names::with_kind(*pool), pool.meta().namespace))
    })
}

/// By its own name, or else its Machine's or its Node's. Of those, an open one is meant before any that has ended.
fn records(session: &Session, typed: &Typed) -> Vec<Arc<MachineRefresh>> {
    let records = || session.fleet.store.records.all();
    let fits = |noun, name: Option<&str>| typed.noun.is_none_or(|said| said == noun) && name == Some(&typed.name);
    let mut found: Vec<_> = records().filter(|r| fits(Noun::Refresh, Some(&r.meta.name))).collect();
    if found.is_empty() {
        let is_at_node = |r: &MachineRefresh| {
            let node = session.machine_of(r).filter(|it| is_node_of(it, &typed.name)).map(|_| &typed.name);
            fits(Noun::Node, node.or(r.status.node_name.as_ref()).map(String::as_str))
        };
        found.extend(records().filter(|r| fits(Noun::Machine, Some(r.machine())) || is_at_node(r)));
        if found.iter().any(|record| record.is_open()) {
            found.retain(|record| record.is_open());
        }
    }
    found.into_iter().cloned().collect()
}

fn record(session: &Session, verb: &str, typed: &Typed) -> Found<MachineRefresh> {
    exactly_one(Noun::Refresh, typed, records(session, typed), |record| {
        let MachineRefresh { meta, status, .. } = &**record;
        let command = session.command(&format!("{verb} {}", meta.name), &meta.namespace);
        (status.cluster_name.clone().unwrap_or_default(), command)
    })
}

/// If several are found, `choice` gives each one's Cluster, and what to type to mean that one alone.
fn exactly_one<T: Clone>(
    noun: Noun,
    typed: &Typed,
    found: Vec<T>,
    choice: impl Fn(&T) -> (String, String),
) -> Result<T> {
    let choices =
        String::from_iter(found.iter().map(choice).map(|(cluster, way)| format!("\n  Cluster {cluster}: {way}")));
    match &found[..] {
        [one] => Ok(one.clone()),
        [] => Err(NotFound(noun).into()),
        _ => bail!("{} fits more than one {}. Choose:{choices}", quoted(&typed.name), typed.title(noun)),
    }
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
            // The first slash of a provider ID follows a colon.
            let prefixed = lowered.split_once('/').filter(|(prefix, _)| !prefix.contains(':'));
            let (prefix, name) = prefixed.map_or((None, &*lowered), |(it, name)| (Some(it), name));
            let (noun, pool_kind) = prefix.map(Noun::of).transpose()?.unzip();
            ensure!(!name.is_empty(), "{} has no name after the slash.", quoted(word));
            names.push(Typed { noun, pool_kind: pool_kind.flatten(), name: name.to_owned() });
        }
        ensure!(names.len() > before, "a name is empty. Is a variable not set?");
    }
    Ok(names)
}

impl Typed {
    fn expect(&self, default: Noun, allowed: &[Noun]) -> Result<Noun> {
        let (noun, name) = (self.noun.unwrap_or(default), quoted(&self.name));
        ensure!(allowed.contains(&noun), "{name} is given as a {}, not a {}.", self.title(noun), default.title());
        Ok(noun)
    }

    fn title(&self, noun: Noun) -> &'static str {
        self.pool_kind.map_or(noun.title(), |kind| Kind::from(kind).name())
    }

    /// The kind in which a pool of this name is looked for first.
    fn listed_kind(&self) -> Kind {
        self.pool_kind.map_or(Kind::MachineDeployment, Kind::from)
    }
}

impl Noun {
    /// Also the kind of pool, if the prefix is one.
    pub fn of(prefix: &str) -> Result<(Self, Option<PoolKind>)> {
        let resource = prefix.split('.').next().unwrap_or_default();
        let pool_kind = pool_names::kind_of(resource);
        let noun = match resource {
            "machine" | "machines" | "ma" => Self::Machine,
            "node" | "nodes" | "no" => Self::Node,
            "machinerefresh" | "machinerefreshes" | "mr" => Self::Refresh,
            _ if pool_kind.is_some() || matches!(resource, "pool" | "pools") => Self::Pool,
            _ => bail!(
                "{} is not machine, node, machinerefresh, pool, or a kind of pool: md, kcp, ms or mp. \
                 For a namespace, use -n.",
                quoted(prefix)
            ),
        };
        Ok((noun, pool_kind))
    }

    /// Whether this is the name of the Machine or, for a Node, of its Node.
    fn fits(self, machine: &Machine, name: &str) -> bool {
        if self == Self::Node { is_node_of(machine, name) } else { machine.name() == name }
    }

    fn title(self) -> &'static str {
        match self {
            Self::Machine => Kind::Machine.name(),
            Self::Node => "Node",
            Self::Pool => "pool",
            Self::Refresh => Kind::MachineRefresh.name(),
        }
    }

    /// The kinds whose objects have these names.
    pub fn kinds(self) -> &'static [Kind] {
        match self {
            Self::Machine | Self::Node => &[Kind::Machine],
            Self::Pool => &pool_names::KINDS,
            Self::Refresh => &[Kind::MachineRefresh],
        }
    }

    pub fn names(self, store: &Store) -> BTreeSet<&str> {
        match self {
            Self::Machine => store.machines.all().map(|machine| machine.name()).collect(),
            Self::Node => store.machines.all().filter_map(|machine| machine.node.as_deref()).collect(),
            Self::Pool => store.pools().map(|pool| pool.meta().name.as_str()).collect(),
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
    fn a_kind_of_pool_is_read_as_kubectl_writes_it_in_any_letter_case() {
        use PoolKind::{KubeadmControlPlane, MachineDeployment, MachinePool, MachineSet};
        let cases = [
            (None, "pool Pools"),
            (Some(MachineDeployment), "md MD MachineDeployment machinedeployments machinedeployment.cluster.x-k8s.io"),
            (Some(MachineSet), "ms MachineSet machinesets machineset.cluster.x-k8s.io"),
            (Some(MachinePool), "mp MACHINEPOOL machinepools.v1beta2.cluster.x-k8s.io"),
            (Some(KubeadmControlPlane), "KCP KubeadmControlPlane kubeadmcontrolplane.controlplane.cluster.x-k8s.io"),
        ];
        for (kind, prefixes) in cases {
            for prefix in prefixes.split(' ') {
                let Typed { noun, pool_kind, name } = parse(&[format!("{prefix}/A.b")]).unwrap().remove(0);
                assert_eq!((noun, pool_kind, &*name), (Some(Noun::Pool), kind, "a.b"), "{prefix}");
            }
        }
    }

    #[test]
    fn an_empty_or_foreign_name_is_refused() {
        for argument in ["", " , ", "machine/", "kcp/", "prod/md-0", "rke2controlplane/cp", &"x".repeat(600)] {
            assert!(parsed(argument).is_err(), "{argument:?}");
        }
    }
}
