//! The explore module.
