//! The invariants of the bus: leadership, updates on their way in, and calls on their way out.

mod hammering;
mod leadership;
mod pacing;
mod polling;
mod rest;
mod room;
mod stopping;
mod succession;
mod updates;
mod waits;

use super::findings::Checker;

pub(super) fn leadership() -> Vec<Box<dyn Checker>> {
    vec![
        Box::<leadership::Leadership>::default(),
        Box::<stopping::Stopping>::default(),
        Box::<polling::Polling>::default(),
    ]
}

pub(super) fn traffic() -> Vec<Box<dyn Checker>> {
    vec![
        Box::<updates::Updates>::default(),
        Box::<waits::Waits>::default(),
        Box::<hammering::Hammering>::default(),
        Box::<rest::Rest>::default(),
        Box::<pacing::Pacing>::default(),
        Box::<room::Room>::default(),
        Box::<succession::Succession>::default(),
    ]
}
