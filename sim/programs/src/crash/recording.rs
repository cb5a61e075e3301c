//! Runs the program once, to its end, and keeps what it did.

use std::{rc::Rc, time::Duration};

use pinfall_core::{cli::Error, world::START_UNIX_MS};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::{
    Job,
    states::{Loss, Replay},
};
use crate::{
    folder::{Operation, ROOT, Snapshot},
    launch::{MOST_OUTPUT_BYTES, hints, last_words, status_words},
    real_now,
    trace::{Access, Halt, Sandbox, Tracer},
};

const MOST_OPERATIONS: usize = 250_000;
const MOST_BYTES: usize = 2 << 30;

#[derive(Default)]
pub struct Recording {
    pub operations: Vec<Operation>,
    /// All of its standard output.
    pub printed: Vec<u8>,
    /// The working folder that it left.
    pub left: Snapshot,
    pub simulated: Duration,
    pub doubts: Vec<String>,
    /// What the sandbox kept it from doing.
    pub notes: Vec<String>,
    bytes: usize,
}

impl Recording {
    pub(super) fn make(job: &Job) -> Result<Self, Error> {
        let start = || {
            let sandbox = Rc::new(Sandbox::new(Access::ReadOnly, &[])?);
            sandbox.fill(&job.launch.files)?;
            let random = ChaCha8Rng::seed_from_u64(job.flags.seed);
            Ok((
                Tracer::start(sandbox.clone(), job.launch.command(), random)?,
                sandbox,
            ))
        };
        let (mut tracer, sandbox) =
            start().map_err(Error::doing("run the program under control"))?;
        let mut recording = Self::default();
        let ending = recording.follow(job, &mut tracer);
        tracer.kill();
        if let Err(ending) = ending {
            return Err(Error::Usage(format!(
                "the program {:?} {}",
                job.flags.command[0],
                last_words(&ending, &tracer)
            )));
        }
        recording.take_from(&mut tracer);
        let mut replay = Replay::new(&job.launch.files, &recording);
        while replay.next_point().is_some() {}
        let unseen = replay.whole().unseen_change(&sandbox.reach(ROOT));
        let doubts = tracer.doubts().chain(unseen).collect();
        Ok(Self {
            left: replay.left_by(&Loss::default()),
            simulated: tracer.now(),
            doubts,
            notes: hints(&tracer).collect(),
            ..recording
        })
    }

    /// The error goes on a sentence about the program.
    fn follow(&mut self, job: &Job, tracer: &mut Tracer) -> Result<(), String> {
        let (epoch, mut progressed) = (Duration::from_millis(START_UNIX_MS as u64), real_now());
        let mut now = Duration::ZERO;
        loop {
            tracer.set_time(now, epoch);
            let (halt, mut doing) = (tracer.run(), "neither printed nor changed a file");
            now = tracer.now();
            match (halt, tracer.next_deadline()) {
                (Halt::Ended(status), _) if status.success() => return Ok(()),
                (Halt::Ended(status), _) => {
                    return Err(format!(
                        "fails with no crash at all: {}",
                        status_words(status)
                    ));
                }
                (Halt::Change(_), _) => tracer.make_change(),
                (Halt::Idle, Some(deadline)) => now = deadline,
                (Halt::Idle, None) => doing = "waited for something that never came",
                (Halt::Busy, _) => {}
            }
            if self.take_from(tracer) {
                progressed = real_now();
            }
            let printed = self.printed.len() as u64 + tracer.errors.size();
            if real_now() - progressed > job.flags.hang_after {
                return Err(format!(
                    "hangs, and was stopped: for {} (--hang-after) it {doing}. It had run for {} of its own time",
                    humantime::format_duration(job.flags.hang_after),
                    humantime::format_duration(Duration::from_secs(now.as_secs()))
                ));
            } else if self.operations.len() > MOST_OPERATIONS
                || self.bytes > MOST_BYTES
                || printed > MOST_OUTPUT_BYTES
            {
                return Err(format!(
                    "does not end, and was stopped: the limits are {MOST_OPERATIONS} operations, {} GiB written and {} MiB printed",
                    MOST_BYTES >> 30,
                    MOST_OUTPUT_BYTES >> 20
                ));
            } else if job.is_interrupted() {
                return Err("was interrupted before its end".into());
            }
        }
    }

    /// False if it has done nothing new.
    fn take_from(&mut self, tracer: &mut Tracer) -> bool {
        let operations = tracer.take_operations();
        let has_progressed = !operations.is_empty();
        for operation in operations {
            self.bytes += operation.size();
            if let Operation::Print(bytes) = &operation {
                self.printed.extend(bytes);
            }
            match (self.operations.last_mut(), operation) {
                // How output comes in pieces is a matter of timing.
                (Some(Operation::Print(earlier)), Operation::Print(bytes)) => earlier.extend(bytes),
                (_, operation) => self.operations.push(operation),
            }
        }
        has_progressed
    }

    pub fn points(&self) -> usize {
        self.operations.iter().filter(|it| it.is_point()).count()
    }
}
