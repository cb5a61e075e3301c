//! The receipt file format, and how a receipt follows its admissions.

use serde::{Deserialize, Serialize};

use super::Mail;
use super::admissions::{Admission, Ending, Progress};
use crate::agent::{Input, SILENCE};
use crate::ids::{AdmissionKey, DeliveryId, Digest, Generation, SessionId};
use crate::protocol::{Answer, DeliveryState, Reason};

pub(super) const FORMAT_VERSION: u32 = 1;

/// One JSON file per session and delivery id, until the delivery is retired.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Receipt {
    pub version: u32,
    pub id: DeliveryId,
    /// The target, which is also the reply address: a reply goes to the session's topic.
    pub session: SessionId,
    /// The identity: the journal row's digest for an update, else the digest of `input`.
    pub digest: Digest,
    pub input: Input,
    /// Of the last write.
    pub generation: Generation,
    pub state: DeliveryState,
    /// The original, then the retry.
    pub admissions: Vec<AdmissionKey>,
    pub retry: Option<Retry>,
    /// Present on a ticket, and on whatever it became.
    pub ticket: Option<Ticket>,
    pub reply: Option<String>,
    pub error: Option<String>,
    pub reason: Option<Reason>,
    /// It is no file, but was made from a retired delivery's row.
    #[serde(skip)]
    pub retired: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Retry {
    Marked,
    Declined,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Ticket {
    pub sequence: Option<u64>,
    /// A legacy consumer took it.
    pub claimed: bool,
}

impl Receipt {
    pub fn mail(&self) -> Mail {
        Mail {
            id: self.id.clone(),
            digest: self.digest.clone(),
            input: self.input.clone(),
        }
    }

    pub fn pin(session: &SessionId, mail: Mail) -> Self {
        Self {
            version: FORMAT_VERSION,
            id: mail.id,
            session: session.clone(),
            digest: mail.digest,
            input: mail.input,
            generation: Generation::FIRST,
            state: DeliveryState::Pinned,
            admissions: Vec::new(),
            retry: None,
            ticket: None,
            reply: None,
            error: None,
            reason: None,
            retired: false,
        }
    }

    /// A bare pin is none: it may be withdrawn.
    pub fn is_custody(&self) -> bool {
        self.state != DeliveryState::Pinned || self.ticket.is_some()
    }

    pub fn with_state(&self, state: DeliveryState) -> Self {
        Self {
            state,
            ..self.clone()
        }
    }

    pub fn ended(&self, state: DeliveryState, reason: Reason) -> Self {
        Self {
            reason: Some(reason),
            ..self.with_state(state)
        }
    }

    /// Links `admissions`, and takes the state of the last.
    pub fn following(&self, admissions: &[Admission]) -> Self {
        let keys = admissions.iter().map(|admission| admission.key.clone());
        let linked = Self {
            admissions: keys.collect(),
            ..self.clone()
        };
        let Some(last) = admissions.last() else {
            return linked;
        };
        match (last.state, last.ending()) {
            (Progress::Queued, _) => linked.with_state(DeliveryState::Queued),
            (Progress::Started | Progress::Parked, _) => linked.with_state(DeliveryState::Claimed),
            (_, Some(Ending::Reply { text })) => Self {
                reply: Some(if text.trim() == SILENCE {
                    String::new()
                } else {
                    text.clone()
                }),
                ..linked.with_state(DeliveryState::Settled)
            },
            (_, Some(Ending::Failed { kind, error })) => Self {
                error: Some(error.clone()),
                ..linked.ended(DeliveryState::Failed, Reason::Failure(*kind))
            },
            (_, Some(Ending::Cancelled { reason })) => {
                linked.ended(DeliveryState::Cancelled, *reason)
            }
            (_, Some(Ending::Discarded) | None) => {
                linked.ended(DeliveryState::Ambiguous, Reason::UnknownTurn)
            }
        }
    }

    /// Whether a write may replace `self` with `next`.
    pub fn may_become(&self, next: &Self) -> bool {
        !self.state.is_final()
            && (&self.id, &self.session, &self.digest) == (&next.id, &next.session, &next.digest)
            && next.admissions.starts_with(&self.admissions)
    }

    pub fn answer(&self) -> Answer {
        Answer {
            session: self.session.clone(),
            id: self.id.clone(),
            state: self.state,
            reply: self.reply.clone(),
            error: self.error.clone(),
            reason: self.reason,
        }
    }
}
