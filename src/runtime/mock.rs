//! An API server on loopback that answers as a test says.

use std::convert::Infallible;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use futures::{Stream, StreamExt};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::api::Api;
use super::connect::Connection;

pub struct Server {
    pub url: String,
    /// Names a kubeconfig for this server.
    pub connection: Connection,
}

impl Server {
    /// It runs until the test's runtime ends.
    pub async fn start(answer: impl Fn(&Request) -> Response + Clone + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let routes = Router::new().fallback(move |request: Request| std::future::ready(answer(&request)));
        tokio::spawn(axum::serve(listener, routes).into_future());
        let (url, file) = (format!("http://{address}"), format!("machine-refresh-{}", address.port()));
        let path = std::env::temp_dir().join(file);
        std::fs::write(&path, kubeconfig(&url).to_string()).unwrap();
        Self { url, connection: Connection { kubeconfig: Some(path), context: None } }
    }

    pub async fn api(&self) -> Api {
        self.connection.open().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.connection.kubeconfig.iter().for_each(|path| drop(std::fs::remove_file(path)));
    }
}

pub fn kubeconfig(url: &str) -> Value {
    json!({
        "current-context": "mock",
        "contexts": [{"name": "mock", "context": {"cluster": "mock", "user": "mock"}}],
        "clusters": [{"name": "mock", "cluster": {"server": url}}],
    })
}

pub fn reply(code: u16, body: impl ToString) -> Response {
    Response::builder().status(code).body(body.to_string().into()).unwrap()
}

pub fn streamed(code: u16, chunks: impl Stream<Item = String> + Send + 'static) -> Response {
    Response::builder().status(code).body(Body::from_stream(chunks.map(Ok::<_, Infallible>))).unwrap()
}

/// What API Priority and Fairness answers: the delay is in the header alone.
pub fn too_many_requests(retry_after: &str) -> Response {
    let mut reply = reply(429, "Too many requests, please try again later.\n");
    reply.headers_mut().insert("retry-after", retry_after.parse().unwrap());
    reply
}
