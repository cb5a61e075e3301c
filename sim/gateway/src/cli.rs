//! What the gateway adds to the command line.

use std::{fmt::Write, fs, os::unix::fs::PermissionsExt, path::PathBuf, process::ExitCode};

use clap::builder::{PathBufValueParser, TypedValueParser};
use pinfall_core::cli::{self, Effort, Flags, Outcome, Program, Selection, output::print};
use pinfall_core::engine::EngineKind;

use crate::{Gateway, real, world::Options};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Measures how rarely each window is reached, and prints weights for generated chaos
    Weights {
        #[command(flatten)]
        selection: Selection,
        #[command(flatten)]
        effort: Effort,
    },
    #[command(name = real::SUBCOMMAND, hide = true, subcommand)]
    RealProcess(real::Role),
}

impl Program for Gateway {
    const ABOUT: &str = "Runs a Telegram agent gateway in deterministic simulation, and judges every run.\n\nWith no command, runs the built-in scenarios.";

    type Flags = cli::NoFlags;
    type RunFlags = RunFlags;
    type GuardFlags = GuardFlags;
    type Commands = Command;

    fn command(command: Command) -> ExitCode {
        match command {
            Command::Weights { selection, effort } => cli::exit_code(weights(selection, effort)),
            Command::RealProcess(role) => role.play(),
        }
    }
}

#[derive(clap::Args, Default)]
pub struct RunFlags {
    /// With `--engine real`: runs this `pinfall-gateway` where a scenario names no window
    #[arg(long, value_name = "PATH", value_parser = PathBufValueParser::new().try_map(program))]
    gateway: Option<PathBuf>,
}

impl Flags<Gateway> for RunFlags {
    fn apply(self, options: &mut Options) -> Result<(), String> {
        if self.gateway.is_some() && options.engine != EngineKind::Real {
            return Err("--gateway needs --engine real".into());
        }
        options.own.gateway = self.gateway;
        Ok(())
    }
}

fn program(path: PathBuf) -> std::io::Result<PathBuf> {
    let metadata = fs::metadata(&path)?;
    if !metadata.is_file() || metadata.permissions().mode() & 0o111 == 0 {
        return Err(std::io::Error::other("it is not an executable file"));
    }
    std::path::absolute(path)
}

#[derive(clap::Args, Default)]
pub struct GuardFlags {
    /// Counts only what people could see: leaves the stores unjudged
    #[arg(long, conflicts_with = "strict")]
    people: bool,
}

impl Flags<Gateway> for GuardFlags {
    fn apply(self, options: &mut Options) -> Result<(), String> {
        options.own.only_people = self.people;
        Ok(())
    }
}

fn weights(selection: Selection, effort: Effort) -> Outcome {
    let report = cli::campaign::<Gateway>(selection, effort)?.run();
    let mut table = String::from(
        "# How strongly generated chaos is drawn to each window. Written by `pinfall weights`.\n",
    );
    for (window, visits) in &report.coverage().windows {
        // The square root keeps common windows in play: they are common in production too.
        let per_run = visits.reached as f64 / report.runs().max(1) as f64;
        let _ = writeln!(
            table,
            "\"{window}\" = {:.0}",
            (60.0 / per_run.sqrt()).clamp(10.0, 60.0)
        );
    }
    print(table)?;
    eprint!("{report}");
    Ok(report.verdict())
}
