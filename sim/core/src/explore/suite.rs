//! What searching and reporting need from a system, beyond running it.

use std::collections::BTreeMap;

use crate::ledger::Ledger;
use crate::report::page::Extras;
use crate::scenario::Plan;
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
