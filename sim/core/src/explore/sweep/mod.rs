//! Tries a fault at every durable write and outward call of a run, whether or not it has a window.
//!
//! A run replays exactly up to the added fault, so the nth visit of one run is the nth of the next,
//! and a fork of the one is as good as the other.

mod jobs;
mod points;
mod trunk;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Mutex,
    time::Duration,
};

use rayon::prelude::*;

use self::{
    jobs::{Done, Job, Rest, Subject, Task},
    points::{OperationId, Recovery, Strike, Visit},
};
use super::{Runner, Seeds, Suite, workers::Workers};
use crate::{
    report::{Points, Report},
    scenario::{Operation, Scenario},
};

/// Each node's first few heartbeats and renewals stand for the rest.
const ROUTINE_VISITS: u32 = 2;
/// The most branches of one trunk, which is the least work that can be shared out or interrupted.
const BRANCHES: usize = 200;

pub(crate) struct Sweep<S: Suite> {
    pub runner: Runner<S>,
    /// By default, each scenario's own `seed`, or else zero.
    pub seeds: Option<Seeds>,
    /// 2 adds a power loss after each operation of the recovery from each crash.
    pub depth: u8,
    /// First faults start here.
    pub from: Duration,
    /// Whether to try every heartbeat and renewal too.
    pub routine: bool,
    /// Whether to leave a visit that is like an earlier one, in any of the scenarios.
    pub distinct: bool,
    /// Whether every point gets a run of its own, from its start to its end.
    pub whole: bool,
}

/// What the passes so far have swept.
#[derive(Default)]
struct Earlier {
    /// Of each visit: what it follows, its operation, and its side.
    kinds: BTreeSet<(Option<OperationId>, OperationId, bool)>,
    /// The crashes during start-up whose recoveries were swept.
    start_ups: BTreeSet<u64>,
}

/// The sweep of one seed of one scenario.
struct Pass<'a, S: Suite> {
    sweep: &'a Sweep<S>,
    workers: &'a Workers<'a, S, Job, Done>,
    subject: &'a Subject<S>,
    tally: &'a Mutex<Points>,
    scenario: usize,
    seed: u64,
}

impl<S: Suite> Sweep<S> {
    pub fn new(runner: Runner<S>) -> Self {
        Self {
            runner,
            seeds: None,
            depth: 1,
            from: Duration::ZERO,
            routine: false,
            distinct: false,
            whole: false,
        }
    }

    pub fn run(&self, scenarios: &[Scenario<S>]) -> Report {
        self.runner.progress.set_length(0);
        let tally = Mutex::default();
        let subject = &Subject {
            scenarios: scenarios.to_vec(),
            operations: S::vocabulary().operations,
            depth: self.depth,
        };
        let (mut report, ()) = self.runner.explore(|work| {
            let copy = subject.clone();
            let workers = &Workers::new(work, move |trial, job| copy.serve(trial, job));
            let mut earlier = Earlier::default();
            for (position, scenario) in scenarios.iter().enumerate() {
                let seeds = self
                    .seeds
                    .clone()
                    .unwrap_or(Seeds::One(scenario.seed().unwrap_or(0)));
                for seed in seeds.of(scenario) {
                    let pass = Pass {
                        sweep: self,
                        workers,
                        subject,
                        tally: &tally,
                        scenario: position,
                        seed,
                    };
                    if pass.out_of_time() {
                        break;
                    }
                    pass.start(&mut earlier);
                }
            }
        });
        let points: Points = tally.into_inner().expect("nothing panics while holding it");
        report.sweep = Some(Points {
            left: points.found - points.tried,
            ..points
        });
        report
    }
}

