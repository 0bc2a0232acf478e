//! `campaign create`, and the commands on `campaign/NAME`.

mod board;
mod create;
mod dry_run;
mod edit;
#[cfg(test)]
mod tests;
mod wait;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::Value;

pub use self::create::run as create;
pub use self::edit::{approve, cancel, set_paused};
use super::Exit;
use super::args::Waiting;
use super::args::campaign::without_kind;
use super::session::{Session, failure};
use crate::api::campaign;
use crate::error::Error;
use crate::text::{listed, quoted};
use crate::view::Campaign;

/// Whether a command that takes refreshes too is about a campaign.
pub fn is_meant(names: &[String]) -> bool {
    names.iter().any(|name| without_kind(name).is_some())
}

pub async fn status(session: Session, names: &[String], waiting: &Waiting) -> Result<Exit> {
    let campaign = find(&session, only(names)?).await?;
    if !waiting.wait && !session.screen.is_machine_readable() {
        session.screen.show(&board::render(&session, &campaign, &board::records(&session, &campaign).await));
    }
    finish(&session, &campaign, waiting, wait::Goal::Complete).await
}

/// For completion.
pub async fn names(session: &Session) -> Option<Vec<String>> {
    let all: Vec<Campaign> = session.list_at(campaign::PATH, None).await.ok()?;
    Some(all.iter().map(|campaign| format!("campaign/{}", campaign.meta.name)).collect())
}

fn only(names: &[String]) -> Result<&str> {
    let [name] = names else { bail!("name one campaign, and nothing beside it.") };
    Ok(name)
}

/// What `--wait` and `-o` ask for.
async fn finish(session: &Session, campaign: &Campaign, waiting: &Waiting, goal: wait::Goal) -> Result<Exit> {
    let exit = if waiting.wait { wait::follow(session, campaign, waiting, goal).await? } else { Exit::Done };
    if session.screen.is_machine_readable() {
        let object: Value =
            session.read(&path(&campaign.meta.name)).await.map_err(|it| explain("read the campaign", &it))?;
        session.screen.emit_objects(vec![object], false)?;
    }
    Ok(exit)
}

fn path(name: &str) -> String {
    format!("{}/{name}", campaign::PATH)
}

async fn find(session: &Session, typed: &str) -> Result<Campaign> {
    let name = without_kind(typed).unwrap_or(typed).trim().to_ascii_lowercase();
    ensure!(!name.contains('/'), "{} is no campaign. Write campaign/NAME.", quoted(typed));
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
