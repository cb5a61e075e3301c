//! An agent that speaks ACP, and forgets, crashes, or will not stop. `opencode.rs` has a real one.
#![cfg(target_os = "linux")]

use std::fs;

use crate::cluster::{Cluster, Node, eventually};

const AGENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/acp_agent.py");

fn node<'a>(cluster: &'a Cluster, can: &str) -> Node<'a> {
    let (node, command) = (
        cluster.node("a").unpaced(),
        toml::Value::from(vec!["python3", "-B", AGENT, can]),
    );
    node.configure(|text| format!("{text}\n[agent]\nprotocol = \"acp\"\ncommand = {command}\n"));
    node
}

#[test]
fn a_conversation_goes_on_after_a_crash_of_the_agent_and_after_a_move() {
    let cluster = Cluster::new();
    let (a, b, telegram) = (
        node(&cluster, "loads"),
        cluster.node("b"),
        &cluster.telegram,
    );
    let _processes = (a.start(), b.start());
    let topic = a.open("alpha");
    for (prompt, shows) in [
        ("one", "one in talk-0 at alpha"),
        ("crash", "Failed: the agent ended without an answer"),
        ("two", "two in talk-0"),
        ("login", "Failed: the agent must be logged in"),
        ("presume", "refused with -32601"),
        ("quiet", "ended its turn without a word"),
        ("ask", "command: rm -r build"),
    ] {
        telegram.say(topic, prompt);
        telegram.await_text(topic, shows);
    }
    telegram.press();
    telegram.await_text(topic, "granted once");
    telegram.await_text(topic, "✓ Allow");

    telegram.say(topic, "ask");
    eventually("buttons", || telegram.keyboard());
    a.insist("relocate alpha --to b");
    telegram.await_text(topic, "Interrupted");
    telegram.await_text(topic, "✗ Cancelled");
    assert_eq!(telegram.keyboard(), None);
    telegram.say(topic, "/continue");
    telegram.say(topic, "three");
    telegram.await_text(topic, "three in talk-0");
    let shown = telegram.shown(topic);
    let is_cut =
        |it: &String| it.contains(" in talk-") && !it.ends_with(&format!("{}end", ".".repeat(500)));
    assert!(
        !shown
            .iter()
            .any(|it| is_cut(it) || it.contains("Afresh") || it.contains("played back")),
        "{shown:?}"
    );
}

#[test]
fn the_chat_is_told_when_a_conversation_cannot_be_loaded() {
    for can in ["", "loads"] {
        let cluster = Cluster::new();
        let (node, telegram) = (node(&cluster, can), &cluster.telegram);
        let process = node.start();
        let topic = node.open("alpha");
        for prompt in ["one", "two"] {
            telegram.say(topic, prompt);
            telegram.await_text(topic, &format!("{prompt} in talk-0"));
        }
        process.stop();
        if can == "loads" {
            fs::rename(
                cluster.path("work/alpha/talk-0"),
                cluster.path("work/alpha/talk-lost"),
            )
            .unwrap();
        }
        let _process = node.start();
        telegram.say(topic, "three");
        telegram.await_text(topic, "three in talk-");
        assert_eq!(telegram.await_text(topic, "Afresh"), 1);
    }
}

#[test]
fn an_agent_that_ignores_a_stop_is_killed_with_its_children_before_the_next_turn() {
    let cluster = Cluster::new();
    let (node, telegram) = (node(&cluster, "loads"), &cluster.telegram);
    let _process = node.start();
    let topic = node.open("alpha");
    telegram.say(topic, "deaf");
    telegram.say(topic, "next");
    let ids = || fs::read_to_string(cluster.path("work/alpha/ids")).ok();
    let ids = eventually("the turn", || ids().filter(|it| it.lines().count() == 2));
    telegram.say(topic, "/stop");
    telegram.await_text(topic, "Still queued: “next”.");
    telegram.await_text(topic, "Stopped: /stop");
    telegram.await_text(topic, "next in talk-0");
    for id in ids.lines() {
        assert!(
            fs::read(format!("/proc/{id}/cmdline"))
                .unwrap_or_default()
                .is_empty()
        );
    }
}
