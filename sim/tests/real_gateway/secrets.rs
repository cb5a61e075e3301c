//! Where the token may go.

use std::fs;
use std::io::Read;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use pinfall::telegram::{Condition, TOKEN};
use serde_json::json;

use crate::cluster::{Cluster, REPLY_OK};
use crate::relay;

fn holds(bytes: &[u8], secret: &str) -> bool {
    String::from_utf8_lossy(bytes).contains(secret)
}

#[test]
fn the_token_reaches_no_log_error_store_or_agent() {
    let cluster = Cluster::new();
    let node = cluster
        .node("a")
        .with_agent(&format!("env >environment\n{REPLY_OK}"));
    let (_, secret) = TOKEN.split_once(':').unwrap();
    let cluster_key = cluster.read("cluster.key");
    let process = node.spawn(|run| {
        run.env("WEBHOOK", format!("/bot{TOKEN}/setWebhook"))
            .env("ESCAPED", TOKEN.replace(':', "%3A"))
            .env("KEY", &cluster_key)
            .env("MODEL", "large")
    });
    let topic = node.open("alpha");
    cluster.telegram.say(topic, "hello");
    cluster.telegram.await_text(topic, "all done");
    // Errors are where a request's path tends to be quoted.
    cluster
        .telegram
        .with(|model| model.set_condition(Condition::TokenRevoked, true));
    cluster.telegram.say(topic, "wakes the poll");
    node.await_status("conflict");
    cluster.write("status", node.insist("status --json"));
    process.stop();

    let environment = cluster.read("environment");
    assert!(environment.contains("MODEL=large"));
    assert!(cluster.read("a.1.log").contains("listening"));
    for file in cluster.entries().into_iter().filter(|it| it.is_file()) {
        let bytes = fs::read(&file).unwrap();
        assert_eq!(holds(&bytes, secret), file.ends_with("token"), "{file:?}");
        assert_eq!(
            holds(&bytes, &cluster_key),
            file.ends_with("cluster.key"),
            "{file:?}"
        );
    }
}

#[test]
fn setup_writes_nothing_for_a_token_that_telegram_rejects() {
    let cluster = Cluster::new();
    cluster.write("token", "7000000001:mistyped");

    let ended = cluster.setup("a", &cluster.telegram.url());

    assert!(!ended.failed_with("Unauthorized").err.contains("mistyped"));
    assert_eq!(cluster.entries(), [cluster.path("token")]);
}

#[test]
fn setup_replaces_neither_a_configuration_nor_a_key() {
    let cluster = Cluster::new();
    cluster.node("a");
    let files = || ["a.toml", "cluster.key", "local.key"].map(|name| cluster.read(name));
    let before = files();

    let again = cluster.setup("a", &cluster.telegram.url());
    cluster.node("b");

    assert!(
        again.code == Some(2) && again.err.contains("--force"),
        "{again:?}"
    );
    assert_eq!(files(), before);
    assert_eq!(cluster.entries().len(), 5, "no temporary file is left");
}

#[test]
fn an_https_server_is_sent_no_token_before_it_has_proved_itself() {
    const TLS_HANDSHAKE: u8 = 22;
    let cluster = Cluster::new();
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        stream.shutdown(std::net::Shutdown::Write).unwrap();
        let mut received = Vec::new();
        stream.read_to_end(&mut received).unwrap();
        received
    });

    cluster
        .setup("a", &url)
        .failed_with("cannot verify the token");

    let received = server.join().unwrap();
    assert!(received[0] == TLS_HANDSHAKE && !holds(&received, TOKEN));
}

#[test]
fn a_server_that_echoes_the_token_does_not_get_it_logged_stored_or_shown() {
    let cluster = Cluster::new();
    let node = cluster.node("a");
    let (_, secret) = TOKEN.split_once(':').unwrap();
    let echoing = Arc::new(AtomicBool::new(false));
    let switch = Arc::clone(&echoing);
    relay::interpose(&cluster, &node, move |path| {
        // Proxies quote a path as it came, or escaped.
        let description = format!("no route {path} ({})", path.replace(':', "%3A"));
        let refusal = json!({"ok": false, "error_code": 400, "description": description});
        let refuses = switch.load(Ordering::SeqCst) && !path.ends_with("/getUpdates");
        refuses.then(|| refusal.to_string().into())
    });
    let process = node.start();
    let topic = node.open("alpha");
    cluster.telegram.await_text(topic, "Session alpha.1");

    echoing.store(true, Ordering::SeqCst);
    cluster.telegram.say(topic, "hello");
    node.insist("open beta");
    node.await_status("no route");
    cluster.write(
        "status",
        node.insist("status") + &node.insist("status --json"),
    );
    process.stop();
    let config: toml::Table = cluster.read("a.toml").parse().unwrap();
    let setup = cluster.setup("b", config["api-url"].as_str().unwrap());
    cluster.write("setup", setup.failed_with("no route").err);

    for file in cluster.entries().into_iter().filter(|it| it.is_file()) {
        let bytes = fs::read(&file).unwrap();
        assert_eq!(holds(&bytes, secret), file.ends_with("token"), "{file:?}");
    }
}
