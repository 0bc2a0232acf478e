//! The commands under `campaign`.

mod board;
mod create;
mod dry_run;
mod edit;
mod report;
#[cfg(test)]
mod tests;
mod wait;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::{Value, json};

pub use self::create::run as create;
pub use self::edit::{approve, cancel, set_paused};
use super::Exit;
use super::args::Waiting;
use super::args::campaign::without_kind;
use super::screen::print_notice;
use super::session::{Session, failure};
use crate::api::campaign;
use crate::api::reason::Severity;
use crate::error::Error;
use crate::text::{listed, quoted};
use crate::view::Campaign;

/// Whether a command that takes refreshes too is about a campaign.
pub fn is_meant(names: &[String]) -> bool {
    names.iter().any(|name| without_kind(name).is_some())
}

pub async fn status(session: Session, name: &str, waiting: &Waiting, shows_all: bool) -> Result<Exit> {
    let campaign = find(&session, name).await?;
    let exit = wait::follow_if_asked(&session, &campaign, waiting, wait::Goal::Complete).await?;
    if !waiting.wait && !session.screen.is_machine_readable() {
        session.screen.show(&board::render(&session, &campaign, &board::records(&session, &campaign).await));
    }
    show_report(&session, &campaign.meta.name, shows_all).await.map(|()| exit)
}

/// A sentence for each campaign in the session's scope that waits with a warning. Most users may list none.
pub async fn stuck(session: &Session) -> Result<Vec<String>> {
    let all: Vec<Campaign> = match session.list_at(campaign::PATH, None).await {
        Err(error) if matches!(error.code(), Some(403 | 404)) => Vec::new(),
        listed => listed.map_err(|error| explain("list campaigns", &error))?,
    };
    let sentence = |Campaign { meta, spec, status, .. }: &Campaign| {
        let reason = status.reason().filter(|it| !it.is_ending() && it.severity() == Severity::Warning)?;
        let namespaces = &spec.targets.namespaces;
        let is_here = namespaces.is_empty() || session.namespace.as_ref().is_none_or(|it| namespaces.contains(it));
        let message = session.screen.hints.within(status.message.as_deref().unwrap_or_default(), None);
        is_here.then(|| format!("campaign/{} waits on {reason}. {message}", meta.name))
    };
    Ok(all.iter().filter_map(sentence).collect())
}

/// For completion.
pub async fn names(session: &Session, prefix: &str) -> Option<Vec<String>> {
    let all: Vec<Campaign> = session.list_at(campaign::PATH, None).await.ok()?;
    Some(all.iter().map(|campaign| format!("{prefix}{}", campaign.meta.name)).collect())
}

pub fn only(names: &[String]) -> Result<&str> {
    let [name] = names else { bail!("name one campaign, and nothing beside it.") };
    Ok(name)
}

/// What `--wait` and `-o` ask for.
async fn finish(session: &Session, campaign: &Campaign, waiting: &Waiting, goal: wait::Goal) -> Result<Exit> {
    let exit = wait::follow_if_asked(session, campaign, waiting, goal).await?;
    if session.screen.is_machine_readable() || (waiting.wait && exit <= Exit::BadNews) {
        show_report(session, &campaign.meta.name, false).await?;
    }
    Ok(exit)
}

/// As a table, or under `-o` as a field of the campaign. The rest is of use also to a user who may not read it.
async fn show_report(session: &Session, name: &str, shows_all: bool) -> Result<()> {
    let mut object: Value = session.read(&path(name)).await.map_err(|it| explain("read the campaign", &it))?;
    let lines = report::read(session, &serde_json::from_value(object.clone())?).await;
    let lines = lines.inspect_err(|error| print_notice("warning", &explain("read its report", error).to_string()));
    if session.screen.is_machine_readable() {
        lines.into_iter().for_each(|lines| object["report"] = json!(lines));
        return session.screen.emit_objects(vec![object], false);
    }
    report::render(&session.screen, &lines.unwrap_or_default(), shows_all).inspect(|table| session.screen.show(table));
    Ok(())
}

fn path(name: &str) -> String {
    format!("{}/{name}", campaign::PATH)
}

async fn find(session: &Session, typed: &str) -> Result<Campaign> {
    let name = without_kind(typed).unwrap_or(typed).trim().to_ascii_lowercase();
    ensure!(!name.contains('/'), "{} is no campaign. Write its name, or campaign/NAME.", quoted(typed));
    let all: Vec<Campaign> =
        session.list_at(campaign::PATH, None).await.map_err(|it| explain("list campaigns", &it))?;
    let hint = match listed(all.iter().map(|campaign| &campaign.meta.name)) {
        names if names.is_empty() => "There is none at all".to_owned(),
        names => format!("These exist: {names}"),
    };
    all.into_iter()
        .find(|it| it.meta.name == name)
        .ok_or_else(|| anyhow!("there is no campaign {}. {hint}.", quoted(&name)))
}

/// `doing` completes "cannot ...".
fn explain(doing: &str, error: &Error) -> anyhow::Error {
    match error.code() {
        Some(404) => anyhow!("cannot {doing}: {}. To check the CRDs: kubectl refresh doctor", error.clause()),
        Some(403) => anyhow!(
            "cannot {doing}: {}. A campaign has no namespace, so it takes a ClusterRoleBinding of the view or the edit role.",
            error.clause()
        ),
        _ => failure(doing, error),
    }
}
