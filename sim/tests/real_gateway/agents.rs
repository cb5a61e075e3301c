//! The agent's processes: none works beside the next turn, and stray output fails none.

use std::fs;

use crate::cluster::{Cluster, REPLY_OK, eventually};

/// Starts a child, and one that leaves the process group, and notes all three ids. They end by
/// themselves only when the test's directory goes.
const SPAWNS: &str = r#"stay='echo $$ >>ids; while [ -e token ]; do sleep 0.05; done'
sh -c "$stay" & setsid sh -c "$stay" & echo $$ >>ids
until [ "$(wc -l <ids)" = 3 ]; do sleep 0.05; done"#;
/// Notes which of those are running as a later turn begins.
const LOOKS: &str =
    "for id in $(cat ids); do grep -qs . /proc/$id/cmdline && echo $id; done >beside";

fn running(cluster: &Cluster) -> usize {
    let ids = fs::read_to_string(cluster.path("ids")).unwrap_or_default();
    let runs = |id: &&str| fs::read(format!("/proc/{id}/cmdline")).is_ok_and(|it| !it.is_empty());
    ids.lines().filter(runs).count()
}

/// Source: openclaw 86316.
#[test]
#[cfg(target_os = "linux")]
fn a_killed_nodes_agent_and_its_children_end_before_the_next_turn() {
    let cluster = Cluster::new();
    let script = format!("case $turn in *slow*) {SPAWNS}; wait;; *) {LOOKS}; {REPLY_OK};; esac");
    let node = cluster.node("a").with_agent(&script);
    let process = node.start();
    let topic = node.open("alpha");
    cluster.telegram.say(topic, "slow");
    eventually("the turn", || (running(&cluster) == 3).then_some(()));
    drop(process);
    eventually("its group's end", || (running(&cluster) <= 1).then_some(()));

    let _process = node.start();
    cluster.telegram.say(topic, "/continue");
    cluster.telegram.say(topic, "next");
    cluster.telegram.await_text(topic, "all done");
    assert_eq!(cluster.read("beside"), "");
}

#[test]
#[cfg(target_os = "linux")]
fn the_children_of_a_crashed_agent_end_before_the_next_turn() {
    let cluster = Cluster::new();
    let script = format!("case $turn in *crash*) {SPAWNS}; exit 3;; *) {LOOKS}; {REPLY_OK};; esac");
    let node = cluster.node("a").with_agent(&script);
    let _process = node.start();
    let topic = node.open("alpha");
    cluster.telegram.say(topic, "crash");
    cluster.telegram.say(topic, "next");
    cluster.telegram.await_text(topic, "exit status: 3");
    cluster.telegram.await_text(topic, "all done");
    assert_eq!(cluster.read("beside"), "");
}

#[test]
#[cfg(target_os = "linux")]
fn what_a_finished_turn_started_on_purpose_goes_on() {
    let cluster = Cluster::new();
    let node = cluster
        .node("a")
        .with_agent(&format!("{SPAWNS}; {REPLY_OK}"));
    let process = node.start();
    node.insist("deliver alpha serve --create --wait");
    process.stop();
    assert_eq!(running(&cluster), 2);
}

#[test]
fn stray_lines_are_logged_without_secrets_and_the_answer_is_taken() {
    let cluster = Cluster::new();
    let strays = r#"echo warming up; echo; echo '{"level": "info"}'; printf '\377\n'; cat token"#;
    let node = cluster.node("a").with_agent(&format!(
        "{strays}; {REPLY_OK}; sleep 0.2; echo bye; touch tidied"
    ));
    let _process = node.start();
    let topic = node.open("alpha");
    cluster.telegram.say(topic, "hello");
    cluster.telegram.await_text(topic, "all done");
    assert!(cluster.path("tidied").exists());
    let log = cluster.read("a.1.log");
    assert!(
        log.contains("warming up") && log.contains(":<secret>"),
        "{log}"
    );
}
