//! `campaign create`.

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use kube::api::{PostParams, Request};
use serde_json::{Value, json};

use super::{dry_run, explain, finish, wait};
use crate::api::API_VERSION;
use crate::api::campaign::{self, Query, RefreshCampaignSpec, Targets, Template};
use crate::api::condition::whole_seconds;
use crate::api::keys::capi;
use crate::campaign::targets::Criteria;
use crate::plugin::Exit;
use crate::plugin::args::campaign::Create;
use crate::plugin::session::{FIELD_MANAGER, Session};
use crate::view::Campaign;

pub async fn run(session: Session, args: &Create) -> Result<Exit> {
    let (name, is_dry_run) = (&args.name, args.request.is_dry_run());
    let spec = spec(args, session.namespace.as_deref(), session.now(), session.requester().await)?;
    let mut object =
        json!({"apiVersion": API_VERSION, "kind": campaign::KIND, "metadata": {"name": name}, "spec": spec});
    if let Some(filter) = &args.watch_filter {
        object["metadata"]["labels"] = json!({capi::WATCH_FILTER: filter});
    }
    let params = PostParams { dry_run: is_dry_run, field_manager: Some(FIELD_MANAGER.to_owned()) };
    let created = match session
        .write::<Value>(Request::new(campaign::PATH).create(&params, object.to_string().into()))
        .await
    {
        Ok(created) => created,
        // Whoever may only look can still see what a campaign would do.
        Err(error) if is_dry_run && error.code() == Some(403) => Value::Null,
        Err(error) if error.code() == Some(409) => bail!(
            "campaign {name} exists. Choose another name, or cancel and remove that one with: kubectl delete refreshcampaign {name}"
        ),
        Err(error) => return Err(explain(&format!("create campaign {name}"), &error)),
    };
    if is_dry_run {
        session.screen.is_machine_readable().then(|| session.screen.emit_objects(vec![object], false)).transpose()?;
        return dry_run::run(session, &spec, args.watch_filter.as_deref()).await;
    }
    let campaign: Campaign = serde_json::from_value(created)?;
    session.screen.say(&format!("Created campaign/{name}."));
    let waiting = &args.request.waiting;
    let exit = if waiting.wait { Exit::Done } else { wait::for_the_targets(&session, name).await? };
    Ok(exit.max(finish(&session, &campaign, waiting, wait::Goal::Complete).await?))
}

/// `namespace` is empty under `-A`.
pub fn spec(
    args: &Create,
    namespace: Option<&str>,
    now: Timestamp,
    requester: Option<String>,
) -> Result<RefreshCampaignSpec> {
    let created_before = args.older_than.map(|age| now.checked_sub(age).map(whole_seconds)).transpose()?;
    let mut targets = Targets {
        namespaces: args.namespaces.clone(),
        cluster_selector: args.cluster_selector.clone(),
        machine_selector: args.machine_selector.clone(),
        node_selector: args.node_selector.clone(),
        created_before: created_before.or(args.created_before).map(|time| time.to_string()),
    };
    // The namespace is added only after this check, or a command with no criteria would select all of the context's
    // namespace.
    ensure!(
        Criteria::parse(&targets).is_ok(),
        "say which Machines: give --node-selector, --machine-selector, --cluster-selector, --older-than, \
         --created-before, or for whole namespaces --namespaces."
    );
    if targets.namespaces.is_empty() {
        targets.namespaces.extend(namespace.map(str::to_owned));
    }
    let named = |(query, number): (&Query, u32)| match query.name.as_str() {
        "" => Query { name: format!("query-{number}"), ..query.clone() },
        _ => query.clone(),
    };
    let template = Template {
        reason: None,
        strategy: args.request.strategy,
        cordon: args.request.cordon,
        keep: args.request.keep,
        avoid: args.request.avoid.clone(),
        requested_by: requester,
    };
    Ok(RefreshCampaignSpec {
        reason: args.request.reason.clone(),
        targets,
        stages: args.stages.clone(),
        queries: args.queries.iter().zip(1..).map(named).collect(),
        max_failures: args.max_failures.map(Into::into),
        paused: args.paused.then_some(true),
        template: Some(template),
        ..RefreshCampaignSpec::default()
    })
}
