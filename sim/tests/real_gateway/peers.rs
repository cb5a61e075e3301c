//! What nodes refuse each other. Simulated nodes are all of one build, and never ask these things.

use pinfall::telegram::{CHAT, GROUP};
use serde_json::{Value, json};

use crate::cluster::{Cluster, eventually, id};
use crate::socket::{Socket, amended};

fn text(cluster: &Cluster, query: &str) -> String {
    cluster.select(query).unwrap()
}

#[test]
fn only_a_current_and_compatible_registration_is_heard() {
    let cluster = Cluster::new();
    let (a, b) = (cluster.node("a"), cluster.node("b"));
    let _leader = a.start();
    a.await_role("leader");
    b.start().stop();
    let leader = Socket::of(&cluster, "a");
    let secret = text(&cluster, "SELECT secret FROM lease");
    let epoch = a.status()["epoch"].take();
    let run = text(&cluster, "SELECT run FROM nodes WHERE node = 'b'");
    let credentials = |secret: &str, number: u32| json!({"node": "b", "secret": secret, "epoch": epoch, "registration": number});
    let register = |secret: &str, number, protocol: u32| {
        leader.as_node(json!({"register": {
            "credentials": credentials(secret, number), "protocol": protocol,
            "run": run, "address": "127.0.0.1:0",
        }}))
    };
    let heartbeat = |secret: &str, number| {
        leader.as_node(json!({"leader": [credentials(secret, number), "heartbeat"]}))
    };

    assert_eq!(register(&secret, 1, 3), Value::Null);
    assert_eq!(register("guess", 2, 3), "permission-denied");
    assert_eq!(register(&secret, 2, 2), "incompatible");
    assert_eq!(heartbeat(&secret, 1), json!({"eligible": [1]}));
    assert_eq!(heartbeat("guess", 1), "stale-epoch");

    assert_eq!(register(&secret, 2, 3), Value::Null);
    assert_eq!(heartbeat(&secret, 1), "stale-epoch");
    assert_eq!(heartbeat(&secret, 2), json!({"eligible": [1]}));
}

#[test]
fn an_offer_must_name_this_run_a_current_epoch_and_the_sessions_generation() {
    let cluster = Cluster::new();
    let (a, b) = (cluster.node("a"), cluster.node("b"));
    let _processes = (a.start(), b.start());
    a.open("alpha");
    a.insist("relocate alpha --to b");
    let offer = |node: &str, changes: Value| {
        let envelope = json!({
            "run": text(&cluster, &format!("SELECT run FROM nodes WHERE node = '{node}'")),
            "session": "alpha.1", "generation": 2, "epoch": 9, "hops": 0, "post": {"continue": id(1)},
        });
        Socket::of(&cluster, node).as_node(json!({"post": amended(envelope, changes)}))
    };
    eventually("custody", || {
        (offer("b", json!({})) == "applied").then_some(())
    });

    assert_eq!(offer("b", json!({"run": "earlier"})), "stale-route");
    assert_eq!(offer("b", json!({"epoch": 8})), "stale-epoch");
    assert_eq!(offer("b", json!({"generation": 1})), "stale-generation");
    assert_eq!(offer("b", json!({"session": "beta.1"})), "not-found");
    assert_eq!(offer("a", json!({"generation": 1, "hops": 7})), "applied");
    assert_eq!(
        offer("a", json!({"generation": 1, "hops": 8})),
        "stale-route"
    );
}

#[test]
fn a_chat_without_topics_shows_in_status_and_followers_stay() {
    let cluster = Cluster::new();
    let (a, b) = (cluster.node("a"), cluster.node("b"));
    for node in [&a, &b] {
        node.configure(|text| text.replace(&CHAT.to_string(), &GROUP.to_string()));
    }
    let _leader = a.start();
    a.await_role("leader");
    let _follower = b.start();
    b.await_role("follower");

    a.insist("open alpha");
    a.await_status("not a forum");
    b.await_status("not a forum");
    assert_eq!(b.status()["role"], "follower");
}
