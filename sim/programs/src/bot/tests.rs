//! How the bot's messages are matched to what it was told.

use std::time::Duration;

use serde_json::{Value, json};

use super::Ledger;
use super::answers::{self, Match};
use crate::event::Event;
use pinfall_telegram::{Caller, Model, PRIVATE_CHAT, Params, Place, Setup, TOKEN, USER};

struct Chat {
    model: Model,
    now: Duration,
}

impl Chat {
    /// The messages get the ids 2, 3 and so on.
    fn saying(texts: &[&str]) -> Self {
        let mut model = Model::new(Setup::default(), 1);
        let (chat, topic, now) = (PRIVATE_CHAT, None, Duration::ZERO);
        for text in texts {
            model.say(USER, Place { chat, topic }, text, None).unwrap();
        }
        Self { model, now }
    }

    fn call(&mut self, boot: u32, method: &str, params: Value) -> &mut Self {
        self.now += Duration::from_secs(5);
        self.model.advance(self.now);
        let params = Params::from_json(&params.to_string()).unwrap();
        let path = format!("/bot{TOKEN}/{method}");
        self.model
            .handle_request(Caller::Client(boot), &path, params);
        self
    }

    fn poll(&mut self, boot: u32, offset: i64) -> &mut Self {
        self.call(boot, "getUpdates", json!({ "offset": offset }))
    }

    fn send(&mut self, boot: u32, text: &str) -> &mut Self {
        let params = json!({"chat_id": PRIVATE_CHAT, "text": text});
        self.call(boot, "sendMessage", params)
    }

    /// For each message, how its answers were matched.
    fn matches(&mut self) -> Vec<Vec<Match>> {
        let mut ledger = Ledger::new(Vec::new());
        while let Some(event) = self.model.poll_event() {
            ledger.record(self.now, Event::Telegram(event));
        }
        let prompts = answers::gather(&ledger, |_| 1).into_values();
        prompts
            .map(|prompt| prompt.answers.iter().map(|it| it.matched_by).collect())
            .collect()
    }
}

#[test]
fn a_reply_outranks_a_quotation() {
    let reply =
        json!({"chat_id": PRIVATE_CHAT, "text": "tea", "reply_parameters": {"message_id": 3}});
    let mut chat = Chat::saying(&["tea", "cake"]);
    chat.poll(1, 0).call(1, "sendMessage", reply);
    assert_eq!(chat.matches(), [vec![], vec![Match::Reply]]);
}

#[test]
fn a_repeat_does_not_make_up_for_a_loss() {
    let mut chat = Chat::saying(&["tea", "green tea", "st"]);
    chat.poll(1, 0)
        .send(1, "first, green tea")
        .send(1, "first, green tea");
    assert_eq!(chat.matches(), [vec![], vec![Match::Quote; 2], vec![]]);
}

#[test]
fn a_bare_answer_goes_to_what_that_start_was_given() {
    let mut chat = Chat::saying(&["lost", "kept"]);
    chat.poll(1, 0).poll(2, -1).send(2, "ok");
    assert_eq!(chat.matches(), [vec![], vec![Match::Order]]);
}

#[test]
fn a_greeting_answers_nothing_that_the_bot_has_not_seen() {
    assert_eq!(Chat::saying(&["tea"]).send(1, "hello").matches(), [[]]);
}

#[test]
fn a_bare_answer_that_could_be_a_repeat_is_a_guess() {
    let mut chat = Chat::saying(&["tea", "cake"]);
    chat.poll(1, 0).send(1, "ok").poll(2, 0).send(2, "ok");
    assert_eq!(chat.matches(), [[Match::Order], [Match::Guess]]);
}

#[test]
fn a_surplus_answer_goes_to_what_was_given_again() {
    let mut chat = Chat::saying(&["tea", "cake"]);
    chat.poll(1, 0).send(1, "ok");
    chat.poll(2, 0).send(2, "ok").send(2, "ok");
    assert_eq!(chat.matches()[0], [Match::Order; 2]);
}
