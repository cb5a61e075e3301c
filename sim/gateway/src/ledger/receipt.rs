//! Receipt files as the harness reads them.

use pinfall_gateway::agent::Input;
use pinfall_gateway::ids::{DeliveryId, SessionId};
use pinfall_gateway::protocol::{DeliveryState, Reason};
use serde::Deserialize;

use super::rows::Text;

/// The contents of `<session>/<delivery>.json`, apart from the generation of its last write.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Receipt {
    pub id: DeliveryId,
    pub session: SessionId,
    pub digest: Text,
    pub input: Input,
    pub state: DeliveryState,
    /// The keys of the original and the retry.
    pub admissions: Vec<Text>,
    pub retry: Option<Retry>,
    pub ticket: Option<Ticket>,
    pub reply: Option<String>,
    pub error: Option<String>,
    pub reason: Option<Reason>,
}

/// What became of the single retry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Retry {
    Marked,
    Declined,
}

/// Marks an imported legacy message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct Ticket {
    pub sequence: Option<u64>,
    /// A legacy consumer took it.
    pub claimed: bool,
}

impl Receipt {
    /// Reads a file's bytes, unless they are no receipt.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok()
    }

    pub(crate) fn path(session: &SessionId, delivery: &DeliveryId) -> String {
        format!("{session}/{}.json", delivery.0)
    }

    /// The session and delivery that a path stands for.
    pub fn named_by(path: &str) -> Option<(SessionId, DeliveryId)> {
        let (session, delivery) = path.strip_suffix(".json")?.split_once('/')?;
        Some((session.into(), delivery.into()))
    }
}
