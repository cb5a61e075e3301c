//! Runs the failures that earlier campaigns saved, ahead of a campaign's own seeds.

use std::collections::BTreeSet;

use rayon::iter::{ParallelBridge, ParallelIterator};

use super::{Campaign, Seeds, Suite, runner::Exploration, workers::Workers};
use crate::{engine::EngineKind, report::Report, scenario::Scenario};

impl<S: Suite> Campaign<S> {
    /// Returns those that are runs of this campaign anyway, as a scenario's position and a seed, and
    /// runs the others.
    pub(super) fn retry_earlier(&self, work: &Exploration<S>) -> BTreeSet<(usize, u64)> {
        let (mut ahead, mut others) = (BTreeSet::new(), Vec::new());
        let options = &self.runner.options;
        if matches!(self.seeds, Seeds::One(_)) || options.engine == EngineKind::Real {
            return ahead;
        }
        for (position, saved) in self.runner.keeper.earlier(&self.scenarios, options.without) {
            let scenario = &self.scenarios[position];
            let saved = match saved {
                Ok(saved) => saved,
                Err(error) => {
                    work.report().doubt(
                        scenario.name(),
                        format!("a saved failure no longer reads. Mend it or delete it: {error}"),
                    );
                    continue;
                }
            };
            let seed = saved.seed().unwrap_or(0);
            let text = |scenario| self.plan(scenario, seed).to_scenario_file("", seed);
            match self.seeds.include(scenario, seed) && text(scenario) == text(&saved) {
                true => drop(ahead.insert((position, seed))),
                false => others.push(saved),
            }
        }
        self.retry(work, &self.runner.share_of(others));
        ahead
    }

    /// One that passes by now adds nothing to the report but its count, so that the digest is that of
    /// the seeds which were asked for.
    fn retry(&self, work: &Exploration<S>, saved: &[Scenario<S>]) {
        let saved = Vec::from_iter(saved.iter().map(|it| {
            let seed = it.seed().unwrap_or(0);
            (it.name().to_owned(), self.plan(it, seed), seed)
        }));
        let copy = saved.clone();
        let workers = Workers::new(work, move |trial, position: usize| {
            let (name, plan, seed) = &copy[position];
            trial.judge(&trial.runner.origin(name, plan, *seed), false);
        });
        (0..saved.len())
            .take_while(|_| !work.out_of_time())
            .par_bridge()
            .for_each(|position| {
                let (name, plan, seed) = &saved[position];
                let report = match workers.ask(position) {
                    Ok((report, ())) => report,
                    Err(wreck) => Report::of_wreck(&self.runner.origin(name, plan, *seed), wreck),
                };
                work.absorb(report.of_earlier_failure());
            });
    }
}
