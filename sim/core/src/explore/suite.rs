//! What searching and reporting need from a system, beyond running it.

use std::collections::BTreeMap;

use crate::ledger::Ledger;
use crate::report::page::Extras;
use crate::scenario::{Draw, Plan, Point, StepId};
use crate::world::{Hosted, Options};

/// A system that campaigns can explore.
pub trait Suite: Hosted {
    /// What the timeline page shows of its own events.
    fn page(ledger: &Ledger<Self::Event>) -> Extras;

    /// Versions of a failing plan with less in their settings or in its own actions, the boldest
    /// first. Shrinking takes the first that still fails, and asks again.
    fn smaller(_plan: &Plan<Self>) -> Vec<Plan<Self>> {
        Vec::new()
    }

    /// Makes one of the plan's limits or timers tighter, for `explore`.
    fn tighten(_plan: &mut Plan<Self>, _draw: &mut Draw) {}

    /// Makes one of its own actions more awkward, for `explore`.
    fn vary(_action: &mut Self::Action, _draw: &mut Draw) {}

    /// Makes one episode act on what another acts on, for `explore`.
    fn entangle(_plan: &mut Plan<Self>, _draw: &mut Draw) {}

    /// Fits one of its own faults to the point that `explore` aims it at. False if it does not fit.
    fn fit(_fault: &mut Self::Action, _point: Point) -> bool {
        true
    }

    /// Smaller clusters for `explore` to generate steps for, in which those meet more often.
    fn cramped(_setup: &Self::Setup) -> Vec<Self::Setup> {
        Vec::new()
    }

    /// Generated steps with the same number belong together.
    fn episode(step: StepId) -> u64 {
        step.0
    }

    /// What a run with these options has to leave out.
    fn skipped(_plan: &Plan<Self>, _options: &Options<Self>) -> Skipped {
        Skipped::default()
    }
}

/// What cannot be done or observed.
#[derive(Default)]
pub struct Skipped {
    /// Each part, and why.
    pub parts: BTreeMap<String, String>,
    /// Whether the plan would mean something else without them, and so is not run.
    pub whole: bool,
}
