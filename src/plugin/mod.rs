//! `kubectl refresh`. It asks in the ways that any user can, and reads what the controller reports.
//!
//! A command lists the objects into a [`cache`], looks up the [`names`] that were typed, and then either
//! writes its request or asks the controller's planner what would happen ([`dry_run`]).

mod args;
mod ask;
mod cache;
mod campaign;
mod cancel;
mod complete;
mod doctor;
mod dry_run;
mod hints;
mod install;
mod kept;
mod machine_request;
mod names;
mod pool;
mod pool_names;
mod pool_request;
mod refresh_status;
mod refusals;
mod screen;
mod selector;
mod session;
mod status;
mod stuck;
mod table;
mod timeline;
mod unclear_times;
mod wait;

#[cfg(test)]
mod tests;

use std::process::ExitCode;

use anyhow::{Result, anyhow, ensure};
use clap::Parser;

pub use self::args::Cli;
use self::args::campaign::Command as Verb;
use self::args::{Command, Globals};
use self::hints::Hints;
use self::names::Noun;
use self::session::Session;
use crate::api::pool::PoolKind;

/// The exit codes, beside 1 for an error and 2 for bad usage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Done = 0,
    /// A refresh failed or is stuck, a cancel came too late, or `doctor` found a fault.
    BadNews = 3,
    TimedOut = 4,
    Interrupted = 130,
}

#[tokio::main(flavor = "current_thread")]
pub async fn main() -> ExitCode {
    let result = match complete::words_to_complete() {
        Some(words) => Ok(complete::answer(&words).await),
        None => run(Cli::parse()).await,
    };
    match result {
        Ok(exit) => ExitCode::from(exit as u8),
        Err(error) => {
            screen::print_notice("error", &format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

async fn run(Cli { globals, command }: Cli) -> Result<Exit> {
    let hints = Hints::new(&globals, "").for_command(&command);
    // An error's command has its namespace already, if it needs one.
    dispatch(&globals, &command).await.map_err(|error| anyhow!(hints.within(&format!("{error:#}"), None)))
}

async fn dispatch(globals: &Globals, command: &Command) -> Result<Exit> {
    let session = async {
        let mut session = Session::open(globals).await?;
        session.screen.hints = session.screen.hints.for_command(command);
        anyhow::Ok(session)
    };
    match command {
        Command::Machine(args) => ask::machines(session.await?, Noun::Machine, args).await,
        Command::Node(args) => ask::machines(session.await?, Noun::Node, args).await,
        Command::Pool(args) => pool::run(session.await?, None, args).await,
        Command::MachineDeployment(args) => pool::run(session.await?, Some(PoolKind::MachineDeployment), args).await,
        Command::Campaign(Verb::Create(args)) => campaign::create(session.await?, args).await,
        Command::Campaign(Verb::Pause(named)) | Command::Pause(named) => {
            campaign::set_paused(session.await?, named, true).await
        }
        Command::Campaign(Verb::Resume(named)) | Command::Resume(named) => {
            campaign::set_paused(session.await?, named, false).await
        }
        Command::Campaign(Verb::Approve(args)) | Command::Approve(args) => {
            campaign::approve(session.await?, args).await
        }
        Command::Campaign(Verb::Status { named, all }) => {
            campaign::status(session.await?, &named.name, &named.waiting, *all).await
        }
        Command::Campaign(Verb::Cancel(named)) => campaign::cancel(session.await?, &named.name, &named.waiting).await,
        Command::Status(options) if campaign::is_meant(&options.names) => {
            ensure!(!options.stuck, "--stuck takes no campaign. With no name it tells of each campaign that is stuck.");
            campaign::status(session.await?, campaign::only(&options.names)?, &options.waiting, options.all).await
        }
        Command::Cancel { selection, dry_run, waiting } if campaign::is_meant(&selection.names) => {
            ensure!(!dry_run.is_on(), "the cancel of a campaign has no dry run. `status` shows what it has yet to do.");
            campaign::cancel(session.await?, campaign::only(&selection.names)?, waiting).await
        }
        Command::Status(options) => status::run(session.await?, options).await,
        Command::Cancel { selection, dry_run, waiting } => {
            cancel::run(session.await?, selection, dry_run.is_on(), waiting).await
        }
        Command::Discard { names, dry_run } => kept::discard(session.await?, names.clone(), dry_run.is_on()).await,
        Command::Retry(args) => ask::retry(session.await?, &args.selection, &args.request).await,
        Command::Doctor { controller_namespace } => {
            doctor::run(session.await?, globals, controller_namespace.clone()).await
        }
        Command::Completion => Ok(complete::print_script()),
    }
}
