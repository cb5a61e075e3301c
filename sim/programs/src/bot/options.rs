//! Which bot a command is about, and how it is run.

use std::{
    ffi::OsStr,
    net::SocketAddr,
    path::Path,
    process::ExitCode,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use pinfall_core::{
    cli::{Flags, NoCommands, NoFlags, Program},
    ledger::General,
    world::{self, Hosted, Run},
};
use pinfall_telegram::{self as telegram, Method, TOKEN, Witness};

use super::{Bot, Scenario};
use crate::{
    cli::{BotFlags, DEFAULT_ADDRESS},
    folder::Snapshot,
    launch::Launch,
    serve::URL_VARIABLE,
};

const SETTLE: Duration = Duration::from_secs(60);
const PATIENCE: Duration = Duration::from_secs(5 * 60);

#[derive(Clone, Debug)]
pub struct Options {
    flags: BotFlags,
    pub launch: Arc<Launch>,
    /// Where the model is, inside the sandbox.
    pub address: SocketAddr,
    pub interrupted: Arc<AtomicBool>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            flags: BotFlags::default(),
            launch: Arc::default(),
            address: DEFAULT_ADDRESS,
            interrupted: Arc::default(),
        }
    }
}

impl Options {
    pub fn new(flags: BotFlags) -> Result<Self, String> {
        if flags.command.is_empty() {
            return Err("this needs the bot, after `--`".into());
        }
        let (data, help) = match &flags.data {
            Some(data) => (&**data, ""),
            None => (
                Path::new("."),
                ". The bot runs in a copy of it, unless --data names another",
            ),
        };
        let copy = std::path::absolute(data).and_then(|data| Snapshot::read(&data, is_copied));
        let work = copy
            .map_err(|cause| format!("cannot copy the folder {}: {cause}{help}", data.display()))?;
        Ok(Self {
            launch: Launch::new(work, &flags.command, flags.check.as_deref()).into(),
            flags,
            ..Self::default()
        })
    }

    pub fn settle(&self) -> Duration {
        self.flags.settle.unwrap_or(SETTLE)
    }

    pub fn patience(&self) -> Duration {
        self.flags.patience.unwrap_or(PATIENCE)
    }

    pub fn to_flags(&self) -> String {
        let BotFlags {
            data,
            check,
            settle,
            patience,
            command,
        } = &self.flags;
        let time =
            |time: &Option<Duration>| time.map(|it| humantime::format_duration(it).to_string());
        let flags = [
            ("data", data.as_ref().map(|it| it.display().to_string())),
            ("check", check.clone()),
            ("settle", time(settle)),
            ("patience", time(patience)),
        ];
        let flags = flags
            .into_iter()
            .filter_map(|(name, value)| Some(format!(" --{name}={}", quoted(&value?))));
        flags
            .chain([" --".into()])
            .chain(
                command
                    .iter()
                    .map(|word| format!(" {}", quoted(&word.to_string_lossy()))),
            )
            .collect()
    }
}

/// As one word of a shell command. The model's token does as well as the bot's own.
fn quoted(word: &str) -> String {
    let in_token =
        |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-' | ':');
    let is_token = |run: &&str| {
        run.rsplit_once(':').is_some_and(|(id, secret)| {
            id.ends_with(|it: char| it.is_ascii_digit()) && secret.len() >= 30
        })
    };
    let tokens = word
        .split(|letter| !in_token(letter))
        .filter(is_token)
        .map(|run| run.trim_start_matches(|it: char| !it.is_ascii_digit()));
    let word = tokens.fold(word.to_owned(), |word, token| word.replace(token, TOKEN));
    shlex::try_quote(&word).map_or("''".into(), String::from)
}

/// Tools fill the other folders, which are large, and which a bot only reads.
fn is_copied(folder: &Path) -> bool {
    let is_named = |name: &OsStr| {
        [".git", "node_modules", "__pycache__", "pinfall-failures"]
            .iter()
            .any(|it| name == *it)
    };
    !(folder.file_name().is_some_and(is_named)
        || ["pyvenv.cfg", "CACHEDIR.TAG", "conda-meta"]
            .iter()
            .any(|mark| folder.join(mark).exists()))
}

/// Why a run says nothing about the bot, if it never got as far as a poll by itself.
pub fn never_polled(run: &Run<Bot>) -> Option<String> {
    let is_poll = |event: &telegram::Event| matches!(event, telegram::Event::CallStarted(call) if call.method == Method::GetUpdates);
    if run
        .ledger
        .entries()
        .iter()
        .filter_map(|entry| entry.event.telegram())
        .any(is_poll)
    {
        return None;
    }
    let ended = run.ledger.general().find_map(|(_, event)| match event {
        General::Exited { error, .. } => error,
        _ => None,
    });
    let doubts = String::from_iter(
        run.judgement
            .doubts
            .iter()
            .filter(|it| it.contains("model lacks"))
            .map(|doubt| format!(": {doubt}")),
    );
    Some(match ended {
        Some(error) => format!("the bot never polled{doubts}. It ended: {error}"),
        None => format!(
            "the bot never polled within {}{doubts}. It must call api.telegram.org, or the server that ${URL_VARIABLE} names",
            humantime::format_duration(Duration::from_secs(run.simulated.as_secs()))
        ),
    })
}

impl Flags<Bot> for BotFlags {
    /// Starts the bot once, so that one which cannot run is bad input, and not a thousand failures.
    fn apply(self, options: &mut world::Options<Bot>) -> Result<(), String> {
        let trial = BotFlags {
            check: None,
            settle: Some(Duration::ZERO),
            ..self.clone()
        };
        options.own = Options::new(self)?;
        let launch = Arc::new(options.own.launch.without_check());
        let trial = world::Options {
            own: Options {
                flags: trial,
                launch,
                ..Options::default()
            },
            ..options.clone()
        };
        let nothing = Scenario::parse("", "duration = '1s'\ncluster = { nodes = ['bot'] }")
            .expect("it is fixed");
        never_polled(&Bot::run(&nothing.plan(0), 0, &trial)).map_or(Ok(()), Err)
    }
}

impl Program for Bot {
    const ABOUT: &str = "Runs any Telegram bot in virtual time, and judges every run.";
    type Flags = BotFlags;
    type RunFlags = NoFlags;
    type GuardFlags = NoFlags;
    type Commands = NoCommands;

    fn command(command: NoCommands) -> ExitCode {
        match command {}
    }
}
