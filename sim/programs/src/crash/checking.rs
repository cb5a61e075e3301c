//! Runs the check once on each distinct state, on several threads.

use std::{
    collections::BTreeSet,
    hash::Hash,
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc,
    },
    time::Duration,
};

use pinfall_core::{cli::output::progress_bar, world::disk::Stamp};
use xxhash_rust::xxh3::Xxh3Default;

use super::{Job, recording::Recording, states::Replay};
use crate::{folder::Snapshot, launch::Complaint, real_now};

/// Each takes the whole of `--hang-after`, and one is enough for the verdict.
const MOST_HANGS: usize = 3;

/// A point, and a position among its losses. The kill is the first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct State {
    pub point: Stamp,
    pub loss: usize,
}

/// A state, its files, and what had been printed.
type Task<'a> = (State, Snapshot, &'a [u8]);

#[derive(Default)]
pub struct Checked {
    /// In order, each with how its check failed, if it did.
    pub states: Vec<(State, Option<Complaint>)>,
    pub points: usize,
    /// Summed over the threads.
    pub in_check: Duration,
    /// Why not every point was tried.
    pub cut_short: Option<&'static str>,
}

#[expect(clippy::disallowed_methods, reason = "the checks are real processes")]
pub(super) fn check_all(job: &Job, recording: &Recording) -> io::Result<Checked> {
    let jobs = job.flags.jobs.map_or_else(
        || std::thread::available_parallelism().map_or(1, usize::from),
        |jobs| jobs.get().into(),
    );
    let (sender, queue) = mpsc::sync_channel::<Task>(1);
    let (queue, hangs) = (Arc::new(Mutex::new(queue)), &AtomicUsize::new(0));
    let work = |queue: Arc<Mutex<mpsc::Receiver<Task>>>| {
        let (mut checker, mut states) = (job.checker()?, Vec::new());
        while let Some((state, files, printed)) =
            queue.lock().ok().and_then(|queue| queue.recv().ok())
        {
            let complaint = checker.check(&files, printed)?;
            hangs.fetch_add(complaint.as_ref().is_some_and(|it| it.hung).into(), Relaxed);
            states.push((state, complaint));
        }
        Ok::<_, io::Error>((states, checker.spent))
    };
    let reason_to_stop = || {
        let is_late = job
            .flags
            .budget
            .is_some_and(|budget| real_now() - job.began > budget);
        let reasons = [
            (job.is_interrupted(), "it was interrupted"),
            (is_late, "time ran out"),
            (hangs.load(Relaxed) >= MOST_HANGS, "the check kept hanging"),
        ];
        reasons
            .into_iter()
            .find_map(|(holds, reason)| holds.then_some(reason))
    };
    std::thread::scope(|scope| {
        let workers = Vec::from_iter(
            std::iter::repeat_n(queue, jobs).map(|queue| scope.spawn(move || work(queue))),
        );
        let (mut checked, mut seen, progress) = (
            Checked::default(),
            BTreeSet::new(),
            progress_bar("points", true),
        );
        progress.set_length(recording.points() as u64);
        let mut replay = Replay::new(&job.launch.files, recording);
        'points: while let Some(point) = replay.next_point() {
            for (loss, taken) in replay
                .losses(point, job.flags.depth.into(), job.flags.seed)
                .iter()
                .enumerate()
            {
                let (files, printed, mut hasher) =
                    (replay.left_by(taken), replay.printed(), Xxh3Default::new());
                (&files, printed.len()).hash(&mut hasher);
                checked.cut_short = reason_to_stop();
                if checked.cut_short.is_some()
                    || seen.insert(hasher.digest128())
                        && sender
                            .send((State { point, loss }, files, printed))
                            .is_err()
                {
                    break 'points;
                }
            }
            checked.points += 1;
            progress.inc(1);
        }
        drop(sender);
        for worker in workers {
            let (states, spent) = worker
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            checked.states.extend(states);
            checked.in_check += spent;
        }
        progress.finish_and_clear();
        checked.states.sort_by_key(|(state, _)| *state);
        Ok(checked)
    })
}
