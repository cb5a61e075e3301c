//! Finds out, by running it again without them, which steps a failure needs.

use super::{Runner, Suite, findings::scenario_of, shrink::needed_steps};
use crate::{engine::EngineKind, report::Report};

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
            if let Some((run, needed)) = needed_steps(&runner, &plan, failure) {
                failure.explain(&plan, &run, needed);
            }
        }
        report
    }
}
