//! The commands that search among many runs: `sweep`, `shrink`, `guards` and `weights`.

use std::{fmt::Write, time::Duration};

use strum::VariantArray;

use super::{
    Error, Outcome, args,
    output::{Output, print, progress_bar, save},
    rig::{interruptible, rig},
    selection::{case, scenarios},
    shards::take_share,
};
use crate::{
    explore::{self, Campaign, Hunt, Rig, Sweep},
    report::{Count, Origin, Verdict},
    scenario::{Plan, Scenario},
    world::Guard,
};

const SHRINK_BUDGET: Duration = Duration::from_secs(60);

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
    let verdict = output.report(&report);
    for (file, plan) in report.plans_to_save() {
        std::fs::create_dir_all(&sweep.out).map_err(Error::writing(&sweep.out))?;
        save(file, plan)?;
    }
    verdict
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
    rig.options.only_people = args.people;
    let names: Vec<&str> = guards.iter().map(Into::into).collect();
    let job = [
        ("command", "guards".into()),
        ("seeds", seeds.to_string()),
        ("guards", names.join(" ")),
        ("strict", args.strict.to_string()),
        ("people", args.people.to_string()),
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
    let scenarios = scenarios(&args.selection.paths)?;
    let seeds = args.selection.seeds().unwrap_or_default();
    let rig = Rig {
        progress: progress_bar("seeds", true),
        ..rig(args::World::default(), args.effort)
    };
    let report = Campaign::on(rig, &scenarios, seeds).run();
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
