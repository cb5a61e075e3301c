//! Carries out a [`Plan`]: machines that run the real gateway, the actors around them, and faults.
//!
//! A run lives on one thread and no run depends on another.

mod actors;
mod agenda;
mod budget;
mod clock;
mod coverage;
mod director;
mod disk;
mod env;
mod faults;
mod handle;
mod log;
mod machine;
mod perform;
mod process;
mod real;
mod select;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

pub use budget::Unfinished;
pub use coverage::{Coverage, Visits};
pub(crate) use handle::World;
pub use pinfall_gateway::env::Guard;

use crate::check::{Custom, Judgement};
use crate::engine::EngineKind;
use crate::ledger::Ledger;
use crate::scenario::{Plan, StepId};

/// How to run a plan.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub engine: EngineKind,
    /// The one guard that is switched off.
    pub without: Option<Guard>,
    /// Judged beside the built-in invariants.
    pub invariants: Vec<Custom>,
    /// Whether only the judge of what people saw may find fault.
    pub only_people: bool,
    /// A `tracing` filter such as `debug`. What it lets through is kept in [`Run::log`].
    pub log: Option<String>,
    /// The shipped program, for the real engine to run where it can.
    pub gateway: Option<PathBuf>,
}

/// What came of one seed.
#[derive(Clone, Debug)]
pub struct Run {
    pub ledger: Ledger,
    /// The violations, and how much there was to judge.
    pub judgement: Judgement,
    /// Set if the run was cut short. Then only safety was judged.
    pub unfinished: Option<Unfinished>,
    /// Covers the ledger and the verdict.
    pub digest: u64,
    pub simulated: Duration,
    pub fired: BTreeSet<StepId>,
    pub coverage: Coverage,
    pub log: Vec<LogLine>,
}

/// One `tracing` event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogLine {
    pub at: Duration,
    /// How many ledger events came before it.
    pub position: usize,
    /// The node that was running, if any.
    pub node: Option<crate::ledger::Node>,
    /// Level, target, message and fields.
    pub text: String,
}

/// Runs `plan` once. In simulation, equal arguments give an equal run, whatever `options.log` is.
///
/// It starts a runtime of its own, so it cannot be called from asynchronous code.
pub fn run(plan: &Plan, seed: u64, options: &Options) -> Run {
    if options.engine == EngineKind::Real {
        return real::run(plan, seed, options);
    }
    let (plan, for_world) = (plan.clone(), options.clone());
    let topology = handle::topology(&plan, seed);
    let (run, world) = options.engine.run(topology, async move |engine| {
        let (log, _subscribed) = for_world.log.as_deref().map(log::Log::start).unzip();
        let world = World::new(engine, plan, seed, for_world, log);
        (director::direct(world.clone()).await, world)
    });
    world.recycle();
    run
}
