//! The gateway in a world: its seam, its stores, and the actors around it.

mod actors;
mod disk;
mod env;
mod handle;
mod hosting;
mod perform;
mod real;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

pub(crate) use handle::World;

use crate::Gateway;

pub type Options = pinfall_core::world::Options<Gateway>;
pub type Run = pinfall_core::world::Run<Gateway>;

/// The gateway's own options for a run.
#[derive(Clone, Debug, Default)]
pub struct OwnOptions {
    /// Whether only the judge of what people saw may find fault.
    pub only_people: bool,
    /// The shipped program, for the real engine to run where it can.
    pub gateway: Option<PathBuf>,
}