impl<S: Suite> Pass<'_, S> {
    fn name(&self) -> &str {
        self.subject.scenarios[self.scenario].name()
    }

    fn operation(&self, visit: &Visit) -> Operation {
        self.subject.operations[visit.op]
    }

    fn is_routine(&self, visit: &Visit) -> bool {
        !self.sweep.routine && self.operation(visit).is_routine && visit.nth > ROUTINE_VISITS
    }

    fn count(&self, count: impl FnOnce(&mut Points)) {
        count(&mut self.tally.lock().expect("nothing panics while holding it"));
    }

    fn start(&self, earlier: &mut Earlier) {
        // Every shard needs to see this run. Only one counts and judges it.
        let counts = self.sweep.runner.owns(self.name(), self.seed);
        let Some(Done::Surveyed(visits)) = self.call(None, Task::Survey, counts) else {
            return;
        };
        let mut points = Vec::new();
        for visit in visits
            .into_iter()
            .filter(|visit| visit.at >= self.sweep.from)
        {
            let familiar = !self.is_routine(&visit)
                && !earlier
                    .kinds
                    .insert((visit.follows, visit.op, visit.is_after));
            let strikes = visit.first_faults(&self.subject.operations);
            points.extend(strikes.map(|strike| (strike, familiar && self.sweep.distinct)));
        }
        if points.is_empty() {
            self.workers
                .work
                .report()
                .doubt(self.name(), "there was nothing to sweep".into());
        }
        let instants = points.chunk_by(|(one, _), (other, _)| one.visit.at == other.visit.at);
        let instants = self.sweep.runner.share_of(instants.collect());
        let instants = Vec::from_iter(
            instants
                .into_iter()
                .map(|points| self.worth_trying(points.iter().copied(), 1)),
        );
        if self.sweep.depth == 1 {
            return drop(self.try_each(None, &instants.concat(), 1));
        }
        let instants = instants.par_iter().with_max_len(1);
        let (start_ups, rests): (Vec<_>, Vec<_>) = instants
            .map(|strikes| self.try_deeply(strikes, &earlier.start_ups))
            .unzip();
        earlier.start_ups.extend(start_ups.into_iter().flatten());
        // The first to come to rest in each state is watched for them all.
        let mut states = BTreeSet::new();
        let rests = rests.into_iter().flatten();
        let watched = Vec::from_iter(rests.filter(|it| states.insert(it.state)));
        (watched.into_par_iter().filter(|_| !self.out_of_time()))
            .for_each(|it| drop(self.call(it.first, Task::Watch(it.strike), true)));
    }

    /// Counts each point `times`, and sets aside the routine ones and those marked as alike.
    fn worth_trying(
        &self,
        points: impl Iterator<Item = (Strike, bool)>,
        times: u64,
    ) -> Vec<Strike> {
        let mut strikes = Vec::new();
        self.count(|tally| {
            for (strike, alike) in points {
                tally.found += times;
                match (self.is_routine(&strike.visit), alike) {
                    (true, _) => tally.routine += times,
                    (false, true) => tally.alike += times,
                    (false, false) => strikes.push(strike),
                }
            }
        });
        self.sweep.runner.progress.inc_length(strikes.len() as u64);
        strikes
    }

    /// The first faults of one instant, and then the second faults after each of its crashes. Returns
    /// the crashes among them that came during start-up, and the second faults that came to rest.
    fn try_deeply(&self, firsts: &[Strike], swept: &BTreeSet<u64>) -> (Vec<u64>, Vec<Rest>) {
        let mut recoveries: BTreeMap<u64, (Strike, Vec<Strike>, u64)> = BTreeMap::new();
        let mut start_ups = Vec::new();
        for (&first, number) in firsts.iter().zip(0..) {
            let Some(Recovery {
                strikes,
                story,
                start_up,
            }) = self.try_alone(None, first, false, 1)
            else {
                continue;
            };
            start_ups.extend(start_up);
            if !self.sweep.whole && start_up.is_some_and(|it| swept.contains(&it)) {
                self.worth_trying(strikes.into_iter().map(|strike| (strike, true)), 1);
            } else {
                let story = if self.sweep.whole { number } else { story };
                recoveries.entry(story).or_insert((first, strikes, 0)).2 += 1;
            }
        }
        let rests = recoveries
            .into_par_iter()
            .flat_map_iter(|(_, (first, seconds, times))| {
                let seconds =
                    self.worth_trying(seconds.into_iter().map(|strike| (strike, false)), times);
                self.try_each(Some(first), &seconds, times)
            });
        (start_ups, rests.collect())
    }

    /// Each run stands for `times` points.
    fn try_each(&self, first: Option<Strike>, strikes: &[Strike], times: u64) -> Vec<Rest> {
        if self.sweep.whole || !self.sweep.runner.judges_in_workers() {
            strikes
                .par_iter()
                .for_each(|&strike| drop(self.try_alone(first, strike, false, times)));
            return Vec::new();
        }
        // Other first faults keep the other jobs busy.
        let length = match first {
            Some(_) => BRANCHES,
            None => (strikes.len() / (4 * rayon::current_num_threads())).clamp(1, BRANCHES / 4),
        };
        strikes
            .par_chunks(length)
            .with_max_len(1)
            .flat_map_iter(|strikes| {
                if self.out_of_time() {
                    return Vec::new();
                }
                let (fired, doubtful, rests, suspect) =
                    match self.call(first, Task::Branches(strikes.into()), true) {
                        Some(Done::Branched {
                            fired,
                            doubtful,
                            rests,
                        }) => (fired, doubtful, rests, true),
                        // One of them took the worker with it.
                        _ => (0, strikes.into(), Vec::new(), false),
                    };
                self.tried(fired, times);
                self.sweep
                    .runner
                    .progress
                    .inc((strikes.len() - doubtful.len()) as u64);
                doubtful
                    .into_iter()
                    .for_each(|strike| drop(self.try_alone(first, strike, suspect, times)));
                rests
            })
            .collect()
    }

    /// A fault may not fire, where the scenario's own crash got there first.
    fn try_alone(
        &self,
        first: Option<Strike>,
        strike: Strike,
        suspect: bool,
        times: u64,
    ) -> Option<Recovery> {
        if self.out_of_time() {
            return None;
        }
        let done = self.call(first, Task::Alone { strike, suspect }, true);
        self.sweep.runner.progress.inc(1);
        let Some(Done::Alone { fired, recovery }) = done else {
            return None;
        };
        self.tried(fired.into(), times);
        recovery
    }

    fn tried(&self, runs: u64, times: u64) {
        self.count(|tally| {
            tally.tried += runs * times;
            tally.same += runs * (times - 1);
        });
    }

    fn call(&self, first: Option<Strike>, task: Task, counts: bool) -> Option<Done> {
        let job = Job {
            scenario: self.scenario,
            seed: self.seed,
            first,
            task,
        };
        let (report, done) = match self.workers.ask(job.clone()) {
            Ok((report, done)) => (report, Some(done)),
            Err(wreck) => (self.subject.wrecked(&self.sweep.runner, &job, wreck), None),
        };
        if counts {
            self.workers.work.absorb(report);
        }
        done
    }

    fn out_of_time(&self) -> bool {
        let work = self.workers.work;
        let over = work.out_of_time();
        if over {
            let cause = match work.runner.fail_fast && work.report().has_failures() {
                true => "it stopped at the first failure",
                false => "time ran out before every point was tried",
            };
            work.report().doubt(self.name(), cause.into());
        }
        over
    }
}
