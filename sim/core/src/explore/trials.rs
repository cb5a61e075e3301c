//! Makes tests of scenario files.

use std::path::Path;

use libtest_mimic::{Failed, Trial};

use super::{Campaign, Suite};
use crate::{
    report::{Report, Verdict},
    scenario::{FAILURES, Scenario},
};

/// One test for each file below `folder`. `PINFALL_SEED`, `PINFALL_SEEDS`, `PINFALL_WITHOUT` and
/// `RUST_LOG` act as the flags do. Printed commands start with `program`.
pub fn trials<S: Suite>(folder: &Path, program: &'static str) -> Vec<Trial> {
    each_file::<S>(folder, "", program, |campaign| {
        Ok(campaign.jobs(1).saving(FAILURES).run())
    })
}

/// As [`trials`], where each test sweeps its file.
pub fn sweep_trials<S: Suite>(folder: &Path, program: &'static str) -> Vec<Trial> {
    each_file::<S>(folder, "sweep of ", program, |campaign| {
        Ok(campaign.sweep(FAILURES)?)
    })
}

fn each_file<S: Suite>(
    folder: &Path,
    prefix: &str,
    program: &'static str,
    explore: fn(Campaign<S>) -> Result<Report, Failed>,
) -> Vec<Trial> {
    let files = match Scenario::<S>::files_below(folder) {
        Ok(files) if !files.is_empty() => files,
        other => {
            let cause = other.map_or_else(
                |error| error.to_string(),
                |_| format!("{} holds no .toml files", folder.display()),
            );
            return vec![Trial::test("scenarios", move || Err(cause.into()))];
        }
    };
    let trials = files.into_iter().map(|path| {
        let name = path
            .strip_prefix(folder)
            .expect("it was found there")
            .with_extension("");
        Trial::test(format!("{prefix}{}", name.display()), move || {
            let campaign = Campaign::new([Scenario::<S>::load(path)?]).program(program);
            let report = explore(campaign.with_environment()?)?;
            match report.verdict() {
                Verdict::Pass => Ok(()),
                _ => Err(report.into()),
            }
        })
    });
    trials.collect()
}
