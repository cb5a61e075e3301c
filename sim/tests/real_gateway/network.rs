//! The way to Telegram, and what `status` says when it or a node is lost.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use pinfall::telegram::{ApiFault, CHAT, Injection, Method};

use crate::cluster::{Cluster, Ended, eventually, id};

#[test]
fn https_goes_through_the_proxy_that_the_environment_names() {
    let cluster = Cluster::new();
    let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let url = format!("http://me:hunter2@{}", proxy.local_addr().unwrap());
    let seen = std::thread::spawn(move || {
        let mut client = BufReader::new(proxy.accept().unwrap().0);
        let lines = (&mut client).lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        client
            .get_mut()
            .write_all(b"HTTP/1.1 200 OK\r\n\r\n")
            .unwrap();
        (head, client.bytes().next().unwrap().unwrap())
    });
    let mut setup = cluster.setup_command("a", "https://telegram.invalid", CHAT);
    setup
        .env("HTTPS_PROXY", url)
        .env_remove("NO_PROXY")
        .env_remove("no_proxy");
    let ended = Ended::of(&mut setup).failed_with("cannot verify the token");
    assert!(!ended.err.contains("hunter2"));

    eventually("the proxy's use", || seen.is_finished().then_some(()));
    let (head, first_byte) = seen.join().unwrap();
    assert_eq!(head[0], "CONNECT telegram.invalid:443 HTTP/1.1");
    assert!(head.contains(&"Proxy-Authorization: Basic bWU6aHVudGVyMg==".into()));
    const TLS_HANDSHAKE: u8 = 22;
    assert_eq!(first_byte, TLS_HANDSHAKE);
}

#[test]
fn any_nodes_status_shows_the_whole_cluster_and_whether_it_needs_a_person() {
    let cluster = Cluster::new();
    let a = cluster
        .node("a")
        .with_agent("while [ -e token ]; do sleep 0.05; done");
    let b = cluster.node("b");
    let _leader = a.start();
    a.await_role("leader");
    let follower = b.start();
    let topic = b.open("alpha");
    for number in 1..=3 {
        b.insist(&format!("deliver alpha work --id {}", id(number)));
    }
    a.await_status(&format!("2 queued, running {}", id(1)));
    assert!(
        a.insist("status --check")
            .contains("peer b: serving, follower")
    );

    drop(follower);
    let ended = a.cli("status --check").failed_with("node-down");
    assert!(ended.out.contains("peer b: down"), "{ended:?}");
    a.cli("status").succeeded();

    cluster.telegram.with(|model| {
        model.inject(Injection {
            method: Some(Method::GetUpdates),
            fault: ApiFault::Flood,
            skip: 0,
            count: 1,
            retry_after: Duration::from_secs(600),
        })
    });
    cluster.telegram.say(topic, "ends the poll");
    a.await_status("poll-failing - polling: asked to wait 600 s");
}
