//! `pinfall gate`, and the folder that it leaves.

use super::{
    Error, Outcome, args,
    output::{Output, save, stage_bar},
    rig::interruptible,
    selection::scenarios,
    shards::take_share,
};
use crate::explore::{Gate, Rig};

pub(super) fn gate(mut args: args::Gate) -> Outcome {
    let scenarios = scenarios(&args.selection.paths)?;
    let seeds = args.selection.seeds().unwrap_or_default();
    let fresh = args.effort.budget.take();
    let mut rig = Rig {
        progress: stage_bar(),
        ..interruptible(args.world, args.effort)?
    };
    let job = [
        ("command", "gate".into()),
        ("seeds", seeds.to_string()),
        ("exhaustive", args.exhaustive.to_string()),
    ];
    take_share(&mut rig, args.sharding, &scenarios, &job)?;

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
        rig,
        seeds,
        fresh,
        exhaustive: args.exhaustive,
        out: args.out,
    };
    let (report, findings) = gate.run(&scenarios);
    let verdict = output.report(&report);
    let findings = findings.iter().map(|(file, text)| (&**file, &**text));
    for (file, text) in findings.chain(report.plans_to_save()) {
        save(file, text)?;
    }
    verdict
}
