//! A model of the Telegram Bot API server.

mod event;

pub use event::*;
