//! `run` and `replay`.

use super::{ONE_MESSAGE, Workdir, timeless};

const BUSY: &str = r#"
duration = "15s"
cluster = { nodes = ["a", "b"], sessions = { alpha = "a", beta = "b" } }
traffic = { messages = 4, deliveries = 2, decisions = 1, relocations = 1 }
chaos = { every = "5s" }
"#;

/// Real time is the one thing in a report that varies, and the digest follows every code change.
fn without_last_line(text: &str) -> &str {
    text.trim_end().rsplit_once('\n').unwrap().0
}

#[test]
fn a_timeline_tells_a_messages_story() {
    let outcome = Workdir::with("one.toml", ONE_MESSAGE)
        .run("pinfall replay one.toml")
        .exits(0);
    insta::assert_snapshot!("timeline", without_last_line(&outcome.stdout));
}

#[test]
fn a_failure_explains_itself() {
    let redelivered = "[[step]]\nat = '4s'\nduplicate-updates = { count = 1 }";
    let workdir = Workdir::with(
        "twice.toml",
        &format!("{}{redelivered}", ONE_MESSAGE.replace("4s", "8s")),
    );
    let outcome = workdir.run("pinfall run twice.toml --seeds 2 --without durable-update-dedupe");
    let outcome = outcome.exits(1).says("no-double-admission broke");
    // Line numbers follow every edit of the gateway.
    let unnumbered = |line: &str| match line.rsplit_once(".rs:") {
        Some((start, _)) => format!("{start}.rs]\n"),
        None => format!("{line}\n"),
    };
    insta::assert_snapshot!(
        "failure",
        String::from_iter(without_last_line(&outcome.stdout).lines().map(unnumbered))
    );
}

#[test]
fn the_printed_command_shows_the_same_violation_at_the_same_instant() {
    let workdir = Workdir::with("it's $HOME.toml", ONE_MESSAGE);
    let report = workdir
        .run("pinfall run . --seeds 3..5 --without pin-before-admit --json -")
        .exits(1)
        .json();
    let failure = &report["failures"][1];
    assert_eq!(
        (&failure["invariant"], &failure["seed"]),
        (&"no-lost-pins".into(), &4.into())
    );

    let replay = failure["replay"].as_str().unwrap();
    let replayed = workdir.run(&format!("{replay} --json -")).exits(1).json();
    for key in ["invariant", "message", "at_seconds", "plan", "replay"] {
        assert_eq!(replayed["failures"][0][key], failure[key]);
    }
}

#[test]
fn the_report_is_the_same_whatever_the_jobs_and_logging() {
    let workdir = Workdir::with("busy.toml", BUSY);
    let report = |flags: &str| {
        let command = format!("pinfall run busy.toml --seeds 6 --json - {flags}");
        timeless(workdir.run(&command).exits(0).json())
    };
    let alone = report("--jobs 1");
    assert_eq!((&alone["runs"], &alone["reruns"]), (&6.into(), &1.into()));
    assert_eq!(report("--jobs 3"), alone);
    assert_eq!(report("--log trace"), alone);
}

#[test]
fn a_seed_printed_as_a_file_gives_the_same_run() {
    let workdir = Workdir::with("busy.toml", BUSY);
    for seed in 1..4 {
        workdir
            .run(&format!(
                "pinfall replay busy.toml --seed {seed} --plan > plan.toml"
            ))
            .exits(0);
        let drawn = workdir
            .run(&format!("pinfall run busy.toml --seed {seed} --json -"))
            .json();
        let printed = workdir.run("pinfall replay plan.toml --json -").json();
        assert_eq!(printed["digest"], drawn["digest"]);
    }
}

#[test]
fn log_lines_join_the_timeline() {
    let workdir = Workdir::with("one.toml", ONE_MESSAGE);
    workdir
        .run("pinfall replay one.toml --log debug")
        .exits(0)
        .says("[a] ");
}

#[test]
fn a_step_that_never_fires_is_inconclusive_unless_optional() {
    let never = format!(
        "{ONE_MESSAGE}[[step]]\nwhen = 'relocation.held-not-acked'\ncrash = {{ node = 'here' }}\n"
    );
    let workdir = Workdir::with("never.toml", &never);
    workdir
        .run("pinfall run never.toml --seeds 2")
        .exits(3)
        .says("step 2 (crash when relocation.held-not-acked) fired in no seed");
    workdir.write("never.toml", never + "optional = true");
    workdir.run("pinfall run never.toml --seeds 2").exits(0);
}

