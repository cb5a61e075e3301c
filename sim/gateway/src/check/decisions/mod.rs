//! The invariants of decisions: asking a question, answering it, and continuing with the answer.

mod answers;
mod delivery;
mod outcomes;
mod toasts;

use super::findings::Checker;

pub(super) fn checkers() -> Vec<Box<dyn Checker>> {
    vec![
        Box::<outcomes::Outcomes>::default(),
        Box::<answers::Answers>::default(),
        Box::<delivery::Delivery>::default(),
        Box::<toasts::Toasts>::default(),
    ]
}
