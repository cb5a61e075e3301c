//! Whatever bytes reach a node as a frame, an update or a receipt, it lives and its data stays.
//!
//! A panic ends a node, so each test ends by stopping it cleanly.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Mutex;
use std::sync::mpsc;

use pinfall::telegram::{CHAT, STRANGER, TopicId, USER, UserId};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::cluster::{Cluster, Node, Process, eventually, id};
use crate::garble::{draw, garbled, reshaped};
use crate::relay;
use crate::socket::Socket;

/// A node at rest, with one settled delivery in `alpha`.
fn settled(cluster: &Cluster, node: &Node) -> (Process, TopicId) {
    let process = node.start();
    let topic = node.open("alpha");
    node.insist(&format!("deliver alpha hello --wait --id {}", id(1)));
    await_none(
        cluster,
        "topics WHERE header != 'pinned' OR title IS NOT 'alpha'",
    );
    // It comes after Telegram's echoes of that work, so no later update erases its payload.
    let mark = json!({"mark": "rest"}).as_object().unwrap().clone();
    cluster.telegram.with(|model| model.raw_update(mark));
    await_update_where(cluster, r#"instr(payload, '"mark":"rest"')"#);
    (process, topic)
}

/// Waits until such an update, and all before it, have been dealt with.
#[track_caller]
fn await_update_where(cluster: &Cluster, condition: &str) {
    let marked = format!("SELECT 1 FROM journal WHERE {condition}");
    await_none(cluster, &format!("identity WHERE NOT EXISTS ({marked})"));
    await_none(cluster, "journal WHERE state != 'settled'");
}

#[track_caller]
fn await_none(cluster: &Cluster, rows: &str) {
    let query = format!("SELECT count(*) FROM {rows}");
    eventually(rows, || (cluster.select(&query) == Ok(0)).then_some(()));
}

/// All that is stored, but for the heartbeats and the journal of what Telegram sent.
fn stored(cluster: &Cluster) -> BTreeMap<String, Vec<String>> {
    let mut all = cluster.rows("authority.db");
    for table in ["lease", "nodes", "journal", "sqlite_sequence"] {
        all.remove(table).unwrap();
    }
    all.extend(cluster.rows("nodes/a/local.db"));
    let receipts = cluster.entries().into_iter();
    let receipts = receipts.filter(|file| file.extension().is_some_and(|it| it == "json"));
    all.extend(receipts.map(|file| (file.display().to_string(), vec![cluster.read(&file)])));
    all
}

#[test]
fn no_frame_crashes_a_node_or_changes_what_it_stores() {
    let cluster = Cluster::new();
    let node = cluster.node("a");
    let (process, _) = settled(&cluster, &node);
    let (address, before) = (Socket::of(&cluster, "a").address, stored(&cluster));
    let from = |caller: Value, key: &str, request: Value| {
        let key = cluster.read(key);
        json!({"caller": caller, "key": key, "request": request})
    };
    let producer = |request| from(json!({"producer": "local"}), "local.key", request);
    let operator = |command| {
        from(
            json!("operator"),
            "cluster.key",
            json!({"operator": command}),
        )
    };
    let credentials = json!({"node": "b", "secret": "guess", "epoch": 1, "registration": 1});
    let author = json!({"id": "7", "name": "someone"});
    // Even whole, none of these has anything to change.
    let valid = vec![
        producer(json!({"locate": {"session": "alpha"}})),
        producer(json!({"wait": {"session": "alpha.1", "id": id(1), "timeout": "1ms"}})),
        producer(
            json!({"deliver": {"session": "nobody", "id": id(2), "text": "hi", "author": author}}),
        ),
        operator(json!({"rebind": {"session": "nobody", "topic": 7, "operation": "once"}})),
        operator(json!({"answer-decision": {"decision": id(3), "pick": {"choice": "yes"}}})),
        from(
            json!("node"),
            "cluster.key",
            json!({"leader": [credentials, "heartbeat"]}),
        ),
    ];
    let length = prop::option::weighted(0.1, any::<u32>().prop_map(|it| it >> (it % 32)));

    let mut answers = BTreeSet::new();
    for (wrong_length, body) in draw(1000, (length, garbled(valid))) {
        let length = wrong_length.unwrap_or(body.len() as u32).to_be_bytes();
        let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), Vec::new());
        stream.write_all(&[&length, &body[..]].concat()).unwrap();
        // The node hangs up on a frame that it will not read to the end.
        drop((
            stream.shutdown(Shutdown::Write),
            stream.read_to_end(&mut answer),
        ));
        assert!(
            wrong_length.is_some() || !answer.is_empty(),
            "{}",
            body.escape_ascii()
        );
        if let Some(answer) = answer.get(4..) {
            let answer: Value = serde_json::from_slice(answer).unwrap();
            answers.insert(answer["Err"]["refusal"].as_str().unwrap_or("ok").to_owned());
        }
    }

    process.stop();
    assert_eq!(stored(&cluster), before);
    for reached in [
        "protocol-error",
        "permission-denied",
        "invalid-params",
        "not-found",
    ] {
        assert!(answers.contains(reached), "no {reached} in {answers:?}");
    }
}

