//! `pinfall gate`, and the folder that it leaves.

use super::{
    Error, Outcome, Program, args,
    exploring::corpus,
    output::{Output, stage_bar},
    runner::interruptible,
    selection::selected,
    shards::take_share,
};
use crate::explore::{Gate, Keeper, Runner, add_findings};

pub(super) fn gate<S: Program>(mut args: args::Gate<S>) -> Outcome {
    let scenarios = selected(&args.selection)?;
    let seeds = args.selection.seeds().unwrap_or_default();
    let search = args
        .effort
        .budget
        .take()
        .zip(Some(corpus(args.corpus.corpus)?));
    let mut runner = Runner {
        progress: stage_bar(),
        keeper: Keeper::new(args.out.join(Gate::<S>::FOUND), true),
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
        search,
        exhaustive: args.exhaustive,
    };
    let mut report = gate.runner.explained(gate.run(&scenarios));
    let saved = add_findings(&gate.runner, &mut report, &args.out);
    let verdict = output.report(&report);
    let lacks_built_ins =
        !args.selection.paths.is_empty() && !args.selection.built_in && !S::built_in().is_empty();
    if lacks_built_ins && shard.is_none() && !report.windows_missed().is_empty() {
        output.text("To gate the built-in scenarios and these together, add --built-in.\n")?;
    }
    saved.map_err(Error::writing(&args.out)).and(verdict)
}
