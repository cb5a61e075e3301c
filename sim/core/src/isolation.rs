//! Child processes for code that may never return, abort, or take all the memory there is.
//!
//! They are forked, and so need no way to be told of the program's closures or of a running world.

#![allow(
    unsafe_code,
    reason = "std has no fork, interval timers or resource limits"
)]

use std::{
    io::{self, BufRead, BufReader, Write},
    net::Shutdown,
    os::unix::net::UnixStream,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        PoisonError, RwLock,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use libc::c_int;
use serde::{Serialize, de::DeserializeOwned};

/// What a worker may allocate, beyond what it inherits.
const MEMORY_GIB: u64 = 4;
/// A timer must go off this many times in a row, so that a process which was suspended is spared.
const TICKS: u32 = 5;
/// Code that is blocked uses no processor time. It gets this many times the patience in real time.
const BLOCKED_FACTOR: u32 = 3;
const EXIT_SPINNING: c_int = 97;
const EXIT_BLOCKED: c_int = 98;

/// Ticks of processor time, and of real time, since the last progress.
static STALLED: [AtomicU32; 2] = [const { AtomicU32::new(0) }; 2];
static TALKING: AtomicBool = AtomicBool::new(false);
static FORKING: RwLock<()> = RwLock::new(());

/// How a child ended without an answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Wreck {
    Spinning(Duration),
    Blocked(Duration),
    OutOfMemory,
    Signal(c_int),
    Exit(c_int),
}

impl Wreck {
    pub const NAMES: [&str; 3] = ["hang", "memory", "abort"];

    /// What a report says broke.
    pub fn name(self) -> &'static str {
        let [hang, memory, abort] = Self::NAMES;
        match self {
            Self::Spinning(_) | Self::Blocked(_) => hang,
            Self::OutOfMemory => memory,
            Self::Signal(_) | Self::Exit(_) => abort,
        }
    }
}

impl std::fmt::Display for Wreck {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let time = humantime::format_duration;
        match *self {
            Self::Spinning(limit) => write!(f, "code ran for {} of processor time without reaching an `await`", time(limit)),
            Self::Blocked(limit) => write!(f, "code blocked the run's thread for {}", time(limit)),
            Self::OutOfMemory => write!(f, "the run ran out of memory, of which it may have {MEMORY_GIB} GiB"),
            Self::Signal(libc::SIGABRT) => f.write_str("the run's process aborted, as `abort`, a stack overflow or a failed allocation makes it"),
            Self::Signal(signal) => write!(f, "signal {signal} ended the run's process"),
            Self::Exit(code) => write!(f, "the run's process exited with code {code}"),
        }
    }
}

/// A child is ended unless this is called now and then.
pub(crate) fn note_progress() {
    STALLED.iter().for_each(|ticks| ticks.store(0, Relaxed));
}

/// Does `work` while no thread forks: the child would inherit any lock that it holds, for good.
pub(crate) fn apart_from_forks<T>(work: impl FnOnce() -> T) -> T {
    let _held = FORKING.read().unwrap_or_else(PoisonError::into_inner);
    work()
}

/// One end of the line between a parent and its child. Each message is a line of JSON.
#[derive(Debug)]
pub(crate) struct Link(BufReader<UnixStream>);

impl Link {
    fn send(&mut self, message: &impl Serialize) -> Option<()> {
        let mut line = serde_json::to_vec(message).expect("a message has a JSON form");
        line.push(b'\n');
        talk(|| self.0.get_mut().write_all(&line).ok())
    }

    fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        let mut line = Vec::new();
        talk(|| self.0.read_until(b'\n', &mut line).ok())?;
        line.ends_with(b"\n")
            .then(|| serde_json::from_slice(&line).expect("both ends are this program"))
    }

    /// Ends this child.
    pub fn answer(mut self, message: &impl Serialize) -> ! {
        self.send(message);
        leave()
    }
}

fn talk<T>(exchange: impl FnOnce() -> T) -> T {
    TALKING.store(true, Relaxed);
    let output = exchange();
    note_progress();
    TALKING.store(false, Relaxed);
    output
}

pub(crate) struct Child {
    pid: libc::pid_t,
    link: Link,
    patience: Duration,
}

/// Which of the two processes this is.
pub(crate) enum Forked {
    Parent(Child),
    Child(Link),
}

/// The child has only this thread. It must end by [`Link::answer`] or [`leave`].
pub(crate) fn fork(patience: Duration) -> Forked {
    // Also keeps every other child from inheriting this one's end of the link.
    let _held = FORKING.write().unwrap_or_else(PoisonError::into_inner);
    let (ours, theirs) = UnixStream::pair().expect("the system has files to spare");
    // SAFETY: the C library keeps its allocator usable in the child. Any other lock that it
    // inherits can only block it, and then its timer ends it.
    match unsafe { libc::fork() } {
        -1 => panic!(
            "cannot start a worker process: {}",
            io::Error::last_os_error()
        ),
        0 => {
            note_progress();
            start_timer(libc::ITIMER_PROF, patience / TICKS);
            start_timer(
                libc::ITIMER_REAL,
                patience.saturating_mul(BLOCKED_FACTOR) / TICKS,
            );
            Forked::Child(Link(BufReader::new(theirs)))
        }
        pid => Forked::Parent(Child {
            pid,
            link: Link(BufReader::new(ours)),
            patience,
        }),
    }
}

