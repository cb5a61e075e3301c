//! The commands that run scenarios as they are written: `run` and `replay`.

use super::{
    Outcome, args,
    output::{Output, print, progress_bar, save},
    rig::{interruptible, rig},
    selection::{case, scenarios},
    shards::take_share,
};
use crate::{
    explore::{Campaign, Rig, Seeds},
    report::{Timeline, Verdict, page},
};

pub(super) fn run(args: args::Run) -> Outcome {
    let scenarios = scenarios(&args.selection.paths)?;
    let timed = args.effort.budget.is_some();
    let real = args.world.is_real();
    let seeds = args.selection.seeds().unwrap_or(if timed {
        Seeds::First(u64::MAX)
    } else if real {
        Seeds::First(1)
    } else {
        Seeds::AsWritten
    });
    let mut rig = Rig {
        progress: progress_bar("seeds", !timed),
        ..args.world.rig(|world| match real {
            // Runs in progress could take minutes to finish, so Ctrl-C ends them at once.
            true => Ok(rig(world, args.effort)),
            false => interruptible(world, args.effort),
        })?
    };
    rig.options.log = args.log;
    let job = [("command", "run".into()), ("seeds", seeds.to_string())];
    take_share(&mut rig, args.sharding, &scenarios, &job)?;
    let output = Output::open(args.output)?;
    output.report(&Campaign::on(rig, &scenarios, seeds).run())
}

pub(super) fn replay(args: args::Replay) -> Outcome {
    let (scenario, seed) = case(&args.case)?;
    let plan = scenario.plan(seed);
    if args.plan {
        print(plan.to_scenario_file(&format!("Seed {seed} of {}.", scenario.name()), seed))?;
        return Ok(Verdict::Pass);
    }
    let output = Output::open(args.output)?;
    let mut rig = Rig {
        jobs: 1,
        ..args
            .world
            .rig(|world| Ok(rig(world, args::Effort::default())))?
    };
    rig.options.log = args.log;
    let (report, run) = rig.replay(scenario.name(), &plan, seed);
    let Some(run) = run else {
        return output.report(&report);
    };
    let timeline = Timeline::new(&plan, &run).with_routine(args.all);
    output.text(format_args!("{timeline}\n"))?;
    let verdict = output.report(&report);
    if let Some(file) = args.html {
        let origin = rig.origin(scenario.name(), &plan, seed);
        save(&file, &page(&origin, &run, &report))?;
    }
    verdict
}
