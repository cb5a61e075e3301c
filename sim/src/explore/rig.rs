//! What every kind of exploration shares: how runs are made, on how many threads, and for how long.

use std::{
    io::Write,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

use indicatif::ProgressBar;

use crate::{
    report::{Failure, Origin, Report, Timeline},
    scenario::Plan,
    world::{self, Options, Run},
};

/// Unoptimised builds nest the gateway's futures deeply.
const STACK_BYTES: usize = 32 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Rig {
    pub options: Options,
    /// Zero means one for each core.
    pub jobs: usize,
    /// No run starts after this much real time.
    pub budget: Option<Duration>,
    /// How printed commands start.
    pub program: String,
    pub progress: ProgressBar,
    /// Always `world::run`, except where a test needs a world with a flaw.
    pub world: fn(&Plan, u64, &Options) -> Run,
}

impl Default for Rig {
    fn default() -> Self {
        Self {
            options: Options::default(),
            jobs: 0,
            budget: None,
            program: "pinfall".into(),
            progress: ProgressBar::hidden(),
            world: world::run,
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

impl Rig {
    /// Does `work` on the rig's threads, and returns the report of the runs that it made.
    pub fn explore<T: Send>(&self, work: impl FnOnce(&Bench) -> T + Send) -> (Report, T) {
        let bench = Bench {
            rig: self,
            started: real_now(),
            report: Mutex::default(),
        };
        let threads = rayon::ThreadPoolBuilder::new()
            .num_threads(self.jobs)
            .stack_size(STACK_BYTES);
        let result = threads
            .build()
            .expect("the system has threads to spare")
            .install(|| work(&bench));
        self.progress.finish_and_clear();
        let report = std::mem::take(&mut *bench.report());
        (report.finish(real_now() - bench.started), result)
    }

    pub fn origin<'a>(&'a self, scenario: &'a str, plan: &'a Plan, seed: u64) -> Origin<'a> {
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

/// A rig at work.
pub(crate) struct Bench<'a> {
    pub rig: &'a Rig,
    started: Instant,
    report: Mutex<Report>,
}

impl Bench<'_> {
    pub fn report(&self) -> MutexGuard<'_, Report> {
        self.report
            .lock()
            .expect("nothing panics while holding the report")
    }

    pub fn out_of_time(&self) -> bool {
        self.rig
            .budget
            .is_some_and(|budget| real_now() - self.started >= budget)
    }

    /// Makes a run and counts it, leaving its verdict to the caller.
    pub fn run(&self, origin: &Origin) -> Result<Run, Box<Failure>> {
        let result = self.attempt(origin);
        match &result {
            Ok(run) => self.report().count_run(origin.scenario, origin.plan, run),
            Err(_) => self.report().count_wreck(origin.scenario),
        }
        result
    }

    /// Makes a run and reports whatever is wrong with it. With `twice`, that includes not replaying.
    pub fn judge(&self, origin: &Origin, twice: bool) -> Option<Run> {
        let run = self
            .run(origin)
            .map_err(|failure| self.report().add_failure(*failure))
            .ok()?;
        let mut failures = Vec::from_iter(Failure::of(origin, &run));
        if twice {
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

    /// Writes a run's timeline to standard error in one piece, whatever other threads are doing.
    pub fn show(&self, origin: &Origin, run: &Run) {
        let text = format!(
            "{}, seed {}\n{}",
            origin.scenario,
            origin.seed,
            Timeline::new(origin.plan, run)
        );
        // Losing the log must not lose the verdict.
        let _ = self
            .rig
            .progress
            .suspend(|| std::io::stderr().write_all(text.as_bytes()));
    }

    fn attempt(&self, origin: &Origin) -> Result<Run, Box<Failure>> {
        let run = AssertUnwindSafe(|| (self.rig.world)(origin.plan, origin.seed, origin.options));
        catch_unwind(run).map_err(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str);
            let message = message.or(panic.downcast_ref::<&str>().copied());
            Box::new(Failure::of_panic(origin, message.unwrap_or("no message")))
        })
    }
}
