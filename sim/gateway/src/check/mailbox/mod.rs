//! The invariants of the mailbox: from a delivery's pin to its reply.

mod admissions;
mod answers;
mod custody;
mod order;
mod ownership;
mod pins;
mod turns;

use super::findings::Checker;

pub(super) fn checkers() -> Vec<Box<dyn Checker>> {
    vec![
        Box::new(ownership::Ownership),
        Box::<admissions::Admissions>::default(),
        Box::new(pins::Pins),
        Box::<answers::Answers>::default(),
        Box::<turns::Turns>::default(),
        Box::<order::Order>::default(),
        Box::<custody::Custody>::default(),
    ]
}
