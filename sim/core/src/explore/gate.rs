//! The release gate: every kind of exploration in turn, in one report.

use std::{
    path::PathBuf,
    time::{Duration, SystemTime},
};

use super::{Campaign, Hunt, Runner, Seeds, Suite, Sweep};
use crate::{
    report::{Report, Stage},
    scenario::Scenario,
};

pub(crate) struct Gate<S: Suite> {
    pub runner: Runner<S>,
    /// For the scenarios and the guards.
    pub seeds: Seeds,
    /// How long to go on with seeds that no earlier gate has tried.
    pub fresh: Option<Duration>,
    /// Whether to sweep a point even if one like it has been tried.
    pub exhaustive: bool,
    /// The folder that the commands of failures point into.
    pub out: PathBuf,
}

impl<S: Suite> Gate<S> {
    /// Every stage runs whatever the earlier ones found, so that shards add up to the same report.
    pub fn run(&self, scenarios: &[Scenario<S>]) -> Report {
        let (generated, written): (Vec<_>, Vec<_>) = scenarios
            .iter()
            .cloned()
            .partition(Scenario::generates_steps);

        let mut report = self.runner.empty_report();
        let mut stage = |stage: Stage, work: &dyn Fn(Runner<S>) -> Report| {
            let done = match self.runner.is_interrupted() {
                true => self.runner.empty_report(),
                false => work(self.runner_for(stage.into())),
            };
            report.add_stage(stage, done);
        };
        stage(Stage::Scenarios, &|runner| {
            Campaign::on(runner, scenarios, self.seeds.clone()).explore()
        });
        stage(Stage::Guards, &|runner| self.hunt(runner).run(scenarios));
        stage(Stage::Sweep, &|runner| self.sweep(runner, &written));
        if self.fresh.is_some() {
            // A written scenario has few other runs in it. Use them only if there is nothing else.
            let varied = if generated.is_empty() {
                &written
            } else {
                &generated
            };
            stage(Stage::FreshSeeds, &|mut runner| {
                runner.budget = self.fresh;
                Campaign::on(runner, varied, fresh_seeds()).explore()
            });
        }

        report.conclude()
    }

    fn runner_for(&self, work: &str) -> Runner<S> {
        self.runner.progress.reset();
        self.runner.progress.set_prefix(work.to_owned());
        self.runner.clone()
    }

    fn hunt(&self, mut runner: Runner<S>) -> Hunt<S> {
        // A catch needs a run with every guard on to compare with.
        runner.options.without = None;
        Hunt {
            guards: runner.share_of(S::vocabulary().guards),
            runner,
            seeds: self.seeds.clone(),
            strict: false,
        }
    }

    fn sweep(&self, runner: Runner<S>, scenarios: &[Scenario<S>]) -> Report {
        let sweep = Sweep {
            runner,
            seeds: None,
            depth: 1,
            from: Duration::ZERO,
            routine: false,
            distinct: !self.exhaustive,
            out: self.out.clone(),
        };
        sweep.run(scenarios)
    }
}

/// Seeds from the time in microseconds, which passes faster than any gate uses them up.
#[expect(
    clippy::disallowed_methods,
    reason = "real time picks the seeds, never how one goes"
)]
fn fresh_seeds() -> Seeds {
    let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH);
    Seeds::Exactly(now.unwrap_or_default().as_micros() as u64..u64::MAX)
}
