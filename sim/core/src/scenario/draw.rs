//! Random draws for making plans.
//!
//! Each step has a stream of its own, so that removing one leaves the others alone.

use std::time::Duration;

use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;

use super::{
    FaultStep, Node, Span,
    fault::{Crash, Loss},
};

/// A random stream that the seed and a key decide.
pub struct Draw(ChaCha8Rng);

impl Draw {
    pub fn new(seed: u64, key: u64) -> Self {
        let mut bytes = [0; 32];
        bytes[..8].copy_from_slice(&seed.to_le_bytes());
        bytes[8..16].copy_from_slice(&key.to_le_bytes());
        bytes[16..20].copy_from_slice(b"plan");
        Self(ChaCha8Rng::from_seed(bytes))
    }

    /// Whole milliseconds above the minimum, which read well, unless the range is too narrow.
    pub fn within(&mut self, span: Span) -> Duration {
        let width = span.max - span.min;
        if width < Duration::from_millis(10) {
            span.min + Duration::from_micros(self.0.random_range(0..=width.as_micros() as u64))
        } else {
            span.min + Duration::from_millis(self.0.random_range(0..=width.as_millis() as u64))
        }
    }

    pub fn millis(&mut self, min: u64, max: u64) -> Duration {
        Duration::from_millis(self.0.random_range(min..=max))
    }

    pub fn seconds(&mut self, min: u64, max: u64) -> Duration {
        self.millis(min * 1000, max * 1000)
    }

    pub fn number(&mut self, min: u32, max: u32) -> u32 {
        self.0.random_range(min..=max)
    }

    pub fn percent(&mut self, chance: u32) -> bool {
        self.0.random_ratio(chance, 100)
    }

    /// How long a fault lasts: mostly a moment, and now and then longer than any usual timeout.
    pub fn outage(&mut self) -> Duration {
        let (min, max) = self.pick(&[
            (100, 2000),
            (100, 2000),
            (2000, 8000),
            (8000, 16_000),
            (20_000, 45_000),
        ]);
        self.millis(min, max)
    }

    /// A crash after which `node` does not come back as it was.
    pub fn loss(&mut self, node: Node, loss: Loss) -> FaultStep {
        FaultStep::Crash(Crash {
            node,
            down: self.outage(),
            power: self.percent(50),
            returns: Some(loss),
        })
    }

    /// One of `items`, which must not be empty.
    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items
            .choose(&mut self.0)
            .expect("there is something to pick")
            .clone()
    }

    /// One of `items`, unless all their weights are zero.
    pub fn weighted<T: Clone>(&mut self, items: &[(u32, T)]) -> Option<T> {
        let (_, item) = items
            .choose_weighted(&mut self.0, |(weight, _)| *weight)
            .ok()?;
        Some(item.clone())
    }
}
