//! `--engine real`.

use serde_json::json;

use super::Desk;

/// The short lease only shortens the wait for the run to settle.
const POWER_LOSS: &str = r#"
duration = "3s"
cluster = { nodes = ["a"], sessions = { alpha = "a" } }
gateway = { lease-lifetime = "2s", lease-renewal = "200ms", election-delay = "100ms" }

[[step]]
at = "0s"
deliver = { session = "alpha", id = "report", text = "deploy", create = true }
expect = { runs = 1, answer = "settled" }

[[step]]
when = "mailbox.pinned-not-admitted"
crash = { node = "here", down = "10ms", power = true }
"#;

const WRONG_CLOCK: &str = r#"
cluster = { nodes = ["a"] }
step = [{ at = "1s", clock = { node = "a", jump = "90s" } }]
"#;

#[test]
fn a_real_node_is_killed_in_a_window_and_the_run_leaves_nothing_behind() {
    let desk = Desk::with("power.toml", POWER_LOSS);
    let outcome = desk
        .run("TMPDIR=$PWD pinfall run power.toml --engine real --json -")
        .exits(0)
        .says("skipped in power.toml");
    let report = outcome.json();
    assert_eq!((&report["runs"], &report["reruns"]), (&json!(1), &json!(0)));
    assert_eq!(
        report["windows"]["mailbox.pinned-not-admitted"]["crashed"],
        1
    );
    assert!(report["judged"]["no-lost-pins"].as_u64() > Some(0));
    assert!(report["scenarios"]["power.toml"]["skipped"]["`power` of step 2"].is_string());
    assert_eq!(desk.run("echo *").stdout, "power.toml\n");
}

#[test]
fn a_scenario_that_cannot_be_run_for_real_is_skipped_and_does_not_pass() {
    let desk = Desk::with("clock.toml", WRONG_CLOCK);
    let outcome = desk
        .run("pinfall run clock.toml --engine real --json -")
        .exits(3)
        .says("real nodes share this machine's clock: step 1 (clock)");
    assert_eq!(outcome.json()["runs"], 0);
}

#[test]
fn flags_that_cannot_work_for_real_are_refused() {
    let desk = Desk::with("notes.txt", "");
    for (flags, cause) in [
        ("sweep --engine real", "real runs do not replay"),
        ("run --gateway /bin/sh", "--gateway needs --engine real"),
        ("run --engine real --gateway notes.txt", "not an executable"),
    ] {
        desk.run(&format!("pinfall {flags}")).exits(2).says(cause);
    }
}
