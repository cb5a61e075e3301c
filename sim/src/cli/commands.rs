//! What each command does with its arguments.

use std::{collections::BTreeSet, fmt::Write, path::PathBuf, time::Duration};

use strum::VariantArray;

use super::{
    Error, Outcome, args, interrupt,
    output::{Output, print, program, progress_bar, save},
    shards::take_share,
};
use crate::{
    explore::{self, Campaign, Hunt, Rig, Seeds, Sweep},
    report::{Count, Origin, Timeline, Verdict, page},
    scenario::{Plan, Scenario},
    world::{Guard, Options},
};

const SHRINK_BUDGET: Duration = Duration::from_secs(60);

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

pub(super) fn sweep(args: args::Sweep) -> Outcome {
    let mut scenarios = scenarios(&args.selection.paths)?;
    let output = Output::open(args.output)?;
    let named = |scenario: &Scenario| {
        args.selection
            .paths
            .iter()
            .any(|path| path.as_os_str() == scenario.name())
    };
    for skipped in scenarios.extract_if(.., |scenario| {
        scenario.generates_steps() && !named(scenario)
    }) {
        output.text(format_args!(
            "skipped {}: it generates its steps, so it is swept only by name\n",
            skipped.name()
        ))?;
    }
    let mut rig = Rig {
        progress: progress_bar("points", true),
        ..interruptible(args.world, args.effort)?
    };
    let job = [
        ("command", "sweep".into()),
        (
            "seeds",
            args.selection.seeds().unwrap_or_default().to_string(),
        ),
        ("depth", args.depth.to_string()),
        ("from", humantime::format_duration(args.from).to_string()),
        ("routine", args.routine.to_string()),
        ("distinct", args.distinct.to_string()),
    ];
    take_share(&mut rig, args.sharding, &scenarios, &job)?;
    let sweep = Sweep {
        rig,
        seeds: args.selection.seeds(),
        depth: args.depth,
        from: args.from,
        routine: args.routine,
        distinct: args.distinct,
        out: args.out,
    };
    let report = sweep.run(&scenarios);
    let verdict = output.report(&report)?;
    for (file, plan) in report.plans_to_save() {
        std::fs::create_dir_all(&sweep.out).map_err(Error::writing(&sweep.out))?;
        save(file, plan)?;
    }
    Ok(verdict)
}

pub(super) fn shrink(args: args::Shrink) -> Outcome {
    let (scenario, seed) = case(&args.case)?;
    let mut rig = Rig {
        progress: progress_bar("runs", false),
        ..rig(args.world, args.effort)
    };
    rig.budget.get_or_insert(SHRINK_BUDGET);
    let Some(shrunk) = explore::shrink(&rig, &scenario, seed) else {
        eprintln!(
            "seed {seed} of {} breaks nothing, so there is nothing to shrink",
            scenario.name()
        );
        return Ok(Verdict::Inconclusive);
    };
    let file = shrunk.to_scenario_file(&rig, scenario.name(), seed);

    let size = |plan: &Plan| {
        let (steps, nodes) = (
            Count(plan.steps.len() as u64, "step"),
            Count(plan.cluster.nodes.len() as u64, "node"),
        );
        format!(
            "{steps}, {nodes}, {}",
            humantime::format_duration(plan.duration)
        )
    };
    let (reproduced, fresh) = shrunk.reproduced;
    let mut summary = format!(
        "shrunk from {} to {}, in {}\n{reproduced} of {fresh} fresh seeds also break {}\n",
        size(&shrunk.before),
        size(&shrunk.plan),
        Count(shrunk.runs, "run"),
        shrunk.broken,
    );
    if shrunk.cut_short {
        summary += "time ran out: a longer --for may find a smaller one\n";
    }
    let Some(out) = args.out else {
        print(file)?;
        eprint!("{summary}");
        return Ok(Verdict::Pass);
    };
    // Shown first, so that the work survives a file that cannot be written.
    print(format_args!("{file}\n{summary}"))?;
    save(&out, &file)?;
    let origin = Origin {
        file: Some(out),
        ..rig.origin(scenario.name(), &shrunk.plan, shrunk.seed)
    };
    print(format_args!("replay: {}\n", origin.command("replay")))?;
    Ok(Verdict::Pass)
}

