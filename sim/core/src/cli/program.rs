//! What a system adds to the command line.

use std::process::ExitCode;

use crate::{
    explore::Suite,
    world::{Hosted, Options},
};

/// A system with a command line.
pub trait Program: Suite {
    /// What `--help` says first.
    const ABOUT: &str;

    /// Its own flags for every command that makes runs.
    type Flags: Flags<Self>;
    /// Its own flags for `run` and `replay`.
    type RunFlags: Flags<Self>;
    /// Its own flags for `guards`.
    type GuardFlags: Flags<Self>;
    type Commands: clap::Subcommand;

    fn command(command: Self::Commands) -> ExitCode;
}

/// Flags that set a system's own options.
pub trait Flags<S: Hosted>: clap::Args + Default {
    fn apply(self, options: &mut Options<S>) -> Result<(), String>;
}

// No doc comments here: clap would show them as a command's help.
#[derive(clap::Args, Default)]
pub struct NoFlags {}

#[derive(clap::Subcommand)]
pub enum NoCommands {}

impl<S: Hosted> Flags<S> for NoFlags {
    fn apply(self, _: &mut Options<S>) -> Result<(), String> {
        Ok(())
    }
}
