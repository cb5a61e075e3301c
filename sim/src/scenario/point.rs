//! The places in the gateway where a step can stop a process.

use std::fmt;

use strum::VariantArray;

use super::{Op, Window};
use crate::ledger::{self, Event};

/// A place in the gateway where a process can be stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Point {
    Window(Window),
    /// About to make a durable write or an outward call.
    Before(Op),
    /// Having made it, and not yet acted on its result.
    After(Op),
}

impl Point {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let operations = Op::VARIANTS
            .iter()
            .flat_map(|&op| [Self::Before(op), Self::After(op)]);
        Window::VARIANTS
            .iter()
            .copied()
            .map(Self::Window)
            .chain(operations)
    }

    /// Whether `fail-write` can act here.
    pub(crate) fn precedes_write(self) -> bool {
        // The labels list every write ahead of the first call.
        matches!(self, Self::Before(op) if op < Op::GetMe)
    }

    /// Who stood where, if `event` is a visit.
    pub(crate) fn visited(event: &Event) -> Option<(ledger::Node, Self)> {
        match *event {
            Event::Window { boot, name } => Some((boot.node, Self::Window(name.parse().ok()?))),
            Event::Operation { boot, name, after } => {
                let side = if after { Self::After } else { Self::Before };
                Some((boot.node, side(name.parse().ok()?)))
            }
            _ => None,
        }
    }

    /// The point that a step's `when` names.
    pub(crate) fn named(name: &str) -> Option<Self> {
        match name.split_once(':') {
            Some(("before", op)) => op.parse().ok().map(Self::Before),
            Some(("after", op)) => op.parse().ok().map(Self::After),
            _ => name.parse().ok().map(Self::Window),
        }
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Window(window) => window.fmt(f),
            Self::Before(op) => write!(f, "before:{op}"),
            Self::After(op) => write!(f, "after:{op}"),
        }
    }
}
