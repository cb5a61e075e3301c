//! Admissions and the transcript: the session's queue, in the local database.

use serde::{Deserialize, Serialize};

use super::Mail;
use crate::agent::{Failure, Input, Outcome};
use crate::decisions::Request;
use crate::env::Tx;
use crate::ids::{AdmissionKey, DecisionId, DeliveryId, Digest, RebindId, SessionId};
use crate::protocol::{Reason, Refusal};
use crate::runtime::TxResult;
use crate::sql::{Json, row, words};

words! {
    pub(super) enum Progress { Queued, Started, Parked, Terminal, Unknown }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Ending {
    Reply {
        text: String,
    },
    Failed {
        kind: Failure,
        error: String,
    },
    Cancelled {
        reason: Reason,
    },
    /// It was `unknown`.
    Discarded,
}

/// What a parked turn needs in order to continue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Parked {
    pub request: Request,
    pub state: String,
    /// Only the agent's process that asked can continue.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub live: bool,
}

words! {
    pub(super) enum Speaker { Input, Reply, Failure, Question, Outcome }
}

row! {
    pub(super) struct Admission {
        session: SessionId,
        sequence: i64,
        key: AdmissionKey,
        delivery: DeliveryId,
        digest: Digest,
        input: Json<Input>,
        rebind: Option<RebindId>,
        state: Progress,
        decision: Option<DecisionId>,
        parked: Option<Json<Parked>>,
        result: Option<Json<Ending>>,
    }
}

impl AdmissionKey {
    pub(super) fn original(id: &DeliveryId) -> Self {
        format!("deliver:{id}").into()
    }

    pub(super) fn retry(id: &DeliveryId) -> Self {
        format!("deliver:{id}:retry").into()
    }
}

impl Admission {
    pub fn ending(&self) -> Option<&Ending> {
        self.result.as_ref().map(|result| &result.0)
    }

    pub fn mail(&self) -> Mail {
        Mail {
            id: self.delivery.clone(),
            digest: self.digest.clone(),
            input: self.input.0.clone(),
        }
    }

    /// Stores how far the turn has come.
    pub fn store(&self, tx: &Tx) -> TxResult<()> {
        tx.run(
            "UPDATE admissions SET state = ?, decision = ?, parked = ?, result = ?
             WHERE session = ? AND sequence = ?",
            (
                self.state,
                &self.decision,
                &self.parked,
                &self.result,
                &self.session,
                self.sequence,
            ),
        )?;
        Ok(())
    }

    pub fn cancel(mut self, tx: &Tx, reason: Reason) -> TxResult<()> {
        (self.state, self.result) = (Progress::Terminal, Some(Json(Ending::Cancelled { reason })));
        self.store(tx)
    }

    pub fn transcribe(&self, tx: &Tx, speaker: Speaker, text: &str) -> TxResult<()> {
        tx.run(
            "INSERT INTO transcript VALUES
             (?1, coalesce((SELECT max(sequence) FROM transcript WHERE session = ?1), 0) + 1, ?2, ?3, ?4)",
            (&self.session, &self.key, speaker, text),
        )?;
        Ok(())
    }

    /// The outcome of the decision that it parked on, and whether that has been consumed.
    pub fn outcome(&self, tx: &Tx) -> TxResult<Option<(Outcome, bool)>> {
        let Some(decision) = &self.decision else {
            return Ok(None);
        };
        let sql = "SELECT outcome, consumed FROM outcomes WHERE session = ? AND decision = ?";
        let stored = tx.first(sql, (&self.session, decision))?;
        Ok(stored.map(|(Json(outcome), consumed)| (outcome, consumed)))
    }
}

pub(super) fn by_key(
    tx: &Tx,
    session: &SessionId,
    key: &AdmissionKey,
) -> TxResult<Option<Admission>> {
    Ok(tx.first(
        "SELECT * FROM admissions WHERE session = ? AND key = ?",
        (session, key),
    )?)
}

pub(super) fn of_delivery(
    tx: &Tx,
    session: &SessionId,
    id: &DeliveryId,
) -> TxResult<Vec<Admission>> {
    // Left to itself, SQLite reads the whole session.
    let sql = "SELECT * FROM admissions INDEXED BY admissions_deliveries
               WHERE session = ? AND delivery = ? ORDER BY sequence";
    Ok(tx.all(sql, (session, id))?)
}

/// Whether an unanswered delivery is queued, or on its way to the queue.
pub(super) fn is_still_to_run(tx: &Tx, session: &SessionId, id: &DeliveryId) -> TxResult<bool> {
    let retired = "SELECT 1 FROM retired WHERE session = ? AND delivery = ?";
    Ok(match of_delivery(tx, session, id)?.pop() {
        Some(last) => last.state == Progress::Queued,
        None => !tx.exists(retired, (session, id))?,
    })
}

