//! Keeps the plans that reached something new, and tries variations of them.
//!
//! The nth plan is made from the results of a fixed number of those before it, however many more
//! are known by then. So the search does not depend on which run ends first.

mod corpus;
mod draft;
mod episodes;
mod features;
mod fresh;
mod mutate;
mod reach;
mod timing;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Condvar, Mutex, MutexGuard},
};

pub(crate) use self::corpus::Folder;
use self::{
    corpus::Corpus,
    mutate::Mutator,
    reach::{Points, Reach},
};
use super::{Runner, Suite, keeper::prefix, runner::Exploration, trial::Trial, workers::Workers};
use crate::{
    ledger::mix,
    report::{Explored, Origin, Report},
    scenario::{Draw, Plan, Scenario},
};

/// One run in this many is made twice, to show that it replays.
const RERUN_EVERY: u64 = 50;
/// How many seeds of each scenario lend their settings to new plans.
const SETUPS: u64 = 4;

/// The share of plans that are new, and no variation. It falls to this from all of them.
const FRESH_PERCENT: u64 = 55;

pub(crate) struct Guided<S: Suite> {
    pub runner: Runner<S>,
    pub seed: u64,
    /// Beside those of the corpus. Without a limit, the runner needs a budget.
    pub runs: Option<u64>,
    pub corpus: Folder<S>,
}

/// A run to make.
struct Candidate<S: Suite> {
    plan: Plan<S>,
    seed: u64,
    /// Where its new steps come from.
    stock: usize,
    is_loaded: bool,
}

impl<S: Suite> Candidate<S> {
    fn new(plan: Plan<S>, seed: u64, stock: usize) -> Self {
        Self {
            plan,
            seed,
            stock,
            is_loaded: false,
        }
    }
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Job {
    /// The position of the scenario that it descends from.
    start: usize,
    /// As a scenario file, so that whatever runs can also be saved.
    plan: String,
    seed: u64,
    twice: bool,
    is_variation: bool,
}

#[derive(serde::Serialize, serde::Deserialize)]
enum Outcome {
    /// The plan made no valid file.
    Refused,
    Failed,
    Passed(Reach),
}

struct Search<'a, S: Suite> {
    work: &'a Exploration<'a, S>,
    seed: u64,
    corpus: Corpus<S>,
    mutator: Mutator<'a, S>,
    /// The corpus's plans, and then each scenario as it is.
    given: VecDeque<Candidate<S>>,
    /// How many of the stocks are for new plans.
    fresh_stocks: u32,
    /// How many plans to make.
    limit: u64,
    made: u64,
    /// The results from `learnt` on that are in.
    results: BTreeMap<u64, (Candidate<S>, Outcome)>,
    learnt: u64,
    has_complained: bool,
}

impl<S: Suite> Guided<S> {
    /// Those that generate steps, if any do: a written one has few other runs in it.
    pub fn starts_among(scenarios: &[Scenario<S>]) -> Vec<Scenario<S>> {
        let any = scenarios.iter().any(Scenario::generates_steps);
        scenarios
            .iter()
            .filter(|it| it.generates_steps() == any)
            .cloned()
            .collect()
    }

    pub fn run(&self, starts: &[Scenario<S>]) -> Report {
        if starts.is_empty() {
            return self.runner.empty_report();
        }
        let (points, copy) = (Points::of(&S::vocabulary()), starts.to_vec());
        let (mut report, explored) = self.runner.explore(|work| {
            let workers = Workers::new(work, move |trial, job| serve(trial, &copy, &points, job));
            let (search, progress) = (Mutex::new(self.begin(work, starts)), Condvar::new());
            let lock = || search.lock().expect("no thread of the search panics");
            let given = lock().given.len() as u64;
            rayon::broadcast(|_| {
                while let Some((number, candidate, start)) = Search::next(lock(), &progress) {
                    let (name, seed) = (starts[start].name(), candidate.seed);
                    let plan = candidate.plan.to_scenario_file("", seed);
                    let job = Job {
                        start,
                        plan: plan.clone(),
                        seed,
                        twice: number.is_multiple_of(RERUN_EVERY),
                        is_variation: number >= given,
                    };
                    let outcome = workers.call(job).unwrap_or_else(|wreck| {
                        work.absorb(Report::of_wreck(
                            &origin(&self.runner, name, &candidate.plan, seed, &plan),
                            wreck,
                        ));
                        Outcome::Failed
                    });
                    self.runner.progress.inc(1);
                    lock().results.insert(number, (candidate, outcome));
                    progress.notify_all();
                }
            });
            let mut search = lock();
            while search.learn() {}
            Explored {
                seeds: [self.seed].into(),
                features: search.corpus.features.reached(),
                loaded: self.corpus.scenarios.len() as u64,
                added: search.corpus.added,
            }
        });
        report.explored = Some(explored);
        report
    }

