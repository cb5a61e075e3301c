//! Faults as the ledger records them: resolved to the very nodes that they hit.
//!
//! Kills have events of their own.

use std::sync::Arc;

use super::{Node, Store};

/// Numbers faults within a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FaultId(pub u32);

/// Something that a partition can cut off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Party {
    Node(Node),
    /// The outside service that the nodes call, if the system has one.
    Service,
    /// [`Store::Shared`].
    SharedStore,
}

/// A fault of a machine, the network or a disk.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Fault {
    /// The node is frozen.
    Pause(Node),
    /// Nothing passes from `from` to `to`, nor back unless `one_way`.
    Partition {
        from: Vec<Party>,
        to: Vec<Party>,
        one_way: bool,
    },
    /// The node's connections were reset.
    Reset(Node),
    /// The node's wall clock jumped, and its clocks now run at `rate_ppm` millionths of true speed.
    Clock {
        node: Node,
        jump_ms: i64,
        rate_ppm: u32,
    },
    /// A store's disk misbehaves.
    Disk { store: Store, fault: DiskFault },
    /// The harness is about to damage a stored record.
    Damage { record: Arc<str> },
    /// The node, which has just been killed, has lost its machine or its disk.
    Lost { node: Node, loss: Loss },
}

impl Fault {
    /// Whether it takes no time, and so is never ended.
    pub fn is_instant(&self) -> bool {
        matches!(
            self,
            Self::Reset(_) | Self::Damage { .. } | Self::Lost { .. }
        )
    }
}

/// How a node comes back, if not as it was.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    serde::Serialize,
    serde::Deserialize,
    schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Loss {
    /// Not even when faults end.
    Never,
    /// With nothing on its disk.
    Empty,
    /// With the disk of its latest `back-up`, or an empty one if it had none.
    Older,
}

/// How a disk misbehaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DiskFault {
    Full,
    Error,
    Slow,
    LostAnswer,
    FailedSync,
}

/// How a store call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StoreFailure {
    /// Nothing was written.
    Failed,
    /// It took effect, yet its caller got an error.
    AnswerLost,
    /// A commit does not show, but comes back at a restart unless another has followed it.
    Unsynced,
}
