//! Sending, formatting, editing, pinning and pressing.

use proptest::prelude::*;

use super::*;

#[test]
fn text_is_limited_in_scalar_values() {
    let mut bot = Bot::new();
    bot.ok("sendMessage", text(&"🎳".repeat(4096)));
    assert_eq!(
        bot.refusal("sendMessage", text(&"x".repeat(4097))),
        "message is too long"
    );
    assert_eq!(
        bot.refusal("sendMessage", text(&"x".repeat(32_769))),
        "text is too long"
    );
    assert_eq!(
        bot.refusal("sendMessage", text("")),
        "message text is empty"
    );
    assert_eq!(
        bot.refusal("sendMessage", text(" \n")),
        "text must be non-empty"
    );
    assert_eq!(
        bot.refusal("sendMessage", json!({"text": "x"})),
        "chat_id is empty"
    );
    assert_eq!(
        bot.refusal("sendMessage", json!({"chat_id": 1, "text": "x"})),
        "chat not found"
    );
    assert_eq!(bot.shown().len(), 1);
}

#[test]
fn null_is_a_word_and_the_bots_own_messages_are_not_echoed() {
    let mut bot = Bot::new();
    let sent = bot.ok(
        "sendMessage",
        json!({"chat_id": CHAT.to_string(), "text": null}),
    );
    assert_eq!(sent["text"], "null");
    assert!(bot.poll(0).is_empty());
}

fn marked(mode: &str, text: &str) -> Value {
    json!({"chat_id": CHAT, "text": text, "parse_mode": mode})
}

#[test]
fn markup_becomes_entities_counted_in_utf16() {
    let mut bot = Bot::new();
    for (mode, raw) in [
        ("html", "🎳 <b>a&lt;b</b>"),
        ("Markdown", "🎳 *a<b*"),
        ("MarkdownV2", "🎳 *a\\<b*"),
    ] {
        let sent = bot.ok("sendMessage", marked(mode, raw));
        assert_eq!(sent["text"], "🎳 a<b");
        assert_eq!(
            sent["entities"],
            json!([{"type": "bold", "offset": 3, "length": 3}])
        );
    }
    let link = bot.ok(
        "sendMessage",
        marked("MarkdownV2", "[here](https://example.invalid/)"),
    );
    assert_eq!(link["entities"][0]["url"], "https://example.invalid/");
}

