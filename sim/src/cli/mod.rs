//! The `pinfall` command line.

mod args;
mod authoring;
mod exploring;
mod gate;
mod interrupt;
mod list;
mod output;
mod real;
mod rig;
mod running;
mod selection;
mod shards;
mod telegram;

use std::{io, path::Path, process::ExitCode};

use clap::Parser;

use self::args::{Cli, Command};
use crate::{report::Verdict, scenario::ScenarioError};

type Outcome = Result<Verdict, Error>;

/// Why a command could not do its work.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Scenario(#[from] ScenarioError),
    #[error("cannot {task}: {cause}")]
    Io { task: String, cause: io::Error },
    #[error("{0}")]
    Usage(String),
}

impl Error {
    fn doing(task: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io {
            task: task.into(),
            cause,
        }
    }

    fn writing(path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> Self {
        Self::doing(format!("write {}", path.as_ref().display()))
    }
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let command = Cli::parse()
        .command
        .unwrap_or_else(|| Command::Run(args::Run::default()));
    let outcome = match command {
        Command::Run(args) => running::run(args),
        Command::Replay(args) => running::replay(args),
        Command::Telegram(args) => telegram::run(args),
        Command::Sweep(args) => exploring::sweep(args),
        Command::Shrink(args) => exploring::shrink(args),
        Command::Guards(args) => exploring::guards(args),
        Command::Gate(args) => gate::gate(args),
        Command::Merge(args) => shards::merge(args),
        Command::List { what } => list::list(what),
        Command::Check { paths } => authoring::check(&paths),
        Command::New { name } => authoring::new(name),
        Command::Schema => authoring::schema(),
        Command::Weights(args) => exploring::weights(args),
        Command::RealProcess(role) => return role.play(),
    };
    ExitCode::from(match outcome {
        Ok(Verdict::Pass) => 0,
        Ok(Verdict::Violated) => 1,
        Ok(Verdict::Inconclusive) => 3,
        Err(error) => {
            eprintln!("error: {error}");
            2
        }
    })
}
