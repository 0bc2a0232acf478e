//! Answers for an in-memory API server until the first Machine of its Cluster has started it.
//!
//! Cluster API first connects as soon as a Cluster's infrastructure is there, which is before any Machine, and after
//! a failure it waits 30 s. To connect it needs only discovery, so the management API server lends its own.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use http::{Response, header, request::Parts};
use kube::client::Body;
use tokio::net::TcpStream;

use super::Request;
use super::serve::{Reply, failure_status, whole};
use crate::host::Port;
use crate::plane::ApiServer;

pub(super) struct Boot {
    port: Port,
    is_over: AtomicBool,
    discovery: kube::Client,
}

impl Boot {
    pub fn new(port: Port, management: &ApiServer) -> Result<Self> {
        let discovery = management.pki.client(&management.url, Some(&management.admin_token))?;
        Ok(Self { port, is_over: AtomicBool::new(false), discovery })
    }

    /// None once the server itself can answer. A watch waits for that, since a failed one is retried ever later.
    pub async fn answer(&self, head: &Parts, request: &Request) -> Result<Option<Reply>> {
        while request.verb == "watch" && !self.is_over().await {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        if self.is_over().await {
            return Ok(None);
        }
        let reply = Response::builder().header(header::CONTENT_TYPE, "application/json");
        if !request.resource.is_empty() {
            return Ok(Some(reply.status(503).body(whole(failure_status(503).to_string().into()))?));
        }
        let lent = self.discovery.send(http::Request::get(head.uri.path()).body(Body::empty())?).await?;
        Ok(Some(reply.status(lent.status()).body(whole(lent.into_body().collect_bytes().await?))?))
    }

    async fn is_over(&self) -> bool {
        if !self.is_over.load(Ordering::Relaxed) && TcpStream::connect(self.port.address()).await.is_ok() {
            self.is_over.store(true, Ordering::Relaxed);
        }
        self.is_over.load(Ordering::Relaxed)
    }
}
