//! What a run reached, read from its ledger alone.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    explore::Suite,
    ledger::{Evidence, General, Node, Point, mix, shape},
    scenario::{StepId, Vocabulary},
    world::Run,
};

/// How long a fault or a recovery still counts as part of what follows.
const AFTERMATH_MS: u64 = 20_000;

/// The hash of something that can happen in a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Feature(pub u32);

/// Milliseconds into a run.
pub(super) type Millis = u64;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Tells {
    /// What the system did.
    Conduct,
    /// What met what. There are many more of these, and most lead to nothing new.
    Circumstance,
}

/// A feature, when it first came, and after how many events.
#[derive(Serialize, Deserialize)]
pub(super) struct Sighting(pub Feature, pub Tells, pub Millis, pub u32);

/// A visit that a step could aim at: when, which of [`Vocabulary::points`], on which node, and
/// how the process came there.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Spot(pub Millis, pub u16, pub u8, pub Feature);

#[derive(Serialize, Deserialize)]
pub(super) struct Reach {
    pub sightings: Vec<Sighting>,
    /// In the order of time. Heartbeats and renewals have none.
    pub spots: Vec<Spot>,
    pub fired: BTreeMap<StepId, Millis>,
}

/// For each point: its position, and whether it is routine.
pub(super) struct Points(BTreeMap<Point, (u16, bool)>);

impl Points {
    pub fn of(vocabulary: &Vocabulary) -> Self {
        let is_routine = |point| {
            let mut routine = vocabulary.operations.iter().filter(|op| op.is_routine);
            routine.any(|op| [Point::Before(op.name), Point::After(op.name)].contains(&point))
        };
        let points = (0..).zip(vocabulary.points());
        Self(
            points
                .map(|(position, point)| (point, (position, is_routine(point))))
                .collect(),
        )
    }
}

fn named(name: &str) -> u64 {
    xxh3_64(name.as_bytes())
}

/// Tells an instant from seconds, and those from a long wait.
pub(super) fn scale(time: Millis) -> u64 {
    [500, 4000, 20_000].partition_point(|bound| *bound <= time) as u64 + 5
}

impl Reach {
    /// The features are:
    /// - each kind of event, point and recovery branch;
    /// - each of those with the one before it, if the code went straight from one to the other;
    /// - each operation with roughly how long it took;
    /// - each fault with each window and operation that was in flight as it hit;
    /// - each recovery branch with the faults and branches shortly before it, and how often it was taken.
    pub fn of<S: Suite>(run: &Run<S>, points: &Points, is_fault: impl Fn(StepId) -> bool) -> Self {
        let mut reach = Self {
            sightings: Vec::new(),
            spots: Vec::new(),
            fired: BTreeMap::new(),
        };
        let mut in_flight: Vec<(Node, u64, Millis)> = Vec::new();
        let mut recent: VecDeque<(Millis, u64)> = VecDeque::new();
        let mut recoveries: BTreeMap<u64, u64> = BTreeMap::new();
        let (mut previous, mut after_step) = (0, false);
        for (index, entry) in run.ledger.entries().iter().enumerate() {
            let now = entry.at.as_millis() as Millis;
            let mut see = |tells, hash: u64| {
                reach
                    .sightings
                    .push(Sighting(Feature(hash as u32), tells, now, index as u32))
            };
            while recent
                .pop_front_if(|(at, _)| *at + AFTERMATH_MS < now)
                .is_some()
            {}
            let general = entry.event.general();
            let visit = general.as_ref().and_then(General::visit);
            let known =
                visit.and_then(|(boot, point)| Some((boot.node, point, *points.0.get(&point)?)));
            let mark = match (&general, known) {
                (_, Some((_, _, (position, _)))) => mix(1, position.into()),
                (Some(General::Recovery { name, .. }), _) => named(name),
                (Some(General::StepFired { action, .. }), _) => named(action),
                _ => shape(&entry.event),
            };
            see(Tells::Conduct, mark);
            let path = if run.ledger.continues(index) {
                mix(previous, mark)
            } else {
                mark
            };
            let by_step = matches!(general, Some(General::StepFired { .. }));
            if !by_step && !std::mem::replace(&mut after_step, false) {
                see(Tells::Conduct, path);
            }
            after_step |= by_step;
            previous = mark;
            match general {
                Some(General::StepFired { step, .. }) => {
                    reach.fired.insert(step, now);
                    if is_fault(step) {
                        in_flight.iter().for_each(|(_, work, since)| {
                            see(
                                Tells::Circumstance,
                                mix(mix(scale(now - since), mark), *work),
                            )
                        });
                        recent.push_back((now, mark));
                    }
                }
                Some(General::Recovery { .. }) => {
                    let count = recoveries.entry(mark).or_default();
                    *count += 1;
                    see(
                        Tells::Conduct,
                        mix(mix(3, mark), count.ilog2().min(2).into()),
                    );
                    recent.iter().for_each(|(_, earlier)| {
                        see(Tells::Circumstance, mix(mix(4, *earlier), mark))
                    });
                    recent.retain(|(_, earlier)| *earlier != mark);
                    recent.push_back((now, mark));
                }
                Some(General::Killed { boot, .. } | General::Exited { boot, .. }) => {
                    in_flight.retain(|(node, ..)| *node != boot.node)
                }
                _ => {}
            }
            if let Some((node, point, (position, false))) = known {
                reach
                    .spots
                    .push(Spot(now, position, node.0, Feature(path as u32)));
                // A process has left its window by the time it is seen again.
                in_flight.retain(|&(other, work, _)| other != node || work & 1 == 0);
                match point {
                    Point::Window(name) => in_flight.push((node, named(name) | 1, now)),
                    Point::Before(name) => in_flight.push((node, named(name) & !1, now)),
                    Point::After(name) => {
                        let begun = in_flight
                            .iter()
                            .position(|it| (it.0, it.1) == (node, named(name) & !1));
                        if let Some((_, work, since)) =
                            begun.map(|position| in_flight.remove(position))
                        {
                            // It is while the operation lasts that a step can meet it.
                            reach.sightings.push(Sighting(
                                Feature(mix(scale(now - since), work) as u32),
                                Tells::Conduct,
                                since.midpoint(now),
                                index as u32,
                            ));
                        }
                    }
                }
            }
        }
        reach.sightings.sort_by_key(|sighting| sighting.0);
        reach.sightings.dedup_by_key(|sighting| sighting.0);
        reach
    }
}
