//! Rules for clients and operators that the scenario language has no words for.

use pinfall::telegram::{CHAT, USER};
use serde_json::{Value, json};

use crate::cluster::{Cluster, REPLY_OK, eventually, id};
use crate::socket::{Socket, amended};

#[test]
fn a_bad_delivery_is_refused_and_leaves_no_receipt() {
    let cluster = Cluster::new();
    let node = cluster.node("a");
    let _process = node.start();
    node.insist("deliver alpha hello --create --wait");
    let socket = Socket::of(&cluster, "a");
    let deliver = |changes: Value| {
        let delivery = json!({"session": "alpha", "id": id(1), "text": "hello"});
        socket.as_producer(json!({"deliver": amended(delivery, changes)}))
    };
    let author = json!({"id": "7", "name": "someone"});
    for invalid in [
        json!({"id": "abc"}),
        json!({"id": "A".repeat(32)}),
        json!({"id": format!("b0b5b0b500000000{}", id(1))}),
        json!({"text": " \n"}),
        json!({"text": "x".repeat(16_201), "author": author}),
        json!({"text": "x".repeat((1 << 20) + 1)}),
        json!({"author": {"id": "", "name": "someone"}}),
        json!({"colour": "red"}),
    ] {
        assert_eq!(
            deliver(invalid.clone()),
            "invalid-params",
            "{:.80}",
            invalid.to_string()
        );
    }
    assert_eq!(deliver(json!({"expect": "alpha.2"})), "admission-conflict");
    assert_eq!(deliver(json!({"session": "beta"})), "not-found");
    let receipts = || {
        cluster
            .path("nodes/a/receipts/alpha.1")
            .read_dir()
            .unwrap()
            .count()
    };
    assert_eq!(receipts(), 1);

    let longest = json!({"text": "x".repeat(16_200), "author": author, "expect": "alpha.1"});
    assert_eq!(deliver(longest)["answer"]["id"], id(1));
}

#[test]
fn a_wait_that_times_out_cancels_nothing_and_a_drain_is_shared_only_with_its_twin() {
    let cluster = Cluster::new();
    let script = format!("until [ -e go ]; do sleep 0.05; done; {REPLY_OK}");
    let (a, b) = (cluster.node("a").with_agent(&script), cluster.node("b"));
    let _processes = (a.start(), b.start());
    a.open("alpha");
    a.insist(&format!("deliver alpha slow --id {}", id(1)));
    eventually("the turn", || cluster.inputs().pop());
    let wait = |node, timeout| {
        let request = json!({"wait": {"session": "alpha.1", "id": id(1), "timeout": timeout}});
        Socket::of(&cluster, node).as_producer(request)["answer"]["state"].take()
    };
    eventually("a claim", || (wait("a", "50ms") == "claimed").then_some(()));

    let socket = Socket::of(&cluster, "a");
    let drain = |plan| socket.as_operator(json!({"drain": plan}));
    assert_eq!(
        drain(json!({"wave": [], "upgrade_to": 0})),
        "invalid-params"
    );
    let reports = std::thread::scope(|scope| {
        let twins = [(); 2].map(|()| scope.spawn(|| drain(json!({"wave": []}))));
        a.await_status("relocating");
        let other = drain(json!({"wave": ["c"]}));
        cluster.write("go", "");
        assert_eq!(other, "operation-in-progress");
        twins.map(|twin| twin.join().unwrap()["drained"].take())
    });
    assert_eq!(reports[0], reports[1]);
    assert_eq!(reports[0]["moves"][0]["ending"], "activated");
    eventually("the answer", || {
        (wait("b", "1s") == "settled").then_some(())
    });
}

#[test]
fn a_client_attaches_only_to_a_session_that_is_unambiguous_free_and_in_its_chat() {
    let cluster = Cluster::new();
    let node = cluster.node("a");
    let _process = node.start();
    let socket = Socket::of(&cluster, "a");
    let attach = |session: Option<&str>, chat: i64| {
        socket.as_producer(json!({"attach": {"session": session, "chat": chat, "client": "new"}}))
    };
    assert_eq!(attach(None, CHAT.0), "not-found");
    node.open("alpha");
    assert_eq!(attach(None, CHAT.0), "session-busy");
    node.insist("detach alpha");
    assert_eq!(attach(None, CHAT.0 + 1), "permission-denied");
    assert_eq!(attach(None, CHAT.0)["located"]["session"], "alpha.1");
    node.open("beta");
    assert_eq!(attach(None, CHAT.0), "ambiguous-target");
    assert_eq!(
        attach(Some("alpha"), CHAT.0)["located"]["session"],
        "alpha.1"
    );
}

#[test]
fn a_rebind_can_be_inspected_but_not_changed_and_takes_no_held_topic() {
    let cluster = Cluster::new();
    let node = cluster.node("a");
    let _process = node.start();
    let (_, held) = (node.open("alpha"), node.open("beta"));
    let free = cluster
        .telegram
        .with(|model| model.create_topic(USER, CHAT, "mine").unwrap());
    let socket = Socket::of(&cluster, "a");
    let rebind = |topic: i64| {
        socket
            .as_operator(json!({"rebind": {"session": "alpha", "topic": topic, "operation": "op"}}))
    };
    assert_eq!(rebind(held.0), "admission-conflict");
    assert_eq!(rebind(1), "invalid-params");
    eventually("the commit", || {
        (rebind(free.0) == json!({"rebind": "committed"})).then_some(())
    });
    assert_eq!(rebind(free.0 + 100), "admission-conflict");
    assert_eq!(cluster.telegram.await_text(free, "Session alpha.1"), 1);
}

#[test]
fn a_reaction_goes_to_the_session_whose_message_it_is_on() {
    let cluster = Cluster::new();
    let node = cluster.node("a");
    let _process = node.start();
    let (alpha, beta) = (node.open("alpha"), node.open("beta"));
    let header = "SELECT header_message FROM topics WHERE session = 'beta.1'";
    let header: i64 = eventually("a header", || cluster.select(header).ok());
    let reaction = json!({"message_reaction": {
        "chat": {"id": CHAT.0}, "message_id": header, "user": {"id": USER.0},
        "old_reaction": [], "new_reaction": [{"type": "emoji", "emoji": "👍"}],
    }});
    cluster
        .telegram
        .with(move |model| model.raw_update(reaction.as_object().unwrap().clone()));
    assert_eq!(cluster.telegram.await_text(beta, "[reacted] 👍"), 1);
    assert!(!cluster.telegram.shown(alpha).concat().contains("reacted"));
}

#[test]
fn a_session_whose_fence_cannot_advance_gets_no_topic() {
    let cluster = Cluster::new();
    let node = cluster.node("a");
    let _process = node.start();
    node.open("alpha");
    node.insist("unsubscribe alpha");
    let count = |query: &str| cluster.select::<i64>(query).unwrap();
    eventually("the close", || {
        (count("SELECT count(*) FROM topics WHERE lifecycle = 'inactive'") == 1).then_some(())
    });
    let set_fence = |fence: i64| {
        cluster
            .authority()
            .execute(
                "UPDATE sessions SET fence = ? WHERE name = 'alpha'",
                [fence],
            )
            .unwrap()
    };
    let claims = || count("SELECT count(*) FROM claims WHERE session = 'alpha.1'");

    set_fence(i64::MAX);
    node.insist("subscribe alpha");
    node.open("beta");
    assert_eq!(claims(), 1);

    set_fence(i64::MAX - 1);
    eventually("a second claim", || (claims() == 2).then_some(()));
}
