//! Leader election on a Lease.
//!
//! A leader counts its lease from before it sent the last renewal, and a candidate from after it
//! first saw that renewal, each on its own monotonic clock. So no two clocks need agree, and the
//! leader's term always ends before a candidate's wait does.
//!
//! The lease crates for kube either write without `resourceVersion`, or report a lost lease only
//! once the API server answers again.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};
use tracing::{info, warn};

use super::api::{Api, LeaseTerm, Verb, Write};
use crate::api::quantity::parse_positive_duration;
use crate::error::Error;

// `lease` less `renew_deadline` is the time that a leader's last writes have to land.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Timing {
    /// How long the other replicas wait for a silent leader
    #[arg(long = "leader-elect-lease-duration", value_name = "DURATION", default_value = "15s", value_parser = period)]
    lease: Duration,

    /// How long a leader that cannot renew goes on
    #[arg(long = "leader-elect-renew-deadline", value_name = "DURATION", default_value = "10s", value_parser = period)]
    renew_deadline: Duration,

    /// How often the Lease is renewed, or asked for
    #[arg(long = "leader-elect-retry-period", value_name = "DURATION", default_value = "2s", value_parser = period)]
    retry: Duration,
}

pub struct Election {
    api: Api,
    collection: String,
    name: String,
    identity: String,
    timing: Timing,
    /// When the last successful renewal was sent. `None` while this replica does not lead.
    renewed: watch::Sender<Option<Instant>>,
    /// The Lease as last seen, and since when it has looked like that.
    seen: Option<(Lease, Instant)>,
}

fn period(text: &str) -> Result<Duration, String> {
    parse_positive_duration(text).map(|duration| duration.unsigned_abs())
}

impl Timing {
    pub fn checked(self) -> Result<Self> {
        ensure!(
            self.lease > self.renew_deadline && self.renew_deadline > self.retry,
            "--leader-elect-lease-duration must be longer than --leader-elect-renew-deadline, \
             and that longer than --leader-elect-retry-period."
        );
        Ok(self)
    }
}

