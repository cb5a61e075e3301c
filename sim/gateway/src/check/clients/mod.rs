//! What producers, agents and operators are told. A gateway that refused everything would break no
//! other invariant.

mod effects;
mod inputs;
mod questions;
mod refusals;
mod status;
mod unasked;
mod waits;
mod words;

use super::findings::Checker;

pub(super) fn checkers() -> Vec<Box<dyn Checker>> {
    vec![
        Box::new(refusals::Refusals),
        Box::new(waits::Waits),
        Box::new(questions::Questions),
        Box::new(inputs::Inputs),
        Box::<effects::Effects>::default(),
        Box::<status::Status>::default(),
        Box::new(words::Words),
        Box::<unasked::Unasked>::default(),
    ]
}
