//! One failing run: what broke, the few events that led to it, and how to see it again.

use std::{collections::BTreeSet, fmt, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    story::story,
    timeline::{Moment, Timeline},
};
use crate::{
    engine::EngineKind,
    isolation::Wreck,
    judge::Property,
    scenario::{Plan, StepId},
    world::{Hosted, Options, Run},
};

const USUAL_LEAKS: &str = " The usual causes are:
            - `tokio::select!` without `biased;`, or a `watch` channel with several waiters.
              Pinfall seeds those in a build with RUSTFLAGS=\"--cfg tokio_unstable\"
            - a thread, `spawn_blocking`, or a static that outlives a run
            - a real file, socket or source of randomness, where the simulated one was meant
            - an order that comes from addresses, or from a hash that the run's seed does not reach";

/// Everything that it takes to make a run again.
pub(crate) struct Origin<'a, S: Hosted> {
    /// What to type to start this program.
    pub program: &'a str,
    pub scenario: &'a str,
    /// Where the plan is to be saved, when the scenario alone does not lead to it.
    pub file: Option<PathBuf>,
    pub seed: u64,
    pub plan: &'a Plan<S>,
    pub options: &'a Options<S>,
}

impl<S: Hosted> Origin<'_, S> {
    /// A command about this run, quoted for a shell.
    pub fn command(&self, verb: &str) -> String {
        self.command_with(verb, "")
    }

    fn shrink_command(&self) -> String {
        self.command_with("shrink", " --out shrunk.toml")
    }

    fn command_with(&self, verb: &str, more: &str) -> String {
        let path = self
            .file
            .as_ref()
            .map_or(self.scenario.into(), |file| file.to_string_lossy());
        let path = quoted_path(&path);
        let mut command = format!("{} {verb} {path} --seed {}", self.program, self.seed);
        if self.options.engine != EngineKind::default() {
            command += &format!(" --engine {}", self.options.engine);
        }

        if let Some(guard) = self.options.without {
            command += &format!(" --without {guard}");
        }
        command + more + &S::flags(&self.options.own)
    }
}

/// A path as one word of a shell command, which cannot be taken for a flag.
pub fn quoted_path(path: &str) -> String {
    let prefix = if path.starts_with('-') { "./" } else { "" };
    shlex::try_quote(&format!("{prefix}{path}")).map_or("''".into(), String::from)
}

/// The words by which a saved failure's description says where it came from.
pub(crate) fn saved_from(scenario: &str, without: Option<&str>) -> String {
    let condition = without.map_or(String::new(), |guard| format!(" without {guard}"));
    format!(" of {scenario}{condition}, which breaks ")
}

/// A run in which something broke. `Display` tells its story.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    pub scenario: String,
    pub seed: u64,
    /// The first thing to break: an invariant, `expect`, `panic`, `self-exit`, `determinism`, `hang`,
    /// `abort` or `memory`.
    pub invariant: String,
    /// What was seen.
    pub message: String,
    /// In simulated time.
    #[serde(rename = "at_seconds", with = "super::json::seconds")]
    pub at: Duration,
    /// A command that shows this run's timeline.
    pub replay: String,
    /// The run as a scenario file.
    pub plan: String,
    /// What the invariant promises.
    promise: String,
    events: Vec<Moment>,
    /// What else broke in the same run.
    also: Vec<String>,
    shrink: Option<String>,
    /// Where `replay` expects to find `plan`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) file: Option<PathBuf>,
    /// The ids of the steps without which it did not come, once that has been tried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) needs: Option<BTreeSet<StepId>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) came_back: Option<CameBack>,
}

/// How often a failure that need not replay came again.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CameBack {
    pub times: u64,
    pub of: u64,
}

impl fmt::Display for CameBack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it came back in {} of {} reruns", self.times, self.of)
    }
}

impl Failure {
    /// The failure of a run that has one.
    pub(crate) fn of<S: Hosted>(origin: &Origin<S>, run: &Run<S>) -> Option<Self> {
        let (first, later) = run.judgement.violations.split_first()?;
        // A real run cannot be made again, to find out which steps it needs.
        let unknown = origin.options.engine == EngineKind::Real;
        let story = story(
            first,
            origin.plan,
            run,
            (!unknown).then_some(&BTreeSet::new()),
        );
        Some(Self {
            at: first.at,
            events: story.into_values().collect(),
            also: later
                .iter()
                .map(|later| format!("{}: {}", later.property, later.message))
                .collect(),
            shrink: (origin.options.engine != EngineKind::Real).then(|| origin.shrink_command()),
            ..Self::new(
                origin,
                &first.property.to_string(),
                promise::<S>(&first.property),
                first.message.clone(),
            )
        })
    }

