//! The bots, people and chats that exist, and the behaviour that nobody has verified.

use std::time::Duration;

use super::{ChatId, UserId};

/// The bot's token.
pub const TOKEN: &str = "7000000001:simulated-token-of-the-first-bot";
/// The token of a second bot, which belongs to no chat.
pub const OTHER_TOKEN: &str = "7000000002:simulated-token-of-the-other-bot";
pub const BOT: UserId = UserId(7_000_000_001);
pub const OTHER_BOT: UserId = UserId(7_000_000_002);

/// What a bot is mentioned by, after an `@`.
pub fn username(bot: UserId) -> String {
    format!("model{bot}_bot")
}

/// A forum supergroup that the bot administers.
pub const CHAT: ChatId = ChatId(-1_002_000_000_001);
/// A basic group without topics.
pub const GROUP: ChatId = ChatId(-4_000_000_001);
/// The bot's private chat with [`USER`].
pub const PRIVATE_CHAT: ChatId = ChatId(USER.0);

pub const USER: UserId = UserId(5_000_000_001);
pub const SECOND_USER: UserId = UserId(5_000_000_002);
/// Who an administrator that writes in the group's name appears to be.
pub const ANONYMOUS: UserId = UserId(1_087_968_824);
/// A member of the chats whom no allowlist should name.
pub const STRANGER: UserId = UserId(5_000_000_099);

/// Settings of a [`Model`](super::Model). Where Telegram's behaviour is unverified it is chosen
/// here, and a client should work either way.
#[derive(Clone, Debug)]
pub struct Setup {
    /// Unix time when the model's clock reads zero.
    pub epoch: Duration,
    /// How long after a press its callback can be answered.
    pub callback_deadline: Duration,
    /// How many messages a group takes from the bot in any minute, service messages included.
    pub group_sends_per_minute: Option<usize>,
    /// Whether the bot may write in a closed topic as an administrator, or as its creator.
    pub writes_in_closed_topics: bool,
    /// Whether a send to a deleted topic of a private chat lands in the main chat.
    pub misplaces_orphans: bool,
    /// Whether a demoted bot sees only commands, replies to itself and service messages.
    pub privacy_mode: bool,
}

impl Setup {
    /// The default, with or without its rate limit.
    pub fn limited(rate_limit: bool) -> Self {
        let mut setup = Self::default();
        setup.group_sends_per_minute.take_if(|_| !rate_limit);
        setup
    }
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            epoch: Duration::from_secs(1_800_000_000),
            callback_deadline: Duration::from_secs(15),
            group_sends_per_minute: Some(20),
            writes_in_closed_topics: true,
            misplaces_orphans: false,
            privacy_mode: false,
        }
    }
}
