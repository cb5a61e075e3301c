//! Alarms and timers in virtual time. The kernel's own are never set.

use std::{collections::BTreeMap, os::fd::AsRawFd, time::Duration};

use libc::*;
use nix::{errno::Errno, unistd::Pid};

use super::{
    call::{Call, borrow_descriptor},
    clock::{Clock, FOR_EVER, Unit},
    family::Family,
};

/// `TFD_IOC_SET_TICKS`, which makes a timer's descriptor readable at once.
const SET_TICKS: Ioctl = 0x4008_5400;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Name {
    Alarm,
    Numbered(c_int),
    Descriptor(c_int),
}

#[derive(Default)]
pub struct Timers {
    /// When each is next due, and its period.
    set: BTreeMap<(Pid, Name), (Duration, Duration)>,
    /// What each numbered one sends.
    signals: BTreeMap<(Pid, Name), c_int>,
    /// Whether one could not be followed.
    pub has_missed: bool,
}

impl Timers {
    /// Leaves the thread standing. What it does not answer is for the kernel.
    pub fn answer(&mut self, call: &Call, clock: &Clock, family: &mut Family) -> Option<()> {
        let ([first, second, third, fourth, ..], process) = (call.arguments(), call.process()?);
        let is_absolute = second as c_int & TIMER_ABSTIME != 0;
        let (name, unit, new, old, is_absolute) = match call.number() {
            SYS_alarm => {
                let (left, _) = self.replace(
                    (process, Name::Alarm),
                    Duration::from_secs((first as u32).into()),
                    Duration::ZERO,
                    false,
                    clock,
                );
                call.answer(left.as_secs_f64().ceil() as i64);
                return Some(());
            }
            SYS_timer_create => {
                return self.create(
                    process,
                    &family.complete(call).filter(|done| done.result() == 0)?,
                );
            }
            SYS_timer_delete => {
                let key = (process, Name::Numbered(first as c_int));
                self.signals.remove(&key);
                return self.set.remove(&key).map(drop);
            }
            SYS_setitimer if first as c_int == ITIMER_REAL => {
                (Name::Alarm, Unit::Micros, second, third, false)
            }
            SYS_timer_settime
                if self
                    .signals
                    .contains_key(&(process, Name::Numbered(first as c_int))) =>
            {
                (
                    Name::Numbered(first as c_int),
                    Unit::Nanos,
                    third,
                    fourth,
                    is_absolute,
                )
            }
            SYS_timerfd_settime => {
                disarm(process, first as c_int)?;
                (
                    Name::Descriptor(first as c_int),
                    Unit::Nanos,
                    third,
                    fourth,
                    is_absolute,
                )
            }
            _ => return None,
        };
        let (period, time) = (unit.read(call, new)?, unit.read(call, new + 16)?);
        let (left, period) = self.replace((process, name), time, period, is_absolute, clock);
        if old != 0 {
            unit.write(call, old, period);
            unit.write(call, old + 16, left);
        }
        call.answer(0);
        Some(())
    }

    fn create(&mut self, process: Pid, call: &Call) -> Option<()> {
        let [clock, event, id, ..] = call.arguments();
        let name = Name::Numbered(c_int::from_ne_bytes(call.read(id, 4)?.try_into().ok()?));
        let (signal, notice) = match call.read_words(event) {
            Some([_, both]) => (both as c_int, (both >> 32) as c_int),
            None => (SIGALRM, SIGEV_SIGNAL),
        };
        match notice {
            _ if !matches!(
                clock as clockid_t,
                CLOCK_REALTIME | CLOCK_MONOTONIC | CLOCK_BOOTTIME
            ) => {}
            SIGEV_SIGNAL => drop(self.signals.insert((process, name), signal)),
            _ => self.has_missed = true,
        }
        Some(())
    }

    /// A time of zero unsets it. Returns what was left of it, and its period.
    fn replace(
        &mut self,
        key: (Pid, Name),
        time: Duration,
        period: Duration,
        is_absolute: bool,
        clock: &Clock,
    ) -> (Duration, Duration) {
        let old = match time.is_zero() {
            true => self.set.remove(&key),
            false => self
                .set
                .insert(key, (clock.deadline(time, is_absolute), period)),
        };
        old.map(|(due, period)| (due.saturating_sub(clock.now), period))
            .unwrap_or_default()
    }

    pub fn forget(&mut self, process: Pid) {
        self.set.retain(|(owner, _), _| *owner != process);
        self.signals.retain(|(owner, _), _| *owner != process);
    }

    pub fn next_deadline(&self, now: Duration) -> Option<Duration> {
        self.set
            .values()
            .map(|(due, _)| *due)
            .min()
            .filter(|next| *next < now + FOR_EVER)
    }

    /// Sets off the timer that was due first, if any is.
    pub fn expire_one(&mut self, now: Duration) -> Option<()> {
        let (&key, &(due, period)) = self
            .set
            .iter()
            .filter(|(_, (due, _))| *due <= now)
            .min_by_key(|(_, (due, _))| *due)?;
        let ticks = 1
            + (now - due)
                .as_nanos()
                .checked_div(period.as_nanos())
                .unwrap_or(0) as u32;
        let lives = match key {
            (process, Name::Descriptor(number)) => {
                borrow_descriptor(process, number).is_ok_and(|timer| {
                    // SAFETY: the pointer is to a local of the size that the request reads.
                    let is_set =
                        unsafe { ioctl(timer.as_raw_fd(), SET_TICKS, &u64::from(ticks)) } == 0;
                    let kind = std::fs::read_link(format!("/proc/self/fd/{}", timer.as_raw_fd()));
                    self.has_missed |= !is_set
                        && kind.is_ok_and(|kind| kind.as_os_str() == "anon_inode:[timerfd]");
                    is_set
                })
            }
            // SAFETY: it takes no pointer.
            (process, _) => {
                0 == unsafe {
                    kill(
                        process.as_raw(),
                        self.signals.get(&key).copied().unwrap_or(SIGALRM),
                    )
                }
            }
        };
        match lives && !period.is_zero() {
            true => self.set.insert(
                key,
                (due.saturating_add(period.saturating_mul(ticks)), period),
            ),
            false => self.set.remove(&key),
        };
        Some(())
    }
}

/// Setting a timer also drops the ticks that nobody has read.
fn disarm(process: Pid, number: c_int) -> Option<()> {
    let timer = borrow_descriptor(process, number).ok()?;
    // SAFETY: zeros are a valid setting, and the old one is not asked for.
    Errno::result(unsafe {
        timerfd_settime(
            timer.as_raw_fd(),
            0,
            &std::mem::zeroed(),
            std::ptr::null_mut(),
        )
    })
    .ok()
    .map(drop)
}