impl Election {
    pub fn new(api: Api, namespace: &str, name: String, timing: Timing) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| std::process::id().to_string());
        Self {
            api,
            collection: format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"),
            name,
            identity: format!("{host}_{:x}", Timestamp::now().as_nanosecond()),
            timing,
            renewed: watch::Sender::default(),
            seen: None,
        }
    }

    pub fn lease_term(&self) -> LeaseTerm {
        LeaseTerm {
            renewed: self.renewed.subscribe(),
            lease: self.timing.lease,
            renew_deadline: self.timing.renew_deadline,
        }
    }

    /// Returns once this replica leads. Calls `on_standby` each time that it finds another leading.
    pub async fn win(&mut self, on_standby: impl Fn()) {
        let mut known_leader = String::new();
        loop {
            match self.try_to_hold().await {
                Ok(None) => return info!(identity = self.identity, "This replica leads"),
                Ok(Some(leader)) => {
                    on_standby();
                    if leader != known_leader {
                        info!(leader, "Another replica leads; standing by");
                        known_leader = leader;
                    }
                }
                Err(error) => {
                    warn!(%error, lease = self.name, "The Lease cannot be taken, and is tried again");
                    sleep(error.retry_after().saturating_sub(self.timing.retry)).await;
                }
            }
            sleep(self.timing.retry).await;
        }
    }

    /// Renews until that fails for too long, and returns why.
    pub async fn keep(&mut self) -> anyhow::Error {
        loop {
            let deadline = self.renewed.borrow().unwrap_or_else(Instant::now) + self.timing.renew_deadline;
            let retry = self.timing.retry;
            let renew = async {
                sleep(retry).await;
                // One request that hangs must not use up the whole deadline.
                timeout_at(deadline.min(Instant::now() + retry * 2), self.try_to_hold()).await
            };
            match timeout_at(deadline, renew).await {
                Ok(Ok(Ok(None))) => {}
                Ok(Ok(Ok(Some(leader)))) => return self.lost(&format!("{leader:?} has taken it")),
                Ok(Ok(Err(error))) => warn!(%error, "The Lease was not renewed"),
                Ok(Err(_)) => warn!("The Lease was not renewed: the API server did not answer"),
                Err(_) => return self.lost("it could not be renewed in time"),
            }
        }
    }

    /// Frees the Lease, so that the next leader need not wait for it to run out.
    pub async fn resign(&mut self) {
        self.renewed.send_replace(None);
        let resign = async {
            loop {
                self.read().await?;
                if !self.is_ours() {
                    return Ok(());
                }
                match self.write(json!({"holderIdentity": null})).await {
                    // A renewal that was on its way at the signal has landed since the read.
                    Err(error) if error.is_outdated() => {}
                    outcome => return outcome,
                }
            }
        };
        if !matches!(tokio::time::timeout(Duration::from_secs(10), resign).await, Ok(Ok(()))) {
            warn!("The Lease was not freed; the next leader waits for it to run out");
        }
    }

    /// Takes or renews the Lease, or returns who has it.
    async fn try_to_hold(&mut self) -> Result<Option<String>, Error> {
        // The precondition makes a renewal safe without a read.
        if self.is_ours() && self.hold(json!({})).await.is_ok() {
            return Ok(None);
        }
        self.read().await?;
        if self.is_ours() {
            return self.hold(json!({})).await.map(|()| None);
        }
        let mut transitions = 0;
        if let Some((lease, since)) = &self.seen {
            let spec = lease.spec.clone().unwrap_or_default();
            let lasts = Duration::from_secs(spec.lease_duration_seconds.unwrap_or_default().unsigned_abs().into());
            if let Some(holder) = spec.holder_identity.filter(|holder| !holder.is_empty() && since.elapsed() < lasts) {
                return Ok(Some(holder));
            }
            transitions = spec.lease_transitions.unwrap_or_default().saturating_add(1);
        }
        let acquired = format!("{:.6}", Timestamp::now());
        self.hold(json!({"acquireTime": acquired, "leaseTransitions": transitions})).await.map(|()| None)
    }

    async fn hold(&mut self, mut spec: Value) -> Result<(), Error> {
        let sent = Instant::now();
        spec["holderIdentity"] = json!(self.identity);
        spec["leaseDurationSeconds"] = json!(self.timing.lease.as_millis().div_ceil(1000) as u64);
        spec["renewTime"] = json!(format!("{:.6}", Timestamp::now()));
        self.write(spec).await?;
        self.renewed.send_replace(Some(sent));
        Ok(())
    }

    async fn read(&mut self) -> Result<(), Error> {
        match self.api.get::<Lease>(&format!("{}/{}", self.collection, self.name)).await {
            Ok(lease) => self.see(lease),
            Err(error) if error.is_not_found() => self.seen = None,
            Err(error) => return Err(error),
        }
        Ok(())
    }

    async fn write(&mut self, spec: Value) -> Result<(), Error> {
        let (verb, path, metadata) = match &self.seen {
            Some((lease, _)) => {
                let precondition = json!({"resourceVersion": lease.metadata.resource_version});
                (Verb::MergePatch, format!("{}/{}", self.collection, self.name), precondition)
            }
            None => (Verb::Create, self.collection.clone(), json!({"name": self.name})),
        };
        let reply = self.api.write(&Write { verb, path, body: json!({"metadata": metadata, "spec": spec}) }).await?;
        self.see(serde_json::from_str(&reply)?);
        Ok(())
    }

    fn is_ours(&self) -> bool {
        self.seen.as_ref().and_then(|(lease, _)| lease.spec.as_ref()?.holder_identity.as_ref()) == Some(&self.identity)
    }

    fn see(&mut self, lease: Lease) {
        let unchanged = self.seen.take().filter(|(before, _)| before.spec == lease.spec);
        self.seen = Some((lease, unchanged.map_or_else(Instant::now, |(_, since)| since)));
    }

    fn lost(&self, why: &str) -> anyhow::Error {
        self.renewed.send_replace(None);
        anyhow!("lost the Lease {}: {why}. Nothing more was written; restart this replica to stand by.", self.name)
    }
}
