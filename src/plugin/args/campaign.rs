//! The command lines of campaigns.

use clap::{Args, Subcommand};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use crate::api::GROUP;
use crate::api::campaign::{Approval, MAX_NAME_CHARS, Query, Stage};
use crate::api::quantity::{DurationText, ShareText, parse_duration, parse_positive_duration, show_duration};
use crate::api::request::Due;
use crate::plugin::args::{Request, Waiting, namespace};
use crate::plugin::selector;
use crate::text::quoted;

const TARGETS: &str = "Targets (all must match; with no -A or --namespaces, in one namespace)";
const PACE: &str = "Pace";

const EXAMPLES: &str = "\
Examples:
  kubectl refresh campaign create esx-7 -A --node-selector host=esx-7 \\
    --cordon --avoid host=esx-7 --dry-run
  kubectl refresh campaign create kernel -A --older-than 1d \\
    --stage 1,soak=1h --stage 25%,approval=manual";

#[derive(Subcommand)]
pub enum Command {
    /// Choose Machines once, and refresh them in stages
    #[command(after_help = EXAMPLES)]
    Create(Box<Create>),
    /// Show where a campaign stands, and what became of each Machine
    Status {
        #[command(flatten)]
        named: Named,
        /// On a terminal, list every Machine that has ended, and not only some
        #[arg(long)]
        all: bool,
    },
    /// Let the stage start that waits for approval
    Approve(Approve),
    /// Hold a campaign: its refreshes make no VM and delete no Machine
    Pause(Named),
    /// Let a paused campaign go on
    Resume(Named),
    /// End a campaign, and withdraw its requests
    Cancel(Named),
}

#[derive(Args)]
#[command(mut_arg("cordon", |it| it.help("Cordon each Node when its stage starts")))]
pub struct Create {
    /// The campaign's name
    #[arg(value_name = "NAME", value_parser = name)]
    pub name: String,

    #[command(flatten)]
    pub request: Request,

    /// Give the campaign to the controller that has this --watch-filter
    #[arg(long, value_name = "VALUE")]
    pub watch_filter: Option<String>,

    /// The Machines' namespaces, with commas between them
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = namespace, help_heading = TARGETS)]
    pub namespaces: Vec<String>,

    /// The labels of their Clusters
    #[arg(long, value_name = "SELECTOR", value_parser = selector::parse, help_heading = TARGETS)]
    pub cluster_selector: Option<LabelSelector>,

    /// The labels of the Machines
    #[arg(long, short = 'l', alias = "selector", value_name = "SELECTOR", value_parser = selector::parse, help_heading = TARGETS)]
    pub machine_selector: Option<LabelSelector>,

    /// The labels of their Nodes
    #[arg(long, value_name = "SELECTOR", value_parser = selector::parse, help_heading = TARGETS)]
    pub node_selector: Option<LabelSelector>,

    /// Machines that were created before this time or date; with no zone it is UTC
    #[arg(long, value_name = "TIME", value_parser = time, help_heading = TARGETS)]
    pub created_before: Option<Timestamp>,

    /// Machines that are older than this now, such as 30d
    #[arg(long, value_name = "DURATION", value_parser = parse_positive_duration, help_heading = TARGETS)]
    #[arg(conflicts_with = "created_before")]
    pub older_than: Option<SignedDuration>,

    /// A stage, such as 1,soak=1h or 25%,approval=manual. Give it once for each; the last repeats [default: one of all]
    #[arg(long = "stage", value_name = "STAGE", value_parser = stage, help_heading = PACE)]
    pub stages: Vec<Stage>,

    /// Hold while this Prometheus query returns a sample, or has no answer. Give it once for each
    #[arg(long = "query", value_name = "[NAME=]PROMQL", value_parser = query, help_heading = PACE)]
    pub queries: Vec<Query>,

    /// How many failed refreshes to tolerate; one more holds the campaign [default: 0]
    #[arg(long, value_name = "COUNT", help_heading = PACE)]
    pub max_failures: Option<u16>,

    /// Choose the targets, and start nothing until it is resumed
    #[arg(long, help_heading = PACE)]
    pub paused: bool,
}

