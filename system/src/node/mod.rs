//! One gateway process: its shared state, and the wiring of its parts.

mod counts;
mod doubt;
mod heartbeat;
mod issues;
mod lifecycle;
mod migration;
pub(crate) mod peers;
mod requests;
mod scrub;
mod server;
mod stamp;
mod status;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use tokio::sync::Mutex;

pub use self::lifecycle::{StartError, Stopped, run};
use crate::authority::nodes::NodeRecord;
use crate::bus::Bus;
use crate::config::{Config, Tuning};
use crate::env::Env;
use crate::ids::{NodeId, SessionId, UserId};
use crate::mailbox::Mailbox;
use crate::protocol::NodeState;
use crate::relocation::Relocation;

/// Tasks own the node, and no part of it points back, so ending the tasks frees everything.
pub(crate) struct Node {
    pub env: Env,
    pub config: Config,
    pub bot: UserId,
    /// The authority's random identity.
    pub identity: String,
    pub slot: u8,
    /// As enrolled. `state` below is the current one.
    pub record: NodeRecord,
    pub state: Cell<NodeState>,
    counts: Rc<counts::Counts>,
    /// How many deletions the local database has been scrubbed after. Locked during a scrub.
    scrubbed: Mutex<i64>,
    pub heartbeat: heartbeat::Heartbeat,
    pub peers: peers::Peers,
    pub bus: Bus,
    pub mailboxes: RefCell<BTreeMap<SessionId, Rc<Mailbox>>>,
    /// Held while a closed session recovers.
    pub closed_recovery: Mutex<()>,
    pub relocation: Relocation,
}

impl Node {
    pub fn id(&self) -> &NodeId {
        &self.config.node
    }

    pub fn tuning(&self) -> &Tuning {
        &self.config.tuning
    }

    pub fn is_shutting_down(&self) -> bool {
        matches!(self.state.get(), NodeState::Draining | NodeState::Stopped)
    }
}
