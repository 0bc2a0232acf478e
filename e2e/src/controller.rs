//! Runs the real controller binary, under the ServiceAccount in `deploy/`, through the scenario's proxy.

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use crate::Scenario;
use crate::api::kinds::{ROLE, ROLE_BINDING};
use crate::host::{Output, Port, Process, http_get, output_of, scratch_dir, tools::product};
use crate::proxy::{Request, Trap};

pub const NAMESPACE: &str = "machine-refresh-system";
pub const SERVICE_ACCOUNT: &str = "machine-refresh";

/// It runs until the scenario ends. [`Process`] has `kill`, `log` and `exited`.
#[derive(Clone)]
pub struct Controller(Arc<Running>);

struct Running {
    process: Process,
    health: Port,
    metrics: Port,
}

#[must_use]
pub struct Launcher {
    scenario: Scenario,
    flags: Vec<String>,
    env: Vec<(String, String)>,
}

impl Scenario {
    /// Starts the controller for this namespace, and waits until it is ready.
    pub async fn start_controller(&self) -> Result<Controller> {
        self.controller().start().await
    }

    pub fn controller(&self) -> Launcher {
        Launcher { scenario: self.clone(), flags: Vec::new(), env: Vec::new() }
    }

    /// A kubeconfig file for the controller's ServiceAccount, by way of the proxy.
    pub async fn controller_kubeconfig(&self) -> Result<PathBuf> {
        let token = self.management().server.token_of(NAMESPACE, SERVICE_ACCOUNT).await?;
        let path = scratch_dir("controller")?.join("kubeconfig");
        fs::write(&path, self.bed.pki.kubeconfig(&self.proxy.url, &token).to_string())?;
        Ok(path)
    }
}

/// Runs `machine-refresh` to its end, with no cluster but one that the arguments name.
pub async fn run_to_end(args: &[&str]) -> Result<Output> {
    output_of(&product("machine-refresh")?, args, &[]).await
}

impl Launcher {
    /// One argument, such as `--attempts=1`. It replaces the bed's own flag of that name.
    pub fn flag(mut self, flag: &str) -> Self {
        self.flags.push(flag.to_owned());
        self
    }

    pub fn env(mut self, key: &str, value: &str) -> Self {
        self.env.push((key.to_owned(), value.to_owned()));
        self
    }

    /// Competes for a Lease in the scenario's namespace, with the others started this way.
    pub fn with_leader_election(self) -> Self {
        let namespace = format!("--leader-elect-namespace={}", self.scenario.namespace());
        self.flag("--leader-elect=true").flag(&namespace)
    }

    pub async fn start(self) -> Result<Controller> {
        let controller = self.spawn().await?;
        controller.until_ready().await?;
        Ok(controller)
    }

    /// Does not wait for `/readyz`.
    pub async fn spawn(self) -> Result<Controller> {
        let scenario = &self.scenario;
        if self.flags.iter().any(|flag| flag == "--leader-elect=true") {
            self.copy_roles().await?;
        }
        let (health, metrics) = (Port::free()?, Port::free()?);
        let mut args = vec![
            "run".to_owned(),
            format!("--kubeconfig={}", scenario.controller_kubeconfig().await?.display()),
            format!("--namespace={}", scenario.namespace()),
            "--leader-elect=false".to_owned(),
            format!("--health-addr={}", health.address()),
            format!("--metrics-addr={}", metrics.address()),
        ];
        args.retain(|ours| !self.flags.iter().any(|theirs| theirs.split('=').next() == ours.split('=').next()));
        args.extend(self.flags);
        let process = Process::start(&product("machine-refresh")?, &args, &self.env, &scratch_dir("controller")?)?;
        let controller = Controller(Arc::new(Running { process, health, metrics }));
        scenario.add_controller(&controller);
        Ok(controller)
    }

    /// `deploy/` grants the Lease in the controller's own namespace. Each scenario needs its own Lease.
    async fn copy_roles(&self) -> Result<()> {
        let api = &self.scenario.api;
        for kind in [ROLE, ROLE_BINDING] {
            for shipped in api.within(NAMESPACE).list(kind).await? {
                let mut copy = (*shipped).clone();
                copy["kind"] = json!(kind.name);
                copy["metadata"] = json!({"name": shipped.name()});
                for subject in copy.get_mut("subjects").and_then(|all| all.as_array_mut()).into_iter().flatten() {
                    subject["namespace"] = json!(NAMESPACE);
                }
                api.apply("bed", copy).await?;
            }
        }
        Ok(())
    }
}

impl Deref for Controller {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.0.process
    }
}

impl Controller {
    pub async fn until_ready(&self) -> Result<()> {
        self.0.process.until_ready(async || self.probe("/readyz").await.map(drop)).await
    }

    /// Kills it if it runs, starts it again, and waits until it is ready.
    pub async fn restart(&self) -> Result<()> {
        self.0.process.restart()?;
        self.until_ready().await
    }

    /// A crash at an exact point: before the request lands with `Fault::Hang`, after it with `Fault::HoldReply`.
    pub async fn kill_at(&self, mut trap: Trap) -> Result<Request> {
        let request = trap.sprung().await?;
        self.kill();
        Ok(request)
    }

    /// From now on an allocation fails, and the process aborts, if its heap and stacks would pass this size.
    pub async fn cap_memory(&self, mebibytes: u64) -> Result<()> {
        let args = [format!("--pid={}", self.id()), format!("--data={}", mebibytes << 20)];
        output_of("prlimit".as_ref(), &[&args[0], &args[1]], &[]).await?.success().map(drop)
    }

    pub fn freeze(&self) -> Result<()> {
        self.signal("STOP")
    }

    pub fn thaw(&self) -> Result<()> {
        self.signal("CONT")
    }

    /// Sends SIGTERM and waits for the exit.
    pub async fn terminate(&self) -> Result<ExitStatus> {
        self.signal("TERM")?;
        self.exited().await
    }

    /// `/healthz` or `/readyz`; an error unless it answers 200.
    pub async fn probe(&self, path: &str) -> Result<String> {
        http_get(&self.0.health, path).await
    }

    pub async fn metrics(&self) -> Result<String> {
        http_get(&self.0.metrics, "/metrics").await
    }

    /// The sum of the metric's series that have all these labels, each written as `key="value"`.
    pub async fn metric(&self, name: &str, labels: &[&str]) -> Result<f64> {
        let text = self.metrics().await?;
        let series = text.lines().filter(|line| line.split(['{', ' ']).next() == Some(name));
        let matching = series.filter(|line| labels.iter().all(|label| line.contains(label)));
        matching.map(|line| Ok(line.rsplit(' ').next().unwrap_or_default().parse::<f64>()?)).sum()
    }
}
