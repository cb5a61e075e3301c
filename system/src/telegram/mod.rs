//! The Bot API client: requests, the updates that come back, and what an answer proves.

mod client;
mod method;
mod outcome;
pub(crate) mod update;

pub use self::client::verify_token;
pub(crate) use self::client::{Api, Connection};
pub(crate) use self::method::{Markup, Method, Quote};
pub(crate) use self::outcome::{ApiError, Outcome, secret_half};
