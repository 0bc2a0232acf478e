//! Asking a child process's health and metrics endpoints.

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::Port;
use crate::wait::secs;

/// The body of a plain HTTP reply from a child process, which must be 200.
pub async fn http_get(port: &Port, path: &str) -> Result<String> {
    let exchange = async {
        let mut stream = TcpStream::connect(port.address()).await?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n").as_bytes()).await?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await.map(|_| reply)
    };
    let reply = tokio::time::timeout(secs(10), exchange).await.with_context(|| format!("GET {path}"))??;
    let (head, body) = reply.split_once("\r\n\r\n").context("the reply is not HTTP")?;
    ensure!(head.split(' ').nth(1) == Some("200"), "GET {path}: {}: {body}", head.lines().next().unwrap_or_default());
    Ok(body.to_owned())
}
