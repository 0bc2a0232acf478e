//! Streamed replies: a watch, which a test can stall or expire, and a body with no end.

use bytes::{Bytes, BytesMut};
use http_body_util::{BodyExt, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::Frame;
use kube::client::Body;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::watch;

use super::{Link, serve::failure_status};

struct Relay {
    upstream: Body,
    link: watch::Receiver<Link>,
    expiries: usize,
    resource: String,
    is_json: bool,
    partial: BytesMut,
    expired: bool,
}

pub(super) fn relay(
    upstream: Body,
    link: watch::Receiver<Link>,
    expiries: usize,
    resource: String,
    is_json: bool,
) -> UnsyncBoxBody<Bytes, anyhow::Error> {
    let relay = Relay { upstream, link, expiries, resource, is_json, partial: BytesMut::new(), expired: false };
    let frames =
        futures::stream::unfold(relay, |mut relay| async { Some((Ok(Frame::data(relay.next().await?)), relay)) });
    StreamBody::new(frames).boxed_unsync()
}

pub(super) fn endless() -> UnsyncBoxBody<Bytes, anyhow::Error> {
    let chunk = Bytes::from(vec![b' '; 64 << 10]);
    StreamBody::new(futures::stream::repeat_with(move || Ok(Frame::data(chunk.clone())))).boxed_unsync()
}

impl Relay {
    async fn next(&mut self) -> Option<Bytes> {
        if self.expired {
            return None;
        }
        let (mut link, expiries) = (self.link.clone(), self.expiries);
        tokio::select! {
            biased;
            true = async { link.wait_for(|link| link.expiries != expiries).await.is_ok() } => {}
            events = self.next_events() => return events,
        }
        self.expired = true;
        self.is_json.then(|| format!("{}\n", json!({"type": "ERROR", "object": failure_status(410)})).into())
    }

    /// Whole events only, so that an expiry never lands in the middle of one.
    async fn next_events(&mut self) -> Option<Bytes> {
        let end = loop {
            let data = self.upstream.frame().await?.ok()?.into_data().ok()?;
            self.partial.extend_from_slice(&data);
            if !self.is_json {
                break self.partial.len();
            }
            if let Some(end) = end_of_whole_events(&self.partial) {
                break end;
            }
        };
        self.link.wait_for(|link| !link.hung && !link.frozen_resources.contains(self.resource.as_str())).await.ok()?;
        Some(self.partial.split_to(end).freeze())
    }
}

/// The in-memory API server spreads an event over many lines, and ends it with no line break.
fn end_of_whole_events(json: &[u8]) -> Option<usize> {
    let mut events = serde_json::Deserializer::from_slice(json).into_iter::<IgnoredAny>();
    while let Some(Ok(_)) = events.next() {}
    Some(events.byte_offset()).filter(|&end| end > 0)
}