/// The oldest admission that has not ended.
pub(super) fn head(tx: &Tx, session: &SessionId) -> TxResult<Option<Admission>> {
    Ok(tx.first(
        "SELECT * FROM admissions INDEXED BY admissions_open
         WHERE session = ? AND state != 'terminal' ORDER BY sequence",
        [session],
    )?)
}

pub(super) fn last_sequence(tx: &Tx, session: &SessionId) -> TxResult<i64> {
    let sql = "SELECT coalesce(max(sequence), 0) FROM admissions WHERE session = ?";
    Ok(tx.one::<(i64,)>(sql, [session])?.0)
}

/// What is held keeps its room, since it is admitted whatever the limit.
pub(super) fn check_room(tx: &Tx, session: &SessionId, limit: usize) -> TxResult<()> {
    let sql = "SELECT count(*) + (SELECT count(*) FROM hold WHERE session = ?1)
               FROM admissions INDEXED BY admissions_open
               WHERE session = ?1 AND state != 'terminal' AND state = 'queued'";
    if tx.one::<(u32,)>(sql, [session])?.0 as usize >= limit {
        return Refusal::QueueFull.err(format!("{limit} messages are queued already"));
    }
    Ok(())
}

pub(super) fn has_gated_input(tx: &Tx, session: &SessionId, rebind: &RebindId) -> TxResult<bool> {
    let sql = "SELECT 1 FROM admissions INDEXED BY admissions_open
               WHERE session = ? AND state != 'terminal' AND rebind = ?";
    Ok(tx.exists(sql, (session, rebind))?)
}

pub(super) struct Admit {
    pub key: AdmissionKey,
    pub mail: Mail,
    pub rebind: Option<RebindId>,
    /// Absent for what is custody already and cannot wait: the hold, and a retry under a gate.
    pub queue_limit: Option<usize>,
}

impl Admit {
    /// Admitting an existing key returns its row.
    pub fn commit(self, tx: &Tx, session: &SessionId) -> TxResult<Admission> {
        let Self {
            key,
            mail,
            rebind,
            queue_limit,
        } = self;
        match by_key(tx, session, &key)? {
            Some(existing) if existing.digest == mail.digest => return Ok(existing),
            Some(_) => return Refusal::AdmissionConflict.err(format!("{key} has other content")),
            None => {}
        }
        if let Some(limit) = queue_limit {
            check_room(tx, session, limit)?;
        }
        let sequence = last_sequence(tx, session)? + 1;
        let input = Json(mail.input);
        tx.run(
            "INSERT INTO admissions VALUES (?, ?, ?, ?, ?, ?, ?, 'queued', NULL, NULL, NULL)",
            (
                session,
                sequence,
                &key,
                &mail.id,
                &mail.digest,
                &input,
                &rebind,
            ),
        )?;
        Ok(Admission {
            session: session.clone(),
            sequence,
            key,
            delivery: mail.id,
            digest: mail.digest,
            input,
            rebind,
            state: Progress::Queued,
            decision: None,
            parked: None,
            result: None,
        })
    }
}

/// A session's turns that have not run, or are parked. The index needs the test for `terminal`.
const CANCELLABLE: &str = "session = ?1 AND state != 'terminal' AND state IN ('queued', 'parked')";

pub(super) fn any_to_cancel(tx: &Tx, session: &SessionId) -> TxResult<bool> {
    let sql = format!("SELECT 1 FROM admissions INDEXED BY admissions_open WHERE {CANCELLABLE}");
    Ok(tx.exists(&sql, [session])?)
}

/// Cancels what has not run, or is parked: all of it, or only a rebind's gated input.
pub(super) fn cancel(
    tx: &Tx,
    session: &SessionId,
    reason: Reason,
    rebind: Option<&RebindId>,
) -> TxResult<()> {
    tx.run(
        &format!(
            "UPDATE admissions INDEXED BY admissions_open SET state = 'terminal', result = ?2
             WHERE {CANCELLABLE} AND (?3 ISNULL OR rebind = ?3)"
        ),
        (session, Json(Ending::Cancelled { reason }), rebind),
    )?;
    Ok(())
}

/// Whether the last thing said is input whose turn will never answer it.
pub(super) fn ends_in_unanswered_input(tx: &Tx, session: &SessionId) -> TxResult<bool> {
    let sql = "SELECT key, role FROM transcript WHERE session = ? ORDER BY sequence DESC";
    let Some((key, Speaker::Input)) = tx.first(sql, [session])? else {
        return Ok(false);
    };
    Ok(by_key(tx, session, &key)?.is_none_or(|turn| turn.state != Progress::Started))
}
