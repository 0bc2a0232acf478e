//! Accepts connections, and forwards each request or strikes it with a fault.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use bytes::Bytes;
use http::{Response, StatusCode, header, request::Parts};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::{body::Incoming, server::conn::http1, service::service_fn, upgrade::OnUpgrade};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::{Fault, Request, Shared, stream, tunnel};
use crate::api::{Object, kinds::NODE};
use crate::host::lock;

pub(super) type Reply = Response<UnsyncBoxBody<Bytes, anyhow::Error>>;

pub(super) async fn accept(listener: TcpListener, tls: TlsAcceptor, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    loop {
        if let Ok((socket, _)) = listener.accept().await {
            connections.spawn(serve(socket, tls.clone(), shared.clone()));
        }
        while connections.try_join_next().is_some() {}
    }
}

async fn serve(socket: TcpStream, tls: TlsAcceptor, shared: Arc<Shared>) -> Result<()> {
    socket.set_nodelay(true)?;
    let mut link = shared.link.subscribe();
    let connection = async {
        let socket = TokioIo::new(tls.accept(socket).await?);
        Ok(http1::Builder::new()
            .serve_connection(socket, service_fn(|request| handle(shared.clone(), request)))
            .with_upgrades()
            .await?)
    };
    tokio::select! {
        biased;
        _ = link.wait_for(|link| link.cut) => Ok(()),
        ended = connection => ended,
    }
}

/// An error closes the connection. If the client hangs up, this future is dropped, and a request that
/// is still held goes with it.
async fn handle(shared: Arc<Shared>, request: http::Request<Incoming>) -> Result<Reply> {
    let (head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    let request = Request::parse(&head, &body);
    if let Some(boot) = &shared.boot
        && let Some(reply) = boot.answer(&head, &request).await?
    {
        return Ok(reply);
    }
    let (entry, strike) = if request.from_cluster_api {
        (None, None)
    } else {
        let mut log = lock(&shared.log);
        log.push(request.clone());
        // Every rule counts the request, also one that another rule beats to it.
        let strikes: Vec<_> = lock(&shared.rules).iter_mut().filter_map(|rule| rule.strikes(&request)).collect();
        (Some(log.len() - 1), strikes.into_iter().next())
    };
    shared.link.subscribe().wait_for(|link| !link.hung).await?;

    if let Some(strike) = strike.as_ref().filter(|strike| !matches!(strike.fault, Fault::HoldReply | Fault::LoseReply))
    {
        strike.announce(&request);
        match strike.fault {
            Fault::Refuse(code) => return refusal(code),
            Fault::Stall => {
                strike.released().await;
                return refusal(409);
            }
            Fault::Delay(delay) => tokio::time::sleep(delay).await,
            Fault::Hang => std::future::pending().await,
            Fault::EndlessBody(code) => return Ok(Response::builder().status(code).body(stream::endless())?),
            Fault::Answer(body) => return Ok(Response::new(whole(body.into()))),
            Fault::EndlessPages(delay) => {
                tokio::time::sleep(delay).await;
                let page = json!({"metadata": {"resourceVersion": "1", "continue": "more"}, "items": []});
                return Ok(Response::new(whole(page.to_string().into())));
            }
            _ => strike.released().await,
        }
    }
    // A task of its own, so that the log and the trap learn what came of a write even if its sender dies meanwhile.
    let on_reply = strike.clone().filter(|strike| matches!(strike.fault, Fault::HoldReply | Fault::LoseReply));
    let forwarded = tokio::spawn(async move {
        let (reply, request) = forward(shared, head, body, request, entry).await?;
        on_reply.inspect(|strike| strike.announce(&request));
        anyhow::Ok(reply)
    });
    let reply = forwarded.await??;
    match strike {
        Some(strike) if strike.fault == Fault::HoldReply => strike.released().await,
        Some(strike) if strike.fault == Fault::LoseReply => bail!("the reply is lost"),
        _ => {}
    }
    Ok(reply)
}

async fn forward(
    shared: Arc<Shared>,
    mut head: Parts,
    body: Bytes,
    mut request: Request,
    entry: Option<usize>,
) -> Result<(Reply, Request)> {
    for name in [header::HOST, header::ACCEPT_ENCODING, header::TRANSFER_ENCODING] {
        head.headers.remove(name);
    }
    if let Some(selector) = shared.node_selector.as_ref().filter(|_| request.is_for(NODE) && request.name.is_empty()) {
        head.uri = narrowed(&head.uri, selector).parse()?;
    }
    let upgrade = head.extensions.remove::<OnUpgrade>();
    let link = shared.link.subscribe();
    let (expiries, sent) = (link.borrow().expiries, Instant::now());
    let (mut head, body) = shared.upstream.send(http::Request::from_parts(head, body.into())).await?.into_parts();
    head.headers.remove(header::TRANSFER_ENCODING);
    request.code = Some(head.status.as_u16());
    if let Some((client, server)) = upgrade.zip(head.extensions.remove()) {
        tokio::spawn(tunnel::join(client, server));
    }

    let body = if request.verb == "watch" && request.landed() {
        let is_json =
            head.headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
        stream::relay(body, link, expiries, request.resource.clone(), is_json)
    } else {
        let bytes = body.collect_bytes().await?;
        if request.is_write() && request.landed() {
            request.revision =
                serde_json::from_slice::<Value>(&bytes).ok().map(|object| Object::from(object).revision());
        }
        request.denied_by_policy =
            !request.landed() && String::from_utf8_lossy(&bytes).contains("ValidatingAdmissionPolicy");
        whole(bytes)
    };
    request.took = sent.elapsed();
    if let Some(entry) = entry {
        lock(&shared.log)[entry] = request.clone();
    }
    Ok((Response::from_parts(head, body), request))
}

/// The URI with one more label requirement.
fn narrowed(uri: &http::Uri, selector: &str) -> String {
    let (theirs, others): (Vec<_>, Vec<_>) =
        uri.query().unwrap_or_default().split('&').partition(|pair| pair.starts_with("labelSelector="));
    let theirs = theirs.iter().map(|pair| &pair["labelSelector=".len()..]).filter(|selector| !selector.is_empty());
    format!(
        "{}?labelSelector={}&{}",
        uri.path(),
        theirs.chain([selector]).collect::<Vec<_>>().join(","),
        others.join("&")
    )
}

pub(super) fn whole(bytes: Bytes) -> UnsyncBoxBody<Bytes, anyhow::Error> {
    Full::new(bytes).map_err(anyhow::Error::from).boxed_unsync()
}

pub(super) fn failure_status(code: u16) -> Value {
    let reason = match code {
        403 => "Forbidden",
        404 => "NotFound",
        409 => "Conflict",
        410 => "Expired",
        429 => "TooManyRequests",
        503 => "ServiceUnavailable",
        504 => "Timeout",
        _ => "InternalError",
    };
    json!({
        "apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure",
        "code": code, "reason": reason, "message": "injected by the test bed",
    })
}

fn refusal(code: u16) -> Result<Reply> {
    let mut reply = Response::builder().status(code).header(header::CONTENT_TYPE, "application/json");
    if code == StatusCode::TOO_MANY_REQUESTS {
        reply = reply.header(header::RETRY_AFTER, "1");
    }
    Ok(reply.body(whole(failure_status(code).to_string().into()))?)
}
