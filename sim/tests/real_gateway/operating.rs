//! A working day: messages, questions, moves, crashes and shutdowns.

use std::fs::File;
use std::io;
use std::process::Command;

use pinfall::telegram::{CHAT, Model, USER};

use crate::cluster::{Cluster, Ended, REPLY_OK, eventually, id};

#[test]
fn a_message_is_answered_once_across_a_restart() {
    let cluster = Cluster::new();
    let node = cluster.node("a");
    let process = node.start();
    let topic = node.open("alpha");

    cluster.telegram.say(topic, "first ☃");
    cluster.telegram.await_text(topic, "first ☃");
    process.stop();
    node.cli("status").failed_with("node a is not running");
    cluster.telegram.say(topic, "second");
    let _process = node.start();

    assert_eq!(cluster.telegram.await_text(topic, "second"), 1);
    assert_eq!(cluster.telegram.await_text(topic, "first ☃"), 1);
}

#[test]
fn a_delivery_runs_once_however_often_it_is_repeated() {
    let cluster = Cluster::new();
    let node = cluster.node("a").with_agent(REPLY_OK);
    let _process = node.start();

    let deliver = format!("deliver alpha build --create --wait --id {}", id(1));
    let answer = format!("alpha.1 {} settled\nall done\n", id(1));
    node.await_role("leader");
    assert_eq!(node.cli(&deliver).succeeded(), answer);
    assert_eq!(node.cli(&deliver).succeeded(), answer);
    node.cli(&deliver.replace("build", "other"))
        .failed_with("admission-conflict");

    let barred = node.cli(&format!("settle alpha late --id {}", id(2)));
    assert!(barred.out.contains("refused (not-sent)"), "{barred:?}");
    node.cli(&format!("deliver alpha late --id {}", id(2)))
        .failed_with("refused");
    assert_eq!(cluster.inputs(), ["build"]);
}

/// The example agent that the manual shows.
fn documented_agent() -> &'static str {
    let manual = include_str!("../../../docs/agents.md");
    let (_, rest) = manual.split_once("#!/bin/sh\nread -r turn\n").unwrap();
    rest.split_once("```").unwrap().0
}

#[test]
fn a_question_is_answered_by_a_button_or_an_operator() {
    let cluster = Cluster::new();
    let node = cluster.node("a").with_agent(documented_agent());
    let _process = node.start();
    let topic = node.open("alpha");

    cluster.telegram.say(topic, "deploy");
    cluster.telegram.press();
    assert_eq!(cluster.telegram.await_text(topic, "Deployed."), 1);

    cluster.telegram.say(topic, "deploy again");
    let decision = eventually("a pending decision", || {
        let listed = node.cli("decisions").succeeded();
        let (_, rest) = listed.split_once("pending-decision alpha.1 ")?;
        Some(rest.split_once(':')?.0.to_owned())
    });
    node.cli(&format!("answer {decision} maybe"))
        .failed_with("invalid-params");
    node.cli(&format!("answer {decision} no")).succeeded();
    assert_eq!(cluster.telegram.await_text(topic, "Left as it is."), 1);
}

#[test]
fn commands_follow_a_session_from_node_to_node() {
    let cluster = Cluster::new();
    let (a, b) = (cluster.node("a"), cluster.node("b"));
    // Both find the authority missing, and race to create it.
    let (first, _second) = (a.spawn(|run| run), b.spawn(|run| run));
    a.await_status("serving");
    b.await_status("serving");
    let topic = a.open("alpha");

    b.insist("relocate alpha --to b");
    assert!(a.insist("locate alpha").contains("open on b"));
    assert!(
        a.insist("deliver alpha moved --wait")
            .ends_with("settled\nmoved\n")
    );
    a.insist("discard alpha");
    b.insist("relocate alpha --to a");
    assert!(a.insist("drain").ends_with("relocated\n"));
    first.stop();

    cluster.telegram.say(topic, "still there");
    assert_eq!(cluster.telegram.await_text(topic, "still there"), 1);
    b.cli("drain").failed_with("target-unavailable");
    b.insist("close alpha");
    eventually("the close", || {
        b.insist("locate alpha").contains("closed").then_some(())
    });
}

/// Holds a turn whose text is `slow` until the file `go` appears, or the test's directory goes.
fn slow_agent() -> String {
    let hold = "while [ -e token ] && [ ! -e go ]; do sleep 0.05; done";
    format!("case $turn in *slow*) {hold}; esac\n{REPLY_OK}")
}