/// Ends a child without the destructors and exit handlers, which are its parent's.
pub(crate) fn leave() -> ! {
    // SAFETY: neither call returns.
    unsafe {
        match std::env::var_os("LLVM_PROFILE_FILE") {
            // It is an exit handler that writes the counts of a coverage build.
            Some(_) => libc::exit(0),
            None => libc::_exit(0),
        }
    }
}

impl Child {
    /// A child that answers each job, until its parent drops it or dies.
    pub fn serving<J: DeserializeOwned, R: Serialize>(
        patience: Duration,
        serve: impl Fn(J) -> R,
    ) -> Self {
        let mut link = match fork(patience) {
            Forked::Parent(child) => return child,
            Forked::Child(link) => link,
        };
        set_limits();
        let mut next = || {
            let job = link.receive()?;
            link.send(&serve(job))
        };
        drop(catch_unwind(AssertUnwindSafe(|| while next().is_some() {})));
        leave()
    }

    pub fn ask<R: DeserializeOwned>(&mut self, job: &impl Serialize) -> Result<R, Wreck> {
        self.link.send(job);
        self.answer()
    }

    pub fn answer<R: DeserializeOwned>(&mut self) -> Result<R, Wreck> {
        self.link.receive().ok_or_else(|| self.wait())
    }

    fn wait(&mut self) -> Wreck {
        // Later children have copies of this end, so closing it would not tell.
        drop(self.link.0.get_ref().shutdown(Shutdown::Both));
        let (pid, mut status) = (std::mem::take(&mut self.pid), 0);
        // SAFETY: zeros are a valid `rusage`, and the pointers are to locals.
        let usage = talk(|| unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            while libc::wait4(pid, &mut status, 0, &mut usage) == -1
                && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
            {}
            usage
        });
        // A vector that doubles is refused at half the limit.
        let greedy = cfg!(target_os = "linux") && usage.ru_maxrss as u64 > (MEMORY_GIB << 20) / 4;
        match (libc::WIFSIGNALED(status), libc::WEXITSTATUS(status)) {
            (true, _) if greedy => Wreck::OutOfMemory,
            (true, _) => Wreck::Signal(libc::WTERMSIG(status)),
            (false, EXIT_SPINNING) => Wreck::Spinning(self.patience),
            (false, EXIT_BLOCKED) => Wreck::Blocked(self.patience.saturating_mul(BLOCKED_FACTOR)),
            (false, code) => Wreck::Exit(code),
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.pid != 0 {
            self.wait();
        }
    }
}

fn set_limits() {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let inherited_kib = status.lines().find_map(|line| {
        line.strip_prefix("VmData:")?
            .trim_end_matches("kB")
            .trim()
            .parse::<u64>()
            .ok()
    });
    let memory = inherited_kib.map(|kib| (libc::RLIMIT_DATA, (kib << 10) + (MEMORY_GIB << 30)));
    // SAFETY: plain calls, with pointers to locals.
    unsafe {
        for (resource, most) in memory.into_iter().chain([(libc::RLIMIT_CORE, 0)]) {
            let most = most as libc::rlim_t;
            libc::setrlimit(
                resource,
                &libc::rlimit {
                    rlim_cur: most,
                    rlim_max: most,
                },
            );
        }
        // They go to the whole process group, and the parent then waits for the runs in progress.
        libc::signal(libc::SIGINT, libc::SIG_IGN);
        libc::signal(libc::SIGTERM, libc::SIG_IGN);
    }
}

fn start_timer(timer: c_int, tick: Duration) {
    extern "C" fn on_tick(signal: c_int) {
        let (ticks, code) = match signal {
            libc::SIGPROF => (&STALLED[0], EXIT_SPINNING),
            _ => (&STALLED[1], EXIT_BLOCKED),
        };
        if !TALKING.load(Relaxed) && ticks.fetch_add(1, Relaxed) >= TICKS {
            // SAFETY: it may be called in a signal handler.
            unsafe { libc::_exit(code) }
        }
    }

    let signal = if timer == libc::ITIMER_PROF {
        libc::SIGPROF
    } else {
        libc::SIGALRM
    };
    let tick = tick.clamp(Duration::from_millis(1), Duration::from_secs(1 << 24));
    let every = libc::timeval {
        tv_sec: tick.as_secs() as _,
        tv_usec: tick.subsec_micros() as _,
    };
    let setting = libc::itimerval {
        it_interval: every,
        it_value: every,
    };
    // SAFETY: the handler only touches atomics and exits, and the pointer is to a local.
    unsafe {
        libc::signal(
            signal,
            on_tick as extern "C" fn(c_int) as libc::sighandler_t,
        );
        libc::setitimer(timer, &setting, std::ptr::null_mut());
    }
}
