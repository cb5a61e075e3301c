//! The stores that each release wrote, in `fixtures/stores/`, and those of a release yet to come.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use pinfall::telegram::{
    ApiFault, Button, CHAT, Injection, MessageId, Method, Place, TopicId, USER,
};
use rusqlite::Connection;
use rusqlite::config::DbConfig;
use serde_json::Value;

use crate::cluster::{Cluster, Node, REPLY_OK, entries_below, eventually, id};
use crate::stores::DATABASES;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/stores");
const IN_FLIGHT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/in-flight");
const THIS_RELEASE: &str = env!("CARGO_PKG_VERSION");

/// `deploy` asks a question, and `slow` does not end while the test's directory lasts.
fn node(cluster: &Cluster) -> Node<'_> {
    let question =
        r#"{"title": "Deploy?", "summary": "Build 7", "choices": [{"id": "yes", "label": "Yes"}]}"#;
    cluster.node("a").with_agent(&format!(
        r#"case $turn in
        *'"choice":"yes"'*) echo '{{"reply": {{"text": "Deployed."}}}}' ;;
        *deploy*) echo '{{"ask": {{"state": "asked", "question": {question}}}}}' ;;
        *slow*) while [ -e token ]; do sleep 0.05; done ;;
        *) {REPLY_OK} ;;
        esac"#
    ))
}

/// The databases and receipts, by their paths below `root`.
fn stores(root: &Path) -> Vec<PathBuf> {
    let kept = |file: &PathBuf| {
        file.extension()
            .is_some_and(|it| it == "db" || it == "json")
    };
    let files = entries_below(root).into_iter().filter(kept);
    files
        .map(|it| it.strip_prefix(root).unwrap().into())
        .collect()
}

fn copy_stores(from: &Path, to: &Path) {
    for file in stores(from) {
        let copy = to.join(&file);
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(from.join(&file), &copy).unwrap();
        fs::set_permissions(copy, Permissions::from_mode(0o600)).unwrap();
    }
}

fn number(database: &Connection, query: &str) -> i64 {
    database.query_one(query, [], |row| row.get(0)).unwrap()
}

#[test]
#[ignore = "writes fixtures/stores/<version>; run it once for each release"]
fn write_the_stores_of_this_release() {
    let folder = Path::new(FIXTURES).join(THIS_RELEASE);
    assert!(!folder.exists(), "a release's stores are never rewritten");
    let cluster = Cluster::new();
    let node = node(&cluster);
    let process = node.start();
    let [alpha, ..] = ["alpha", "beta", "gamma"].map(|session| node.open(session));
    node.insist(&format!("deliver alpha first --wait --id {}", id(1)));
    node.cli(&format!("settle alpha barred --id {}", id(2)));
    node.insist("close gamma");
    let keyboard = || cluster.telegram.keyboard();
    cluster.telegram.say(alpha, "deploy");
    cluster.telegram.press();
    cluster.telegram.await_text(alpha, "Deployed.");
    eventually("the buttons to go", || keyboard().is_none().then_some(()));
    cluster.telegram.say(alpha, "deploy again");
    eventually("a second question", keyboard);
    node.insist(&format!("deliver alpha behind-a-question --id {}", id(3)));
    node.insist(&format!("deliver beta slow --id {}", id(4)));
    node.insist(&format!("deliver beta behind-a-crash --id {}", id(5)));
    eventually("the turn", || {
        cluster.inputs().into_iter().find(|it| it == "slow")
    });
    drop(process);
    let process = node.start();
    node.await_status("unknown-turn");
    node.await_role("leader");
    process.stop();
    keep_stores(&cluster, &folder);
}

fn keep_stores(cluster: &Cluster, folder: &Path) {
    // The last connection to close folds the write-ahead log into the file.
    for database in DATABASES {
        cluster.rows(database);
        assert!(!cluster.path(format!("{database}-wal")).exists());
    }
    copy_stores(&cluster.path(""), folder);
}

