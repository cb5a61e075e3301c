//! The release gate: every kind of exploration in turn, in one report.

use std::time::Duration;

use super::{Campaign, Guided, Hunt, Runner, Seeds, Suite, Sweep, fresh_seed, guided::Folder};
use crate::{
    report::{Report, Stage},
    scenario::Scenario,
};

pub(crate) struct Gate<S: Suite> {
    pub runner: Runner<S>,
    /// For the scenarios and the guards.
    pub seeds: Seeds,
    /// How long to end with `explore` for, and from which corpus.
    pub search: Option<(Duration, Folder<S>)>,
    /// Whether to sweep a point even if one like it has been tried.
    pub exhaustive: bool,
}

impl<S: Suite> Gate<S> {
    /// Within its folder, the one for failures as they are found.
    pub const FOUND: &str = "found";

    /// Every stage runs whatever the earlier ones found, so that shards add up to the same report.
    pub fn run(&self, scenarios: &[Scenario<S>]) -> Report {
        let mut written = scenarios.to_vec();
        written.retain(|scenario| !scenario.generates_steps());
        let mut report = self.runner.empty_report();
        let mut stage = |stage: Stage, work: &dyn Fn(Runner<S>) -> Report| {
            let done = match self.runner.is_interrupted() {
                true => self.runner.empty_report(),
                false => work(self.runner_for(stage.into())),
            };
            report.add_stage(stage, done);
        };
        stage(Stage::Scenarios, &|runner| {
            Campaign::on(runner, scenarios, self.seeds.clone()).try_seeds()
        });
        stage(Stage::Guards, &|runner| self.hunt(runner).run(scenarios));
        stage(Stage::Sweep, &|runner| {
            Sweep {
                distinct: !self.exhaustive,
                ..Sweep::new(runner)
            }
            .run(&written)
        });
        if let Some((budget, corpus)) = &self.search {
            stage(Stage::FreshSeeds, &|mut runner| {
                runner.budget = Some(*budget);
                let (seed, corpus) = (fresh_seed(), corpus.clone());
                Guided {
                    runner,
                    seed,
                    runs: None,
                    corpus,
                }
                .run(&Guided::starts_among(scenarios))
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
}
