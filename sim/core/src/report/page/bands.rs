//! What lasts: downtime, partitions and other faults.

use serde::Serialize;

use super::Lane;
use crate::ledger::{Evidence, Fault, FaultId, General, Index, Ledger, Node, Party};

/// A stretch of a lane, between two events. The first labels it.
pub struct Band {
    pub(super) lane: Lane,
    pub(super) kind: BandKind,
    pub(super) from: Index,
    /// Without it, until the end of the run.
    pub(super) to: Option<Index>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum BandKind {
    Leader,
    Down,
    Paused,
    Partition,
    Trouble,
}

/// Collects bands. A later event ends one by naming its cause, a `C`.
pub struct Bands<C> {
    pub found: Vec<Band>,
    open: Vec<(C, usize)>,
}

impl<C> Default for Bands<C> {
    fn default() -> Self {
        Self {
            found: Vec::new(),
            open: Vec::new(),
        }
    }
}

impl<C> Bands<C> {
    pub fn open(&mut self, cause: C, lane: Lane, kind: BandKind, from: Index) {
        self.open.push((cause, self.found.len()));
        self.found.push(Band {
            lane,
            kind,
            from,
            to: None,
        });
    }

    pub fn close(&mut self, at: Index, ends: impl Fn(&C) -> bool) {
        for (_, band) in self.open.extract_if(.., |(cause, _)| ends(cause)) {
            self.found[band].to = Some(at);
        }
    }
}

#[derive(PartialEq)]
enum Cause {
    Down(Node),
    Fault(FaultId),
}

pub(super) fn general<E: Evidence>(ledger: &Ledger<E>) -> Vec<Band> {
    let mut bands = Bands::default();
    for (index, event) in ledger.general() {
        match event {
            General::Booted(boot) => bands.close(index, |cause| *cause == Cause::Down(boot.node)),
            General::Killed { boot, .. } | General::Exited { boot, .. } => {
                bands.open(
                    Cause::Down(boot.node),
                    Lane::Node(boot.node),
                    BandKind::Down,
                    index,
                );
            }
            General::FaultBegan { id, fault } => {
                for (lane, kind) in of_fault(&fault) {
                    bands.open(Cause::Fault(id), lane, kind, index);
                }
            }
            General::FaultEnded(id) => bands.close(index, |cause| *cause == Cause::Fault(id)),
            _ => {}
        }
    }
    bands.found
}

fn of_fault(fault: &Fault) -> Vec<(Lane, BandKind)> {
    match fault {
        Fault::Pause(_) => vec![(Lane::of_fault(fault), BandKind::Paused)],
        Fault::Clock { .. } | Fault::Disk { .. } => {
            vec![(Lane::of_fault(fault), BandKind::Trouble)]
        }
        // The smaller side is the one that is cut off. A shared store has no lane.
        Fault::Partition { from, to, .. } => {
            let sides = [from, to].map(|side| {
                let lanes = side.iter().filter_map(|party| match party {
                    Party::Node(node) => Some(Lane::Node(*node)),
                    Party::Service => Some(Lane::Service),
                    Party::SharedStore => None,
                });
                Vec::from_iter(lanes.map(|lane| (lane, BandKind::Partition)))
            });
            let sides = sides.into_iter().filter(|side| !side.is_empty());
            sides.min_by_key(Vec::len).unwrap_or_default()
        }
        Fault::Reset(_) | Fault::Damage { .. } | Fault::Lost { .. } => Vec::new(),
    }
}
