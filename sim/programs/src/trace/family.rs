//! A command and every thread and process that it starts. None of them outlives this.
//!
//! A family belongs to the thread that started it, which can have one at a time.

use std::{
    collections::{BTreeMap, VecDeque},
    fs::File,
    io::{self, Read, Write},
    os::unix::{
        fs::FileExt,
        process::{CommandExt, ExitStatusExt},
    },
    process::{Command, ExitStatus},
    time::Duration,
};

use libc::{c_int, c_uint};
use nix::{
    errno::Errno,
    sys::{
        ptrace::{self, Options},
        signal::{self, SaFlags, SigAction, SigEvent, SigHandler, SigSet, SigevNotify, Signal},
        timer::{Expiration, Timer, TimerSetTimeFlags},
        wait::{Id, WaitPidFlag, waitid},
    },
    time::ClockId,
    unistd::{ForkResult, Pid, fork, gettid, setsid},
};
use seccompiler::BpfProgram;

use super::{
    Sandbox,
    call::{Call, field},
};

const OWN_CHILDREN: c_int = libc::__WALL | libc::__WNOTHREAD;
const FORBIDDEN: &str = "Allow ptrace: `sysctl kernel.yama.ptrace_scope=1`, or for a container `--cap-add SYS_PTRACE`. Pinfall itself must not run under a debugger";

pub struct Family {
    pub(super) leader: Pid,
    threads: BTreeMap<Pid, Thread>,
    /// Stops that have yet to be dealt with.
    deferred: VecDeque<(Pid, c_int)>,
    /// Ends each wait for a stop after a while.
    _ticker: Timer,
}

#[derive(Default)]
struct Thread {
    /// A signal has stopped it.
    is_suspended: bool,
    /// Its `status` and `syscall` under `/proc`.
    views: Option<[File; 2]>,
}

/// Each but the last leaves a thread standing.
pub(super) enum Stop {
    Calls(Pid),
    Returns(Pid),
    Executes(Pid),
    Ends(Pid, ExitStatus),
}

impl Family {
    pub(super) fn start(
        sandbox: &Sandbox,
        mut command: Command,
        filter: Option<&BpfProgram>,
        tick: Duration,
    ) -> io::Result<Self> {
        let (mut gate, mut opener) = io::pipe()?;
        // SAFETY: the C library keeps its allocator usable in the child, which only becomes the command.
        let leader = match unsafe { fork() }? {
            ForkResult::Parent { child } => child,
            ForkResult::Child => {
                drop(opener);
                let mut prepare = || {
                    gate.read_exact(&mut [0])?;
                    setsid()?;
                    sandbox.enter()?;
                    if let Some(filter) = filter {
                        // SAFETY: it takes no pointer. Addresses then repeat, and so does whatever hashes them.
                        unsafe { libc::personality(libc::ADDR_NO_RANDOMIZE as _) };
                        seccompiler::apply_filter(filter).map_err(io::Error::other)?;
                    }
                    Ok::<_, io::Error>(())
                };
                let cause = prepare().err().unwrap_or_else(|| command.exec());
                let words = format!("cannot start {:?}: {cause}\n", command.get_program());
                let _ = nix::unistd::write(io::stderr(), words.as_bytes());
                // SAFETY: it skips the exit handlers, which are the parent's.
                unsafe { libc::_exit(127) }
            }
        };
        let family = Self {
            leader,
            threads: [(leader, Thread::default())].into(),
            deferred: VecDeque::new(),
            _ticker: ticker(tick)?,
        };
        let followed = Options::PTRACE_O_TRACEFORK
            | Options::PTRACE_O_TRACEVFORK
            | Options::PTRACE_O_TRACECLONE
            | Options::PTRACE_O_TRACEEXEC;
        let options = followed
            | Options::PTRACE_O_EXITKILL
            | Options::PTRACE_O_TRACESECCOMP
            | Options::PTRACE_O_TRACESYSGOOD;
        ptrace::seize(leader, options).map_err(|cause| {
            io::Error::other(format!("the kernel forbids tracing ({cause}). {FORBIDDEN}"))
        })?;
        opener.write_all(&[0])?;
        Ok(family)
    }

