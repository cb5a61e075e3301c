//! What the stores keep: nothing of a deleted session, little of settled work, and all in a backup.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use pinfall::telegram::{CHAT, Place, TopicId, USER};

use crate::cluster::{Cluster, Ended, Node, entries_below, eventually, id};

fn stored_files(cluster: &Cluster) -> Vec<PathBuf> {
    let is_store = |file: &PathBuf| {
        let path = file
            .strip_prefix(cluster.path(""))
            .unwrap()
            .to_string_lossy();
        file.is_file() && (path.starts_with("nodes") || path.starts_with("authority.db"))
    };
    cluster.entries().into_iter().filter(is_store).collect()
}

fn files_holding(cluster: &Cluster, word: &str) -> Vec<PathBuf> {
    let holds = |file: &PathBuf| {
        let bytes = fs::read(file).unwrap_or_default();
        [word.to_owned(), hex(word)]
            .iter()
            .any(|it| bytes.windows(it.len()).any(|part| part == it.as_bytes()))
    };
    stored_files(cluster).into_iter().filter(holds).collect()
}

/// As a move stages receipts.
fn hex(text: &str) -> String {
    text.bytes().map(|byte| format!("{byte:02x}")).collect()
}

/// Source: hermes-agent 52383.
#[test]
fn no_text_of_a_deleted_session_is_left_in_any_file() {
    let cluster = Cluster::new();
    let choice = r#"{"id": "why", "label": "hush label", "input": {"name": "n", "prompt": "hush prompt", "min": 1, "max": 99}}"#;
    let question =
        format!(r#"{{"title": "hush title", "summary": "hush", "choices": [{choice}]}}"#);
    let a = cluster.node("a").with_agent(&format!(
        r#"case $turn in
        *answered*) echo '{{"reply": {{"text": "hush, decided"}}}}' ;;
        *ask*) echo '{{"ask": {{"state": "hush state", "question": {question}}}}}' ;;
        *fail*) echo '{{"fail": {{"kind": "quota", "error": "hush error"}}}}' ;;
        *hush*) echo '{{"reply": {{"text": "hush reply"}}}}' ;;
        *) echo '{{"reply": {{"text": "public"}}}}' ;;
        esac"#
    ));
    a.configure(|text| text.replace("[gateway]", "[gateway]\nkept-settled = 2"));
    let (a, telegram) = (a.unpaced(), &cluster.telegram);
    let b = cluster.node("b");
    let _processes = (a.start(), b.start());
    let [alpha, beta] = ["alpha", "beta"].map(|name| a.open(name));
    a.insist(&format!(
        "deliver alpha hush-delivery --wait --id {}",
        id(1)
    ));
    for text in ["hush one", &"hush ".repeat(400), "hush fail", "hush ask"] {
        telegram.say(alpha, text);
    }
    telegram.say(beta, "beta's own");
    telegram.press();
    telegram.await_text(alpha, "hush prompt");
    telegram.with(move |model| {
        let place = Place {
            chat: CHAT,
            topic: Some(alpha),
        };
        let prompt = model.messages(place).rfind(|it| it.force_reply).unwrap().id;
        model.say(USER, place, "hush answer", Some(prompt)).unwrap();
    });
    telegram.await_text(alpha, "decided");
    a.insist("relocate alpha --to b");
    a.insist("close alpha");
    telegram.say(alpha, "hush, too late");
    telegram.await_text(alpha, "is closed");
    assert!(files_holding(&cluster, "hush").len() >= 3);

    a.insist("delete alpha");
    let mut left = files_holding(&cluster, "hush");
    left.retain(|file| !file.starts_with(cluster.path("nodes/a")));
    assert_eq!(left, [] as [&Path; 0]);
    eventually("the other node's scrub", || {
        files_holding(&cluster, "hush").is_empty().then_some(())
    });
    assert!(!files_holding(&cluster, "beta's own").is_empty());
    let again = a.insist(&format!("deliver alpha.1 hush-delivery --id {}", id(1)));
    assert!(again.ends_with("settled (session-deleted)\n"), "{again}");
}

