//! Timeouts in virtual time. A thread waits in the kernel with no limit, and is woken when its own is up.

use std::{collections::BTreeMap, time::Duration};

use libc::*;
use nix::{sys::ptrace, unistd::Pid};

use super::{
    call::Call,
    clock::{Clock, FOR_EVER, Unit},
};

/// What the kernel returns from a call that it may start again: unless a handler has run, and by a
/// note of its own.
const RESTART_UNLESS_HANDLED: i64 = -514;
const RESTART_BY_NOTE: i64 = -516;
const FIRST_RESTART: i64 = -512;

#[derive(Default)]
pub struct Waits {
    waiting: BTreeMap<Pid, Wait>,
    /// Each that a signal has broken off, and that the kernel may be about to start again.
    broken_off: BTreeMap<Pid, Wait>,
}

pub struct Wait {
    call: Call,
    /// The same call with no limit.
    endless: Call,
    deadline: Duration,
    /// The error that says that time is up, or zero.
    error: c_int,
    /// Where the call reports how much time was left.
    remainder: Option<(u64, Unit)>,
    has_expired: bool,
}

impl Wait {
    /// For a call that the kernel itself would end with `error` at the deadline.
    pub fn until(call: &Call, deadline: Duration, error: c_int) -> Self {
        Self {
            call: *call,
            endless: *call,
            deadline,
            error,
            remainder: None,
            has_expired: false,
        }
    }

    /// Nothing, if the call has no limit, or one that is zero or that the kernel will refuse.
    pub fn of(call: &Call, clock: &mut Clock) -> Option<Self> {
        let arguments = call.arguments();
        let mut limited = |time: Duration, is_absolute, endless, error| {
            clock.tick();
            (is_absolute || !time.is_zero()).then(|| Self {
                endless,
                ..Self::until(call, clock.deadline(time, is_absolute), error)
            })
        };
        let (position, unit, is_absolute, error, remainder) = match call.number() {
            number @ (SYS_poll | SYS_epoll_wait | SYS_epoll_pwait) => {
                let position = if number == SYS_poll { 2 } else { 3 };
                let millis = u64::try_from(arguments[position] as c_int).ok()?;
                return limited(
                    Duration::from_millis(millis),
                    false,
                    call.with_argument(position, u64::MAX),
                    0,
                );
            }
            SYS_nanosleep => (0, Unit::Nanos, false, 0, Some(1)),
            SYS_clock_nanosleep => {
                let is_absolute = arguments[1] as c_int & TIMER_ABSTIME != 0;
                (2, Unit::Nanos, is_absolute, 0, (!is_absolute).then_some(3))
            }
            SYS_select => (4, Unit::Micros, false, 0, Some(4)),
            SYS_pselect6 => (4, Unit::Nanos, false, 0, Some(4)),
            SYS_ppoll => (2, Unit::Nanos, false, 0, Some(2)),
            SYS_epoll_pwait2 => (3, Unit::Nanos, false, 0, None),
            SYS_rt_sigtimedwait => (2, Unit::Nanos, false, EAGAIN, None),
            SYS_semtimedop => (3, Unit::Nanos, false, EAGAIN, None),
            SYS_futex => (
                3,
                Unit::Nanos,
                arguments[1] as c_int & 0x7f != FUTEX_WAIT,
                ETIMEDOUT,
                None,
            ),
            _ => return None,
        };
        let endless = match call.number() {
            SYS_nanosleep | SYS_clock_nanosleep => call.with_number(SYS_pause),
            _ => call.with_argument(position, 0),
        };
        let wait = limited(
            unit.read(call, arguments[position])?,
            is_absolute,
            endless,
            error,
        )?;
        Some(Self {
            remainder: remainder.map(|position: usize| (arguments[position], unit)),
            ..wait
        })
    }
}

impl Waits {
    /// Precedes each call of a thread. Returns the wait that the call takes up again, if it does.
    pub fn resumed_by(&mut self, call: &Call) -> Option<Wait> {
        let place = |call: &Call| (call.number(), call.registers.rip, call.arguments());
        self.broken_off
            .remove(&call.thread)
            .filter(|wait| place(&wait.call) == place(call))
    }

    /// Lets the thread go.
    pub fn begin(&mut self, wait: Wait) {
        let thread = wait.call.thread;
        wait.endless.store();
        let _ = ptrace::syscall(thread, None);
        self.waiting.insert(thread, wait);
    }

    /// Makes it seem that the call which has just returned was the thread's own.
    pub fn end(&mut self, thread: Pid, now: Duration) -> Option<()> {
        let (wait, result) = (self.waiting.remove(&thread)?, Call::of(thread)?.result());
        let is_broken_off =
            result == -i64::from(EINTR) || (RESTART_BY_NOTE..=FIRST_RESTART).contains(&result);
        if let Some((address, unit)) = wait.remainder {
            let is_sleep = wait.endless.number() == SYS_pause;
            if !(is_sleep && wait.has_expired) {
                unit.write(&wait.call, address, wait.deadline.saturating_sub(now));
            }
        }
        if is_broken_off && wait.has_expired {
            if let (SYS_select | SYS_pselect6, [count, sets @ .., _, _]) =
                (wait.call.number(), wait.call.arguments())
            {
                let nothing = vec![0; (count as u32).min(1 << 20).div_ceil(64) as usize];
                for set in sets {
                    wait.call.write_words(set, &nothing);
                }
            }
            wait.call.with_result(-i64::from(wait.error)).store();
        } else if is_broken_off && result != -i64::from(EINTR) {
            wait.call.with_result(RESTART_UNLESS_HANDLED).store();
            self.broken_off.insert(thread, wait);
        } else {
            wait.call.with_result(result).store();
        }
        Some(())
    }

    pub fn forget(&mut self, thread: Pid) {
        self.waiting.remove(&thread);
        self.broken_off.remove(&thread);
    }

    pub fn next_deadline(&self, now: Duration) -> Option<Duration> {
        let deadlines = self
            .waiting
            .values()
            .filter(|wait| !wait.has_expired)
            .map(|wait| wait.deadline);
        deadlines.min().filter(|next| *next < now + FOR_EVER)
    }

    /// Wakes the thread whose time was up first, if any is.
    pub fn expire_one(&mut self, now: Duration) -> Option<()> {
        let due = self
            .waiting
            .values_mut()
            .filter(|wait| !wait.has_expired && wait.deadline <= now);
        let wait = due.min_by_key(|wait| wait.deadline)?;
        wait.has_expired = true;
        let _ = ptrace::interrupt(wait.call.thread);
        Some(())
    }
}
