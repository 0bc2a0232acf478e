//! One etcd, which API servers share under different prefixes.

use std::sync::Arc;

use anyhow::Result;

use crate::host::{Port, Process, http_get, scratch_dir, tools::tool};

pub struct Etcd {
    pub(super) url: String,
    _process: Process,
    _ports: [Port; 2],
}

impl Etcd {
    pub async fn start() -> Result<Arc<Self>> {
        let dir = scratch_dir("etcd")?;
        let (client, peer) = (Port::free()?, Port::free()?);
        let (url, peer_url) = (format!("http://{}", client.address()), format!("http://{}", peer.address()));
        let args = [
            format!("--data-dir={}/data", dir.display()),
            format!("--listen-client-urls={url}"),
            format!("--advertise-client-urls={url}"),
            format!("--listen-peer-urls={peer_url}"),
            format!("--initial-advertise-peer-urls={peer_url}"),
            format!("--initial-cluster=default={peer_url}"),
            "--unsafe-no-fsync".into(),
        ];
        let process = Process::start(&tool("etcd")?, &args, &[], &dir)?;
        process.until_ready(async || http_get(&client, "/health").await.map(drop)).await?;
        Ok(Arc::new(Self { url, _process: process, _ports: [client, peer] }))
    }
}
