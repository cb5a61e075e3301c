//! The ledger module.