    /// The failure of a run that came out differently the second time, if it did.
    pub(crate) fn of_rerun<S: Hosted>(
        origin: &Origin<S>,
        first: &Run<S>,
        second: &Run<S>,
    ) -> Option<Self> {
        if first.digest == second.digest {
            return None;
        }
        let promise = "A seed gives the same run every time.";
        let Some(index) = first.ledger.first_difference(&second.ledger) else {
            let message =
                format!("two runs had the same events, and were judged differently.{USUAL_LEAKS}");
            return Some(Self {
                at: first.simulated,
                ..Self::new(origin, "determinism", promise, message)
            });
        };
        let side = |label: &str, run: &Run<S>| {
            let mut moment = match run.ledger.entries().get(index) {
                Some(_) => Timeline::new(origin.plan, run).moment(index, true),
                None => Moment {
                    at: run.simulated,
                    text: "(no more events)".into(),
                    evidence: true,
                    needed: false,
                    source: None,
                },
            };
            moment.text.insert_str(0, label);
            moment
        };
        let events = vec![side("first run:  ", first), side("second run: ", second)];
        let message = format!("two runs agreed on {index} events, and then parted.{USUAL_LEAKS}");
        Some(Self {
            at: events[0].at,
            events,
            ..Self::new(origin, "determinism", promise, message)
        })
    }

    /// The failure of a run that the harness itself could not finish.
    pub(crate) fn of_panic<S: Hosted>(origin: &Origin<S>, message: &str) -> Self {
        let message = format!("the harness, or an invariant, panicked: {message}");
        Self::new(origin, "panic", "", message)
    }

    pub(crate) fn of_wreck<S: Hosted>(origin: &Origin<S>, wreck: Wreck) -> Self {
        Self {
            shrink: Some(origin.shrink_command()),
            ..Self::new(
                origin,
                wreck.name(),
                "Every run comes to an end.",
                wreck.to_string(),
            )
        }
    }

    /// A wreck leaves no events to show, and each try of it may take long.
    pub(super) fn can_be_explained(&self) -> bool {
        self.needs.is_none() && self.shrink.is_some() && !Wreck::NAMES.contains(&&*self.invariant)
    }

    /// `run` is this failure's own.
    pub(crate) fn explain<S: Hosted>(
        &mut self,
        plan: &Plan<S>,
        run: &Run<S>,
        needs: BTreeSet<StepId>,
    ) {
        self.events = story(&run.judgement.violations[0], plan, run, Some(&needs))
            .into_values()
            .collect();
        self.needs = Some(needs);
    }

    pub(super) fn forget_explanation(&mut self) {
        if self.needs.take().is_some() {
            self.events.retain(|moment| !moment.needed);
        }
    }

    fn new<S: Hosted>(origin: &Origin<S>, invariant: &str, promise: &str, message: String) -> Self {
        let from = saved_from(origin.scenario, origin.options.without);
        let description = format!("Seed {}{from}{invariant}.", origin.seed);
        Self {
            scenario: origin.scenario.to_owned(),
            seed: origin.seed,
            invariant: invariant.to_owned(),
            message,
            at: Duration::ZERO,
            replay: origin.command("replay"),
            plan: origin.plan.to_scenario_file(&description, origin.seed),
            promise: promise.to_owned(),
            events: Vec::new(),
            also: Vec::new(),
            shrink: None,
            file: origin.file.clone(),
            needs: None,
            came_back: None,
        }
    }

    pub(super) fn kind(&self) -> (&str, &str) {
        (&self.scenario, &self.invariant)
    }

    pub(super) fn rank(&self) -> impl Ord {
        (self.kind(), self.seed, &self.replay)
    }
}

pub(super) fn promise<S: Hosted>(property: &Property) -> &'static str {
    match property {
        Property::Invariant(broken) => {
            let mut invariants = S::vocabulary().invariants.into_iter();
            invariants
                .find(|(name, _)| name == broken)
                .unwrap_or_default()
                .1
        }
        Property::Expectation => "What the scenario expects comes true.",
        Property::Panic => "No process panics.",
        Property::SelfExit => "A node runs until it is asked to stop.",
        Property::Custom(_) => "",
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            invariant,
            scenario,
            seed,
            ..
        } = self;
        writeln!(
            f,
            "{invariant} broke in {scenario}, seed {seed}, at {:.3} s",
            self.at.as_secs_f64()
        )?;
        if !self.promise.is_empty() {
            writeln!(f, "  promised: {}", self.promise)?;
        }
        writeln!(f, "  seen:     {}", self.message)?;
        for other in &self.also {
            writeln!(f, "  also:     {other}")?;
        }
        if !self.events.is_empty() {
            let needed = self.events.iter().any(|moment| moment.needed);
            let steps = if needed {
                ", * the steps that it needs"
            } else {
                ""
            };
            writeln!(f, "  what led to it (! marks the evidence{steps}):")?;
            self.events
                .iter()
                .try_for_each(|moment| writeln!(f, "  {moment}"))?;
        }
        if let Some(came_back) = self.came_back {
            writeln!(f, "  again:    {came_back}")?;
        }
        writeln!(f, "  replay:   {}", self.replay)?;
        self.shrink
            .iter()
            .try_for_each(|command| writeln!(f, "  shrink:   {command}"))
    }
}
