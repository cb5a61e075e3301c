//! Who decides what a power loss takes: a seed, or a search that tries each way in turn.

use std::ops::Range;

use rand::{Rng, RngExt};

/// A number by which whoever made a change can know it again.
pub type Stamp = usize;

pub(super) const UNSTAMPED: Stamp = Stamp::MAX;

/// The fate of each change that was not synced.
pub trait Luck {
    fn loses_name(&mut self, change: Stamp) -> bool;

    fn keeps_length(&mut self, change: Stamp) -> bool;

    /// The part of a write of `length` bytes that never reached the disk.
    fn hole(&mut self, change: Stamp, length: usize) -> Range<usize>;
}

impl<R: Rng> Luck for R {
    fn loses_name(&mut self, _: Stamp) -> bool {
        self.random()
    }

    fn keeps_length(&mut self, _: Stamp) -> bool {
        self.random()
    }

    fn hole(&mut self, _: Stamp, length: usize) -> Range<usize> {
        let mut cuts = [(); 2].map(|()| self.random_range(0..=length));
        cuts.sort_unstable();
        match self.random_range(0..6) {
            0 | 1 => 0..length,
            2 => cuts[1]..length,
            3 => cuts[0]..cuts[1],
            _ => 0..0,
        }
    }
}
