//! The probes: `/healthz` while the process answers, and `/readyz` while it leads with full caches or stands by.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, anyhow};
use axum::Router;
use axum::routing::get;
use http::StatusCode;
use tokio::net::TcpListener;

pub fn routes(is_ready: Arc<AtomicBool>) -> Router {
    let readyz = async move || match is_ready.load(Ordering::Relaxed) {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "the caches are not in sync\n"),
    };
    Router::new().route("/healthz", get("ok\n")).route("/readyz", get(readyz))
}

/// Where to listen. `None` turns the listener off.
pub type Address = Option<SocketAddr>;

/// As Cluster API's flags read it: `127.0.0.1:9440`, `:9440` for every interface, or `0` for none.
pub fn address(text: &str) -> Result<Address, &'static str> {
    let address = match text.rsplit_once(':') {
        None if text == "0" => return Ok(None),
        Some(("", port)) => port.parse().ok().map(|port| (Ipv6Addr::UNSPECIFIED, port).into()),
        Some(("localhost", port)) => port.parse().ok().map(|port| (Ipv4Addr::LOCALHOST, port).into()),
        _ => text.parse().ok(),
    };
    address.map(Some).ok_or("write it like 127.0.0.1:9440 or :9440, or 0 for none")
}

/// Serves in the background. `flag` is named in the error.
pub async fn serve(routes: Router, address: Address, flag: &str) -> Result<()> {
    let Some(address) = address else { return Ok(()) };
    // The IPv6 wildcard takes IPv4 too, but a host may have no IPv6 at all.
    let fallback = (address.ip() == Ipv6Addr::UNSPECIFIED).then(|| (Ipv4Addr::UNSPECIFIED, address.port()).into());
    let listener = TcpListener::bind(Vec::from_iter([address].into_iter().chain(fallback)).as_slice())
        .await
        .map_err(|error| anyhow!("cannot listen on {address}: {error}. Choose another address with {flag}."))?;
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}
