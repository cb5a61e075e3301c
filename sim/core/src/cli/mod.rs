//! The command line, for any system.

mod args;
mod authoring;
mod exploring;
mod gate;
pub mod interrupt;
mod list;
pub mod output;
mod program;
mod runner;
mod running;
mod selection;
mod shards;

use std::{ffi::OsString, io, path::Path, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser};

use self::args::{Cli, Command};
pub use self::{
    args::{Effort, Selection},
    program::{Flags, NoCommands, NoFlags, Program},
    running::campaign,
};
use crate::{report::Verdict, scenario::ScenarioError};

/// What came of a command.
pub type Outcome = Result<Verdict, Error>;

/// Why a command could not do its work.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Scenario(#[from] ScenarioError),
    #[error("cannot {task}: {cause}")]
    Io { task: String, cause: io::Error },
    #[error("{0}")]
    Usage(String),
}

impl Error {
    pub fn doing(task: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io {
            task: task.into(),
            cause,
        }
    }

    pub fn writing(path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> Self {
        Self::doing(format!("write {}", path.as_ref().display()))
    }
}

/// Runs the command that the process was started with.
pub fn main<S: Program>() -> ExitCode {
    main_with::<S>(std::env::args_os().collect(), |command| command)
}

/// As [`main`], for a program that has other commands too, which `describe` adds to its help.
pub fn main_with<S: Program>(
    arguments: Vec<OsString>,
    describe: fn(clap::Command) -> clap::Command,
) -> ExitCode {
    let run = || {
        Cli::parse_from(["pinfall", "run"])
            .command
            .expect("it was given")
    };
    let matches = describe(Cli::<S>::command()).get_matches_from(arguments);
    let cli = Cli::<S>::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let command = cli.command.unwrap_or_else(run);
    let outcome = match command {
        Command::Run(args) => running::run(args),
        Command::Replay(args) => running::replay(args),

        Command::Sweep(args) => exploring::sweep(args),
        Command::Explore(args) => exploring::explore(args),
        Command::Shrink(args) => exploring::shrink(args),
        Command::Guards(args) => exploring::guards(args),
        Command::Gate(args) => gate::gate(args),
        Command::Merge(args) => shards::merge::<S>(args),
        Command::List { what } => list::list::<S>(what),
        Command::Check { paths } => authoring::check::<S>(&paths),
        Command::New { name } => authoring::new::<S>(name),
        Command::Schema => authoring::schema::<S>(),
        Command::Own(command) => return S::command(command),
    };
    exit_code(outcome)
}

/// Also prints an error.
pub fn exit_code(outcome: Outcome) -> ExitCode {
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