pub(super) fn guards(args: args::Guards) -> Outcome {
    let scenarios = scenarios(&args.selection.paths)?;
    let output = Output::open(args.output)?;
    let chosen = |guard: &Guard| args.without.is_empty() || args.without.contains(guard);
    let world = args::World {
        engine: args.engine,
        without: None,
    };
    let seeds = args.selection.seeds().unwrap_or_default();
    let guards: Vec<_> = Guard::VARIANTS.iter().copied().filter(chosen).collect();
    let mut rig = Rig {
        progress: progress_bar("guards", true),
        ..interruptible(world, args.effort)?
    };
    let names: Vec<&str> = guards.iter().map(Into::into).collect();
    let job = [
        ("command", "guards".into()),
        ("seeds", seeds.to_string()),
        ("guards", names.join(" ")),
        ("strict", args.strict.to_string()),
    ];
    take_share(&mut rig, args.sharding, &scenarios, &job)?;
    let hunt = Hunt {
        guards: rig.share_of(guards),
        rig,
        seeds,
        strict: args.strict,
    };
    output.report(&hunt.run(&scenarios))
}

pub(super) fn weights(args: args::Weights) -> Outcome {
    let mut campaign = Campaign::new(scenarios(&args.selection.paths)?);
    campaign.seeds = args.selection.seeds().unwrap_or_default();
    campaign.rig = Rig {
        progress: progress_bar("seeds", true),
        ..rig(args::World::default(), args.effort)
    };
    let report = campaign.run();
    let mut table = String::from(
        "# How strongly generated chaos is drawn to each window. Written by `pinfall weights`.\n",
    );
    for (window, visits) in &report.coverage().windows {
        // The square root keeps common windows in play: they are common in production too.
        let per_run = visits.reached as f64 / report.runs().max(1) as f64;
        let _ = writeln!(
            table,
            "\"{window}\" = {:.0}",
            (60.0 / per_run.sqrt()).clamp(10.0, 60.0)
        );
    }
    print(table)?;
    eprint!("{report}");
    Ok(report.verdict())
}

/// A scenario that two paths lead to is run once.
pub(super) fn scenarios(paths: &[PathBuf]) -> Result<Vec<Scenario>, Error> {
    if paths.is_empty() {
        return Ok(Scenario::built_in());
    }
    let mut scenarios = paths
        .iter()
        .flat_map(Scenario::find_each)
        .collect::<Result<Vec<_>, _>>()?;
    let mut names = BTreeSet::new();
    scenarios.retain(|scenario| names.insert(scenario.name().to_owned()));
    Ok(scenarios)
}

fn case(case: &args::Case) -> Result<(Scenario, u64), Error> {
    let [scenario] = <[Scenario; 1]>::try_from(Scenario::find(&case.path)?).map_err(|found| {
        let (path, count) = (case.path.display(), found.len());
        Error::Usage(format!(
            "{path} holds {count} scenarios; name one, such as {}",
            found[0].name()
        ))
    })?;
    let seed = case.seed.or(scenario.seed()).unwrap_or(0);
    Ok((scenario, seed))
}

/// A rig whose work Ctrl-C ends early, with a report.
pub(super) fn interruptible(world: args::World, effort: args::Effort) -> Result<Rig, Error> {
    Ok(Rig {
        interrupted: interrupt::watch().map_err(Error::doing("listen for Ctrl-C"))?,
        ..rig(world, effort)
    })
}

fn rig(world: args::World, effort: args::Effort) -> Rig {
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
