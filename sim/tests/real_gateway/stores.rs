//! Which stores a node will open, and how it leaves them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use pinfall::telegram::{BOT, OTHER_BOT, OTHER_TOKEN, TOKEN};

use crate::cluster::Cluster;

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
