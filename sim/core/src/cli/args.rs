//! The commands and their flags.

use std::{num::NonZeroU16, path::PathBuf, time::Duration};

use clap::builder::{EnumValueParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};

use super::Program;
use crate::{
    engine::EngineKind,
    explore::{Seeds, parse_guard, parse_log_filter, parse_seed},
    report::Shard,
    scenario::FAILURES,
};

#[derive(Parser)]
#[command(
    name = "pinfall",
    about = S::ABOUT,
    version,
    after_help = "Exit codes: 0 pass, 1 violated, 2 bad arguments or input, 3 inconclusive."
)]
pub(super) struct Cli<S: Program> {
    #[command(subcommand)]
    pub command: Option<Command<S>>,
}

#[derive(Subcommand)]
pub(super) enum Command<S: Program> {
    /// Runs scenarios under many seeds
    Run(Run<S>),
    /// Runs one seed and prints its timeline
    Replay(Replay<S>),
    /// Crashes before and after every durable write and outward call, and fails every write
    Sweep(Sweep<S>),
    /// Searches for failures by varying the runs that reached something new
    Explore(Explore<S>),
    /// Writes the smallest scenario that fails as a seed does
    Shrink(Shrink<S>),
    /// Switches each guard off in turn, and reports what caught it
    Guards(Guards<S>),
    /// Passes only if scenarios and sweeps pass, every window is crashed in, every guard is caught,
    /// and reruns match
    Gate(Gate<S>),
    /// Joins the JSON reports of all a job's shards
    Merge(Merge),
    /// Prints names, one a line
    List { what: Listing },
    /// Validates scenarios without running them
    Check {
        /// Files, folders, or built-in scenarios by name
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Writes a scenario to start from
    New {
        /// The file to write; `.toml` is added if it is missing
        name: PathBuf,
    },
    /// Prints the JSON Schema of scenario files, for an editor
    Schema,
    #[command(flatten)]
    Own(S::Commands),
}

#[derive(Args)]
pub(super) struct Run<S: Program> {
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub world: World<S>,
    #[command(flatten)]
    pub own: S::RunFlags,
    #[command(flatten)]
    pub effort: Effort,
    #[command(flatten)]
    pub sharding: Sharding,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub saving: Saving,
    /// Leaves the verdict to the invariants: no `expect` or `check` counts
    #[arg(long)]
    pub no_expect: bool,
    /// Prints each run's timeline, with the tracing that FILTER lets through, to standard error
    #[arg(long, value_name = "FILTER", value_parser = parse_log_filter)]
    pub log: Option<String>,
}

#[derive(Args)]
pub(super) struct Replay<S: Program> {
    #[command(flatten)]
    pub case: Case,
    #[command(flatten)]
    pub world: World<S>,
    #[command(flatten)]
    pub own: S::RunFlags,
    #[command(flatten)]
    pub output: Output,
    /// Adds the tracing that FILTER lets through, such as `debug`, in simulated time
    #[arg(long, value_name = "FILTER", value_parser = parse_log_filter)]
    pub log: Option<String>,
    /// Also shows routine events: heartbeats, polls, windows and every operation
    #[arg(long)]
    pub all: bool,
    /// Writes the timeline as a web page that needs nothing beside it
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Prints the seed as a scenario file instead of running it
    #[arg(long, conflicts_with_all = ["log", "all", "html", "json", "junit", "summary", "coverage"])]
    pub plan: bool,
}

#[derive(Args)]
pub(super) struct Sweep<S: Program> {
    #[command(flatten)]
    pub selection: Selection,
    /// 2 also crashes the recovery from each crash
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=2))]
    pub depth: u8,
    /// Starts at this simulated time, to skip start-up
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = humantime::parse_duration)]
    pub from: Duration,
    /// Tries every heartbeat and lease renewal, not just each node's first two
    #[arg(long)]
    pub routine: bool,
    /// Tries each point only once for each operation that it follows, over all the scenarios
    #[arg(long)]
    pub distinct: bool,
    /// Gives every point a run of its own, from its start to its end, which takes longer
    #[arg(long)]
    pub whole: bool,
    #[command(flatten)]
    pub saving: Saving,
    #[command(flatten)]
    pub world: World<S>,
    #[command(flatten)]
    pub effort: Effort,
    #[command(flatten)]
    pub sharding: Sharding,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
