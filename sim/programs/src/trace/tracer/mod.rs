//! One start of a program: runs it until it waits, ends, or is about to change a file.

mod calls;

use std::{
    io,
    path::Path,
    process::{Command, ExitStatus, Stdio},
    rc::Rc,
    time::{Duration, Instant},
};

use nix::{
    errno::Errno,
    sys::signal::{self, Signal},
};
use pinfall_core::world::disk::FileOperation;
use rand_chacha::ChaCha8Rng;

use self::calls::Served;
use super::{
    Capture, Sandbox,
    call::Call,
    clock::Clock,
    family::{Family, Stop, resume},
    files::Files,
    filter::FILTER,
    intent::Intent,
    output::Terminal,
    processor::Processor,
    timers::Timers,
    waits::Waits,
};
use crate::{folder::Operation, real_now};

/// How soon it is noticed that the last thread has gone to sleep in a call that does not stop it.
const TICK: Duration = Duration::from_micros(500);
/// How often to look for that at once, after a call that does.
const EAGER_LOOKS: u32 = 20;
/// [`Tracer::run`] returns after this much real time.
const TURN: Duration = Duration::from_millis(250);
/// Or once the program's clock is this far ahead of the time that it was given.
const LEAD: Duration = Duration::from_millis(50);

/// Why [`Tracer::run`] returned.
pub enum Halt {
    /// Every thread waits.
    Idle,
    /// Some are still at work.
    Busy,
    /// A thread stands before a change, for [`Tracer::make_change`] or [`Tracer::fail_change`].
    Change(FileOperation),
    Ended(ExitStatus),
}

pub struct Tracer {
    family: Family,
    _processor: Processor,
    sandbox: Rc<Sandbox>,
    clock: Clock,
    given: Duration,
    waits: Waits,
    timers: Timers,
    files: Files,
    random: ChaCha8Rng,
    terminal: Terminal,
    pub errors: Capture,
    /// The call that the last halt was for, and what it means to do until that is done.
    held: Option<(Call, Option<Intent>)>,
    /// What stands in for the certificates that come with a Python package.
    pub certificates: Option<String>,
    /// Whether it has opened a random device, or given a socket a limit. Until then reads are not looked at.
    reads_random: bool,
    limits_reads: bool,
    pub wanted_io_uring: bool,
}

impl Tracer {
    /// The program runs no further than its first call until [`Self::run`].
    pub fn start(
        sandbox: Rc<Sandbox>,
        mut command: Command,
        random: ChaCha8Rng,
    ) -> io::Result<Self> {
        let ((terminal, theirs), errors) = (Terminal::open()?, Capture::holding(b"")?);
        command
            .stdin(Stdio::null())
            .stdout(theirs)
            .stderr(errors.stream()?)
            .env("TERM", "dumb")
            .env("NO_COLOR", "1");
        Ok(Self {
            files: Files::new(&sandbox)?,
            _processor: Processor::take()?,
            family: Family::start(&sandbox, command, Some(&FILTER), TICK)?,
            sandbox,
            clock: Clock::default(),
            given: Duration::ZERO,
            waits: Waits::default(),
            timers: Timers::default(),
            random,
            terminal,
            errors,
            held: None,
            certificates: None,
            reads_random: false,
            limits_reads: false,
            wanted_io_uring: false,
        })
    }

    /// Moves its clocks on to `now`, where `epoch` is the date at time zero.
    pub fn set_time(&mut self, now: Duration, epoch: Duration) {
        (self.given, self.clock.now, self.clock.epoch) = (now, self.clock.now.max(now), epoch);
    }

    pub fn now(&self) -> Duration {
        self.clock.now
    }

    /// When it next has something to do unprompted.
    pub fn next_deadline(&self) -> Option<Duration> {
        let now = self.clock.now;
        self.waits
            .next_deadline(now)
            .into_iter()
            .chain(self.timers.next_deadline(now))
            .min()
    }