#[test]
#[ignore = "writes fixtures/in-flight/<version>; run it once for each release"]
fn write_this_releases_stores_with_a_chat_in_mid_flight() {
    let folder = Path::new(IN_FLIGHT).join(THIS_RELEASE);
    assert!(!folder.exists(), "a release's stores are never rewritten");
    let cluster = Cluster::new();
    let node = node(&cluster);
    let process = node.start();
    let [alpha, beta] = ["alpha", "beta"].map(|session| node.open(session));
    cluster.telegram.say(alpha, "deploy");
    eventually("the question", || cluster.telegram.keyboard());
    cluster.telegram.say(alpha, "behind the question");
    cluster.telegram.await_text(beta, "Session");
    let fail_sends = |fault, count| {
        let (method, retry_after) = (Some(Method::SendMessage), Default::default());
        let injection = Injection {
            method,
            fault,
            skip: 0,
            count,
            retry_after,
        };
        cluster.telegram.with(|model| model.inject(injection));
    };
    fail_sends(ApiFault::ServerError, 1);
    fail_sends(ApiFault::Hang, 1);
    cluster.telegram.say(beta, "its send fails");
    node.await_status("unknown-send");
    cluster.telegram.say(beta, "its send hangs");
    let issued = "SELECT count(*) FROM calls WHERE state = 'issued'";
    eventually("the send", || {
        (cluster.select(issued) == Ok(2)).then_some(())
    });
    drop(process);
    keep_stores(&cluster, &folder);
}

#[test]
fn a_chat_in_mid_flight_goes_on_after_the_upgrade() {
    let cluster = Cluster::new();
    let node = node(&cluster);
    copy_stores(&Path::new(IN_FLIGHT).join("0.1.0"), &cluster.path(""));
    restage_telegram(&cluster);
    let _process = node.start();
    let [alpha, beta] = ["alpha", "beta"].map(|session| node.open(session));

    let repeat = "[possible repeat]\nall done";
    assert_eq!(cluster.telegram.await_text(beta, repeat), 1);
    node.await_status("unknown-send beta.1");
    node.insist("resend beta");
    eventually("the resend", || {
        (cluster.telegram.await_text(beta, repeat) == 2).then_some(())
    });

    press_the_old_button(&cluster, alpha);
    assert_eq!(cluster.telegram.await_text(alpha, "Deployed."), 1);
    assert_eq!(cluster.telegram.await_text(alpha, "all done"), 1);
    assert_eq!(cluster.inputs(), ["deploy", "behind the question"]);
    node.insist("status --check");
}

/// Gives the model the topics that the stores know, and uses up the message ids that they name.
fn restage_telegram(cluster: &Cluster) {
    let authority = cluster.authority();
    for id in 2..=number(&authority, "SELECT max(result) FROM calls") {
        let count = format!("SELECT count(*) FROM topics WHERE topic = {id}");
        let is_topic = number(&authority, &count) > 0;
        let sent_to = "SELECT max(topic) FROM calls WHERE result = ?";
        let topic: Option<i64> = authority
            .query_one(sent_to, [id], |row| row.get(0))
            .unwrap();
        let (chat, topic) = (CHAT, topic.map(TopicId));
        cluster.telegram.with(move |model| {
            model.drop_updates(1);
            if is_topic {
                assert_eq!(model.create_topic(USER, CHAT, "earlier"), Ok(TopicId(id)));
            } else {
                model
                    .say(USER, Place { chat, topic }, "earlier", None)
                    .unwrap();
            }
        });
    }
}

/// Presses the button of the question that was open when the stores were written.
fn press_the_old_button(cluster: &Cluster, topic: TopicId) {
    let open =
        "SELECT message, token FROM decision_keyboards JOIN decision_buttons USING (decision)
                WHERE NOT cleared";
    let (message, data): (i64, String) = cluster
        .authority()
        .query_one(open, [], |row| row.try_into())
        .unwrap();
    let (chat, topic) = (CHAT, Some(topic));
    let question = cluster.telegram.with(move |model| {
        let mut shown = model.messages(Place { chat, topic });
        shown
            .find(|it| it.id == MessageId(message))
            .cloned()
            .unwrap()
    });
    let (label, data) = ("Yes".into(), data.into());
    let button = Button { label, data };
    cluster.telegram.with(move |model| {
        // The model's first callback id is in the stores already, so that press is thrown away.
        model.drop_updates(1);
        for _ in 0..2 {
            model.press(USER, &question, &button).unwrap();
        }
    });
}

