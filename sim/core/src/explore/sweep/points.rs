//! The points of a run: each side of each operation, and the faults to try there.

use std::{collections::BTreeMap, hash::Hash, time::Duration};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use crate::{
    explore::Suite,
    ledger::{Boot, Evidence, General, Index},
    scenario::{
        FaultStep, Node, Operation, Plan, Point, Step, StepId, Trigger, Watch,
        fault::{Crash, FailWrite},
    },
    world::Run,
};

pub(super) const DOWN: Duration = Duration::from_secs(1);
/// How long after a fault the cluster counts as recovering: a usual lease and an election.
pub(super) const RECOVERY: Duration = Duration::from_secs(15);

/// A position in the system's operations.
pub(super) type OperationId = usize;

/// One process standing at one side of one operation.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Visit {
    pub index: Index,
    pub at: Duration,
    pub op: OperationId,
    pub is_after: bool,
    pub node: u8,
    /// As a watch would count it.
    pub nth: u32,
    /// The last thing that its node finished, heartbeats and renewals aside.
    pub follows: Option<OperationId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Blow {
    Kill,
    PowerLoss,
    FailedWrite,
    LostAnswer,
}

/// A fault, and where it strikes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Strike {
    pub visit: Visit,
    pub blow: Blow,
}

impl Visit {
    pub fn first_faults(self, operations: &[Operation]) -> impl Iterator<Item = Strike> + use<> {
        let fails = operations[self.op].is_write && !self.is_after;
        let blows = [
            Blow::Kill,
            Blow::PowerLoss,
            Blow::FailedWrite,
            Blow::LostAnswer,
        ];
        blows
            .into_iter()
            .take(if fails { 4 } else { 2 })
            .map(move |blow| Strike { visit: self, blow })
    }
}

impl Strike {
    pub fn is_crash(self) -> bool {
        matches!(self.blow, Blow::Kill | Blow::PowerLoss)
    }

    /// As one more step for `plan`, which counts visits from the start, or from the step `after`.
    pub fn step<S: Suite>(
        self,
        plan: &Plan<S>,
        after: Option<StepId>,
        operations: &[Operation],
    ) -> Step<S> {
        let Visit {
            op,
            is_after,
            node,
            nth,
            ..
        } = self.visit;
        let side = if is_after {
            Point::After
        } else {
            Point::Before
        };
        let watch = Watch {
            point: side(operations[op].name),
            nth,
            on: Some(Node::Named(plan.nodes()[usize::from(node)].clone())),
            fallback: None,
        };
        let armed = after.map_or(Trigger::at(Duration::ZERO), |step| {
            Trigger::after(step, Duration::ZERO)
        });
        let fault = match self.is_crash() {
            true => Crash::of(Node::Here, DOWN, self.blow == Blow::PowerLoss),
            false => FaultStep::FailWrite(FailWrite {
                applied: self.blow == Blow::LostAnswer,
                reappears: false,
            }),
        };
        Step::new(
            plan.unused_id(),
            Trigger {
                watch: Some(watch),
                ..armed
            },
            fault,
        )
    }
}

/// The visits to operations from the event at `start` on.
pub(super) fn visits<S: Suite>(
    run: &Run<S>,
    start: Index,
    operations: &[Operation],
) -> impl Iterator<Item = Visit> {
    let ids = BTreeMap::from_iter(operations.iter().map(|op| op.name).zip(0..));
    let (mut counts, mut finished) = (BTreeMap::new(), BTreeMap::new());
    let entries = run.ledger.entries().iter().enumerate().skip(start);
    entries.filter_map(move |(index, entry)| {
        let General::Operation {
            boot: Boot { node, .. },
            name,
            after: is_after,
        } = entry.event.general()?
        else {
            return None;
        };
        let op: OperationId = *ids.get(name)?;
        let nth = counts.entry((node, op, is_after)).or_insert(0);
        *nth += 1;
        let follows = match (operations[op].is_routine, is_after) {
            (true, _) => None,
            (false, true) => finished.insert(node, op),
            (false, false) => finished.get(&node).copied(),
        };
        Some(Visit {
            index,
            at: entry.at,
            op,
            is_after,
            node: node.0,
            nth: *nth,
            follows,
        })
    })
}

/// What followed a crash.
#[derive(Serialize, Deserialize)]
pub(super) struct Recovery {
    /// A power loss takes everything that a crash does, and what the first left unsynced too.
    pub strikes: Vec<Strike>,
    /// Equal for two crashes with nothing between them, and the very same events afterwards.
    pub story: u64,
    /// If no step came before the crash: equal for the same crash in the same start-up.
    pub start_up: Option<u64>,
}

impl Recovery {
    pub fn after<S: Suite>(crash: StepId, run: &Run<S>, operations: &[Operation]) -> Option<Self> {
        let entries = run.ledger.entries();
        let (struck, _) = run.ledger.general().find(
            |(_, event)| matches!(event, General::StepFired { step, .. } if *step == crash),
        )?;
        let until = entries[struck].at + RECOVERY;
        let visits =
            visits(run, struck, operations).filter(|visit| visit.at < until && visit.is_after);
        let last_effect = entries[..struck].iter().rposition(|entry| {
            !matches!(
                entry.event.general(),
                Some(General::Window { .. } | General::Operation { after: false, .. })
            )
        });
        let mut story = Xxh3Default::new();
        (last_effect, &entries[struck..]).hash(&mut story);
        let is_start_up = !run
            .ledger
            .general()
            .any(|(index, event)| index < struck && matches!(event, General::StepFired { .. }));
        let start_up = is_start_up.then(|| {
            let mut start_up = Xxh3Default::new();
            // The step's id differs between scenarios. The next event says what it did.
            (&entries[..struck], entries.get(struck + 1)).hash(&mut start_up);
            start_up.digest()
        });
        Some(Self {
            start_up,
            strikes: visits
                .map(|visit| Strike {
                    visit,
                    blow: Blow::PowerLoss,
                })
                .collect(),
            story: story.digest(),
        })
    }
}
