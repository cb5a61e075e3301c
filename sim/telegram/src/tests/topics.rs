//! Creating, changing and deleting topics.

use super::*;

fn create(bot: &mut Bot, chat: ChatId, name: &str) -> TopicId {
    let topic = bot.ok("createForumTopic", json!({"chat_id": chat, "name": name}));
    TopicId(topic["message_thread_id"].as_i64().unwrap())
}

/// Fits every method that takes a topic.
fn on(chat: ChatId, topic: TopicId) -> Value {
    json!({"chat_id": chat, "message_thread_id": topic, "text": "hello", "action": "typing"})
}

#[test]
fn a_topic_is_named_after_its_creation_message_which_its_messages_reply_to() {
    let mut bot = Bot::new();
    let topic = create(&mut bot, CHAT, "work");
    bot.model
        .say(
            USER,
            Place {
                chat: CHAT,
                topic: Some(topic),
            },
            "hello",
            None,
        )
        .unwrap();

    let [created, said] = &bot.poll(0)[..] else {
        panic!("two updates")
    };
    assert_eq!(created["message"]["message_id"], topic.0);
    assert_eq!(created["message"]["from"]["id"], BOT.0);
    assert_eq!(said["message"]["message_thread_id"], topic.0);
    assert_eq!(said["message"]["is_topic_message"], true);
    assert_eq!(
        said["message"]["reply_to_message"]["forum_topic_created"]["name"],
        "work"
    );
}

#[test]
fn names_are_tidied_and_may_repeat() {
    let mut bot = Bot::new();
    for name in ["  a \n b ", "a b", &"x".repeat(200)] {
        create(&mut bot, CHAT, name);
    }
    let names: Vec<&str> = bot.model.topics(CHAT).map(|(_, name)| name).collect();
    assert_eq!(names, ["a b", "a b", &"x".repeat(128)]);
    assert_eq!(
        bot.refusal("createForumTopic", json!({"chat_id": CHAT, "name": " "})),
        "name must be non-empty"
    );
    assert_eq!(
        bot.refusal("createForumTopic", json!({"chat_id": GROUP, "name": "x"})),
        "the chat is not a forum"
    );
}

#[test]
fn general_takes_no_id_and_a_plain_group_ignores_one() {
    let mut bot = Bot::new();
    assert_eq!(
        bot.refusal("sendMessage", on(CHAT, TopicId(1))),
        "message thread not found"
    );
    bot.ok("sendChatAction", on(CHAT, TopicId(1)));
    assert_eq!(
        bot.ok("sendMessage", on(GROUP, TopicId(7)))
            .get("message_thread_id"),
        None
    );
}

#[test]
fn changes_that_change_nothing_say_so() {
    let mut bot = Bot::new();
    let topic = create(&mut bot, CHAT, "work");
    let rename = json!({"chat_id": CHAT, "message_thread_id": topic, "name": "work "});
    assert_eq!(bot.refusal("editForumTopic", rename), "TOPIC_NOT_MODIFIED");
    bot.ok("closeForumTopic", on(CHAT, topic));
    assert_eq!(
        bot.refusal("closeForumTopic", on(CHAT, topic)),
        "TOPIC_NOT_MODIFIED"
    );
    bot.ok("reopenForumTopic", on(CHAT, topic));
}

#[test]
fn a_demoted_bot_keeps_its_say_only_over_the_topics_that_it_made() {
    let mut bot = Bot::new();
    let own = create(&mut bot, CHAT, "own");
    let theirs = bot.model.create_topic(USER, CHAT, "theirs").unwrap();
    bot.ok("closeForumTopic", on(CHAT, theirs));
    bot.ok("sendMessage", on(CHAT, theirs));

    bot.model.set_condition(Condition::Demoted, true);
    assert_eq!(bot.refusal("sendMessage", on(CHAT, theirs)), "TOPIC_CLOSED");
    assert!(
        bot.refusal("reopenForumTopic", on(CHAT, theirs))
            .contains("rights")
    );
    let rename = json!({"chat_id": CHAT, "message_thread_id": own, "name": "new"});
    bot.ok("editForumTopic", rename);
    bot.ok("closeForumTopic", on(CHAT, own));
    bot.ok("sendMessage", on(CHAT, own));
    assert!(
        bot.refusal("deleteForumTopic", on(CHAT, own))
            .contains("rights")
    );
}

#[test]
fn with_topics_switched_off_the_thread_id_is_dropped() {
    let mut bot = Bot::new();
    let topic = create(&mut bot, CHAT, "work");
    bot.model.set_condition(Condition::TopicsOff, true);
    assert_eq!(
        bot.ok("sendMessage", on(CHAT, topic))
            .get("message_thread_id"),
        None
    );
}

#[test]
fn text_is_cleaned_and_what_would_not_show_is_refused() {
    let mut bot = Bot::new();
    let sent = bot.ok("sendMessage", text(" a\tb\r\n\u{202e}c\n"));
    assert_eq!(sent["text"], "a b\nc");
    assert_eq!(
        bot.refusal("sendMessage", text("\u{200b}\u{1b}")),
        "text must be non-empty"
    );
}

#[test]
fn a_group_takes_twenty_posts_in_any_minute_and_a_private_chat_any_number() {
    let mut bot = Bot::new();
    create(&mut bot, CHAT, "counts too");
    bot.wait("10s");
    for _ in 0..19 {
        bot.ok("sendMessage", text("more"));
    }
    assert_eq!(
        bot.call("sendMessage", text("more"))["parameters"]["retry_after"],
        50
    );
    for _ in 0..25 {
        bot.ok(
            "sendMessage",
            json!({"chat_id": PRIVATE_CHAT, "text": "more"}),
        );
    }
    bot.wait("50s");
    bot.ok("sendMessage", text("more"));
    assert_eq!(
        bot.call("sendMessage", text("more"))["parameters"]["retry_after"],
        10
    );
}

#[test]
fn a_deleted_topic_goes_unannounced_and_shows_only_in_some_refusals() {
    let mut bot = Bot::new();
    let topic = create(&mut bot, CHAT, "work");
    bot.model
        .change_topic(USER, CHAT, topic, TopicChange::Delete)
        .unwrap();
    assert_eq!(bot.poll(0).len(), 1);

    bot.ok("sendChatAction", on(CHAT, topic));
    bot.ok("editForumTopic", on(CHAT, topic));
    assert_eq!(
        bot.refusal("closeForumTopic", on(CHAT, topic)),
        "TOPIC_ID_INVALID"
    );
    assert_eq!(bot.refusal("sendMessage", on(CHAT, topic)), "TOPIC_DELETED");
    bot.wait("60s");
    assert_eq!(
        bot.refusal("sendMessage", on(CHAT, topic)),
        "message thread not found"
    );
}

#[test]
fn a_send_to_a_deleted_private_topic_can_land_in_the_main_chat() {
    let mut bot = Bot::with(Setup {
        misplaces_orphans: true,
        ..Setup::default()
    });
    let topic = create(&mut bot, PRIVATE_CHAT, "work");
    bot.ok("deleteForumTopic", on(PRIVATE_CHAT, topic));
    assert_eq!(
        bot.ok("sendMessage", on(PRIVATE_CHAT, topic))
            .get("message_thread_id"),
        None
    );
}