#[test]
fn every_releases_stores_open_whole_and_their_unfinished_work_goes_on() {
    assert!(Path::new(FIXTURES).join(THIS_RELEASE).is_dir());
    let releases = fs::read_dir(FIXTURES).unwrap().map(|it| it.unwrap().path());
    for release in releases.filter(|it| it.is_dir()) {
        let cluster = Cluster::new();
        let node = node(&cluster);
        copy_stores(&release, &cluster.path(""));
        restage_telegram(&cluster);
        let counts = || {
            let tables = DATABASES.into_iter().flat_map(|it| cluster.rows(it));
            let counts = tables.map(|(table, rows)| (table, rows.len()));
            counts.collect::<std::collections::BTreeMap<_, _>>()
        };
        let written = counts();

        let process = node.start();
        node.await_status("unknown-turn beta.1");
        node.await_status("pending-decision alpha.1");
        assert!(node.insist("locate gamma").contains("closed"));
        let mut receipts = stores(&release);
        receipts.retain(|file| file.extension().unwrap() == "json");
        assert_eq!(receipts.len(), 7);
        for file in receipts {
            let receipt: Value = fs::read_to_string(release.join(file))
                .unwrap()
                .parse()
                .unwrap();
            let [session, id] = ["session", "id"].map(|key| receipt[key].as_str().unwrap());
            let answer = node.cli(&format!("wait {session} {id} --timeout 1ms --json"));
            let answer = answer.out.parse::<Value>().unwrap()["answer"].take();
            assert_eq!(
                (&answer["state"], &answer["reply"]),
                (&receipt["state"], &receipt["reply"])
            );
        }
        let again = node.insist(&format!("deliver alpha first --id {}", id(1)));
        assert!(again.ends_with("settled\nall done\n"), "{again}");
        assert!(cluster.inputs().is_empty(), "nothing runs again");

        let alpha = node.open("alpha");
        press_the_old_button(&cluster, alpha);
        assert_eq!(cluster.telegram.await_text(alpha, "Deployed."), 1);
        node.insist(&format!("wait alpha {}", id(3)));
        node.insist("discard beta");
        node.insist(&format!("wait beta {}", id(5)));
        process.stop();

        assert_eq!(
            cluster.inputs(),
            ["deploy again", "behind-a-question", "behind-a-crash"]
        );
        assert_eq!(cluster.telegram.with(|it| it.topics(CHAT).count()), 3);
        let now = counts();
        for (table, rows) in written {
            assert!(now[&table] >= rows, "{table} lost rows");
        }
    }
}

#[test]
fn a_newer_schema_is_refused_and_no_store_is_touched() {
    for (database, crashed) in DATABASES
        .into_iter()
        .flat_map(|it| [(it, false), (it, true)])
    {
        let cluster = Cluster::new();
        let node = node(&cluster);
        copy_stores(&Path::new(FIXTURES).join(THIS_RELEASE), &cluster.path(""));
        let newer = Connection::open(cluster.path(database)).unwrap();
        // A release that crashed left its last writes in the write-ahead log.
        let keep_log = DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
        newer.set_db_config(keep_log, crashed).unwrap();
        newer.pragma_update(None, "user_version", 1000).unwrap();
        drop(newer);
        let mut files = stores(&cluster.path(""));
        files.extend(crashed.then(|| format!("{database}-wal").into()));
        let read = |file: &PathBuf| fs::read(cluster.path(file)).ok();
        let before: Vec<_> = files.iter().map(read).collect();

        let reason = node.refusal_to_start();

        assert!(reason.contains("newer version"), "{reason}");
        for (file, before) in files.iter().zip(before) {
            assert!(before.is_some() && read(file) == before, "{file:?} changed");
        }
    }
}
