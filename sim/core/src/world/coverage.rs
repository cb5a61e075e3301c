//! Which parts of the system a run reached.

use std::collections::BTreeMap;

use crate::ledger::Point;

/// Counts for one run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    pub windows: BTreeMap<&'static str, Visits>,
    /// Labelled operations begun; `crashed` counts deaths on either side of one.
    pub operations: BTreeMap<&'static str, Visits>,
    /// Recovery branches taken, by name.
    pub recoveries: BTreeMap<&'static str, u64>,
}

impl Coverage {
    pub(super) fn count(&mut self, point: Point, crashed: bool) {
        if matches!(point, Point::After(_)) && !crashed {
            return;
        }
        let visits = match point {
            Point::Window(window) => self.windows.entry(window).or_default(),
            Point::Before(op) | Point::After(op) => self.operations.entry(op).or_default(),
        };
        visits.reached += u64::from(!matches!(point, Point::After(_)));
        visits.crashed += u64::from(crashed);
    }
}

/// How often processes stood at a place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Visits {
    pub reached: u64,
    /// Visits during which a step killed the process.
    pub crashed: u64,
}
