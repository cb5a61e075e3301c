//! Ways of choosing runs: by seed, by crash point, by guard, and by making a failing one smaller.

mod campaign;
mod findings;
mod gate;
mod guards;
mod runner;
mod seeds;
mod shrink;
mod suite;
mod sweep;
mod trials;

pub use self::{
    campaign::Campaign,
    seeds::parse_seed,
    suite::{Skipped, Suite},
    trials::{sweep_trials, trials},
};
pub(crate) use self::{
    findings::save_findings,
    gate::Gate,
    guards::Hunt,
    runner::Runner,
    seeds::{Seeds, parse_guard, parse_log_filter},
    shrink::shrink,
    sweep::Sweep,
};
