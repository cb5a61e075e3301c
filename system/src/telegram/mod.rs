//! The Bot API client: requests, the updates that come back, and what an answer proves.

mod client;
mod inquiry;
mod method;
mod outcome;
mod rich;
pub(crate) mod update;

pub(crate) use self::client::{Api, Connection};
pub use self::inquiry::Inquiry;
pub(crate) use self::method::{Markup, Method, Quote};
pub(crate) use self::outcome::{ApiError, Outcome, secret_half};
