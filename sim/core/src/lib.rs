//! Deterministic simulation testing: your real code, on a seeded network, clock and disk.
//!
//! Implement [`System`], and [`main`] is your command line, [`test_main`] makes a test of each
//! scenario file, and [`Campaign`] searches from inside any `#[test]`.
//!
//! Each module uses only those before it: `isolation`, `ledger`, `judge`, `scenario`, `engine`, `world`,
//! `report`, `explore`, `cli`, `system`.

pub mod cli;
pub mod engine;
pub mod explore;
mod isolation;
pub mod judge;
pub mod ledger;
pub mod report;
pub mod scenario;
pub mod system;
pub mod world;

use std::{path::Path, process::ExitCode};

#[doc(inline)]
pub use self::{
    cli::main,
    explore::Campaign,
    report::{Failure, Report, Verdict},
    scenario::{Scenario, ScenarioError},
    system::{Broken, Context, History, Invariant, Limit, System},
};

/// The `main` of a test target with `harness = false`: one test for each file below `scenarios/`,
/// and a sweep of each below `scenarios/sweeps/`.
/// Printed commands start with `program`, such as `cargo run --example sim --`.
pub fn test_main<S: explore::Suite>(program: &'static str) -> ExitCode {
    let mut trials = explore::trials::<S>(Path::new("scenarios"), program);
    let sweeps = Path::new("scenarios/sweeps");
    if sweeps.is_dir() {
        trials.extend(explore::sweep_trials::<S>(sweeps, program));
    }
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials).exit_code()
}
