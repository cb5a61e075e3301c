//! What a node tells an operator about itself and the cluster.

use serde::{Deserialize, Serialize};

use crate::ids::{DeliveryId, Epoch, Generation, NodeId, SessionId, TopicId};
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
    #[serde(default)]
    pub nodes: Vec<NodeStatus>,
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
    /// Messages that wait for their turn. Those that an unreachable owner holds are not counted.
    #[serde(default)]
    pub queued: usize,
    pub running: Option<DeliveryId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NodeStatus {
    pub node: NodeId,
    /// As it last published it.
    pub state: NodeState,
    /// Absent if it does not answer.
    pub role: Option<Role>,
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
        /// Polling fails for any other reason.
        PollFailing,
        NoLeader,
        /// A node with open sessions does not answer, or is off the bus.
        NodeDown,
        // Known only to the session's owner.
        UnknownSend, RefusedSend, UnknownTurn, DamagedReceipt,
        // Known to every node.
        OverdueClaim, RefusedClaim, MissingTopic, MissingRights, ArchiveDeferred,
        ArchiveExhausted, Quarantined, RebindCancelled,
        PendingDecision, HaltedDecision, NoChannel,
    }
}

impl IssueKind {
    /// The others are in the ordinary course of work, or past.
    pub fn needs_a_person(self) -> bool {
        !matches!(
            self,
            Self::PendingDecision | Self::ArchiveDeferred | Self::RebindCancelled
        )
    }
}
