//! `pinfall telegram SCENARIO -- COMMAND`: one seed, and what became of each of its messages.

use std::sync::atomic::Ordering::Relaxed;

use pinfall_core::{
    cli::{Error, Outcome, interrupt, output::Output},
    report::Timeline,
    world::{self, Hosted},
};

use super::{
    Bot, Scenario,
    options::{Options, never_polled},
    report::Report,
};
use crate::{cli::Telegram, event::Event, real_now};

pub fn trial(flags: Telegram) -> Outcome {
    let scenario = Scenario::load(flags.scenario.unwrap_or_default())?;
    let (output, began) = (Output::to(flags.json, flags.junit, None)?, real_now());
    let mut own = Options::new(flags.bot).map_err(Error::Usage)?;
    (own.address, own.interrupted) = (
        flags.listen,
        interrupt::watch().map_err(Error::doing("listen for Ctrl-C"))?,
    );
    let (seed, interrupted) = (
        flags.seed.or(scenario.seed()).unwrap_or(0),
        own.interrupted.clone(),
    );
    let plan = scenario.plan(seed);
    let run = Bot::run(
        &plan,
        seed,
        &world::Options {
            own,
            hang_after: flags.hang_after,
            ..Default::default()
        },
    );
    let interrupted = interrupted.load(Relaxed);
    for entry in run.ledger.entries() {
        if let Event::Printed(line) = &entry.event {
            eprintln!("{line}");
        }
    }
    if let Some(cause) = never_polled(&run).filter(|_| !interrupted) {
        return Err(Error::Usage(cause));
    }
    output.text(Timeline::new(&plan, &run))?;
    output.write(&Report::new(
        scenario.name(),
        seed,
        &plan,
        &run,
        real_now() - began,
        interrupted,
    ))
}