#[test]
fn unescaped_markup_is_refused() {
    let mut bot = Bot::new();
    for (mode, raw, detail) in [
        (
            "HTML",
            "<x>",
            "Unsupported start tag \"x\" at byte offset 0",
        ),
        ("HTML", "<b>open", "Can't find end tag"),
        (
            "Markdown",
            "snake_case",
            "Can't find end of the entity starting at byte offset 5",
        ),
        ("MarkdownV2", "Done.", "Character '.' is reserved"),
    ] {
        let refusal = bot.refusal("sendMessage", marked(mode, raw));
        assert!(
            refusal.starts_with(&format!("can't parse entities: {detail}")),
            "{refusal}"
        );
    }
    assert_eq!(
        bot.refusal("sendMessage", marked("RTF", "x")),
        "unsupported parse_mode"
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn entities_lie_within_their_text(raw in "([*_`~\\[\\]()\\\\<>&;é🎳 a]|<b>|</b>|&lt;){1,12}") {
        for mode in ["HTML", "Markdown", "MarkdownV2"] {
            let sent = Bot::new().call("sendMessage", marked(mode, &raw))["result"].take();
            let units = sent["text"].as_str().unwrap_or_default().encode_utf16().count() as u64;
            for entity in sent["entities"].as_array().into_iter().flatten() {
                let end = entity["offset"].as_u64().unwrap() + entity["length"].as_u64().unwrap();
                prop_assert!(end <= units);
            }
        }
    }
}

#[test]
fn a_reply_needs_its_target_unless_it_says_otherwise() {
    let mut bot = Bot::new();
    let reply = |to: Value| json!({"chat_id": CHAT, "text": "re", "reply_parameters": to});
    assert_eq!(
        bot.refusal("sendMessage", reply(json!({"message_id": 99}))),
        "message to be replied not found"
    );
    let root = bot.ok(
        "sendMessage",
        reply(json!({"message_id": 99, "allow_sending_without_reply": true})),
    );

    let threaded = bot.ok(
        "sendMessage",
        reply(json!({"message_id": root["message_id"]})),
    );
    assert_eq!(threaded["message_thread_id"], root["message_id"]);
    assert_eq!(threaded.get("is_topic_message"), None);
}

#[test]
fn keyboards_are_validated() {
    let mut bot = Bot::new();
    let with = |markup: Value| json!({"chat_id": CHAT, "text": "?", "reply_markup": markup});
    let button =
        |data: &str| with(json!({"inline_keyboard": [[{"text": "b", "callback_data": data}]]}));
    bot.ok("sendMessage", button(&"é".repeat(32)));
    assert_eq!(
        bot.refusal("sendMessage", button(&"é".repeat(33))),
        "BUTTON_DATA_INVALID"
    );
    assert!(
        bot.refusal("sendMessage", button(""))
            .contains("Text buttons are unallowed")
    );
    assert!(
        bot.refusal("sendMessage", with(json!("{")))
            .starts_with("can't parse reply keyboard")
    );
}

#[test]
fn editing_without_markup_removes_the_keyboard_once() {
    let mut bot = Bot::new();
    let message = json!({"chat_id": CHAT, "message_id": bot.is_pressed().message.id});
    assert_eq!(
        bot.ok("editMessageReplyMarkup", message.clone())
            .get("reply_markup"),
        None
    );
    assert!(
        bot.refusal("editMessageReplyMarkup", message)
            .starts_with("message is not modified")
    );
    assert!(bot.model.keyboards(CHAT).all(|keyboard| keyboard.removed));
}

#[test]
fn prompts_and_other_peoples_messages_cannot_be_edited() {
    let mut bot = Bot::new();
    bot.ok(
        "sendMessage",
        json!({"chat_id": CHAT, "text": "?", "reply_markup": {"force_reply": true}}),
    );
    bot.hears("mine");
    bot.model.send_photos(USER, GENERAL, 1, None).unwrap();
    let edit = |id| json!({"chat_id": CHAT, "message_id": id, "text": "new"});
    assert_eq!(
        bot.refusal("editMessageText", edit(2)),
        "message can't be edited"
    );
    assert_eq!(
        bot.refusal("editMessageText", edit(3)),
        "message can't be edited"
    );
    assert_eq!(
        bot.refusal("editMessageText", edit(4)),
        "there is no text in the message to edit"
    );
    assert_eq!(
        bot.refusal("editMessageText", edit(5)),
        "message to edit not found"
    );
}

#[test]
fn a_press_is_answered_once_and_in_time() {
    let mut bot = Bot::new();
    bot.is_pressed();
    bot.is_pressed();
    let answer = |update: &Value| json!({"callback_query_id": update["callback_query"]["id"]});
    let presses = bot.poll(0);
    bot.ok("answerCallbackQuery", answer(&presses[0]));
    assert!(
        bot.refusal("answerCallbackQuery", answer(&presses[0]))
            .starts_with("query is too old")
    );
    bot.wait("12s");
    assert!(
        bot.refusal("answerCallbackQuery", answer(&presses[1]))
            .starts_with("query is too old")
    );
}

#[test]
fn a_press_under_a_deleted_message_has_no_date() {
    let mut bot = Bot::new();
    let Keyboard {
        message, buttons, ..
    } = bot.is_pressed();
    bot.model.delete(USER, CHAT, message.id).unwrap();
    bot.model.press(USER, &message, &buttons[0]).unwrap();
    assert_eq!(bot.poll(0)[1]["callback_query"]["message"]["date"], 0);
}

#[test]
fn pinning_is_repeatable_and_echoed() {
    let mut bot = Bot::new();
    let id = bot.ok("sendMessage", text("header"))["message_id"].take();
    for _ in 0..2 {
        bot.ok("pinChatMessage", json!({"chat_id": CHAT, "message_id": id}));
    }
    let [echo] = &bot.poll(0)[..] else {
        panic!("one echo")
    };
    assert_eq!(echo["message"]["pinned_message"]["message_id"], id);
    bot.ok("unpinChatMessage", json!({"chat_id": CHAT}));
    assert_eq!(
        bot.refusal("unpinChatMessage", json!({"chat_id": CHAT})),
        "message to unpin not found"
    );
}

#[test]
fn the_older_way_to_reply_still_works() {
    let mut bot = Bot::new();
    let reply = |to: &Value| json!({"chat_id": CHAT, "text": "re", "reply_to_message_id": to});
    let first = bot.ok("sendMessage", reply(&json!(0)))["message_id"].take();
    let second = bot.ok("sendMessage", reply(&first));
    assert_eq!(second["reply_to_message"]["message_id"], first);
    assert_eq!(
        bot.refusal("sendMessage", reply(&json!(99))),
        "message to be replied not found"
    );
}

#[test]
fn a_link_button_is_shown_and_can_be_edited_but_not_pressed() {
    let mut bot = Bot::new();
    let link = |url: &str| json!({"inline_keyboard": [[{"text": "Help", "url": url}]]});
    let (old, new) = (link("https://a.invalid/"), link("https://b.invalid/"));
    let sent = bot.ok(
        "sendMessage",
        json!({"chat_id": CHAT, "text": "hi", "reply_markup": old}),
    );
    assert_eq!(sent["reply_markup"], old);
    let edit = json!({"chat_id": CHAT, "message_id": sent["message_id"], "reply_markup": new});
    assert_eq!(bot.ok("editMessageReplyMarkup", edit)["reply_markup"], new);
    assert_eq!(bot.model.keyboards(CHAT).count(), 0);
}

#[test]
fn each_scope_has_its_own_command_menu() {
    let mut bot = Bot::new();
    let commands = json!([{"command": "start", "description": "Starts"}]);
    bot.ok("setMyCommands", json!({ "commands": commands }));
    let groups = json!({"scope": {"type": "all_group_chats"}});
    assert_eq!(bot.ok("getMyCommands", groups), json!([]));
    assert_eq!(bot.ok("getMyCommands", json!({})), commands);
    bot.ok("deleteMyCommands", json!({}));
    assert_eq!(bot.ok("getMyCommands", json!({})), json!([]));
}
