//! Receipt files that the gateway did not write.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::cluster::{Cluster, Node, REPLY_OK, id};

/// A stopped node that owns `alpha.1`, whose one turn so far was `first`.
fn stopped_node(cluster: &Cluster) -> Node<'_> {
    let node = cluster.node("a").with_agent(REPLY_OK);
    let process = node.start();
    node.insist(&format!(
        "deliver alpha first --create --wait --id {}",
        id(100)
    ));
    process.stop();
    node
}

fn file(number: u8) -> String {
    format!("nodes/a/receipts/alpha.1/{}.json", id(number))
}

fn ticket(number: u8, sequence: Option<u64>, text: &str) -> Value {
    let origin = r#"{"api":{"principal":"local","author":null}}"#;
    let input = format!(r#"{{"origin":{origin},"text":"{text}","category":"result"}}"#);
    json!({
        "version": 1,
        "id": id(number),
        "session": "alpha.1",
        "digest": hex::encode(Sha256::digest(&input)),
        "input": input.parse::<Value>().unwrap(),
        "generation": 1,
        "state": "ticket",
        "admissions": [],
        "ticket": {"sequence": sequence, "claimed": false},
    })
}

fn changed(mut receipt: Value, key: &str, value: impl Into<Value>) -> String {
    receipt[key] = value.into();
    receipt.to_string()
}

#[test]
fn damaged_receipts_are_reported_kept_and_never_taken_for_absent() {
    let cluster = Cluster::new();
    let node = stopped_node(&cluster);
    let damaged = [
        (1, "{\"version\": 1, \"id".to_owned()),
        (2, String::new()),
        (3, ticket(9, Some(1), "misnamed").to_string()),
        (4, changed(ticket(4, Some(2), "newer"), "version", 2)),
    ];
    let stray = "nodes/a/receipts/alpha.1/notes.json";
    cluster.write(stray, "{}");
    for (number, text) in &damaged {
        cluster.write(file(*number), text);
    }

    let _process = node.start();
    node.insist("deliver alpha healthy --wait");

    node.await_status("damaged-receipt alpha.1 notes");
    assert_eq!(cluster.read(stray), "{}");
    for (number, text) in &damaged {
        node.await_status(&format!("damaged-receipt alpha.1 {}", id(*number)));
        let deliver = format!("deliver alpha again --id {}", id(*number));
        node.cli(&deliver).failed_with("store-unavailable");
        assert_eq!(&cluster.read(file(*number)), text);
    }
    node.insist(&format!("rebuild-receipt alpha {}", id(1)));
    node.cli(&format!("wait alpha {}", id(1)))
        .failed_with("the delivery is refused");
    assert_eq!(cluster.inputs(), ["first", "healthy"]);
}

#[test]
fn a_damaged_receipt_is_rebuilt_from_its_admission() {
    let cluster = Cluster::new();
    let node = stopped_node(&cluster);
    cluster.write(file(100), "garbage");
    let _process = node.start();
    node.await_status("damaged-receipt");

    node.insist(&format!("rebuild-receipt alpha {}", id(100)));

    let answer = node.insist(&format!("deliver alpha first --id {}", id(100)));
    assert!(answer.ends_with("settled\nall done\n"), "{answer}");
    assert_eq!(cluster.inputs(), ["first"]);
}

#[test]
fn tickets_run_in_sequence_except_foreign_and_claimed_ones() {
    let cluster = Cluster::new();
    let node = stopped_node(&cluster);
    let foreign = changed(ticket(1, Some(1), "foreign"), "session", "beta.1");
    let taken = json!({"sequence": 2, "claimed": true});
    cluster.write(file(1), &foreign);
    cluster.write(
        file(2),
        changed(ticket(2, None, "claimed"), "ticket", taken),
    );
    cluster.write(file(3), ticket(3, Some(5), "late").to_string());
    cluster.write(file(4), ticket(4, Some(5), "tied").to_string());
    cluster.write(
        file(5),
        changed(ticket(5, Some(4), "pinned"), "state", "pinned"),
    );
    cluster.write(file(6), ticket(6, Some(3), "early").to_string());

    let _process = node.start();
    node.insist("deliver alpha new --wait");

    assert_eq!(
        cluster.inputs(),
        ["first", "early", "pinned", "late", "tied", "new"]
    );
    assert_eq!(cluster.read(file(1)), foreign);
    node.cli(&format!("wait alpha {}", id(2)))
        .failed_with("the delivery is ambiguous");
}

/// Such a pin is unresolved only in a running node: start-up requeues it at once.
#[test]
fn a_pin_over_a_ticket_without_a_sequence_bars_everything_until_it_is_requeued() {
    let cluster = Cluster::new();
    let node = stopped_node(&cluster);
    let process = node.start();
    node.insist(&format!("wait alpha {}", id(100)));
    let pin = changed(ticket(1, None, "unordered"), "state", "pinned");
    let behind = ticket(2, Some(0), "ticket").to_string();
    // The last is damaged, so that status shows when a scan has seen all three.
    for (number, text) in [(1, &*pin), (2, &behind), (9, "")] {
        cluster.write("draft", text);
        std::fs::rename(cluster.path("draft"), cluster.path(file(number))).unwrap();
    }
    node.await_status("damaged-receipt");

    let deliver = format!("deliver alpha new --wait --id {}", id(3));
    node.cli(&deliver).failed_with("session-busy");
    assert_eq!(cluster.inputs(), ["first"]);
    assert_eq!(
        [1, 2].map(|number| cluster.read(file(number))),
        [pin, behind]
    );

    process.stop();
    let _process = node.start();
    node.insist(&deliver);
    assert_eq!(cluster.inputs(), ["first", "unordered", "ticket", "new"]);
}
