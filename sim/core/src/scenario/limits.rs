//! The most that a scenario may ask for. Each is far above real use, and is refused at once.

use std::time::Duration;

/// The scenario file format that this build reads and writes.
pub const FORMAT_VERSION: u32 = 1;

pub const FILE_BYTES: u64 = 32 << 20;
/// Written steps, with every `repeat` counted out.
pub const STEPS: u64 = 100_000;
/// The counts of `[traffic]` added up, and likewise the faults that `[chaos]` makes on average.
pub const EPISODES: u64 = 10_000;
pub const NODES: u64 = 26;
pub const NAME_CHARS: usize = 64;
pub const DURATION: Duration = Duration::from_secs(30 * 24 * 3600);
pub const STEP_ID: u64 = 1_000_000_000_000_000;
