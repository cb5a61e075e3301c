//! Switches each guard off in turn, to prove that the invariants can see the bug it prevents.

use rayon::iter::{IndexedParallelIterator, IntoParallelRefIterator, ParallelIterator};

use serde::{Deserialize, Serialize};

use super::{Runner, Seeds, Suite, trial::Trial, workers::Workers};
use crate::{
    judge::Property,
    report::{Catch, Origin, Report},
    scenario::{Guard, Scenario},
    world::Options,
};

#[derive(Clone)]
pub(crate) struct Hunt<S: Suite> {
    pub runner: Runner<S>,
    pub seeds: Seeds,
    pub guards: Vec<Guard>,
    /// Whether only the invariant that is meant to catch a guard counts.
    pub strict: bool,
}

/// One seed, by the positions of its guard and its scenario.
#[derive(Serialize, Deserialize)]
struct Job {
    guard: usize,
    scenario: usize,
    seed: u64,
}

impl<S: Suite> Hunt<S> {
    pub fn run(&self, scenarios: &[Scenario<S>]) -> Report {
        self.runner.progress.set_length(self.guards.len() as u64);
        let (report, ()) = self.runner.explore(|work| {
            let (hunt, all) = (self.clone(), scenarios.to_vec());
            let workers = Workers::new(work, move |trial, job: Job| {
                hunt.try_without(trial, hunt.guards[job.guard], &all[job.scenario], job.seed)
            });
            self.guards
                .par_iter()
                .enumerate()
                .with_max_len(1)
                .for_each(|(position, guard)| {
                    let catch = self.chase(&workers, position, scenarios);
                    work.report().guards.insert(guard.name.into(), catch);
                    self.runner.progress.inc(1);
                });
        });
        report
    }

    /// Tries the scenarios written for the guard, then all others, and stops at the first catch.
    fn chase(
        &self,
        workers: &Workers<S, Job, Option<Catch>>,
        guard: usize,
        scenarios: &[Scenario<S>],
    ) -> Catch {
        let Guard { name, purpose } = self.guards[guard];
        let (aimed, mut others): (Vec<_>, Vec<_>) = (0..scenarios.len())
            .partition(|&position| scenarios[position].catches().iter().any(|it| it == name));
        others.sort_by_key(|&position| scenarios[position].generates_steps());
        let mut runs = 0;
        let caught = [aimed, others]
            .into_iter()
            .flat_map(|positions| self.seeds.in_turn(positions, scenarios))
            .take_while(|_| !workers.work.out_of_time())
            .inspect(|_| runs += 1)
            .find_map(|(scenario, seed)| {
                workers
                    .call(Job {
                        guard,
                        scenario,
                        seed,
                    })
                    .ok()?
            });
        Catch {
            expected: purpose.unwrap_or_default().0.into(),
            runs,
            ..caught.unwrap_or_default()
        }
    }

    fn try_without(
        &self,
        trial: &mut Trial<S>,
        guard: Guard,
        scenario: &Scenario<S>,
        seed: u64,
    ) -> Option<Catch> {
        let expected = guard
            .purpose
            .map(|(invariant, _)| Property::Invariant(invariant));
        let unguarded = Options {
            without: Some(guard.name),
            ..trial.runner.options.clone()
        };
        let plan = scenario.plan(seed);
        let guarded = trial.runner.origin(scenario.name(), &plan, seed);
        let origin = Origin {
            options: &unguarded,
            file: None,
            ..guarded
        };
        let violations = trial.run(&origin).ok()?.judgement.violations;
        let is_expected = |property: &Property| Some(property) == expected.as_ref();
        let broken = violations.iter().map(|violation| &violation.property);
        let broken = broken.filter(|property| match self.strict && expected.is_some() {
            true => is_expected(property),
            false => matches!(property, Property::Invariant(_) | Property::Custom(_)),
        });
        let invariant = broken.min_by_key(|property| !is_expected(property))?;
        // A seed that fails either way shows a real bug, and nothing about the guard.
        trial.judge(&guarded, false)?.passed().then(|| Catch {
            caught_by: Some(invariant.to_string()),
            scenario: Some(scenario.name().to_owned()),
            seed: Some(seed),
            replay: Some(origin.command("replay")),
            ..Catch::default()
        })
    }
}
