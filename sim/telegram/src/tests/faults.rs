//! What each fault does, and what the caller is told.

use super::*;

fn on_sends(fault: ApiFault) -> Injection {
    let retry_after = Duration::from_secs(10);
    Injection {
        method: Some(Method::SendMessage),
        fault,
        skip: 0,
        count: 1,
        retry_after,
    }
}

#[test]
fn each_fault_has_its_effect_and_its_answer() {
    for (fault, posts, status) in [
        (ApiFault::Rejected, false, Some(400..401)),
        (ApiFault::Hang, false, None),
        (ApiFault::LostResponse, true, None),
        (ApiFault::Truncated, true, Some(200..201)),
        (ApiFault::ServerError, false, Some(500..503)),
        (ApiFault::ServerErrorAfterEffect, true, Some(500..503)),
        (ApiFault::Flood, false, Some(429..430)),
        (ApiFault::FloodAfterEffect, true, Some(429..430)),
    ] {
        let mut bot = Bot::new();
        bot.model.inject(on_sends(fault));
        let call = bot.start("sendMessage", text("hello"));
        bot.wait("1h");
        assert_eq!(bot.shown().len(), usize::from(posts), "{fault}");
        match (bot.response(call), status) {
            (Some(response), Some(status)) => assert!(status.contains(&response.status), "{fault}"),
            (response, status) => assert_eq!((response, status), (None, None), "{fault}"),
        }
        assert!(
            matches!(bot.events().pop(), Some(Event::CallAnswered { call, applied, .. })
            if applied == posts && call.fault == Some(fault))
        );
    }
}

#[test]
fn a_late_effect_lands_behind_its_successor_even_after_healing() {
    let mut bot = Bot::new();
    bot.model.inject(on_sends(ApiFault::LateEffect));
    bot.start("sendMessage", text("first"));
    bot.wait("15s");
    bot.ok("sendMessage", text("second"));
    bot.model.heal();
    bot.wait("10s");
    assert_eq!(bot.shown(), ["second", "first"]);
}

#[test]
fn a_lost_poll_still_confirms() {
    let mut bot = Bot::new();
    let first = bot.hears("confirmed");
    bot.hears("kept");
    bot.model.inject(Injection {
        method: Some(Method::GetUpdates),
        ..on_sends(ApiFault::LostResponse)
    });
    let poll = bot.start("getUpdates", json!({"offset": first + 1}));
    assert_eq!(bot.answer(poll), None);
    assert_eq!(bot.texts(0), ["kept"]);
}

#[test]
fn an_injection_skips_and_counts_only_its_method() {
    let mut bot = Bot::new();
    bot.model.inject(Injection {
        skip: 1,
        count: 2,
        ..on_sends(ApiFault::Rejected)
    });
    for word in ["a", "b", "c", "d"] {
        bot.ok("getMe", json!({}));
        bot.call("sendMessage", text(word));
    }
    assert_eq!(bot.shown(), ["a", "d"]);
}

#[test]
fn a_refused_connection_is_for_the_network_to_ask_about() {
    let mut bot = Bot::new();
    bot.model.inject(on_sends(ApiFault::Refused));
    assert!(!bot.model.refuses_connection(Method::GetUpdates));
    assert!(bot.model.refuses_connection(Method::SendMessage));
    assert!(!bot.model.refuses_connection(Method::SendMessage));
}

#[test]
fn a_flood_refuses_the_whole_chat_until_its_wait_is_over() {
    let mut bot = Bot::new();
    bot.model.inject(on_sends(ApiFault::Flood));
    assert_eq!(
        bot.call("sendMessage", text("x"))["parameters"]["retry_after"],
        10
    );
    bot.wait("3500ms");
    let topic = bot.call("createForumTopic", json!({"chat_id": CHAT, "name": "x"}));
    assert_eq!(topic["parameters"]["retry_after"], 7);
    bot.ok(
        "sendMessage",
        json!({"chat_id": GROUP, "text": "elsewhere"}),
    );
    bot.wait("6500ms");
    bot.ok("sendMessage", text("at last"));
}

#[test]
fn duplicates_outlast_a_poll_that_nobody_reads() {
    let mut bot = Bot::new();
    bot.hears("one");
    let tail = bot.hears("two") + 1;
    bot.start("getUpdates", json!({"offset": tail, "timeout": 30}));
    assert_eq!(bot.model.duplicate_updates(1), 1);
    assert_eq!(bot.texts(0), ["two"]);
    assert!(bot.texts(tail).is_empty());
}

#[test]
fn updates_can_be_dropped_and_batches_cut_short() {
    let mut bot = Bot::new();
    bot.model.drop_updates(1);
    bot.model.shorten_batches(1);
    for word in ["lost", "one", "two"] {
        bot.hears(word);
    }
    assert_eq!(bot.texts(0), ["one"]);
    assert_eq!(bot.texts(0), ["one", "two"]);
}

#[test]
fn an_inherited_filter_hides_presses_from_a_bot_that_names_none() {
    let mut bot = Bot::new();
    bot.model.inherit_allowed_updates(&["message"]);
    bot.is_pressed();
    assert!(bot.poll(0).is_empty());
}

#[test]
fn ids_restart_only_once_the_queue_is_empty() {
    let mut bot = Bot::new();
    let first = bot.hears("waiting");
    bot.model.restart_ids(Restart::Lower);
    assert_eq!(bot.hears("still consecutive"), first + 1);
    bot.poll(first + 2);
    assert!(bot.hears("much lower") < first - 10);
    assert_eq!(bot.texts(first + 2), ["much lower"]);
}

#[test]
fn ids_just_below_spare_the_confirming_poll_but_not_a_reused_offset() {
    let mut bot = Bot::new();
    let offset = bot.hears("old") + 1;
    bot.start("getUpdates", json!({"offset": offset, "timeout": 30}));
    bot.model.restart_ids(Restart::JustBelow);
    assert_eq!(bot.model.queue.tail.0, offset);
    bot.wait("30s");
    assert!(bot.hears("new") < offset);
    assert_eq!(bot.texts(0), ["new"]);
    assert!(bot.texts(offset).is_empty());
}

#[test]
fn a_rival_displaces_polls_and_takes_updates_only_if_it_confirms() {
    for (confirms, left) in [(false, 1), (true, 0)] {
        let mut bot = Bot::new();
        let poll = bot.start("getUpdates", json!({"timeout": 30}));
        bot.model.start_rival(confirms);
        assert_eq!(bot.answer(poll).unwrap()["error_code"], 409);
        bot.hears("contested");
        bot.wait("5s");
        bot.model.heal();
        bot.wait("1m");
        assert_eq!(bot.poll(0).len(), left);
        assert_eq!(bot.model.next_deadline(), None);
    }
}

#[test]
fn lost_rights_refuse_what_they_should_until_healed() {
    let topic = json!({"chat_id": CHAT, "name": "x", "text": "x"});
    for (condition, method, refusal) in [
        (Condition::TokenRevoked, "getMe", "Unauthorized"),
        (
            Condition::Demoted,
            "createForumTopic",
            "not enough rights to create a topic",
        ),
        (
            Condition::Muted,
            "sendMessage",
            "not enough rights to send text messages to the chat",
        ),
        (
            Condition::Kicked,
            "sendMessage",
            "Forbidden: bot was kicked from the supergroup chat",
        ),
    ] {
        let mut bot = Bot::new();
        bot.model.set_condition(condition, true);
        assert_eq!(bot.refusal(method, topic.clone()), refusal);
        bot.model.heal();
        bot.ok(method, topic.clone());
    }
}