#[derive(Args)]
pub struct Named {
    /// The campaign
    #[arg(value_name = "NAME")]
    pub name: String,

    #[command(flatten)]
    pub waiting: Waiting,
}

#[derive(Args)]
pub struct Approve {
    #[command(flatten)]
    pub named: Named,

    /// The number of the stage, so that no other is approved; it can be the next one, ahead of time [default: the one that waits]
    #[arg(long, value_name = "NUMBER")]
    pub stage: Option<u32>,
}

fn name(text: &str) -> Result<String, String> {
    let name = without_kind(text).unwrap_or(text).trim();
    let is_word = |word: &str| {
        word.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
            && !word.is_empty()
            && word.trim_matches('-') == word
    };
    (name.len() <= MAX_NAME_CHARS && name.split('.').all(is_word)).then(|| name.to_owned()).ok_or_else(|| {
        format!(
            "use up to {MAX_NAME_CHARS} lower-case letters, digits, '-' and '.', with a letter or digit at each end"
        )
    })
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    let Due::At(time) = Due::of(text) else { return Err("write a date like 2027-03-01, or 2027-03-01T02:00:00Z") };
    Ok(time)
}

fn stage(text: &str) -> Result<Stage, String> {
    const FORM: &str = "write a count from 1 or a percentage, then any of soak=DURATION and approval=manual, with \
                        commas between them. Give --stage once for each stage";
    let words = Vec::from_iter(text.split_whitespace());
    // Two numbers must not run together: "1 10" is not 110.
    if words.windows(2).any(|pair| pair[0].ends_with(char::is_numeric) && pair[1].starts_with(char::is_numeric)) {
        return Err(FORM.to_owned());
    }
    let text = words.concat().to_ascii_lowercase();
    let mut parts = text.split(',');
    let count = parts.next().unwrap_or_default().trim_start_matches("count=");
    let count = match (count.parse::<u32>(), count.strip_suffix('%').map(str::parse::<u8>)) {
        (Ok(count @ 1..), _) => ShareText::Count(count.into()),
        (_, Some(Ok(percent @ 1..=100))) => ShareText::Text(format!("{percent}%")),
        _ => return Err(FORM.to_owned()),
    };
    let mut stage = Stage { count, soak: None, approval: None };
    for part in parts {
        match part.split_once(['=', ':']).unwrap_or(("approval", part)) {
            ("soak", duration) => stage.soak = Some(DurationText(show_seconds(parse_duration(duration)?))),
            ("approval", "manual") => stage.approval = Some(Approval::Manual),
            ("approval", "automatic" | "auto") => stage.approval = None,
            _ => return Err(format!("{} is not known: {FORM}", quoted(part))),
        }
    }
    Ok(stage)
}

/// The API takes no unit below a second.
fn show_seconds(duration: SignedDuration) -> String {
    show_duration(SignedDuration::from_secs(duration.as_secs()))
}

/// In PromQL, a plain word is never followed by a single `=`. A query with no name gets one later.
fn query(text: &str) -> Result<Query, &'static str> {
    let is_name = |name: &str| name.trim().chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    let (name, query) =
        text.split_once('=').filter(|(name, rest)| is_name(name) && !rest.starts_with('=')).unwrap_or(("", text));
    let query = Query { name: name.trim().to_owned(), query: query.trim().to_owned() };
    if query.query.is_empty() { Err("the query is empty") } else { Ok(query) }
}

/// What follows `campaign/`, in any of kubectl's spellings.
pub fn without_kind(typed: &str) -> Option<&str> {
    let (kind, name) = typed.trim().split_once('/')?;
    let kind = kind.to_ascii_lowercase();
    let kind = kind.trim_end_matches(GROUP).trim_end_matches('.').trim_start_matches("refresh");
    matches!(kind, "campaign" | "campaigns").then_some(name)
}
