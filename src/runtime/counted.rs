//! A layer of the client that counts its requests, watches included.

use std::task::{Context, Poll};

use futures::future::BoxFuture;
use http::{Method, Request, Response};
use tower::Service;

use super::metrics::METRICS;

pub struct Counted<S>(pub S);

impl<S, In, Out> Service<Request<In>> for Counted<S>
where
    S: Service<Request<In>, Response = Response<Out>, Future: Send + 'static>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<S::Response, S::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let mut tally = NodeCount { verb: verb(&request), code: None };
        let response = self.0.call(request);
        Box::pin(async move { response.await.inspect(|response| tally.answered(response.status().as_u16())) })
    }
}

/// Counts when it is dropped, so a request that we give up on is counted too.
struct NodeCount {
    verb: &'static str,
    code: Option<u16>,
}

impl NodeCount {
    fn answered(&mut self, code: u16) {
        self.code = Some(code);
    }
}

impl Drop for NodeCount {
    fn drop(&mut self) {
        METRICS.request_ended(self.verb, self.code);
    }
}

pub fn verb<B>(request: &Request<B>) -> &'static str {
    let has = |parameter| request.uri().query().is_some_and(|query| query.contains(parameter));
    match *request.method() {
        Method::GET if has("watch=true") => "watch",
        Method::GET if has("limit=") || has("labelSelector=") => "list",
        Method::GET => "get",
        Method::POST => "create",
        Method::PATCH => "patch",
        Method::DELETE => "delete",
        _ => "other",
    }
}
