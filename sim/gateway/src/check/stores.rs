//! The judge of the stores: the facts, and the checkers that read them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use pinfall_core::ledger::Loss;
use pinfall_gateway::env::Op;

use super::facts::{Facts, Happened};
use super::findings::{Checker, Findings};
use super::prelude::{Event, Index, Node, Store};
use super::{
    Setup, bus, clients, decisions, leaks, limits, mailbox, processes, promptness, registry,
    relocation, status, storage,
};
use crate::ledger::{Entry, Fault, FileChange};

pub(super) struct Stores {
    pub facts: Facts,
    pub checkers: Vec<Box<dyn Checker>>,
    lost: LostWrites,
}

/// When one event breaks several invariants, the earlier checker's is reported first.
fn checkers(setup: &Setup) -> Vec<Box<dyn Checker>> {
    let checkers = [
        vec![Box::new(processes::Processes) as Box<dyn Checker>],
        bus::leadership(),
        decisions::checkers(),
        registry::checkers(),
        relocation::moves(),
        mailbox::checkers(),
        relocation::carrying(),
        bus::traffic(),
        clients::checkers(),
        vec![
            Box::new(storage::Storage),
            Box::new(limits::Limits),
            Box::<promptness::Promptness>::default(),
            Box::new(leaks::Leaks::new(setup)),
        ],
    ];
    checkers.into_iter().flatten().collect()
}

impl Stores {
    pub fn new(facts: Facts) -> Self {
        Self {
            checkers: checkers(&facts.setup),
            facts,
            lost: LostWrites::default(),
        }
    }

    pub fn look_only_from_outside(&mut self) {
        self.checkers = vec![
            Box::new(processes::Processes),
            Box::new(status::Status::default()),
            Box::new(leaks::Leaks::new(&self.facts.setup)),
        ];
    }

    /// Judges the entry at `index`, and says whether it was more than the harness's own doing.
    pub fn observe(&mut self, out: &mut Findings, entries: &[Entry], index: Index) -> bool {
        if self.lost.learn(index, &entries[index].event) {
            self.start_over(&entries[..index]);
        }
        self.judge(out, index, &entries[index])
    }

    /// A node has started on another disk, so what it wrote to the last one never happened. What it
    /// said and did stands, and the gateway is held to that from here on.
    fn start_over(&mut self, entries: &[Entry]) {
        self.facts = self.facts.blank();
        self.checkers = checkers(&self.facts.setup);
        let mut judged_before = Findings::default();
        for (index, entry) in entries.iter().enumerate() {
            let writer = match entry.event {
                Event::Commit(ref commit) => match commit.store {
                    Store::Local(node) => Some(node),
                    Store::Shared => None,
                },
                Event::File { node, .. }
                | Event::FaultBegan {
                    fault: Fault::Lost { node, .. },
                    ..
                } => Some(node),
                _ => None,
            };
            let is_lost = writer.is_some_and(|node| self.lost.covers(node, index));
            if let Some(node) = writer.filter(|_| !is_lost && self.lost.emptied.contains(&index)) {
                self.facts.empty_disk(node, index);
            }
            if !is_lost || matches!(entry.event, Event::FaultBegan { .. }) {
                self.judge(&mut judged_before, index, entry);
            }
            // All that a backup showed is durable on the disk that was made from it.
            if let Event::BackedUp(node) = entry.event
                && self.lost.covers(node, index)
            {
                for path in self.facts.unsynced_files(node) {
                    let event = Event::File {
                        node,
                        by: None,
                        path,
                        change: FileChange::Durable,
                    };
                    let at = entry.at;
                    self.judge(&mut judged_before, index, &Entry { at, event });
                }
            }
        }
    }

    fn judge(&mut self, out: &mut Findings, index: Index, entry: &Entry) -> bool {
        let happened = self.facts.learn(index, entry);
        (out.now, out.current) = (entry.at, Some(index));
        let (facts, checkers) = (&self.facts, self.checkers.iter_mut());
        match &happened {
            Happened::Commit(tx) => checkers.for_each(|c| c.commit(facts, out, tx)),
            Happened::File(file) => checkers.for_each(|c| c.file(facts, out, file)),
            Happened::Other => checkers.for_each(|c| c.event(facts, out, &entry.event)),
            Happened::Nothing => return false,
        }
        true
    }
}

/// A lost disk counts once its node has started on the new one. Until then others may go on from
/// what the node had written.
#[derive(Default)]
struct LostWrites {
    /// The nodes whose disks say whose they are. A copy of any other is as good as empty.
    stamped: BTreeSet<Node>,
    backed_up: BTreeMap<Node, Index>,
    /// Each loss, with the backup that the node was given.
    pending: BTreeMap<Node, Vec<(Option<Index>, Index)>>,
    rolled_back: Vec<(Node, Range<Index>)>,
    emptied: BTreeSet<Index>,
}

impl LostWrites {
    /// Says whether a loss has come to count.
    fn learn(&mut self, index: Index, event: &Event) -> bool {
        match *event {
            Event::Operation {
                boot,
                name,
                after: true,
            } if name == <&str>::from(Op::Stamp) => {
                self.stamped.insert(boot.node);
            }
            Event::BackedUp(node) => drop(match self.stamped.contains(&node) {
                true => self.backed_up.insert(node, index),
                false => self.backed_up.remove(&node),
            }),
            Event::FaultBegan {
                fault: Fault::Lost { node, loss },
                ..
            } => {
                let backup = self.backed_up.get(&node).filter(|_| loss == Loss::Older);
                match backup {
                    Some(_) => self.stamped.insert(node),
                    None => self.stamped.remove(&node),
                };
                self.pending
                    .entry(node)
                    .or_default()
                    .push((backup.copied(), index));
            }
            // A node that refuses its disk writes nothing to the authority.
            Event::Commit(ref commit) if commit.store == Store::Shared => {
                let started = commit.by.and_then(|by| self.pending.remove_entry(&by.node));
                let Some((node, losses)) = started else {
                    return false;
                };
                for (backup, lost) in losses {
                    match backup {
                        Some(backup) => self.rolled_back.push((node, backup..lost)),
                        None => drop(self.emptied.insert(lost)),
                    }
                }
                return true;
            }
            _ => {}
        }
        false
    }

    fn covers(&self, node: Node, index: Index) -> bool {
        let mut spans = self.rolled_back.iter();
        spans.any(|(loser, span)| *loser == node && span.contains(&index))
    }
}
