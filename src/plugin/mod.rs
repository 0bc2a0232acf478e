//! `kubectl refresh`. It asks in the ways that any user can, and reads what the controller reports.
//!
//! A command takes a [`survey`] of the objects, finds those that were [`names`]d, and then either
//! writes its request or has the controller's planner rehearse it ([`dry_run`]).

mod args;
mod ask;
mod cancel;
mod complete;
mod doctor;
mod dry_run;
mod names;
mod pool;
mod screen;
mod session;
mod standing;
mod status;
mod survey;
mod table;
mod timeline;
mod wait;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use self::args::{Cli, Command};
use self::names::Noun;
use self::session::Session;

/// The exit codes, beside 1 for an error and 2 for bad usage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Done = 0,
    /// The command ran, and the news is bad.
    Unmet = 3,
    TimedOut = 4,
    Interrupted = 130,
}

/// The command line, for the reference page.
pub fn command() -> clap::Command {
    <Cli as clap::CommandFactory>::command()
}

pub fn main() -> ExitCode {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.map_err(Into::into).and_then(|runtime| match complete::words_to_complete() {
        Some(words) => Ok(runtime.block_on(complete::answer(&words))),
        None => runtime.block_on(run(Cli::parse())),
    });
    match result {
        Ok(exit) => ExitCode::from(exit as u8),
        Err(error) => {
            screen::complain("error", &format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

async fn run(Cli { globals, command }: Cli) -> Result<Exit> {
    let session = Session::open(&globals);
    match command {
        Command::Machine { which, request } => ask::machines(&session.await?, Noun::Machine, &which, &request).await,
        Command::Node { names, request } => ask::machines(&session.await?, Noun::Node, &names.into(), &request).await,
        Command::Pool { which, request } => pool::run(&session.await?, &which, &request).await,
        Command::Status(options) => status::run(&session.await?, &options).await,
        Command::Cancel { which, waiting } => cancel::run(&session.await?, &which, &waiting).await,
        Command::Retry { which, request } => ask::again(&session.await?, &which, &request).await,
        Command::Doctor(options) => doctor::run(&session.await?, &globals, &options).await,
        Command::Completion => Ok(complete::print_script()),
    }
}
