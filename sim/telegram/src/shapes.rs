//! Objects as the Bot API writes them: absent fields are omitted, never null.

use serde_json::{Value, json};

use super::chat::{Body, Chat, ChatKind, Message};
use super::{ANONYMOUS, BOT, MessageId, OTHER_BOT, UserId};

pub(super) fn user(id: UserId) -> Value {
    if id == BOT || id == OTHER_BOT {
        json!({"id": id, "is_bot": true, "first_name": "Bot", "username": super::username(id)})
    } else if id == ANONYMOUS {
        json!({"id": id, "is_bot": true, "first_name": "Group", "username": "GroupAnonymousBot"})
    } else {
        json!({"id": id, "is_bot": false, "first_name": "User"})
    }
}

pub(super) fn me(id: UserId, privacy_mode: bool) -> Value {
    let mut me = user(id);
    for (ability, has) in [
        ("can_join_groups", true),
        ("can_read_all_group_messages", !privacy_mode),
        ("supports_inline_queries", false),
        ("has_main_web_app", false),
        ("can_connect_to_business", false),
        ("supports_guest_queries", false),
        ("has_topics_enabled", true),
        ("allows_users_to_create_topics", true),
        ("can_manage_bots", false),
    ] {
        me[ability] = has.into();
    }
    me
}

/// The bot as a member. Strict clients refuse a whole batch of updates if one right is missing.
pub(super) fn member(status: &str) -> Value {
    const ADMINISTRATOR_HAS: &str = "can_manage_chat can_delete_messages can_manage_video_chats \
        can_restrict_members can_change_info can_invite_users can_pin_messages can_manage_topics";
    const ADMINISTRATOR_LACKS: &str = "can_be_edited is_anonymous can_promote_members \
        can_post_stories can_edit_stories can_delete_stories can_send_welcome_messages";
    const RESTRICTED_LACKS: &str = "can_send_messages can_send_audios can_send_documents \
        can_send_photos can_send_videos can_send_video_notes can_send_voice_notes can_send_polls \
        can_send_other_messages can_add_web_page_previews can_react_to_messages can_edit_tag \
        can_change_info can_invite_users can_pin_messages can_manage_topics";
    let mut member = json!({"user": user(BOT), "status": status});
    let (has, lacks) = match status {
        "administrator" => (ADMINISTRATOR_HAS, ADMINISTRATOR_LACKS),
        "restricted" => ("is_member", RESTRICTED_LACKS),
        _ => ("", ""),
    };
    for (rights, held) in [(has, true), (lacks, false)] {
        for right in rights.split_whitespace() {
            member[right] = held.into();
        }
    }
    if matches!(status, "restricted" | "kicked") {
        member["until_date"] = 0.into();
    }
    member
}

pub(super) fn chat(chat: &Chat) -> Value {
    let id = chat.id;
    match chat.kind {
        ChatKind::Private => json!({"id": id, "type": "private", "first_name": "User"}),
        ChatKind::Group => json!({"id": id, "type": "group", "title": "Group"}),
        ChatKind::Supergroup => json!({"id": id, "type": "supergroup", "title": "Group"}),
        ChatKind::Forum => {
            json!({"id": id, "type": "supergroup", "title": "Forum", "is_forum": true})
        }
    }
}

/// As `getChat` describes it.
pub(super) fn chat_in_full(of: &Chat, topics_are_on: bool) -> Value {
    let gifts = [
        "unlimited_gifts",
        "limited_gifts",
        "unique_gifts",
        "premium_subscription",
        "gifts_from_channels",
    ];
    let mut full = chat(of);
    if let Some(fields) = full.as_object_mut().filter(|_| !topics_are_on) {
        fields.remove("is_forum");
    }
    full["accent_color_id"] = 0.into();
    full["max_reaction_count"] = 11.into();
    full["accepted_gift_types"] = gifts.into_iter().map(|kind| (kind, false)).collect();
    full
}

/// A message with the one it replies to. In a topic, replying to nothing shows as replying to
/// the topic's creation message.
pub(super) fn message(within: &Chat, id: MessageId) -> Value {
    let Some(message) = within.messages.get(&id) else {
        return json!({"chat": chat(within), "message_id": id, "date": 0});
    };
    let mut object = bare_message(within, message);
    let creation = message.posted.place.topic.map(|topic| MessageId(topic.0));
    let parent = message
        .posted
        .reply_to
        .or(creation)
        .filter(|parent| *parent != id);
    if let Some(parent) = parent.and_then(|parent| within.messages.get(&parent)) {
        object["reply_to_message"] = bare_message(within, parent);
    }
    object
}

pub(super) fn bare_message(within: &Chat, message: &Message) -> Value {
    let posted = &message.posted;
    let mut object = json!({"message_id": posted.id, "date": message.date});
    object["chat"] = chat(within);
    object["from"] = user(posted.from);
    if let Some(topic) = posted.place.topic {
        object["message_thread_id"] = topic.0.into();
        object["is_topic_message"] = true.into();
    } else if let Some(root) = reply_thread(within, message) {
        object["message_thread_id"] = root.0.into();
    }
    if let Some(date) = message.edit_date {
        object["edit_date"] = date.into();
    }
    match &message.body {
        Body::Text { entities } => {
            object["text"] = (*posted.text).into();
            if !entities.is_empty() {
                object["entities"] = entities.clone().into();
            }
        }
        Body::Other(fields) => {
            for (field, value) in fields.as_object().into_iter().flatten() {
                object[field] = value.clone();
            }
        }
        Body::Service { field, value } => object[*field] = value.clone(),
    }
    if !message.keyboard.is_empty() {
        object["reply_markup"] = json!({"inline_keyboard": message.keyboard});
    }
    object
}

/// In a supergroup, a chain of replies outside any topic is a thread named after its root.
fn reply_thread(within: &Chat, message: &Message) -> Option<MessageId> {
    if !matches!(within.kind, ChatKind::Supergroup | ChatKind::Forum) {
        return None;
    }
    let parent = |id: &MessageId| within.messages.get(id)?.posted.reply_to;
    std::iter::successors(message.posted.reply_to, parent).last()
}
