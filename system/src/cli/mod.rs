//! The command line, and how its failures become exit codes.

mod action;
mod client;
mod perform;
mod print;
mod setup;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use pinfall_gateway::env::real::{back_up, fill_random, serve, start_logging};
use pinfall_gateway::ids::Address;
use pinfall_gateway::settings::Settings;

/// A crash-safe Telegram gateway for AI agents.
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    /// The node's configuration file
    #[arg(short, long, global = true, value_name = "FILE")]
    #[arg(env = "PINFALL_GATEWAY_CONFIG", default_value = "gateway.toml")]
    config: PathBuf,
    /// Ask the node at this address instead of the configured one
    #[arg(long, global = true, value_name = "HOST:PORT")]
    address: Option<Address>,
    /// Print the node's answer as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    /// Verify a bot token, find its forum, then write a configuration file and its keys
    Setup(setup::Setup),
    /// Read the configuration and print what it means
    Check,
    /// Run the node until SIGTERM or Ctrl-C
    Run,
    /// Copy the stores of every node, as they stand at one instant, without stopping any
    Backup {
        /// A new or empty directory
        dir: PathBuf,
    },
    #[command(flatten)]
    Operate(action::Action),
}

impl Cli {
    pub async fn execute(self) -> Result<(), Error> {
        let load = || Settings::load(&self.config).map_err(Error::Input);
        match self.task {
            Task::Setup(setup) => setup.execute(&self.config).await,
            Task::Check => print::emit(&print::settings(&load()?)),
            Task::Run => {
                let Settings { config, host } = load()?;
                start_logging().map_err(Error::Input)?;
                serve(config, || host.open()).await.map_err(Error::failed)
            }
            Task::Backup { ref dir } => {
                let nodes = back_up(&load()?.host.authority, dir).map_err(Error::failed)?;
                let dir = dir.display();
                print::emit(&format!(
                    "Wrote {dir}: the authority, and {nodes} node(s).\n"
                ))
            }
            Task::Operate(action) => {
                let check = matches!(action, action::Action::Status { check: true });
                let client = client::Client::new(load()?, self.address)?;
                let response = action.perform(&client).await?;
                print::emit(&match self.json {
                    true => print::json(&response),
                    false => print::text(&response),
                })?;
                print::shortfall(&response, check).map_or(Ok(()), |cause| Err(Error::Failed(cause)))
            }
        }
    }
}

pub enum Error {
    /// Bad arguments or files.
    Input(String),
    /// The command was understood, but did not succeed.
    Failed(String),
}

impl Error {
    fn failed(cause: impl ToString) -> Self {
        Self::Failed(cause.to_string())
    }

    pub fn report(self) -> ExitCode {
        let (code, cause) = match self {
            Self::Failed(cause) => (1, cause),
            Self::Input(cause) => (2, cause),
        };
        eprintln!("error: {}", print::inert(&cause));
        ExitCode::from(code)
    }
}

/// 128 random bits, for a key or an id.
fn random_hex() -> String {
    let mut bytes = [0; 16];
    fill_random(&mut bytes);
    hex::encode(bytes)
}
