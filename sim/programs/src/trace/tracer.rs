//! One start of a program: runs it until it waits, ends, or is about to change a file.

use std::{
    io,
    os::unix::fs::{FileTypeExt, MetadataExt},
    path::Path,
    process::{Command, ExitStatus, Stdio},
    rc::Rc,
    time::{Duration, Instant},
};

use libc::*;
use nix::{
    errno::Errno,
    sys::signal::{self, Signal},
    unistd::Pid,
};
use pinfall_core::world::disk::FileOperation;
use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::{
    Capture, Sandbox,
    call::Call,
    clock::Clock,
    family::{Family, Stop, resume},
    files::Files,
    filter::{FILTER, SYS_FUTEX_WAIT},
    intent::Intent,
    output::Terminal,
    processor::Processor,
    sockets,
    timers::Timers,
    waits::{Wait, Waits},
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
const MOST_RANDOM_BYTES: u64 = 1 << 20;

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

    fn serve(&mut self, call: &Call) -> Served {
        let [first, second, ..] = call.arguments();
        let mut wait = self.waits.resumed_by(call);
        match call.number() {
            _ if wait.is_some() => {}
            SYS_clock_gettime | SYS_gettimeofday | SYS_time => drop(self.clock.answer(call)),
            SYS_alarm | SYS_setitimer | SYS_timer_create | SYS_timer_settime | SYS_timer_delete
            | SYS_timerfd_settime => drop(self.timers.answer(call, &self.clock, &mut self.family)),
            SYS_getrandom => self.answer_randomly(call, first, second),
            SYS_read if self.reads_random && is_random(call) => {
                self.answer_randomly(call, second, call.arguments()[2])
            }
            SYS_read | SYS_recvfrom | SYS_recvmsg if self.limits_reads => {
                wait = sockets::patience(call)
                    .map(|limit| Wait::until(call, self.clock.deadline(limit, false), EAGAIN))
            }
            SYS_setsockopt => self.limits_reads = true,
            SYS_connect | SYS_listen => {
                sockets::send_at_once(call);
                if call.number() == SYS_connect {
                    sockets::keep_inside(call, &self.sandbox);
                }
            }
            // Zero is its own process group, and a negative number that of the process with that id.
            SYS_kill if first as i32 != 0 && !self.owns(first as i32) => call.refuse(Errno::ESRCH),
            // Programs do without these, as they must on older kernels and in most containers.
            SYS_io_uring_setup | SYS_io_setup | SYS_futex_waitv | SYS_FUTEX_WAIT => {
                self.wanted_io_uring |= matches!(call.number(), SYS_io_uring_setup | SYS_io_setup);
                call.refuse(Errno::ENOSYS);
            }
            _ => match Wait::of(call, &mut self.clock) {
                None => return self.serve_files(call),
                some => wait = some,
            },
        }
        wait.map_or(Served::GoesOn, |wait| {
            self.waits.begin(wait);
            Served::Waits
        })
    }

    fn owns(&self, target: i32) -> bool {
        let is_in_group = |thread| {
            nix::unistd::getpgid(Some(thread))
                .is_ok_and(|group| group.as_raw() == target.wrapping_neg())
        };
        self.family.includes(Pid::from_raw(target)) || self.family.threads().any(is_in_group)
    }

    fn serve_files(&mut self, call: &Call) -> Served {
        let Some(intent) = Intent::of(call, &self.files, &self.sandbox) else {
            match call.number() {
                SYS_open => drop(self.note_opening(call, 0)),
                SYS_openat => drop(self.note_opening(call, 1)),
                // What it stored comes before what it is about to print.
                SYS_write | SYS_writev if self.files.has_mappings() => self.catch_up(),
                _ => {}
            }
            return Served::GoesOn;
        };
        self.catch_up();
        match intent.operation() {
            Some(operation) => {
                self.held = Some((*call, Some(intent)));
                Served::Held(operation)
            }
            None => {
                self.files.carry_out(call, intent, &mut self.family);
                Served::GoesOn
            }
        }
    }

    fn note_opening(&mut self, call: &Call, position: usize) -> Option<()> {
        let path = call.read_path(call.arguments()[position])?;
        self.reads_random |= path.ends_with("urandom") || path.ends_with("random");
        let stand_in = self
            .certificates
            .as_ref()
            .filter(|_| path.ends_with("certifi/cacert.pem"))?;
        // Below the part of the stack that a function may use without saying so.
        let address = call.registers.rsp - 256;
        call.write(address, format!("{stand_in}\0").as_bytes())?;
        call.with_argument(position, address).store();
        call.with_result(self.family.complete(call)?.result())
            .store();
        Some(())
    }

    fn answer_randomly(&mut self, call: &Call, address: u64, length: u64) {
        let mut bytes = vec![0; length.min(MOST_RANDOM_BYTES) as usize];
        self.random.fill_bytes(&mut bytes);
        if let Some(length) = call.write(address, &bytes) {
            call.answer(length as i64);
        }
    }

    /// Hides the code by which a new image would read the clock without a call, and seeds the random
    /// bytes that the kernel hands to it.
    fn prepare_image(&mut self, call: &Call) -> Option<()> {
        let [arguments] = call.read_words(call.registers.rsp)?;
        let mut at = call.registers.rsp + 8 * (arguments + 2);
        while call.read_words(at)? != [0] {
            at += 8;
        }
        for at in (at + 8..).step_by(16) {
            match call.read_words(at)? {
                [AT_NULL, _] => break,
                [AT_SYSINFO_EHDR, _] => call.write_words(at, &[AT_IGNORE])?,
                [AT_RANDOM, address] => {
                    call.write_words(address, &[self.random.next_u64(), self.random.next_u64()])?
                }
                _ => 0,
            };
        }
        Some(())
    }
}

/// What became of a thread that made a call.
enum Served {
    GoesOn,
    Waits,
    Held(FileOperation),
}

fn is_random(call: &Call) -> bool {
    let found = call.descriptor(call.arguments()[0]).metadata();
    found.is_ok_and(|found| {
        found.file_type().is_char_device() && [makedev(1, 8), makedev(1, 9)].contains(&found.rdev())
    })
}
