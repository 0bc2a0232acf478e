//! The annotation on a pool. Each value is read once, into a PoolRefresh.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::asks;
use crate::api::pool_refresh::PoolRefreshSpec;
use crate::api::reason::{Note, Reason};
use crate::api::refresh::Trigger;
use crate::api::request::Due;
use crate::plan::input::{Context, Snapshot};
use crate::plan::write::Report;
use crate::text::{clipped, digest};

const MAX_UNMATCHED: usize = 100;
const MAX_NAME_CHARS: usize = 253;

pub enum PoolAnnotation<'a> {
    None,
    /// The value has not been read into a PoolRefresh yet, so it neither asks nor withdraws.
    Unread,
    /// It asks for nothing yet, for this reason.
    NotDue(Note),
    Standing {
        trigger: Trigger,
        id: String,
        pool_refresh: &'a PoolRefreshSpec,
    },
}

#[derive(Debug, PartialEq)]
enum Selection<'a> {
    Everything,
    CreatedBefore(Timestamp),
    Names(BTreeSet<&'a str>),
    /// It is meant as a time, and is none.
    Unclear,
}

impl<'a> PoolAnnotation<'a> {
    /// Also returns the write that brings the PoolRefresh up to date, which is only as good as the list of Machines.
    pub fn read(ctx: &Context<'a>) -> (Self, Option<Report>) {
        let Some(pool) = ctx.pool else { return (Self::Unread, None) };
        let pool_refresh = ctx.snapshot.pool_refresh.as_ref();
        let may_write = !ctx.cluster_is_paused() && !ctx.pool_is_deleting() && !ctx.settings.releasing;

        let idle = match pool.request().map(|value| (value, Selection::parse(value))) {
            None => Self::None,
            Some((_, Selection::CreatedBefore(time))) if time > ctx.now => Self::NotDue(
                Reason::Scheduled.note(format!("At {time}, every Machine created before then is refreshed.")),
            ),
            Some((value, Selection::Unclear)) => Self::NotDue(asks::unclear(value)),
            Some((value, selection)) => {
                if let Some(pool_refresh) = reading_of(ctx.snapshot, value) {
                    return (Self::Standing { trigger: selection.trigger(), id: digest(value), pool_refresh }, None);
                }
                let spec = PoolRefreshSpec { value: value.to_owned(), ..selection.resolve(ctx) };
                let name = ctx.snapshot.subject.pool_refresh_name();
                let write =
                    Report::PutPoolRefresh { name, pool: pool.to_object(), previous: pool_refresh.cloned(), spec };
                return (Self::Unread, may_write.then_some(write));
            }
        };
        let unused = pool_refresh.filter(|pool_refresh| !pool_refresh.meta.deleting && may_write);
        (idle, unused.map(|pool_refresh| Report::DeletePoolRefresh { pool_refresh: pool_refresh.clone() }))
    }
}

/// Whether the annotation is a list of names that has yet to be read. Those may be in any record of the pool.
pub fn has_unread_names(snapshot: &Snapshot) -> bool {
    let unread = snapshot.pool().and_then(|pool| pool.request()).filter(|value| reading_of(snapshot, value).is_none());
    unread.is_some_and(|value| matches!(Selection::parse(value), Selection::Names(_)))
}

/// The PoolRefresh, if it was written for this value of the annotation.
fn reading_of<'a>(snapshot: &'a Snapshot, value: &str) -> Option<&'a PoolRefreshSpec> {
    snapshot.pool_refresh.as_ref().map(|pool_refresh| &pool_refresh.spec).filter(|spec| spec.value == value)
}

impl<'a> Selection<'a> {
    fn parse(value: &'a str) -> Self {
        let value = value.trim();
        if ["", "true", "all"].iter().any(|word| value.eq_ignore_ascii_case(word)) {
            return Self::Everything;
        }
        match Due::of(value) {
            Due::At(time) => return Self::CreatedBefore(time),
            Due::Unclear => return Self::Unclear,
            Due::Now => {}
        }
        let names: BTreeSet<&str> =
            value.split(|c: char| c == ',' || c.is_whitespace()).filter(|name| !name.is_empty()).collect();
        // A lone comma is a script's list that came out empty. It is reported like any unknown name.
        Self::Names(if names.is_empty() { BTreeSet::from([value]) } else { names })
    }

    fn trigger(&self) -> Trigger {
        match self {
            Self::Names(_) => Trigger::DeploymentAnnotation,
            _ => Trigger::WholePool,
        }
    }

    fn resolve(&self, ctx: &Context) -> PoolRefreshSpec {
        let before = match self {
            Self::Names(names) => return resolve_names(ctx, names),
            Self::CreatedBefore(time) => *time,
            Self::Everything => Timestamp::MAX,
            Self::Unclear => Timestamp::MIN,
        };
        let meant = ctx.machines().filter(|m| !m.is_deleting() && m.meta.created < before && !ctx.is_spare(m));
        PoolRefreshSpec { machines: meant.map(|m| m.name().to_owned()).collect(), ..PoolRefreshSpec::default() }
    }
}

/// A name that an earlier value had keeps its meaning, so adding to the list replaces nothing twice.
fn resolve_names(ctx: &Context, names: &BTreeSet<&str>) -> PoolRefreshSpec {
    let earlier = ctx.snapshot.pool_refresh.as_ref().map(|pool_refresh| &pool_refresh.spec);
    let mut machines: BTreeSet<&str> = ctx.machines().map(|machine| machine.name()).collect();
    machines.extend(ctx.snapshot.records.values().map(|record| record.machine()));
    machines.extend(earlier.iter().flat_map(|spec| &spec.machines).map(String::as_str));
    let mut nodes: BTreeMap<&str, &str> = ctx.machines().filter_map(|m| Some((m.node.as_deref()?, m.name()))).collect();
    nodes.extend(earlier.iter().flat_map(|spec| &spec.nodes).map(|(node, machine)| (node.as_str(), machine.as_str())));

    let mut spec = PoolRefreshSpec::default();
    for &typed in names {
        let (kind, name) = typed.split_once('/').unwrap_or(("", typed));
        let may_be = |wanted: &[&str]| kind.is_empty() || wanted.iter().any(|word| kind.eq_ignore_ascii_case(word));
        let as_machine = machines.get(name).filter(|_| may_be(&["machine", "machines", "machine.cluster.x-k8s.io"]));
        let as_node = nodes.get(name).filter(|_| may_be(&["node", "nodes"]));
        match (as_machine, as_node) {
            (Some(machine), node) if node.is_none_or(|other| other == machine) => {
                spec.machines.insert((*machine).to_owned());
            }
            (None, Some(machine)) => {
                spec.machines.insert((*machine).to_owned());
                spec.nodes.insert(name.to_owned(), (*machine).to_owned());
            }
            _ if spec.unmatched.len() < MAX_UNMATCHED => spec.unmatched.push(clipped(typed, MAX_NAME_CHARS)),
            _ => {}
        }
    }
    spec
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_three_words_mean_everything() {
        for value in ["", " \n", "all", "ALL ", "True"] {
            assert_eq!(Selection::parse(value), Selection::Everything, "{value:?}");
        }
        for value in [",", "all,", "al", "yes", "*", "all a", "machine/"] {
            assert!(matches!(Selection::parse(value), Selection::Names(names) if !names.is_empty()), "{value:?}");
        }
    }

    #[test]
    fn names_are_split_at_commas_and_white_space() {
        assert_eq!(Selection::parse(" a,b\n node/c,, a "), Selection::Names(["a", "b", "node/c"].into()));
    }
}
