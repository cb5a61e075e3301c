//! What producers, session clients and operators say to a node over its socket.
//!
//! Each request is one length-prefixed JSON frame, and gets one frame back.

pub(crate) mod frame;
mod refusal;
mod status;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::frame::{Caller, call};
pub use self::refusal::{Refusal, Refused};
pub use self::status::{Issue, IssueKind, NodeState, NodeStatus, Role, SessionStatus, Status};
use crate::agent::{Author, Failure, Pick};
use crate::ids::{
    Address, ChatId, ClientId, DecisionId, DeliveryId, MoveId, NodeId, Principal, RebindId,
    SessionId, SessionName, TopicId,
};
use crate::sql::words;

/// A [`SessionName`] means its newest incarnation.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Request {
    /// Any node answers [`Response::Located`].
    Locate {
        session: SessionName,
    },
    /// The owner answers [`Response::Answer`] once it has custody.
    Deliver(Delivery),
    /// The owner gives the existing answer, or bars the id for ever (`refused`, `not-sent`).
    Settle(Delivery),
    /// The owner gives the final answer, or the current one after `timeout`.
    Wait {
        session: SessionId,
        id: DeliveryId,
        #[serde(with = "humantime_serde")]
        timeout: Duration,
    },
    /// Opens a session on the asked node, or finds it open. Answers [`Response::Located`].
    Open {
        session: SessionName,
        client: ClientId,
        /// Where its agent works. Only an operator may say, and only as it is opened.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        dir: Option<String>,
    },
    /// The owner closes the session once its outbox is empty. Answers as [`Command::Close`].
    Close {
        session: SessionName,
    },
    /// Starts grace. Any node answers [`Response::Done`].
    Detach {
        session: SessionName,
    },
    /// Ends grace. With no name, means the asked node's one open session.
    /// Answers [`Response::Located`].
    Attach {
        session: Option<SessionName>,
        chat: ChatId,
        client: ClientId,
    },
    /// Sets the session's identity key and the title that the gateway wants for its topic.
    Retitle {
        session: SessionName,
        identity: String,
        title: String,
    },
    Operator(Command),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Delivery {
    pub session: SessionName,
    /// Gets `admission-conflict` if the name has passed to another incarnation.
    pub expect: Option<SessionId>,
    /// 32 to 64 lowercase hex digits.
    pub id: DeliveryId,
    pub text: String,
    pub author: Option<Author>,
    /// `result`, unless given.
    pub category: Option<String>,
    /// Opens the session on the asked node if the name has never been used.
    #[serde(default)]
    pub create: bool,
}

