//! Tries a fault at every durable write and outward call of a run, whether or not it has a window.
//!
//! A run replays exactly up to the added fault, so the nth visit of one run is the nth of the next.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use rayon::iter::{IntoParallelIterator, ParallelIterator};

use super::{Runner, Seeds, Suite, campaign::RERUN_EVERY, runner::Exploration};
use crate::{
    ledger::{Boot, Evidence, General},
    report::{Origin, Points, Report},
    scenario::{
        FaultStep, Node, Operation, Plan, Point, Scenario, Step, StepId, Trigger, Watch,
        fault::{Crash, FailWrite},
    },
    world::Run,
};

const DOWN: Duration = Duration::from_secs(1);
/// How long after a fault the cluster counts as recovering: a usual lease and an election.
const RECOVERY: Duration = Duration::from_secs(15);
/// Each node's first few heartbeats and renewals stand for the rest.
const ROUTINE_VISITS: u32 = 2;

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
    /// The folder that the commands of failures point into.
    pub out: PathBuf,
}

/// One process standing at one side of one operation.
#[derive(Clone)]
struct Visit {
    at: Duration,
    op: Operation,
    watch: Watch,
    /// The last thing that its node finished, heartbeats and renewals aside.
    after: Option<&'static str>,
    /// Whether an earlier visit to the same point came after the same thing.
    familiar: bool,
}

/// The kinds of visit that have been swept.
type Kinds = BTreeSet<(Option<&'static str>, Point)>;

/// The sweep of one seed of one scenario.
struct Pass<'a, S: Suite> {
    sweep: &'a Sweep<S>,
    work: &'a Exploration<'a, S>,
    tally: &'a Tally,
    scenario: &'a str,
    seed: u64,
}

#[derive(Default)]
struct Tally {
    found: AtomicU64,
    tried: AtomicU64,
    routine: AtomicU64,
    alike: AtomicU64,
}

impl<S: Suite> Sweep<S> {
    pub fn run(&self, scenarios: &[Scenario<S>]) -> Report {
        self.runner.progress.set_length(0);
        let tally = Tally::default();
        let (mut report, ()) = self.runner.explore(|work| {
            let mut kinds = Kinds::new();
            for scenario in scenarios {
                let seeds = self
                    .seeds
                    .clone()
                    .unwrap_or(Seeds::One(scenario.seed().unwrap_or(0)));
                for seed in seeds.of(scenario) {
                    let pass = Pass {
                        sweep: self,
                        work,
                        tally: &tally,
                        scenario: scenario.name(),
                        seed,
                    };
                    if pass.out_of_time() {
                        break;
                    }
                    pass.start(scenario.plan(seed).without_expectations(), &mut kinds);
                }
            }
        });
        let [found, tried, routine, alike] =
            [tally.found, tally.tried, tally.routine, tally.alike].map(AtomicU64::into_inner);
        report.sweep = Some(Points {
            found,
            tried,
            left: found - tried,
            routine,
            alike,
        });
        report
    }
}

