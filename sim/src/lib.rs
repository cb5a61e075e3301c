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

pub use pinfall_core::{Failure, Report, ScenarioError, Verdict};
pub use pinfall_gateway::env::Guard;
pub use pinfall_gateway_suite::{Gateway, ledger};
pub use pinfall_telegram as telegram;

/// A scenario for the gateway that has been read and checked.
pub type Scenario = pinfall_core::Scenario<Gateway>;
/// Scenarios for the gateway, and the seeds to run them under.
pub type Campaign = pinfall_core::Campaign<Gateway>;
