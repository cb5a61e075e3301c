//! Which stores a node will open, and how it leaves them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use pinfall::telegram::{BOT, OTHER_BOT, OTHER_TOKEN, TOKEN};

use crate::cluster::{Cluster, Ended};

pub const DATABASES: [&str; 2] = ["authority.db", "nodes/a/local.db"];

#[test]
fn everything_stored_is_private_and_databases_keep_a_write_ahead_log() {
    let cluster = Cluster::new();
    let node = cluster.node("a");
    let _process = node.start();
    node.insist("deliver alpha hello --create --wait");

    let entries = cluster.entries();
    let receipts = cluster.path("nodes/a/receipts/alpha.1");
    assert!(entries.iter().any(|it| it.parent() == Some(&receipts)));
    for database in DATABASES {
        assert!(entries.contains(&cluster.path(format!("{database}-wal"))));
    }
    for entry in entries {
        let mode = fs::metadata(&entry).unwrap().permissions().mode() & 0o777;
        let private = if entry.is_dir() { 0o700 } else { 0o600 };
        assert_eq!(mode, private, "{entry:?}");
    }
}

#[test]
fn another_bots_token_is_refused_with_the_reason() {
    let cluster = Cluster::new();
    let node = cluster.node("a");
    node.start().stop();
    let before = DATABASES.map(|database| cluster.rows(database));

    cluster.write("token", OTHER_TOKEN);
    let reason = node.refusal_to_start();

    let names = |bot: pinfall::telegram::UserId| reason.contains(&bot.to_string());
    assert!(names(BOT) && names(OTHER_BOT), "{reason}");
    assert!(!reason.contains(OTHER_TOKEN));
    assert_eq!(DATABASES.map(|database| cluster.rows(database)), before);
    cluster.write("token", TOKEN);
    node.start().stop();
}

#[test]
fn a_newer_schema_is_refused_before_its_journal_mode_is_changed() {
    for database in DATABASES {
        let cluster = Cluster::new();
        let node = cluster.node("a");
        node.start().stop();
        let file = cluster.path(database);
        let newer = "PRAGMA journal_mode = DELETE; PRAGMA user_version = 999";
        rusqlite::Connection::open(&file)
            .unwrap()
            .execute_batch(newer)
            .unwrap();
        let before = fs::read(&file).unwrap();

        let reason = node.refusal_to_start();

        assert!(reason.contains("newer version"), "{reason}");
        assert!(fs::read(&file).unwrap() == before, "{database} changed");
    }
}

#[test]
fn a_file_that_is_no_database_is_refused_untouched() {
    let cluster = Cluster::new();
    let node = cluster.node("a");
    let notes = "These are somebody's notes.\n".repeat(100);
    cluster.write("authority.db", &notes);

    let reason = node.refusal_to_start();

    assert!(
        reason.contains("authority") && reason.contains("not a SQLite database"),
        "{reason}"
    );
    assert_eq!(cluster.read("authority.db"), notes);
}

#[test]
fn a_second_process_on_the_same_local_stores_is_refused() {
    let cluster = Cluster::new();
    let node = cluster.node("a");
    let _first = node.start();

    let reason = node.refusal_to_start();

    assert!(reason.contains("nodes/a: another process"), "{reason}");
    assert!(
        node.insist("deliver alpha hello --create --wait")
            .contains("settled")
    );
}

/// Source: hermes-agent 88235.
#[test]
fn stores_that_are_damaged_or_do_not_belong_together_are_refused_before_any_poll() {
    let other = Cluster::new();
    other.node("a").start().stop();
    other.rows("authority.db");
    let cluster = Cluster::new();
    let node = cluster.node("a");
    let shell = |script: &str| {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-ec", script]).env("other", other.path(""));
        Ended::of(shell.current_dir(cluster.path(""))).succeeded();
    };
    let mut topics = Vec::new();
    for copy in ["early", "late"] {
        let process = node.start();
        topics.push(node.open("alpha"));
        node.insist("deliver alpha hello --wait");
        process.stop();
        DATABASES.iter().for_each(|it| drop(cluster.rows(it)));
        shell(&format!("mkdir {copy}; cp -Rp authority.db nodes {copy}"));
    }
    cluster.telegram.say(topics[0], "waiting");

    let zero_half = |file| {
        format!(
            "half=$(($(wc -c <{file}) / 8192)); dd if=/dev/zero of={file} bs=4096 seek=$half count=$half conv=notrunc"
        )
    };
    let restore = "rm -rf authority.db* nodes; cp -Rp late/. .";
    for (damage, cause) in [
        (": >authority.db", "authority.db is missing or empty"),
        ("rm authority.db", "authority.db is missing or empty"),
        (
            &zero_half("authority.db"),
            "authority.db: the file is damaged",
        ),
        (
            &zero_half("nodes/a/local.db"),
            "local.db: the file is damaged",
        ),
        (
            "cp -p $other/authority.db .",
            "belong to different clusters",
        ),
        ("cp -p early/authority.db .", "authority.db is older than"),
        (
            "cp -p early/nodes/a/local.db nodes/a",
            "nodes/a are older than",
        ),
        ("rm -r nodes", "nodes/a are missing"),
        ("rm -r nodes/a/receipts", "lost their receipts"),
    ] {
        shell(&format!("{restore}; {damage}"));
        let reason = node.refusal_to_start();
        assert!(reason.contains(cause), "{damage}: {reason}");
    }
    shell(restore);
    let _process = node.start();
    assert_eq!(cluster.telegram.await_text(topics[0], "waiting"), 1);
}
