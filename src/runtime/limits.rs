//! Limits on what a workload cluster can make us hold. Its tenant controls its API server, and one
//! controller serves all tenants. `docs/security.md` states these numbers.

use std::time::Duration;

use futures::stream;
use http::Response;
use http_body_util::{BodyExt, StreamBody};
use kube::client::{Body, DynBody};
use tokio::time::{Instant, sleep_until, timeout_at};
use tower::BoxError;

use super::quota::{MemoryQuota, Reservation};
use crate::error::{Error, Exceeded, MIB};

/// For one request.
pub const DEADLINE: Duration = Duration::from_secs(10);
/// A page of 100 objects is usually about 1 MiB.
const REPLY_BYTES: usize = 16 * MIB;
/// An API server accepts no object above 3 MiB.
const EVENT_BYTES: usize = 4 * MIB;
/// `{},` is three bytes on the wire and hundreds once it is parsed, so bytes alone are no limit.
/// An object with fields counts as four, since its map takes that much more.
const JSON_VALUES: usize = 500_000;
/// The buffers of a connection, which each open request has to itself.
const CONNECTION_BYTES: usize = 32 << 10;
/// What it takes to hold one piece of a reply, however short it is.
const CHUNK_BYTES: usize = 64;
/// For all the lists that one read needs, with all their pages.
pub const LIST_TIME: Duration = Duration::from_secs(30);
/// kube reopens a watch as soon as it ends, so a server that ends each at once would keep us in a busy loop.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);

pub type Reply = Result<Response<Box<DynBody>>, BoxError>;

/// The reply, with a body that fails as soon as it passes a limit of size or time. kube's watcher has no such limits.
pub async fn enforce(
    is_watch: bool,
    reply: impl Future<Output = kube::Result<Response<Body>>>,
    quota: MemoryQuota,
) -> Reply {
    let reserved = quota.reserve(CONNECTION_BYTES)?;
    let (sent, late) = (Instant::now(), |_| Error::Timeout(DEADLINE));
    let response = timeout_at(sent + DEADLINE, reply).await.map_err(late)??;
    // kube reads a refusal whole, even that of a watch.
    let is_watch = is_watch && response.status().is_success();
    let meter = Meter { is_watch, bytes: 0, values: 0, reserved };
    Ok(response.map(|body| {
        let frames = stream::try_unfold((body, meter), move |(mut body, mut meter)| async move {
            let next = body.frame();
            let frame = if is_watch { next.await } else { timeout_at(sent + DEADLINE, next).await.map_err(late)? };
            if is_watch && !matches!(frame, Some(Ok(_))) {
                sleep_until(sent + SHORTEST_WATCH).await;
            }
            let Some(frame) = frame.transpose()? else { return Ok::<_, BoxError>(None) };
            frame.data_ref().map_or(Ok(()), |chunk| meter.count(chunk))?;
            Ok(Some((frame, (body, meter))))
        });
        Box::new(StreamBody::new(Box::pin(frames))) as Box<DynBody>
    }))
}

/// Measures what kube holds before it parses: a whole reply, or one line of a watch.
struct Meter {
    is_watch: bool,
    bytes: usize,
    values: usize,
    /// It never shrinks, since a watch's buffer stays as large as its longest line.
    reserved: Reservation,
}

impl Meter {
    fn count(&mut self, chunk: &[u8]) -> Result<(), Exceeded> {
        let is_watch = self.is_watch;
        let (limit, too_large) = if is_watch {
            (EVENT_BYTES, Exceeded::Event(EVENT_BYTES))
        } else {
            (REPLY_BYTES, Exceeded::Reply(REPLY_BYTES))
        };
        for piece in chunk.split_inclusive(|byte| is_watch && *byte == b'\n') {
            self.bytes += piece.len().max(CHUNK_BYTES);
            let mut last = 0;
            for &byte in piece {
                match byte {
                    b'{' | b'[' | b',' => self.values += 1,
                    b'}' if last != b'{' => self.values += 3,
                    _ => {}
                }
                last = byte;
            }
            if self.bytes > limit {
                return Err(too_large);
            }
            if self.values > JSON_VALUES {
                return Err(Exceeded::Values(JSON_VALUES));
            }
            self.reserved.grow_to(CONNECTION_BYTES + self.bytes)?;
            if is_watch && piece.ends_with(b"\n") {
                (self.bytes, self.values) = (0, 0);
            }
        }
        Ok(())
    }
}
