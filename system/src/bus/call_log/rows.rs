//! The call log's two transactions: issuing an attempt, and recording what it proved.

use serde::{Deserialize, Serialize};

use super::basis::Destination;
use super::{Basis, Call, CallOutcome, Content, Evidence, Place};
use crate::bus::calls::StoredWait;
use crate::bus::{journal, pruning};
use crate::env::{Guard, Guards, Tx};
use crate::ids::{ChatId, Digest, Epoch, MessageId, RequestId, Sequence, SessionId, TopicId};
use crate::protocol::{Refusal, Refused};
use crate::registry::upkeep;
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
    /// A header that landed outside its topic, as it does while topics are switched off.
    StrayHeader(i64),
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
    /// The topic that refused the last attempt, being closed or gone.
    pub shut: Option<Place>,
    /// How many of a session's sent entries keep their rows.
    pub kept: usize,
    pub guards: Guards,
}

/// A row's digest, state, result and error, and whether an earlier attempt may show.
type Earlier = (Digest, CallState, Option<i64>, Option<Json<ApiError>>, bool);

pub(super) enum Issued {
    Now {
        to: Destination,
        again: bool,
        doubted: bool,
    },
    Earlier(CallOutcome),
    MustWait(ChatId),
}

pub(super) fn conflict<T, E: From<Refused>>(request: &RequestId) -> Result<T, E> {
    Refusal::AdmissionConflict.err(format!("{request} was first asked with other content"))
}

impl Attempt {
    pub fn issue(&self, tx: &Tx, commit: bool) -> TxResult<Issued> {
        let (call, request) = (&self.call, &self.call.request);
        let earlier: Option<Earlier> = tx.first(
            "SELECT digest, state, result, error, doubted FROM calls WHERE request = ?",
            [request],
        )?;
        let (again, is_topic) = (
            earlier.is_some(),
            matches!(call.content, Content::Topic { .. }),
        );
        let doubted = match earlier {
            Some((digest, ..)) if digest != self.digest => return conflict(request),
            Some((_, _, Some(id), ..)) => return Ok(Issued::Earlier(CallOutcome::Succeeded(id))),
            Some((.., Some(Json(error)), _)) if is_topic => {
                return Ok(Issued::Earlier(CallOutcome::Refused(error)));
            }
            _ if !self.guards.on(Guard::NoResendOnUnknown) => false,
            // A second message can be marked, and a second topic cannot.
            Some((_, CallState::Issued, ..))
                if is_topic || !self.guards.on(Guard::ResendInDoubt) =>
            {
                return Ok(Issued::Earlier(CallOutcome::Unknown));
            }
            Some((_, state, .., doubted)) => doubted || state == CallState::Issued,
            // A header that is owed again has a new request, and the doubt of those before it.
            None if matches!(call.basis, Basis::Header(_)) => tx.exists(
                "SELECT 1 FROM calls WHERE request > ?1 AND request < ?1 || ':' AND doubted",
                [request.stem()],
            )?,
            None => false,
        };
        let to = call.destination(tx, self.shut, self.guards)?;
        if self.waiting.contains(&to.place.chat) {
            return Ok(Issued::MustWait(to.place.chat));
        }
        if commit {
            call.advance_cursor(tx)?;
            tx.run(
                "INSERT INTO calls VALUES (?1, ?2, ?3, ?4, ?5, 'issued', 1, ?6, ?7, NULL, NULL, ?10, ?8, ?9)
                 ON CONFLICT DO UPDATE SET chat = ?4, topic = ?5, state = 'issued', error = NULL,
                     attempt = attempt + 1, epoch = ?6, issuer = ?7, doubted = ?8, answers = ?9",
                (
                    request,
                    &call.session,
                    &self.digest,
                    to.place.chat,
                    to.place.topic,
                    self.epoch,
                    self.issuer,
                    doubted,
                    call.answers(),
                    call.entry(),
                ),
            )?;
            if let Some(entry) = call.entry() {
                pruning::forget_calls(tx, &call.session, entry, self.kept)?;
            }
        }
        Ok(Issued::Now { to, again, doubted })
    }
}

/// Changes nothing unless the evidence is of the row's current attempt. Returns the chat's wait,
/// if it wrote one.
pub(super) fn record(tx: &Tx, evidence: &Evidence) -> TxResult<Option<StoredWait>> {
    let (state, result, error) = match &evidence.verdict {
        Verdict::Created(id) | Verdict::StrayHeader(id) => (CallState::Succeeded, Some(id), None),
        Verdict::Refused(error) => (CallState::Refused, None, Some(error)),
        Verdict::NotApplied(_) => (CallState::RetryWait, None, None),
    };
    let issued: Option<(SessionId, ChatId, Option<TopicId>, Option<Sequence>)> = tx.first(
        "SELECT session, chat, topic, answers FROM calls
         WHERE request = ? AND issuer = ? AND state = 'issued'",
        (&evidence.request, evidence.issuer),
    )?;
    let Some((session, chat, topic, answers)) = issued else {
        return Ok(None);
    };
    tx.run(
        "UPDATE calls SET state = ?, result = ?, error = ? WHERE request = ?",
        (state, result, error.map(Json), &evidence.request),
    )?;
    match &evidence.verdict {
        Verdict::NotApplied(Some(wait)) => return wait.store(tx).map(Some),
        // The leader's own notices belong to no session.
        _ if session.as_str().is_empty() => {}
        // A topic's id is that of its creation message, which is the session's too.
        Verdict::Created(id) => {
            tx.run(
                "INSERT OR IGNORE INTO messages VALUES (?, ?, ?)",
                (chat, id, &session),
            )?;
            answers.map_or(Ok(()), |row| {
                journal::answered(tx, row, Some(MessageId(*id)))
            })?;
        }

        Verdict::Refused(error) if error.is_missing_topic() => {
            upkeep::flag_missing(tx, &session, Place { chat, topic })?;
        }
        Verdict::StrayHeader(_) | Verdict::Refused(_) | Verdict::NotApplied(None) => {}
    }
    Ok(None)
}
