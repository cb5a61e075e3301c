//! Invariants that users add.

use std::fmt;
use std::sync::Arc;

use crate::ledger::Ledger;

type Check = dyn Fn(&Ledger) -> Result<(), String> + Send + Sync;

/// A user's own invariant, judged on the whole ledger at the end of each run.
#[derive(Clone)]
pub struct Custom {
    pub(super) name: Arc<str>,
    pub(super) check: Arc<Check>,
}

impl Custom {
    /// `check` returns what it saw when the invariant is broken.
    pub fn new(
        name: &str,
        check: impl Fn(&Ledger) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            check: Arc::new(check),
        }
    }
}

impl fmt::Debug for Custom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Custom").field(&self.name).finish()
    }
}
