//! The rows of a node's local database.

use pinfall_gateway::agent::{Failure, Input, Outcome};
use pinfall_gateway::ids::{DecisionId, DeliveryId, MoveId, SessionId};
use serde::Deserialize;

use super::column::words;
use super::{Json, Text, table};
use crate::telegram::MessageId;

words! {
    Fence { Open, Sealed, Installing, Gone }
    Progress { Queued, Started, Parked, Terminal, Unknown }
    EntryKind { Reply, Notice }
    EntryState { Pending, Sending, Sent, Refused, Unknown }
    /// Which half of a move's data is staged.
    Staged { Snapshot, Hold }
}

table! {
    Mailbox in "mailboxes" key |row| -> SessionId { row.session.clone() } {
        session: SessionId, generation: i64, fence: Fence,
        /// The move that sealed it, or is installing it.
        moved_by as "move": Option<MoveId>,
        cutover: bool, binding: i64, closed: bool, deleted: bool, legacy: bool,
        gate: Option<Text>, gate_after: i64,
    }
}

/// How an admission ended.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Reply { text: String },
    Failed { kind: Failure, error: String },
    Cancelled { reason: String },
    Discarded,
}

table! {
    Admission in "admissions" key |row| -> (SessionId, i64) { (row.session.clone(), row.sequence) } {
        session: SessionId, sequence: i64, key: Text, delivery: DeliveryId, digest: Text,
        input: Json<Input>, rebind: Option<Text>, state: Progress,
        /// The latest that it parked on.
        decision: Option<DecisionId>,
        parked: Option<Text>, result: Option<Json<Ending>>,
    }
}

impl Admission {
    /// Whether it asked a question, and its agent waits for the answer in its process.
    pub fn has_live_question(&self) -> bool {
        self.parked
            .as_ref()
            .is_some_and(|it| it.ends_with(r#""live":true}"#))
    }

    /// Whether it is the second attempt at its delivery.
    pub fn is_retry(&self) -> bool {
        self.key.contains(":retry")
    }
}

table! {
    TranscriptLine in "transcript" key |row| -> (SessionId, i64) {
        (row.session.clone(), row.sequence)
    } {
        session: SessionId, sequence: i64, key: Text, role: Text, text: Text,
    }
}

table! {
    StoredOutcome in "outcomes" key |row| -> (SessionId, DecisionId) {
        (row.session.clone(), row.decision.clone())
    } {
        session: SessionId, decision: DecisionId, outcome: Json<Outcome>, consumed: bool,
    }
}

table! {
    AppliedCommand in "commands" key |row| -> (SessionId, Text) {
        (row.session.clone(), row.id.clone())
    } {
        session: SessionId, id: Text,
    }
}

table! {
    OutboxEntry in "outbox" key |row| -> (SessionId, i64) { (row.session.clone(), row.sequence) } {
        session: SessionId, sequence: i64, delivery: DeliveryId, chunk: i64, kind: EntryKind,
        text: Text, binding: i64, state: EntryState, resend: i64, message: Option<MessageId>,
        problem: Option<Text>, entities: Option<Text>, file: Option<Text>,
    }
}

table! {
    HoldEntry in "hold" key |row| -> (SessionId, i64) { (row.session.clone(), row.sequence) } {
        session: SessionId, sequence: i64, delivery: DeliveryId, digest: Text, input: Json<Input>,
    }
}

table! {
    Staging in "staging" key |row| -> (MoveId, bool) {
        (row.id.clone(), row.part == Staged::Hold)
    } {
        id as "move": MoveId, part: Staged, session: SessionId, length: i64, chunks: i64,
        checksum: i64, verified: bool,
    }
}

table! {
    StagedChunk in "staged_chunks" key |row| -> (MoveId, bool, i64) {
        (row.id.clone(), row.part == Staged::Hold, row.position)
    } {
        id as "move": MoveId, part: Staged, position: i64,
    }
}

table! {
    /// What is left of a delivery that needs nothing more.
    Retired in "retired" key |row| -> (SessionId, DeliveryId) { (row.session.clone(), row.delivery.clone()) } {
        session: SessionId,
        delivery: DeliveryId,
        digest: Text,
        principal: Option<Text>,
        state: Text,
        reason: Option<Text>,
        reply: Option<Text>,
        error: Option<Text>,
    }
}

table! {
    Conversation in "conversations" key |row| -> SessionId { row.session.clone() } {
        session: SessionId, conversation: Text,
    }
}
