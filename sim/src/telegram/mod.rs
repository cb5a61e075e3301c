//! The telegram module.
