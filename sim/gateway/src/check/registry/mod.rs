//! The invariants of the topic registry, and the bus's `stable-binding`, which it carries out.

mod archive;
mod authority;
mod binding;
mod header;
mod titles;
mod topics;

use super::findings::Checker;

pub(super) fn checkers() -> Vec<Box<dyn Checker>> {
    vec![
        Box::<authority::Authority>::default(),
        Box::<binding::Binding>::default(),
        Box::<topics::Topics>::default(),
        Box::new(archive::Archive),
        Box::new(header::Headers),
        Box::<titles::Titles>::default(),
    ]
}
