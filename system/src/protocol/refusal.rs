//! The ways a node says no.

use serde::{Deserialize, Serialize};

use crate::env::StoreError;
use crate::sql::words;

words! {
    pub enum Refusal {
        // Transient: try again under the same id.
        QueueFull, Draining, Moving, SessionBusy, StaleRoute, StaleGeneration, StaleEpoch,
        NotFound, OperationInProgress, StoreUnavailable, Unavailable,
        // Final.
        InvalidParams, PermissionDenied, AdmissionConflict, ProtocolError, Incompatible,
        AmbiguousTarget, SessionClosed, StaleTarget, AlreadyDecided, NotSent,
        /// Undetermined: ask again.
        OutcomeUnknown,
    }
}

impl Refusal {
    /// Whether asking again under the same id is pointless.
    pub fn is_final(self) -> bool {
        (Self::InvalidParams..=Self::NotSent).contains(&self)
    }

    pub(crate) fn because(self, detail: impl Into<String>) -> Refused {
        Refused {
            refusal: self,
            detail: detail.into(),
        }
    }

    /// [`Refusal::because`], as an error of whichever type the caller returns.
    pub(crate) fn err<T, E: From<Refused>>(self, detail: impl Into<String>) -> Result<T, E> {
        Err(self.because(detail).into())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
#[error("{refusal}: {detail}")]
pub struct Refused {
    pub refusal: Refusal,
    pub detail: String,
}

impl From<StoreError> for Refused {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Refused(refused) => refused,
            other => Refusal::StoreUnavailable.because(other.to_string()),
        }
    }
}
