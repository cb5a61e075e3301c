//! One line of plain words for each event.

use super::{Event, Index, Ledger};

impl Ledger {
    /// Says what happened at `index`, without the time. Secrets never appear.
    pub fn describe(&self, index: Index) -> String {
        format!("{:?}", self.entries[index].event)
    }

    /// Whether the event at `index` is background noise, which a timeline hides by default.
    pub fn is_routine(&self, index: Index) -> bool {
        matches!(self.entries[index].event, Event::Operation { .. })
    }
}
