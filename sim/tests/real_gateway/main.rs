//! The real `pinfall-gateway` program, with real files, sockets and signals, against the Telegram
//! model on loopback.
#![expect(
    clippy::disallowed_methods,
    reason = "these tests wait for real processes in real time"
)]

mod acp;
mod agents;
mod binary;
mod callers;
mod cluster;
mod content;
mod decoders;
mod garble;
mod keeping;
mod network;
mod opencode;
mod operating;
mod peers;
mod questions;
mod receipts;
mod relay;
mod releases;
mod requests;
mod secrets;
mod setup;
mod socket;
mod stores;
mod telegram;
