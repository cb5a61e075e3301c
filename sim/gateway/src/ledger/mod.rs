//! What really happened in a run, as typed events in the order they happened.
//!
//! The ledger is the only thing that invariants judge and reports show.

mod describe;
mod event;
mod excused;
mod receipt;
pub mod rows;

pub(crate) use describe::outcome;
pub use event::*;
pub use excused::Excused;
pub use pinfall_core::ledger::{
    Boot, DiskFault, Fault, FaultId, Index, Node, Party, Source, Store, StoreFailure,
};
pub(crate) use pinfall_core::ledger::{Quoted, Short, masked};
pub use pinfall_telegram::judge::InvocationId;
pub use receipt::{Receipt, Retry, Ticket};

/// The events of one run.
pub type Ledger = pinfall_core::ledger::Ledger<Event>;
/// An event, and the simulated time since the start at which it happened.
pub type Entry = pinfall_core::ledger::Entry<Event>;
