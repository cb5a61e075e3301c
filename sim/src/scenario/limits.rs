//! The most that a scenario may ask for. Each is far above real use, and is refused at once.

use std::time::Duration;

/// The scenario file format that this build reads and writes.
pub(crate) const FORMAT_VERSION: u32 = 1;

pub(super) const FILE_BYTES: u64 = 32 << 20;
/// Written steps, with every `repeat` counted out.
pub(super) const STEPS: u64 = 100_000;
/// The counts of `[traffic]` added up, and likewise the faults that `[chaos]` makes on average.
pub(super) const EPISODES: u64 = 10_000;
/// One for each of the gateway's slots, A to Z.
pub(super) const NODES: u64 = 26;
pub(super) const SESSIONS: u64 = 1_000;
pub(super) const NAME_CHARS: usize = 64;
/// Any `count`, `times` or `again` of an action.
pub(super) const COUNT: u64 = 10_000;
/// A reply or question that the agent is to make up.
pub(super) const AGENT_CHARS: u64 = 1_000_000;
pub(super) const DURATION: Duration = Duration::from_secs(30 * 24 * 3600);
pub(super) const STEP_ID: u64 = 1_000_000_000_000_000;
