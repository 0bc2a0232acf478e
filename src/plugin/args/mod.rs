//! The command line.

pub mod campaign;

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum};
use jiff::SignedDuration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;

use crate::api::quantity::{parse_duration, parse_positive_duration, show_duration};
use crate::api::refresh::MAX_REASON_CHARS;
use crate::api::strategy::StrategyChoice;
use crate::runtime::connect::Connection;

const EPILOGUE: &str = "\
Examples:
  kubectl refresh node ip-10-0-4-17 -A --dry-run
  kubectl refresh machine md-0-x7k2p-9fz4q --reason 'bad NIC' --wait
  kubectl refresh status -A

Exit codes:
  0 done   1 error   2 bad usage   4 --timeout ran out   130 Ctrl-C
  3 bad news: a refresh failed or is stuck, a cancel is late, or a fault";

const POOL_NAMES: &str = "\
NAME is a MachineDeployment, or else a KubeadmControlPlane, a stand-alone
MachineSet or a MachinePool. To say which: md/NAME, kcp/NAME, ms/NAME, mp/NAME.
-l selects only MachineDeployments.";

const NODE_NAMES: &str = "\
NAME is a Node's name, an IP address with or without a port, or a provider ID.
-l selects by the Nodes' own labels. It reads each Cluster's kubeconfig Secret,
and asks for nothing unless every workload cluster in scope answers.";

const REFRESH_NAMES: &str = "\
NAME is a MachineRefresh, its Machine or its Node, or else a pool.
To say that it is a pool: pool/NAME, md/NAME, kcp/NAME, ms/NAME, mp/NAME.
`status` and `cancel` also take campaign/NAME.";

/// Replaces Cluster API Machines without losing capacity: the new one is Ready before the old one goes.
#[derive(Parser)]
#[command(name = "kubectl-refresh", bin_name = "kubectl refresh", version, after_help = EPILOGUE)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub globals: Globals,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Options of every command")]
pub struct Globals {
    /// The namespace of the Cluster [default: the context's]
    #[arg(long, short, value_name = "NAME", global = true, value_parser = namespace)]
    pub namespace: Option<String>,

    /// Look in every namespace
    #[arg(long, short = 'A', global = true)]
    pub all_namespaces: bool,

    /// The format of the output
    #[arg(long, short, value_name = "FORMAT", global = true, ignore_case = true)]
    pub output: Option<Format>,

    #[command(flatten)]
    pub connection: Connection,

    /// The user to impersonate
    #[arg(long = "as", value_name = "USER", global = true)]
    pub user: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
    Wide,
    Name,
}

#[derive(Subcommand)]
pub enum Command {
    /// Refresh Machines
    #[command(aliases = ["machines", "ma"])]
    Machine(MachineArgs),
    /// Refresh the Machines behind Nodes
    #[command(aliases = ["nodes", "no"], after_help = NODE_NAMES)]
    Node(MachineArgs),
    /// Refresh every Machine that a pool has now
    #[command(alias = "pools", after_help = POOL_NAMES)]
    Pool(PoolArgs),
    /// Like `pool`, where a name with no kind is a MachineDeployment's
    #[command(name = "machinedeployment", alias = "md", hide = true)]
    MachineDeployment(PoolArgs),
    /// List the refreshes, or show one as a timeline
    #[command(after_help = REFRESH_NAMES)]
    Status(StatusOptions),
    /// Stop refreshes: the Machine stays, and its spare goes
    #[command(after_help = REFRESH_NAMES)]
    Cancel {
        #[command(flatten)]
        selection: Selection,
        #[command(flatten)]
        dry_run: DryRun,
        #[command(flatten)]
        waiting: Waiting,
    },
    /// Run failed or cancelled refreshes again
    #[command(after_help = REFRESH_NAMES)]
    Retry(RefreshArgs),
    /// Destroy the VMs of Machines that were refreshed with --keep
    Discard {
        /// Kept Machines, or their Nodes
        #[arg(value_name = "NAME", required = true)]
        names: Vec<String>,
        #[command(flatten)]
        dry_run: DryRun,
    },
    /// Refresh many Machines in stages
    #[command(subcommand, alias = "campaigns")]
    Campaign(campaign::Command),
    /// Short for `campaign pause`
    #[command(hide = true)]
    Pause(campaign::Named),
    /// Short for `campaign resume`
    #[command(hide = true)]
    Resume(campaign::Named),
    /// Short for `campaign approve`
    #[command(hide = true)]
    Approve(campaign::Approve),
    /// Check the installation, and look for anything stuck
    Doctor {
        /// The namespace of the controller's Lease [default: that of its Deployment]
        #[arg(long, value_name = "NAME", value_parser = namespace)]
        controller_namespace: Option<String>,
    },
    /// Print the script kubectl_complete-refresh, which kubectl looks for on PATH
    Completion,
}

