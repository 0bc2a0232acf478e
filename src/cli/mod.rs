//! The `machine-refresh` command.

mod crds;
mod flags;
mod generate;
mod release;
mod run;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::runtime::connect::Connection;

/// Replaces a Cluster API Machine without losing capacity: the new one is Ready before the old one goes.
#[derive(Parser)]
#[command(name = "machine-refresh", version)]
struct Cli {
    #[command(flatten)]
    connection: Connection,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the controller
    Run(Box<run::Options>),
    /// Bring every refresh to a safe end and remove our marks, to uninstall or in an emergency
    Release(release::Options),
    /// Print the CustomResourceDefinitions
    Crds(crds::Options),
    /// Produce the files that hack/generate keeps current
    #[command(subcommand, hide = true)]
    Generate(generate::Target),
}

pub fn main() -> ExitCode {
    let Cli { connection, command } = Cli::parse();
    // One thread is enough, and saves memory: the allocator keeps an arena for each thread.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.map_err(Into::into).and_then(|runtime| match command {
        Command::Run(options) => runtime.block_on(run::run(&connection, *options)),
        Command::Release(options) => runtime.block_on(release::run(&connection, options)),
        Command::Crds(options) => crds::run(&options),
        Command::Generate(target) => generate::run(&target),
    });
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
