//! A deterministic simulation harness for the Pinfall gateway.

pub mod check;
pub mod cli;
pub mod engine;
pub mod explore;
pub mod ledger;
pub mod report;
pub mod scenario;
pub mod telegram;
pub mod world;
