//! Made-up faults that suit any system.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::{Draw, Jump, Node, Party, fault::*};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    #[default]
    All,
    Crash,
    Pause,
    Partition,
    Reset,
    Clock,
    Disk,
    LostNode,
    LostDisk,
}

impl Kind {
    /// Makes up a fault of this kind, which must not be `All`.
    pub fn make(self, node: Node, draw: &mut Draw) -> FaultStep {
        let found = FAULTS
            .iter()
            .chain(&LOSSES)
            .find(|(kind, ..)| *kind == self);
        found.expect("each kind is listed").2(node, draw)
    }
}

/// Makes up a fault that hits a node.
pub(crate) type MakeFault = fn(Node, &mut Draw) -> FaultStep;

pub(crate) const FAULTS: [(Kind, u32, MakeFault); 6] = [
    (Kind::Crash, 8, |node, draw| {
        let node = if draw.percent(15) { Node::All } else { node };
        Crash::of(node, draw.outage(), draw.percent(60))
    }),
    (Kind::Pause, 3, |node, draw| {
        FaultStep::Pause(Pause {
            node,
            lasts: draw.outage(),
        })
    }),
    (Kind::Partition, 6, |node, draw| {
        let mut between = [vec![Party::Node(node)], vec![Party::Rest]];
        between.rotate_left(draw.pick(&[0, 1]));
        FaultStep::Partition(Partition {
            between,
            lasts: draw.outage(),
            one_way: draw.percent(30),
        })
    }),
    (Kind::Reset, 2, |node, _| FaultStep::Reset(OnNode { node })),
    (Kind::Clock, 1, |node, draw| {
        let jump = Jump {
            backward: draw.percent(50),
            by: draw.seconds(1, 3600),
        };
        let drift = draw.percent(40).then(|| draw.pick(&[0.5, 0.9, 1.1, 2.0]));
        FaultStep::Clock(Clock {
            node,
            jump: drift.is_none().then_some(jump),
            drift,
        })
    }),
    (Kind::Disk, 2, |node, draw| {
        FaultStep::Disk(Disk {
            target: Party::Node(node),
            fault: draw.pick(DiskFault::VARIANTS),
            lasts: Some(draw.outage() / 2),
        })
    }),
];

/// Few systems promise to survive these, so `all` leaves them out.
pub(crate) const LOSSES: [(Kind, u32, MakeFault); 3] = [
    (Kind::LostNode, 1, |node, draw| draw.loss(node, Loss::Never)),
    (Kind::LostDisk, 2, |node, draw| {
        let loss = draw.pick(&[Loss::Empty, Loss::Older]);
        draw.loss(node, loss)
    }),
    (Kind::LostDisk, 2, |_, _| {
        FaultStep::BackUp(OnNode { node: Node::All })
    }),
];
