//! What a node's socket does with callers and frames that it should not accept.

use serde_json::{Value, json};

use crate::cluster::{Cluster, id};
use crate::socket::{Socket, exchange, framed};

#[test]
fn strangers_and_bad_frames_are_refused_and_change_nothing() {
    let cluster = Cluster::new();
    let node = cluster.node("a");
    let _process = node.start();
    node.insist("deliver alpha hello --create --wait");
    let address = Socket::of(&cluster, "a").address;
    assert!(address.ip().is_loopback());
    let stored = || {
        let receipts = cluster.path("nodes/a/receipts/alpha.1").read_dir().unwrap();
        let admissions = cluster
            .rows("nodes/a/local.db")
            .remove("admissions")
            .unwrap();
        (
            node.status()["sessions"].as_array().unwrap().len(),
            admissions,
            receipts.count(),
        )
    };
    let before = stored();

    let (cluster_key, producer_key) = (cluster.read("cluster.key"), cluster.read("local.key"));
    let (operator, producer) = (json!("operator"), json!({"producer": "local"}));
    let open = json!({"open": {"session": "beta", "client": "test"}});
    let close = json!({"operator": {"close": {"session": "alpha"}}});
    let deliver = json!({"deliver": {"session": "alpha", "id": id(1), "text": "hello"}});
    let from = |caller: &Value, key: &str, request: &Value| {
        framed(json!({"caller": caller, "key": key, "request": request}))
    };
    let denied = [
        from(&operator, "", &open),
        from(&operator, "wrong", &close),
        from(&operator, &producer_key, &close),
        from(&json!("node"), "wrong", &open),
        from(&producer, "wrong", &deliver),
        from(&producer, &producer_key, &close),
        from(&json!({"producer": "unlisted"}), &producer_key, &deliver),
    ];
    let malformed = [
        framed(""),
        framed("{\"caller\":"),
        framed(json!({"caller": "operator", "request": open})),
        u32::MAX.to_be_bytes().into(),
        (8_u32 << 20).to_be_bytes().into(),
    ];
    for (frames, refusal) in [
        (&denied[..], "permission-denied"),
        (&malformed, "protocol-error"),
    ] {
        for frame in frames {
            let answer = exchange(address, frame);
            assert_eq!(
                answer["Err"]["refusal"],
                refusal,
                "{}",
                frame.escape_ascii()
            );
        }
    }
    let unknown = exchange(
        address,
        &from(&operator, &cluster_key, &json!("no-such-request")),
    );
    assert!(unknown["Err"].is_object(), "{unknown}");
    assert_eq!(stored(), before);

    // The same frames do work with the right keys.
    assert!(exchange(address, &from(&producer, &producer_key, &deliver))["Ok"].is_object());
    assert!(exchange(address, &from(&operator, &cluster_key, &open))["Ok"].is_object());
    assert_ne!(stored(), before);
}
