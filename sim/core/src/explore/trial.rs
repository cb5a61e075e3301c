//! Makes runs on this thread, and reports on them.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Runner, Skipped, Suite};
use crate::{
    report::{Failure, Origin, Report},
    world::Run,
};

/// The runs of one job.
pub(crate) struct Trial<'a, S: Suite> {
    pub runner: &'a Runner<S>,
    pub report: Report,
    /// A plan that a search made may well come to nothing, which says nothing of its scenario.
    pub is_variation: bool,
}

impl<'a, S: Suite> Trial<'a, S> {
    pub fn new(runner: &'a Runner<S>) -> Self {
        Self {
            runner,
            report: Report::default(),
            is_variation: false,
        }
    }

    /// Makes a run and counts it, leaving its verdict to the caller.
    pub fn run(&mut self, origin: &Origin<S>) -> Result<Run<S>, Box<Failure>> {
        let result = attempt(origin);
        match &result {
            Ok(run) => self.report.count_run(origin, run),
            Err(_) => self.report.count_wreck(origin.scenario),
        }
        result
    }

    /// Makes a run and reports whatever is wrong with it. With `twice`, that includes not replaying.
    pub fn judge(&mut self, origin: &Origin<S>, twice: bool) -> Option<Run<S>> {
        let Skipped { parts, whole } = S::skipped(origin.plan, origin.options);
        if whole || !parts.is_empty() {
            self.report.skip(origin.scenario, parts, whole);
        }
        if whole {
            return None;
        }
        let run = self
            .run(origin)
            .map_err(|failure| self.report.add_failure(*failure))
            .ok()?;
        let mut failures = Vec::from_iter(Failure::of(origin, &run));
        if twice && origin.options.replays() {
            self.report.count_rerun();
            failures.extend(match attempt(origin) {
                Ok(again) => Failure::of_rerun(origin, &run, &again),
                Err(failure) => Some(*failure),
            });
        }
        failures
            .into_iter()
            .for_each(|failure| self.report.add_failure(failure));
        if let Some(cause) = &run.unfinished {
            self.report
                .doubt_run(origin, format!("a run was cut short: {cause}"));
        }
        if !(self.is_variation && run.judgement.is_empty) {
            for cause in &run.judgement.doubts {
                self.report.doubt_run(origin, cause.clone());
            }
        }
        Some(run)
    }
}

/// Makes a run that counts nowhere.
pub(super) fn attempt<S: Suite>(origin: &Origin<S>) -> Result<Run<S>, Box<Failure>> {
    let run = AssertUnwindSafe(|| S::run(origin.plan, origin.seed, origin.options));
    catch_unwind(run).map_err(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str);
        let message = message.or(panic.downcast_ref::<&str>().copied());
        Box::new(Failure::of_panic(origin, message.unwrap_or("no message")))
    })
}
