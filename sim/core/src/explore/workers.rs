//! Hands jobs to worker processes, so that a run which hangs or aborts takes nothing else with it.

use std::sync::Mutex;

use serde::{Serialize, de::DeserializeOwned};

use super::{Runner, Suite, runner::Exploration, trial::Trial};
use crate::{
    isolation::{Child, Wreck, apart_from_forks},
    report::{Failure, Origin, Report},
    world::catch_quietly,
};

/// It owns all that it uses. In a fork, the C library hands the other threads' stacks to new threads.
type Serve<S, J, R> = dyn Fn(&mut Trial<S>, J) -> R + Send + Sync;

/// As many processes as there are threads that call at once.
pub(super) struct Workers<'a, S: Suite, J, R> {
    pub work: &'a Exploration<'a, S>,
    serve: Box<Serve<S, J, R>>,
    idle: Mutex<Vec<Child>>,
}

impl<S: Suite> Runner<S> {
    /// Runs that do not replay have processes of their own.
    pub(super) fn is_isolated(&self) -> bool {
        !self.hang_after.is_zero() && self.options.replays()
    }

    /// Whether the runs that count are made in workers. A campaign's own invariants are closures,
    /// which may look at or change anything in their process. Its workers only go ahead.
    pub(super) fn judges_in_workers(&self) -> bool {
        self.is_isolated() && self.options.invariants.is_empty()
    }

    /// For runs in this process.
    pub(super) fn here<T>(&self, work: impl FnOnce() -> T) -> T {
        match self.options.replays() {
            true => apart_from_forks(work),
            false => work(),
        }
    }
}

impl<'a, S, J, R> Workers<'a, S, J, R>
where
    S: Suite,
    J: Serialize + DeserializeOwned,
    R: Serialize + DeserializeOwned,
{
    pub fn new(
        work: &'a Exploration<'a, S>,
        serve: impl Fn(&mut Trial<S>, J) -> R + Send + Sync + 'static,
    ) -> Self {
        // Installs the panic hook, which takes a lock that a worker could not be sure to get.
        drop(catch_quietly(|| ()));
        Self {
            work,
            serve: Box::new(serve),
            idle: Mutex::default(),
        }
    }

    /// Has a job done, and leaves its report to the caller.
    pub fn ask(&self, job: J) -> Result<(Report, R), Wreck> {
        let runner = self.work.runner;
        if runner.is_isolated() {
            // A new worker may have inherited a held lock, and any may be killed from outside.
            let answer = self.ask_worker(&job).or_else(|wreck| match wreck {
                Wreck::Blocked(_) | Wreck::Signal(libc::SIGKILL) => self.ask_worker(&job),
                _ => Err(wreck),
            })?;
            if runner.judges_in_workers() {
                return Ok(answer);
            }
        }
        Ok(runner.here(|| serve(&*self.serve, runner, job)))
    }

    /// Has a job done, and its runs reported.
    pub fn call(&self, job: J) -> Result<R, Wreck> {
        let (report, output) = self.ask(job)?;
        self.work.absorb(report);
        Ok(output)
    }

    pub fn ask_worker(&self, job: &J) -> Result<(Report, R), Wreck> {
        let idle = || self.idle.lock().expect("nothing panics while holding it");
        let spare = idle().pop();
        let mut worker = spare.unwrap_or_else(|| {
            let mut runner = self.work.runner.clone();
            runner.options.invariants.clear();
            let job_server = &*self.serve;
            Child::serving(runner.hang_after, |job| serve(job_server, &runner, job))
        });
        let answer = worker.ask(job)?;
        idle().push(worker);
        Ok(answer)
    }
}

fn serve<S: Suite, J, R>(serve: &Serve<S, J, R>, runner: &Runner<S>, job: J) -> (Report, R) {
    let mut trial = Trial::new(runner);
    let output = serve(&mut trial, job);
    (trial.report, output)
}

impl Report {
    /// The report of a run that took its worker with it.
    pub(super) fn of_wreck<S: Suite>(origin: &Origin<S>, wreck: Wreck) -> Self {
        let mut report = Self::default();
        report.count_wreck(origin.scenario);
        report.add_failure(Failure::of_wreck(origin, wreck));
        report
    }
}
