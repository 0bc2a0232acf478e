//! Picks and counts the requests that a proxy has logged, or that an API server has counted.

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
        let load = loads.entry(name(verb, resource, subresource)).or_default();
        load.count += 1;
        load.took += *took;
    }
    loads
}

/// What an API server has answered for all of its clients, under names such as `PATCH machines/status`.
pub async fn served(api: &Api) -> Result<BTreeMap<String, f64>> {
    let metrics = api.request(http::Method::GET, "/metrics", &Value::Null).await?;
    let mut counts = BTreeMap::new();
    for line in metrics.as_str().context("the metrics are no text")?.lines() {
        let Some((labels, count)) = line.strip_prefix("apiserver_request_total").and_then(|it| it.rsplit_once(' '))
        else {
            continue;
        };
        let label = |name| labels.split(&format!(",{name}=\"")).nth(1)?.split('"').next();
        let [verb, resource, subresource] = ["verb", "resource", "subresource"].map(|it| label(it).unwrap_or_default());
        *counts.entry(name(verb, resource, subresource)).or_default() += count.parse::<f64>()?;
    }
    Ok(counts)
}

fn name(verb: &str, resource: &str, subresource: &str) -> String {
    format!("{verb} {resource}/{subresource}").trim_end_matches('/').to_owned()
}