/// Commands answer [`Response::Done`] on any node, unless they say otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Command {
    /// [`Response::Status`], for the whole cluster.
    Status,
    /// Takes the asked node off the bus until [`Command::Connect`] or its restart.
    Disconnect,
    Connect,
    /// A command that only the session's owner can carry out.
    Mailbox {
        session: SessionId,
        command: MailboxCommand,
    },
    /// May answer [`Response::Deferred`], while a decision or a move is open.
    Close {
        session: SessionName,
    },
    /// Archives the topic and leaves the session open. May answer [`Response::Deferred`].
    Unsubscribe {
        session: SessionName,
    },
    /// Lets an unsubscribed session have a fresh topic.
    Subscribe {
        session: SessionName,
    },
    /// Starts moving the session to a user's topic. Repeating an operation inspects it.
    /// Answers [`Response::Rebind`].
    Rebind {
        session: SessionName,
        topic: TopicId,
        operation: RebindId,
    },
    ReleaseClaim {
        session: SessionId,
    },
    BindClaim {
        session: SessionId,
        topic: TopicId,
    },
    RetryArchive {
        session: SessionId,
    },
    /// Lifts quarantine from the session's record, correcting its topic if one is given.
    /// Answers [`Response::Deferred`] while another quarantined record holds that topic: correct
    /// that one, then repeat this.
    LiftQuarantine {
        session: SessionId,
        topic: Option<TopicId>,
    },
    AnswerDecision {
        decision: DecisionId,
        pick: Pick,
    },
    CancelDecision {
        decision: DecisionId,
    },
    /// Resends the decision's `unknown` and `refused` parts.
    ResendDecision {
        decision: DecisionId,
    },
    /// The owner answers [`Response::Moved`] when the move has ended.
    Relocate {
        session: SessionName,
        to: Option<NodeId>,
    },
    /// Moves every session off the asked node. Answers [`Response::Drained`].
    Drain(DrainPlan),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum MailboxCommand {
    /// Discards the `unknown` turn, if there is one, and resumes the queue.
    Discard,
    /// Resends one `unknown` or `refused` outbox entry, by its [`Issue::subject`], or all of them.
    Resend {
        entry: Option<String>,
    },
    RebuildReceipt {
        id: DeliveryId,
    },
    /// Stores legacy messages as tickets, to be admitted in sequence.
    Import {
        tickets: Vec<LegacyMessage>,
    },
    /// While a legacy consumer runs, nothing is admitted ahead of the session's tickets.
    LegacyConsumer {
        running: bool,
    },
    /// Removes a closed session's prompts and replies from every store.
    Delete,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LegacyMessage {
    pub id: DeliveryId,
    pub sequence: u64,
    pub principal: Principal,
    pub text: String,
    /// The legacy consumer took it, so it may have run.
    pub claimed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DrainPlan {
    /// The higher version that targets must run. Without it they must run this node's.
    pub upgrade_to: Option<u32>,
    /// Other nodes under maintenance, which are not targets.
    pub wave: Vec<NodeId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Response {
    Done,
    /// Stored, to be applied once nothing defers it.
    Deferred,
    Located(Location),
    Answer(Answer),
    Status(Status),
    Rebind(RebindState),
    Moved(MoveReport),
    Drained(DrainReport),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    pub session: SessionId,
    pub owner: NodeId,
    pub address: Address,
    pub closed: bool,
}

/// What has become of a delivery.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Answer {
    pub session: SessionId,
    pub id: DeliveryId,
    pub state: DeliveryState,
    pub reply: Option<String>,
    pub error: Option<String>,
    pub reason: Option<Reason>,
}

words! {
    pub enum DeliveryState {
        Ticket, Pinned,
        /// In the hold of a sealed session. No receipt has this state.
        Held,
        Queued, Claimed,
        // Final.
        Settled, Failed, Cancelled, Ambiguous, Refused,
    }
}

impl DeliveryState {
    pub fn is_final(self) -> bool {
        self >= Self::Settled
    }
}

/// Why a delivery ended without a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    NotSent,
    InvalidParams,
    PermissionDenied,
    AdmissionConflict,
    SessionClosed,
    SessionDeleted,
    RebindCancelled,
    /// The process stopped while the turn ran.
    UnknownTurn,
    LegacyConsumer,
    /// `/stop` ended its turn.
    Stopped,
    /// `/stop` came before its turn.
    Withdrawn,
    FilesLost,
    #[serde(untagged)]
    Failure(Failure),
}

words! {
    pub enum RebindState { Open, Committed, Cancelled }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MoveReport {
    pub session: SessionId,
    /// Absent if no move was opened.
    pub id: Option<MoveId>,
    pub ending: MoveEnding,
    pub detail: Option<String>,
}

words! {
    pub enum MoveEnding {
        /// Committed, and the target has recorded activation.
        Activated,
        /// Committed, but the target had not activated it when the wait ended.
        Committed,
        Aborted,
        /// The source's lease ended first. The move record has the last word.
        Discarded,
        NotStarted,
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DrainReport {
    /// Absent when the node is `relocated`.
    pub blocked: Option<Blocked>,
    pub moves: Vec<MoveReport>,
}

words! {
    pub enum Blocked {
        TargetUnavailable, StoreUnavailable, RelocationDisabled, Incompatible, DeadlineExceeded,
        RelocationFailed, NotReady, ShutdownRequested,
    }
}
