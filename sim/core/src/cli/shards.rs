//! `--shard` and `merge`.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, BufRead, BufReader},
    path::Path,
};

use xxhash_rust::xxh3::xxh3_64;

use super::{Error, Outcome, Program, args, output::Output};
use crate::{
    explore::Runner,
    report::{Report, Share},
    scenario::Scenario,
};

/// Gives the runner its share of a job, if there is a `--shard`. `flags` are the command, and those of
/// its own settings that decide which runs are made.
pub(super) fn take_share<S: Program>(
    runner: &mut Runner<S>,
    args::Sharding { shard }: args::Sharding,
    scenarios: &[Scenario<S>],
    flags: &[(&str, String)],
) -> Result<(), Error> {
    let Some(part) = shard else { return Ok(()) };
    // Many commits share a version number, and a seed means something else in each.
    let program = std::env::current_exe().and_then(fs::read);
    let program = program.map_err(Error::doing("read this program, to identify its build"))?;
    let contents = xxh3_64(format!("{scenarios:?}").as_bytes());
    let guard = runner.options.without;
    let common = [
        ("build", format!("{:016x}", xxh3_64(&program))),
        (
            "scenarios",
            format!("{} ({contents:016x})", scenarios.len()),
        ),
        ("flags", S::flags(&runner.options.own)),
        ("engine", runner.options.engine.to_string()),
        ("without", guard.map_or("none".into(), |g| g.to_string())),
    ];
    let job: BTreeMap<_, _> = (common.iter().chain(flags))
        .map(|(key, value)| (key.to_string(), value.clone()))
        .collect();
    runner.share = Some(Share { part, job });
    Ok(())
}

pub(super) fn merge<S: Program>(args: args::Merge) -> Outcome {
    let mut reports = Vec::new();
    for path in &args.files {
        let name = path.display().to_string();
        let report = read(path).map_err(Error::doing(format!("read {name} as a JSON report")))?;
        reports.push((name, report));
    }
    let merged = Report::merge(reports, &S::vocabulary()).map_err(Error::Usage)?;
    Output::open(args.output)?.report(&merged)
}

fn read(path: &Path) -> io::Result<Report> {
    const BOM: &[u8] = "\u{feff}".as_bytes();
    let mut file = BufReader::new(File::open(path)?);
    match file.fill_buf()? {
        [] => return Err(io::Error::other("it is empty, so its shard did not finish")),
        start if start.starts_with(BOM) => file.consume(BOM.len()),
        _ => {}
    }
    Ok(serde_json::from_reader(file)?)
}
