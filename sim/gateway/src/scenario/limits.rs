//! The most that the gateway's own keys may ask for.

pub(super) const SESSIONS: u64 = 1_000;
/// Any `count`, `times` or `again` of an action.
pub(super) const COUNT: u64 = 10_000;
/// A reply or question that the agent is to make up.
pub(super) const AGENT_CHARS: u64 = 1_000_000;
