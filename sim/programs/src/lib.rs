//! Unmodified programs under test: `pinfall crash` for any that keeps files, and scenarios for any
//! Telegram bot.
//!
//! Each module uses only those before it: `action`, `event`, `serve`, `folder`, `trace`, `launch`, `crash`, `bot`, `cli`.
#![cfg_attr(
    not(all(target_os = "linux", target_arch = "x86_64")),
    allow(dead_code)
)]

mod action;
mod cli;
mod event;
mod serve;

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod bot;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod crash;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod folder;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod launch;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod trace;

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
mod elsewhere;
#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
use self::elsewhere::{self as bot, self as crash};

pub use self::cli::{describe, main};

#[expect(
    clippy::disallowed_methods,
    reason = "real time tells that a real program hangs"
)]
fn real_now() -> std::time::Instant {
    std::time::Instant::now()
}
