//! A machine's monotonic and wall clocks, as functions of true time.

use std::time::Duration;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

/// The true date at which every run begins, in Unix milliseconds.
pub const START_UNIX_MS: i64 = 1_800_000_000_000;

const MILLION: u128 = 1_000_000;
/// A healthy clock is wrong by at most this much.
const OFFSET_MS: i64 = 250;
const DRIFT_PPM: u32 = 100;

#[derive(Clone, Copy)]
pub struct Clock {
    /// The true time of the last change of pace, and what the monotonic clock read then.
    anchor: (Duration, Duration),
    rate_ppm: u32,
    /// The wall clock, less the monotonic clock.
    wall_base_ms: i64,
    healthy_rate_ppm: u32,
    healthy_offset_ms: i64,
}

impl Clock {
    pub fn new(rng: &mut ChaCha8Rng) -> Self {
        let rate_ppm = MILLION as u32 - DRIFT_PPM + rng.random_range(0..=2 * DRIFT_PPM);
        let offset_ms = rng.random_range(-OFFSET_MS..=OFFSET_MS);
        Self {
            anchor: (Duration::ZERO, Duration::ZERO),
            rate_ppm,
            wall_base_ms: START_UNIX_MS + offset_ms,
            healthy_rate_ppm: rate_ppm,
            healthy_offset_ms: offset_ms,
        }
    }

    pub fn monotonic(&self, now: Duration) -> Duration {
        let (since, reading) = self.anchor;
        let micros = (now - since).as_micros() * u128::from(self.rate_ppm) / MILLION;
        reading + Duration::from_micros(micros as u64)
    }

    pub fn wall_ms(&self, now: Duration) -> i64 {
        self.wall_base_ms + self.monotonic(now).as_millis() as i64
    }

    /// The first true millisecond at which the monotonic clock reads `target`, at today's pace.
    pub fn reaches(&self, target: Duration) -> Duration {
        const NEVER_MS: u128 = 1 << 35;
        let (since, reading) = self.anchor;
        let micros = target.saturating_sub(reading).as_nanos().div_ceil(1000);
        let millis = (micros * 1000).div_ceil(u128::from(self.rate_ppm));
        since + Duration::from_millis(millis.min(NEVER_MS) as u64)
    }

    pub fn rate_ppm(&self) -> u32 {
        self.rate_ppm
    }

    /// Moves the wall clock, and sets the pace of both clocks.
    pub fn disturb(&mut self, now: Duration, jump_ms: i64, rate_ppm: u32) {
        self.anchor = (now, self.monotonic(now));
        self.rate_ppm = rate_ppm.max(1);
        self.wall_base_ms += jump_ms;
    }

    /// Sets the clock right again, as a time server would.
    pub fn correct(&mut self, now: Duration) {
        let right = START_UNIX_MS + now.as_millis() as i64 + self.healthy_offset_ms;
        self.disturb(now, right - self.wall_ms(now), self.healthy_rate_ppm);
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_sleeper_wakes_at_the_first_millisecond_past_its_deadline() {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        for _ in 0..1000 {
            let mut clock = Clock::new(&mut rng);
            clock.disturb(SECOND, 0, rng.random_range(100_000..4_000_000));
            let target = 2 * SECOND + Duration::from_nanos(rng.random_range(0..1 << 36));
            let wakes = clock.reaches(target);
            assert!(clock.monotonic(wakes) >= target);
            assert!(clock.monotonic(wakes - Duration::from_millis(1)) < target);
        }
    }

    #[test]
    fn jumps_and_corrections_move_only_the_wall_clock() {
        let mut clock = Clock::new(&mut ChaCha8Rng::seed_from_u64(0));
        let (monotonic, wall) = (clock.monotonic(SECOND), clock.wall_ms(SECOND));
        clock.disturb(SECOND, -90_000, 2_000_000);
        assert_eq!(clock.monotonic(2 * SECOND), monotonic + 2 * SECOND);
        assert_eq!(clock.wall_ms(2 * SECOND), wall - 88_000);

        clock.correct(2 * SECOND);
        assert_eq!(clock.monotonic(2 * SECOND), monotonic + 2 * SECOND);
        assert!((clock.wall_ms(2 * SECOND) - START_UNIX_MS - 2000).abs() <= OFFSET_MS);
    }
}
