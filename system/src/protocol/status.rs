//! What a node tells an operator about itself and the cluster.

use serde::{Deserialize, Serialize};

use crate::ids::{Epoch, Generation, NodeId, SessionId, TopicId};
use crate::sql::words;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Status {
    pub node: NodeId,
    pub state: NodeState,
    pub role: Role,
    /// The node is `relocated`, and forwards for no session.
    pub safe_to_shutdown: bool,
    pub leader: Option<NodeId>,
    pub epoch: Epoch,
    /// The cluster's open sessions.
    pub sessions: Vec<SessionStatus>,
    pub issues: Vec<Issue>,
}

words! {
    pub enum NodeState { Preparing, Serving, Relocating, Relocated, Draining, Stopped, Error }
}

words! {
    pub enum Role { Leader, Follower, Recovering, Disconnected }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SessionStatus {
    pub session: SessionId,
    pub owner: NodeId,
    pub generation: Generation,
    pub topic: Option<TopicId>,
    pub attached: bool,
}

/// Something that may need an operator.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Issue {
    pub kind: IssueKind,
    pub session: Option<SessionId>,
    /// What a command would name: a delivery id, an outbox key, a decision id or a nonce.
    pub subject: String,
    pub detail: String,
}

words! {
    pub enum IssueKind {
        /// Polling fails: a rival poller, a webhook or the token.
        Conflict,
        // Known only to the session's owner.
        UnknownSend, RefusedSend, UnknownTurn, DamagedReceipt,
        // Known to every node.
        OverdueClaim, RefusedClaim, MissingTopic, MissingRights, ArchiveDeferred,
        ArchiveExhausted, Quarantined, RebindCancelled,
        PendingDecision, HaltedDecision, NoChannel,
    }
}
