//! A user's shell, with the tools and both programs on its path.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use bed::host::tools::{cluster_api, product, repository};
use bed::host::{Output, output_of, scratch_dir};
use bed::prelude::*;

use super::page;

pub struct Shell {
    /// The working directory. It starts with links to the checkout's folders, and takes what the commands write.
    pub dir: PathBuf,
    env: Vec<(&'static str, OsString)>,
}

impl Shell {
    /// One that can reach no cluster.
    pub fn new() -> Result<Self> {
        let dir = scratch_dir("shell")?;
        for folder in ["charts", "crds", "deploy", "hack"] {
            std::os::unix::fs::symlink(repository().join(folder), dir.join(folder))?;
        }
        let shell = Self { dir, env: Vec::new() }
            .with("KUBECONFIG", "/dev/null")
            .with("CLUSTERCTL_DISABLE_VERSIONCHECK", "true");
        shell.with_programs_from(&product("machine-refresh")?.with_file_name(""))
    }

    /// As an administrator, in the connection's namespace.
    pub fn on(api: &Api) -> Result<Self> {
        Ok(Self::new()?.with("KUBECONFIG", api.kubeconfig_for_namespace()?))
    }

    pub fn with(mut self, variable: &'static str, value: impl Into<OsString>) -> Self {
        self.env.push((variable, value.into()));
        self
    }

    pub fn with_programs_from(self, programs: &Path) -> Result<Self> {
        let mut path = vec![programs.to_owned(), cluster_api("bin")?, repository().join(".tools/bin")];
        path.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
        Ok(self.with("PATH", std::env::join_paths(path)?))
    }

    /// Stops at the first command that fails.
    pub async fn attempt(&self, script: &str) -> Result<Output> {
        let env: Vec<_> = self.env.iter().map(|(variable, value)| (*variable, value.as_os_str())).collect();
        let script = format!("set -euo pipefail; cd \"$0\"\n{script}");
        output_of(Path::new("bash"), &["-c", &script, &self.dir.to_string_lossy()], &env).await
    }

    pub async fn run(&self, script: &str) -> Result<String> {
        self.attempt(script).await?.success().with_context(|| script.to_owned())
    }

    /// Runs the first commands under this heading of the manual.
    pub async fn follow(&self, heading: &str) -> Result<String> {
        self.run(&page::shell_blocks(heading)?[0]).await
    }

    /// The YAML documents that a script prints.
    pub async fn manifests(&self, script: &str) -> Result<Vec<Value>> {
        Ok(serde_saphyr::from_multiple(&self.run(script).await?)?)
    }
}
