//! The `pinfall` command line.

mod args;
mod commands;
mod list;
mod output;

use std::{io, path::PathBuf, process::ExitCode};

use clap::Parser;

use self::args::{Cli, Command};
use crate::{report::Verdict, scenario::ScenarioError};

/// Why a command could not do its work.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Scenario(#[from] ScenarioError),
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("{0}")]
    Usage(String),
}

impl Error {
    fn writing(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Write {
            path: path.into(),
            cause,
        }
    }
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let command = Cli::parse()
        .command
        .unwrap_or_else(|| Command::Run(args::Run::default()));
    let outcome = match command {
        Command::Run(args) => commands::run(args),
        Command::Replay(args) => commands::replay(args),
        Command::Sweep(args) => commands::sweep(args),
        Command::Shrink(args) => commands::shrink(args),
        Command::Guards(args) => commands::guards(args),
        Command::List { what } => list::list(what),
        Command::Check { paths } => commands::check(&paths),
        Command::Weights(args) => commands::weights(args),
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
