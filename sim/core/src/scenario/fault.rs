//! What can go wrong with any system: with its machines, its network and its disks.
//!
//! In a file a duration `D` is a range. In a plan it has been drawn.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Jump, Node, Party, is_default};
pub use crate::ledger::Loss;

/// A general fault. Each variant's name, in kebab case, is its key in a file.
#[derive(
    Clone,
    Debug,
    PartialEq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[serde(
    rename_all = "kebab-case",
    bound(
        serialize = "D: Serialize, Jump<D>: Serialize",
        deserialize = "D: Deserialize<'de> + From<Duration>, Jump<D>: Deserialize<'de>"
    )
)]
#[strum(serialize_all = "kebab-case")]
#[schemars(bound = "D: JsonSchema + Serialize + From<Duration>, Jump<D>: JsonSchema + Serialize")]
pub enum FaultStep<D = Duration> {
    Crash(Crash<D>),
    Pause(Pause<D>),
    Partition(Partition<D>),
    /// The node's connections are reset.
    Reset(OnNode),
    Clock(Clock<D>),
    Disk(Disk<D>),
    FailWrite(FailWrite),
    /// The node's disk is copied, for a crash with `returns = "older"` to put back.
    BackUp(OnNode),
    /// From here on, delays and other luck are drawn anew, keyed by this step's id.
    Reseed(Reseed),
}

impl<D> FaultStep<D> {
    /// The same fault with each duration converted.
    pub fn map<E>(self, mut time: impl FnMut(D) -> E) -> FaultStep<E> {
        match self {
            Self::Crash(Crash {
                node,
                down,
                power,
                returns,
            }) => FaultStep::Crash(Crash {
                node,
                down: time(down),
                power,
                returns,
            }),
            Self::Pause(Pause { node, lasts }) => FaultStep::Pause(Pause {
                node,
                lasts: time(lasts),
            }),
            Self::Partition(Partition {
                between,
                lasts,
                one_way,
            }) => FaultStep::Partition(Partition {
                between,
                lasts: time(lasts),
                one_way,
            }),
            Self::Clock(Clock { node, jump, drift }) => {
                let jump = jump.map(|Jump { backward, by }| Jump {
                    backward,
                    by: time(by),
                });
                FaultStep::Clock(Clock { node, jump, drift })
            }
            Self::Disk(disk) => FaultStep::Disk(disk.map(time)),
            Self::Reset(same) => FaultStep::Reset(same),
            Self::FailWrite(same) => FaultStep::FailWrite(same),
            Self::BackUp(same) => FaultStep::BackUp(same),
            Self::Reseed(same) => FaultStep::Reseed(same),
        }
    }

    /// Every node that it points at.
    pub fn nodes_mut(&mut self) -> Vec<&mut Node> {
        match self {
            Self::Crash(Crash { node, .. })
            | Self::Pause(Pause { node, .. })
            | Self::Reset(OnNode { node })
            | Self::BackUp(OnNode { node })
            | Self::Clock(Clock { node, .. }) => vec![node],
            Self::Partition(cut) => cut
                .between
                .iter_mut()
                .flatten()
                .filter_map(Party::node_mut)
                .collect(),
            Self::Disk(disk) => Vec::from_iter(disk.target.node_mut()),
            Self::FailWrite(_) | Self::Reseed(_) => Vec::new(),
        }
    }
}

impl<D, F> Disk<D, F> {
    pub fn map<E>(self, time: impl FnMut(D) -> E) -> Disk<E, F> {
        Disk {
            target: self.target,
            fault: self.fault,
            lasts: self.lasts.map(time),
        }
    }
}

/// A node's process dies, and starts again later.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    rename_all = "kebab-case",
    bound(deserialize = "D: Deserialize<'de> + From<Duration>")
)]
#[schemars(bound = "D: JsonSchema + Serialize + From<Duration>")]
pub struct Crash<D = Duration> {
    pub node: Node,
    #[serde(default = "one_second::<D>")]
    pub down: D,
    /// The machine loses power: sockets go silent, and what was not synced is lost.
    #[serde(default, skip_serializing_if = "is_default")]
    pub power: bool,
    /// What becomes of the machine. By default it comes back with its disk.
    pub returns: Option<Loss>,
}

impl Crash {
    /// One that the machine survives.
    pub fn of(node: Node, down: Duration, power: bool) -> FaultStep {
        FaultStep::Crash(Self {
            node,
            down,
            power,
            returns: None,
        })
    }
}

fn one_second<D: From<Duration>>() -> D {
    Duration::from_secs(1).into()
}

/// A node freezes while clocks run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Pause<D = Duration> {
    pub node: Node,
    #[serde(rename = "for")]
    pub lasts: D,
}

/// Packets between two sides are held.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Partition<D = Duration> {
    pub between: [Vec<Party>; 2],
    #[serde(rename = "for")]
    pub lasts: D,
    /// Holds only what the first side sends to the second.
    #[serde(default, skip_serializing_if = "is_default")]
    pub one_way: bool,
}

/// A node's wall clock jumps, or its clocks change pace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    rename_all = "kebab-case",
    bound(
        serialize = "Jump<D>: Serialize",
        deserialize = "Jump<D>: Deserialize<'de>"
    )
)]
#[schemars(bound = "D: JsonSchema, Jump<D>: JsonSchema + Serialize")]
pub struct Clock<D = Duration> {
    pub node: Node,
    pub jump: Option<Jump<D>>,
    /// Seconds on the node per true second.
    pub drift: Option<f64>,
}

/// A disk misbehaves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Disk<D = Duration, F = DiskFault> {
    /// A node, or a store that the nodes share.
    pub target: Party,
    pub fault: F,
    /// Without it, until faults end.
    #[serde(rename = "for")]
    pub lasts: Option<D>,
}

/// How a disk misbehaves.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
pub enum DiskFault {
    Full,
    /// Writes fail.
    Error,
    Slow,
    /// Writes take effect, and report failure.
    LostAnswer,
    /// Syncs fail. What was written may or may not show after a restart.
    FailedSync,
}

/// The one write at the step's `when = "before:..."` reports failure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct FailWrite {
    /// The write takes effect all the same.
    #[serde(default, skip_serializing_if = "is_default")]
    pub applied: bool,
    /// Its sync fails: the commit does not show, but does after a restart unless another followed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reappears: bool,
}

/// An action that needs only its node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct OnNode {
    pub node: Node,
}

/// It has no fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reseed {}
