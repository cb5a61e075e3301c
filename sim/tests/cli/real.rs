//! `--engine real`.

use serde_json::json;

use super::Workdir;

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
    let workdir = Workdir::with("power.toml", POWER_LOSS);
    let outcome = workdir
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
    assert_eq!(workdir.run("echo *").stdout, "power.toml\n");
}

#[test]
fn a_scenario_that_cannot_be_run_for_real_is_skipped_and_does_not_pass() {
    let workdir = Workdir::with("clock.toml", WRONG_CLOCK);
    let outcome = workdir
        .run("pinfall run clock.toml --engine real --json -")
        .exits(3)
        .says("real nodes share this machine's clock: step 1 (clock)");
    assert_eq!(outcome.json()["runs"], 0);
}

#[test]
fn flags_that_cannot_work_for_real_are_refused() {
    let workdir = Workdir::with("notes.txt", "");
    for (flags, cause) in [
        ("sweep --engine real", "real runs do not replay"),
        ("run --gateway /bin/sh", "--gateway needs --engine real"),
        ("run --engine real --gateway notes.txt", "not an executable"),
    ] {
        workdir
            .run(&format!("pinfall {flags}"))
            .exits(2)
            .says(cause);
    }
}
