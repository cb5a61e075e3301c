//! The invariants of the mailbox: from a delivery's pin to its reply.

mod admissions;
mod answers;
mod causes;
mod custody;
mod order;
mod outbox;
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
        Box::<outbox::Outbox>::default(),
        Box::<custody::Custody>::default(),
    ]
}
