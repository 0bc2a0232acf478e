//! Passes on a connection that stops being HTTP: the port-forward by which KubeadmControlPlane reaches etcd.

use anyhow::Result;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;

pub(super) async fn join(client: OnUpgrade, server: OnUpgrade) -> Result<()> {
    let (client, server) = tokio::try_join!(client, server)?;
    tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(server)).await?;
    Ok(())
}
