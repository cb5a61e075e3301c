//! The commands that search among many runs: `sweep`, `explore`, `shrink` and `guards`.

use std::{path::PathBuf, time::Duration};

use super::{
    Error, Flags, Outcome, Program, args,
    output::{Output, print, progress_bar, save},
    runner::{interruptible, replaying},
    selection::{case, scenarios, selected},
    shards::take_share,
};
use crate::{
    explore::{self, Folder, Guided, Hunt, Keeper, Runner, Sweep, fresh_seed},
    report::{Count, Origin, Report, Verdict},
    scenario::{Guard, Plan, Scenario},
};

const SHRINK_BUDGET: Duration = Duration::from_secs(60);
const EXPLORE_BUDGET: Duration = Duration::from_secs(60);

pub(super) fn sweep<S: Program>(args: args::Sweep<S>) -> Outcome {
    let mut scenarios = selected(&args.selection)?;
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
        ("whole", args.whole.to_string()),
    ];
    args.saving.apply(&mut runner);
    take_share(&mut runner, args.sharding, &scenarios, &job)?;
    let sweep = Sweep {
        runner,
        seeds: args.selection.seeds(),
        depth: args.depth,
        from: args.from,
        routine: args.routine,
        distinct: args.distinct,
        whole: args.whole,
    };
    conclude(&sweep.runner, sweep.run(&scenarios), &output, &args.saving)
}

pub(super) fn explore<S: Program>(mut args: args::Explore<S>) -> Outcome {
    let mut starts = scenarios(&args.paths)?;
    if args.paths.is_empty() {
        starts = Guided::starts_among(&starts);
    }
    let (corpus, output) = (corpus(args.corpus.corpus)?, Output::open(args.output)?);
    if args.runs.is_none() {
        args.effort.budget.get_or_insert(EXPLORE_BUDGET);
    }
    let mut runner = Runner {
        progress: progress_bar("runs", false),
        ..interruptible(args.world, args.effort)?
    };
    args.saving.apply(&mut runner);
    let job = [
        ("command", "explore".into()),
        ("seed", format!("{:?}", args.seed)),
        ("runs", format!("{:?}", args.runs)),
    ];
    take_share(&mut runner, args.sharding, &starts, &job)?;
    let seed = args.seed.unwrap_or_else(fresh_seed);
    let guided = Guided {
        runner,
        seed,
        runs: args.runs,
        corpus,
    };
    conclude(&guided.runner, guided.run(&starts), &output, &args.saving)
}

pub(super) fn corpus<S: Program>(path: Option<PathBuf>) -> Result<Folder<S>, Error> {
    let Some(path) = path else {
        return Ok(Folder::default());
    };
    std::fs::create_dir_all(&path).map_err(Error::writing(&path))?;
    Ok(Folder::read(path)?)
}

fn conclude<S: Program>(
    runner: &Runner<S>,
    report: Report,
    output: &Output,
    saving: &args::Saving,
) -> Outcome {
    let saved = Keeper::save_named(&report);
    let verdict = output.report(&runner.explained(report));
    saved.map_err(Error::writing(&saving.out)).and(verdict)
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
    let scenarios = selected(&args.selection)?;
    let output = Output::open(args.output)?;
    let chosen = |guard: &Guard| args.without.is_empty() || args.without.contains(&guard.name);
    let world = args::World::on(args.engine);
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
    output.report(&hunt.runner.explained(hunt.run(&scenarios)))
}
