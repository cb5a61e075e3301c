//! Pinfall's suite for the gateway: its scenario keys, the actors around it, and its invariants.
//!
//! It uses only what `pinfall-core` offers to any crate.

mod bot;
mod check;
mod cli;
mod guards;
mod invariant;
pub mod ledger;
mod page;
mod real;
mod scenario;
mod suite;
mod world;

use pinfall_telegram as telegram;

/// The gateway, as a system under test.
#[derive(Clone, Debug, PartialEq)]
pub struct Gateway;
