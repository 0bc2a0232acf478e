//! How a request to an API server can fail.

use std::error::Error as StdError;
use std::sync::Arc;
use std::time::Duration;

use kube::core::Status;
use kube::runtime::watcher;

use crate::text::relayed;

pub const MIB: usize = 1 << 20;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);
/// A server that has passed a limit will most likely do so again, and each try costs us memory and time.
const RETRY_AFTER_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", relayed(if .0.message.is_empty() { "the API server answers with an error, and no message" } else { &.0.message }))]
    Answered(Box<Status>),
    #[error("the API server did not answer within {:.0} s", .0.as_secs_f32())]
    Timeout(Duration),
    #[error("{0}")]
    Transport(String),
    // serde quotes the value that it did not expect, whatever its size.
    #[error("the reply is not what we expect: {}", describe(.0))]
    Malformed(#[source] Arc<serde_json::Error>),
    #[error("{0}")]
    OverLimit(#[from] Exceeded),
    #[error("this replica is not the leader")]
    LeaseExpired,
}

/// A limit on what a server can make us hold.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Exceeded {
    #[error("a reply is larger than {} MiB", .0 / MIB)]
    Reply(usize),
    #[error("a watch event is larger than {} MiB", .0 / MIB)]
    Event(usize),
    #[error("a reply or watch event has more than {0} JSON values")]
    Values(usize),
    #[error("{whose} need more than {} MiB", bytes / MIB)]
    Memory { whose: &'static str, bytes: usize },
    #[error("its lists took more than {} s", .0.as_secs())]
    ListTime(Duration),
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(Arc::new(error))
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Answered(status),
            kube::Error::SerdeError(error) => error.into(),
            error => root_cause(&error)
                .downcast_ref()
                .map_or_else(|| Self::Transport(describe(&error)), |limit| Self::OverLimit(*limit)),
        }
    }
}

impl From<watcher::Error> for Error {
    fn from(error: watcher::Error) -> Self {
        use watcher::Error::{InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed};
        match error {
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error.into(),
            WatchError(status) => Self::Answered(status),
            NoResourceVersion => Self::Transport(error.to_string()),
        }
    }
}

impl Error {
    /// The message without its full stop, to go inside a sentence.
    pub fn clause(&self) -> String {
        self.to_string().trim_end_matches('.').to_owned()
    }

    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Answered(status) => Some(status.code),
            _ => None,
        }
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    /// Whether it is an answer that some server gives to a request that it does not implement. The code is 0 if the
    /// body is JSON, but no Status.
    pub fn may_be_unsupported(&self) -> bool {
        matches!(self.code(), Some(0 | 404 | 500 | 501))
    }

    /// Whether the object has changed, gone or appeared since we read it.
    pub fn is_outdated(&self) -> bool {
        matches!(self.code(), Some(404 | 409))
    }

    /// Whether the write certainly did not land. After any other error it may have.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::LeaseExpired) || self.code().is_some_and(|code| (400..500).contains(&code))
    }

    /// Whether the same request may succeed later, with nothing mended by us.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Timeout(_) | Self::Transport(_) | Self::Malformed(_))
            || matches!(self.code(), Some(408 | 429 | 500..))
    }

    /// How long to leave the server alone, at least.
    pub fn retry_after(&self) -> Duration {
        match self {
            Self::Answered(status) => {
                let seconds = status.details.as_ref().map_or(0, |details| details.retry_after_seconds);
                Duration::from_secs(seconds.into()).min(LONGEST_RETRY_AFTER)
            }
            Self::OverLimit(_) => RETRY_AFTER_LIMIT,
            _ => Duration::ZERO,
        }
    }
}

/// An error's root cause. The layers above it only repeat it.
pub fn describe(error: &(dyn StdError + 'static)) -> String {
    relayed(&root_cause(error).to_string()).trim_end_matches('.').to_owned()
}

fn root_cause<'a>(error: &'a (dyn StdError + 'static)) -> &'a (dyn StdError + 'static) {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error)
}
