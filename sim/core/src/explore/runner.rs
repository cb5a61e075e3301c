//! What every kind of exploration shares: how runs are made, on how many threads, and for how long.

use std::{
    io::Write,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use indicatif::ProgressBar;

use super::{Skipped, Suite};
use crate::{
    engine::EngineKind,
    report::{Failure, Origin, Report, Share, Timeline},
    scenario::Plan,
    world::{Options, Run},
};

/// Unoptimised builds nest a system's futures deeply.
const STACK_BYTES: usize = 32 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Runner<S: Suite> {
    pub options: Options<S>,
    /// Zero means one for each core.
    pub jobs: usize,
    /// No run starts after this much real time.
    pub budget: Option<Duration>,
    /// Nor does any once this is set.
    pub interrupted: Arc<AtomicBool>,
    /// Set if other machines make the rest of the runs.
    pub share: Option<Share>,
    /// How printed commands start.
    pub program: String,
    pub progress: ProgressBar,
}

impl<S: Suite> Default for Runner<S> {
    fn default() -> Self {
        Self {
            options: Options::default(),
            jobs: 0,
            budget: None,
            interrupted: Arc::default(),
            share: None,
            program: "pinfall".into(),
            progress: ProgressBar::hidden(),
        }
    }
}

#[expect(
    clippy::disallowed_methods,
    reason = "real time decides how many runs are made, never how one goes"
)]
fn real_now() -> Instant {
    Instant::now()
}

impl<S: Suite> Runner<S> {
    /// Does `search` on the runner's threads, and returns the report of the runs that it made.
    pub fn explore<T: Send>(
        &self,
        search: impl FnOnce(&Exploration<S>) -> T + Send,
    ) -> (Report, T) {
        let work = Exploration {
            runner: self,
            started: real_now(),
            report: Mutex::new(Report::new(self.share.clone(), &S::vocabulary())),
        };
        let threads = rayon::ThreadPoolBuilder::new()
            .num_threads(self.jobs)
            .stack_size(STACK_BYTES);
        let result = threads
            .build()
            .expect("the system has threads to spare")
            .install(|| search(&work));
        self.progress.finish_and_clear();
        let report = std::mem::take(&mut *work.report());
        let wall = real_now() - work.started;
        (report.finish(wall, self.is_interrupted()), result)
    }

    /// The report of no runs at all.
    pub fn empty_report(&self) -> Report {
        Report::new(self.share.clone(), &S::vocabulary())
            .finish(Duration::ZERO, self.is_interrupted())
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Relaxed)
    }

    /// Whether this run falls to this shard. A hash keeps slow scenarios and reruns from piling up
    /// on one of them.
    pub fn owns(&self, scenario: &str, seed: u64) -> bool {
        self.share.as_ref().is_none_or(|share| {
            let hash = xxhash_rust::xxh3::xxh3_64_with_seed(scenario.as_bytes(), seed);
            share.part.owns(hash)
        })
    }

    /// This shard's part of a list that every shard has alike.
    pub fn share_of<T>(&self, mut work: Vec<T>) -> Vec<T> {
        if let Some(share) = &self.share {
            let mut numbers = 0..;
            work.retain(|_| numbers.next().is_some_and(|number| share.part.owns(number)));
        }
        work
    }

    pub fn origin<'a>(&'a self, scenario: &'a str, plan: &'a Plan<S>, seed: u64) -> Origin<'a, S> {
        Origin {
            program: &self.program,
            scenario,
            file: None,
            seed,
            plan,
            options: &self.options,
        }
    }
}

/// A runner at work.
pub(crate) struct Exploration<'a, S: Suite> {
    pub runner: &'a Runner<S>,
    started: Instant,
    report: Mutex<Report>,
}

impl<S: Suite> Exploration<'_, S> {
    pub fn report(&self) -> MutexGuard<'_, Report> {
        self.report
            .lock()
            .expect("nothing panics while holding the report")
    }

    pub fn out_of_time(&self) -> bool {
        let spent = |budget| real_now() - self.started >= budget;
        self.runner.is_interrupted() || self.runner.budget.is_some_and(spent)
    }

    /// Makes a run and counts it, leaving its verdict to the caller.
    pub fn run(&self, origin: &Origin<S>) -> Result<Run<S>, Box<Failure>> {
        let result = self.attempt(origin);
        match &result {
            Ok(run) => self.report().count_run(origin.scenario, origin.plan, run),
            Err(_) => self.report().count_wreck(origin.scenario),
        }
        result
    }

    /// Makes a run and reports whatever is wrong with it. With `twice`, that includes not replaying.
    pub fn judge(&self, origin: &Origin<S>, twice: bool) -> Option<Run<S>> {
        let real = origin.options.engine == EngineKind::Real;
        let Skipped { parts, whole } = S::skipped(origin.plan, origin.options);
        if whole || !parts.is_empty() {
            self.report().skip(origin.scenario, parts, whole);
        }
        if whole {
            return None;
        }
        let run = self
            .run(origin)
            .map_err(|failure| self.report().add_failure(*failure))
            .ok()?;
        let mut failures = Vec::from_iter(Failure::of(origin, &run));
        if twice && !real {
            self.report().count_rerun();
            failures.extend(match self.attempt(origin) {
                Ok(again) => Failure::of_rerun(origin, &run, &again),
                Err(failure) => Some(*failure),
            });
        }
        let mut report = self.report();
        failures
            .into_iter()
            .for_each(|failure| report.add_failure(failure));
        if let Some(cause) = &run.unfinished {
            report.add_doubt(
                origin.scenario,
                format!("a run was cut short: {cause}"),
                Some(origin),
            );
        }
        Some(run)
    }

    /// Makes a run that every shard needs to see. Only the shard that owns it counts and judges it.
    pub fn survey(&self, origin: &Origin<S>) -> Option<Run<S>> {
        match self.runner.owns(origin.scenario, origin.seed) {
            true => self.judge(origin, true),
            false => self.attempt(origin).ok(),
        }
    }

    /// Writes a run's timeline to standard error in one piece, whatever other threads are doing.
    pub fn show(&self, origin: &Origin<S>, run: &Run<S>) {
        let text = format!(
            "{}, seed {}\n{}",
            origin.scenario,
            origin.seed,
            Timeline::new(origin.plan, run)
        );
        // Losing the log must not lose the verdict.
        let _ = self
            .runner
            .progress
            .suspend(|| std::io::stderr().write_all(text.as_bytes()));
    }

    fn attempt(&self, origin: &Origin<S>) -> Result<Run<S>, Box<Failure>> {
        let run = AssertUnwindSafe(|| S::run(origin.plan, origin.seed, origin.options));
        catch_unwind(run).map_err(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str);
            let message = message.or(panic.downcast_ref::<&str>().copied());
            Box::new(Failure::of_panic(origin, message.unwrap_or("no message")))
        })
    }
}
