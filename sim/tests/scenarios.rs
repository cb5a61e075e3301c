//! Makes a test of each file under `scenarios/`.
//!
//! `PINFALL_SEED`, `PINFALL_SEEDS`, `PINFALL_WITHOUT` and `RUST_LOG` act as the flags do.

use std::{collections::BTreeSet, path::Path, process::ExitCode};

use libtest_mimic::{Arguments, Failed, Trial};
use pinfall::{Campaign, Scenario};

fn main() -> ExitCode {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios");
    let folder = folder.canonicalize().expect("the scenarios are there");
    let mut trials = vec![Trial::test(
        "every_window_is_crashed_in",
        every_window_is_crashed_in,
    )];
    trials.extend(pinfall_core::explore::trials::<pinfall::Gateway>(
        &folder,
        "cargo run --release --",
    ));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// Written scenarios must do it: generated ones reach a given window only by luck.
fn every_window_is_crashed_in() -> Result<(), Failed> {
    let mut written = Scenario::built_in();
    written.retain(|scenario| !scenario.generates_steps());
    let mut missed: Option<BTreeSet<&str>> = None;
    for seed in 0.. {
        written.retain(|scenario| seed < scenario.seeds());
        if written.is_empty() {
            break;
        }
        let report = Campaign::new(written.clone()).seeds(seed..seed + 1).run();
        let still = missed.get_or_insert_with(|| report.windows_missed().into_iter().collect());
        still.retain(|window| report.windows_missed().contains(window));
        if still.is_empty() {
            return Ok(());
        }
    }
    Err(format!(
        "no built-in scenario crashes in {:#?}",
        missed.unwrap_or_default()
    )
    .into())
}
