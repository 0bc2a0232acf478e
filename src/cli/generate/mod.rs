//! `machine-refresh generate`: the RBAC rules and the manual's tables, from the code that they describe.

mod markdown;
mod reference;
mod roles;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};

#[derive(clap::Subcommand)]
pub enum Target {
    /// Write each role's rules into a file of this directory
    Rules { directory: PathBuf },
    /// Print the reference page
    Reference,
}

pub fn run(target: &Target) -> Result<()> {
    match target {
        Target::Rules { directory } => roles::ALL.iter().try_for_each(|role| {
            let path = directory.join(format!("{}.yaml", role.0));
            std::fs::write(&path, roles::rules(role)).with_context(|| format!("cannot write {path:?}"))
        }),
        Target::Reference => Ok(write!(std::io::stdout(), "{}", reference::page())?),
    }
}
