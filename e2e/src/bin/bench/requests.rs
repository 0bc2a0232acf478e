//! Picks and counts the requests that a proxy has logged.

use std::collections::BTreeMap;

use bed::prelude::*;
use bed::proxy::{Proxy, Request};

/// Those since `start`, without the Lease renewals, which follow the clock and not the work.
pub fn since(proxy: &Proxy, start: Instant) -> Vec<Request> {
    proxy.requests().into_iter().filter(|request| request.at >= start && !request.is_for(LEASE)).collect()
}

/// Waits until the last request has its answer, and has had no successor for this long.
pub async fn until_silent(proxy: &Proxy, span: Duration) -> Result<()> {
    let start = Instant::now();
    until_within(secs(600), "the requests stop", async || {
        let last = proxy.last_request(|request| !request.is_for(LEASE));
        Ok(start.elapsed() >= span && last.is_none_or(|last| last.code.is_some() && last.at.elapsed() >= span))
    })
    .await
}

/// How many there were, and how long the API server took for them together.
#[derive(Clone, Copy, Default)]
pub struct Load {
    pub count: usize,
    pub took: Duration,
}

/// Sums them up under names such as `patch machines/status`.
pub fn by_verb(requests: &[Request]) -> BTreeMap<String, Load> {
    let mut loads: BTreeMap<String, Load> = BTreeMap::new();
    for Request { verb, resource, subresource, took, .. } in requests {
        let load =
            loads.entry(format!("{verb} {resource}/{subresource}").trim_end_matches('/').to_owned()).or_default();
        load.count += 1;
        load.took += *took;
    }
    loads
}
