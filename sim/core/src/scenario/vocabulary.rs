//! The names by which scenarios and reports know a system's insides.

use super::suggest;
use crate::ledger::Point;

/// Everything that a system names. A report lists all of it, so that a zero shows.
#[derive(Clone, Debug, Default)]
pub struct Vocabulary {
    pub windows: Vec<&'static str>,
    pub operations: Vec<Operation>,
    pub guards: Vec<Guard>,
    pub recoveries: Vec<&'static str>,
    /// Each invariant's name, and what it promises.
    pub invariants: Vec<(&'static str, &'static str)>,
    /// Happenings that a report's totals show even at zero.
    pub headlines: &'static [&'static str],
}

/// A kind of durable write or outward call.
#[derive(Clone, Copy, Debug)]
pub struct Operation {
    pub name: &'static str,
    /// Whether `fail-write` can act before it.
    pub is_write: bool,
    /// Whether it only keeps a node alive, so that a sweep lets the first few stand for the rest.
    pub is_routine: bool,
}

/// A safeguard whose removal is a known bug.
#[derive(Clone, Copy, Debug)]
pub struct Guard {
    pub name: &'static str,
    /// The invariant that is meant to catch its removal, and what goes wrong without it.
    pub purpose: Option<(&'static str, &'static str)>,
}

impl Vocabulary {
    pub fn points(&self) -> impl Iterator<Item = Point> {
        let sides = |op: &Operation| [Point::Before(op.name), Point::After(op.name)];
        let windows = self.windows.iter().copied().map(Point::Window);
        windows.chain(self.operations.iter().flat_map(sides))
    }

    /// The point that a step's `when` names.
    pub fn point(&self, name: &str) -> Option<Point> {
        self.points().find(|point| match point {
            Point::Window(window) => name == *window,
            Point::Before(op) => name.strip_prefix("before:") == Some(op),
            Point::After(op) => name.strip_prefix("after:") == Some(op),
        })
    }

    /// Whether `fail-write` can act here.
    pub fn precedes_write(&self, point: Point) -> bool {
        self.operations
            .iter()
            .any(|op| op.is_write && point == Point::Before(op.name))
    }

    pub fn guard_names(&self) -> impl Iterator<Item = &'static str> {
        self.guards.iter().map(|guard| guard.name)
    }

    pub fn guard(&self, name: &str) -> Result<&'static str, String> {
        self.guard_names()
            .find(|known| *known == name)
            .ok_or_else(|| {
                let help = suggest(name, self.guard_names().map(|name| -> &str { name }));
                format!(
                    "unknown guard `{name}`; {}",
                    help.as_deref().unwrap_or("this system has none")
                )
            })
    }
}
