//! What every kind of exploration shares: how runs are made, on how many threads, and for how long.

use std::{
    io::Write,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use indicatif::ProgressBar;

use super::{Keeper, Suite};
use crate::{
    report::{Origin, Report, Share},
    scenario::Plan,
    world::Options,
};

/// Unoptimised builds nest a system's futures deeply.
pub(crate) const STACK_BYTES: usize = 32 << 20;
pub(crate) const HANG_AFTER: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub(crate) struct Runner<S: Suite> {
    pub options: Options<S>,
    /// Zero means one for each core.
    pub jobs: usize,
    /// No run starts after this much real time.
    pub budget: Option<Duration>,
    /// Nor does any once this is set.
    pub interrupted: Arc<AtomicBool>,
    /// Nor, with this, once something has failed.
    pub fail_fast: bool,
    /// How long code may run without an `await`. Zero makes runs in this process, with no limit.
    pub hang_after: Duration,
    pub keeper: Keeper,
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
            fail_fast: false,
            hang_after: HANG_AFTER,
            keeper: Keeper::default(),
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
        let threads = threads.build().expect("the system has threads to spare");
        // A thread that is still starting holds locks, which a worker would inherit.
        threads.broadcast(|_| ());
        let result = threads.install(|| search(&work));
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
        self.runner.is_interrupted()
            || self.runner.budget.is_some_and(spent)
            || self.runner.fail_fast && self.report().has_failures()
    }

    /// Takes in what some runs came to, and saves their failures at once.
    pub fn absorb(&self, report: Report) {
        for failure in report.failures() {
            self.runner
                .keeper
                .found(failure)
                .iter()
                .for_each(|news| self.tell(news));
        }
        self.report().absorb(report);
    }

    /// Writes to standard error in one piece, whatever other threads are doing.
    pub fn tell(&self, text: &str) {
        // Losing the terminal must not lose the verdict.
        drop(
            self.runner
                .progress
                .suspend(|| std::io::stderr().write_all(text.as_bytes())),
        );
    }
}
