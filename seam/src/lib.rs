//! What a system that Pinfall tests depends on: sockets, files, randomness, windows and guards.
//!
//! In production this is a thin layer on tokio and std, and windows and guards compile to nothing.
//! Inside a simulated run the same calls reach the simulated machine. Tasks, timers and clocks need
//! no seam: use tokio's and std's.

/// Returns what `$call` gives on the simulated machine, if this thread is running one.
macro_rules! if_simulated {
    (|$machine:ident| $call:expr) => {
        #[cfg(feature = "simulation")]
        if let Some($machine) = crate::simulation::current() {
            return $call;
        }
    };
}

pub mod fs;
mod guards;
pub mod net;
#[cfg(feature = "simulation")]
#[doc(hidden)]
pub mod simulation;

pub use self::guards::Guards;

/// A random number: the operating system's in production, and the seed's in simulation.
#[expect(
    clippy::disallowed_methods,
    reason = "production's randomness comes from here"
)]
pub fn random() -> u64 {
    if_simulated!(|machine| machine.random());
    getrandom::u64().expect("the operating system has randomness")
}

/// Names the gap between two effects, so that a step can crash the process there:
/// `window!("paid-not-shipped")`.
#[macro_export]
macro_rules! window {
    ($name:literal) => {
        $crate::__window!($name)
    };
}

/// Whether a safeguard is in force, which it always is in production:
/// `if guard!("sync-log") { log.sync()?; }`. `guards` switches each off, to prove that an invariant
/// notices.
#[macro_export]
macro_rules! guard {
    ($name:literal) => {
        $crate::__guard!($name)
    };
}

#[cfg(not(feature = "simulation"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __window {
    ($name:literal) => {
        ()
    };
}

#[cfg(not(feature = "simulation"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __guard {
    ($name:literal) => {
        true
    };
}
