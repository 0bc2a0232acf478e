//! `doctor`: what is wrong with the installation or stuck in the fleet, and the remedy. It only reads.

mod access;
mod controller;
mod health_checks;
mod marks;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::Exit;
use super::args::{DoctorOptions, Globals};
use super::screen::{Screen, Tone, count};
use super::session::{Session, failure};
use super::survey::Survey;
use crate::api::API_VERSION;
use crate::runtime::api::Error;

/// The most lines of one check that are printed. `-o json` has all.
const MAX_SHOWN: usize = 10;

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    verdict: Verdict,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
enum Verdict {
    Ok,
    /// The user may not see what it takes to tell.
    Unknown,
    Warning,
    Fault,
}

impl Verdict {
    fn on(self, check: &'static str, message: impl Into<String>) -> Finding {
        Finding { check, verdict: self, message: message.into() }
    }
}

pub async fn run(session: &Session, globals: &Globals, options: &DoctorOptions) -> Result<Exit> {
    let mut findings = foundations(session).await?;
    if findings.iter().all(|finding| finding.verdict != Verdict::Fault) {
        let survey = Survey::take(session, &[]).await?;
        findings.extend(controller::examine(session, globals, options, &survey).await);
        findings.push(access::of_user(session).await);
        findings.extend(health_checks::examine(session, &survey).await);
        findings.extend(marks::examine(session, &survey));
    }
    if session.screen.is_for_a_program() {
        session.screen.emit(&findings, [])?;
    } else {
        show(&session.screen, &findings);
    }
    Ok(if findings.iter().any(|finding| finding.verdict == Verdict::Fault) { Exit::Unmet } else { Exit::Done })
}

/// Without these, no other check means anything.
async fn foundations(session: &Session) -> Result<Vec<Finding>> {
    let version = session.read::<Value>("/version").await;
    let version = version.map_err(|error| failure(&format!("use {}", session.server), &error))?;
    let (plugin, kubernetes) = (env!("CARGO_PKG_VERSION"), version["gitVersion"].as_str().unwrap_or("unknown"));
    let judged = |check, result: Result<()>, well: &str| match result {
        Ok(()) => Verdict::Ok.on(check, well),
        Err(error) => Verdict::Fault.on(check, error.to_string()),
    };
    let preflight = session.preflight();
    Ok(vec![
        Verdict::Ok.on("Versions", format!("Plugin {plugin}, Kubernetes {kubernetes} at {}.", session.server)),
        judged("Cluster API", preflight.cluster_api().await, "It serves v1beta2."),
        judged("CRDs", preflight.crds().await, &format!("All of {API_VERSION} are served.")),
    ])
}

/// A check that cannot be made. `doing` completes "You may not ...".
fn unseen(check: &'static str, doing: &str, error: &Error) -> Finding {
    match error.code() {
        Some(403) => Verdict::Unknown.on(check, format!("Not checked: you may not {doing}.")),
        _ => Verdict::Warning.on(check, format!("Not checked: cannot {doing}: {error}")),
    }
}

/// The findings, or one that says all is well.
fn or_well(mut findings: Vec<Finding>, check: &'static str, well: impl Into<String>) -> Vec<Finding> {
    if findings.is_empty() {
        findings.push(Verdict::Ok.on(check, well));
    }
    findings
}

fn show(screen: &Screen, findings: &[Finding]) {
    for of_check in findings.chunk_by(|a, b| a.check == b.check) {
        for Finding { check, verdict, message } in of_check.iter().take(MAX_SHOWN) {
            let sign = match verdict {
                Verdict::Ok => screen.sign(Tone::Good, "✓", "ok"),
                Verdict::Unknown => screen.sign(Tone::Faint, "?", "unknown"),
                Verdict::Warning => screen.sign(Tone::Warning, "!", "warning"),
                Verdict::Fault => screen.sign(Tone::Bad, "✗", "fault"),
            };
            screen.show(&screen.paragraph(&format!("{sign} {check:14}"), message));
        }
        if let Some(more) = of_check.len().checked_sub(MAX_SHOWN).filter(|more| *more > 0) {
            screen.say(&format!("  And {more} more, which -o json lists."));
        }
    }
    let counted = |verdict| findings.iter().filter(|finding| finding.verdict == verdict).count();
    let (faults, warnings) = (count(counted(Verdict::Fault), "fault"), count(counted(Verdict::Warning), "warning"));
    let unknown = Some(counted(Verdict::Unknown)).filter(|unknown| *unknown > 0);
    let unknown = unknown.map_or(String::new(), |unknown| format!(", {unknown} not checked"));
    screen.show(&format!("\n{faults}, {warnings}{unknown}."));
}
