//! What a crash could leave at each point of a recording.
//!
//! An operation's stamp is its position in the recording, and a point is that of the operation before it.

use std::{cmp::Reverse, ops::Range};

use pinfall_core::{
    ledger::mix,
    world::disk::{Disk, Luck, Stamp},
};

use super::recording::Recording;
use crate::folder::{Mirror, Operation, Snapshot, WORK};

/// Of the files and names with unsynced changes, this many of the latest are lost one at a time.
const LATEST: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    Lost,
    /// The second half of a write is missing.
    CutShort,
    /// The first half is.
    Holed,
}

/// What a power loss takes, oldest first. A kill takes nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Loss(pub Vec<(Stamp, Fate)>);

impl Loss {
    fn of(stamps: impl IntoIterator<Item = Stamp>) -> Self {
        let mut lost = Vec::from_iter(stamps.into_iter().map(|stamp| (stamp, Fate::Lost)));
        lost.sort();
        Self(lost)
    }

    pub fn fate(&self, stamp: Stamp) -> Option<Fate> {
        self.0
            .binary_search_by_key(&stamp, |(it, _)| *it)
            .ok()
            .map(|position| self.0[position].1)
    }
}

impl Luck for &Loss {
    fn loses_name(&mut self, change: Stamp) -> bool {
        self.fate(change).is_some()
    }

    fn keeps_length(&mut self, change: Stamp) -> bool {
        self.fate(change).is_none()
    }

    fn hole(&mut self, change: Stamp, length: usize) -> Range<usize> {
        match self.fate(change) {
            None => 0..0,
            Some(Fate::Lost) => 0..length,
            Some(Fate::CutShort) => length / 2..length,
            Some(Fate::Holed) => 0..length / 2,
        }
    }
}

/// Goes through a recording on the core's disk.
pub struct Replay<'a> {
    recording: &'a Recording,
    pub disk: Disk,
    pub mirror: Mirror,
    /// How many operations have been applied, and how many bytes they printed.
    applied: usize,
    printed: usize,
}

impl<'a> Replay<'a> {
    pub fn new(start: &Snapshot, recording: &'a Recording) -> Self {
        Self {
            recording,
            disk: start.to_disk(),
            mirror: Mirror::default(),
            applied: 0,
            printed: 0,
        }
    }

    /// Applies the next operation, of whatever kind.
    pub fn step(&mut self) -> Option<&'a Operation> {
        let operation = self.recording.operations.get(self.applied)?;
        self.mirror.apply(&mut self.disk, operation, self.applied);
        if let Operation::Print(bytes) = operation {
            self.printed += bytes.len();
        }
        self.applied += 1;
        Some(operation)
    }

    /// Goes on to just before the operation that ends the next point, when most has been promised.
    pub fn next_point(&mut self) -> Option<Stamp> {
        while !self.step()?.is_point() {}
        let point = self.applied - 1;
        if self
            .recording
            .operations
            .get(self.applied)
            .is_some_and(|next| !next.is_point())
        {
            self.step();
        }
        Some(point)
    }

    pub fn go_to(&mut self, point: Stamp) {
        while self.applied <= point && self.next_point().is_some() {}
    }

    pub fn printed(&self) -> &'a [u8] {
        &self.recording.printed[..self.printed]
    }

    pub fn whole(&self) -> Snapshot {
        Snapshot::of_disk(&self.disk)
    }

    /// The working folder after a crash here. Temporary files are gone.
    pub fn left_by(&self, mut loss: &Loss) -> Snapshot {
        let names = self.disk.names_left_by(&mut loss);
        Snapshot::of(
            names.iter().filter(|(path, _)| path.starts_with(WORK)),
            |file| file.left_by(&mut loss),
        )
    }

    /// The crashes to try at `point`, the plainest first. There are far too many to try them all.
    pub fn losses(&self, point: Stamp, depth: usize, seed: u64) -> Vec<Loss> {
        let (names, files) = (
            self.disk.unsynced(),
            Vec::from_iter(
                self.disk
                    .files()
                    .map(|(_, file)| file.unsynced())
                    .filter(|it| !it.is_empty()),
            ),
        );
        let mut latest = Vec::from_iter(names.chunks(1).chain(files.iter().map(Vec::as_slice)));
        latest.sort_by_key(|changes| Reverse(changes.last()));
        latest.truncate(LATEST);
        let mut losses = vec![Loss::default()];
        if latest.is_empty() {
            return losses;
        }
        let alone = latest
            .iter()
            .flat_map(|changes| changes.iter().rev().take(depth));
        losses.extend(alone.map(|stamp| Loss::of([*stamp])));
        let is_write =
            |stamp: Stamp| matches!(self.recording.operations[stamp], Operation::Write { .. });
        if is_write(point) {
            losses.extend([Fate::CutShort, Fate::Holed].map(|fate| Loss(vec![(point, fate)])));
        }
        losses.extend(
            latest
                .iter()
                .map(|changes| Loss::of(changes.iter().copied())),
        );
        let (data, mut all) = (files.concat(), [files.concat(), names.clone()].concat());
        all.sort_unstable();
        all.dedup();
        let drawn =
            all.iter().filter_map(
                |&stamp| match mix(mix(seed, point as u64), stamp as u64) % 8 {
                    0 if is_write(stamp) => Some((stamp, Fate::CutShort)),
                    1 if is_write(stamp) => Some((stamp, Fate::Holed)),
                    0..4 => Some((stamp, Fate::Lost)),
                    _ => None,
                },
            );
        let drawn = Loss(drawn.collect());
        losses.extend([Loss::of(data), Loss::of(names), Loss::of(all), drawn]);
        let mut distinct = Vec::new();
        for loss in losses {
            if !distinct.contains(&loss) {
                distinct.push(loss);
            }
        }
        distinct
    }
}
