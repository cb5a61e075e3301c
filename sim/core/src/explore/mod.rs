//! Ways of choosing runs: by seed, by crash point, by guard, by what is new, and by making a failing one smaller.

mod campaign;
mod earlier;
mod explain;
mod findings;
mod gate;
mod guards;
mod guided;
mod keeper;
mod runner;
mod seeds;
mod shrink;
mod suite;
mod sweep;
mod trial;
mod trials;
mod workers;

pub use self::{
    campaign::Campaign,
    seeds::parse_seed,
    suite::{Skipped, Suite},
    trials::{sweep_trials, trials},
};
pub(crate) use self::{
    findings::add_findings,
    gate::Gate,
    guards::Hunt,
    guided::{Folder, Guided},
    keeper::Keeper,
    runner::{HANG_AFTER, Runner, STACK_BYTES},
    seeds::{Seeds, fresh_seed, parse_guard, parse_log_filter},
    shrink::shrink,
    sweep::Sweep,
};