impl Command {
    fn request(&self) -> Option<(&Request, Option<SignedDuration>)> {
        match self {
            Self::Machine(it) | Self::Node(it) => Some((&it.request, it.age.older_than)),
            Self::Pool(it) | Self::MachineDeployment(it) => Some((&it.request, it.age.older_than)),
            Self::Retry(it) => Some((&it.request, None)),
            _ => None,
        }
    }

    pub fn is_dry_run(&self) -> bool {
        match self {
            Self::Cancel { dry_run, .. } | Self::Discard { dry_run, .. } => dry_run.is_on(),
            Self::Campaign(campaign::Command::Create(it)) => it.request.is_dry_run(),
            _ => self.request().is_some_and(|(request, _)| request.is_dry_run()),
        }
    }

    /// The flags without which its refreshes would do more. `None` if it asks for no refresh.
    pub fn request_flags(&self) -> Option<Vec<String>> {
        let (request, age) = self.request()?;
        Some(request.flags().into_iter().chain(age.map(|age| flag("older-than", &show_duration(age)))).collect())
    }
}

#[derive(Args)]
#[command(mut_group("Selection", |group| group.required(false)))]
#[command(group(ArgGroup::new("which").args(["names", "selector", "older_than"]).multiple(true).required(true)))]
pub struct MachineArgs {
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub age: Age,
    #[command(flatten)]
    pub request: Request,
}

// The options of single Machines are parsed too, to be answered with the command that takes them.
#[derive(Args)]
#[command(mut_args(|it| if ["strategy", "cordon", "keep", "avoid"].contains(&it.get_id().as_str()) { it.hide(true) } else { it }))]
pub struct PoolArgs {
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub age: Age,
    #[command(flatten)]
    pub request: Request,
}

#[derive(Args)]
pub struct Age {
    /// Only the Machines that are older than this, such as 30d
    #[arg(long, value_name = "DURATION", value_parser = parse_positive_duration)]
    pub older_than: Option<SignedDuration>,
}

#[derive(Args)]
pub struct RefreshArgs {
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub request: Request,
}

/// The objects that a command acts on.
#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Selection {
    /// One or more names
    #[arg(value_name = "NAME")]
    pub names: Vec<String>,

    /// Select by label instead, as in -l key=value
    #[arg(long, short = 'l', value_name = "SELECTOR", value_parser = selector)]
    pub selector: Option<String>,
}

#[derive(Args)]
pub struct Request {
    /// Why, for the people who read the record later
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    pub reason: Option<String>,

    /// How to replace it. DeleteFirst gives up its capacity, for a full rack or quota [default: the policy's]
    #[arg(long, ignore_case = true)]
    pub strategy: Option<StrategyChoice>,

    /// Cordon its Node now, so that no new pod lands there while it waits
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(hide_possible_values = true)]
    pub cordon: Option<bool>,

    /// Drain it and free its place, but keep its VM until `discard`
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(hide_possible_values = true)]
    pub keep: Option<bool>,

    /// Discard a new Machine whose Node has these labels, as in --avoid host=esx-7
    #[arg(long, value_name = "SELECTOR", value_parser = super::selector::parse)]
    pub avoid: Option<LabelSelector>,

    #[command(flatten)]
    dry_run: DryRun,

    #[command(flatten)]
    pub waiting: Waiting,
}

impl Request {
    pub fn is_dry_run(&self) -> bool {
        self.dry_run.is_on()
    }

    /// The options that say how a Machine is replaced, as they would be typed.
    pub fn flags(&self) -> Vec<String> {
        let switch =
            |name, value: Option<bool>| value.map(|on| if on { format!("--{name}") } else { flag(name, "false") });
        let avoid = self.avoid.clone().and_then(|it| Selector::try_from(it).ok());
        let flags = [
            self.strategy.map(|it| flag("strategy", &format!("{it:?}"))),
            switch("cordon", self.cordon),
            switch("keep", self.keep),
            avoid.map(|it| flag("avoid", &it.to_string())),
        ];
        flags.into_iter().flatten().collect()
    }
}

#[derive(Args)]
pub struct DryRun {
    /// Say what would happen, and change nothing
    #[arg(long, value_name = "MODE", num_args = 0..=1, require_equals = true, default_missing_value = "client")]
    #[arg(value_parser = ["client", "server", "true", "none", "false"], hide_possible_values = true)]
    dry_run: Option<String>,
}

impl DryRun {
    /// kubectl's modes are accepted, since people type them from habit. `client` and `server` do the same.
    pub fn is_on(&self) -> bool {
        !matches!(self.dry_run.as_deref(), None | Some("none" | "false"))
    }
}

#[derive(Args)]
pub struct Waiting {
    /// Show the progress until the end; Ctrl-C only stops watching
    #[arg(long, short, alias = "watch", value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_value_t = false, default_missing_value = "true", action = clap::ArgAction::Set)]
    #[arg(hide_default_value = true, hide_possible_values = true)]
    pub wait: bool,

    /// Stop watching after this long, such as 30m [default: never]
    #[arg(long, value_name = "DURATION", requires = "wait", value_parser = timeout)]
    pub timeout: Option<Duration>,
}

