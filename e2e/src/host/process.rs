//! Child processes: long-running ones with a log, and commands that are run to their end.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use tokio::time::timeout;

use super::{lock, sandbox};
use crate::wait::{DEADLINE, until_some};

/// A command that dies with the bed and can find no cluster but the one it is given.
fn isolated(program: &Path) -> Result<Command> {
    let mut command = Command::new(program);
    command.process_group(sandbox::process_group()?).stdin(Stdio::null());
    for proxy in ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"] {
        command.env_remove(proxy).env_remove(proxy.to_lowercase());
    }
    command.env_remove("KUBERNETES_SERVICE_HOST").env_remove("KUBECONFIG").env("HOME", sandbox::home()?);
    Ok(command)
}

/// A running program. It is killed when dropped.
pub struct Process {
    name: String,
    log: PathBuf,
    command: Mutex<Command>,
    child: Mutex<Child>,
}

impl Process {
    /// Starts the program, with its output in `<dir>/<program>.log`.
    pub fn start(program: &Path, args: &[String], env: &[(String, String)], dir: &Path) -> Result<Self> {
        let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let log = dir.join(format!("{name}.log"));
        let file = File::options().create(true).append(true).open(&log)?;
        let mut command = isolated(program)?;
        command.args(args).envs(env.iter().cloned()).stdout(file.try_clone()?).stderr(file);
        let child = command.spawn().with_context(|| format!("starting {}", program.display()))?;
        Ok(Self { name, log, command: Mutex::new(command), child: Mutex::new(child) })
    }

    pub fn id(&self) -> u32 {
        lock(&self.child).id()
    }

    /// SIGKILL. The process is gone on return.
    pub fn kill(&self) {
        let mut child = lock(&self.child);
        // Either fails only if it has ended already.
        let _ = child.kill();
        let _ = child.wait();
    }

    /// Kills it if it runs, and starts it again with the same arguments and log.
    pub fn restart(&self) -> Result<()> {
        self.kill();
        *lock(&self.child) = lock(&self.command).spawn().with_context(|| format!("restarting {}", self.name))?;
        Ok(())
    }

    /// Sends a signal by name, such as `STOP`.
    pub fn signal(&self, signal: &str) -> Result<()> {
        // The lock keeps the child unreaped, so that its id cannot have been reused.
        let mut child = lock(&self.child);
        ensure!(child.try_wait()?.is_none(), "{} has ended already", self.name);
        let sent = Command::new("sh").args(["-c", &format!("kill -s {signal} {}", child.id())]).status()?;
        ensure!(sent.success(), "could not send SIG{signal} to {}", self.name);
        Ok(())
    }

    pub fn exit_status(&self) -> Option<ExitStatus> {
        lock(&self.child).try_wait().ok().flatten()
    }

    pub async fn exited(&self) -> Result<ExitStatus> {
        until_some(&format!("{} exits", self.name), async || Ok(self.exit_status())).await
    }

    /// Waits until the probe passes; fails at once, with the log, if the process ends first.
    pub async fn until_ready(&self, mut probe: impl AsyncFnMut() -> Result<()>) -> Result<()> {
        let what = format!("{} is ready", self.name);
        let outcome = until_some(&what, async || match self.exit_status() {
            Some(status) => Ok(Some(Err(status))),
            None => probe().await.map(|()| Some(Ok(()))),
        });
        match outcome.await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(status)) => bail!("{} ended at start ({status}):\n{}", self.name, self.log_tail(20)),
            Err(error) => bail!("{error:#}\n{}", self.log_tail(20)),
        }
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn log_tail(&self, count: usize) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(count)..].join("\n")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// What a finished command left.
#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// The standard output of a command that must have succeeded.
    pub fn success(self) -> Result<String> {
        ensure!(self.code == Some(0), "exit code {:?}: {}{}", self.code, self.stdout, self.stderr);
        Ok(self.stdout)
    }
}

/// Runs a command to its end. An exit code other than 0 is not an error here.
pub async fn output_of(program: &Path, args: &[&str], env: &[(&str, &OsStr)]) -> Result<Output> {
    let mut command = tokio::process::Command::from(isolated(program)?);
    command.args(args).envs(env.iter().copied()).kill_on_drop(true);
    let output = timeout(DEADLINE, command.output())
        .await
        .with_context(|| format!("{} {} did not end", program.display(), args.join(" ")))?
        .with_context(|| format!("running {}", program.display()))?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ok(Output { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) })
}
