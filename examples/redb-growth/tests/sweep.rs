//! The same sweep breaks the old release, and passes the fixed one.

use pinfall_core::{Campaign, Report, Scenario, System};
use redb_growth::{fixed, old};

fn sweep<S: System>() -> Report {
    let campaign = Campaign::<S>::new(Scenario::find("scenarios").unwrap());
    campaign.sweep(tempfile::tempdir().unwrap()).unwrap()
}

#[test]
fn a_power_loss_while_the_file_grows_leaves_the_old_release_unable_to_open_it() {
    let report = sweep::<old::Store>();
    let mut failures = report.failures().iter();
    assert!(
        failures.any(|failure| failure.message.contains("raw_file_len")),
        "{report}"
    );
}

#[test]
fn the_fixed_release_survives_every_crash() {
    sweep::<fixed::Store>().assert_passed();
}
