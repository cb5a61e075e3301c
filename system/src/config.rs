//! A node's settings, after its secrets have been read.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use crate::ids::{ChatId, NodeId, Principal, UserId};

#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Config {
    pub node: NodeId,
    /// The deployment's version, which maintenance and upgrades compare.
    pub version: u32,
    pub token: SecretString,
    /// The Bot API server's name, for the `Host` header.
    pub api_host: String,
    /// Nodes and operators present this.
    pub cluster_key: SecretString,
    /// The forum where sessions get their topics.
    pub chat: ChatId,
    pub allowed_users: Vec<UserId>,
    pub allowed_chats: Vec<ChatId>,
    pub producers: BTreeMap<Principal, Producer>,
    pub audiences: BTreeMap<String, Vec<Channel>>,
    /// It has no agent, and replies with the text that it is given.
    pub echoes: bool,
    /// Where the stores are, for messages and backups.
    pub authority: PathBuf,
    pub data_dir: PathBuf,
    pub tuning: Tuning,
}

#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Producer {
    pub key: SecretString,
    /// Whether it may open sessions.
    pub may_create: bool,
}

/// Somewhere a question can be posted.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    /// The asking session's topic.
    Topic,
    Chat(ChatId),
}

impl Config {
    /// The number that a bot token starts with.
    pub(crate) fn bot(&self) -> Option<UserId> {
        let (id, _) = self.token.expose_secret().split_once(':')?;
        id.parse().ok().map(UserId)
    }

    /// The one policy for Telegram input.
    pub(crate) fn allows(&self, user: UserId, chat: ChatId) -> bool {
        self.allowed_users.contains(&user) && self.allowed_chats.contains(&chat)
    }

    pub(crate) fn may_create(&self, principal: &Principal) -> bool {
        self.producers
            .get(principal)
            .is_some_and(|producer| producer.may_create)
    }

    /// Says what is wrong with the first setting that cannot work.
    pub fn validate(&self) -> Result<(), String> {
        let token = self.token.expose_secret();
        let url_safe = |byte: u8| byte.is_ascii_alphanumeric() || b":-_".contains(&byte);
        if self.bot().is_none() || !token.bytes().all(url_safe) {
            return Err("the bot token does not look like `123456:ABC-def`".into());
        }
        if self.cluster_key.expose_secret().is_empty() {
            return Err("the cluster key is empty".into());
        }
        if self.allowed_users.is_empty() {
            return Err("`allowed-users` is empty, so nobody could write to the bot".into());
        }
        if !self.allowed_chats.contains(&self.chat) {
            return Err(format!("`allowed-chats` lacks the forum, {}", self.chat));
        }
        for (name, channels) in &self.audiences {
            if channels.is_empty() {
                return Err(format!("audience `{name}` has no channel"));
            }
            for channel in channels {
                if let Channel::Chat(chat) = channel
                    && !self.allowed_chats.contains(chat)
                {
                    return Err(format!("audience `{name}`: `allowed-chats` lacks {chat}"));
                }
            }
        }
        self.tuning.validate()
    }
}

macro_rules! tuning {
    (
        durations { $($(#[$duration_doc:meta])* $duration:ident = $millis:expr,)+ }
        counts { $($(#[$count_doc:meta])* $count:ident = $default:expr,)+ }
    ) => {
        /// Timers and limits. A scenario's `[gateway]` table sets the same keys.
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
        #[non_exhaustive]
        pub struct Tuning {
            $($(#[$duration_doc])* #[serde(with = "humantime_serde")] pub $duration: Duration,)+
            $($(#[$count_doc])* pub $count: usize,)+
            /// Whether sessions may leave or join this node.
            pub relocation: bool,
        }

        impl Default for Tuning {
            fn default() -> Self {
                Self {
                    $($duration: Duration::from_millis($millis),)+
                    $($count: $default,)+
                    relocation: true,
                }
            }
        }

        impl Tuning {
            fn first_zero(&self) -> Option<&'static str> {
                [$((stringify!($duration), self.$duration.is_zero()),)+
                 $((stringify!($count), self.$count == 0),)+]
                    .into_iter()
                    .find_map(|(key, zero)| zero.then_some(key))
            }
        }
    };
}

const SECOND: u64 = 1000;
const MINUTE: u64 = 60 * SECOND;

tuning! {
    durations {
        lease_check = SECOND,
        lease_renewal = 2 * SECOND,
        lease_lifetime = 8 * SECOND,
        heartbeat_interval = SECOND,
        heartbeat_timeout = 8 * SECOND,
        roster_silence = 15 * SECOND,
        election_delay = 2500,
        registration_gap = 150,
        registration_timeout = 30 * SECOND,
        call_timeout = 15 * SECOND,
        proxied_call_timeout = 30 * SECOND,
        offer_timeout = 5 * SECOND,
        poll_timeout = 30 * SECOND,
        poll_error_delay = 3 * SECOND,
        /// How often the leader looks for unfinished work.
        sweep_interval = SECOND,
        /// The longest wait between two tries of anything.
        backoff_limit = MINUTE,
        /// How long a message waits behind an obstacle before the chat is told.
        wait_notice = 15 * SECOND,
        /// How long a turn runs before it gets a progress message.
        progress_after = 30 * SECOND,
        pin_timeout = 5 * MINUTE,
        scan_interval = 30 * SECOND,
        /// The longest that one `wait` request waits.
        wait_window = 5 * MINUTE,
        node_lease_lifetime = 20 * SECOND,
        node_lease_heartbeat = 5 * SECOND,
        grace = MINUTE,
        archive_time_budget = 24 * 60 * MINUTE,
        claim_overdue = 2 * MINUTE,
        turn_wait_bound = 5 * MINUTE,
        move_deadline = 30 * SECOND,
        drain_deadline = 15 * MINUTE,
        shutdown_deadline = 30 * SECOND,
        cutover_resend = SECOND,
        follow_duration = 30 * SECOND,
    }
    counts {
        registration_attempts = 10,
        poll_limit = 10,
        conflict_limit = 10,
        journal_entries = 10_000,
        journal_bytes = 32 << 20,
        tombstones = 100_000,
        /// Queued admissions per session.
        queue_limit = 32,
        archive_retries = 8,
        /// Open sessions past which a node takes no moved one.
        session_capacity = 1000,
        chunk_bytes = 256 << 10,
        concurrent_moves = 4,
        follow_hops = 8,
        /// Messages and changes of topics that the bot makes in one group.
        group_sends_per_minute = 20,
        /// How many of a session's newest deliveries keep their whole bookkeeping.
        kept_settled = 32,
        /// A reply that needs more messages than this goes as a file.
        reply_parts = 4,
    }
}

impl Tuning {
    /// Says what is wrong with the first setting that cannot work.
    pub fn validate(&self) -> Result<(), String> {
        if let Some(key) = self.first_zero() {
            return Err(format!("`{}` must not be zero", key.replace('_', "-")));
        }
        if self.lease_renewal >= self.lease_lifetime {
            return Err("`lease-renewal` must be shorter than `lease-lifetime`".into());
        }
        if self.node_lease_heartbeat >= self.node_lease_lifetime {
            return Err("`node-lease-heartbeat` must be shorter than `node-lease-lifetime`".into());
        }
        if self.chunk_bytes > 1 << 20 {
            return Err("`chunk-bytes` must be at most 1048576, to fit a frame".into());
        }
        Ok(())
    }
}
