//! The release gate: every kind of exploration in turn, in one report.

use std::{
    path::PathBuf,
    time::{Duration, SystemTime},
};

use strum::VariantArray;

use super::{Campaign, Hunt, Rig, Seeds, Sweep, shrink};
use crate::{
    report::{Failure, Finding, Origin, Report, Stage, page},
    scenario::Scenario,
    world::Guard,
};

/// For each kind of failure.
const SHRINK_BUDGET: Duration = Duration::from_secs(20);

pub(crate) struct Gate {
    pub rig: Rig,
    /// For the scenarios and the guards.
    pub seeds: Seeds,
    /// How long to go on with seeds that no earlier gate has tried.
    pub fresh: Option<Duration>,
    /// Whether to sweep a point even if one like it has been tried.
    pub exhaustive: bool,
    /// The folder that the commands of failures point into.
    pub out: PathBuf,
}

/// Files still to be written, with their contents.
pub(crate) type Files = Vec<(PathBuf, String)>;

impl Gate {
    /// Every stage runs whatever the earlier ones found, so that shards add up to the same report.
    pub fn run(&self, scenarios: &[Scenario]) -> (Report, Files) {
        let (generated, written): (Vec<_>, Vec<_>) = scenarios
            .iter()
            .cloned()
            .partition(Scenario::generates_steps);

        let mut report = self.rig.empty_report();
        let mut stage = |stage: Stage, work: &dyn Fn(Rig) -> Report| {
            let done = match self.rig.is_interrupted() {
                true => self.rig.empty_report(),
                false => work(self.rig_for(stage.into())),
            };
            report.add_stage(stage, done);
        };
        stage(Stage::Scenarios, &|rig| {
            Campaign::on(rig, scenarios, self.seeds.clone()).explore()
        });
        stage(Stage::Guards, &|rig| self.hunt(rig).run(scenarios));
        stage(Stage::Sweep, &|rig| self.sweep(rig, &written));
        if self.fresh.is_some() {
            // A written scenario has few other runs in it. Use them only if there is nothing else.
            let varied = if generated.is_empty() {
                &written
            } else {
                &generated
            };
            stage(Stage::FreshSeeds, &|mut rig| {
                rig.budget = self.fresh;
                Campaign::on(rig, varied, fresh_seeds()).explore()
            });
        }

        let mut files = Files::new();
        let groups = report.failure_groups();
        let smallest: Vec<_> = groups.iter().map(|group| group[0].clone()).collect();
        for failure in smallest {
            let finding = self.keep(&failure, &mut files);
            report.add_finding(&failure.invariant, finding);
        }
        (report.conclude(), files)
    }

    fn rig_for(&self, work: &str) -> Rig {
        self.rig.progress.reset();
        self.rig.progress.set_prefix(work.to_owned());
        self.rig.clone()
    }

    fn hunt(&self, mut rig: Rig) -> Hunt {
        // A catch needs a run with every guard on to compare with.
        rig.options.without = None;
        Hunt {
            guards: rig.share_of(Guard::VARIANTS.to_vec()),
            rig,
            seeds: self.seeds.clone(),
            strict: false,
        }
    }

    fn sweep(&self, rig: Rig, scenarios: &[Scenario]) -> Report {
        let sweep = Sweep {
            rig,
            seeds: None,
            depth: 1,
            from: Duration::ZERO,
            routine: false,
            distinct: !self.exhaustive,
            out: self.out.clone(),
        };
        sweep.run(scenarios)
    }

    /// Shrinks a failure, and adds its scenario and timeline to `files`.
    fn keep(&self, failure: &Failure, files: &mut Files) -> Finding {
        let Failure {
            scenario: name,
            invariant,
            ..
        } = failure;
        let scenario = Scenario::parse(name, &failure.plan).expect("a printed plan reads back");
        let rig = Rig {
            budget: Some(SHRINK_BUDGET),
            ..self.rig_for(&format!("shrinking {invariant}"))
        };
        let shrunk = shrink(&rig, &scenario, failure.seed);
        let shrunk = shrunk.filter(|shrunk| shrunk.broken.to_string() == *invariant);
        let (plan, seed, text) = match &shrunk {
            Some(shrunk) => {
                let text = shrunk.to_scenario_file(&rig, name, failure.seed);
                (shrunk.plan.clone(), shrunk.seed, text)
            }
            None => (
                scenario.plan(failure.seed),
                failure.seed,
                failure.plan.clone(),
            ),
        };

        // Named by its content, so that no shard or later gate overwrites another's finding.
        let hash = xxhash_rust::xxh3::xxh3_64(text.as_bytes()) as u32;
        let file = self.out.join(format!("{invariant}-{hash:08x}.toml"));
        let origin = Origin {
            file: Some(file.clone()),
            ..rig.origin(name, &plan, seed)
        };
        let (replayed, run) = rig.replay(&file.to_string_lossy(), &plan, seed);
        files.push((file.clone(), text));
        // A run that wrecks the harness leaves no events.
        let timeline = run.map(|run| {
            let timeline = file.with_extension("html");
            files.push((timeline.clone(), page(&origin, &run, &replayed)));
            timeline
        });
        Finding {
            steps: plan.steps.len() as u64,
            shrunk: shrunk.is_some(),
            replay: origin.command("replay"),
            file,
            timeline,
        }
    }
}

/// Seeds from the time in microseconds, which passes faster than any gate uses them up.
#[expect(
    clippy::disallowed_methods,
    reason = "real time picks the seeds, never how one goes"
)]
fn fresh_seeds() -> Seeds {
    let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH);
    Seeds::Exactly(now.unwrap_or_default().as_micros() as u64..u64::MAX)
}

impl shrink::Shrunk {
    /// The result as a file that says where it came from.
    pub fn to_scenario_file(&self, rig: &Rig, scenario: &str, seed: u64) -> String {
        let guard = rig.options.without;
        let condition = guard.map_or(String::new(), |guard| format!(" without {guard}"));
        let broken = &self.broken;
        let description =
            format!("Breaks {broken}{condition}. Shrunk from seed {seed} of {scenario}.");
        self.plan.to_scenario_file(&description, self.seed)
    }
}
