//! Says in a user's words what a crash did, and which operations show it.

use std::collections::{BTreeMap, BTreeSet};

use pinfall_core::world::disk::Stamp;
use serde::Serialize;

use super::{
    recording::Recording,
    states::{Fate, Loss, Replay},
};
use crate::folder::{FileId, Operation, Snapshot, shown};

/// Of the changes that a power loss took.
const LOST_SHOWN: usize = 4;

/// A recording, with what each operation meant when it was made.
pub struct Story<'a> {
    operations: &'a [Operation],
    words: Vec<String>,
    /// The file that each is about.
    files: Vec<Option<FileId>>,
    /// The names that each file was given, and when.
    names: BTreeMap<FileId, Vec<(Stamp, &'a str)>>,
    /// The writes that replaced bytes which were there.
    overwrites: BTreeSet<Stamp>,
}

#[derive(Clone, Serialize)]
pub struct Line {
    /// Counts operations and printings, from 1.
    pub number: usize,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fate: Option<Fate>,
    /// It was to come next.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub after_crash: bool,
}

impl<'a> Story<'a> {
    pub fn new(start: &Snapshot, recording: &'a Recording) -> Self {
        let mut story = Self {
            operations: &recording.operations,
            words: Vec::new(),
            files: Vec::new(),
            names: BTreeMap::new(),
            overwrites: BTreeSet::new(),
        };
        let mut replay = Replay::new(start, recording);
        for (stamp, operation) in recording.operations.iter().enumerate() {
            if let Operation::Write { file, pieces } = operation
                && pieces[0].0 < replay.mirror.file(*file).size()
            {
                story.overwrites.insert(stamp);
            }
            replay.step();
            let name = match operation {
                Operation::Find { path, .. }
                | Operation::Create {
                    path: Some(path), ..
                }
                | Operation::Link { path, .. }
                | Operation::Rename { to: path, .. } => Some(path),
                _ => None,
            };
            let named = name.and_then(|path| replay.mirror.file_at(path));
            if let Some((file, path)) = named.zip(name) {
                story.names.entry(file).or_default().push((stamp, path));
            }
            story.files.push(operation.changes().or(named));
            story.words.push(replay.mirror.describe(operation));
        }
        story
    }

    /// When the file last got a name, up to `point`, and that name.
    fn naming(&self, file: FileId, point: Stamp) -> Option<(Stamp, &'a str)> {
        let names = self.names.get(&file)?;
        names[..names.partition_point(|(stamp, _)| *stamp <= point)]
            .last()
            .or(names.first())
            .copied()
    }

    fn name(&self, file: FileId, point: Stamp) -> String {
        self.naming(file, point)
            .map_or("a file".into(), |(_, path)| shown(path))
    }

    fn next(&self, point: Stamp) -> Option<Stamp> {
        (point + 1..self.operations.len()).find(|stamp| self.operations[*stamp].is_point())
    }

    /// What it printed between `point` and the next operation.
    pub fn printed_at(&self, point: Stamp) -> usize {
        match self.operations.get(point + 1) {
            Some(Operation::Print(bytes)) => bytes.len(),
            _ => 0,
        }
    }

    pub fn of_early_promise(&self, point: Stamp) -> String {
        match self.next(point).and_then(|next| self.files[next]) {
            Some(file) => format!(
                "the program printed its promise before it changed {}",
                self.name(file, Stamp::MAX)
            ),
            None => "the program printed its promise before it kept it".into(),
        }
    }

