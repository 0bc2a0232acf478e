//! `doctor`: what is wrong with the installation or stuck in the fleet, and the remedy. It only reads.

mod access;
pub(super) mod control_planes;
mod controller;
mod finding;
pub(super) mod fleet;
mod health_checks;
pub(super) mod left_to_people;
pub(super) mod policies;
pub(super) mod scope;

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde_json::Value;

use self::Verdict::{Fault, Passed, Unknown, Warning};
use self::finding::passed;
pub(super) use self::finding::{Finding, Verdict};
use super::args::Globals;
use super::screen::{Screen, Tone, count};
use super::session::{Session, failure};
use super::{Exit, install};
use crate::api::API_VERSION;
use crate::error::Error;
use crate::runtime::preflight;
use crate::view::Kind;

/// The most lines of one check that are printed. `-o json` has all.
const MAX_SHOWN: usize = 10;

#[derive(serde::Serialize)]
struct Row {
    check: &'static str,
    #[serde(flatten)]
    finding: Finding,
}

pub async fn run(mut session: Session, globals: &Globals, controller_namespace: Option<String>) -> Result<Exit> {
    let version = session.read::<Value>("/version").await;
    let version = version.map_err(|error| failure(&format!("use {}", session.api.server), &error))?;
    let (plugin, kubernetes) = (env!("CARGO_PKG_VERSION"), version["gitVersion"].as_str().unwrap_or("unknown"));
    let (cluster_api, crds) = (preflight::cluster_api(&session.api).await, preflight::crds(&session.api).await);
    let is_installed = cluster_api.is_ok() && crds.is_ok();
    let judged = |result: Result<()>, reason, well: &str| {
        vec![result.map_or_else(|error| Finding::of_start_up(reason, "", &error), |()| passed(well))]
    };
    let mut checks = vec![
        ("Versions", vec![passed(format!("Plugin {plugin}, Kubernetes {kubernetes} at {}.", session.api.server))]),
        ("Cluster API", judged(cluster_api, "ClusterAPIUnusable", "It serves v1beta2.")),
        ("CRDs", judged(crds, "CRDsUnusable", &format!("All of {API_VERSION} are served."))),
    ];
    let mut unseen = Vec::new();
    if is_installed {
        session.load(&[]).await?;
        let (findings, deployments) = controller::deployments(&session, controller_namespace.as_deref()).await;
        let control_planes = control_planes::check(&session, globals, &deployments).await;
        let pools = session.fleet.store.pools().count();
        let members = session.fleet.store.machines.all().filter(|machine| machine.is_in_control_plane());
        let namespaces = BTreeSet::from_iter(members.map(|machine| machine.meta.namespace.clone()));
        session.follow_control_planes_flag(&deployments, namespaces.iter().map(String::as_str));
        let leaders = controller::leaders(&session, &deployments, controller_namespace).await;
        let is_running = leaders.iter().any(|it| it.verdict == Passed)
            || deployments.iter().any(|it| install::ready_replicas(it) > 0);
        unseen.extend((!is_running).then_some("that a controller runs"));
        let sees_fleet = session.has_whole_pools() && session.may_list(&[Kind::MachineRefresh]);
        unseen.extend((!sees_fleet).then_some("the pools and their refreshes"));
        checks.extend([
            ("Controller", findings),
            ("Leader", leaders),
            ("Permissions", access::check(&session, globals, &deployments).await),
            ("Control planes", control_planes),
            ("Health checks", health_checks::check(&session).await),
            ("Policies", policies::check(&session)),
            ("Refreshes", fleet::refreshes(&session)),
            ("Gates", left_to_people::gates(&session)),
            ("Kept Machines", left_to_people::kept_machines(&session)),
            ("Marks", fleet::marks(&session, pools)),
            ("Scope", scope::check(&session).await),
        ]);
    }
    let mut rows = Vec::new();
    for (check, findings) in checks {
        for mut finding in findings {
            for text in finding.remedy.iter_mut().chain([&mut finding.message]) {
                *text = session.screen.hints.within(text, None);
            }
            rows.push(Row { check, finding });
        }
    }
    if session.screen.is_machine_readable() {
        session.screen.emit(&rows, [])?;
    } else {
        show(&session.screen, &rows);
    }
    if rows.iter().any(|row| row.finding.verdict == Fault) {
        return Ok(Exit::BadNews);
    }
    ensure!(
        unseen.is_empty(),
        "cannot tell whether all is well, since it did not see {}. That takes the roles machine-refresh-view, and \
         machine-refresh-doctor in the controller's namespace.",
        unseen.join(", nor ")
    );
    Ok(Exit::Done)
}

/// For a check whose read has failed. `doing` completes "you may not ...".
fn not_checked(doing: &str, error: &Error) -> Finding {
    match error.code() {
        Some(403) => Unknown.because("NotChecked", format!("Not checked: you may not {doing}.")),
        _ => Warning.because("NotChecked", format!("Not checked: cannot {doing}: {error}")),
    }
}

/// For a check that needs a kind which the user may not list.
fn unknown(session: &Session) -> Vec<Finding> {
    vec![Unknown.because("NotChecked", format!("Not checked: {}.", session.missing_rights().unwrap_or_default()))]
}

/// The problems, or if there is none, a finding with this message.
fn or_passed(problems: Vec<Finding>, message: String) -> Vec<Finding> {
    if problems.is_empty() { vec![passed(message)] } else { problems }
}

fn show(screen: &Screen, rows: &[Row]) {
    for of_check in rows.chunk_by(|a, b| a.check == b.check) {
        for Row { check, finding: Finding { verdict, message, .. } } in of_check.iter().take(MAX_SHOWN) {
            let sign = match verdict {
                Passed => screen.sign(Tone::GOOD, "✓", "ok"),
                Unknown => screen.sign(Tone::FAINT, "?", "unknown"),
                Warning => screen.sign(Tone::WARNING, "!", "warning"),
                Fault => screen.sign(Tone::BAD, "✗", "fault"),
            };
            screen.show(&screen.paragraph(&format!("{sign} {check:15}"), message));
        }
        if of_check.len() > MAX_SHOWN {
            screen.say(&format!("  And {} more, which -o json lists.", of_check.len() - MAX_SHOWN));
        }
    }
    let [faults, warnings, unknown] =
        [Fault, Warning, Unknown].map(|it| rows.iter().filter(|r| r.finding.verdict == it).count());
    let unknown = if unknown > 0 { format!(", {unknown} not checked") } else { String::new() };
    screen.show(&format!("\n{}, {}{unknown}.", count(faults, "fault"), count(warnings, "warning")));
}
