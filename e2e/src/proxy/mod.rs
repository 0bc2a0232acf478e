//! A proxy in front of an API server, which records requests and injects faults.
//!
//! A scenario has one between the controller and the management cluster, and one in each Cluster's
//! kubeconfig Secret. Credentials pass through, so RBAC applies as usual.

mod boot;
mod request;
mod rule;
mod serve;
mod stream;
mod tunnel;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::api::{Api, kinds::Kind};
use crate::host::{Pki, Port, Tasks, lock};
use crate::plane::ApiServer;
use boot::Boot;
pub use request::{DRY_RUN_DELETE, Request};
use rule::Rule;
pub use rule::{Fault, Match, Trap};

#[derive(Clone)]
pub struct Proxy {
    pub url: String,
    shared: Arc<Shared>,
    _listener: Arc<Tasks>,
}

struct Shared {
    upstream: kube::Client,
    /// A label selector that is added to every list and watch of Nodes.
    node_selector: Option<String>,
    /// For a server that starts after its proxy.
    boot: Option<Boot>,
    log: Mutex<Vec<Request>>,
    rules: Mutex<Vec<Rule>>,
    link: watch::Sender<Link>,
}

#[derive(Clone, Default)]
struct Link {
    cut: bool,
    hung: bool,
    frozen_resources: BTreeSet<&'static str>,
    /// A watch that began before the latest expiry must end.
    expiries: usize,
}

impl Proxy {
    pub async fn start(server: &ApiServer) -> Result<Self> {
        Self::showing_nodes(server, None).await
    }

    /// Through this one, a workload API server that many Clusters share has only one Cluster's Nodes.
    pub(crate) async fn showing_nodes(server: &ApiServer, node_selector: Option<String>) -> Result<Self> {
        Self::listen(&server.pki, server.pki.client(&server.url, None)?, node_selector, None).await
    }

    /// In front of the in-memory API server that will listen on this port, once its Cluster has a Machine.
    pub(crate) async fn before_in_memory(port: Port, upstream: &Api, management: &ApiServer) -> Result<Self> {
        Self::listen(&management.pki, upstream.client(), None, Some(Boot::new(port, management)?)).await
    }

    async fn listen(
        pki: &Pki,
        upstream: kube::Client,
        node_selector: Option<String>,
        boot: Option<Boot>,
    ) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("https://{}", listener.local_addr()?);
        let shared = Arc::new(Shared {
            upstream,
            node_selector,
            boot,
            log: Mutex::default(),
            rules: Mutex::default(),
            link: Default::default(),
        });
        let tasks = Tasks::default();
        tasks.spawn(serve::accept(listener, pki.acceptor.clone(), shared.clone()));
        Ok(Self { url, shared, _listener: Arc::new(tasks) })
    }

    /// Makes a fault strike the controller's matching requests, until the trap is dropped.
    pub fn inject(&self, wanted: Match, fault: Fault) -> Trap {
        let (rule, trap) = Rule::new(wanted, fault);
        lock(&self.shared.rules).push(rule);
        trap
    }

    /// An outage: closes every connection, and each new one, until [`Self::restore`].
    pub fn cut(&self) {
        self.shared.link.send_modify(|link| link.cut = true);
    }

    /// Connections stay open and nothing moves on them, until [`Self::restore`].
    pub fn hang(&self) {
        self.shared.link.send_modify(|link| link.hung = true);
    }

    /// A stale cache: watches of this kind deliver nothing until [`Self::restore`], and then catch up.
    pub fn freeze_watches(&self, kind: Kind) {
        self.shared.link.send_modify(|link| link.frozen_resources.extend([kind.plural]));
    }

    pub fn restore(&self) {
        self.shared.link.send_modify(|link| *link = Link { expiries: link.expiries, ..Link::default() });
    }

    /// Ends every open watch with 410 Gone.
    pub fn expire_watches(&self) {
        self.shared.link.send_modify(|link| link.expiries += 1);
    }

    /// The controller's requests, in the order they arrived.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.shared.log).clone()
    }

    pub fn last_request(&self, is_meant: impl Fn(&Request) -> bool) -> Option<Request> {
        lock(&self.shared.log).iter().rfind(|request| is_meant(request)).cloned()
    }

    /// See [`Request::is_write`].
    pub fn writes(&self) -> Vec<Request> {
        lock(&self.shared.log).iter().filter(|request| request.is_write()).cloned().collect()
    }

    pub fn count_by_verb(&self) -> BTreeMap<&'static str, usize> {
        let mut counts = BTreeMap::new();
        for request in lock(&self.shared.log).iter() {
            *counts.entry(request.verb).or_default() += 1;
        }
        counts
    }
}
