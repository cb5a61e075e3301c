//! `sweep`, `shrink`, `guards` and `weights`.

use super::{BOOT, ONE_MESSAGE, Workdir};

/// As few operations as will still make a sweep.
const ONE_SETTLE: &str = r#"
duration = "4s"
cluster = { nodes = ["a"], sessions = { alpha = "a" } }
gateway = { lease-check = "5s", lease-renewal = "5s", sweep-interval = "5s" }
step = [{ at = "3s", settle = { session = "alpha", id = "job", text = "hello" } }]
"#;

const MID_TURN: &str = r#"
duration = "3s"
cluster = { nodes = ["a"], sessions = { alpha = "a" } }
step = [{ at = "1s", say = { session = "alpha", text = "deploy", agent = { takes = "5s" } } }]
"#;

fn count(value: &serde_json::Value) -> u64 {
    value.as_u64().unwrap()
}

#[test]
fn a_sweep_accounts_for_every_point_and_crashes_at_operations_without_a_window() {
    let workdir = Workdir::with("settle.toml", ONE_SETTLE);
    let report = workdir
        .run("pinfall sweep settle.toml --from 3s --json -")
        .exits(0)
        .json();
    let points = &report["sweep"];
    assert_eq!(
        count(&points["found"]),
        count(&points["tried"]) + count(&points["left"])
    );
    assert_eq!(points["left"], points["routine"]);
    assert_eq!(count(&report["runs"]), count(&points["tried"]) + 1);
    // One receipt: a crash and a power loss on each side of its sync.
    assert_eq!(report["operations"]["sync-file"]["crashed"], 4);
    assert!(count(&report["faults"]["fail-write"]) >= 8);
}

#[test]
fn depth_two_crashes_again_during_recovery() {
    let workdir = Workdir::with("boot.toml", BOOT);
    let sweep = |depth| {
        workdir
            .run(&format!("pinfall sweep boot.toml --depth {depth} --json -"))
            .exits(0)
            .json()
    };
    let (shallow, deep) = (sweep(1), sweep(2));
    let gain =
        |of: fn(&serde_json::Value) -> &serde_json::Value| count(of(&deep)) - count(of(&shallow));
    let deeper_points = gain(|report| &report["sweep"]["tried"]);
    assert!(deeper_points > 0);
    let runs = deeper_points - gain(|report| &report["sweep"]["same"]);
    assert_eq!(gain(|report| &report["faults"]["crash"]), 2 * runs);

    let whole = workdir
        .run("pinfall sweep boot.toml --depth 2 --whole --json -")
        .exits(0)
        .json();
    assert_eq!(whole["sweep"]["tried"], deep["sweep"]["tried"]);
    assert_eq!(count(&whole["runs"]), 1 + count(&whole["sweep"]["tried"]));

    workdir.write("twin.toml", BOOT);
    let twins = workdir
        .run("pinfall sweep boot.toml twin.toml --depth 2 --json -")
        .exits(0)
        .json();
    assert_eq!(count(&twins["sweep"]["alike"]), deeper_points);
}

#[test]
fn a_swept_failure_is_an_ordinary_scenario_file() {
    let workdir = Workdir::with("one.toml", MID_TURN);
    let sweep = "pinfall sweep one.toml --from 2s --without never-rerun-unknown --json -";
    let report = workdir.run(sweep).exits(1).json();
    let replay = report["failures"][0]["replay"].as_str().unwrap();
    assert!(replay.contains("pinfall-failures/one-"), "{replay}");
    workdir
        .run(replay)
        .exits(1)
        .says("no-double-admission broke");
    workdir
        .run(&replay.replace("--without never-rerun-unknown", ""))
        .exits(0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_sweep_saves_its_failures_although_its_report_cannot_be_written() {
    let workdir = Workdir::with("one.toml", MID_TURN);
    workdir
        .run("pinfall sweep one.toml --from 2s --without never-rerun-unknown --json /dev/full")
        .exits(2)
        .says("cannot write /dev/full");
    workdir.run("pinfall check pinfall-failures").exits(0);
}

#[test]
fn a_sweep_that_runs_out_of_time_is_inconclusive() {
    Workdir::with("one.toml", ONE_MESSAGE)
        .run("pinfall sweep one.toml --for 0s")
        .exits(3)
        .says("time ran out");
}

#[test]
fn shrinking_keeps_only_what_the_failure_needs_and_aims_at_a_window() {
    let noisy = r#"
        duration = "40s"
        cluster = { nodes = ["a", "b", "c"], sessions = { alpha = "b", beta = "c" } }
        step = [
            { at = "2s", repeat = 4, every = "3s", say = { session = "beta", text = "noise" } },
            { at = "9s", reset = { node = "c" } },
            { at = "20s", say = { session = "alpha", text = "deploy", agent = { takes = "900ms" } } },
            { at = "20s", when = "after:invoke-agent", crash = { node = "here", down = "3s", power = true } },
            { at = "30s", pause = { node = "a", for = "2s" } },
        ]
    "#;
    let workdir = Workdir::with("noisy.toml", noisy);
    let shrink =
        "pinfall shrink noisy.toml --seed 1 --without never-rerun-unknown --out small.toml";
    workdir
        .run(shrink)
        .exits(0)
        .says("to 2 steps, 1 node")
        .says("50 of 50 fresh seeds");
    let small = workdir.read("small.toml");
    assert!(
        small.contains(r#"when = "mailbox.started-not-finished""#),
        "{small}"
    );
    workdir
        .run("pinfall run small.toml --seeds 1 --without never-rerun-unknown")
        .exits(1)
        .says("no-double-admission");
    workdir.run("pinfall run small.toml --seeds 1").exits(0);
}

#[test]
fn a_passing_seed_has_nothing_to_shrink() {
    Workdir::with("one.toml", ONE_MESSAGE)
        .run("pinfall shrink one.toml")
        .exits(3)
        .says("nothing to shrink");
}

#[test]
fn a_guard_is_caught_only_by_a_scenario_that_needs_it() {
    let workdir = Workdir::with("one.toml", ONE_MESSAGE);
    let guards = "pinfall guards one.toml --seeds 2 --without pin-before-admit";
    workdir.run(guards).exits(0).says("1 of 1 caught");
    let report = workdir
        .run(&format!("{guards} --without carry-pins --json -"))
        .exits(3)
        .json();
    let (caught, missed) = (
        &report["guards"]["pin-before-admit"],
        &report["guards"]["carry-pins"],
    );
    assert_eq!(
        (&caught["caught_by"], count(&caught["runs"])),
        (&"no-lost-pins".into(), 1)
    );
    assert_eq!(
        (missed["caught_by"].is_null(), count(&missed["runs"])),
        (true, 2)
    );
}

#[test]
fn a_seed_that_fails_with_the_guard_on_catches_nothing() {
    let workdir = Workdir::with(
        "greedy.toml",
        &ONE_MESSAGE.replace("replies = 1", "replies = 2"),
    );
    workdir
        .run("pinfall guards greedy.toml --seeds 1 --without pin-before-admit")
        .exits(1)
        .says("0 of 1 caught");
}

#[test]
fn weights_favour_windows_that_are_seldom_reached() {
    let printed = Workdir::new()
        .run("pinfall weights standard --seed 1")
        .exits(0)
        .stdout;
    let weights: toml::Table = printed.parse().unwrap();
    let weight = |window: &str| weights[window].as_integer().unwrap();
    assert!(weight("relocation.held-not-acked") > weight("mailbox.pinned-not-admitted"));
}
