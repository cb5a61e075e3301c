//! The rows of the authority, which all nodes share.

use pinfall_gateway::agent::{Outcome, Question};
use pinfall_gateway::ids::{DecisionId, MoveId, NodeId, RecordId, SessionId};
use serde::Deserialize;

use super::column::words;
use super::{Json, Secret, Text, table};
use crate::telegram::{ChatId, MessageId, Place, TopicId, UpdateId, UserId};

words! {
    NodeState { Preparing, Serving, Relocating, Relocated, Draining, Stopped, Error }
    JournalState { Pending, RetryWait, Settled }
    /// How an update's session was chosen.
    Route { Topic, Rebind, Message }
    Lane { Queue, Control }
    /// Why an update settled.
    Settlement {
        Custody, Undecodable, Unauthorised, Unroutable, Service, Rebind,
        Answered, Prompted, LateAnswer, InvalidAnswer, UnknownToken, Edit, Joined, Command, NoFile,
        NoRoom, Lost,
    }
    CallState { Issued, RetryWait, Succeeded, Refused }
    RebindState { Open, Committed, Cancelled }
    /// Who made a topic, or owns its title.
    Maker { Gateway, User }
    Lifecycle { Active, Grace, ArchivePending, ArchiveExhausted, Inactive, Quarantined }
    Header { Owed, Sent, Pinned }
    ClaimState { Open, Done, Refused, Released, Void }
    ArchiveReason { SessionClosed, GraceExpired, SubscriptionRemoved, Rebound, CreateCompensation }
    JobState { Pending, Exhausted, Settled }
    /// The progress of a question's part, prompt or notice.
    PartState { Intent, Sent, Refused, Unknown, Dropped }
    Phase { Open, Committed, Aborted }
}

table! {
    Identity in "identity" key |row| -> i64 { row.id } {
        id: i64, random: Text, bot: UserId, username: Option<Text>, deletions: i64,
        menu: Option<Text>,


    }
}

table! {
    /// The leader lease.
    Lease in "lease" key |row| -> i64 { row.id } {
        id: i64, holder: NodeId, run: Text, address: Text, secret: Secret, epoch: i64,
        renewals: i64, released: bool, trouble: Option<Text>,
    }
}

table! {
    NodeRecord in "nodes" key |row| -> NodeId { row.node.clone() } {
        node: NodeId, slot: i64, run: Text, address: Text, state: NodeState, version: i64,
        schema: i64, capacity: i64, registration: i64,
        /// Renewals of the lease of the node and its sessions.
        beats: i64,
        home: Text,
        echoes: bool,
        writes: i64,
    }
}

table! {
    JournalEntry in "journal" key |row| -> i64 { row.sequence } {
        sequence: i64, update_id: UpdateId, digest: Text, payload: Text, state: JournalState,
        session: Option<SessionId>, route: Option<Route>, lane: Option<Lane>,
        rebind: Option<Text>, attempts: i64, reason: Option<Settlement>,
        chat: Option<ChatId>, topic: Option<TopicId>, message: Option<MessageId>,
        /// Its sender has had neither the whole reply nor a final notice.
        awaited: bool,
        /// The first part of the paste that it continues.
        joined: Option<i64>,
        whole: bool,
        words: Option<Text>,
        answer: Option<MessageId>,
    }
}

table! {
    /// A row of the call ledger.
    CallRecord in "calls" key |row| -> Text { row.request.clone() } {
        /// `<session>/<intent key>/<resend number>`.
        request: Text,
        session: SessionId, digest: Text, chat: ChatId, topic: Option<TopicId>, state: CallState,
        attempt: i64, epoch: i64, issuer: i64,
        /// The new message or topic.
        result: Option<i64>,
        error: Option<Text>,
        /// An earlier attempt may show.
        doubted: bool,
        /// The journal row that awaits nothing after this.
        answers: Option<i64>,
        entry: Option<i64>,
    }
}

table! {
    ChatWait in "chat_waits" key |row| -> ChatId { row.chat } {
        chat: ChatId, seconds: i64, serial: i64,
        /// Wall clock, in milliseconds.
        until: i64,
    }
}

table! {
    /// What the leader has to tell the sender of a journal row.
    LeaderNotice in "notices" key |row| -> i64 { row.id } {
        id: i64, sequence: i64, obstacle: Option<Text>, chat: ChatId, topic: Option<TopicId>,
        message: MessageId, text: Text, done: bool,
        /// Of a progress message: whether its last edit is still to come.
        progress: Option<bool>,
    }
}

table! {
    /// A topic that a session has, or once had.
    KnownPlace in "places" key |row| -> (ChatId, TopicId) { (row.chat, row.topic) } {
        chat: ChatId, topic: TopicId, session: SessionId,
    }
}

table! {
    OwnedMessage in "messages" key |row| -> (ChatId, MessageId) { (row.chat, row.message) } {
        chat: ChatId, message: MessageId, session: SessionId,
    }
}

table! {
    Rebind in "rebinds" key |row| -> Text { row.operation.clone() } {
        operation: Text, session: SessionId, generation: i64, chat: ChatId, old_topic: TopicId,
        new_topic: TopicId,
        /// The journal row of the `/restore` that asked for it.
        trigger: Option<i64>,
        state: RebindState, finished: bool, problem: Option<Text>,
    }
}