#[derive(Args)]
pub struct StatusOptions {
    /// A MachineRefresh, its Machine or its Node, or a pool [default: all]
    #[arg(value_name = "NAME", conflicts_with = "selector")]
    pub names: Vec<String>,

    /// Select MachineRefreshes by label
    #[arg(long, short = 'l', value_name = "SELECTOR", value_parser = selector)]
    pub selector: Option<String>,

    /// On a terminal, list every refresh that has ended, and not only the latest
    #[arg(long)]
    pub all: bool,

    /// List only those that need someone, and exit with 3 if anything does
    #[arg(long, conflicts_with = "wait")]
    pub stuck: bool,

    #[command(flatten)]
    pub waiting: Waiting,
}

pub fn namespace(text: &str) -> Result<String> {
    let name = text.trim();
    let is_valid = name.len() <= 63 && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    ensure!(is_valid && !name.is_empty(), "a namespace has 1 to 63 lower-case letters, digits and '-'");
    Ok(name.to_owned())
}

/// An empty selector matches everything, and is most often a variable that was not set.
fn selector(text: &str) -> Result<String> {
    ensure!(!text.trim().is_empty(), "it is empty, and would select everything");
    Ok(text.trim().to_owned())
}

fn reason(text: &str) -> Result<String> {
    let length = text.trim().chars().count();
    ensure!(length <= MAX_REASON_CHARS, "it has {length} characters; use {MAX_REASON_CHARS} at most");
    Ok(text.trim().to_owned())
}

/// As in kubectl, 0 needs no unit, and means no limit.
fn timeout(text: &str) -> Result<Duration, String> {
    let duration = if text.trim() == "0" { Duration::ZERO } else { parse_duration(text)?.unsigned_abs() };
    Ok(if duration.is_zero() { Duration::MAX } else { duration })
}

/// `--name=value`, quoted so that a shell takes the value as it is.
pub fn flag(name: &str, value: &str) -> String {
    format!("--{name}={}", shell_word(value))
}

pub fn shell_word(value: &str) -> String {
    match value.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@=,".contains(c)) {
        true => value.to_owned(),
        false => format!("'{}'", value.replace('\'', r"'\''")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(line: &[&str]) -> Result<Request, clap::Error> {
        match Cli::try_parse_from(["kubectl-refresh", "machine"].iter().chain(line))?.command {
            Command::Machine(args) => Ok(args.request),
            _ => unreachable!(),
        }
    }

    #[test]
    fn kubectls_spellings_of_a_dry_run_never_write() {
        for flag in ["--dry-run", "--dry-run=client", "--dry-run=server", "--dry-run=true"] {
            assert!(request(&[flag, "m"]).unwrap().is_dry_run(), "{flag}");
        }
        assert!(!request(&["m", "--dry-run=none"]).unwrap().is_dry_run());
        assert!(request(&["m", "--dry-run=yes"]).is_err());
    }

    #[test]
    fn nothing_selects_everything_by_accident() {
        for line in [&[][..], &["-A"], &["-l", ""], &["-l", " "], &["m", "-l", "a=b"], &["m", "-n", ""]] {
            assert!(request(line).is_err(), "{line:?}");
        }
    }

    #[test]
    fn an_age_selects_by_itself_unless_it_is_none_at_all() {
        assert!(request(&["--older-than=30d"]).is_ok() && request(&["-l", "a=b", "--older-than", " 1w "]).is_ok());
        for age in ["0s", "0", "30", "", "-1d"] {
            assert!(request(&[&format!("--older-than={age}")]).is_err(), "{age:?}");
        }
    }

    #[test]
    fn a_format_that_the_manual_rules_out_is_refused_with_those_that_work() {
        for format in ["json", "yaml", "wide", "name"] {
            assert!(request(&["m", "-o", format]).is_ok(), "{format}");
        }
        for format in ["jsonpath={.status.phase}", "go-template=x", "custom-columns=A:.a"] {
            let error = request(&["m", "-o", format]).err().unwrap().to_string();
            assert!(error.contains("json, yaml, wide, name"), "{error}");
        }
    }

    #[test]
    fn a_strategy_is_read_in_any_letter_case() {
        for typed in ["DeleteFirst", "deletefirst", "DELETEFIRST", "delete-first"] {
            assert_eq!(request(&["m", "--strategy", typed]).unwrap().strategy, Some(StrategyChoice::DeleteFirst));
        }
        let error = request(&["m", "--strategy=delete"]).err().unwrap().to_string();
        assert!(error.contains("Auto, Surge, Detach, DeleteFirst"), "{error}");
    }

    #[test]
    fn a_timeout_needs_a_wait_and_a_unit() {
        assert!(request(&["m", "--timeout=5m"]).is_err());
        assert!(request(&["m", "--wait", "--timeout=300"]).is_err());
        assert_eq!(request(&["m", "-w", "--timeout=0"]).unwrap().waiting.timeout, Some(Duration::MAX));
    }
}
