//! Ways of choosing runs: by seed, by crash point, by guard, and by making a failing one smaller.

mod campaign;
mod gate;
mod guards;
mod rig;
mod seeds;
mod shrink;
mod sweep;
#[cfg(test)]
mod tests;

pub use self::campaign::Campaign;
pub(crate) use self::{
    gate::Gate,
    guards::{Hunt, purpose},
    rig::Rig,
    seeds::{Seeds, parse_guard, parse_log_filter, parse_seed},
    shrink::shrink,
    sweep::Sweep,
};
