//! kube's client, with what we add to each request, watches included: metrics or limits, and `Retry-After`.

use std::sync::Arc;
use std::time::Duration;

use http::header::{HeaderValue, RETRY_AFTER, USER_AGENT};
use http::{Method, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::Builder;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use kube::client::{Body, ConfigExt, DynBody};
use kube::core::Status;
use kube::{Client, Config};
use tokio::sync::Mutex;
use tower::{BoxError, ServiceBuilder, ServiceExt, service_fn};

use super::limits::{self, Reply};
use super::quota::MemoryQuota;
use crate::error::{Exceeded, MIB};
use crate::metrics::METRICS;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const AGENT: &str = concat!("machine-refresh/", env!("CARGO_PKG_VERSION"));
/// A page of the management cluster is usually under 1 MiB, but a tenant can make each object 1.5 MiB.
const PAGE_BYTES: usize = 8 * MIB;
/// For a list with no pages. The Machines of the largest pool take about half of it.
const LIST_BYTES: usize = 64 * MIB;
/// For each connection. A large reply would grow the buffer to 400 kB, which hyper never shrinks. The headers of a reply
/// must fit in it.
const BUFFER_BYTES: usize = 16 * 1024;

/// A workload cluster has a `quota`, since we do not trust its API server. The management cluster has none.
pub fn new(mut config: Config, quota: Option<MemoryQuota>) -> kube::Result<Client> {
    // kube would retry for minutes, past our deadlines and with outdated preconditions.
    config.default_retry = false;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    config.headers.push((USER_AGENT, HeaderValue::from_static(AGENT)));
    let (namespace, inner) = (config.default_namespace.clone(), connect(config)?);
    let large_list = Arc::new(Mutex::new(()));
    let service = service_fn(move |request| {
        let (client, quota, large_list) = (inner.clone(), quota.clone(), large_list.clone());
        async move {
            match (quota, verb(&request)) {
                (Some(quota), verb) => limits::enforce(verb == "watch", client.send(request), quota).await,
                (None, "list") => list(&client, request, &large_list).await,
                (None, _) => send(&client, request).await,
            }
        }
    });
    Ok(Client::new(service.and_then(keep_retry_after), namespace))
}

/// kube leaves Nagle's algorithm on, with which each new connection stalls for 40 ms or more. It has no setting for
/// that, so its parts are put together here. A proxy needs parts that it does not export.
fn connect(config: Config) -> kube::Result<Client> {
    if config.proxy_url.is_some() {
        return Client::try_from(config);
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let mut connector = TimeoutConnector::new(config.rustls_https_connector_with_connector(tcp)?);
    connector.set_connect_timeout(config.connect_timeout);
    let mut http = Builder::new(TokioExecutor::new());
    let http = http.pool_timer(TokioTimer::new()).http1_max_buf_size(BUFFER_BYTES).build::<_, Body>(connector);
    let layers = ServiceBuilder::new().layer(config.base_uri_layer()).option_layer(config.auth_layer()?);
    let service = layers.layer(config.extra_headers_layer()?).map_err(BoxError::from).service(http);
    Ok(Client::new(service, config.default_namespace))
}

/// A page that is too large is asked for again with fewer objects. Other lists that large are read one at a time.
async fn list(client: &Client, request: Request<Body>, large_list: &Mutex<()>) -> Reply {
    let (mut head, _) = request.into_parts();
    'request: loop {
        let (reply, mut body) = send(client, Request::from_parts(head.clone(), Body::empty())).await?.into_parts();
        let (mut bytes, mut turn) = (Vec::new(), None);
        while let Some(frame) = body.frame().await {
            bytes.extend_from_slice(frame?.data_ref().map_or(&[], |data| data));
            if bytes.len() > LIST_BYTES {
                return Err(Exceeded::Reply(LIST_BYTES).into());
            }
            if bytes.len() > PAGE_BYTES && turn.is_none() {
                if let Some(uri) = with_smaller_page(&head.uri.to_string()) {
                    head.uri = uri.parse()?;
                    continue 'request;
                }
                turn = Some(large_list.lock().await);
            }
        }
        return Ok(Response::from_parts(reply, Box::new(Full::from(bytes).map_err(BoxError::from))));
    }
}

/// `None` if it has no `limit`, or that is 1.
fn with_smaller_page(uri: &str) -> Option<String> {
    let limit: u32 = uri.split(['?', '&']).find_map(|it| it.strip_prefix("limit="))?.parse().ok()?;
    (limit > 1).then(|| uri.replacen(&format!("limit={limit}"), &format!("limit={}", limit.div_ceil(10)), 1))
}

async fn send(client: &Client, request: Request<Body>) -> Reply {
    let verb = verb(&request);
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
    use futures::StreamExt;

    use super::*;
    use crate::runtime::mock::{Server, reply, streamed};

    #[tokio::test]
    async fn a_large_reply_does_not_grow_its_connections_buffer() {
        let api = Server::start(|_| reply(200, " ".repeat(MIB))).await.api().await;
        let mut body = api.client().send(Request::get("/machine").body(Body::empty()).unwrap()).await.unwrap();
        let mut largest = 0;
        while let Some(frame) = body.frame().await {
            largest = largest.max(frame.unwrap().into_data().unwrap().len());
        }
        assert!((1..=2 * BUFFER_BYTES).contains(&largest), "{largest}");
    }

    #[tokio::test]
    async fn a_page_of_large_objects_is_asked_for_again_with_fewer() {
        let server = Server::start(|request| {
            let limit = request.uri().query().unwrap().split('&').find_map(|it| it.strip_prefix("limit=")).unwrap();
            reply(200, serde_json::json!(vec!["x".repeat(100_000); limit.parse().unwrap()]))
        });
        let api = server.await.api().await;
        for (asked, given) in [(50, 50), (100, 10)] {
            let page = api.get::<Vec<String>>(&format!("/machines?&limit={asked}&continue=a")).await.unwrap();
            assert_eq!(page.len(), given);
        }
    }

    #[tokio::test]
    async fn a_list_with_no_pages_has_a_limit() {
        let server = Server::start(|_| streamed(200, futures::stream::repeat(" ".repeat(MIB)).take(65))).await;
        let error = server.api().await.get_text("/machines?labelSelector=pool").await.map(drop).unwrap_err();
        assert_eq!(error.to_string(), "a reply is larger than 64 MiB");
    }
}
