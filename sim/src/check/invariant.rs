//! The names of everything that a run can break.

use std::fmt;
use std::sync::Arc;

use strum::{Display, EnumCount, EnumIter, EnumMessage, EnumString, IntoStaticStr};

/// An invariant of the gateway. Every one is checked in every run.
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
    EnumCount,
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

    /// Each leader epoch has one holder, and no leader write commits under a superseded epoch.
    SingleWriter,
    /// A confirmed update was journaled first, and its session has it before it settles.
    NoLostUpdate,
    /// Failover, crashes and silence change no owner or binding, and create or close no topic.
    StableBinding,
    /// Between stop and connect, a node starts no registration or election.
    StoppedStaysStopped,
    /// No call to a chat starts during a recorded flood wait.
    RetryAfterHonoured,
    /// Eventually exactly one node polls and every update settles.
    EventualDrain,

    /// A message is admitted once, plus one earned retry, and each admission runs at most once.
    NoDoubleAdmission,
    /// Every admission has an earlier durable receipt, which stays beside it.
    NoLostPins,
    /// An acknowledged delivery is held by its owner, and eventually has a final answer.
    CustodyKept,
    /// A delivery answered as refused is never admitted.
    RefusedNeverRuns,
    /// Final answers never change, match what ran, and go only to the identity first recorded.
    AnswersStable,
    /// Messages are admitted in the order they were sent, and run singly in that order.
    FifoOrder,
    /// Only a session's recorded, unsealed owner admits, runs or writes for it.
    SingleOwner,

    /// A session has at most one live topic, and no topic is created for it without cause.
    OneTopicPerSession,
    /// Every topic that the bot created matches a record, claim or history entry.
    NoUntrackedTopic,
    /// Eventually each live topic shows exactly one pinned header, the recorded one.
    HeaderPinned,
    /// Revisions, generations, fences and cursors never decrease, and nothing archived revives.
    NoStaleAuthority,
    /// An update routed by topic found exactly one record there, and it was live.
    SafeRouting,
    /// Eventually a topic shows its latest authorised rename, or else the gateway's title.
    UserTitleWins,
    /// Only a committed job closes a topic: never an adopted one, nor over a pending decision.
    SafeClose,
    /// Every archive job settles, and only once Telegram has closed the topic or lacks it.
    ArchiveConverges,

    /// A resolution never changes, and its turn continues with it exactly once.
    OneOutcome,
    /// A decision goes to the first valid, authorised answer before its deadline.
    LegitimateAnswer,
    /// Buttons are sent only after every earlier part of their question.
    CompleteBeforeButtons,
    /// Every question is stored, then delivered or visibly obstructed; overdue ones resolve.
    NoStrandedDecision,
    /// No button press, and no reply to a prompt, runs as a turn.
    AnswersAreNotTurns,
    /// Every journaled answer settles, whatever the state of its session.
    JournalProgress,
    /// A resolved decision's keyboards disappear, or exhaust their attempts.
    ButtonsCleared,
    /// Secrets reach no store, message, agent or client, and Telegram never sees a subject.
    NoLeaks,

    /// A moved session is installed exactly as it was sealed, and cleanup takes none of it.
    StateCarried,
    /// A move commits or aborts, never both; only a commit raises the generation, by one.
    OneSettlement,
    /// A drain's result tells the truth about every session and failed move.
    HonestDrain,
    /// Eventually no seal, staging or open move remains, and every waiter has its answer.
    MoveTerminates,
}

impl Invariant {
    /// Whether it is judged by what the outside saw, and by nothing else.
    pub fn is_about_people(self) -> bool {
        self <= Self::ReplyAccounted
    }

    /// What it promises, in a sentence.
    pub fn summary(self) -> &'static str {
        self.get_documentation().unwrap_or_default()
    }
}

/// What a violation broke.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Property {
    Invariant(Invariant),
    /// An `expect` or a `check` of the scenario.
    Expectation,
    /// A process panicked.
    Panic,
    /// A process ended without being asked to.
    SelfExit,
    /// A user's own invariant, by name.
    Custom(Arc<str>),
}

impl From<Invariant> for Property {
    fn from(invariant: Invariant) -> Self {
        Self::Invariant(invariant)
    }
}

impl fmt::Display for Property {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Invariant(invariant) => invariant.into(),
            Self::Expectation => "expect",
            Self::Panic => "panic",
            Self::SelfExit => "self-exit",
            Self::Custom(name) => name,
        })
    }
}