impl<S: Suite> Pass<'_, S> {
    fn start(&self, plan: Plan<S>, kinds: &mut Kinds) {
        let origin = self.sweep.runner.origin(self.scenario, &plan, self.seed);
        let Some(run) = self.work.survey(&origin).filter(passed) else {
            return;
        };
        let visits =
            visits(&run, 0).filter(|visit| (self.sweep.from..plan.duration).contains(&visit.at));
        let points = visits.flat_map(|mut visit| {
            visit.familiar =
                !self.is_routine(&visit) && !kinds.insert((visit.after, visit.watch.point));
            first_faults(&visit)
                .into_iter()
                .map(move |fault| (visit.clone(), fault))
        });
        let points: Vec<_> = points.collect();
        if points.is_empty() {
            self.work.report().add_doubt::<S>(
                self.scenario,
                "there was nothing to sweep".into(),
                None,
            );
        }
        drop(run);
        let points = self.worth_trying(self.sweep.runner.share_of(points));
        points.into_par_iter().for_each(|(visit, fault)| {
            let deeper = self.sweep.depth > 1 && matches!(fault, FaultStep::Crash(_));
            let mut plan = plan.clone();
            if deeper {
                plan.duration = plan.duration.max(visit.at + RECOVERY);
            }
            let first = add_fault(&mut plan, Trigger::at(Duration::ZERO), &visit, fault);
            if let Some(run) = self
                .try_last_step(&plan, &visit)
                .filter(|run| deeper && passed(run))
            {
                self.crash_the_recovery(&plan, first, run);
            }
        });
    }

    /// A power loss takes everything that a crash does, and what the first crash left unsynced too.
    fn crash_the_recovery(&self, plan: &Plan<S>, first: StepId, run: Run<S>) {
        let entries = run.ledger.entries();
        let struck = entries.iter().position(
            |entry| matches!(entry.event.general(), Some(General::StepFired { step, .. }) if step == first),
        );
        let struck = struck.expect("the first fault fired");
        let until = entries[struck].at + RECOVERY;
        let recovery = visits(&run, struck)
            .filter(|visit| visit.at < until && matches!(visit.watch.point, Point::After(_)));
        let points = self.worth_trying(recovery.map(|visit| (visit, crash(true))).collect());
        drop(run);
        points.into_par_iter().for_each(|(visit, fault)| {
            let mut plan = plan.clone();
            add_fault(
                &mut plan,
                Trigger::after(first, Duration::ZERO),
                &visit,
                fault,
            );
            self.try_last_step(&plan, &visit);
        });
    }

    fn is_routine(&self, visit: &Visit) -> bool {
        !self.sweep.routine && visit.op.is_routine && visit.watch.nth > ROUTINE_VISITS
    }

    /// Counts the points, and sets aside those that others stand for.
    fn worth_trying(&self, mut points: Vec<(Visit, FaultStep)>) -> Vec<(Visit, FaultStep)> {
        self.tally.found.fetch_add(points.len() as u64, Relaxed);
        let routine = points.extract_if(.., |(visit, _)| self.is_routine(visit));
        self.tally
            .routine
            .fetch_add(routine.count() as u64, Relaxed);
        let alike = points.extract_if(.., |(visit, _)| self.sweep.distinct && visit.familiar);
        self.tally.alike.fetch_add(alike.count() as u64, Relaxed);
        self.sweep.runner.progress.inc_length(points.len() as u64);
        points
    }

    /// The run, if its fault fired. One may not, where the scenario's own crash got there first.
    fn try_last_step(&self, plan: &Plan<S>, visit: &Visit) -> Option<Run<S>> {
        if self.out_of_time() {
            return None;
        }
        let hash = xxhash_rust::xxh3::xxh3_64(
            format!("{}{}{:?}", self.scenario, self.seed, plan.steps).as_bytes(),
        );
        let stem = Path::new(self.scenario)
            .file_stem()
            .unwrap_or_default()
            .display();
        let file = self
            .sweep
            .out
            .join(format!("{stem}-{}-{:08x}.toml", visit.op.name, hash as u32));
        let origin = Origin {
            file: Some(file),
            ..self.sweep.runner.origin(self.scenario, plan, self.seed)
        };
        let run = self.work.judge(&origin, hash.is_multiple_of(RERUN_EVERY));
        self.sweep.runner.progress.inc(1);
        let run = run.filter(|run| {
            plan.steps
                .last()
                .is_some_and(|fault| run.fired.contains(&fault.id))
        })?;
        self.tally.tried.fetch_add(1, Relaxed);
        Some(run)
    }

    fn out_of_time(&self) -> bool {
        let over = self.work.out_of_time();
        if over {
            self.work.report().add_doubt::<S>(
                self.scenario,
                "time ran out before every point was tried".into(),
                None,
            );
        }
        over
    }
}

fn passed<S: Suite>(run: &Run<S>) -> bool {
    run.judgement.violations.is_empty() && run.unfinished.is_none()
}

/// The visits to operations from the event at `start` on, each numbered as a watch would count it.
fn visits<S: Suite>(run: &Run<S>, start: usize) -> impl Iterator<Item = Visit> {
    let operations = S::vocabulary().operations;
    let (mut counts, mut finished) = (BTreeMap::new(), BTreeMap::new());
    run.ledger.entries()[start..]
        .iter()
        .filter_map(move |entry| {
            let (Boot { node, .. }, point) = entry.event.general()?.visit()?;
            let (Point::Before(name) | Point::After(name)) = point else {
                return None;
            };
            let op = *operations.iter().find(|op| op.name == name)?;
            let count = counts.entry((node, point)).or_insert(0);
            *count += 1;
            let on = Some(Node::Named(run.ledger.name(node).into()));
            let after = match point {
                Point::After(_) if !op.is_routine => finished.insert(node, name),
                _ => finished.get(&node).copied(),
            };
            Some(Visit {
                after: after.filter(|_| !op.is_routine),
                familiar: false,
                at: entry.at,
                op,
                watch: Watch {
                    point,
                    nth: *count,
                    on,
                    fallback: None,
                },
            })
        })
}

fn first_faults(visit: &Visit) -> Vec<FaultStep> {
    let mut faults = vec![crash(false), crash(true)];
    if visit.op.is_write && matches!(visit.watch.point, Point::Before(_)) {
        let fail = |applied| FailWrite {
            applied,
            reappears: false,
        };
        faults.extend([false, true].map(fail).map(FaultStep::FailWrite));
    }
    faults
}

fn crash(power: bool) -> FaultStep {
    FaultStep::Crash(Crash {
        node: Node::Here,
        down: DOWN,
        power,
    })
}

fn add_fault<S: Suite>(
    plan: &mut Plan<S>,
    armed: Trigger,
    visit: &Visit,
    fault: FaultStep,
) -> StepId {
    let id = plan.unused_id();
    plan.steps.push(Step::new(
        id,
        Trigger {
            watch: Some(visit.watch.clone()),
            ..armed
        },
        fault,
    ));
    id
}
