//! Files and folders as an agent's process meets them, and a reply's file as a person does.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use pinfall::telegram::Media;

use crate::cluster::{Cluster, REPLY_OK, entries_below, eventually};
use crate::telegram::place;

#[test]
fn a_file_is_saved_under_a_name_of_the_gateways_stays_through_a_move_and_goes_with_delete() {
    let cluster = Cluster::new();
    let (a, b) = (cluster.node("a").with_agent(REPLY_OK), cluster.node("b"));
    let _processes = (a.start(), b.start());
    let topic = a.open("alpha");
    let mark = b"\xff\0the file's own bytes";
    let data = mark.repeat((20 << 20) / mark.len());
    let name = "../../token.pdf";
    (cluster.telegram).attach(topic, "read it", Media::Document(name.into()), data.clone());
    cluster.telegram.await_text(topic, "all done");

    let given = &cluster.invocations()[0];
    let (file, text) = (&given["files"][0], &given["input"]["text"]);
    assert_eq!((&file["name"], text), (&name.into(), &"read it".into()));
    let path = Path::new(file["path"].as_str().unwrap());
    assert!(
        path.parent().unwrap().ends_with("authority.files/alpha.1")
            && path.extension().unwrap() == "pdf"
    );
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    a.insist("relocate alpha --to b");
    assert!(fs::read(path).unwrap() == data);

    b.insist("close alpha");
    b.insist("delete alpha");
    for file in entries_below(&cluster.path("")) {
        let bytes = fs::read(&file).unwrap_or_default();
        assert!(!bytes.windows(mark.len()).any(|it| it == mark), "{file:?}");
    }
}

#[test]
fn an_agent_works_in_the_folder_that_its_session_was_opened_with() {
    let cluster = Cluster::new();
    let node = cluster.node("a").with_agent(REPLY_OK);
    let _process = node.start();
    fs::create_dir(cluster.path("project")).unwrap();
    assert_eq!(node.cli("open alpha --dir nowhere").code, Some(2));
    node.insist("open alpha --dir project");
    node.insist("deliver alpha hello --wait");
    assert!(cluster.read("project/invocations").contains("hello"));
    node.cli("open alpha --dir .").failed_with("another folder");

    fs::remove_dir_all(cluster.path("project")).unwrap();
    let ended = node.cli("deliver alpha again --wait");
    assert!(
        ended.out.contains("cannot start") && ended.out.contains("project"),
        "{ended:?}"
    );
}

#[test]
fn a_very_long_reply_arrives_whole_as_a_file() {
    let cluster = Cluster::new();
    let reply = format!("**Summary**\n\n{}", "--é\r\n".repeat(100_000));
    cluster.write(
        "answer",
        serde_json::json!({"reply": {"text": reply}}).to_string(),
    );
    let node = cluster.node("a").with_agent("cat answer");
    let _process = node.start();
    let topic = node.open("alpha");
    cluster.telegram.say(topic, "go");
    let file = eventually("the file", || {
        (cluster.telegram).with(move |it| {
            it.messages(place(topic))
                .find_map(|message| it.document(message))
        })
    });
    assert!(file == reply);
    assert_eq!(
        cluster.telegram.shown(topic)[1..],
        ["Summary\n\n[The whole reply is in the file.]"]
    );
}
