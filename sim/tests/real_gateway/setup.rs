//! What `setup` refuses, and what it carries over to a further node.

use pinfall::telegram::{CHAT, ChatId, Condition, Form, GROUP, Place, STRANGER, USER};

use crate::cluster::{Cluster, Ended, REPLY_OK};

#[test]
fn a_chat_that_cannot_work_is_refused_with_the_reason() {
    for (chat, condition, cause) in [
        (ChatId(-1_009), None, "chat not found"),
        (GROUP, None, "is no forum"),
        (CHAT, Some(Condition::TopicsOff), "is no forum"),
        (
            CHAT,
            Some(Condition::Demoted),
            "Manage Topics and Pin Messages",
        ),
        (CHAT, Some(Condition::Kicked), "kicked"),
    ] {
        let cluster = Cluster::new();
        if let Some(condition) = condition {
            cluster
                .telegram
                .with(move |it| it.set_condition(condition, true));
        }
        Ended::of(&mut cluster.setup_command("a", &cluster.telegram.url(), chat))
            .failed_with(cause);
        assert!(!cluster.path("a.toml").exists());
    }
}

#[test]
fn the_chat_and_the_user_come_from_a_code_that_works_once() {
    let (cluster, mut codes) = (Cluster::new(), Vec::<String>::new());
    let write = |form, from, chat, text: &str| {
        let (place, text) = (Place { chat, topic: None }, text.to_owned());
        cluster
            .telegram
            .with(move |it| it.send_as(form, from, place, &text).unwrap());
    };
    write(Form::Text, STRANGER, CHAT, "/new early");
    let node = cluster.pair("a", &[], |code| {
        match codes.last() {
            None => write(Form::Text, USER, GROUP, code),
            Some(_) if codes.len() == 1 => write(Form::Anonymous, USER, CHAT, code),
            Some(seen) => {
                write(Form::Text, STRANGER, CHAT, seen);
                write(Form::Text, USER, CHAT, code);
            }
        }
        codes.push(code.into());
    });
    assert_eq!(codes.len(), 3);
    let settings = node.cli("check").succeeded();
    assert!(
        settings.contains(&format!("chat: {CHAT}\nallowed-users: {USER}\n")),
        "{settings}"
    );

    let _process = node.start();
    let topic = node.open("alpha");
    cluster.telegram.await_text(topic, "Session alpha.1");
    let old = "SELECT count(*) FROM journal WHERE chat NOTNULL";
    assert_eq!(
        cluster.select(old),
        Ok(0),
        "a message from before the set-up was answered"
    );
    let again = node.cli("setup --token-file token --force");
    assert!(
        again.code == Some(2) && again.err.contains("would take its messages"),
        "{again:?}"
    );
}

#[test]
fn a_second_node_gets_the_agent_of_the_first() {
    let cluster = Cluster::new();
    let a = cluster.node("a").with_agent(REPLY_OK);
    let b = cluster.node("b");
    let _processes = (a.start(), b.start());
    a.open("alpha");
    a.insist("relocate alpha --to b");
    assert!(
        a.insist("deliver alpha hello --wait")
            .ends_with("all done\n")
    );
}

#[test]
fn a_session_with_an_agent_is_not_moved_to_an_echo() {
    let cluster = Cluster::new();
    let (a, b) = (cluster.node("a"), cluster.node("b"));
    let a = a.with_agent(REPLY_OK);
    let _processes = (a.start(), b.start());
    a.open("alpha");
    a.cli("relocate alpha --to b").failed_with("has an agent");
}
