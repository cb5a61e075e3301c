//! Invariants that a campaign adds to a system's own.

use std::{fmt, sync::Arc};

use crate::ledger::Ledger;

type Check<E> = dyn Fn(&Ledger<E>) -> Result<(), String> + Send + Sync;

/// Judged on the whole ledger at the end of each run. `check` returns what it saw when it is broken.
#[derive(Clone)]
pub struct Custom<E> {
    pub name: Arc<str>,
    pub check: Arc<Check<E>>,
}

impl<E> fmt::Debug for Custom<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Custom").field(&self.name).finish()
    }
}
