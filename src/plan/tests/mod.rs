//! Single decisions that are too rare, too slow or too large for the test bed and the simulator.

mod cache;
mod cancel;
mod claimed;
mod clock;
mod control_planes;
mod detached;
pub mod fixture;
mod guard;
mod hand_back;
mod history;
mod keep;
mod look_back;
mod operator;
mod other_pools;
mod preflight;
mod queue;
mod real_pools;
mod reboots;
mod records;
mod relapses;
mod repairs;
mod stored;
mod strategies;
mod surplus;
mod told;
mod typed;
mod workload;

use std::fs;
use std::path::{Path, PathBuf};

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

#[test]
fn each_module_uses_only_those_that_are_listed_before_it() {
    let listed = include_str!("../mod.rs").lines().filter_map(|line| line.strip_prefix("//! - [`")?.split('`').next());
    let (order, plan) = (Vec::from_iter(listed), Path::new(env!("CARGO_MANIFEST_DIR")).join("src/plan"));
    assert_eq!(order.len() + ["mod.rs", "tests"].len(), fs::read_dir(&plan).unwrap().count());
    for (index, module) in order.iter().enumerate() {
        for file in sources(&plan.join(module)) {
            let text = fs::read_to_string(&file).unwrap();
            let is_allowed = |path: &str| order[..=index].iter().any(|earlier| path.starts_with(earlier));
            let is_at_top = file.parent() == Some(&plan) || file == plan.join(module).join("mod.rs");
            let reaches_out = text.contains(if is_at_top { "super::" } else { "super::super" });
            assert!(text.split("crate::plan::").skip(1).all(is_allowed) && !reaches_out, "{}", file.display());
        }
    }
}
