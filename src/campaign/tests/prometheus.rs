//! Only a clear answer with no sample opens the gate.

use axum::response::Response;
use futures::stream;
use serde_json::{Value, json};

use crate::api::campaign::Query;
use crate::api::campaign_reason::CampaignReason::{self, QueryFailed, QueryFiring};
use crate::campaign::hold::Answer;
use crate::campaign::{Prometheus, PrometheusUrl};
use crate::runtime::mock::{Server, reply, streamed};

fn result(kind: &str, result: Value) -> Response {
    reply(200, json!({"status": "success", "data": {"resultType": kind, "result": result}}))
}

fn nothing_but(field: &str, value: Value) -> Response {
    reply(200, json!({"status": "success", "data": {"resultType": "vector", "result": []}, field: value}))
}

async fn ask(url: Option<String>) -> Option<(CampaignReason, String)> {
    let prometheus = Prometheus::new(url.map(|url| url.parse().unwrap())).unwrap();
    match prometheus.ask(&[Query { name: "q".into(), query: "a&b".into() }]).await {
        Answer::Holds(why) => Some((why.reason, why.message)),
        answer => {
            assert_eq!(answer, Answer::Clear);
            None
        }
    }
}

#[tokio::test]
async fn any_sample_and_any_fault_hold_and_say_why() {
    let server = Server::start(|request| match request.uri().to_string().trim_end_matches("/api/v1/query") {
        "/clear" => result("vector", json!([])),
        "/firing" => {
            result("vector", json!([{"metric": {"__name__": "ALERTS", "a": "b\n\u{1b}[2J"}, "value": [1, "1"]}]))
        }
        "/scalar" => result("scalar", json!([1, "0"])),
        "/typo" => reply(400, json!({"status": "error", "error": "parse error:\n\u{1b}unexpected"})),
        "/login" => reply(200, "<html>"),
        "/endless" => streamed(200, stream::repeat(" ".repeat(1 << 16))),
        _ => Response::builder().status(307).header("location", "/clear/api/v1/query").body("".into()).unwrap(),
    });
    let server = server.await;
    assert_eq!(ask(Some(format!("{}/clear/", server.url))).await, None);
    for (prefix, reason, words) in [
        ("firing", QueryFiring, r#"ALERTS{a="b\n\u{1b}[2J"}"#),
        ("scalar", QueryFiring, "a sample"),
        ("typo", QueryFailed, "parse error: unexpected."),
        ("login", QueryFailed, "--prometheus-url"),
        ("endless", QueryFailed, "larger than 16 MiB"),
        ("moved", QueryFailed, "307"),
    ] {
        let (held_for, message) = ask(Some(format!("{}/{prefix}", server.url))).await.unwrap();
        assert!(held_for == reason && message.contains(words), "{prefix}: {message}");
    }
}

#[tokio::test]
async fn no_sample_is_no_answer_if_the_server_says_that_data_is_missing() {
    let server = Server::start(|request| match request.uri().to_string().trim_end_matches("/api/v1/query") {
        "/warning" => nothing_but("warnings", json!(["PromQL info: no counter", "a store is down"])),
        "/partial" => nothing_but("isPartial", json!(true)),
        "/whole" => nothing_but("isPartial", json!(false)),
        "/null" => nothing_but("warnings", Value::Null),
        _ => nothing_but("warnings", json!(["PromQL info: metric might not be a counter"])),
    });
    let server = server.await;
    for (prefix, words) in [("warning", "a store is down"), ("partial", "isPartial")] {
        let (held_for, message) = ask(Some(format!("{}/{prefix}", server.url))).await.expect(prefix);
        assert!(held_for == QueryFailed && message.contains(words), "{prefix}: {message}");
    }
    for prefix in ["whole", "null", "advice"] {
        assert_eq!(ask(Some(format!("{}/{prefix}", server.url))).await, None, "{prefix}");
    }
}

#[tokio::test]
async fn without_the_flag_only_a_campaign_with_queries_is_held() {
    assert!(ask(None).await.unwrap().1.contains("no --prometheus-url"));
    assert_eq!(Prometheus::new(None).unwrap().ask(&[]).await, Answer::Clear);
}

#[test]
fn an_address_needs_its_scheme_and_has_no_credentials() {
    for typed in ["", "prometheus:9090", "ftp://a.test", "http://u:p@a.test", "http://a.test/graph?g0.expr=up"] {
        assert!(typed.parse::<PrometheusUrl>().is_err(), "{typed}");
    }
}
