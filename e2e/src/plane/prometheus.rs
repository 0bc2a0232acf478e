//! A real Prometheus on loopback, with one alert that a test can fire.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::host::{Port, Process, http_get, scratch_dir, tools::tool};

pub struct Prometheus {
    pub url: String,
    _process: Process,
    has_errors: Arc<AtomicBool>,
    _exporter: JoinSet<()>,
    _ports: [Port; 2],
}

impl Prometheus {
    /// It scrapes the gauge `shop_errors` each second, and has the alert `ShopErrors`, with the severity `page`, on it.
    /// Series with `store="archive"` are in a remote store that is down.
    pub async fn start() -> Result<Self> {
        let (dir, port) = (scratch_dir("prometheus")?, Port::free()?);
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let alert = json!({"alert": "ShopErrors", "expr": "shop_errors > 0", "labels": {"severity": "page"}});
        std::fs::write(dir.join("rules.yaml"), json!({"groups": [{"name": "shop", "rules": [alert]}]}).to_string())?;
        let archive = Port::free()?;
        let remote_read = json!({
            "url": format!("http://{}/read", archive.address()),
            "required_matchers": {"store": "archive"},
            "read_recent": true,
        });
        let config = json!({
            "remote_read": [remote_read],
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["rules.yaml"],
            "scrape_configs": [{"job_name": "shop", "static_configs": [{"targets": [listener.local_addr()?]}]}],
        });
        std::fs::write(dir.join("config.yaml"), config.to_string())?;

        let has_errors = Arc::new(AtomicBool::new(false));
        let gauge = has_errors.clone();
        let exporter = async move {
            while let Ok((scrape, _)) = listener.accept().await {
                // Prometheus scrapes again in a second.
                let _ = serve(scrape, gauge.load(Ordering::Relaxed)).await;
            }
        };
        let exporter = JoinSet::from_iter([exporter]);
        let args = [
            format!("--config.file={}/config.yaml", dir.display()),
            format!("--storage.tsdb.path={}/data", dir.display()),
            format!("--web.listen-address={}", port.address()),
        ];
        let process = Process::start(&tool("prometheus")?, &args, &[], &dir)?;
        process.until_ready(async || http_get(&port, "/-/ready").await.map(drop)).await?;
        Ok(Self {
            url: format!("http://{}", port.address()),
            _process: process,
            has_errors,
            _exporter: exporter,
            _ports: [port, archive],
        })
    }

    /// The alert follows within a few seconds.
    pub fn set_errors(&self, has_errors: bool) {
        self.has_errors.store(has_errors, Ordering::Relaxed);
    }
}

async fn serve(mut scrape: TcpStream, has_errors: bool) -> Result<()> {
    let mut request = BufReader::new(&mut scrape).lines();
    while request.next_line().await?.is_some_and(|line| !line.is_empty()) {}
    let reply = format!("HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\nshop_errors {}\n", u8::from(has_errors));
    Ok(scrape.write_all(reply.as_bytes()).await?)
}
