//! The numbers that name things in Telegram, each a type of its own.

use serde::{Deserialize, Serialize};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident($inner:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub $inner);

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

id!(
    /// The model's own number for an update. Unlike an update id it is never reused.
    Serial(u64)
);
id!(
    /// The `update_id` that bots see.
    UpdateId(i64)
);
id!(
    /// Numbers calls in order of arrival.
    CallId(u64)
);
id!(
    /// A chat's id.
    ChatId(i64)
);
id!(
    /// A person's or a bot's id.
    UserId(i64)
);
id!(
    /// A message's id, unique within its chat.
    MessageId(i64)
);
id!(
    /// A `message_thread_id`: the id of the topic's creation message.
    TopicId(i64)
);
