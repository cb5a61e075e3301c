//! The invariants of relocation: moving one session, and draining a node.

mod carried;
mod drains;
mod moves;

use super::findings::Checker;

pub(super) fn moves() -> Vec<Box<dyn Checker>> {
    vec![Box::new(moves::Moves), Box::new(drains::Drains)]
}

pub(super) fn carrying() -> Vec<Box<dyn Checker>> {
    vec![Box::<carried::Carried>::default()]
}
