//! Which Machines someone other than the controller has asked to refresh.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};

use crate::api::{Change, Object, kinds::*};
use crate::keys;

/// A flag is never forgotten, because a cancel may come too late.
#[derive(Default)]
pub(super) struct Flags {
    /// Of Machines or Nodes.
    names: HashSet<String>,
    /// The Machines seen so far, with their pools.
    pools: HashMap<String, String>,
    pool_values: HashMap<String, String>,
    /// By pool: Machines made before this time.
    cutoffs: HashMap<String, Timestamp>,
    records: HashSet<String>,
    least_max_age: Option<SignedDuration>,
}

impl Flags {
    pub fn observe(&mut self, Change { kind, object, .. }: &Change) {
        let name = object.name().to_owned();
        match *kind {
            MACHINE => {
                let declines =
                    |value: &str| ["false", "no", "off", "0"].contains(&value.trim().to_lowercase().as_str());
                if object.annotation(keys::REFRESH).is_some_and(|value| !declines(value)) {
                    self.names.insert(name.clone());
                }
                self.pools.insert(name, object.pool().unwrap_or_default().to_owned());
            }
            _ if object.is_pool(*kind) => match object.annotation(keys::REFRESH) {
                Some(value) if self.pool_values.get(&name).is_none_or(|last| last != value) => {
                    self.observe_pool_value(&name, value.trim());
                    self.pool_values.insert(name, value.to_owned());
                }
                Some(_) => {}
                None => drop(self.pool_values.remove(&name)),
            },
            MACHINE_REFRESH if self.records.insert(object.uid().to_owned()) && !is_made_by_controller(object) => {
                self.names.insert(object.text("/spec/machineName").to_owned());
            }
            MACHINE_REFRESH if object.annotation(keys::RETRY) == Some("by-name") => {
                self.add(object.text("/spec/machineName"))
            }
            REMEDIATION => drop(self.names.insert(name)),
            REFRESH_POLICY => {
                self.least_max_age =
                    self.least_max_age.into_iter().chain(duration(object.text("/spec/maxMachineAge"))).min();
            }
            _ => {}
        }
    }

    pub fn add(&mut self, machine: &str) {
        self.names.insert(machine.to_owned());
    }

    fn observe_pool_value(&mut self, pool: &str, value: &str) {
        if ["", "true", "all"].contains(&value.to_lowercase().as_str()) {
            self.names.extend(self.pools.iter().filter(|(_, its)| *its == pool).map(|(machine, _)| machine.clone()));
        } else if let Ok(time) = value.parse::<Timestamp>() {
            self.cutoffs.entry(pool.to_owned()).and_modify(|cutoff| *cutoff = time.max(*cutoff)).or_insert(time);
        } else {
            let words = value.split(|letter: char| letter == ',' || letter.is_whitespace());
            self.names.extend(
                words.filter_map(|word| word.rsplit('/').next()).filter(|word| !word.is_empty()).map(str::to_owned),
            );
        }
    }

    /// Whether the Machine counts as flagged at the time `now`.
    pub fn covers(&self, machine: &Object, now: Timestamp) -> bool {
        let made = time_at(machine, "/metadata/creationTimestamp").unwrap_or(now);
        let cutoff = self.cutoffs.get(machine.pool().unwrap_or_default());
        self.names.contains(machine.name())
            || self.names.contains(machine.node())
            || cutoff.is_some_and(|&cutoff| made <= cutoff)
            || self.least_max_age.is_some_and(|age| now.duration_since(made) >= age)
    }
}

pub(super) fn time_at(object: &Object, pointer: &str) -> Option<Timestamp> {
    object.text(pointer).parse().ok()
}

/// A campaign's record does not count as that: it is the user's request. Its scenarios check the choice of targets.
fn is_made_by_controller(record: &Object) -> bool {
    record.label(keys::CAMPAIGN).is_none()
        && record.items("/metadata/managedFields").iter().any(|entry| entry["manager"] == keys::FIELD_MANAGER)
}

/// `90s`, `1h30m` or `30d`.
fn duration(text: &str) -> Option<SignedDuration> {
    let mut seconds = 0;
    for part in text.split_inclusive(char::is_alphabetic) {
        let (number, unit) = part.split_at_checked(part.len() - 1)?;
        let (_, scale) =
            [("s", 1), ("m", 60), ("h", 3600), ("d", 86400)].into_iter().find(|&(name, _)| name == unit)?;
        seconds += number.parse::<i64>().ok()? * scale;
    }
    (seconds > 0).then(|| SignedDuration::from_secs(seconds))
}
