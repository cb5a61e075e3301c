//! What a search has reached: how often, and by which plan soonest.

use std::collections::BTreeMap;

use super::reach::{Feature, Millis, Sighting, Tells};
use crate::scenario::Draw;

/// The rarest and cheapest of this many features is picked.
const RIVALS: u32 = 4;
/// How often they are drawn only from those that tell of conduct.
const CONDUCT_PERCENT: u32 = 75;
/// In events: what a run takes beside the way to its feature.
const BASE_COST: u32 = 2000;

/// Counts the runs that passed, from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RunNumber(u64);

struct Known {
    feature: Feature,
    tells: Tells,
    /// Runs that reached it.
    hits: u32,
    /// Plans that were made from it.
    picks: u32,
    best: RunNumber,
    at: Millis,
    /// The events that it takes to get there. Unlike time, that is the same on every machine.
    cost: u32,
}

#[derive(Default)]
pub(super) struct Features {
    known: Vec<Known>,
    /// Each that was ever reached. One that is forgotten has no position.
    positions: BTreeMap<Feature, Option<usize>>,
    /// The positions of those that tell of conduct.
    conduct: Vec<usize>,
    latest: RunNumber,
}

/// What one run changed.
pub(super) struct Gain {
    pub run: RunNumber,
    /// For how many features it is now the best.
    pub features: u32,
    /// For each that was known, the run that was best until now.
    pub outdone: Vec<RunNumber>,
}

impl Features {
    pub fn reached(&self) -> u64 {
        self.positions.len() as u64
    }

    /// A run becomes the best for what is new, and for what is rare and it reached much sooner.
    pub fn learn(&mut self, sightings: Vec<Sighting>) -> Gain {
        self.latest.0 += 1;
        let (run, mut features, mut outdone) = (self.latest, 0, Vec::new());
        for Sighting(feature, tells, at, cost) in sightings {
            let Some(&Some(position)) = self.positions.get(&feature) else {
                self.add(Known {
                    feature,
                    tells,
                    hits: 1,
                    picks: 0,
                    best: run,
                    at,
                    cost,
                });
                features += 1;
                continue;
            };
            let known = &mut self.known[position];
            known.hits += 1;
            if cost < known.cost / 4 * 3 && u64::from(known.hits) < 4 + run.0 / 10 {
                outdone.push(known.best);
                (known.best, known.at, known.cost) = (run, at, cost);
                features += 1;
            }
        }
        Gain {
            run,
            features,
            outdone,
        }
    }

    fn add(&mut self, known: Known) {
        let position = self.known.len();
        self.positions.insert(known.feature, Some(position));
        if known.tells == Tells::Conduct {
            self.conduct.push(position);
        }
        self.known.push(known);
    }

    /// What an earlier run is the best for becomes new again.
    pub fn forget_before(&mut self, run: RunNumber) {
        self.conduct.clear();
        for known in std::mem::take(&mut self.known) {
            if known.best < run {
                self.positions.insert(known.feature, None);
            } else {
                self.add(known);
            }
        }
    }

    /// A run, and the moment at which it reaches something that few runs have.
    pub fn pick(&mut self, draw: &mut Draw) -> Option<(RunNumber, Millis)> {
        let last = (self.known.len() as u32).checked_sub(1)?;
        let of_conduct = draw.percent(CONDUCT_PERCENT) && !self.conduct.is_empty();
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
        Some((known.best, known.at))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_forgotten_is_never_picked_and_is_new_to_the_next_run() {
        let see = |feature, tells| vec![Sighting(Feature(feature), tells, 7, 100)];
        let mut features = Features::default();
        features.learn(see(1, Tells::Conduct));
        let kept = features.learn(see(2, Tells::Circumstance)).run;
        assert_eq!(features.learn(see(1, Tells::Conduct)).features, 0);

        features.forget_before(kept);
        for number in 0..50 {
            assert_eq!(features.pick(&mut Draw::new(1, number)), Some((kept, 7)));
        }
        assert_eq!(features.learn(see(2, Tells::Circumstance)).features, 0);
        let again = features.learn(see(1, Tells::Conduct));
        assert_eq!((again.features, again.outdone), (1, Vec::new()));
        assert_eq!(features.reached(), 2);
    }
}
