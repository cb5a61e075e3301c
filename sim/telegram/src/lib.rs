//! A model of the Telegram Bot API server, and a [judge] of what its users saw.
//!
//! [`Model`] is a pure state machine: time is passed in, and answers and [`Event`]s are polled
//! out. [`Server`] puts HTTP/1.1 in front of it, on any stream and any clock. Neither shares types
//! or logic with the gateway's client, so one mistake cannot hide on both sides.
//!
//! Left out: uploads but documents, inline mode, reactions, delivery to webhooks, and all rate limits but a group's.

mod call;
mod chat;
mod describe;
mod event;
mod faults;
mod files;
mod front;
mod ids;
pub mod judge;
mod keyboard;
mod markup;
mod menus;
mod messages;
mod model;
mod params;
mod people;
mod polling;
mod queue;
mod rate;
mod response;
mod setup;
mod shapes;
pub mod steps;
mod topics;

#[cfg(test)]
mod tests;

pub use call::*;
pub use describe::Witness;
pub use event::*;
pub use faults::{Injection, Restart};
pub use files::{Attachment, Media, fingerprint};
pub use front::{Clock, Server};
#[doc(hidden)]
pub use front::{HttpRequest, Reply, converse, read_body};
pub use ids::*;
pub use model::Model;
pub use params::Params;
pub use people::{Form, Keyboard, TopicChange, Unavailable};
pub use response::Response;
pub use setup::*;
