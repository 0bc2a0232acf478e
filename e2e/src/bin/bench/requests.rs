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
        let last = proxy.requests().into_iter().rfind(|request| !request.is_for(LEASE));
        Ok(start.elapsed() >= span && last.is_none_or(|last| last.code.is_some() && last.at.elapsed() >= span))
    })
    .await
}

/// Counts them under names such as `patch machines/status`.
pub fn by_verb(requests: &[Request]) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for Request { verb, resource, subresource, .. } in requests {
        *counts.entry(format!("{verb} {resource}/{subresource}").trim_end_matches('/').to_owned()).or_default() += 1;
    }
    counts
}
