//! Offsets, parked polls, conflicts, expiry and webhooks.

use super::*;

#[test]
fn reading_consumes_nothing_and_an_offset_deletes() {
    let mut bot = Bot::new();
    let first = bot.hears("one");
    bot.hears("two");
    assert_eq!(bot.texts(0), ["one", "two"]);
    assert_eq!(bot.texts(0), ["one", "two"]);
    bot.events();
    assert_eq!(bot.texts(first + 1), ["two"]);
    assert!(bot.events().iter().any(|event| matches!(event,
        Event::UpdatesDeleted { updates, why: Deletion::Offset { caller: Caller::Client(0), .. } }
            if *updates == [Serial(1)])));
    assert_eq!(bot.texts(0), ["two"]);
}

#[test]
fn an_offset_far_past_the_tail_is_ignored_and_a_negative_one_keeps_the_newest() {
    let mut bot = Bot::new();
    bot.hears("one");
    let tail = bot.hears("two") + 1;
    assert_eq!(bot.texts(tail + 11), ["one", "two"]);
    assert_eq!(bot.texts(-1), ["two"]);
    assert!(bot.texts(tail + 10).is_empty());
}

#[test]
fn a_parked_offset_just_past_the_tail_swallows_arrivals() {
    let mut bot = Bot::new();
    let tail = bot.hears("seen") + 1;
    let poll = bot.start("getUpdates", json!({"offset": tail + 1, "timeout": 30}));
    bot.hears("swallowed");
    bot.wait("2ms");
    assert_eq!(bot.answer(poll).unwrap()["result"], json!([]));
    assert!(bot.texts(0).is_empty());
}

#[test]
fn a_poll_parks_until_an_arrival_or_its_clamped_timeout() {
    let mut bot = Bot::new();
    let poll = bot.start("getUpdates", json!({"timeout": "500"}));
    bot.wait("49s");
    assert_eq!(bot.answer(poll), None);
    bot.wait("1s");
    assert_eq!(bot.answer(poll).unwrap()["result"], json!([]));

    let poll = bot.start("getUpdates", json!({"timeout": 30}));
    bot.hears("hello");
    bot.wait("2ms");
    assert_eq!(
        bot.answer(poll).unwrap()["result"][0]["message"]["text"],
        "hello"
    );
    assert_eq!(bot.model.next_deadline(), None);
}

#[test]
fn repeating_an_offset_hastily_shortens_the_batch_and_lengthens_the_wait() {
    let mut bot = Bot::new();
    bot.hears("one");
    let tail = bot.hears("two") + 1;
    assert_eq!(bot.poll(0).len(), 2);
    assert_eq!(bot.ok("getUpdates", json!({})).as_array().unwrap().len(), 1);

    bot.poll(tail);
    let again = bot.start("getUpdates", json!({"offset": tail}));
    assert_eq!(bot.answer(again), None);
    bot.wait("3s");
    assert!(bot.answer(again).is_some());
}

#[test]
fn only_parking_displaces_a_poll_and_a_second_conflict_is_held_back() {
    let mut bot = Bot::new();
    let first = bot.start("getUpdates", json!({"timeout": 30}));
    assert!(bot.poll(0).is_empty());
    assert_eq!(bot.answer(first), None);

    let second = bot.start("getUpdates", json!({"timeout": 30}));
    assert_eq!(bot.answer(first).unwrap()["error_code"], 409);
    bot.start("getUpdates", json!({"timeout": 30}));
    assert_eq!(bot.answer(second), None);
    bot.wait("3s");
    assert_eq!(bot.answer(second).unwrap()["error_code"], 409);
}

#[test]
fn presses_expire_long_before_messages() {
    let mut bot = Bot::new();
    bot.is_pressed();
    bot.hears("patient");
    bot.wait("146s");
    assert_eq!(bot.poll(0).len(), 2);
    assert_eq!(bot.texts(0), ["patient"]);
    bot.wait("24h");
    assert!(bot.poll(0).is_empty());
}

#[test]
fn ids_start_afresh_after_an_idle_week() {
    let mut bot = Bot::new();
    let last = bot.hears("before");
    bot.wait("7days");
    bot.hears("after");
    assert_ne!(bot.poll(0)[0]["update_id"], last + 1);
}

#[test]
fn allowed_updates_persists_and_filters_on_arrival() {
    let mut bot = Bot::new();
    bot.hears("queued before");
    bot.ok("getUpdates", json!({"allowed_updates": ["callback_query"]}));
    bot.ok("getUpdates", json!({"allowed_updates": "malformed"}));
    bot.hears("lost");
    bot.ok("getUpdates", json!({"allowed_updates": ["unheard_of"]}));
    bot.hears("let through");
    assert_eq!(bot.texts(0), ["queued before", "let through"]);
}

#[test]
fn a_webhook_ends_polling_until_it_is_deleted() {
    let mut bot = Bot::new();
    let poll = bot.start("getUpdates", json!({"timeout": 30}));
    bot.ok("setWebhook", json!({"url": "https://example.invalid/"}));
    assert_eq!(
        bot.answer(poll).unwrap()["description"],
        "Conflict: terminated by setWebhook request"
    );
    bot.hears("pending");
    bot.wait("3s");
    assert!(
        bot.refusal("getUpdates", json!({}))
            .contains("webhook is active")
    );
    assert_eq!(
        bot.ok("getWebhookInfo", json!({}))["pending_update_count"],
        1
    );

    assert_eq!(
        bot.call("deleteWebhook", json!({}))["description"],
        "Webhook was deleted"
    );
    assert_eq!(bot.texts(0), ["pending"]);
    let again = bot.call("deleteWebhook", json!({"drop_pending_updates": "yes"}));
    assert_eq!(again["description"], "Webhook is already deleted");
    assert!(bot.poll(0).is_empty());
}

#[test]
fn edits_albums_and_migrations_arrive_as_updates() {
    let mut bot = Bot::new();
    bot.hears("draft");
    let message = bot.model.messages(GENERAL).next_back().unwrap().id;
    bot.model.edit(CHAT, message, "final").unwrap();
    bot.model.delete(USER, CHAT, message).unwrap();
    bot.model.send_photos(USER, GENERAL, 2, None).unwrap();
    let successor = bot.model.migrate(USER, GROUP).unwrap();

    let [_, edit, first, second, old, new] = &bot.poll(0)[..] else {
        panic!("six updates")
    };
    assert_eq!(edit["edited_message"]["message_id"], message.0);
    assert!(edit["edited_message"]["edit_date"].is_u64());
    assert!(first["message"]["media_group_id"].is_string());
    assert_eq!(
        first["message"]["media_group_id"],
        second["message"]["media_group_id"]
    );
    assert_eq!(old["message"]["migrate_to_chat_id"], successor.0);
    assert_eq!(new["message"]["migrate_from_chat_id"], GROUP.0);
    let refusal = bot.call("sendMessage", json!({"chat_id": GROUP, "text": "hello?"}));
    assert_eq!(refusal["parameters"]["migrate_to_chat_id"], successor.0);
}

#[test]
fn privacy_mode_shows_a_demoted_bot_only_what_is_meant_for_it() {
    let mut bot = Bot::with(Setup {
        privacy_mode: true,
        ..Setup::default()
    });
    bot.model.set_condition(Condition::Demoted, true);
    let next = bot.hears("chatter");
    bot.hears("/continue");
    assert_eq!(bot.texts(next), ["/continue"]);
}