    pub fn run(&mut self) -> Halt {
        if let Some((call, _)) = self.held.take() {
            resume(call.thread);
        }
        let (began, mut looks, mut is_silent) = (real_now(), EAGER_LOOKS, true);
        loop {
            let stop = self.family.next_stop(looks == 0);
            looks = looks.saturating_sub(1);
            is_silent &= stop.is_none();
            match stop {
                Some(Stop::Calls(thread)) => match Call::of(thread).map(|call| self.serve(&call)) {
                    Some(Served::Held(operation)) => return Halt::Change(operation),
                    Some(Served::Waits) => looks = EAGER_LOOKS,
                    _ => {
                        resume(thread);
                        looks = 0;
                    }
                },
                Some(Stop::Returns(thread)) => {
                    self.waits.end(thread, self.clock.now);
                    resume(thread);
                    looks = 0;
                }
                Some(Stop::Executes(thread)) => {
                    self.waits.forget(thread);
                    Call::of(thread).and_then(|call| self.prepare_image(&call));
                    resume(thread);
                }
                Some(Stop::Ends(thread, status)) if thread == self.family.leader => {
                    return Halt::Ended(status);
                }
                Some(Stop::Ends(thread, _)) => {
                    self.waits.forget(thread);
                    self.timers.forget(thread);
                }
                // One at a time, so that threads meet as seldom as may be.
                None if self.is_idle() => match self.expire_one() {
                    Some(()) => looks = 0,
                    None => {
                        self.clock.readings = 0;
                        return Halt::Idle;
                    }
                },
                None if looks > 0 => std::thread::yield_now(),
                None => {}
            }
            if self.clock.now > self.given + LEAD || real_now() - began > TURN {
                return self.overran(began, is_silent);
            }
        }
    }

    /// A thread that never waits must not keep the others' timers from going off.
    fn overran(&mut self, began: Instant, is_silent: bool) -> Halt {
        if is_silent {
            self.clock.now += real_now() - began;
        }
        while self.expire_one().is_some() {}
        Halt::Busy
    }

    fn expire_one(&mut self) -> Option<()> {
        let now = self.clock.now;
        let timer_is_first = self.timers.next_deadline(now).is_some_and(|timer| {
            self.waits
                .next_deadline(now)
                .is_none_or(|wait| timer < wait)
        });
        if timer_is_first {
            self.timers.expire_one(now)
        } else {
            self.waits.expire_one(now)
        }
    }

    fn is_idle(&mut self) -> bool {
        // A thread may be waiting for room in the terminal.
        let is_idle = self.family.is_idle();
        !self.take_output() && is_idle
    }

    fn take_output(&mut self) -> bool {
        let bytes = self.terminal.take();
        let has_printed = !bytes.is_empty();
        self.files
            .operations
            .extend(has_printed.then_some(Operation::Print(bytes)));
        has_printed
    }

    fn catch_up(&mut self) {
        self.take_output();
        self.files.look_at_mappings();
    }

    pub fn make_change(&mut self) {
        self.clock.readings = 0;
        if let Some((call, intent)) = &mut self.held
            && let Some(intent) = intent.take()
        {
            self.files.carry_out(call, intent, &mut self.family);
        }
    }

    /// The call reports an error, whether or not the change was made.
    pub fn fail_change(&mut self, cause: &io::Error) {
        let error = if cause.kind() == io::ErrorKind::StorageFull {
            Errno::ENOSPC
        } else {
            Errno::EIO
        };
        self.held.iter().for_each(|(call, _)| call.refuse(error));
    }

    /// What it has printed, and done to its files, since the last call.
    pub fn take_operations(&mut self) -> Vec<Operation> {
        std::mem::take(&mut self.files.operations)
    }

    /// As a container's runtime does it: only the command itself is told.
    pub fn ask_to_stop(&self) {
        if self.family.includes(self.family.leader) {
            let _ = signal::kill(self.family.leader, Signal::SIGTERM);
        }
    }

    pub fn kill(&mut self) {
        self.family.kill();
        self.catch_up();
    }

    /// What it did that could not be followed.
    pub fn doubts(&self) -> impl Iterator<Item = String> {
        let timer = "the program set a timer that virtual time cannot reach";
        self.files
            .doubts
            .iter()
            .cloned()
            .chain(self.timers.has_missed.then(|| timer.into()))
    }

    /// The first file outside its folders that it tried to change.
    pub fn outside(&self) -> Option<&Path> {
        self.files.outside.as_deref()
    }
}
