//! Sorts failing states by cause, and finds the plainest example of each.

use std::{collections::BTreeMap, io, mem::discriminant};

use pinfall_core::{report::CameBack, world::disk::Stamp};
use serde::Serialize;

use super::{
    Job,
    checking::Checked,
    recording::Recording,
    states::{Loss, Replay},
    story::{Line, Story},
};
use crate::{
    folder::Snapshot,
    launch::{Checker, Complaint},
};

/// The checks that it may take to find which of many lost changes matter.
const TRIES: usize = 24;
/// Past this many, the remaining kinds of failure are only counted.
const MOST_CAUSES: usize = 20;
const RERUNS: u64 = 3;

#[derive(Serialize)]
pub struct Cause {
    /// `check`, or `hang` if the check did.
    pub invariant: &'static str,
    pub message: String,
    /// Whether a kill is not enough.
    pub power: bool,
    pub states: usize,
    pub operations: Vec<Line>,
    pub check: Complaint,
    /// The check fails on the folder that the program started with.
    pub is_untouched: bool,
    pub came_back: CameBack,
    /// A command that makes the folder, once that is saved.
    pub rebuild: Option<String>,
    /// The file that holds the check's input.
    pub printed: Option<String>,
    #[serde(skip)]
    pub left: (Snapshot, Vec<u8>),
    #[serde(skip)]
    example: (Stamp, Loss),
}

/// States that look as if they failed for one reason, and the first of them.
struct Group {
    point: Stamp,
    loss: Loss,
    complaint: Complaint,
    states: usize,
}

pub(super) fn find(
    job: &Job,
    recording: &Recording,
    checked: &Checked,
    checker: &mut Checker,
) -> io::Result<Vec<Cause>> {
    if checked
        .states
        .iter()
        .all(|(_, complaint)| complaint.is_none())
    {
        return Ok(Vec::new());
    }
    let (story, mut causes) = (
        Story::new(&job.launch.files, recording),
        Vec::<Cause>::new(),
    );
    let mut replay = Replay::new(&job.launch.files, recording);
    for mut group in group(job, recording, checked, &story)
        .into_iter()
        .take(MOST_CAUSES)
    {
        replay.go_to(group.point);
        let is_slow = group.complaint.hung || job.is_interrupted();
        if !is_slow {
            narrow(&mut group, &replay, checker)?;
        }
        let Group {
            point,
            loss,
            complaint,
            states,
        } = group;
        let (files, printed) = (replay.left_by(&loss), replay.printed());
        let earlier = &printed[..printed.len() - story.printed_at(point)];
        let is_early = loss.0.is_empty()
            && earlier.len() < printed.len()
            && !is_slow
            && checker.check(&files, earlier)?.is_none();
        let message = if is_early {
            story.of_early_promise(point)
        } else {
            story.cause(point, &loss)
        };
        match causes
            .iter_mut()
            .find(|cause| likeness(&cause.message) == likeness(&message))
        {
            Some(cause) => cause.states += states,
            None => causes.push(Cause {
                invariant: if complaint.hung { "hang" } else { "check" },
                message,
                power: !loss.0.is_empty(),
                states,
                operations: story.lines(point, &loss),
                check: complaint,
                is_untouched: printed.is_empty() && files == job.launch.files,
                came_back: CameBack { times: 0, of: 0 },
                rebuild: None,
                printed: None,
                left: (files, printed.into()),
                example: (point, loss),
            }),
        }
    }
    for _ in 0..RERUNS {
        if !job.is_interrupted() {
            rerun(job, recording, &mut causes, checker)?;
        }
    }
    Ok(causes)
}

/// Files that differ only in a number are alike.
fn likeness(message: &str) -> String {
    message.replace(|it: char| it.is_ascii_digit(), "")
}

/// In the order of their points. A point's first failure speaks for those that lose more.
fn group(job: &Job, recording: &Recording, checked: &Checked, story: &Story) -> Vec<Group> {
    let (mut groups, mut known) = (Vec::<Group>::new(), BTreeMap::new());
    let mut replay = Replay::new(&job.launch.files, recording);
    // The group of the failing kills that have come in a row, up to here.
    let mut kills = None;
    for states in checked
        .states
        .chunk_by(|(one, _), (other, _)| one.point == other.point)
    {
        let point = states[0].0.point;
        if let (state, None) = &states[0]
            && state.loss == 0
        {
            kills = None;
        }
        let mut failures = states
            .iter()
            .filter_map(|(state, complaint)| Some((state.loss, complaint.as_ref()?)))
            .peekable();
        if failures.peek().is_none() {
            continue;
        }
        replay.go_to(point);
        let (losses, mut first) = (
            replay.losses(point, job.flags.depth.into(), job.flags.seed),
            None,
        );
        for (position, complaint) in failures {
            let loss = &losses[position];
            let settled = kills.or(first.filter(|_| loss.0.len() > 1));
            let group = settled.unwrap_or_else(|| {
                *known
                    .entry((likeness(&story.cause(point, loss)), loss.0.len() > 1))
                    .or_insert_with(|| {
                        groups.push(Group {
                            point,
                            loss: loss.clone(),
                            complaint: complaint.clone(),
                            states: 0,
                        });
                        groups.len() - 1
                    })
            });
            groups[group].states += 1;
            first.get_or_insert(group);
            if position == 0 {
                kills = Some(group);
            }
        }
    }
    groups
}

/// Gives back runs of lost changes for as long as the check still fails.
fn narrow(group: &mut Group, replay: &Replay, checker: &mut Checker) -> io::Result<()> {
    let (mut length, mut start) = (group.loss.0.len() / 2, 0);
    for _ in 0..TRIES {
        if length == 0 || group.loss.0.len() < 2 {
            break;
        }
        let mut smaller = group.loss.clone();
        smaller
            .0
            .drain(start..(start + length).min(smaller.0.len()));
        match checker.check(&replay.left_by(&smaller), replay.printed())? {
            Some(complaint) if !smaller.0.is_empty() => {
                (group.loss, group.complaint) = (smaller, complaint)
            }
            _ => start += length,
        }
        if start >= group.loss.0.len() {
            (length, start) = (length / 2, 0);
        }
    }
    Ok(())
}

/// Records the program anew, and tries each example on that, if it went the same way.
fn rerun(
    job: &Job,
    first: &Recording,
    causes: &mut [Cause],
    checker: &mut Checker,
) -> io::Result<()> {
    let again = Recording::make(job).unwrap_or_default();
    let alike = first
        .operations
        .iter()
        .zip(&again.operations)
        .take_while(|(one, other)| discriminant(*one) == discriminant(*other))
        .count();
    let mut replay = Replay::new(&job.launch.files, &again);
    // One hang takes long enough.
    for cause in causes
        .iter_mut()
        .filter(|cause| !cause.check.hung || cause.came_back.of == 0)
    {
        let (point, loss) = &cause.example;
        replay.go_to(*point);
        cause.came_back.times += u64::from(
            *point < alike
                && checker
                    .check(&replay.left_by(loss), replay.printed())?
                    .is_some(),
        );
        cause.came_back.of += 1;
    }
    Ok(())
}
