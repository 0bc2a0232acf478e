//! Imports go one way, so that each part can be read without those above it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// From the bottom to the top. A module may use those before it in its list.
const ORDERS: [&str; 2] = [
    "text api error metrics policy view plan fleet pass runtime workload controller campaign plugin cli",
    "input write request workload gate strategy queue status",
];

type Module = Vec<String>;

/// The paths that each module imports. Tests may import anything.
fn read(directory: &Path, parent: &Module, imports: &mut BTreeMap<Module, Vec<Module>>) {
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_string_lossy().into_owned();
        let module = [&parent[..], &Vec::from_iter((name != "mod").then(|| name.clone()))].concat();
        if ["tests", "sim", "bin", "layers", "mock"].contains(&name.as_str()) {
            continue;
        } else if path.is_dir() {
            read(&path, &module, imports);
            continue;
        }
        let text = fs::read_to_string(&path).unwrap();
        let used = imports.entry(module.clone()).or_default();
        for statement in text.split("\nuse ").skip(1).filter_map(|rest| rest.split(';').next()) {
            let (path, leaves) = statement.split_once('{').unwrap_or((statement, ""));
            let mut path = path.split("::").filter(|part| !part.is_empty());
            let root = match path.next() {
                Some("crate") => &[][..],
                Some("super") => &module[..module.len() - 1],
                _ => continue,
            };
            let path = Vec::from_iter(root.iter().cloned().chain(path.map(str::to_owned)));
            used.extend(leaves.split([',', '}']).map(|leaf| [&path[..], &[leaf.trim().to_owned()]].concat()));
        }
    }
}

/// Each pair of siblings of which the first, or a module inside it, imports the second.
fn edges() -> BTreeSet<(Module, Module)> {
    let mut imports = BTreeMap::new();
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &Vec::new(), &mut imports);
    let siblings = |from: &Module, to: &Module| {
        let depth = from.iter().zip(to).position(|(from, to)| from != to)?;
        Some((from[..=depth].to_vec(), to[..=depth].to_vec())).filter(|(_, to)| imports.contains_key(to))
    };
    imports.iter().flat_map(|(from, used)| used.iter().filter_map(|to| siblings(from, to))).collect()
}

#[test]
fn each_layer_uses_only_those_below_it() {
    for (parent, order) in [&[][..], &["plan".to_owned()]].into_iter().zip(ORDERS) {
        let place = |module: &Module| order.split(' ').position(|it| it == module[parent.len()]).expect("it is listed");
        let mut edges = Vec::from_iter(edges().into_iter().filter(|(from, _)| from[..from.len() - 1] == *parent));
        assert!(!edges.is_empty());
        edges.retain(|(from, to)| place(from) < place(to));
        assert_eq!(edges, []);
    }
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let mut edges = edges();
    // An edge can be part of a circle only if another leads on from it.
    while let Some(last) = edges.iter().find(|(_, to)| edges.iter().all(|(from, _)| from != to)).cloned() {
        edges.remove(&last);
    }
    assert_eq!(edges, BTreeSet::new());
}
