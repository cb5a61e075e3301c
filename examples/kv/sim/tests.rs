mod system;

use libtest_mimic::{Arguments, Trial};
use pinfall_core::{Campaign, Scenario, explore};

use self::system::Kv;

const PROGRAM: &str = "cargo run --example kv-sim --";

fn main() -> std::process::ExitCode {
    let mut trials = explore::trials::<Kv>("scenarios".as_ref(), PROGRAM);
    trials.extend(explore::sweep_trials::<Kv>(
        "scenarios/sweeps".as_ref(),
        PROGRAM,
    ));
    trials.push(Trial::test(
        "without its sync the log loses a write",
        || {
            let campaign = Campaign::<Kv>::new(Scenario::find("scenarios/blackout.toml")?);
            let report = campaign.without("sync-log").run();
            let mut failures = report.failures().iter();
            assert!(
                failures.any(|failure| failure.invariant == "linearizable"),
                "{report}"
            );
            Ok(())
        },
    ));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
