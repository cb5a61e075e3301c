//! The names of what the stores can break.

use pinfall_core::judge::Property;
pub use pinfall_telegram::judge::Invariant as PeopleInvariant;
use strum::{Display, EnumIter, EnumMessage, EnumString, IntoStaticStr};

/// An invariant of the gateway's stores. Every one is checked in every run.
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
    /// Each leader epoch has one holder, and no leader write commits under a superseded epoch.
    SingleWriter,
    /// A confirmed update was journaled first, and its session has it before it settles.
    NoLostUpdate,
    /// Failover, crashes and silence change no owner or binding, and create or close no topic.
    StableBinding,
    /// Between stop and connect, a node starts no registration or election.
    StoppedStaysStopped,
    /// No call to a chat starts during a recorded flood wait, and none that fails is hammered.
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

    /// A request is carried out as its answer says, and refused only for a true cause.
    RequestsHonoured,
    /// Status, and the answer to a command in the chat, say how things stand.
    StatusIsTrue,
    /// An answered update's text is erased, and old updates and turns are let go.
    OldDataGoes,
    /// Queues, the journal, moves and the share of the rate limit stay within their settings.
    LimitsHold,
    /// While nothing is wrong each step follows the last at once, and a dead leader is soon replaced.
    NoNeedlessWait,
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
