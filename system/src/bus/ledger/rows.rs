//! The ledger's two transactions: issuing an attempt, and recording what it proved.

use serde::{Deserialize, Serialize};

use super::{Call, CallOutcome, Evidence, Place};
use crate::bus::calls::StoredWait;
use crate::env::{Guard, Guards, Tx};
use crate::ids::{ChatId, Digest, Epoch, RequestId, SessionId, TopicId};
use crate::protocol::{Refusal, Refused};
use crate::registry::{Entry, upkeep};
use crate::runtime::TxResult;
use crate::sql::{Json, words};
use crate::telegram::ApiError;

words! {
    enum CallState { Issued, RetryWait, Succeeded, Refused }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Verdict {
    Created(i64),
    Refused(ApiError),
    /// A 429, a 401, or a request never written: the same id may be tried again.
    NotApplied(Option<StoredWait>),
}

#[derive(Clone)]
pub(super) struct Attempt {
    pub call: Call,
    pub digest: Digest,
    pub epoch: Epoch,
    pub issuer: i64,
    /// Chats under a `retry_after`.
    pub waiting: Vec<ChatId>,
    pub guards: Guards,
}

/// A row's digest, state, result and error.
type Earlier = (Digest, CallState, Option<i64>, Option<Json<ApiError>>);

pub(super) enum Issued {
    Now { place: Place, again: bool },
    Earlier(CallOutcome),
    MustWait(ChatId),
}

pub(super) fn conflict<T, E: From<Refused>>(request: &RequestId) -> Result<T, E> {
    Refusal::AdmissionConflict.err(format!("{request} was first asked with other content"))
}

impl Attempt {
    pub fn issue(&self, tx: &Tx, commit: bool) -> TxResult<Issued> {
        let Call {
            request,
            session,
            basis,
            ..
        } = &self.call;
        let earlier: Option<Earlier> = tx.first(
            "SELECT digest, state, result, error FROM calls WHERE request = ?",
            [request],
        )?;
        let again = earlier.is_some();
        match earlier {
            Some((digest, ..)) if digest != self.digest => return conflict(request),
            Some((_, _, Some(id), _)) => return Ok(Issued::Earlier(CallOutcome::Succeeded(id))),
            Some((.., Some(Json(error)))) => {
                return Ok(Issued::Earlier(CallOutcome::Refused(error)));
            }
            Some((_, CallState::Issued, ..)) if self.guards.on(Guard::NoResendOnUnknown) => {
                return Ok(Issued::Earlier(CallOutcome::Unknown));
            }
            _ => {}
        }
        let entry = Entry::load(tx, session)?;
        let place = basis.check(tx, &entry, self.guards)?;
        if self.waiting.contains(&place.chat) {
            return Ok(Issued::MustWait(place.chat));
        }
        if commit {
            basis.advance_cursor(tx, entry)?;
            tx.run(
                "INSERT INTO calls VALUES (?1, ?2, ?3, ?4, ?5, 'issued', 1, ?6, ?7, NULL, NULL)
                 ON CONFLICT DO UPDATE SET chat = ?4, topic = ?5, state = 'issued',
                     attempt = attempt + 1, epoch = ?6, issuer = ?7",
                (
                    request,
                    session,
                    &self.digest,
                    place.chat,
                    place.topic,
                    self.epoch,
                    self.issuer,
                ),
            )?;
        }
        Ok(Issued::Now { place, again })
    }
}

/// Changes nothing unless the evidence is of the row's current attempt. Returns the chat's wait,
/// if it wrote one.
pub(super) fn record(tx: &Tx, evidence: &Evidence) -> TxResult<Option<StoredWait>> {
    let (state, result, error) = match &evidence.verdict {
        Verdict::Created(id) => (CallState::Succeeded, Some(id), None),
        Verdict::Refused(error) => (CallState::Refused, None, Some(error)),
        Verdict::NotApplied(_) => (CallState::RetryWait, None, None),
    };
    let issued: Option<(SessionId, ChatId, Option<TopicId>)> = tx.first(
        "SELECT session, chat, topic FROM calls WHERE request = ? AND issuer = ? AND state = 'issued'",
        (&evidence.request, evidence.issuer),
    )?;
    let Some((session, chat, topic)) = issued else {
        return Ok(None);
    };
    tx.run(
        "UPDATE calls SET state = ?, result = ?, error = ? WHERE request = ?",
        (state, result, error.map(Json), &evidence.request),
    )?;
    match &evidence.verdict {
        // A topic's id is that of its creation message, which is the session's too.
        Verdict::Created(id) => {
            tx.run(
                "INSERT OR IGNORE INTO messages VALUES (?, ?, ?)",
                (chat, id, &session),
            )?;
        }
        Verdict::Refused(error) if error.is_missing_topic() => {
            upkeep::flag_missing(tx, &session, Place { chat, topic })?;
        }
        Verdict::NotApplied(Some(wait)) => return wait.store(tx).map(Some),
        Verdict::Refused(_) | Verdict::NotApplied(None) => {}
    }
    Ok(None)
}
