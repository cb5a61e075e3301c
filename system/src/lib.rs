//! A Telegram gateway for AI agents that survives a crash between any two writes.

#[doc(hidden)]
pub mod agent;
pub mod config;
#[doc(hidden)]
pub mod env;
#[doc(hidden)]
pub mod ids;
#[doc(hidden)]
pub mod protocol;

mod node;
mod sql;

#[doc(hidden)]
pub use node::{StartError, Stopped, run};
