//! What real runs left out, as text.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::{self, Formatter},
};

use super::{Outcome, Report};

/// By cause, what one scenario left out.
pub(super) struct Skipped<'a>(pub &'a Outcome);

impl fmt::Display for Skipped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut by_cause: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for (what, why) in &self.0.skipped {
            by_cause.entry(why).or_default().push(what);
        }
        by_cause
            .iter()
            .try_for_each(|(why, what)| writeln!(f, "  {why}: {}", what.join(", ")))
    }
}

/// Scenarios that left out the same things share a paragraph.
pub(super) struct AllSkipped<'a>(pub &'a Report);

impl fmt::Display for AllSkipped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut alike: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
        for (name, outcome) in &self.0.scenarios {
            if !outcome.skipped.is_empty() {
                let text = Skipped(outcome).to_string();
                alike.entry(text).or_default().insert(name);
            }
        }
        alike.into_iter().try_for_each(|(text, names)| {
            write!(
                f,
                "\nskipped in {}:\n{text}",
                Vec::from_iter(names).join(", ")
            )
        })
    }
}
