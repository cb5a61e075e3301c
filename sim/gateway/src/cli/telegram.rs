//! `pinfall telegram`: the Bot API model for any bot, alone or with a scenario.

use std::{
    ffi::OsString,
    io,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use pinfall_core::{
    Verdict,
    cli::{
        Error, Outcome,
        output::{check_writable, is_stdout, print, save, write},
    },
    explore::parse_seed,
};

use crate::{
    bot::{self, Trial},
    scenario::Scenario,
};

/// The one that Telegram's own server uses.
const DEFAULT_PORT: u16 = 8081;

#[derive(clap::Args)]
pub struct Telegram {
    /// A scenario file to put the bot through [default: only serve, until Ctrl-C]
    #[arg(requires = "command")]
    scenario: Option<PathBuf>,
    /// Where to serve [default: 127.0.0.1:8081, or any free port with a scenario]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// Draws the scenario's ranges and Telegram's ids [default: the scenario's `seed`, or else 0]
    #[arg(long, value_name = "S", value_parser = parse_seed)]
    seed: Option<u64>,
    /// How long the bot must be idle, once faults have ended, to count as finished
    #[arg(long, value_name = "TIME", default_value = "5s", requires = "scenario")]
    #[arg(value_parser = humantime::parse_duration)]
    settle: Duration,
    /// The longest wait for the bot's first poll, and for it to finish
    #[arg(
        long,
        value_name = "TIME",
        default_value = "90s",
        requires = "scenario"
    )]
    #[arg(value_parser = humantime::parse_duration)]
    patience: Duration,
    /// Writes the report as JSON; `-` is standard output
    #[arg(long, value_name = "FILE", requires = "scenario")]
    json: Option<PathBuf>,
    /// The bot, which is given TELEGRAM_API_URL and TELEGRAM_BOT_TOKEN in its environment
    #[arg(last = true, requires = "scenario")]
    command: Vec<OsString>,
}

impl From<bot::Error> for Error {
    fn from(error: bot::Error) -> Self {
        Self::Usage(error.to_string())
    }
}

pub(super) fn run(mut args: Telegram) -> Outcome {
    let json_has_stdout = args.json.as_deref().is_some_and(is_stdout);
    let say = move |text: String| match json_has_stdout {
        true => write(io::stderr().lock(), text),
        false => print(text),
    };
    // A line that cannot be shown must not stop the bot's run.
    let show = Box::new(move |line: &str| drop(say(format!("{line}\n"))));
    let address = |port| args.listen.unwrap_or((Ipv4Addr::LOCALHOST, port).into());
    let Some(path) = args.scenario else {
        bot::serve(address(DEFAULT_PORT), args.seed.unwrap_or(0), show)?;
        return Ok(Verdict::Pass);
    };
    let scenario = Scenario::load(path)?;
    let json_file = args.json.filter(|_| !json_has_stdout);
    if let Some(file) = &json_file {
        check_writable(file)?;
    }
    let trial = Trial {
        seed: args.seed.or(scenario.seed()).unwrap_or(0),
        scenario,
        address: address(0),
        program: args.command.remove(0),
        arguments: args.command,
        settle: args.settle,
        patience: args.patience,
    };
    let report = trial.run(show)?;
    say(report.to_string())?;
    let json = format!("{:#}\n", serde_json::json!(report));
    match json_file {
        Some(file) => save(&file, &json)?,
        None if json_has_stdout => print(json)?,
        None => {}
    }
    Ok(report.verdict)
}
