//! `--shard` and `merge`.

use serde_json::Value;

use super::{BOOT, ONE_MESSAGE, Workdir, timeless};

/// Checks that four merged shards tell exactly what one run does, and returns that.
#[track_caller]
fn same_in_four_shards(workdir: &Workdir, command: &str, code: i32) -> Value {
    let whole = workdir
        .run(&format!("{command} --json -"))
        .exits(code)
        .json();
    workdir.run(&format!(
        "for i in 1 2 3 4; do {command} --shard $i/4 --json $i.json; done"
    ));
    let merged = workdir.run("pinfall merge 3.json 1.json 4.json 2.json --json -");
    assert_eq!(timeless(merged.exits(code).json()), timeless(whole.clone()));
    whole
}

#[test]
fn merged_runs_keep_the_same_failures_and_doubts() {
    let workdir = Workdir::with("greedy.toml", &ONE_MESSAGE.replace("runs = 1", "runs = 2"));
    workdir.write("late.toml", ONE_MESSAGE.replace("\"3s\"", "\"2s..6s\""));
    let report = same_in_four_shards(&workdir, "pinfall run . --seeds 8", 1);
    assert_eq!(report["failures"].as_array().unwrap().len(), 8);
    assert_eq!(
        report["scenarios"]["./late.toml"]["verdict"],
        "inconclusive"
    );
}

#[test]
fn a_step_need_fire_in_only_one_shard() {
    let workdir = Workdir::with(
        "rare.toml",
        "duration = '1s'\ncluster = { nodes = ['a'] }\nstep = [{ at = '500ms..3s', reset = { node = 'a' } }]",
    );
    let report = same_in_four_shards(&workdir, "pinfall run rare.toml --seeds 8", 0);
    assert!(report["faults"]["reset"].as_u64() < Some(4), "{report}");

    workdir.write(
        "never.toml",
        format!(
            "{BOOT}\nstep = [{{ when = 'relocation.held-not-acked', crash = {{ node = 'here' }} }}]"
        ),
    );
    same_in_four_shards(&workdir, "pinfall run never.toml --seeds 4", 3);
}

#[test]
fn merged_gates_sweep_every_point_and_hunt_every_guard_once() {
    let workdir = Workdir::with("boot.toml", BOOT);
    let report = same_in_four_shards(&workdir, "pinfall gate boot.toml --seeds 1", 3);
    assert!(report["sweep"]["tried"].as_u64() >= Some(4));
    assert_eq!(report["guards"].as_object().unwrap().len(), 73);
}

#[test]
fn merge_names_what_is_missing_repeated_or_mismatched() {
    let workdir = Workdir::with("boot.toml", BOOT);
    let run = "pinfall run boot.toml --seeds";
    workdir.run(&format!(
        "{run} 1 --shard 1/3 --json 1.json; {run} 1 --shard 3/3 --json 3.json
         {run} 2 --shard 2/3 --json seeds.json; {run} 1 --shard 2/2 --json half.json
         {run} 1 --json whole.json; : > empty.json
         echo 'seed = 5' >> boot.toml; {run} 1 --shard 2/3 --json edited.json"
    ));
    let mut other: Value = serde_json::from_str(&workdir.read("3.json")).unwrap();
    other["shard"]["job"]["build"] = "another".into();
    workdir.write("build.json", format!("\u{feff}{other}"));
    workdir.write("newer.json", r#"{"format": 2}"#);
    for (files, cause) in [
        ("", "shards 2/3, 3/3 are missing"),
        ("3.json", "shard 2/3 is missing"),
        ("3.json 1.json", "shard 1/3 is repeated: 1.json and 1.json"),
        ("seeds.json", "seeds.json and 1.json differ in seeds"),
        ("edited.json", "edited.json and 1.json differ in scenarios"),
        ("build.json", "build.json and 1.json differ in build"),
        ("half.json", "the number of shards: 2/2 against 1/3"),
        ("whole.json", "whole.json was not written with --shard"),
        ("empty.json", "its shard did not finish"),
        ("newer.json", "it has format 2"),
        ("boot.toml", "cannot read boot.toml as a JSON report"),
    ] {
        let merge = workdir.run(&format!("pinfall merge 1.json {files}"));
        merge.exits(2).says(cause);
    }
}
