//! What people are promised.

use pinfall_core::judge::Property;
use strum::{Display, EnumIter, EnumMessage, EnumString, IntoStaticStr};

/// A promise to the people in the chat.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumIter,
    EnumMessage,
    EnumString,
    IntoStaticStr,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Invariant {
    /// Every message for the gateway gets its whole reply, or a notice of what became of it.
    AnsweredOrTold,
    /// While the gateway can speak, nobody waits for long without being able to see why.
    NoSilentWait,
    /// A notice says what really became of its message, and what to do next.
    NoticesAreTrue,
    /// A message runs once, plus one earned retry, whole, in order, alone, and as it was last written.
    RunsOnce,
    /// Only authorised messages run, in their own session, and are answered where they were asked.
    RightRecipient,
    /// Nothing shows twice, unless a fault hit the first copy and the second is marked.
    NoDuplicateSend,
    /// Replies and their parts show in the order that the agent gave them.
    ChunksInOrder,
    /// Whatever the bot shows is an agent's unchanged words, a question, a header or a notice.
    ReplyAccounted,
}

impl Invariant {
    /// What it promises, in a sentence.
    pub fn summary(self) -> &'static str {
        self.get_documentation().unwrap_or_default()
    }
}

impl From<Invariant> for Property {
    fn from(invariant: Invariant) -> Self {
        Self::Invariant(invariant.into())
    }
}
