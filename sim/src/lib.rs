//! A deterministic simulation harness for the Pinfall gateway.
//!
//! Load a scenario, add any invariants of your own, and run seeds inside an ordinary `#[test]`:
//!
//! ```
//! use pinfall::{Campaign, Scenario, ledger::Event};
//!
//! let scenario = Scenario::parse(
//!     "restart.toml",
//!     r#"
//!     duration = "10s"
//!     cluster = { nodes = ["a", "b"], sessions = { alpha = "b" } }
//!     step = [{ at = "2s..8s", crash = { node = "b" } }]
//!     "#,
//! )?;
//! Campaign::new([scenario])
//!     .seeds(0..3)
//!     .invariant("three-boots", |ledger| {
//!         let events = ledger.entries().iter().map(|entry| &entry.event);
//!         match events.filter(|event| matches!(event, Event::Booted(_))).count() {
//!             3 => Ok(()),
//!             boots => Err(format!("nodes started {boots} times")),
//!         }
//!     })
//!     .run()
//!     .assert_passed();
//! # Ok::<(), pinfall::ScenarioError>(())
//! ```

mod bot;
#[doc(hidden)]
pub mod check;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod engine;
mod explore;
pub mod ledger;
mod real;
mod report;
#[doc(hidden)]
pub mod scenario;
pub mod telegram;
#[doc(hidden)]
pub mod world;

#[doc(inline)]
pub use self::{
    explore::Campaign,
    report::{Failure, Report, Verdict},
    scenario::{Scenario, ScenarioError},
    world::Guard,
};
