//! A question whose stored part no longer matches its digest.

use pinfall::telegram::{ApiFault, CHAT, GROUP, Injection, Method, Model, Place};

use crate::cluster::{Cluster, eventually};

const ASKS_TWO_CHATS: &str = r#"case $turn in
*'"choice":"yes"'*) echo '{"reply": {"text": "Deployed."}}' ;;
*) printf '%s' '{"ask": {"state": "", "question": {"title": "Deploy?", "summary": "Build 7",'
   echo '"audience": "both", "choices": [{"id": "yes", "label": "Yes"}]}}}' ;;
esac"#;

#[test]
fn a_digest_mismatch_halts_one_recipient_shows_in_status_and_leaves_the_question_open() {
    let cluster = Cluster::new();
    let node = cluster.node("a").with_agent(ASKS_TWO_CHATS);
    node.configure(|text| {
        format!(
            "allowed-chats = [{CHAT}, {GROUP}]\n{text}[audiences]\nboth = [{GROUP}, \"topic\"]\n"
        )
    });
    let _process = node.start();
    let topic = node.open("alpha");
    cluster.telegram.await_text(topic, "Session alpha.1");
    // The group's part is damaged as it is stored, and a 429 makes the leader read it back.
    let damage = format!(
        "CREATE TRIGGER damage AFTER INSERT ON decision_parts WHEN new.chat = {GROUP}
         BEGIN UPDATE decision_parts SET digest = 'other' WHERE chat = {GROUP}; END"
    );
    cluster.authority().execute_batch(&damage).unwrap();
    cluster.telegram.with(|model| {
        model.inject(Injection {
            method: Some(Method::SendMessage),
            fault: ApiFault::Flood,
            skip: 0,
            count: 1,
            retry_after: std::time::Duration::from_secs(1),
        });
    });

    cluster.telegram.say(topic, "deploy");

    node.await_status(&format!("part 1 for chat {GROUP} is refused"));
    assert!(node.insist("decisions").contains("halted-decision alpha.1"));
    eventually("the other recipient's buttons", || {
        cluster.telegram.keyboard()
    });
    assert_eq!(cluster.inputs(), ["deploy"], "no answer was chosen");
    cluster.telegram.press();
    assert_eq!(cluster.telegram.await_text(topic, "Deployed."), 1);
    let (chat, topic) = (GROUP, None);
    let in_group = move |model: &mut Model| model.messages(Place { chat, topic }).count();
    assert_eq!(cluster.telegram.with(in_group), 0);
    assert!(
        cluster.rows("authority.db")["decision_parts"]
            .concat()
            .contains("its text has changed")
    );
}
