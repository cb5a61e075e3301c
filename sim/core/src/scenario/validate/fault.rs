//! Checks a general fault.

use super::{Checked, Names};
use crate::ledger;
use crate::scenario::{FaultStep, Format, Party, Place, Span, StepKeys, Vocabulary, outsider};

pub(super) fn check<S: Format>(
    fault: &FaultStep<Span>,
    keys: &StepKeys,
    names: &Names,
    vocabulary: &Vocabulary,
    place: Place,
) -> Checked {
    let takes_outsiders = matches!(fault, FaultStep::Partition(_) | FaultStep::Disk(_));
    for node in fault.clone().nodes_mut() {
        if !takes_outsiders || outsider::<S>(node).is_none() {
            names.target(node, keys, place)?;
        }
    }
    match fault {
        FaultStep::Disk(disk) => place.require(
            matches!(&disk.target, Party::Node(node) if outsider::<S>(node) != Some(ledger::Party::Service)),
            "target",
            "a disk belongs to a node, or to a store that the nodes share",
        ),
        FaultStep::Partition(partition) => {
            let [one, other] = &partition.between;
            place.require(
                !one.is_empty() && !other.is_empty(),
                "between",
                "each side needs a member",
            )?;
            let shared = one.iter().any(|party| other.contains(party));
            place.require(
                !shared,
                "between",
                "something stands on both sides of this partition",
            )
        }
        FaultStep::Clock(clock) => {
            place.require(
                clock.jump.is_some() || clock.drift.is_some(),
                "clock",
                "`clock` needs `jump` or `drift`",
            )?;
            let sane = clock
                .drift
                .is_none_or(|factor| (0.01..=100.0).contains(&factor));
            place.require(
                sane,
                "drift",
                "`drift` is a factor from 0.01 to 100, where 1 keeps true time",
            )
        }
        FaultStep::FailWrite(fail) if fail.applied && fail.reappears => place.require(
            false,
            "reappears",
            "a write that is `applied` shows at once",
        ),
        FaultStep::FailWrite(_) => place.require(
            keys
                .when
                .as_deref()
                .and_then(|when| vocabulary.point(when))
                .is_some_and(|point| vocabulary.precedes_write(point)),
            "fail-write",
            "`fail-write` needs `when = \"before:<write>\"` in the same step",
        ),
        _ => Ok(()),
}
}
