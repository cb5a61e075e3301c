//! `explore`, and what becomes of a failure once it has been found.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use super::{ONE_MESSAGE, Workdir, timeless};

const WRONG: &str = "duration = '4s'
cluster = { nodes = ['a'], sessions = { alpha = 'a' } }
step = [{ at = '2s', say = { session = 'alpha', text = 'deploy' }, expect = { runs = 2 } }]";

fn names(workdir: &Workdir, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(workdir.0.path().join(folder)).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn exploring_gives_the_same_report_and_corpus_at_any_jobs() {
    let workdir = Workdir::new();
    let explore = |seed, jobs| {
        let command = format!(
            "pinfall explore standard --seed {seed} --runs 60 --jobs {jobs} --corpus corpus-{jobs} --json -"
        );
        timeless(workdir.run(&command).exits(0).json())
    };
    let first = explore(1, 1);
    assert_eq!((&first, &first["runs"]), (&explore(1, 3), &60.into()));
    let corpus = names(&workdir, "corpus-1");
    assert_eq!(corpus, names(&workdir, "corpus-3"));
    workdir.run("pinfall check corpus-1").exits(0);

    let second = explore(2, 1);
    assert_eq!(second, explore(2, 3));
    assert_eq!(second["explored"]["loaded"], corpus.len());
    let features = |report: &serde_json::Value| report["explored"]["features"].as_u64().unwrap();
    assert!(features(&second) > features(&first));
}

#[test]
fn exploring_finds_a_bug_that_its_scenario_does_not_and_saves_a_file_that_replays() {
    let workdir = Workdir::with("one.toml", ONE_MESSAGE);
    workdir
        .run("pinfall run one.toml --without no-resend-on-unknown")
        .exits(0);
    let command = "pinfall explore one.toml --without no-resend-on-unknown --seed 0 --runs 3000 --fail-fast --json -";
    let report = workdir.run(command).exits(1).says("found: ").json();
    let failure = &report["failures"][0];
    let replay = workdir.run(failure["replay"].as_str().unwrap()).exits(1);
    replay.says(failure["message"].as_str().unwrap());
}

#[test]
fn a_bad_file_in_the_corpus_is_named() {
    let workdir = Workdir::with("bad.toml", "duration = ");
    workdir
        .run("pinfall explore --corpus . --runs 1")
        .exits(2)
        .says("bad.toml:1:");
}

#[test]
fn a_failure_survives_a_kill_and_runs_first_next_time() {
    let workdir = Workdir::with("wrong.toml", WRONG);
    let mut campaign = Command::new(env!("CARGO_BIN_EXE_pinfall"))
        .args(["run", "wrong.toml", "--for", "10m"])
        .current_dir(workdir.0.path())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let line = BufReader::new(campaign.stderr.take().unwrap())
        .lines()
        .next();
    campaign.kill().unwrap();
    campaign.wait().unwrap();
    let line = line.unwrap().unwrap();
    let (_, file) = line.split_once("saved as ").unwrap();

    workdir.write("wrong.toml", WRONG.replace("runs = 2", "runs = 1"));
    workdir
        .run("pinfall run wrong.toml --seeds 1")
        .exits(1)
        .says(file);
    workdir
        .run("pinfall run wrong.toml --seeds 1")
        .exits(1)
        .says(file);
    workdir.run("pinfall run wrong.toml --seed 0").exits(0);
}

#[test]
fn the_report_keeps_every_failing_seed() {
    let workdir = Workdir::with("wrong.toml", WRONG);
    let report = workdir
        .run("pinfall run wrong.toml --seeds 9 --json -")
        .exits(1)
        .json();
    assert_eq!(report["failures"].as_array().unwrap().len(), 9);
    assert_eq!(
        report["scenarios"]["wrong.toml"]["failed_seeds"]["expect"],
        serde_json::json!(Vec::from_iter(0..9))
    );
    assert_eq!(names(&workdir, "pinfall-failures").len(), 9);
    workdir.run("pinfall run wrong.toml --no-expect").exits(0);
}

#[test]
fn a_timed_run_takes_new_seeds_and_says_which() {
    let workdir = Workdir::with("one.toml", ONE_MESSAGE);
    let seeds = || {
        let outcome = workdir
            .run("pinfall run one.toml --for 1s --json -")
            .exits(0);
        let report = outcome.json();
        let [start, end] = ["start", "end"].map(|key| report["new_seeds"][key].as_u64().unwrap());
        assert_eq!(report["runs"], end - start);
        outcome.says(&format!("seeds:    {start}..{end}"));
        start..end
    };
    let (first, second) = (seeds(), seeds());
    assert!(first.end <= second.start);
}

#[test]
fn the_built_in_scenarios_can_join_ones_own() {
    let workdir = Workdir::with("one.toml", ONE_MESSAGE);
    let outcome = workdir
        .run("pinfall sweep one.toml --built-in --for 0s")
        .exits(3);
    outcome.says("UNSURE  one.toml").says("skipped everything");
}

#[test]
fn an_explanation_goes_back_as_far_as_the_cause() {
    let noise =
        "[[step]]\nat = '5s'\nrepeat = 6\nevery = '200ms'\nclock = { node = 'b', jump = '1ms' }";
    let crash = "[[step]]\nat = '3s'\nwhen = 'bus.sent-not-recorded'\ncrash = { node = 'here', down = '9s', power = true }";
    let text = format!("{}\n{crash}\n{noise}", ONE_MESSAGE.replace("4s", "20s"));
    let workdir = Workdir::with("one.toml", &text);
    let command = "pinfall replay one.toml --without no-resend-on-unknown --html run.html --json -";
    let report = workdir
        .run(command)
        .exits(1)
        .says("[system/src/bus/")
        .json();
    assert_eq!(report["failures"][0]["needs"], serde_json::json!([1, 2]));
    assert!(
        workdir
            .read("run.html")
            .contains(r#""needed":true,"source":"system/src/bus/"#)
    );
}