fn updates(user: UserId, topic: TopicId) -> Vec<Value> {
    let (from, chat) = (json!({ "id": user }), json!({ "id": CHAT }));
    let message = json!({
        "message_id": 90, "chat": chat, "from": from, "text": "hello",
        "message_thread_id": topic, "is_topic_message": true,
        "reply_to_message": {"message_id": topic, "chat": chat, "forum_topic_created": {"name": "alpha"}},
    });
    let press = json!({"id": "1", "from": from, "message": message, "data": "d:0"});
    let reaction =
        json!({"chat": chat, "message_id": 3, "user": from, "new_reaction": [{"emoji": "👍"}]});
    vec![
        json!({"update_id": 1, "message": message}),
        json!({"update_id": 2, "edited_message": message}),
        json!({"update_id": 3, "callback_query": press}),
        json!({"update_id": 4, "message_reaction": reaction}),
    ]
}

#[test]
fn no_update_crashes_a_node_and_a_strangers_changes_nothing_but_the_journal() {
    let cluster = Cluster::new();
    let node = cluster.node("a");
    node.configure(|text| text + "poll-error-delay = \"1ms\"\n");
    let (forgeries, queue) = mpsc::channel::<Vec<u8>>();
    let queue = Mutex::new(queue);
    relay::interpose(&cluster, &node, move |path| {
        let is_poll = path.ends_with("/getUpdates");
        is_poll.then(|| queue.lock().unwrap().try_recv().ok())?
    });
    let (process, topic) = settled(&cluster, &node);
    let before = stored(&cluster);
    let batch = |update: &[u8]| [br#"{"ok":true,"result":["#, update, b"]}"].concat();
    // A later update erases a settled payload, so the mark is an id. A negative one moves no offset.
    let feed = |bodies: Vec<Vec<u8>>, mark: i64| {
        let last = batch(json!({ "update_id": mark }).to_string().as_bytes());
        for body in bodies.into_iter().chain([last]) {
            forgeries.send(body).unwrap();
        }
        // Ends the poll that is parked at the model.
        cluster
            .telegram
            .with(|it| it.raw_update(Default::default()));
        await_update_where(&cluster, &format!("update_id = {mark}"));
    };

    let strangers = updates(STRANGER, topic);
    let refusal = json!({"ok": false, "error_code": 400, "description": "no", "parameters": {"retry_after": 0}});
    let envelopes = garbled(vec![json!({"ok": true, "result": [strangers[0]]}), refusal]);
    let inside = garbled(strangers).prop_map(|update| batch(&update));
    feed(draw(250, prop_oneof![1 => envelopes, 3 => inside]), -7001);

    assert_eq!(stored(&cluster), before);
    let reasons = cluster.rows("authority.db")["journal"].concat();
    assert!(reasons.contains("undecodable") && reasons.contains("unauthorised"));

    let other = node.open("beta");
    let mut trusted = updates(USER, topic);
    for service in [
        "forum_topic_created",
        "forum_topic_edited",
        "pinned_message",
    ] {
        let mut update = trusted[0].clone();
        update["message"][service] = json!({"name": "New", "message_id": 3, "chat": {"id": CHAT}});
        trusted.push(update);
    }
    let bodies = reshaped(trusted).prop_map(|update| batch(update.to_string().as_bytes()));
    feed(draw(60, bodies), -7002);
    cluster.telegram.say(other, "still there");
    assert_eq!(cluster.telegram.await_text(other, "still there"), 1);
    process.stop();
}

#[test]
fn no_receipt_crashes_a_node_or_is_overwritten_or_taken_for_absent() {
    let cluster = Cluster::new();
    let node = cluster.node("a");
    // On a slow machine a scan comes, which would retire the readable ones.
    node.configure(|text| text.replace("[gateway]", "[gateway]\nkept-settled = 1000"));
    settled(&cluster, &node).0.stop();
    let file = |id: &str| cluster.path(format!("nodes/a/receipts/alpha.1/{id}.json"));
    let mut valid: Value = cluster.read(file(&id(1))).parse().unwrap();
    let mut failed = valid.clone();
    (failed["state"], failed["reason"]) = ("failed".into(), "quota".into());
    (failed["retry"], valid["ticket"]) =
        ("declined".into(), json!({"sequence": 1, "claimed": true}));
    let rows = cluster.rows("nodes/a/local.db");
    let mut written = BTreeMap::new();
    for (number, bytes) in (1000..).zip(draw(500, garbled(vec![valid, failed]))) {
        let name = format!("{number:032x}");
        let named = str::from_utf8(&bytes).map(|text| text.replace(&id(1), &name).into());
        let bytes: Vec<u8> = named.unwrap_or(bytes);
        fs::write(file(&name), &bytes).unwrap();
        written.insert(name, bytes);
    }

    let process = node.start();
    node.insist(&format!("wait alpha {}", id(1)));
    let (socket, mut readable) = (Socket::of(&cluster, "a"), 0);
    for (name, bytes) in &written {
        let wait = json!({"wait": {"session": "alpha.1", "id": name, "timeout": "1ms"}});
        let answer = socket.as_producer(wait);
        let is_json = bytes.starts_with(b"{") && bytes.trim_ascii_end().ends_with(b"}");
        // A changed principal makes it another producer's.
        let was_read = answer["answer"]["id"] == **name || answer == "permission-denied";
        assert!(
            answer == "store-unavailable" || is_json && was_read,
            "{answer} for {}",
            bytes.escape_ascii()
        );
        readable += usize::from(was_read);
    }
    process.stop();

    assert!((10..400).contains(&readable), "{readable} were readable");
    assert_eq!(cluster.rows("nodes/a/local.db"), rows);
    for (name, bytes) in written {
        assert_eq!(fs::read(file(&name)).unwrap(), bytes);
    }
}
