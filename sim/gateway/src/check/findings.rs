//! What checkers are.

use super::facts::{Facts, FileDelta, Tx};
use super::{Invariant, Obligation};
use crate::ledger::{Event, Excused};

pub(super) type Findings = pinfall_core::judge::Findings<Invariant>;

/// Judges some invariants. The facts it is given already include the event at hand.
pub(super) trait Checker {
    /// Any event but a commit or a file's change.
    fn event(&mut self, _facts: &Facts, _out: &mut Findings, _event: &Event) {}
    /// A transaction of the gateway's.
    fn commit(&mut self, _facts: &Facts, _out: &mut Findings, _tx: &Tx) {}
    fn file(&mut self, _facts: &Facts, _out: &mut Findings, _file: &FileDelta) {}
    /// Lists what must still happen.
    fn owed(&self, _facts: &Facts, _owed: &mut Vec<Obligation>) {}
    /// Lists what the scripted operator may resolve.
    fn excused(&self, _facts: &Facts, _items: &mut Vec<Excused>) {}
}
