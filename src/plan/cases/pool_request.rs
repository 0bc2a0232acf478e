//! The annotation on a MachineDeployment. Each value is read once, into a receipt.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::asks;
use crate::api::pool_refresh::PoolRefreshSpec;
use crate::api::reason::{Note, Reason};
use crate::api::refresh::Trigger;
use crate::api::request::Due;
use crate::plan::Report;
use crate::plan::scene::Scene;
use crate::text::{clipped, digest};
use crate::view::Deployment;

const MAX_UNMATCHED: usize = 100;
const MAX_NAME_CHARS: usize = 253;

pub enum PoolRequest<'a> {
    None,
    /// The value has not been read into a receipt yet, so it neither asks nor withdraws.
    Unread,
    /// It asks for nothing yet, for this reason.
    NotDue(Note),
    Standing {
        trigger: Trigger,
        id: String,
        receipt: &'a PoolRefreshSpec,
    },
}

#[derive(Debug, PartialEq)]
enum Selection<'a> {
    Everything,
    CreatedBefore(Timestamp),
    Names(BTreeSet<&'a str>),
}

impl<'a> PoolRequest<'a> {
    pub fn read(scene: &Scene<'a>, writes: &mut Vec<Report>) -> Self {
        let Some(pool) = scene.deployment else { return Self::Unread };
        let receipt = scene.seen.receipt.as_ref();
        let may_write =
            || !scene.is_frozen() && !scene.is_doomed() && !scene.settings.releasing && scene.is_confirmed();

        let idle = match pool.request.as_deref().map(|value| (value, Selection::parse(value))) {
            None => Self::None,
            Some((_, Selection::CreatedBefore(time))) if !scene.has_come(time) => Self::NotDue(
                Reason::Scheduled.note(format!("At {time}, every Machine created before then is refreshed.")),
            ),
            Some((value, _)) if Due::of(value) == Due::Unclear => Self::NotDue(asks::unclear(value)),
            Some((value, selection)) => {
                if let Some(receipt) = receipt.filter(|receipt| receipt.spec.value == value) {
                    return Self::Standing { trigger: selection.trigger(), id: digest(value), receipt: &receipt.spec };
                }
                if may_write() {
                    let spec = PoolRefreshSpec { value: value.to_owned(), ..selection.resolve(scene, pool) };
                    writes.push(Report::PutReceipt { pool: pool.clone(), previous: receipt.cloned(), spec });
                }
                return Self::Unread;
            }
        };
        if let Some(receipt) = receipt.filter(|receipt| !receipt.meta.deleting && may_write()) {
            writes.push(Report::DeleteReceipt { receipt: receipt.clone() });
        }
        idle
    }
}

impl<'a> Selection<'a> {
    fn parse(value: &'a str) -> Self {
        let value = value.trim();
        if ["", "true", "all"].iter().any(|word| value.eq_ignore_ascii_case(word)) {
            return Self::Everything;
        }
        if let Due::At(time) = Due::of(value) {
            return Self::CreatedBefore(time);
        }
        let names: BTreeSet<&str> =
            value.split(|c: char| c == ',' || c.is_whitespace()).filter(|name| !name.is_empty()).collect();
        // A lone comma is a script's list that came out empty. It is reported like any unknown name.
        Self::Names(if names.is_empty() { BTreeSet::from([value]) } else { names })
    }

    fn trigger(&self) -> Trigger {
        match self {
            Self::Names(_) => Trigger::DeploymentAnnotation,
            Self::Everything | Self::CreatedBefore(_) => Trigger::WholePool,
        }
    }

    fn resolve(&self, scene: &Scene, pool: &Deployment) -> PoolRefreshSpec {
        let before = match self {
            Self::Names(names) => return resolve_names(scene, names),
            Self::CreatedBefore(time) => *time,
            Self::Everything => Timestamp::MAX,
        };
        let meant = scene.machines().filter(|m| m.is_alive() && m.meta.created < before && !pool.has_spare(m.name()));
        PoolRefreshSpec { machines: meant.map(|m| m.name().to_owned()).collect(), ..PoolRefreshSpec::default() }
    }
}

/// A name that an earlier value had keeps its meaning, so adding to the list replaces nothing twice.
fn resolve_names(scene: &Scene, names: &BTreeSet<&str>) -> PoolRefreshSpec {
    let earlier = scene.seen.receipt.as_ref().map(|receipt| &receipt.spec);
    let mut machines: BTreeSet<&str> = scene.machines().map(|machine| machine.name()).collect();
    machines.extend(scene.seen.records.values().map(|record| record.machine()));
    machines.extend(earlier.iter().flat_map(|spec| &spec.machines).map(String::as_str));
    let mut nodes: BTreeMap<&str, &str> =
        scene.machines().filter_map(|m| Some((m.node.as_deref()?, m.name()))).collect();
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

    #[test]
    fn a_time_keeps_its_offset() {
        let noon = "2026-01-05T12:00:00Z".parse().unwrap();
        assert_eq!(Selection::parse("2026-01-05T13:00:00+01:00"), Selection::CreatedBefore(noon));
    }
}