    /// The cause of a failure at `point`, where the oldest change that `loss` takes is to blame.
    pub fn cause(&self, point: Stamp, loss: &Loss) -> String {
        let Some(&(stamp, fate)) = loss.0.first() else {
            return self.of_kill(point);
        };
        let unsynced = |path: &str, done: &str| {
            format!("{} was {done}, but its folder was not synced", shown(path))
        };
        match (&self.operations[stamp], self.files[stamp]) {
            (Operation::Write { .. } | Operation::SetLength { .. }, Some(file)) => {
                let name = self.name(file, point);
                match self.naming(file, point) {
                    Some((named, _)) if named > stamp => {
                        format!("{name} was renamed before its contents were synced")
                    }
                    _ if fate == Fate::Lost => format!("{name} was changed, but not synced"),
                    _ if self.overwrites.contains(&stamp) => format!(
                        "{name} was overwritten in place, where a power loss can tear a write"
                    ),
                    _ => format!(
                        "{name} was written under its own name, where a power loss can tear a write"
                    ),
                }
            }
            (Operation::Rename { to, .. }, _) => unsynced(to, "renamed"),
            // A file that never came to be was not renamed either.
            (Operation::Create { .. }, Some(file))
                if let Some((named, path)) = self.naming(file, point)
                    && named > stamp =>
            {
                unsynced(path, "renamed")
            }
            (Operation::Remove(path), _) => unsynced(path, "removed"),
            (
                Operation::Create {
                    path: Some(path), ..
                }
                | Operation::Link { path, .. }
                | Operation::CreateDir(path),
                _,
            ) => unsynced(path, "created"),
            _ => format!("a power loss undid this: {}", self.words[stamp]),
        }
    }

    fn of_kill(&self, point: Stamp) -> String {
        let next = self.next(point);
        let goes_on = |file| next.is_some_and(|next| self.operations[next].changes() == Some(file));
        match (&self.operations[point], self.files[point]) {
            (Operation::SetLength { length: 0, .. }, Some(file)) => format!(
                "{} was emptied before its new contents were written",
                self.name(file, point)
            ),
            (Operation::Create { .. }, Some(file)) if goes_on(file) => format!(
                "{} had its name before it had its contents",
                self.name(file, point)
            ),
            (Operation::Write { .. } | Operation::SetLength { .. }, Some(file))
                if goes_on(file)
                    || self.operations[point + 1..]
                        .iter()
                        .take(3)
                        .any(|it| it.changes() == Some(file)) =>
            {
                format!("{} was left half written", self.name(file, point))
            }
            (Operation::Remove(path) | Operation::Rename { from: path, .. }, _)
                if next.is_some_and(|next| self.gives_name(next, path)) =>
            {
                format!(
                    "{} was taken away before its replacement was in place",
                    shown(path)
                )
            }
            _ => {
                let subject = |stamp: Stamp| {
                    self.files[stamp].map_or(self.words[stamp].clone(), |file| {
                        format!("change {}", self.name(file, stamp))
                    })
                };
                format!(
                    "a crash came between two steps that belong together: {}, and {}",
                    subject(point),
                    next.map_or("end".into(), subject)
                )
            }
        }
    }

    fn gives_name(&self, stamp: Stamp, path: &str) -> bool {
        self.files[stamp].and_then(|file| self.naming(file, stamp)) == Some((stamp, path))
    }

    /// What was lost, what gave that its name, the last things done and printed, and what was to come.
    pub fn lines(&self, point: Stamp, loss: &Loss) -> Vec<Line> {
        let lost = loss.0.iter().take(LOST_SHOWN).map(|(stamp, _)| *stamp);
        let namings = lost.clone().filter_map(|stamp| {
            Some(self.naming(self.files[stamp]?, point)?.0).filter(|named| *named > stamp)
        });
        let next = self.next(point);
        let printed = (0..next.unwrap_or(self.operations.len()))
            .rfind(|stamp| matches!(self.operations[*stamp], Operation::Print(_)));
        let found = self
            .operations
            .iter()
            .take_while(|it| matches!(it, Operation::Find { .. }))
            .count();
        let stamps = BTreeSet::from_iter(
            lost.chain(namings)
                .chain([point])
                .chain(printed)
                .chain(next),
        );
        let line = |stamp: Stamp| Line {
            number: stamp + 1 - found,
            text: self.words[stamp].clone(),
            fate: loss.fate(stamp),
            after_crash: stamp > point && Some(stamp) != printed,
        };
        stamps.into_iter().map(line).collect()
    }
}
