//! The `pinfall-gateway` program: sets up a node, runs it, and operates it.
#![expect(
    clippy::disallowed_methods,
    reason = "the outer shell is never simulated"
)]

mod cli;

use std::process::ExitCode;

use clap::Parser;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let command = cli::Cli::parse().execute();
    // Dropping the set ends the node's tasks, and kills any agent that is still running.
    let result = tokio::task::LocalSet::new().run_until(command).await;
    result.map_or_else(cli::Error::report, |()| ExitCode::SUCCESS)
}