#[test]
fn a_backup_taken_under_load_restores_and_its_work_goes_on() {
    let cluster = Cluster::new();
    let (a, b) = (cluster.node("a").unpaced(), cluster.node("b"));
    let processes = (a.start(), b.start());
    let topics = [a.open("alpha"), b.open("beta")];
    a.insist(&format!("deliver beta early --wait --id {}", id(1)));
    b.insist("legacy-consumer beta true");
    let ticket = r#""sequence": 1, "principal": "local", "text": "waiting", "claimed": false"#;
    cluster.write("old.json", format!("[{{\"id\": \"{}\", {ticket}}}]", id(2)));
    b.insist("import beta old.json");
    (0..60).for_each(|n| cluster.telegram.say(topics[0], &format!("load {n}.")));
    cluster.telegram.await_text(topics[0], "load 5.");
    a.cli("backup saved").succeeded();
    a.cli("backup saved").failed_with("not an empty directory");
    cluster.telegram.await_text(topics[0], "load 59.");
    drop(processes);

    stored_files(&cluster)
        .iter()
        .for_each(|file| fs::remove_file(file).unwrap());
    let mut restore = std::process::Command::new("cp");
    Ended::of(
        restore
            .args(["-Rp", "saved/.", "."])
            .current_dir(cluster.path("")),
    )
    .succeeded();
    let _processes = (a.start(), b.start());
    assert!(
        a.insist(&format!("wait beta {}", id(1)))
            .ends_with("settled\nearly\n")
    );
    b.insist("legacy-consumer beta false");
    assert!(
        a.insist(&format!("wait beta {}", id(2)))
            .ends_with("settled\nwaiting\n")
    );
    for topic in topics {
        cluster.telegram.say(topic, "/continue");
        cluster.telegram.say(topic, "restored");
        assert_eq!(cluster.telegram.await_text(topic, "restored"), 1);
    }
    assert_eq!(cluster.telegram.await_text(topics[0], "load 0."), 1);
}

/// Sends the messages numbered `from..to`, of 60 characters each, and waits for their echoes.
fn converse(cluster: &Cluster, topic: TopicId, from: usize, to: usize) {
    let text = |n: usize| format!("{n:.<60}");
    for first in (from..to).step_by(20) {
        let last = (first + 20).min(to) - 1;
        (first..=last).for_each(|n| cluster.telegram.say(topic, &text(n)));
        let newest = move |model: &mut pinfall::telegram::Model| {
            let place = Place {
                chat: CHAT,
                topic: Some(topic),
            };
            model
                .messages(place)
                .next_back()
                .filter(|it| it.from != USER && *it.text == text(last))
                .map(drop)
        };
        eventually("the echoes", || cluster.telegram.with(newest));
    }
}

/// What the stores of a stopped node take on disk.
fn bytes_on_disk(cluster: &Cluster) -> u64 {
    use std::os::unix::fs::MetadataExt;
    let sizes = stored_files(cluster)
        .into_iter()
        .map(|it| it.metadata().unwrap().blocks() * 512);
    sizes.sum()
}

fn fold_logs(cluster: &Cluster) {
    crate::stores::DATABASES
        .iter()
        .for_each(|it| drop(cluster.rows(it)));
}

#[test]
fn settled_work_keeps_its_transcript_and_little_else() {
    let cluster = Cluster::new();
    let node = cluster.node("a").unpaced();
    let process = node.start();
    converse(&cluster, node.open("alpha"), 0, 200);
    process.stop();
    let (shared, local) = (
        cluster.rows("authority.db"),
        cluster.rows("nodes/a/local.db"),
    );
    assert_eq!(local["transcript"].len(), 400);
    let receipts = entries_below(&cluster.path("nodes/a/receipts")).len();
    for kept in [
        receipts,
        local["admissions"].len(),
        local["outbox"].len(),
        shared["calls"].len(),
    ] {
        assert!(kept < 100, "{kept}");
    }
    assert!(
        shared["journal"]
            .iter()
            .filter(|row| row.contains("...."))
            .count()
            <= 40
    );
}

/// The least of five times from the start of the process to a delivery's answer.
fn start_up_millis(node: &Node, cluster: &Cluster) -> u128 {
    let time = |_| {
        let started = Instant::now();
        let process = node.spawn(|run| run.env("RUST_LOG", "off"));
        let ask = format!("wait alpha {} --timeout 1ms", id(1));
        while node.cli(&ask).code != Some(0) {}
        let took = started.elapsed().as_millis();
        process.stop();
        fold_logs(cluster);
        took
    };
    (0..5).map(time).min().unwrap()
}

#[test]
#[ignore = "a benchmark of several minutes; run it with --nocapture"]
fn measure_growth() {
    let cluster = Cluster::new();
    let node = cluster.node("a").unpaced();
    let process = node.start();
    let topic = node.open("alpha");
    node.insist(&format!("deliver alpha first --wait --id {}", id(1)));
    process.stop();
    for (from, to) in [(0, 1_000), (1_000, 10_000)] {
        let process = node.spawn(|run| run.env("RUST_LOG", "off"));
        converse(&cluster, topic, from, to);
        process.stop();
        fold_logs(&cluster);
        assert_eq!(
            cluster.rows("nodes/a/local.db")["transcript"].len(),
            2 * (to + 1)
        );
        let (bytes, millis) = (bytes_on_disk(&cluster), start_up_millis(&node, &cluster));
        println!(
            "{to} messages: {bytes} bytes, {} a message, start-up {millis} ms",
            bytes / to as u64
        );
    }
    let process = node.spawn(|run| run.env("RUST_LOG", "off"));
    for number in 0..300 {
        node.insist(&format!("deliver old-{number} hello --create --wait"));
        node.insist(&format!("close old-{number} --force"));
    }
    process.stop();
    let millis = start_up_millis(&node, &cluster);
    println!("with 300 closed sessions too: start-up {millis} ms");
}
