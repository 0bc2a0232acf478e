//! A campaign's queries. They go to the address in `--prometheus-url`, and never to one that an object names.

use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::{Result, anyhow};
use futures::future::join_all;
use http::header::CONTENT_TYPE;
use http::{Request, Uri};
use kube::Config;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;

use super::hold::Answer;
use crate::api::campaign::Query;
use crate::api::campaign_reason::{CampaignNote, CampaignReason};
use crate::error::{Error, describe};
use crate::runtime::api::Api;
use crate::runtime::quota::MemoryQuota;
use crate::text::{quoted, relayed};

#[derive(Clone, Debug)]
pub struct PrometheusUrl(Uri);

impl FromStr for PrometheusUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str =
            "write it like http://prometheus.monitoring:9090, with a path only if Prometheus has a prefix";
        let url: Uri = text.trim().trim_end_matches('/').trim_end_matches("/api/v1/query").parse().or(Err(FORM))?;
        match (url.scheme_str(), url.authority(), url.query()) {
            (_, Some(host), _) if host.as_str().contains('@') => {
                Err("credentials are not sent: use an address that needs none, or a proxy that adds them")
            }
            (Some("http" | "https"), Some(_), None) => Ok(Self(url)),
            _ => Err(FORM),
        }
    }
}

/// `None` without the flag.
pub struct Prometheus(Option<Api>);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reply {
    status: String,
    error: String,
    data: Value,
    warnings: Option<Vec<String>>,
    is_partial: bool,
}

impl Reply {
    /// Why data may be missing. A store that is down makes Prometheus and Thanos warn, and VictoriaMetrics say `isPartial`.
    fn gap(&self) -> Option<String> {
        // Prometheus 2 has its advice on a query's style among the warnings. Their order varies.
        let warning = self.warnings.iter().flatten().filter(|it| !it.starts_with("PromQL info")).min();
        let partial = self.is_partial.then(|| "it says isPartial, so a store is down".to_owned());
        warning.map(|warning| format!("it warns, so data may be missing: {warning}")).or(partial)
    }
}

impl Prometheus {
    /// The client follows no redirect, and has the limits of time and size that a workload cluster has.
    pub fn new(url: Option<PrometheusUrl>) -> Result<Self> {
        let Some(PrometheusUrl(url)) = url else { return Ok(Self(None)) };
        let mut config = Config::new(url);
        // The client would load the system's certificates even for plain HTTP, and the image has none.
        config.root_cert = (config.cluster_url.scheme_str() == Some("http")).then(Vec::new);
        let api = Api::new(config, Some(MemoryQuota::default())).map_err(|error| {
            anyhow!("cannot use --prometheus-url: {}. Name a file of certificates in SSL_CERT_FILE.", describe(&error))
        })?;
        Ok(Self(Some(api)))
    }

    pub(super) async fn ask(&self, queries: &[Query]) -> Answer {
        let objections = join_all(queries.iter().map(|query| self.objection(query))).await;
        objections.into_iter().flatten().next().map_or(Answer::Clear, Answer::Holds)
    }

    async fn objection(&self, Query { name, query }: &Query) -> Option<CampaignNote> {
        let name = quoted(name);
        let Some(api) = &self.0 else {
            return Some(CampaignReason::QueryFailed.note(format!(
                "The query {name} cannot be sent, since the controller has no --prometheus-url. Set that, or remove \
                 spec.queries."
            )));
        };
        match first_sample(api, query).await {
            Ok(None) => None,
            Ok(Some(sample)) => Some(CampaignReason::QueryFiring.note(format!(
                "The query {name} returns {} The campaign goes on when it returns nothing.",
                relayed(&sample)
            ))),
            Err(cause) => Some(CampaignReason::QueryFailed.note(format!(
                "The query {name} has no whole answer from Prometheus: {} The campaign goes on when it has one.",
                relayed(&cause)
            ))),
        }
    }
}

/// The labels of a sample, if there is one. Its value is left out, or each evaluation would rewrite the status.
async fn first_sample(api: &Api, query: &str) -> Result<Option<String>, String> {
    let form = format!("query={}", utf8_percent_encode(query, NON_ALPHANUMERIC));
    let request = Request::post("/api/v1/query").header(CONTENT_TYPE, "application/x-www-form-urlencoded");
    let request = request.body(form.into_bytes().into()).map_err(|error| error.to_string())?;
    let exchange = async {
        let (head, body) = api.client().send(request).await?.into_parts();
        Ok((head.status, body.collect_bytes().await?))
    };
    let (code, body) =
        exchange.await.map_err(|error: kube::Error| Error::from(error).to_string().replace("the API server", "it"))?;
    let reply: Reply = serde_json::from_slice(&body).unwrap_or_default();
    match reply.data["result"].as_array().filter(|_| code.is_success() && reply.status == "success") {
        Some(samples) if samples.is_empty() => reply.gap().map_or(Ok(None), Err),
        Some(samples) => Ok(samples.iter().map(labels).min()),
        None if reply.error.is_empty() => Err(format!("its reply is {code}, with no result. Check --prometheus-url")),
        None => Err(reply.error),
    }
}

fn labels(sample: &Value) -> String {
    let mut labels = BTreeMap::<String, String>::deserialize(&sample["metric"]).unwrap_or_default();
    let name = labels.remove("__name__").unwrap_or_default();
    match Vec::from_iter(labels.iter().map(|(label, value)| format!("{label}={}", quoted(value)))).join(",") {
        labels if labels.is_empty() && name.is_empty() => "a sample".to_owned(),
        labels => format!("{name}{{{labels}}}"),
    }
}
