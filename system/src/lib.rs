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
#[doc(hidden)]
pub mod settings;

mod authority;
mod bus;
mod decisions;
mod mailbox;
mod markdown;
mod node;
mod notice;
mod registry;
mod relocation;
mod runtime;
mod sql;
mod telegram;
mod text;

#[doc(hidden)]
pub use node::{StartError, Stopped, run};
#[doc(hidden)]
pub use telegram::Inquiry;
