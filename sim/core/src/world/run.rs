//! How to make a run, and what comes of one.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use super::{Branching, Coverage, Hosted, LogLine, Unfinished};
use crate::engine::EngineKind;
use crate::judge::{Custom, Judgement};
use crate::ledger::{Ledger, StepId};

/// How to run a plan.
#[derive(Clone, Debug)]
pub struct Options<S: Hosted> {
    pub engine: EngineKind,
    /// The one guard that is switched off.
    pub without: Option<&'static str>,
    /// Judged beside the system's own invariants.
    pub invariants: Vec<Custom<S::Event>>,
    /// A `tracing` filter such as `debug`. What it lets through is kept in [`Run::log`].
    pub log: Option<String>,
    /// What `--hang-after` says, for a system that watches processes of its own.
    pub hang_after: Option<Duration>,
    pub own: S::Options,
    /// Only a sweep sets it.
    pub branching: Option<Arc<dyn Branching<S>>>,
}

impl<S: Hosted> Default for Options<S> {
    fn default() -> Self {
        Self {
            engine: EngineKind::default(),
            without: None,
            invariants: Vec::new(),
            log: None,
            hang_after: None,
            own: Default::default(),
            branching: None,
        }
    }
}

impl<S: Hosted> Options<S> {
    pub(crate) fn replays(&self) -> bool {
        S::REPLAYS && self.engine != EngineKind::Real
    }
}

/// What came of one seed.
#[derive(Clone, Debug)]
pub struct Run<S: Hosted> {
    pub ledger: Ledger<S::Event>,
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

impl<S: Hosted> Run<S> {
    /// Whether it came to its end, broke nothing, and left no doubt.
    pub fn passed(&self) -> bool {
        self.judgement.violations.is_empty()
            && self.judgement.doubts.is_empty()
            && self.unfinished.is_none()
    }
}
