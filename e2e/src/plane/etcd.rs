//! One etcd, which API servers share under different prefixes.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use base64::prelude::*;
use serde_json::{Value, json};

use crate::host::{Port, Process, http_get, scratch_dir, tools::tool};

pub struct Etcd {
    pub(super) url: String,
    client: kube::Client,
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
            "--max-txn-ops=4096".into(),
            format!("--quota-backend-bytes={}", 8_u64 << 30),
        ];
        let process = Process::start(&tool("etcd")?, &args, &[], &dir)?;
        process.until_ready(async || http_get(&client, "/health").await.map(drop)).await?;
        let gateway = kube::Config::new(url.parse()?).try_into()?;
        Ok(Arc::new(Self { url, client: gateway, _process: process, _ports: [client, peer] }))
    }

    /// Deletes these namespaces and all that is in them, from every API server at once. False if there was nothing.
    pub(crate) async fn erase(&self, namespaces: &[&str]) -> Result<bool> {
        let mut all_keys = folder("");
        all_keys["keys_only"] = json!(true);
        let all = self.call("range", all_keys).await?;
        let mut ranges = BTreeSet::new();
        for entry in all["kvs"].as_array().into_iter().flatten() {
            let key = decode(&entry["key"])?;
            let Some((folder, name)) = key.rsplit_once('/') else { continue };
            match folder.rsplit('/').next().unwrap_or_default() {
                "namespaces" if namespaces.contains(&name) => ranges.insert((key.clone(), format!("{key}\0"))),
                inside if namespaces.contains(&inside) => ranges.insert((format!("{folder}/"), format!("{folder}0"))),
                _ => continue,
            };
        }
        let deletes = Vec::from_iter(ranges.iter().map(|(from, to)| json!({"request_delete_range": range(from, to)})));
        self.call("txn", json!({"success": deletes})).await.map(|_| !ranges.is_empty())
    }

    /// The keys and values in a folder of custom resources, which are stored as JSON.
    pub async fn read_folder(&self, path: &str) -> Result<Vec<(String, String)>> {
        let found = self.call("range", folder(path)).await?;
        let entries = found["kvs"].as_array().into_iter().flatten();
        entries.map(|entry| Ok((decode(&entry["key"])?, decode(&entry["value"])?))).collect()
    }

    /// Stores objects past the API server, which would take ten times as long.
    pub async fn put(&self, entries: impl Iterator<Item = (String, String)>) -> Result<()> {
        let put = |(key, value)| json!({"request_put": {"key": BASE64_STANDARD.encode(key), "value": BASE64_STANDARD.encode(value)}});
        self.call("txn", json!({"success": Vec::from_iter(entries.map(put))})).await.map(drop)
    }

    async fn call(&self, method: &str, body: Value) -> Result<Value> {
        Ok(self.client.request(http::Request::post(format!("/v3/kv/{method}")).body(body.to_string().into())?).await?)
    }
}

fn range(from: &str, to: &str) -> Value {
    json!({"key": BASE64_STANDARD.encode(from), "range_end": BASE64_STANDARD.encode(to)})
}

/// A folder's keys end before its name with a 0, which is the character after the slash.
fn folder(path: &str) -> Value {
    range(&format!("{path}/"), &format!("{path}0"))
}

fn decode(field: &Value) -> Result<String> {
    Ok(String::from_utf8(BASE64_STANDARD.decode(field.as_str().unwrap_or_default())?)?)
}
