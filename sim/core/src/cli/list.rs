//! `list`: names, one a line, each with what there is to say about it.

use super::{Outcome, Program, args::Listing, output::print, selection::scenarios};
use crate::{
    report::Verdict,
    scenario::{Guard, Operation, Scenario},
};

pub(super) fn list<S: Program>(what: Listing) -> Outcome {
    let (names, row) = (S::vocabulary(), |name: &str, about: &str| {
        (name.to_owned(), about.to_owned())
    });
    let rows: Vec<(String, String)> = match what {
        Listing::Windows => names.windows.iter().map(|name| row(name, "")).collect(),
        Listing::Invariants => names
            .invariants
            .iter()
            .map(|(name, promise)| row(name, promise))
            .collect(),
        Listing::Guards => names.guards.iter().map(guard).collect(),
        Listing::Operations => names.operations.iter().map(operation).collect(),
        Listing::Scenarios => scenarios::<S>(&[])?.iter().map(scenario).collect(),
    };
    let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let lines = rows
        .iter()
        .map(|(name, about)| format!("{name:<width$}  {about}").trim_end().to_owned() + "\n");
    print(lines.collect::<String>())?;
    Ok(Verdict::Pass)
}

fn guard(guard: &Guard) -> (String, String) {
    let about = guard
        .purpose
        .map(|(invariant, bug)| format!("without it, {bug} ({invariant})"));
    (guard.name.into(), about.unwrap_or_default())
}

fn operation(op: &Operation) -> (String, String) {
    (
        op.name.into(),
        if op.is_write { "write" } else { "call" }.into(),
    )
}

fn scenario<S: Program>(scenario: &Scenario<S>) -> (String, String) {
    let words: Vec<_> = scenario.description().split_whitespace().collect();
    (scenario.name().into(), words.join(" "))
}
