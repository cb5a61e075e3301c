//! `pinfall gate`, and the folder that it leaves.

use super::{
    Error, Outcome, Program, args,
    output::{Output, stage_bar},
    runner::interruptible,
    selection::scenarios,
    shards::take_share,
};
use crate::explore::{Gate, Runner, save_findings};

pub(super) fn gate<S: Program>(mut args: args::Gate<S>) -> Outcome {
    let scenarios = scenarios(&args.selection.paths)?;
    let seeds = args.selection.seeds().unwrap_or_default();
    let fresh = args.effort.budget.take();
    let mut runner = Runner {
        progress: stage_bar(),
        ..interruptible(args.world, args.effort)?
    };
    let job = [
        ("command", "gate".into()),
        ("seeds", seeds.to_string()),
        ("exhaustive", args.exhaustive.to_string()),
    ];
    take_share(&mut runner, args.sharding, &scenarios, &job)?;

    // Shards may share the folder.
    let shard = args.sharding.shard;
    let suffix = shard.map_or(String::new(), |shard| {
        format!("-{}-of-{}", shard.index, shard.of)
    });
    for (path, stem, extension) in [
        (&mut args.output.json, "report", "json"),
        (&mut args.output.junit, "junit", "xml"),
        (&mut args.output.summary, "summary", "md"),
    ] {
        path.get_or_insert(args.out.join(format!("{stem}{suffix}.{extension}")));
    }
    std::fs::create_dir_all(&args.out).map_err(Error::writing(&args.out))?;
    let output = Output::open(args.output)?;

    let gate = Gate {
        runner,
        seeds,
        fresh,
        exhaustive: args.exhaustive,
        out: args.out,
    };
    let mut report = gate.run(&scenarios);
    let saved = save_findings(&gate.runner, &mut report, &gate.out);
    let verdict = output.report(&report);
    saved.map_err(Error::writing(&gate.out))?;
    verdict
}
