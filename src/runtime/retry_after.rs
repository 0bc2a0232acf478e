//! An API server that is busy says in the header `Retry-After` when to come back.

use http::Response;
use http::header::{HeaderValue, RETRY_AFTER};
use http_body_util::{BodyExt, Full};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use kube::client::DynBody;
use kube::core::Status;
use tower::BoxError;

use super::layer::Reply;

/// A layer of the client. kube's errors keep a refusal's body and drop its headers, so this copies the delay into the body.
pub async fn keep_in_status(response: Response<Box<DynBody>>) -> Reply {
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
