//! `gate`, and the reports that CI reads.

use serde_json::Value;

use super::{BOOT, ONE_MESSAGE, Workdir};

fn report(workdir: &Workdir) -> Value {
    serde_json::from_str(&workdir.read("pinfall-gate/report.json")).unwrap()
}

#[test]
fn a_gate_whose_scenarios_miss_a_window_is_inconclusive() {
    let workdir = Workdir::with("boot.toml", BOOT);
    workdir
        .run("pinfall gate boot.toml --seeds 1 --for 50ms")
        .exits(3)
        .says("ok      sweep")
        .says("UNSURE  windows")
        .says("mailbox.pinned-not-admitted");
    let fresh = &report(&workdir)["gate"]["stages"]["fresh-seeds"];
    assert_eq!(fresh["verdict"], "pass");
    let junit = workdir.read("pinfall-gate/junit.xml");
    assert!(
        junit.contains(r#"<error message="0 of 66 crashed in"#),
        "{junit}"
    );
    let summary = workdir.read("pinfall-gate/summary.md");
    assert!(summary.contains("| ⚠️ | windows | 0 of 66"), "{summary}");
}

#[test]
fn a_gate_with_a_guard_off_leaves_one_shrunk_scenario_for_each_kind_of_failure() {
    let noise = "[[step]]\nat = '1s'\nreset = { node = 'a' }";
    let workdir = Workdir::with("noisy.toml", &format!("{ONE_MESSAGE}{noise}"));
    workdir
        .run("pinfall gate noisy.toml --seeds 1 --without pin-before-admit")
        .exits(1)
        .says("shrunk:   1 step");
    let findings = report(&workdir)["gate"]["findings"].take();
    assert_eq!(findings.as_object().unwrap().len(), 1);
    let [replay, timeline] =
        ["replay", "timeline"].map(|key| findings["no-lost-pins"][key].as_str().unwrap());
    workdir.run(replay).exits(1).says("no-lost-pins broke");
    assert!(workdir.read(timeline).contains("no-lost-pins"));
}

#[test]
fn an_interrupted_gate_writes_what_it_knows() {
    let workdir = Workdir::with("boot.toml", BOOT);
    // The report's file is opened once the gate listens for signals.
    let interrupt = "pinfall gate boot.toml --seeds 1000000000 &
        until [ -e pinfall-gate/report.json ] || [ $((tries += 1)) = 20000000 ]; do :; done
        kill -INT $!; wait $!";
    workdir.run(interrupt).exits(3).says("UNSURE  sweep");
    let report = report(&workdir);
    assert_eq!(report["verdict"], "inconclusive");
    assert_eq!(report["interrupted"], true);
    assert!(
        workdir
            .read("pinfall-gate/junit.xml")
            .contains("interrupted")
    );
}

#[test]
fn a_users_text_stays_text_in_junit_and_markdown() {
    let greedy = ONE_MESSAGE.replace("runs = 1", "runs = 2");
    let workdir = Workdir::with("<b>&```.toml", &greedy.replace("deploy", "]]></failure>"));
    workdir.write("good.toml", ONE_MESSAGE);
    workdir
        .run("pinfall run . --seeds 1 --junit junit.xml --summary summary.md")
        .exits(1);
    let junit = workdir.read("junit.xml");
    assert!(junit.contains(r#"failures="1" errors="0""#), "{junit}");
    assert!(junit.contains("./&lt;b&gt;&amp;```.toml"), "{junit}");
    assert_eq!(junit.matches("</failure>").count(), 1);
    let summary = workdir.read("summary.md");
    assert!(
        summary.contains("````text\nexpect broke in ./<b>"),
        "{summary}"
    );
}
