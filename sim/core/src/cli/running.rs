//! The commands that run scenarios as they are written: `run` and `replay`.

use super::{
    Error, Flags, Outcome, Program, args,
    output::{Output, print, progress_bar, save},
    runner::{interruptible, runner},
    selection::{case, selected},
    shards::take_share,
};
use crate::{
    engine::EngineKind,
    explore::{Campaign, Runner, Seeds, fresh_seed},
    report::{Timeline, Verdict, page},
};

/// A real run mostly waits.
const REAL_JOBS: usize = 8;

pub(super) fn run<S: Program>(args: args::Run<S>) -> Outcome {
    let scenarios = selected(&args.selection)?;
    let timed = args.effort.budget.is_some();
    let real = args.world.engine == EngineKind::Real;
    let seeds = args.selection.seeds().unwrap_or(if timed {
        Seeds::Onward(fresh_seed())
    } else if real {
        Seeds::First(1)
    } else {
        Seeds::AsWritten
    });
    let mut runner = Runner {
        progress: progress_bar("seeds", !timed),
        ..match real {
            // Runs in progress could take minutes to finish, so Ctrl-C ends them at once.
            true => runner(args.world, args.effort)?,
            false => interruptible(args.world, args.effort)?,
        }
    };
    if real && runner.jobs == 0 {
        runner.jobs = REAL_JOBS;
    }
    runner.options.log = args.log;
    args.own.apply(&mut runner.options).map_err(Error::Usage)?;
    args.saving.apply(&mut runner);
    let job = [
        ("command", "run".into()),
        ("seeds", seeds.to_string()),
        ("no-expect", args.no_expect.to_string()),
    ];
    take_share(&mut runner, args.sharding, &scenarios, &job)?;
    let output = Output::open(args.output)?;
    if let Seeds::Onward(first) = seeds {
        output.text(format_args!("trying new seeds, from {first} on\n"))?;
    }
    let mut campaign = Campaign::on(runner, &scenarios, seeds);
    campaign.expects = !args.no_expect;
    output.report(&campaign.run())
}

pub(super) fn replay<S: Program>(args: args::Replay<S>) -> Outcome {
    let (scenario, seed) = case(&args.case)?;
    let plan = scenario.plan(seed);
    if args.plan {
        print(plan.to_scenario_file(&format!("Seed {seed} of {}.", scenario.name()), seed))?;
        return Ok(Verdict::Pass);
    }
    let output = Output::open(args.output)?;
    let mut runner = runner(args.world, args::Effort::default())?;
    runner.options.log = args.log;
    args.own.apply(&mut runner.options).map_err(Error::Usage)?;
    let (report, run) = runner.replay(scenario.name(), &plan, seed);
    let Some(run) = run else {
        return output.report(&report);
    };
    let timeline = Timeline::new(&plan, &run).with_routine(args.all);
    output.text(format_args!("{timeline}\n"))?;
    let verdict = output.report(&report);
    if let Some(file) = args.html {
        let origin = runner.origin(scenario.name(), &plan, seed);
        save(&file, &page(&origin, &run, &report, S::page(&run.ledger)))?;
    }
    verdict
}

/// The campaign that these flags describe, for a system's own commands.
pub fn campaign<S: Program>(
    selection: args::Selection,
    effort: args::Effort,
) -> Result<Campaign<S>, Error> {
    let world = args::World::on(EngineKind::default());
    let runner = Runner {
        progress: progress_bar("seeds", true),
        ..runner(world, effort)?
    };
    Ok(Campaign::on(
        runner,
        &selected(&selection)?,
        selection.seeds().unwrap_or_default(),
    ))
}
