//! Anybody's Telegram bot, as one more system on the core.
//!
//! Its one node is a traced program. The world's clock stands still while that works, its calls go to
//! the model, and its changes to files go to the node's disk.

mod answers;
mod asked;
mod certificate;
mod format;
mod generate;
mod hosting;
mod judge;
mod link;
mod options;
mod people;
mod process;
mod report;
#[cfg(test)]
mod tests;
mod trial;
mod wire;

use std::{ffi::OsString, process::ExitCode};

pub use self::trial::trial;

#[derive(Clone, Debug, PartialEq)]
pub struct Bot;

type World = pinfall_core::world::World<Bot>;
type Plan = pinfall_core::scenario::Plan<Bot>;
type Step = pinfall_core::scenario::Step<Bot>;
type Scenario = pinfall_core::Scenario<Bot>;
type Ledger = pinfall_core::ledger::Ledger<crate::event::Event>;

/// The general commands.
pub fn main(arguments: Vec<OsString>) -> ExitCode {
    pinfall_core::cli::main_with::<Bot>(arguments, |command| command)
}
