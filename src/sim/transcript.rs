//! One line of a transcript.

use std::collections::BTreeMap;

use super::workload::WorkloadCluster;
use crate::view::Object;

/// Fields that repeat others, or that change with every write. They are shown only if no other has changed.
const LEFT_OUT: [&str; 10] =
    ["meta.", "conditions", "message", "since", "time", "index", "generation", "binding", "settings", "format"];
const EMPTY: [&str; 7] = ["None", "false", "Nobody", "Unknown", "", "[]", "{}"];

/// What a write has changed. For a new object, all that is set.
pub fn changes(before: Option<&Object>, after: &Object) -> String {
    let (old, meta) = (before.map(fields).unwrap_or_default(), after.meta());
    let is_news = |(path, values): &(String, Vec<String>)| {
        let is_set = || values.iter().any(|value| !EMPTY.contains(&value.as_str()));
        old.get(path).map_or_else(is_set, |old| old != values)
            || (values == &["None"] && old.keys().any(|inner| inner.starts_with(&format!("{path}."))))
    };
    let news = Vec::from_iter(fields(after).into_iter().filter(is_news));
    let is_plain = |path: &String| !LEFT_OUT.iter().any(|word| path.contains(word));
    let has_plain = news.iter().any(|(path, _)| is_plain(path));
    let shown = news.iter().filter(|(path, _)| is_plain(path) || !(has_plain || path.contains("meta.")));
    let news = shown.map(|(path, values)| format!(" {path}={}", values.join(",")));
    format!(
        "{} v{}{}:{}",
        meta.name,
        meta.version,
        if meta.deleting { " DELETING" } else { "" },
        String::from_iter(news)
    )
}

/// The values under each path of field names. They are taken from `Debug`, so that a new field needs no code here.
fn fields(object: &Object) -> BTreeMap<String, Vec<String>> {
    let (text, mut path, mut fields) = (format!("{object:#?}"), Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for line in text.lines().map(|line| line.trim().trim_end_matches(',')) {
        let (name, value) = line.split_once(": ").map_or((None, line), |(name, value)| (Some(name), value));
        let variant = value.strip_suffix('(').filter(|it| !path.is_empty() && !["Some", "Ok"].contains(it));
        path.push(name.or(variant));
        if value.starts_with(['}', ')', ']']) {
            path.truncate(path.len() - 2);
        } else if !value.ends_with(['{', '(', '[']) {
            let key = Vec::from_iter(path.iter().flatten().copied()).join(".");
            fields.entry(key).or_default().push(value.replace('"', ""));
            path.pop();
        }
    }
    fields
}

/// Each Node, with its pods.
pub fn workloads(cluster: &WorkloadCluster) -> String {
    let flags = |all: &[(bool, &str)]| String::from_iter(all.iter().filter(|it| it.0).map(|it| format!("/{}", it.1)));
    let pods = |node| {
        String::from_iter(cluster.pods_on(node).map(|it| {
            let all =
                [(!it.ready.is_true(), "unready"), (it.is_detached(), "detached"), (it.meta.deleting, "DELETING")];
            format!(" {}{}", it.meta.name, flags(&all))
        }))
    };
    let nodes = cluster.nodes.iter().map(|(name, it)| {
        let health = [(!it.ready.is_true(), "unready"), (it.unreachable_since.is_some(), "unreachable")];
        let closed = [(!it.taints.is_empty(), "tainted"), (it.unschedulable, "cordoned")];
        let ours = [
            (it.moving_since.is_some(), "moving"),
            (it.drain.is_some(), "noted"),
            (it.shielded, "shielded"),
            (it.is_fenced(), "fenced"),
        ];
        format!(" {name}{}[{}]", flags(&[&health[..], &closed, &ours].concat()), pods(name).trim_start())
    });
    format!("Nodes{}{}", String::from_iter(nodes), pods(""))
}
