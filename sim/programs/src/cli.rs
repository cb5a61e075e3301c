//! The commands `crash` and `telegram`, and the general ones when they are about a bot.

use std::{
    ffi::OsString,
    net::{Ipv4Addr, SocketAddr},
    num::NonZeroU16,
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use clap::{Args, FromArgMatches, Subcommand};
use pinfall_core::{cli::exit_code, explore::parse_seed};

use crate::{bot, crash, serve};

/// The one that Telegram's own server uses.
pub const DEFAULT_ADDRESS: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 8081);
const FOR_BOTS: &str =
    "For your own Telegram bot, end the command with `-- COMMAND...`. Add --bot to see its flags.";

#[derive(Subcommand)]
enum Command {
    /// Checks what a kill or a power loss could leave of any program's files
    Crash(Crash),
    /// Serves the Bot API model to any bot, and can put that bot through a scenario
    Telegram(Telegram),
}

#[derive(Args)]
pub struct Crash {
    /// A shell command that exits 0 if the folder that it runs in is sound. Its input is what the program had printed
    #[arg(long, value_name = "SHELL COMMAND")]
    pub check: String,
    /// What the working folder starts as a copy of [default: nothing]
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// Decides the program's randomness, and one more power loss at each point
    #[arg(long, value_name = "S", default_value_t = 0, value_parser = parse_seed)]
    pub seed: u64,
    /// How many of each file's latest unsynced changes a power loss takes one at a time
    #[arg(long, value_name = "N", default_value_t = 3)]
    pub depth: u16,
    /// Stops a check after this much real time, and a program that neither prints nor changes a file for this long
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = humantime::parse_duration)]
    pub hang_after: Duration,
    /// Starts no check after this much real time, such as `10m`
    #[arg(long = "for", value_name = "TIME", value_parser = humantime::parse_duration)]
    pub budget: Option<Duration>,
    /// Runs this many checks at a time [default: one for each core]
    #[arg(long, value_name = "N")]
    pub jobs: Option<NonZeroU16>,
    /// Where a failing folder of each kind is saved
    #[arg(long, value_name = "FOLDER", default_value = "pinfall-failures")]
    pub out: PathBuf,
    /// Writes the report as JSON; `-` is standard output
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Writes the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// The program, which must end by itself
    #[arg(last = true, required = true)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
#[command(mut_group("BotFlags", |flags| flags.requires("scenario")))]
pub struct Telegram {
    /// A scenario file to put the bot through [default: only serve, until Ctrl-C]
    #[arg(requires = "command")]
    pub scenario: Option<PathBuf>,
    /// Where to serve. With a scenario, that is inside the bot's own network
    #[arg(long, value_name = "ADDR", default_value_t = DEFAULT_ADDRESS)]
    pub listen: SocketAddr,
    /// Draws the scenario's ranges and Telegram's ids [default: the scenario's `seed`, or else 0]
    #[arg(long, value_name = "S", value_parser = parse_seed)]
    pub seed: Option<u64>,
    /// Fails a bot that goes this long without waiting for anything [default: 1m]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration, requires = "scenario")]
    pub hang_after: Option<Duration>,
    /// Writes the report as JSON; `-` is standard output
    #[arg(long, value_name = "FILE", requires = "scenario")]
    pub json: Option<PathBuf>,
    /// Writes the report as JUnit XML
    #[arg(long, value_name = "FILE", requires = "scenario")]
    pub junit: Option<PathBuf>,
    #[command(flatten)]
    pub bot: BotFlags,
}

#[derive(Args, Clone, Debug, Default)]
pub struct BotFlags {
    /// What the bot's working folder starts as a copy of [default: the current folder]
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// A shell command that judges the bot's files at the end of each run, and exits 0 if they are sound
    #[arg(long, value_name = "SHELL COMMAND")]
    pub check: Option<String>,
    /// How long the chat must be quiet, once faults have ended, for a run to be over [default: 1m]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub settle: Option<Duration>,
    /// The longest wait for the bot's first poll, and after that quiet for an answer [default: 5m]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub patience: Option<Duration>,
    /// The bot, which is given TELEGRAM_API_URL and TELEGRAM_BOT_TOKEN in its environment
    #[arg(last = true)]
    pub command: Vec<OsString>,
}

/// Adds these commands to the help of a program that [`main`] is part of.
pub fn describe(mut program: clap::Command) -> clap::Command {
    for name in ["run", "replay", "sweep", "shrink", "explore"] {
        program = program.mut_subcommand(name, |command| command.after_help(FOR_BOTS));
    }
    for name in ["check", "new", "schema", "list", "merge"] {
        program = program.mut_subcommand(name, |command| {
            command.after_help("For the scenarios of your own Telegram bot, add --bot.")
        });
    }
    Command::augment_subcommands(program)
}

/// Runs the command that `arguments` give, unless it is about no program or bot.
pub fn main(arguments: &[OsString]) -> Option<ExitCode> {
    if Command::has_subcommand(arguments.get(1)?.to_str()?) {
        let matches =
            Command::augment_subcommands(clap::Command::new("pinfall")).get_matches_from(arguments);
        return Some(exit_code(
            match Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()) {
                Command::Crash(flags) => crash::crash(flags),
                Command::Telegram(flags) if flags.scenario.is_some() => bot::trial(flags),
                Command::Telegram(flags) => serve::serve(flags.listen, flags.seed.unwrap_or(0)),
            },
        ));
    }
    let (own, rest) = arguments.split_at(
        arguments
            .iter()
            .position(|word| word == "--")
            .unwrap_or(arguments.len()),
    );
    let general = Vec::from_iter(
        own.iter()
            .filter(|word| *word != "--bot")
            .chain(rest)
            .cloned(),
    );
    // `--` can also come before scenario files whose names look like flags.
    let is_for_a_bot = general.len() < arguments.len()
        || rest.len() > 1
            && !rest[1..]
                .iter()
                .all(|word| word.as_encoded_bytes().ends_with(b".toml"));
    is_for_a_bot.then(|| bot::main(general))
}