table! {
    /// An ownership record.
    Session in "sessions" key |row| -> SessionId { row.session.clone() } {
        session: SessionId, name: Text, incarnation: i64, owner: NodeId, generation: i64,
        closed: bool, revision: i64, fence: i64, binding: i64, subscribed: bool,
        client: Option<Text>, detachments: i64, deferred: Option<ArchiveReason>, identity: Text,
        /// The title that the gateway wants.
        title: Text,
        dir: Option<Text>, lost: bool,
    }
}

table! {
    /// A topic record, or with `retired` an entry of the history.
    Topic in "topics" key |row| -> RecordId { row.record.clone() } {
        record: RecordId, session: SessionId, version: Option<i64>, chat: ChatId, topic: TopicId,
        binding: i64, origin: Maker, nonce: Option<Text>, created_at: i64, epoch: i64,
        lifecycle: Lifecycle, retired: bool, missing: bool, title: Option<Text>,
        title_owner: Maker, reassert: i64, reasserted: i64, rename_marker: i64, header: Header,
        header_resend: i64, header_message: Option<MessageId>, problem: Option<Text>,
        cursor_generation: i64, cursor_sequence: i64,
    }
}

impl Topic {
    /// The topic that the record names.
    pub fn place(&self) -> Place {
        Place {
            chat: self.chat,
            topic: Some(self.topic),
        }
    }

    /// Whether the record calls itself live. It must also match its session's fence.
    pub fn is_active(&self) -> bool {
        !self.retired && matches!(self.lifecycle, Lifecycle::Active | Lifecycle::Grace)
    }
}

table! {
    Claim in "claims" key |row| -> Text { row.nonce.clone() } {
        nonce: Text, session: SessionId, node: NodeId, chat: ChatId, epoch: i64, title: Text,
        created_at: i64, state: ClaimState, problem: Option<Text>,
    }
}

table! {
    ArchiveJob in "archive_jobs" key |row| -> RecordId { row.record.clone() } {
        record: RecordId, session: SessionId, chat: ChatId, topic: TopicId, reason: ArchiveReason,
        initiator: Text, epoch: i64, state: JobState, attempts: i64, diagnostic: Option<Text>,
    }
}

table! {
    Audit in "audit" key |row| -> i64 { row.sequence } {
        sequence: i64, subject: Text, action: Text, actor: Text, revision: i64, epoch: i64,
    }
}

/// A question as stored.
#[derive(Clone, Debug, Deserialize)]
pub struct DecisionRequest {
    pub question: Question,
}

/// Somewhere a question is posted.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Recipient {
    pub chat: ChatId,
    pub topic: Option<TopicId>,
}

table! {
    Decision in "decisions" key |row| -> DecisionId { row.decision.clone() } {
        decision: DecisionId, session: SessionId, request: Json<DecisionRequest>,
        /// Wall clock, in milliseconds.
        deadline: Option<i64>,
        queued: bool, recipients: Option<Json<Vec<Recipient>>>, parts: Option<Json<Vec<Text>>>,
        obstacle: Option<Text>, handed: bool, finished: bool,
    }
}

impl Decision {
    /// Empty until they are frozen.
    pub fn recipients(&self) -> &[Recipient] {
        self.recipients.as_deref().map_or(&[], Vec::as_slice)
    }

    /// The rendered parts. Empty until they are frozen.
    pub fn parts(&self) -> &[Text] {
        self.parts.as_deref().map_or(&[], Vec::as_slice)
    }
}

table! {
    Button in "decision_buttons" key |row| -> Text { row.token.clone() } {
        token: Text, decision: DecisionId, choice: Text,
    }
}

table! {
    /// One send of one part of a question.
    Part in "decision_parts" key |row| -> (DecisionId, ChatId, i64, i64) {
        (row.decision.clone(), row.chat, row.part, row.resend)
    } {
        decision: DecisionId, chat: ChatId, part: i64, resend: i64, digest: Text,
        state: PartState, message: Option<MessageId>, problem: Option<Text>,
    }
}

table! {
    Keyboard in "decision_keyboards" key |row| -> (DecisionId, ChatId, MessageId) {
        (row.decision.clone(), row.chat, row.message)
    } {
        decision: DecisionId, chat: ChatId, message: MessageId, attempts: i64, cleared: bool,
    }
}

table! {
    /// A prompt for a typed answer, or a notice about an unusable one.
    Note in "decision_notes" key |row| -> Text { row.key.clone() } {
        key: Text, decision: DecisionId, choice: Option<Text>, marker: Option<Text>, chat: ChatId,
        topic: Option<TopicId>, text: Text, state: PartState, message: Option<MessageId>,
    }
}

table! {
    AnswerAttempt in "decision_answers" key |row| -> Text { row.key.clone() } {
        key: Text, decision: DecisionId, digest: Text, verdict: Settlement,
    }
}

table! {
    Resolution in "resolutions" key |row| -> DecisionId { row.decision.clone() } {
        decision: DecisionId, outcome: Json<Outcome>, actor: Option<UserId>,
        /// The journal row of a Telegram answer.
        sequence: Option<i64>,
        resolved_at: i64,
    }
}

table! {
    Move in "moves" key |row| -> MoveId { row.id.clone() } {
        id as "move": MoveId, session: SessionId, source: NodeId, target: NodeId,
        /// Before the move.
        generation: i64,
        wait_bound: i64, deadline: Option<i64>, phase: Phase, activated: bool, finished: bool,
    }
}

table! {
    /// A photo or document that waits for its turn.
    StoredFile in "files" key |row| -> i64 { row.sequence } {
        sequence: i64, turn: i64, name: Text, media_type as "type": Text,
    }
}
