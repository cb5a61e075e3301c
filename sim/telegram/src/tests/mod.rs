//! Stories of a bot talking to the model.

mod faults;
mod files;
mod http;
mod messages;
mod polling;
mod topics;

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::*;

const GENERAL: Place = Place {
    chat: CHAT,
    topic: None,
};

struct Bot {
    model: Model,
    now: Duration,
    responses: BTreeMap<CallId, Response>,
}

impl Bot {
    fn new() -> Self {
        Self::with(Setup::default())
    }

    fn with(setup: Setup) -> Self {
        Self {
            model: Model::new(setup, 1),
            now: Duration::ZERO,
            responses: BTreeMap::new(),
        }
    }

    fn wait(&mut self, time: &str) {
        self.now += humantime::parse_duration(time).unwrap();
        self.model.advance(self.now);
    }

    fn start_at(&mut self, path: &str, params: Value) -> CallId {
        let params = Params::from_json(&params.to_string()).unwrap();
        self.model.handle_request(Caller::Client(0), path, params)
    }

    fn start(&mut self, method: &str, params: Value) -> CallId {
        self.start_at(&format!("/bot{TOKEN}/{method}"), params)
    }

    fn response(&mut self, call: CallId) -> Option<Response> {
        self.responses
            .extend(std::iter::from_fn(|| self.model.poll_response()));
        self.responses.remove(&call)
    }

    /// The envelope, if the call has been answered.
    fn answer(&mut self, call: CallId) -> Option<Value> {
        self.response(call)
            .map(|response| serde_json::from_str(&response.body).unwrap())
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let call = self.start(method, params);
        self.answer(call).expect("an immediate answer")
    }

    #[track_caller]
    fn ok(&mut self, method: &str, params: Value) -> Value {
        let mut answer = self.call(method, params);
        assert_eq!(answer["ok"], true, "{answer}");
        answer["result"].take()
    }

    /// The description, without the prefix of a 400.
    #[track_caller]
    fn refusal(&mut self, method: &str, params: Value) -> String {
        let answer = self.call(method, params);
        let description = answer["description"]
            .as_str()
            .unwrap_or_else(|| panic!("{answer}"));
        description.trim_start_matches("Bad Request: ").to_owned()
    }

    /// Polls without waiting, late enough not to be throttled.
    fn poll(&mut self, offset: i64) -> Vec<Value> {
        self.wait("3s");
        serde_json::from_value(self.ok("getUpdates", json!({"offset": offset}))).unwrap()
    }

    fn texts(&mut self, offset: i64) -> Vec<String> {
        let text = |update: &Value| {
            update["message"]["text"]
                .as_str()
                .unwrap_or_default()
                .to_owned()
        };
        self.poll(offset).iter().map(text).collect()
    }

    /// A user writes in General. Returns the update's id.
    fn hears(&mut self, text: &str) -> i64 {
        let id = self.model.queue.tail.0;
        self.model.say(USER, GENERAL, text, None).unwrap();
        id
    }

    fn shown(&self) -> Vec<&str> {
        self.model
            .messages(GENERAL)
            .map(|message| &*message.text)
            .collect()
    }

    fn events(&mut self) -> Vec<Event> {
        std::iter::from_fn(|| self.model.poll_event()).collect()
    }

    /// Sends a question with one button, and has a user press it.
    fn is_pressed(&mut self) -> Keyboard {
        let keyboard = json!({"inline_keyboard": [[{"text": "Yes", "callback_data": "y"}]]});
        self.ok(
            "sendMessage",
            json!({"chat_id": CHAT, "text": "Go?", "reply_markup": keyboard}),
        );
        let keyboard = self.model.keyboards(CHAT).next_back().unwrap();
        self.model
            .press(USER, &keyboard.message, &keyboard.buttons[0])
            .unwrap();
        keyboard
    }
}

fn text(text: &str) -> Value {
    json!({"chat_id": CHAT, "text": text})
}

#[test]
fn tokens_paths_and_methods_are_checked() {
    let mut bot = Bot::new();
    for (path, status, description) in [
        ("/nothing", 404, "Not Found"),
        (
            &format!("/bot{TOKEN}/fly"),
            404,
            "Not Found: method not found",
        ),
        ("/bot1:wrong/getMe", 401, "Unauthorized"),
        (
            "/botnonsense/getMe",
            401,
            "Unauthorized: invalid token specified",
        ),
    ] {
        let call = bot.start_at(path, json!({}));
        let expected = json!({"ok": false, "error_code": status, "description": description});
        assert_eq!(bot.answer(call), Some(expected));
    }
    assert_eq!(bot.ok("GETME", json!({}))["id"], BOT.0);
}

#[test]
fn another_bot_has_its_own_identity_and_hears_nothing() {
    let mut bot = Bot::new();
    bot.hears("for the first bot");
    let me = bot.start_at(&format!("/bot{OTHER_TOKEN}/getMe"), json!({}));
    let poll = bot.start_at(
        &format!("/bot{OTHER_TOKEN}/getUpdates"),
        json!({"timeout": 1}),
    );
    bot.wait("1s");
    assert_eq!(bot.answer(me).unwrap()["result"]["id"], OTHER_BOT.0);
    assert_eq!(bot.answer(poll).unwrap()["result"], json!([]));
    assert_eq!(bot.texts(0), ["for the first bot"]);
}
