//! What the gateway and an agent say to each other.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::ids::{
    AdmissionKey, ChatId, ChoiceId, ConversationId, DecisionId, DeliveryId, Generation, MessageId,
    Principal, Sequence, SessionId, UserId,
};
use crate::sql::words;

/// A reply of exactly this text settles its turn without a message.
pub const SILENCE: &str = "NO_REPLY";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Invocation {
    pub session: SessionId,
    pub generation: Generation,
    pub delivery: DeliveryId,
    pub key: AdmissionKey,
    pub input: Input,
    /// Present when a parked turn continues.
    pub continuation: Option<Continuation>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<File>,
    /// The session's working folder, if it was opened with one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dir: Option<PathBuf>,
    /// The last that the agent reported.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation: Option<ConversationId>,
}

/// A photo or document that came with a message.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct File {
    /// As its sender called it.
    pub name: String,
    #[serde(rename = "type")]
    pub media_type: String,
    /// Where an agent's process finds it.
    pub path: PathBuf,
    #[serde(skip)]
    pub sequence: Sequence,
    #[serde(skip)]
    pub data: Arc<[u8]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Input {
    pub origin: Origin,
    pub text: String,
    pub category: String,
    /// The words that it replies to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quote: Option<String>,
    /// How many files came with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attachments: Option<usize>,
}

impl Input {
    pub fn new(origin: Origin, text: String, category: String) -> Self {
        Self {
            origin,
            text,
            category,
            quote: None,
            attachments: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    Telegram {
        chat: ChatId,
        message: MessageId,
        user: UserId,
    },
    Api {
        principal: Principal,
        author: Option<Author>,
    },
}

/// The person on whose behalf a producer writes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Author {
    pub id: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Continuation {
    pub decision: DecisionId,
    pub outcome: Outcome,
    /// What the agent left with its question.
    pub state: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(clippy::large_enum_variant, reason = "a turn makes only one")]
pub enum TurnEnd {
    Reply {
        text: String,
    },
    Fail {
        kind: Failure,
        error: String,
    },
    Ask {
        question: Question,
        state: String,
        /// The agent waits in its process, so the turn cannot go on after a crash or a move.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        live: bool,
    },
}

words! {
    pub enum Failure {
        RateLimit, ProviderError, ContextOverflow,
        Authentication, Quota, Configuration, Unclassified,
    }
}

impl Failure {
    pub(crate) fn is_transient(self) -> bool {
        matches!(
            self,
            Self::RateLimit | Self::ProviderError | Self::ContextOverflow
        )
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Question {
    pub title: String,
    /// For programs. It is never displayed.
    pub subject: String,
    pub summary: String,
    pub blocks: Vec<Block>,
    pub choices: Vec<Choice>,
    /// A configured audience. Without one, the question goes to the session's topic.
    pub audience: Option<String>,
    pub revision: u32,
    /// Counted from when the turn parks.
    #[serde(with = "humantime_serde")]
    pub deadline: Option<Duration>,
    pub default: Option<Pick>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Block {
    Paragraph(String),
    Section { heading: String, text: String },
    Bullets(Vec<String>),
    Fields(Vec<(String, String)>),
    Preformatted(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Choice {
    pub id: ChoiceId,
    /// The button's text.
    pub label: String,
    pub input: Option<TextInput>,
}

/// Text that a choice demands. Lengths count UTF-16 units.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TextInput {
    pub name: String,
    pub prompt: String,
    pub min: usize,
    pub max: usize,
}

/// A choice, with its text if it demands one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pick {
    pub choice: ChoiceId,
    pub text: Option<String>,
}

/// How a question ended.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Answered {
        pick: Pick,
        provenance: Provenance,
    },
    Expired,
    Cancelled,
    /// The request was invalid, and was never stored.
    Refused {
        reason: String,
    },
}

words! {
    pub enum Provenance { Telegram, Operator, Timeout }
}
