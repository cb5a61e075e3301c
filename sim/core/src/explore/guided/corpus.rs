//! The plans worth varying: for each feature, the one that reaches it soonest.

use std::{collections::BTreeMap, io, path::PathBuf, time::Duration};

use super::{
    Candidate,
    reach::{Feature, Millis, Reach, Sighting, Spot, Tells},
};
use crate::{
    explore::{
        Suite,
        keeper::{file_in, save},
    },
    scenario::{Draw, Scenario, ScenarioError, StepId},
};

/// The rarest and cheapest of this many features is picked.
const RIVALS: u32 = 4;
/// How often they are drawn only from those that tell of conduct.
const CONDUCT_PERCENT: u32 = 75;
/// In events: what a run takes beside the way to its feature.
const BASE_COST: u32 = 2000;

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

struct Known {
    /// Runs that reached it.
    hits: u32,
    /// Plans that were made from it.
    picks: u32,
    entry: u64,
    at: Millis,
    /// The events that it takes to get there. Unlike time, that is the same on every machine.
    cost: u32,
}

pub(super) struct Corpus<S: Suite> {
    folder: Option<PathBuf>,
    entries: BTreeMap<u64, Entry<S>>,
    known: Vec<Known>,
    positions: BTreeMap<Feature, usize>,
    /// The positions of the features that tell of conduct.
    conduct: Vec<usize>,
    runs: u64,
}

impl<S: Suite> Corpus<S> {
    pub fn new(folder: &Folder<S>) -> Self {
        Self {
            folder: folder.path.clone(),
            entries: BTreeMap::new(),
            known: Vec::new(),
            positions: BTreeMap::new(),
            conduct: Vec::new(),
            runs: 0,
        }
    }

    pub fn features(&self) -> u64 {
        self.known.len() as u64
    }

    /// How many of its plans did not come from the folder.
    pub fn added(&self) -> u64 {
        self.entries
            .values()
            .filter(|entry| !entry.candidate.is_loaded)
            .count() as u64
    }

    /// Keeps a plan that reached something new, or something rare much sooner. An error is from the
    /// folder, and changes nothing in the search.
    pub fn consider(
        &mut self,
        mut candidate: Candidate<S>,
        reach: Reach,
        scenario: &str,
    ) -> io::Result<()> {
        self.runs += 1;
        let (id, mut features, mut outdone) = (self.runs, 0, Vec::new());
        for Sighting(feature, tells, at, cost) in reach.sightings {
            let position = *self.positions.entry(feature).or_insert(self.known.len());
            let Some(known) = self.known.get_mut(position) else {
                if tells == Tells::Conduct {
                    self.conduct.push(position);
                }
                self.known.push(Known {
                    hits: 1,
                    picks: 0,
                    entry: id,
                    at,
                    cost,
                });
                features += 1;
                continue;
            };
            known.hits += 1;
            if cost < known.cost / 4 * 3 && u64::from(known.hits) < 4 + self.runs / 10 {
                outdone.push(known.entry);
                *known = Known {
                    entry: id,
                    at,
                    cost,
                    ..*known
                };
                features += 1;
            }
        }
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
            // A long search keeps tens of thousands, each cut from a longer plan.
            candidate.plan.steps.shrink_to_fit();
            self.entries.insert(
                id,
                Entry {
                    candidate,
                    spots: reach.spots.into(),
                    fired: reach.fired,
                    features,
                    file,
                },
            );
        }
        for id in outdone {
            let entry = self.entries.get_mut(&id).expect("it had a feature");
            entry.features -= 1;
            if entry.features == 0
                && let Some(file) = self.entries.remove(&id).and_then(|entry| entry.file)
            {
                // At worst a later search runs a plan that it has no use for.
                drop(std::fs::remove_file(file));
            }
        }
        written
    }

    /// A plan, and the moment at which it reaches something that few runs have.
    pub fn pick(&mut self, draw: &mut Draw) -> Option<(&Entry<S>, Duration)> {
        let last = (self.known.len() as u32).checked_sub(1)?;
        let of_conduct = draw.percent(CONDUCT_PERCENT);
        let rivals = (0..RIVALS).map(|_| match of_conduct {
            true => draw.pick(&self.conduct),
            false => draw.number(0, last) as usize,
        });
        let winner = rivals.min_by_key(|&position| {
            let known = &self.known[position];
            u64::from(known.hits + known.picks) * u64::from(known.cost + BASE_COST)
        })?;
        let known = &mut self.known[winner];
        known.picks += 1;
        Some((&self.entries[&known.entry], Duration::from_millis(known.at)))
    }
}
