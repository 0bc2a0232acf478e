//! The reply to a live list, as views.

use std::sync::Arc;

use serde::Deserialize;

use crate::error::Error;
use crate::view::{Machine, Object, View};

#[derive(Deserialize)]
struct List<V> {
    items: Vec<V>,
}

#[derive(Deserialize)]
struct Versioned {
    metadata: Version,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Version {
    name: String,
    uid: String,
    resource_version: String,
}

pub fn parse<V: View>(reply: &str) -> Result<Vec<Object>, Error> {
    Ok(serde_json::from_str::<List<V>>(reply)?.items.into_iter().map(V::into).collect())
}

/// Mostly the cache has each Machine in the listed version. To find that out costs a fraction of parsing them.
pub fn machines(reply: &str, cached: impl Fn(&str) -> Option<Arc<Machine>>) -> Result<Vec<Object>, Error> {
    let known = |Versioned { metadata: listed }| {
        let is_listed =
            |it: &Arc<Machine>| it.meta.uid == listed.uid && listed.resource_version.parse() == Ok(it.meta.version);
        cached(&listed.name).filter(is_listed).map(Object::Machine)
    };
    let all_known: Option<Vec<Object>> =
        serde_json::from_str::<List<Versioned>>(reply)?.items.into_iter().map(known).collect();
    all_known.map_or_else(|| parse::<Machine>(reply), Ok)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_cache_stands_in_only_for_the_very_versions_that_are_listed() {
        let item = |name, uid, version| json!({"metadata": {"name": name, "uid": uid, "resourceVersion": version}});
        let cached = Arc::new(Machine::deserialize(item("m", "u", "7")).unwrap());
        for (listed, is_cached) in [
            (item("m", "u", "7"), true),
            (item("m", "u", "8"), false),
            (item("m", "another", "7"), false),
            (item("new", "u", "7"), false),
        ] {
            let reply = json!({"items": [listed]}).to_string();
            let found = machines(&reply, |name| (name == "m").then(|| cached.clone())).unwrap();
            let [Object::Machine(machine)] = &found[..] else { panic!("{found:?}") };
            assert_eq!(
                (Arc::ptr_eq(machine, &cached), &**machine),
                (is_cached, &Machine::deserialize(listed).unwrap())
            );
        }
    }
}
