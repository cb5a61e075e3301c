//! `pinfall list`: names, one a line, each with what there is to say about it.

use strum::{IntoEnumIterator, VariantArray};

use super::{Outcome, args::Listing, output::print};
use crate::{
    check::Invariant,
    explore::purpose,
    report::Verdict,
    scenario::{Op, Point, Scenario, Window},
    world::Guard,
};

pub(super) fn list(what: Listing) -> Outcome {
    let rows: Vec<(String, String)> = match what {
        Listing::Windows => Window::VARIANTS
            .iter()
            .map(|window| (window.to_string(), String::new()))
            .collect(),
        Listing::Invariants => Invariant::iter()
            .map(|invariant| (invariant.to_string(), invariant.summary().into()))
            .collect(),
        Listing::Guards => Guard::VARIANTS.iter().copied().map(guard).collect(),
        Listing::Operations => Op::VARIANTS.iter().copied().map(operation).collect(),
        Listing::Scenarios => Scenario::built_in().iter().map(scenario).collect(),
    };
    let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let lines = rows
        .iter()
        .map(|(name, about)| format!("{name:<width$}  {about}").trim_end().to_owned() + "\n");
    print(lines.collect::<String>())?;
    Ok(Verdict::Pass)
}

fn guard(guard: Guard) -> (String, String) {
    let (invariant, bug) = purpose(guard);
    (
        guard.to_string(),
        format!("without it, {bug} ({invariant})"),
    )
}

fn operation(op: Op) -> (String, String) {
    let kind = if Point::Before(op).precedes_write() {
        "write"
    } else {
        "call"
    };
    (op.to_string(), kind.into())
}

fn scenario(scenario: &Scenario) -> (String, String) {
    let words: Vec<_> = scenario.description().split_whitespace().collect();
    (scenario.name().into(), words.join(" "))
}