#[test]
fn a_wait_follows_its_delivery_to_another_node() {
    let cluster = Cluster::new();
    let [a, b] = ["a", "b"].map(|name| cluster.node(name).with_agent(&slow_agent()));
    let _processes = (a.start(), b.start());
    a.insist("deliver alpha slow --create");
    a.insist(&format!("deliver alpha next --id {}", id(2)));
    eventually("the turn", || cluster.inputs().pop());

    let in_the_background = |args: &[&str]| {
        let mut command = a.command();
        command.args(args);
        std::thread::spawn(move || Ended::of(&mut command))
    };
    let wait = in_the_background(&["wait", "alpha", &id(2)]);
    let relocate = in_the_background(&["relocate", "alpha", "--to", "b"]);
    eventually("the move", || {
        cluster.select::<String>("SELECT session FROM moves").ok()
    });
    cluster.write("go", "");

    relocate.join().unwrap().succeeded();
    assert!(wait.join().unwrap().succeeded().contains("settled"));
}

#[test]
fn a_turn_cut_short_by_a_kill_is_reported_and_never_rerun() {
    let cluster = Cluster::new();
    let node = cluster.node("a").with_agent(&slow_agent());
    let process = node.start();
    let topic = node.open("alpha");
    cluster.telegram.say(topic, "slow");
    cluster.telegram.say(topic, "next");
    eventually("the turn", || cluster.inputs().pop());

    drop(process);
    let _process = node.start();
    node.await_status("unknown-turn alpha.1");
    cluster.telegram.await_text(topic, "[notice]");
    node.insist("discard alpha");

    assert_eq!(cluster.telegram.await_text(topic, "all done"), 1);
    assert_eq!(cluster.inputs(), ["slow", "next"]);
}

#[test]
fn ctrl_c_lets_a_running_turn_finish() {
    let cluster = Cluster::new();
    let node = cluster.node("a").with_agent(&slow_agent());
    let mut process = node.start();
    node.insist(&format!("deliver alpha slow --create --id {}", id(1)));
    eventually("the turn", || cluster.inputs().pop());

    process.signal("INT");
    node.await_status("draining");
    cluster.write("go", "");
    assert_eq!(process.exit_code(), Some(0));

    let _process = node.start();
    assert!(
        node.insist(&format!("wait alpha {}", id(1)))
            .contains("settled")
    );
}

#[test]
fn a_turn_that_outlasts_the_shutdown_deadline_is_killed() {
    let cluster = Cluster::new();
    let node = cluster.node("a");
    node.configure(|text| text + "shutdown-deadline = \"200ms\"\n");
    // A child of the agent holds a pipe, which ends only when that child does.
    let pipe = cluster.path("pipe");
    Ended::of(Command::new("mkfifo").arg(&pipe)).succeeded();
    let node = node.with_agent("(sleep 30; echo survived) >pipe & wait");
    let mut process = node.start();
    node.insist(&format!("deliver alpha slow --create --id {}", id(1)));
    eventually("the turn", || cluster.inputs().pop());
    let pipe = File::open(pipe).unwrap();

    process.signal("TERM");

    assert_eq!(process.exit_code(), Some(1));
    assert!(cluster.read("a.1.log").contains("force-stopped"));
    assert_eq!(io::read_to_string(pipe).unwrap(), "");
}

#[test]
fn an_operator_manages_a_sessions_topic_and_its_imported_messages() {
    let cluster = Cluster::new();
    let node = cluster.node("a").with_agent(REPLY_OK);
    let _process = node.start();
    let topic = node.open("alpha");

    node.insist("retitle alpha Release");
    let retitled = move |model: &mut Model| model.topics(CHAT).any(|it| it == (topic, "Release"));
    eventually("the title", || {
        cluster.telegram.with(retitled).then_some(())
    });
    node.insist("detach alpha");
    assert!(node.insist("status").contains("detached"));
    node.insist("attach");
    assert!(!node.insist("status").contains("detached"));
    node.insist("disconnect");
    node.await_status("disconnected");
    node.insist("connect");

    let old = r#""sequence": 1, "principal": "local", "text": "old", "claimed": false"#;
    cluster.write("old.json", format!("[{{\"id\": \"{}\", {old}}}]", id(1)));
    node.insist("legacy-consumer alpha true");
    node.insist("import alpha old.json");
    node.cli("deliver alpha new").failed_with("session-busy");
    node.insist("legacy-consumer alpha false");
    assert!(
        node.insist(&format!("wait alpha.1 {}", id(1)))
            .contains("settled")
    );

    let other = cluster
        .telegram
        .with(|model| model.create_topic(USER, CHAT, "Other").unwrap());
    node.insist(&format!("rebind alpha {other} --operation once"));
    node.await_status(&format!("topic {other}"));
    node.insist("unsubscribe alpha");
    node.await_status("no topic");
    node.insist("subscribe alpha");
    assert!(![topic, other].contains(&node.open("alpha")));

    node.insist("close alpha --force");
    node.insist("delete alpha");
    assert!(cluster.rows("nodes/a/local.db")["admissions"].is_empty());
}
