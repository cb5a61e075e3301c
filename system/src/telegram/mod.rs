//! The Bot API client: requests, the updates that come back, and what an answer proves.

mod client;
mod method;
mod outcome;
mod rich;
pub(crate) mod update;
mod verify;

pub(crate) use self::client::{Api, Connection};
pub(crate) use self::method::{Markup, Method, Quote};
pub(crate) use self::outcome::{ApiError, Outcome, secret_half};
pub use self::verify::verify_bot;
