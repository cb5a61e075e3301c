//! The plans worth varying: for each feature, the one that reaches it soonest.

use std::{collections::BTreeMap, io, path::PathBuf, time::Duration};

use super::{
    Candidate,
    features::{Features, Gain, RunNumber},
    reach::{Millis, Reach, Spot},
};
use crate::{
    explore::{
        Suite,
        keeper::{file_in, save},
    },
    scenario::{Draw, Scenario, ScenarioError, StepId},
};

/// How many plans are held in memory. Past that, the oldest tenth makes room.
const MOST_HELD: usize = 20_000;

/// A corpus on disk. By default there is none.
#[derive(Clone)]
pub(crate) struct Folder<S: Suite> {
    path: Option<PathBuf>,
    pub(super) scenarios: Vec<Scenario<S>>,
}

impl<S: Suite> Default for Folder<S> {
    fn default() -> Self {
        Self {
            path: None,
            scenarios: Vec::new(),
        }
    }
}

impl<S: Suite> Folder<S> {
    pub fn read(path: PathBuf) -> Result<Self, ScenarioError> {
        let mut scenarios = Vec::new();
        for file in Scenario::<S>::files_below(&path)? {
            match Scenario::load(&file) {
                Ok(scenario) => scenarios.push(scenario),
                // Another shard has found a better one meanwhile.
                Err(_) if !file.exists() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(Self {
            path: Some(path),
            scenarios,
        })
    }
}

pub(super) struct Entry<S: Suite> {
    pub candidate: Candidate<S>,
    pub spots: Box<[Spot]>,
    pub fired: BTreeMap<StepId, Millis>,
    /// For how many features it is the best. At none, it goes.
    features: u32,
    /// Set if this search wrote it.
    file: Option<PathBuf>,
}

pub(super) struct Corpus<S: Suite> {
    folder: Option<PathBuf>,
    entries: BTreeMap<RunNumber, Entry<S>>,
    pub features: Features,
    /// The plans that did not come from the folder and were not outdone, whether or not still held.
    pub added: u64,
}

impl<S: Suite> Corpus<S> {
    pub fn new(folder: &Folder<S>) -> Self {
        Self {
            folder: folder.path.clone(),
            entries: BTreeMap::new(),
            features: Features::default(),
            added: 0,
        }
    }

    /// Keeps a plan that reached something new, or something rare much sooner. An error is from the
    /// folder, and changes nothing in the search.
    pub fn consider(
        &mut self,
        mut candidate: Candidate<S>,
        reach: Reach,
        scenario: &str,
    ) -> io::Result<()> {
        let Gain {
            run,
            features,
            outdone,
        } = self.features.learn(reach.sightings);
        let mut written = Ok(());
        if features > 0 {
            let file = self
                .folder
                .as_ref()
                .filter(|_| !candidate.is_loaded)
                .and_then(|folder| {
                    let text = candidate
                        .plan
                        .to_scenario_file(&format!("Explored from {scenario}."), candidate.seed);
                    let file = file_in(folder, scenario, "plan", &text);
                    // One that is there already is not this search's to remove.
                    (!file.exists())
                        .then(|| written = save(&file, &text))
                        .map(|()| file)
                });
            // Most were cut from a longer plan.
            candidate.plan.steps.shrink_to_fit();
            self.added += u64::from(!candidate.is_loaded);
            self.entries.insert(
                run,
                Entry {
                    candidate,
                    spots: reach.spots.into(),
                    fired: reach.fired,
                    features,
                    file,
                },
            );
        }
        outdone
            .into_iter()
            .for_each(|run| self.take_feature_from(run));
        self.make_room();
        written
    }

    fn take_feature_from(&mut self, run: RunNumber) {
        let entry = self.entries.get_mut(&run).expect("it had a feature");
        entry.features -= 1;
        if entry.features == 0 {
            self.added -= u64::from(!entry.candidate.is_loaded);
            if let Some(file) = self.entries.remove(&run).and_then(|entry| entry.file) {
                // At worst a later search runs a plan that it has no use for.
                drop(std::fs::remove_file(file));
            }
        }
    }

    /// The oldest have been varied most. Their files stay.
    fn make_room(&mut self) {
        if self.entries.len() > MOST_HELD
            && let Some(&oldest_kept) = self.entries.keys().nth(MOST_HELD / 10)
        {
            self.entries = self.entries.split_off(&oldest_kept);
            self.features.forget_before(oldest_kept);
        }
    }

    /// A plan, and the moment at which it reaches something that few runs have.
    pub fn pick(&mut self, draw: &mut Draw) -> Option<(&Entry<S>, Duration)> {
        let (run, at) = self.features.pick(draw)?;
        Some((&self.entries[&run], Duration::from_millis(at)))
    }
}
