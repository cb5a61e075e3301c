//! The places in the gateway where a step can stop a process.

use std::fmt;

use strum::VariantArray;

use super::{Op, Window};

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