    fn begin<'a>(&self, work: &'a Exploration<'a, S>, starts: &'a [Scenario<S>]) -> Search<'a, S> {
        let shard = self
            .runner
            .share
            .as_ref()
            .map_or(0, |share| share.part.index.get());
        let seed = mix(self.seed, shard.into());
        let (mut mutator, mut own) = (Mutator::new(starts), Vec::new());
        for (position, start) in starts.iter().enumerate() {
            for number in 0..SETUPS {
                let seed = start
                    .seed()
                    .filter(|_| number == 0)
                    .unwrap_or(mix(seed, number) >> 32);
                let plan = start.plan(seed).without_expectations();
                let stock = mutator.stock_for(position, &plan);
                let is_generated = start.generates_steps() && start.steps().is_empty();
                for setup in S::cramped(&plan.setup).into_iter().filter(|_| is_generated) {
                    mutator.stock_for(
                        position,
                        &Plan {
                            setup,
                            ..plan.clone()
                        },
                    );
                }
                own.extend((number == 0).then(|| Candidate::new(plan, seed, stock)));
            }
        }
        let fresh_stocks = mutator.stocks.len() as u32;
        let loaded = self.corpus.scenarios.iter().map(|scenario| {
            let seed = scenario.seed().unwrap_or(0);
            let plan = scenario.plan(seed).without_expectations();
            let start = starts
                .iter()
                .position(|start| prefix(scenario.name()).starts_with(&prefix(start.name())));
            let start = start.unwrap_or(0);
            let blank = Plan {
                duration: starts[start].duration().max,
                ..plan.clone()
            };
            Candidate {
                is_loaded: true,
                stock: mutator.stock_for(start, &blank),
                plan,
                seed,
            }
        });
        Search {
            work,
            seed,
            corpus: Corpus::new(&self.corpus),
            given: loaded.chain(own).collect(),
            mutator,
            fresh_stocks,
            limit: self
                .runs
                .unwrap_or(u64::MAX)
                .saturating_add(self.corpus.scenarios.len() as u64),
            made: 0,
            results: BTreeMap::new(),
            learnt: 0,
            has_complained: false,
        }
    }
}

impl<S: Suite> Search<'_, S> {
    /// The next plan, its number, and the position of its scenario. It waits for the results that
    /// the plan is to be made from.
    fn next(mut this: MutexGuard<Self>, progress: &Condvar) -> Option<(u64, Candidate<S>, usize)> {
        loop {
            // The search learns fast at first, and can keep more cores busy later.
            let lag = if this.made < this.limit {
                (this.made / 16).clamp(4, 256)
            } else {
                0
            };
            if this.work.out_of_time() {
                return None;
            } else if this.learnt + lag >= this.made {
                return (this.made < this.limit).then(|| this.make());
            } else if !this.learn() {
                this = progress.wait(this).expect("no thread of the search panics");
            }
        }
    }

    fn make(&mut self) -> (u64, Candidate<S>, usize) {
        let mut draw = Draw::new(self.seed, self.made);
        let varies = !draw.percent(100_u64.saturating_sub(self.made / 2).max(FRESH_PERCENT) as u32);
        let candidate = (self.given.pop_front())
            .or_else(|| varies.then(|| self.mutator.child(&mut self.corpus, &mut draw))?)
            .unwrap_or_else(|| {
                self.mutator
                    .fresh(draw.number(0, self.fresh_stocks - 1) as usize, &mut draw)
            });
        self.made += 1;
        let start = self.mutator.stocks[candidate.stock].start;
        (self.made - 1, candidate, start)
    }

    /// Takes in the oldest result. False if it is not in yet.
    fn learn(&mut self) -> bool {
        let Some((candidate, outcome)) = self.results.remove(&self.learnt) else {
            return false;
        };
        self.learnt += 1;
        match outcome {
            Outcome::Refused => self.limit = self.limit.saturating_add(1),
            Outcome::Failed => {}
            Outcome::Passed(reach) => {
                let name = self.mutator.starts[self.mutator.stocks[candidate.stock].start].name();
                if let Err(cause) = self.corpus.consider(candidate, reach, name)
                    && !std::mem::replace(&mut self.has_complained, true)
                {
                    self.work
                        .tell(&format!("cannot write to the corpus: {cause}\n"));
                }
            }
        }
        true
    }
}

fn origin<'a, S: Suite>(
    runner: &'a Runner<S>,
    name: &'a str,
    plan: &'a Plan<S>,
    seed: u64,
    text: &str,
) -> Origin<'a, S> {
    Origin {
        file: runner.keeper.file_for(name, "explored", text),
        ..runner.origin(name, plan, seed)
    }
}

fn serve<S: Suite>(
    trial: &mut Trial<S>,
    starts: &[Scenario<S>],
    points: &Points,
    job: Job,
) -> Outcome {
    let name = starts[job.start].name();
    let Ok(scenario) = Scenario::<S>::parse(name, &job.plan) else {
        return Outcome::Refused;
    };
    let plan = scenario.plan(job.seed);
    trial.is_variation = job.is_variation;
    match trial.judge(
        &origin(trial.runner, name, &plan, job.seed, &job.plan),
        job.twice,
    ) {
        Some(run) if run.passed() => Outcome::Passed(Reach::of(&run, points, |id| {
            plan.step(id).is_some_and(|step| step.action.is_fault())
        })),
        _ => Outcome::Failed,
    }
}
