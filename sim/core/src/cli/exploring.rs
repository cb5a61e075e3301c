//! The commands that search among many runs: `sweep`, `shrink` and `guards`.

use std::time::Duration;

use super::{
    Error, Flags, Outcome, Program, args,
    output::{Output, print, progress_bar, save},
    runner::{interruptible, replaying},
    selection::{case, scenarios},
    shards::take_share,
};
use crate::{
    explore::{self, Hunt, Runner, Sweep},
    report::{Count, Origin, Verdict},
    scenario::{Guard, Plan, Scenario},
};

const SHRINK_BUDGET: Duration = Duration::from_secs(60);

pub(super) fn sweep<S: Program>(args: args::Sweep<S>) -> Outcome {
    let mut scenarios = scenarios(&args.selection.paths)?;
    let output = Output::open(args.output)?;
    let named = |scenario: &Scenario<S>| {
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
    let mut runner = Runner {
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
    take_share(&mut runner, args.sharding, &scenarios, &job)?;
    let sweep = Sweep {
        runner,
        seeds: args.selection.seeds(),
        depth: args.depth,
        from: args.from,
        routine: args.routine,
        distinct: args.distinct,
        out: args.out,
    };
    let report = sweep.run(&scenarios);
    let verdict = output.report(&report);
    for (file, plan) in report.plans_to_save() {
        std::fs::create_dir_all(&sweep.out).map_err(Error::writing(&sweep.out))?;
        save(file, plan)?;
    }
    verdict
}

pub(super) fn shrink<S: Program>(args: args::Shrink<S>) -> Outcome {
    let (scenario, seed) = case(&args.case)?;
    let mut runner = Runner {
        progress: progress_bar("runs", false),
        ..replaying(args.world, args.effort)?
    };
    runner.budget.get_or_insert(SHRINK_BUDGET);
    let Some(shrunk) = explore::shrink(&runner, &scenario, seed) else {
        eprintln!(
            "seed {seed} of {} breaks nothing, so there is nothing to shrink",
            scenario.name()
        );
        return Ok(Verdict::Inconclusive);
    };
    let file = shrunk.to_scenario_file(&runner, scenario.name(), seed);

    let size = |plan: &Plan<S>| {
        let (steps, nodes) = (
            Count(plan.steps.len() as u64, "step"),
            Count(plan.nodes().len() as u64, "node"),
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
        ..runner.origin(scenario.name(), &shrunk.plan, shrunk.seed)
    };
    print(format_args!("replay: {}\n", origin.command("replay")))?;
    Ok(Verdict::Pass)
}

pub(super) fn guards<S: Program>(args: args::Guards<S>) -> Outcome {
    let scenarios = scenarios(&args.selection.paths)?;
    let output = Output::open(args.output)?;
    let chosen = |guard: &Guard| args.without.is_empty() || args.without.contains(&guard.name);
    let world = args::World {
        engine: args.engine,
        without: None,
        system: Default::default(),
    };
    let seeds = args.selection.seeds().unwrap_or_default();
    let guards: Vec<_> = S::vocabulary().guards.into_iter().filter(chosen).collect();
    let mut runner = Runner {
        progress: progress_bar("guards", true),
        ..interruptible(world, args.effort)?
    };
    args.own.apply(&mut runner.options).map_err(Error::Usage)?;
    let names: Vec<&str> = guards.iter().map(|guard| guard.name).collect();
    let job = [
        ("command", "guards".into()),
        ("seeds", seeds.to_string()),
        ("guards", names.join(" ")),
        ("strict", args.strict.to_string()),
        ("options", format!("{:?}", runner.options.own)),
    ];
    take_share(&mut runner, args.sharding, &scenarios, &job)?;
    let hunt = Hunt {
        guards: runner.share_of(guards),
        runner,
        seeds,
        strict: args.strict,
    };
    output.report(&hunt.run(&scenarios))
}
