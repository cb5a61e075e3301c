//! Bad arguments and bad files get exit 2, and a message that names the cause.

use std::path::Path;

use super::{ONE_MESSAGE, Workdir, shell};

#[test]
fn every_bad_scenario_gets_its_line_its_cause_and_the_nearest_name() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/bad-scenarios");
    let outcome = shell(&folder, "pinfall check *.toml").exits(2);
    assert_eq!(outcome.stdout, "", "these passed");
    let mut errors: Vec<_> = outcome.stderr.trim().split("\n\n").collect();
    errors.sort_unstable();
    insta::assert_snapshot!("bad_scenarios", errors.join("\n\n"));
}

#[test]
fn a_bad_file_stops_a_run_before_it_starts() {
    let workdir = Workdir::with("good.toml", ONE_MESSAGE);
    workdir.write("typo.toml", ONE_MESSAGE.replace("say", "sya"));
    let outcome = workdir
        .run("pinfall run .")
        .exits(2)
        .says("./typo.toml:7:1: unknown key `sya`");
    assert_eq!(outcome.stdout, "");
    workdir
        .run("pinfall check good.toml")
        .exits(0)
        .says("ok  good.toml");
}

#[test]
fn bad_arguments_name_their_cause() {
    let workdir = Workdir::new();
    for (arguments, cause) in [
        ("run standrad", "did you mean `standard`?"),
        ("run .", "holds no .toml files"),
        (
            "run --without pin-before-admitt",
            "did you mean `pin-before-admit`?",
        ),
        ("run --seeds 5..5", "holds no seeds"),
        ("run --seeds many", "neither a count"),
        ("run --seed 1 --seeds 2", "cannot be used with"),
        ("run --jobs 0", "--jobs"),
        (
            "run --json no/such/folder.json",
            "cannot write no/such/folder.json",
        ),
        ("replay standard --log 'a=b=c'", "is not a filter"),
        ("replay ''", "<PATH>"),
        ("run --shard 0/4", "they count from 1"),
        ("run --shard 5/4", "is not a shard"),
        ("run --json - --junit -", "cannot both go to -"),
        ("sweep --depth 3", "--depth"),
    ] {
        workdir
            .run(&format!("pinfall {arguments}"))
            .exits(2)
            .says(cause);
    }
}

#[test]
fn files_that_are_not_scenario_text_are_refused_as_such() {
    let workdir = Workdir::new();
    workdir.write("latin1.toml", b"seeds = 1\ndescription = \"caf\xe9\"");
    workdir
        .run("pinfall check latin1.toml")
        .exits(2)
        .says("line 2 is not UTF-8");
    workdir.write("pasted.toml", "seeds\u{a0}= 1");
    workdir
        .run("pinfall check pasted.toml")
        .exits(2)
        .says("U+00A0");
    workdir
        .run("pinfall check /dev/zero")
        .exits(2)
        .says("over the limit of 32 MiB");
    workdir.write("endless.toml", "\n[[step]]".repeat(100_001));
    workdir
        .run("pinfall check endless.toml")
        .exits(2)
        .says("endless.toml:100002:1: this step is past the limit");
}

#[test]
fn lists_put_one_name_first_on_each_line() {
    for (what, count, name) in [
        ("windows", 66, "mailbox.pinned-not-admitted"),
        ("invariants", 46, "no-lost-pins"),
        ("guards", 73, "pin-before-admit"),
    ] {
        let listed = Workdir::new()
            .run(&format!("pinfall list {what}"))
            .exits(0)
            .stdout;
        let names: Vec<_> = listed
            .lines()
            .filter_map(|line| line.split(' ').next())
            .collect();
        assert!(names.len() == count && names.contains(&name), "{listed}");
    }
    Workdir::new()
        .run("pinfall list scenarios")
        .exits(0)
        .says("\nstandard ");
}

#[test]
fn a_new_scenario_passes_and_never_replaces_a_file() {
    let workdir = Workdir::new();
    let printed = workdir.run("pinfall new 'my first.v2'").exits(0).stdout;
    let (_, command) = printed.trim().split_once("run:").unwrap();
    workdir.run(&format!("{command} --seeds 1")).exits(0);

    workdir.write("mine.toml", "precious");
    workdir.run("pinfall new mine.toml").exits(2).says("exists");
    assert_eq!(workdir.read("mine.toml"), "precious");
}

#[test]
fn the_schema_is_json_that_knows_the_windows() {
    let schema = Workdir::new().run("pinfall schema").exits(0).json();
    let when = &schema["properties"]["step"]["items"]["properties"]["when"];
    assert!(
        when["enum"]
            .to_string()
            .contains("mailbox.pinned-not-admitted")
    );
}
