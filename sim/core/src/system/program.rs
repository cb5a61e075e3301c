//! A [`System`]'s timeline page and command line.

use std::process::ExitCode;

use super::{Event, History, Limit, System};
use crate::cli::{NoCommands, NoFlags, Program};
use crate::explore::Suite;
use crate::report::page::{Extras, Lane};
use crate::scenario::{Draw, Plan};

impl<S: System> Suite for S {
    fn page(history: &History<S>) -> Extras {
        let placed = history.entries().iter().map(|entry| match entry.event {
            Event::Own {
                node: Some(node), ..
            } => (Lane::Node(node), false),
            _ => (Lane::Users, false),
        });
        Extras {
            placed: placed.collect(),
            ..Extras::default()
        }
    }

    fn tighten(plan: &mut Plan<S>, draw: &mut Draw) {
        let limits = Vec::from_iter(S::limits().into_iter().map(|limit| (1, limit)));
        if let Some(Limit { name, usual, least }) = draw.weighted(&limits) {
            let value = least + (usual.saturating_sub(least) >> draw.pick(&[1, 3, 63]));
            plan.setup.limits.insert(name.into(), value);
        }
    }

    fn smaller(plan: &Plan<S>) -> Vec<Plan<S>> {
        let without = |name| {
            let mut plan = plan.clone();
            plan.setup.limits.remove(name);
            plan
        };
        plan.setup.limits.keys().map(without).collect()
    }
}

impl<S: System> Program for S {
    const ABOUT: &str = "Runs a system in deterministic simulation, and judges every run.\n\nWith no command, runs the files in `scenarios`.";

    type Flags = NoFlags;
    type RunFlags = NoFlags;
    type GuardFlags = NoFlags;
    type Commands = NoCommands;

    fn command(command: NoCommands) -> ExitCode {
        match command {}
    }
}
