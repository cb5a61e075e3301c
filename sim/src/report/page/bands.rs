//! What lasts: leadership, downtime, partitions and other faults.

use std::time::Duration;

use serde::Serialize;

use super::Lane;
use crate::{
    ledger::{
        Event, Fault, FaultId, Index, Ledger, Node, Party,
        rows::{Lease, Row},
    },
    telegram::{self, Condition},
};

#[derive(Serialize)]
pub(super) struct Band {
    lane: Lane,
    kind: Kind,
    from: f64,
    to: f64,
    label: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    Leader,
    Down,
    Paused,
    Partition,
    Trouble,
}

/// What a later event names to end a band.
#[derive(Clone, Copy, PartialEq)]
enum Cause {
    Lead(Node),
    Down(Node),
    Fault(FaultId),
    Telegram(Condition),
}

struct Finder<'a> {
    ledger: &'a Ledger,
    end: f64,
    now: f64,
    bands: Vec<Band>,
    open: Vec<(Cause, usize)>,
    lease: Option<&'a Lease>,
}

/// A band that nothing ends lasts until `end`.
pub(super) fn find(ledger: &Ledger, end: Duration) -> Vec<Band> {
    let mut finder = Finder {
        ledger,
        end: end.as_secs_f64(),
        now: 0.0,
        bands: Vec::new(),
        open: Vec::new(),
        lease: None,
    };
    for (index, entry) in ledger.entries().iter().enumerate() {
        finder.now = entry.at.as_secs_f64();
        finder.take(index, &entry.event);
    }
    finder.bands
}

impl<'a> Finder<'a> {
    fn take(&mut self, index: Index, event: &'a Event) {
        match event {
            Event::Booted(boot) => self.close(|cause| cause == Cause::Down(boot.node)),
            Event::Killed { boot, .. } | Event::Exited { boot, .. } => {
                self.close(|cause| cause == Cause::Lead(boot.node));
                self.open(
                    Cause::Down(boot.node),
                    Lane::of(boot.node),
                    Kind::Down,
                    index,
                );
            }
            Event::FaultBegan { id, fault } => self.fault(Cause::Fault(*id), fault, index),
            Event::FaultEnded(id) => self.close(|cause| cause == Cause::Fault(*id)),
            Event::Telegram(telegram::Event::Condition { condition, holds }) => {
                let this = Cause::Telegram(*condition);
                self.close(|cause| cause == this);
                if *holds {
                    self.open(this, Lane::TELEGRAM, Kind::Trouble, index);
                }
            }
            Event::Commit(commit) => {
                for change in &commit.changes {
                    if let Row::Lease(lease) = &change.row {
                        self.lease(lease, index);
                    }
                }
            }
            _ => {}
        }
    }

    fn lease(&mut self, lease: &'a Lease, index: Index) {
        let old = self.lease.replace(lease);
        if !lease.released && old.is_some_and(|old| old.secret == lease.secret) {
            return;
        }
        self.close(|cause| matches!(cause, Cause::Lead(_)));
        let mut nodes = self.ledger.nodes().iter().zip(0..);
        let holder = nodes.find(|(name, _)| *name == lease.holder.as_str());
        if let Some((_, position)) = holder.filter(|_| !lease.released) {
            let node = Node(position);
            self.open(Cause::Lead(node), Lane::of(node), Kind::Leader, index);
        }
    }

    fn fault(&mut self, cause: Cause, fault: &Fault, index: Index) {
        let lane = Lane::of_fault(fault);
        match fault {
            Fault::Pause(_) => self.open(cause, lane, Kind::Paused, index),
            Fault::Clock { .. } | Fault::Disk { .. } => {
                self.open(cause, lane, Kind::Trouble, index)
            }
            Fault::Partition { from, to, .. } => {
                // The smaller side is the one that is cut off. The authority has no lane.
                let lanes = [from, to].map(|side| {
                    let lanes = side.iter().filter_map(|party| match party {
                        Party::Node(node) => Some(Lane::of(*node)),
                        Party::Telegram => Some(Lane::TELEGRAM),
                        Party::Authority => None,
                    });
                    lanes.collect::<Vec<_>>()
                });
                let sides = lanes.into_iter().filter(|side| !side.is_empty());
                for lane in sides.min_by_key(Vec::len).unwrap_or_default() {
                    self.open(cause, lane, Kind::Partition, index);
                }
            }
            _ => {}
        }
    }

    /// The event at `index` begins the band, and labels it.
    fn open(&mut self, cause: Cause, lane: Lane, kind: Kind, index: Index) {
        self.open.push((cause, self.bands.len()));
        self.bands.push(Band {
            lane,
            kind,
            from: self.now,
            to: self.end,
            label: self.ledger.describe(index),
        });
    }

    fn close(&mut self, ends: impl Fn(Cause) -> bool) {
        for (_, band) in self.open.extract_if(.., |(cause, _)| ends(*cause)) {
            self.bands[band].to = self.now;
        }
    }
}
