//! kube's client, with what we add to each request, watches included: metrics or limits, and `Retry-After`.

use std::time::Duration;

use http::header::{CONNECTION, HeaderValue, RETRY_AFTER, USER_AGENT};
use http::{Method, Request, Response};
use http_body_util::{BodyExt, Full};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use kube::client::{Body, DynBody};
use kube::core::Status;
use kube::{Client, Config};
use tower::{BoxError, ServiceExt, service_fn};

use super::limits::{self, MemoryQuota};
use super::metrics::METRICS;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const AGENT: &str = concat!("machine-refresh/", env!("CARGO_PKG_VERSION"));

pub type Reply = Result<Response<Box<DynBody>>, BoxError>;

/// A workload cluster has a `quota`, since we do not trust its API server. The management cluster has none.
pub fn new(mut config: Config, quota: Option<MemoryQuota>) -> kube::Result<Client> {
    // kube would retry for minutes, past our deadlines and with outdated preconditions.
    config.default_retry = false;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    config.headers.push((USER_AGENT, HeaderValue::from_static(AGENT)));
    let (namespace, inner) = (config.default_namespace.clone(), Client::try_from(config)?);
    let service = service_fn(move |request| send(inner.clone(), request, quota.clone()));
    Ok(Client::new(service.and_then(keep_retry_after), namespace))
}

async fn send(client: Client, mut request: Request<Body>, quota: Option<MemoryQuota>) -> Reply {
    let verb = verb(&request);
    if let Some(quota) = quota {
        return limits::enforce(verb == "watch", client.send(request), quota).await;
    }
    // A page grows its connection's buffer to 400 kB, which hyper never shrinks, and a watch would then keep for good.
    if has(&request, "limit=") {
        request.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    // Counts on drop, so that a request that we give up on is counted too.
    let mut code = scopeguard::guard(None, |code| METRICS.request_ended(verb, code));
    let response = client.send(request).await?;
    *code = Some(response.status().as_u16());
    Ok(response.map(|body| Box::new(body.map_err(BoxError::from)) as Box<DynBody>))
}

fn has(request: &Request<Body>, parameter: &str) -> bool {
    request.uri().query().is_some_and(|query| query.contains(parameter))
}

fn verb(request: &Request<Body>) -> &'static str {
    match *request.method() {
        Method::GET if has(request, "watch=true") => "watch",
        Method::GET if has(request, "limit=") || has(request, "labelSelector=") => "list",
        Method::GET => "get",
        Method::POST => "create",
        Method::PATCH => "patch",
        Method::DELETE => "delete",
        _ => "other",
    }
}

/// A busy API server says in the header `Retry-After` when to come back. kube's errors keep a refusal's
/// body and drop its headers, so this copies the delay into the body.
async fn keep_retry_after(response: Response<Box<DynBody>>) -> Reply {
    let header = response.headers().get(RETRY_AFTER).filter(|_| response.status().as_u16() >= 400);
    let Some(seconds) = header.and_then(seconds) else { return Ok(response) };
    let (head, body) = response.into_parts();
    let body = body.collect().await?.to_bytes();
    let status = serde_json::from_slice::<Status>(&body)
        .unwrap_or_else(|_| Status::failure(String::from_utf8_lossy(&body).trim(), ""));
    let mut status = serde_json::to_value(status.with_code(head.status.as_u16()))?;
    status["details"]["retryAfterSeconds"] = seconds.into();
    Ok(Response::from_parts(head, Box::new(Full::from(status.to_string()).map_err(BoxError::from))))
}

/// The header holds a number of seconds or, from some proxies, a date.
fn seconds(header: &HeaderValue) -> Option<u32> {
    let text = header.to_str().ok()?;
    let until = |date: Timestamp| date.duration_since(Timestamp::now()).as_secs();
    let seconds = text.parse().ok().or_else(|| DateTimeParser::new().parse_timestamp(text).ok().map(until))?;
    Some(seconds.clamp(0, u32::MAX.into()) as u32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::mock::{Server, reply};

    #[tokio::test]
    async fn only_a_page_of_a_list_closes_its_connection() {
        let closes =
            |request: &axum::extract::Request| request.headers().get(CONNECTION).is_some_and(|it| it == "close");
        let api = Server::start(move |request| reply(200, closes(request))).await.api().await;
        for (query, expected) in
            [("?limit=500", true), ("?labelSelector=pool", false), ("?watch=true", false), ("", false)]
        {
            assert_eq!(api.get::<bool>(&format!("/machines{query}")).await.unwrap(), expected, "{query}");
        }
    }
}
