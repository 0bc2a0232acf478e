//! Lets a function wrap each request of a client, watches included.

use std::task::{Context, Poll};

use futures::future::BoxFuture;
use http::{Method, Request, Response};
use kube::client::{Body, DynBody};
use tower::{BoxError, Service};

pub type Reply = Result<Response<Box<DynBody>>, BoxError>;
pub type PendingReply = BoxFuture<'static, Reply>;

/// A service, and a function that gets each request's Kubernetes verb and its pending reply.
pub struct Wrapped<S, F>(pub S, pub F);

impl<S, F, R> Service<Request<Body>> for Wrapped<S, F>
where
    S: Service<Request<Body>, Error = BoxError, Future = PendingReply>,
    F: Fn(&'static str, PendingReply) -> R,
    R: Future<Output = Reply>,
{
    type Response = Response<Box<DynBody>>;
    type Error = BoxError;
    type Future = R;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, request: Request<Body>) -> R {
        self.1(verb(&request), self.0.call(request))
    }
}

fn verb(request: &Request<Body>) -> &'static str {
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
