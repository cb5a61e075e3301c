//! Pinfall's suite for the gateway: its scenario keys, the actors around it, and its invariants.
//!
//! It uses only what `pinfall-core` offers to any crate.

mod check;
mod cli;
mod guards;
mod invariant;
pub mod ledger;
mod page;
mod real;
mod scenario;
mod suite;
mod world;

use pinfall_telegram as telegram;

/// The gateway, as a system under test.
#[derive(Clone, Debug, PartialEq)]
pub struct Gateway;

/// The command line. `describe` adds the program's other commands to its help.
pub fn main(
    arguments: Vec<std::ffi::OsString>,
    describe: fn(clap::Command) -> clap::Command,
) -> std::process::ExitCode {
    pinfall_core::cli::main_with::<Gateway>(arguments, describe)
}
