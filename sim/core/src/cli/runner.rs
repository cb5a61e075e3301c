//! Builds the runner that a command's flags describe.

use super::{Error, Flags, Program, args, interrupt, output::program};
use crate::{
    engine::EngineKind,
    explore::{HANG_AFTER, Keeper, Runner},
    world::Options,
};

/// A runner whose runs replay, and whose work Ctrl-C ends early, with a report.
pub(super) fn interruptible<S: Program>(
    world: args::World<S>,
    effort: args::Effort,
) -> Result<Runner<S>, Error> {
    let runner = replaying(world, effort)?;
    Ok(Runner {
        interrupted: interrupt::watch().map_err(Error::doing("listen for Ctrl-C"))?,
        ..runner
    })
}

/// A runner whose runs replay.
pub(super) fn replaying<S: Program>(
    world: args::World<S>,
    effort: args::Effort,
) -> Result<Runner<S>, Error> {
    match world.engine {
        EngineKind::Real => Err(Error::Usage(
            "real runs do not replay, so only `run` and `replay` make them".into(),
        )),
        _ => runner(world, effort),
    }
}

pub(super) fn runner<S: Program>(
    world: args::World<S>,
    effort: args::Effort,
) -> Result<Runner<S>, Error> {
    let mut options = Options {
        engine: world.engine,
        without: world.without,
        hang_after: world.hang_after,
        ..Options::default()
    };
    world.own.apply(&mut options).map_err(Error::Usage)?;
    Ok(Runner {
        options,
        jobs: effort.jobs.map_or(0, |jobs| jobs.get().into()),
        budget: effort.budget,
        hang_after: world.hang_after.unwrap_or(HANG_AFTER),
        program: program(),
        ..Runner::default()
    })
}

impl args::Saving {
    pub(super) fn apply<S: Program>(&self, runner: &mut Runner<S>) {
        runner.keeper = Keeper::new(&self.out, true);
        runner.fail_fast = self.fail_fast;
    }
}
