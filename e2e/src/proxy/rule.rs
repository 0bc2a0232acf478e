//! Which requests a fault strikes, and the handle by which a test follows it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::watch;

use super::Request;
use crate::api::kinds::Kind;
use crate::wait::DEADLINE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The request waits before it reaches the API server, until its [`Trap`] is dropped.
    Hold,
    /// The request waits this long before it reaches the API server, as on a slow network.
    Delay(Duration),
    /// The request lands, and its reply waits until its [`Trap`] is dropped.
    HoldReply,
    /// The request lands, and the connection closes with no reply.
    LoseReply,
    /// The request never lands and gets this status: 409, 429, 500, 503, ...
    Refuse(u16),
    /// The request never lands. It gets 409 once its [`Trap`] is dropped, so the sender must decide afresh.
    Stall,
    /// The request never lands and is never answered.
    Hang,
    /// The request never lands. It gets this status, and a body that has no end and no line break.
    EndlessBody(u16),
    /// The request never lands. After this long it gets an empty page of a list, which promises another.
    EndlessPages(Duration),
    /// The request never lands. It gets 200, and this body.
    Answer(&'static str),
}

type Test = Arc<dyn Fn(&Request) -> bool + Send + Sync>;

/// Picks requests, counting from when it is injected. By default it strikes the first one, once.
#[derive(Clone)]
pub struct Match {
    tests: Vec<Test>,
    skip: usize,
    times: usize,
}

impl Match {
    pub fn any() -> Self {
        Self { tests: Vec::new(), skip: 0, times: 1 }
    }

    /// See [`Request::is_write`].
    pub fn write() -> Self {
        Self::any().when(Request::is_write)
    }

    pub fn verb(verb: &'static str) -> Self {
        Self::any().when(move |request| request.verb == verb)
    }

    /// The kind itself and its subresources.
    pub fn of(self, kind: Kind) -> Self {
        self.when(move |request| request.is_for(kind))
    }

    pub fn named(self, name: &str) -> Self {
        let name = name.to_owned();
        self.when(move |request| request.name == name)
    }

    pub fn containing(self, text: &str) -> Self {
        let text = text.to_owned();
        self.when(move |request| request.body.contains(&text))
    }

    pub fn except_status(self) -> Self {
        self.when(|request| request.subresource != "status")
    }

    pub fn when(mut self, test: impl Fn(&Request) -> bool + Send + Sync + 'static) -> Self {
        self.tests.push(Arc::new(test));
        self
    }

    /// Lets the first `n - 1` pass.
    pub fn nth(self, n: usize) -> Self {
        Self { skip: n.saturating_sub(1), ..self }
    }

    pub fn times(self, times: usize) -> Self {
        Self { times, ..self }
    }

    /// Strikes until the [`Trap`] is dropped.
    pub fn always(self) -> Self {
        self.times(usize::MAX)
    }
}

pub(super) struct Rule {
    wanted: Match,
    strike: Strike,
}

/// The proxy's end of a [`Trap`].
#[derive(Clone)]
pub(super) struct Strike {
    pub fault: Fault,
    struck: watch::Sender<Vec<Request>>,
}

impl Rule {
    pub fn new(wanted: Match, fault: Fault) -> (Self, Trap) {
        let (struck, seen) = watch::channel(Vec::new());
        (Self { wanted, strike: Strike { fault, struck } }, Trap(seen))
    }

    pub fn strikes(&mut self, request: &Request) -> Option<Strike> {
        let wanted = &mut self.wanted;
        if self.strike.struck.is_closed() || wanted.times == 0 || !wanted.tests.iter().all(|test| test(request)) {
            return None;
        }
        if wanted.skip > 0 {
            wanted.skip -= 1;
            return None;
        }
        wanted.times -= 1;
        Some(self.strike.clone())
    }
}

impl Strike {
    pub fn announce(&self, request: &Request) {
        self.struck.send_modify(|struck| struck.push(request.clone()));
    }

    pub async fn released(&self) {
        self.struck.closed().await;
    }
}

/// An injected fault. Dropping it ends the fault and lets go of whatever it holds.
#[must_use = "a fault ends when its trap is dropped"]
pub struct Trap(watch::Receiver<Vec<Request>>);

impl Trap {
    /// Waits for the first request that the fault strikes.
    pub async fn sprung(&mut self) -> Result<Request> {
        let struck = tokio::time::timeout(DEADLINE, self.0.wait_for(|struck| !struck.is_empty())).await;
        Ok(struck.context("waited in vain for a request to match the fault")??[0].clone())
    }

    pub fn struck(&self) -> Vec<Request> {
        self.0.borrow().clone()
    }

    pub fn release(self) {}
}
