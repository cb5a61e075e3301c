//! A [`System`]'s timeline page and command line.

use std::process::ExitCode;

use super::{Event, History, System};
use crate::cli::{NoCommands, NoFlags, Program};
use crate::explore::Suite;
use crate::report::page::{Extras, Lane};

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
}

impl<S: System> Program for S {
    const ABOUT: &str = "Runs a system in deterministic simulation, and judges every run.\n\nWith no command, runs the files in `scenarios`.";

    type RunFlags = NoFlags;
    type GuardFlags = NoFlags;
    type Commands = NoCommands;

    fn command(command: NoCommands) -> ExitCode {
        match command {}
    }
}