#[test]
fn a_step_that_expects_something_must_fire_in_every_seed() {
    let workdir = Workdir::with("late.toml", &ONE_MESSAGE.replace("\"3s\"", "\"2s..6s\""));
    workdir
        .run("pinfall run late.toml --seeds 8")
        .exits(3)
        .says("expects something, and did not fire");
}

#[test]
fn a_wrong_expectation_is_a_violation() {
    let workdir = Workdir::with(
        "greedy.toml",
        &ONE_MESSAGE.replace("replies = 1", "replies = 2"),
    );
    workdir
        .run("pinfall run greedy.toml --seeds 1")
        .exits(1)
        .says("expect broke");
}

#[test]
fn mail_without_faults_needs_no_excuse_and_no_operator() {
    let calm = "duration = '20s'\ntraffic = { messages = 10, deliveries = 5 }\n\
                cluster = { nodes = ['a', 'b', 'c'], sessions = { alpha = 'a', beta = 'b' } }";
    let outcome = Workdir::with("calm.toml", calm)
        .run("pinfall run calm.toml --seeds 4")
        .exits(0);
    outcome.says("unknown outcomes 0, operator actions 0, faults 0");
}

#[test]
fn a_timed_run_stops_and_a_run_without_time_proves_nothing() {
    let workdir = Workdir::with("one.toml", ONE_MESSAGE);
    workdir.run("pinfall run one.toml --for 1s").exits(0);
    workdir
        .run("pinfall run one.toml --for 0s")
        .exits(3)
        .says("no seed was run");
}

#[test]
fn a_built_in_scenario_runs_from_an_empty_folder_and_reports_its_coverage() {
    let workdir = Workdir::new();
    workdir
        .run("pinfall run pin-window --seeds 2 --coverage --json report.json")
        .exits(0)
        .says("recovery branch");
    let report: serde_json::Value = serde_json::from_str(&workdir.read("report.json")).unwrap();
    assert_eq!(
        report["windows"]["mailbox.pinned-not-admitted"]["crashed"],
        2
    );
    assert_eq!(report["windows"]["relocation.held-not-acked"]["reached"], 0);
    assert_eq!(report["faults"]["crash"], 4);
    assert!(report["judged"]["no-lost-pins"].as_u64() > Some(0));
}

#[test]
fn the_manuals_example_scenarios_pass() {
    let (root, workdir) = (concat!(env!("CARGO_MANIFEST_DIR"), "/.."), Workdir::new());
    let pages = ["README.md", "docs/scenarios.md", "docs/debugging.md"];
    let manual = pages.map(|page| std::fs::read_to_string(format!("{root}/{page}")).unwrap());
    for (number, block) in manual.concat().split("```toml").skip(1).enumerate() {
        workdir.write(
            &format!("{number}.toml"),
            block.split("```").next().unwrap(),
        );
    }
    workdir.run("pinfall run . --seeds 1").exits(0);
}

#[test]
fn the_debugging_pages_example_fails_as_it_says() {
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/debugging.md");
    let page = std::fs::read_to_string(page).unwrap();
    let block = |kind| {
        page.split(kind)
            .nth(1)
            .unwrap()
            .split("```")
            .next()
            .unwrap()
    };
    let workdir = Workdir::with("failover.toml", block("```toml"));
    let replay = page.lines().find(|line| line.contains("--html")).unwrap();
    workdir.run(replay).exits(1).says("no-duplicate-send broke");
}

#[test]
fn a_saved_failure_that_no_longer_reads_is_never_passed_over() {
    let workdir = Workdir::with(
        "s.toml",
        &crate::ONE_MESSAGE.replace("runs = 1", "runs = 2"),
    );
    workdir.run("pinfall run s.toml --seeds 1").exits(1);
    workdir.write("s.toml", crate::ONE_MESSAGE);
    workdir.run("for saved in pinfall-failures/*.toml; do echo broken >> $saved; done; pinfall run s.toml --seeds 1").exits(3).says("a saved failure no longer reads");
}