    /// Runs a command that nothing holds up. Nothing, if it has not ended when `is_overdue`.
    pub fn run(
        sandbox: &Sandbox,
        command: Command,
        is_overdue: impl Fn() -> bool,
    ) -> io::Result<Option<ExitStatus>> {
        let mut family = Self::start(sandbox, command, None, Duration::from_millis(50))?;
        while !is_overdue() {
            match family.next_stop(true) {
                Some(Stop::Ends(thread, status)) if thread == family.leader => {
                    return Ok(Some(status));
                }
                Some(Stop::Calls(thread) | Stop::Returns(thread) | Stop::Executes(thread)) => {
                    resume(thread)
                }
                _ => {}
            }
        }
        Ok(None)
    }

    pub(super) fn includes(&self, thread: Pid) -> bool {
        self.threads.contains_key(&thread)
    }

    pub(super) fn threads(&self) -> impl Iterator<Item = Pid> {
        self.threads.keys().copied()
    }

    /// With `waits`, it waits until the next tick.
    pub(super) fn next_stop(&mut self, waits: bool) -> Option<Stop> {
        loop {
            if self.deferred.is_empty() {
                // The kernel always tells of the same thread first, which could keep the others standing for good.
                self.deferred.push_back(wait(waits).ok().flatten()?);
                self.deferred.extend(std::iter::from_fn(|| {
                    (self.threads.len() > 1).then(|| wait(false).ok().flatten())?
                }));
            }
            let (thread, status) = self.deferred.pop_front()?;
            if !libc::WIFSTOPPED(status) {
                self.threads.remove(&thread);
                return Some(Stop::Ends(thread, ExitStatus::from_raw(status)));
            }
            self.threads.entry(thread).or_default().is_suspended = false;
            let other = || ptrace::getevent(thread).map(|id| Pid::from_raw(id as i32));
            match (status >> 16, libc::WSTOPSIG(status)) {
                _ if is_return(status) => return Some(Stop::Returns(thread)),
                (0, signal) => request(libc::PTRACE_CONT, thread, signal),
                (libc::PTRACE_EVENT_SECCOMP, _) => return Some(Stop::Calls(thread)),
                (libc::PTRACE_EVENT_EXEC, _) => {
                    // Whichever thread called, it now has the id of its process.
                    other().map(|former| self.threads.remove(&former)).ok();
                    self.threads.insert(thread, Thread::default());
                    return Some(Stop::Executes(thread));
                }
                (libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => resume(thread),
                (libc::PTRACE_EVENT_STOP, _) => {
                    self.threads.entry(thread).or_default().is_suspended = true;
                    request(libc::PTRACE_LISTEN, thread, 0);
                }
                _ => {
                    // The child may have come and gone already.
                    let peek = WaitPidFlag::WEXITED
                        | WaitPidFlag::WNOHANG
                        | WaitPidFlag::WNOWAIT
                        | WaitPidFlag::__WALL;
                    if let Ok(child) = other()
                        && waitid(Id::Pid(child), peek) != Err(Errno::ECHILD)
                    {
                        self.threads.entry(child).or_default();
                    }
                    resume(thread);
                }
            }
        }
    }

    /// Has a call that cannot block carried out, while every other that stops has to wait.
    pub(super) fn complete(&mut self, call: &Call) -> Option<Call> {
        ptrace::syscall(call.thread, None).ok()?;
        loop {
            let (thread, status) = match wait(true) {
                Ok(Some(stop)) => stop,
                Err(Errno::EINTR) => continue,
                _ => return None,
            };
            if thread == call.thread && is_return(status) {
                return Call::of(thread);
            }
            self.deferred.push_back((thread, status));
            if thread == call.thread {
                return None;
            }
        }
    }

    /// Whether every thread waits in the kernel, with nothing on its way to wake one.
    pub(super) fn is_idle(&mut self) -> bool {
        // One thread can wake another that has been looked at, so none may have run between two looks.
        let Some(before) = self.switches() else {
            return false;
        };
        // A thread calls itself asleep a moment before it is. This view waits until it is.
        let is_off = |thread: &Thread| {
            thread
                .views
                .as_ref()
                .and_then(|[_, call]| view(call))
                .is_none_or(|call| !call.starts_with("running"))
        };
        self.threads.values().all(is_off) && self.switches() == Some(before)
    }

    /// How often its threads have left a processor, if all are asleep.
    fn switches(&mut self) -> Option<u64> {
        let count = self.threads.len();
        let mut total = 0;
        for (id, thread) in &mut self.threads {
            if thread.views.is_none() {
                let open = |name| File::open(format!("/proc/{id}/{name}")).ok();
                thread.views = Some([open("status")?, open("syscall")?]);
            }
            let status = view(&thread.views.as_ref()?[0])?;
            match field(&status, "State:")?.chars().next()? {
                'S' => {}
                't' if thread.is_suspended => {}
                // A first thread that has ended is not reported before the others have.
                'Z' if count > 1
                    && field(&status, "Threads:")? != "1"
                    && field(&status, "Tgid:") == field(&status, "Pid:") => {}
                _ => return None,
            }
            for name in ["voluntary_ctxt_switches:", "nonvoluntary_ctxt_switches:"] {
                total += field(&status, name)?.parse::<u64>().ok()?;
            }
        }
        Some(total)
    }

    /// Returns once all are dead.
    pub(super) fn kill(&mut self) {
        for (thread, status) in self.deferred.drain(..) {
            match libc::WIFSTOPPED(status) {
                true => self.threads.insert(thread, Thread::default()),
                false => self.threads.remove(&thread),
            };
        }
        for thread in std::mem::take(&mut self.threads).into_keys() {
            let _ = signal::kill(thread, Signal::SIGKILL);
        }
        loop {
            match wait(true) {
                // One that was being born.
                Ok(Some((thread, status))) if libc::WIFSTOPPED(status) => {
                    _ = signal::kill(thread, Signal::SIGKILL)
                }
                Ok(_) | Err(Errno::EINTR) => {}
                Err(_) => return,
            }
        }
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        self.kill();
    }
}

pub(super) fn resume(thread: Pid) {
    request(libc::PTRACE_CONT, thread, 0);
}

/// nix knows no real-time signals, which the C library and runtimes send to their threads.
fn request(request: c_uint, thread: Pid, signal: c_int) {
    // SAFETY: these requests take no pointer.
    unsafe { libc::ptrace(request as _, thread.as_raw(), 0_usize, signal as usize) };
}

fn wait(waits: bool) -> nix::Result<Option<(Pid, c_int)>> {
    let (mut status, flags) = (0, OWN_CHILDREN | if waits { 0 } else { libc::WNOHANG });
    // SAFETY: the pointer is to a local.
    let thread = Errno::result(unsafe { libc::waitpid(-1, &mut status, flags) })?;
    Ok((thread > 0).then(|| (Pid::from_raw(thread), status)))
}

fn is_return(status: c_int) -> bool {
    libc::WIFSTOPPED(status) && libc::WSTOPSIG(status) == libc::SIGTRAP | 0x80
}

fn view(file: &File) -> Option<String> {
    let mut bytes = [0; 8192];
    let length = file.read_at(&mut bytes, 0).ok()?;
    Some(String::from_utf8_lossy(&bytes[..length]).into_owned())
}

/// Interrupts this thread's waits. Nothing tells a tracer that a thread has gone to sleep.
fn ticker(tick: Duration) -> nix::Result<Timer> {
    extern "C" fn nothing(_: c_int) {}
    let interrupts = SigAction::new(
        SigHandler::Handler(nothing),
        SaFlags::empty(),
        SigSet::empty(),
    );
    // SAFETY: the handler does nothing.
    unsafe { signal::sigaction(Signal::SIGURG, &interrupts) }?;
    let event = SigevNotify::SigevThreadId {
        signal: Signal::SIGURG,
        thread_id: gettid().as_raw(),
        si_value: 0,
    };
    let mut timer = Timer::new(ClockId::CLOCK_MONOTONIC, SigEvent::new(event))?;
    timer.set(
        Expiration::Interval(tick.into()),
        TimerSetTimeFlags::empty(),
    )?;
    Ok(timer)
}
