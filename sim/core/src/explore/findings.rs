//! Shrinks a report's failures, and saves each as a scenario file beside its timeline.

use std::{io, path::Path, time::Duration};

use super::{
    Keeper, Runner, Suite,
    keeper::{save, word},
    shrink,
    shrink::Shrunk,
};
use crate::{
    report::{Failure, Finding, Origin, Report, page},
    scenario::Scenario,
};

/// For each kind of failure.
const SHRINK_BUDGET: Duration = Duration::from_secs(20);

/// Keeps the smallest failure of each kind, and writes every file that the report's commands name.
pub(crate) fn add_findings<S: Suite>(
    runner: &Runner<S>,
    report: &mut Report,
    out: &Path,
) -> io::Result<()> {
    let runner = &Runner {
        keeper: Keeper::default(),
        fail_fast: false,
        ..runner.clone()
    };
    let groups = report.failure_groups();
    let smallest: Vec<_> = groups.iter().map(|group| group[0].clone()).collect();
    for failure in smallest {
        report.add_finding(&failure.invariant, keep(runner, &failure, out)?);
    }
    Keeper::save_named(report)
}

pub(super) fn scenario_of<S: Suite>(failure: &Failure) -> Scenario<S> {
    Scenario::parse(&failure.scenario, &failure.plan).expect("a printed plan reads back")
}

pub(super) fn shrink_failure<S: Suite>(runner: &Runner<S>, failure: &Failure) -> Option<Shrunk<S>> {
    runner.progress.reset();
    runner
        .progress
        .set_prefix(format!("shrinking {}", failure.invariant));
    let runner = Runner {
        budget: Some(SHRINK_BUDGET),
        ..runner.clone()
    };
    let shrunk = shrink(&runner, &scenario_of(failure), failure.seed);
    shrunk.filter(|shrunk| shrunk.broken == failure.invariant)
}

fn keep<S: Suite>(runner: &Runner<S>, failure: &Failure, out: &Path) -> io::Result<Finding> {
    let Failure {
        scenario: name,
        invariant,
        ..
    } = failure;
    let shrunk = shrink_failure(runner, failure);
    let (plan, seed, text) = match &shrunk {
        Some(shrunk) => (
            shrunk.plan.clone(),
            shrunk.seed,
            shrunk.to_scenario_file(runner, name, failure.seed),
        ),
        None => (
            scenario_of(failure).plan(failure.seed),
            failure.seed,
            failure.plan.clone(),
        ),
    };
    // Named by its content, so that no shard or later search overwrites another's finding.
    let hash = xxhash_rust::xxh3::xxh3_64(text.as_bytes()) as u32;
    let stem = word(invariant);
    let file = out.join(format!("{stem}-{hash:08x}.toml"));
    let origin = Origin {
        file: Some(file.clone()),
        ..runner.origin(name, &plan, seed)
    };
    let (replayed, run) = runner.replay(&file.to_string_lossy(), &plan, seed);
    save(&file, &text)?;
    // A run that wrecks the harness leaves no events.
    let timeline = run.is_some().then(|| file.with_extension("html"));
    if let Some((run, timeline)) = run.zip(timeline.as_ref()) {
        save(
            timeline,
            &page(&origin, &run, &replayed, S::page(&run.ledger)),
        )?;
    }
    Ok(Finding {
        steps: plan.steps.len() as u64,
        shrunk: shrunk.is_some(),
        replay: origin.command("replay"),
        file,
        timeline,
    })
}

impl<S: Suite> Shrunk<S> {
    /// The result as a file that says where it came from.
    pub fn to_scenario_file(&self, runner: &Runner<S>, scenario: &str, seed: u64) -> String {
        let guard = runner.options.without;
        let condition = guard.map_or(String::new(), |guard| format!(" without {guard}"));
        let broken = &self.broken;
        let description =
            format!("Breaks {broken}{condition}. Shrunk from seed {seed} of {scenario}.");
        self.plan.to_scenario_file(&description, self.seed)
    }
}