#[command(mut_arg("budget", |arg| arg.help("Stops after this much real time [default: 1m, unless there is --runs]")))]
pub(super) struct Explore<S: Program> {
    /// Files, folders, or built-in scenarios to start from [default: those that generate steps]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Decides the search [default: a new one]
    #[arg(long, value_name = "S", value_parser = parse_seed)]
    pub seed: Option<u64>,
    /// Stops after this many runs, beside those of the corpus
    #[arg(long, value_name = "N")]
    pub runs: Option<u64>,
    #[command(flatten)]
    pub corpus: Corpus,
    #[command(flatten)]
    pub saving: Saving,
    #[command(flatten)]
    pub world: World<S>,
    #[command(flatten)]
    pub effort: Effort,
    #[command(flatten)]
    pub sharding: Sharding,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub(super) struct Corpus {
    /// Starts from the plans in this folder too, and adds those that reach something new
    #[arg(long, value_name = "FOLDER")]
    pub corpus: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct Saving {
    /// Where each failure is saved as a scenario file, as soon as it is found
    #[arg(long, value_name = "FOLDER", default_value = FAILURES)]
    pub out: PathBuf,
    /// Starts no run once something has failed
    #[arg(long)]
    pub fail_fast: bool,
}

#[derive(Args)]
pub(super) struct Shrink<S: Program> {
    #[command(flatten)]
    pub case: Case,
    /// The file to write [default: standard output]
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub world: World<S>,
    #[command(flatten)]
    pub effort: Effort,
}

#[derive(Args)]
pub(super) struct Guards<S: Program> {
    #[command(flatten)]
    pub selection: Selection,
    /// Tries only this guard; may be repeated
    #[arg(long, value_name = "GUARD", value_parser = parse_guard::<S>)]
    pub without: Vec<&'static str>,
    /// Counts only the invariant that `list guards` names for each guard
    #[arg(long)]
    pub strict: bool,
    #[command(flatten)]
    pub own: S::GuardFlags,
    /// The simulator beneath the hosts and their network
    #[arg(long, default_value_t, value_parser = engine_parser::<S>())]
    pub engine: EngineKind,
    #[command(flatten)]
    pub effort: Effort,
    #[command(flatten)]
    pub sharding: Sharding,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
#[command(mut_arg("budget", |arg| arg.help("Ends with this much real time of `explore`, such as `10m`")))]
pub(super) struct Gate<S: Program> {
    #[command(flatten)]
    pub selection: Selection,
    /// Also sweeps the points that are like one already tried, which takes many times longer
    #[arg(long)]
    pub exhaustive: bool,
    #[command(flatten)]
    pub corpus: Corpus,
    /// Where failures go, and the reports that no flag sends elsewhere
    #[arg(long, value_name = "FOLDER", default_value = "pinfall-gate")]
    pub out: PathBuf,
    #[command(flatten)]
    pub world: World<S>,
    #[command(flatten)]
    pub effort: Effort,
    #[command(flatten)]
    pub sharding: Sharding,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub(super) struct Merge {
    /// One JSON report for each shard, in any order
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Listing {
    Windows,
    Invariants,
    Guards,
    Scenarios,
    Operations,
}

/// Scenarios and seeds.
#[derive(Args, Default)]
pub struct Selection {
    /// Files, folders, or built-in scenarios by name [default: all the built-in ones, or else `scenarios`]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Takes all the built-in scenarios too
    #[arg(long)]
    pub built_in: bool,
    /// Tries only this seed
    #[arg(long, value_name = "S", value_parser = parse_seed, conflicts_with = "seeds")]
    seed: Option<u64>,
    /// Tries the first N seeds, or those from A up to but not including B
    #[arg(long, value_name = "N|A..B")]
    seeds: Option<Seeds>,
}

impl Selection {
    pub(super) fn seeds(&self) -> Option<Seeds> {
        self.seed.map(Seeds::One).or(self.seeds.clone())
    }
}

/// One run.
#[derive(Args)]
pub(super) struct Case {
    /// A file, or a built-in scenario by name
    pub path: PathBuf,
    /// [default: the scenario's own `seed`, or else 0]
    #[arg(long, value_name = "S", value_parser = parse_seed)]
    pub seed: Option<u64>,
}

#[derive(Args)]
pub(super) struct World<S: Program> {
    /// The simulator beneath the hosts and their network
    #[arg(long, default_value_t, value_parser = engine_parser::<S>())]
    pub engine: EngineKind,
    /// Switches one of the system's guards off
    #[arg(long, value_name = "GUARD", value_parser = parse_guard::<S>)]
    pub without: Option<&'static str>,
    /// Fails a run whose code goes this long without an `await`; `0s` runs it in this process, for a debugger [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub hang_after: Option<Duration>,
    #[command(flatten)]
    pub own: S::Flags,
}

impl<S: Program> World<S> {
    pub fn on(engine: EngineKind) -> Self {
        Self {
            engine,
            without: None,
            hang_after: None,
            own: Default::default(),
        }
    }
}

#[derive(Args, Default)]
pub struct Effort {
    /// Stops after this much real time, such as `10m`
    #[arg(long = "for", value_name = "TIME", value_parser = humantime::parse_duration)]
    pub budget: Option<Duration>,
    /// Runs this many at a time [default: one for each core]
    #[arg(long, value_name = "N")]
    pub jobs: Option<NonZeroU16>,
}

#[derive(Args, Clone, Copy, Default)]
pub(super) struct Sharding {
    /// Does only the Ith of N shares of the work, from 1. `merge` joins their JSON reports
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
}

#[derive(Args, Default)]
pub(super) struct Output {
    /// Writes the report as JSON; `-` is standard output
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Writes the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Writes the report as Markdown, for a CI job's summary page
    #[arg(long, value_name = "FILE")]
    pub summary: Option<PathBuf>,
    /// Prints the count of every window, operation, fault, recovery branch and invariant
    #[arg(long)]
    pub coverage: bool,
}

fn engine_parser<S: Program>() -> impl TypedValueParser<Value = EngineKind> {
    EnumValueParser::new()
        .try_map(|engine: EngineKind| S::accepts(engine).and_then(|()| engine.available()))
}
