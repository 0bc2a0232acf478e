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
    Crds {
        /// Write one file for each into this directory instead
        #[arg(long, value_name = "DIR")]
        output_dir: Option<std::path::PathBuf>,
    },
    /// Produce the files that hack/generate keeps current
    #[command(subcommand, hide = true)]
    Generate(generate::Target),
}

// One thread is enough, and saves memory: the allocator keeps an arena for each thread.
#[tokio::main(flavor = "current_thread")]
pub async fn main() -> ExitCode {
    let Cli { connection, command } = Cli::parse();
    let result = match command {
        Command::Run(options) => run::run(&connection, *options).await,
        Command::Release(options) => release::run(&connection, options).await,
        Command::Crds { output_dir } => crds::run(output_dir.as_deref()),
        Command::Generate(target) => generate::run(&target),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
