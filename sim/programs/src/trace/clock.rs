//! The time that a program sees.

use std::time::Duration;

use libc::*;

use super::call::Call;

/// What its monotonic clock reads at time zero.
const UPTIME: Duration = Duration::from_secs(1000);
/// No uptime is this long, and no date this early, so a deadline shows which clock it is on.
const EARLIEST_DATE: Duration = Duration::from_secs(500_000_000);
/// A wait that is longer than this is meant to have no end.
pub const FOR_EVER: Duration = Duration::from_secs(365 * 24 * 3600);
/// A reading takes a microsecond more for each so many before it, up to a millisecond.
const READINGS_PER_MICRO: u32 = 100;

#[derive(Default)]
pub struct Clock {
    pub now: Duration,
    /// The date at time zero.
    pub epoch: Duration,
    /// Since it last waited, or changed a file.
    pub readings: u32,
}

/// How a call writes a time: seconds, and then this many nanoseconds for each step of the second word.
#[derive(Clone, Copy)]
pub enum Unit {
    Nanos = 1,
    Micros = 1000,
}

impl Unit {
    pub fn read(self, call: &Call, address: u64) -> Option<Duration> {
        let [seconds, steps] = call.read_words(address)?;
        let nanos = steps
            .checked_mul(self as u64)
            .filter(|nanos| *nanos < 1_000_000_000)?;
        i64::try_from(seconds)
            .is_ok()
            .then(|| Duration::new(seconds, nanos as u32))
    }

    pub fn write(self, call: &Call, address: u64, time: Duration) -> Option<usize> {
        call.write_words(
            address,
            &[time.as_secs(), u64::from(time.subsec_nanos()) / self as u64],
        )
    }
}

impl Clock {
    /// Each look takes longer than the last, so that a loop which watches the clock comes to an end.
    pub fn tick(&mut self) {
        self.readings = self.readings.saturating_add(1);
        self.now +=
            Duration::from_micros((1 + self.readings / READINGS_PER_MICRO).min(1000).into());
    }

    /// When a clock will read `time`, or else `time` from now.
    pub fn deadline(&self, time: Duration, is_absolute: bool) -> Duration {
        match is_absolute {
            true if time >= EARLIEST_DATE => time.saturating_sub(self.epoch),
            true => time.saturating_sub(UPTIME),
            false => self.now.saturating_add(time),
        }
    }

    /// Leaves the clocks of processor time, and bad pointers, to the kernel.
    pub fn answer(&mut self, call: &Call) -> Option<()> {
        self.tick();
        let ([first, second, ..], date) = (call.arguments(), self.epoch + self.now);
        let mut result = 0;
        match (call.number(), first as clockid_t) {
            (SYS_time, _) => {
                call.write_words(first, &[date.as_secs()]);
                result = date.as_secs() as i64;
            }
            (SYS_gettimeofday, _) => {
                Unit::Micros.write(call, first, date)?;
                call.write_words(second, &[0]);
            }
            (_, CLOCK_REALTIME | CLOCK_REALTIME_COARSE | CLOCK_TAI) => {
                _ = Unit::Nanos.write(call, second, date)?
            }
            (
                _,
                CLOCK_MONOTONIC | CLOCK_MONOTONIC_COARSE | CLOCK_MONOTONIC_RAW | CLOCK_BOOTTIME,
            ) => _ = Unit::Nanos.write(call, second, UPTIME + self.now)?,
            _ => return None,
        }
        call.answer(result);
        Some(())
    }
}
