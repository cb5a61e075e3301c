//! Finds out, by running it again without them, which steps a failure needs.

use rayon::iter::{IntoParallelIterator, ParallelIterator};

use super::{Runner, Suite, findings::scenario_of, shrink::needed_steps, trial::attempt};
use crate::{
    engine::EngineKind,
    report::{CameBack, Report},
};

/// How often a failure that need not replay is run again.
pub(super) const RERUNS: u64 = 4;

impl<S: Suite> Runner<S> {
    /// Explains the first failure of each kind in each scenario.
    pub fn explained(&self, mut report: Report) -> Report {
        let runner = Runner {
            budget: None,
            fail_fast: false,
            ..self.clone()
        };
        for failure in report.unexplained() {
            if self.options.engine == EngineKind::Real || self.is_interrupted() {
                break;
            }
            self.progress.reset();
            self.progress
                .set_prefix(format!("explaining {}", failure.invariant));
            // Step ids survive in the printed plan, and so do the names that the story shows.
            let plan = scenario_of::<S>(failure).plan(failure.seed);
            if !S::REPLAYS {
                let fails_again = |_: &u64| {
                    let run = attempt(&runner.origin("", &plan, failure.seed));
                    run.is_ok_and(|run| {
                        run.judgement
                            .violations
                            .iter()
                            .any(|it| it.property.to_string() == failure.invariant)
                    })
                };
                let (_, times) =
                    runner.explore(|_| (0..RERUNS).into_par_iter().filter(fails_again).count());
                failure.came_back = Some(CameBack {
                    times: times as u64,
                    of: RERUNS,
                });
            }
            if let Some((run, needed)) = needed_steps(&runner, &plan, failure) {
                failure.explain(&plan, &run, needed);
            }
        }
        report
    }
}
