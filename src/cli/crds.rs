//! `machine-refresh crds`.

use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};

use crate::api::crds;

pub fn run(output_dir: Option<&Path>) -> Result<()> {
    for crd in crds::all() {
        let yaml = format!("---\n{}", serde_saphyr::to_string(&crd)?);
        match output_dir {
            Some(directory) => {
                let path = directory.join(format!("{}.yaml", crd.spec.names.plural));
                std::fs::write(&path, yaml).with_context(|| format!("cannot write {path:?}"))?;
            }
            None => match std::io::stdout().write_all(yaml.as_bytes()) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
                written => written?,
            },
        }
    }
    Ok(())
}
