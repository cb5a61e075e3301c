//! Builds the rig that a command's flags describe.

use super::{Error, args, interrupt, output::program};
use crate::{explore::Rig, world::Options};

/// A rig whose work Ctrl-C ends early, with a report.
pub(super) fn interruptible(world: args::World, effort: args::Effort) -> Result<Rig, Error> {
    Ok(Rig {
        interrupted: interrupt::watch().map_err(Error::doing("listen for Ctrl-C"))?,
        ..rig(world, effort)
    })
}

pub(super) fn rig(world: args::World, effort: args::Effort) -> Rig {
    Rig {
        options: Options {
            engine: world.engine,
            without: world.without,
            ..Options::default()
        },
        jobs: effort.jobs.map_or(0, |jobs| jobs.get().into()),
        budget: effort.budget,
        program: program(),
        ..Rig::default()
    }
}
