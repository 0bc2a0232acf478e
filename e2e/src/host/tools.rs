//! Finds the programs that the bed runs, and says how to get one that is missing.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};

pub fn repository() -> &'static Path {
    let e2e = Path::new(env!("CARGO_MANIFEST_DIR"));
    e2e.parent().unwrap_or(e2e)
}

/// A program in `.tools/bin`.
pub fn tool(name: &str) -> Result<PathBuf> {
    installed(repository().join(".tools/bin").join(name), "hack/tools")
}

/// A path in the Cluster API release that `BED_CAPI` chooses, such as `bin/clusterctl`.
pub fn cluster_api(path: &str) -> Result<PathBuf> {
    match env::var("BED_CAPI").unwrap_or_default().as_str() {
        "" | "1.14" => installed(repository().join(".tools").join(path), "hack/tools"),
        "1.13" => installed(repository().join(".tools/capi-1.13").join(path), "hack/tools capi-1.13"),
        other => bail!("BED_CAPI is '{other}'. Use 1.14 (the default) or 1.13."),
    }
}

/// A path of Cluster API's test provider. One release of it serves every `BED_CAPI`, since they share a contract.
pub fn test_provider(path: &str) -> Result<PathBuf> {
    installed(repository().join(".tools").join(path), "hack/tools")
}

fn installed(path: PathBuf, remedy: &str) -> Result<PathBuf> {
    ensure!(path.exists(), "{} is missing. Run `{remedy}` to install it.", path.display());
    Ok(path)
}

/// `machine-refresh` or `kubectl-refresh`, built from the present source.
pub fn product(name: &str) -> Result<PathBuf> {
    static DIR: LazyLock<Result<PathBuf>> = LazyLock::new(build_product);
    let dir = DIR.as_ref().map_err(|error| anyhow!("{error:#}"))?;
    installed(dir.join(name), "cargo build --workspace")
}

/// Cargo does not build one package's binaries for another's tests, and a stale one would pass for new.
fn build_product() -> Result<PathBuf> {
    if let Some(dir) = env::var_os("BED_PRODUCT_DIR") {
        return Ok(dir.into());
    }
    let this = env::current_exe()?;
    let profile_dir = this.ancestors().skip(1).find(|dir| !dir.ends_with("deps")).context("no target directory")?;
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(repository()).args(["build", "--quiet", "--workspace", "--bins"]);
    if profile_dir.ends_with("release") {
        cargo.arg("--release");
    }
    // Build scripts watch the variables that Cargo sets for a test, and would run again.
    for (key, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"].iter().any(|set| key.to_string_lossy().starts_with(set)) {
            cargo.env_remove(key);
        }
    }
    let built = cargo.output().context("running cargo")?;
    ensure!(built.status.success(), "the controller does not build:\n{}", String::from_utf8_lossy(&built.stderr));
    Ok(profile_dir.to_owned())
}
