//! Switches each guard off in turn, to prove that the invariants can see the bug it prevents.

use rayon::iter::{IndexedParallelIterator, IntoParallelRefIterator, ParallelIterator};

use super::{Runner, Seeds, Suite, runner::Exploration};
use crate::{
    judge::Property,
    report::{Catch, Origin, Report},
    scenario::{Guard, Scenario},
    world::Options,
};

pub(crate) struct Hunt<S: Suite> {
    pub runner: Runner<S>,
    pub seeds: Seeds,
    pub guards: Vec<Guard>,
    /// Whether only the invariant that is meant to catch a guard counts.
    pub strict: bool,
}

impl<S: Suite> Hunt<S> {
    pub fn run(&self, scenarios: &[Scenario<S>]) -> Report {
        self.runner.progress.set_length(self.guards.len() as u64);
        let (report, ()) = self.runner.explore(|work| {
            self.guards.par_iter().with_max_len(1).for_each(|&guard| {
                let catch = self.chase(work, guard, scenarios);
                work.report().guards.insert(guard.name.into(), catch);
                self.runner.progress.inc(1);
            });
        });
        report
    }

    /// Tries the scenarios written for the guard, then all others, and stops at the first catch.
    fn chase(&self, work: &Exploration<S>, guard: Guard, scenarios: &[Scenario<S>]) -> Catch {
        let expected = guard.purpose.map(|(invariant, _)| invariant);
        let unguarded = Options {
            without: Some(guard.name),
            ..self.runner.options.clone()
        };
        let (aimed, mut others): (Vec<_>, Vec<_>) = scenarios
            .iter()
            .partition(|scenario| scenario.catches().iter().any(|name| name == guard.name));
        others.sort_by_key(|scenario| scenario.generates_steps());
        let runs = self.seeds.in_turn(aimed).chain(self.seeds.in_turn(others));

        let mut catch = Catch {
            expected: expected.unwrap_or_default().into(),
            ..Catch::default()
        };
        for (scenario, seed) in runs.take_while(|_| !work.out_of_time()) {
            let plan = scenario.plan(seed);
            let guarded = self.runner.origin(scenario.name(), &plan, seed);
            let origin = Origin {
                options: &unguarded,
                file: None,
                ..guarded
            };
            catch.runs += 1;
            let Ok(run) = work.run(&origin) else {
                continue;
            };
            let broken = run
                .judgement
                .violations
                .iter()
                .map(|violation| &violation.property);
            let is_expected =
                |property: &Property| Some(property) == expected.map(Property::Invariant).as_ref();
            let broken = broken.filter(|property| match self.strict && expected.is_some() {
                true => is_expected(property),
                false => matches!(property, Property::Invariant(_) | Property::Custom(_)),
            });
            let Some(invariant) = broken.min_by_key(|property| !is_expected(property)) else {
                continue;
            };
            // A seed that fails either way shows a real bug, and nothing about the guard.
            let control = work.judge(&guarded, false);
            if control
                .is_some_and(|run| run.judgement.violations.is_empty() && run.unfinished.is_none())
            {
                catch.caught_by = Some(invariant.to_string());
                catch.scenario = Some(scenario.name().to_owned());
                catch.seed = Some(seed);
                catch.replay = Some(origin.command("replay"));
                break;
            }
        }
        catch
    }
}
