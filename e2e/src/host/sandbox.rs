//! Sees to it that no process or file outlives this process, however it ends.
//!
//! Destructors do not run on SIGKILL or Ctrl-C, nor for statics. So two small shells each read a
//! pipe that only this process can write, and act when the kernel closes it: one leads the
//! process group of all our children and kills that group, the other removes our files.

use std::os::unix::{fs::DirBuilderExt, process::CommandExt};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs};

use anyhow::{Context, Result, anyhow};

// A group that is orphaned while a member is stopped gets SIGHUP.
const KILL_GROUP: &str = "trap '' HUP; read -r _; kill -s KILL 0";
const REMOVE_FILES: &str = r#"trap '' HUP; read -r _; sleep 1; rm -rf "$1""#;

struct Sandbox {
    dir: PathBuf,
    group_leader: Child,
    _janitor: Option<Child>,
}

fn sandbox() -> Result<&'static Sandbox> {
    static SANDBOX: LazyLock<Result<Sandbox>> = LazyLock::new(open);
    SANDBOX.as_ref().map_err(|error| anyhow!("{error:#}"))
}

fn open() -> Result<Sandbox> {
    let dir = env::temp_dir().join(format!("machine-refresh-bed-{}-{:04x}", std::process::id(), fastrand::u16(..)));
    // It holds credentials.
    fs::DirBuilder::new().mode(0o700).create(&dir).with_context(|| format!("creating {}", dir.display()))?;
    let on_exit = |script: &str| {
        Command::new("sh")
            .args(["-c", script, "sh"])
            .arg(&dir)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("starting sh")
    };
    let janitor = if env::var_os("BED_KEEP_FILES").is_some() {
        eprintln!("the bed's logs stay in {}", dir.display());
        None
    } else {
        Some(on_exit(REMOVE_FILES)?)
    };
    Ok(Sandbox { group_leader: on_exit(KILL_GROUP)?, _janitor: janitor, dir })
}

/// The process group that every child must join.
pub(super) fn process_group() -> Result<i32> {
    Ok(sandbox()?.group_leader.id().try_into()?)
}

/// A new, empty directory that goes when this process does.
pub fn scratch_dir(name: &str) -> Result<PathBuf> {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let dir = sandbox()?.dir.join(format!("{}-{name}", NEXT.fetch_add(1, Ordering::Relaxed)));
    fs::create_dir(&dir)?;
    Ok(dir)
}

/// The children's home, so that none reads the user's kubeconfig or fills the user's caches.
pub(super) fn home() -> Result<PathBuf> {
    Ok(sandbox()?.dir.clone())
}
