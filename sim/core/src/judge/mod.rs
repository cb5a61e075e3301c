//! What judges of a ledger have in common.

mod custom;
mod findings;
mod verdict;

pub use self::{
    custom::Custom,
    findings::{Findings, Moment, in_order},
    verdict::*,
};
