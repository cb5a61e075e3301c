//! Move records: the authority's one word on where a session is going.

use super::targets;
use crate::authority::nodes;
use crate::bus::{Leader, Next, rebind};
use crate::env::{Guard, Guards, Op, Tx};
use crate::ids::{Generation, MoveId, NodeId, SessionId};
use crate::protocol::Refusal;
use crate::registry::ownership::Session;
use crate::registry::{Entry, claims};
use crate::runtime::{Result, TxResult};
use crate::sql::{row, words};

words! {
    pub(crate) enum Phase { Open, Committed, Aborted }
}

row! {
    pub(crate) struct Move {
        id: MoveId,
        session: SessionId,
        source: NodeId,
        target: NodeId,
        /// Before the move.
        generation: Generation,
        wait_bound_millis: i64,
        /// Set just before the seal.
        deadline_millis: Option<i64>,
        phase: Phase,
        activated: bool,
        finished: bool,
    }
}

pub(super) fn load(tx: &Tx, id: &MoveId) -> TxResult<Move> {
    let found = tx.first("SELECT * FROM moves WHERE move = ?", [id])?;
    Ok(found.ok_or_else(|| Refusal::NotFound.because(format!("there is no move {id}")))?)
}

/// Moves that `node` has yet to settle locally, on either side.
pub(crate) fn unfinished(tx: &Tx, node: &NodeId) -> TxResult<Vec<Move>> {
    Ok(tx.all(
        "SELECT * FROM moves WHERE finished = 0 AND ?1 IN (source, target)",
        [node],
    )?)
}

pub(crate) fn is_open(tx: &Tx, session: &SessionId) -> TxResult<bool> {
    Ok(tx.exists(
        "SELECT 1 FROM moves WHERE session = ? AND finished = 0 AND phase = 'open'",
        [session],
    )?)
}

/// Whether a move of the session is neither aborted nor activated.
pub(crate) fn is_unsettled(tx: &Tx, session: &SessionId) -> TxResult<bool> {
    let sql = "SELECT 1 FROM moves WHERE session = ? AND finished = 0 AND phase != 'aborted' AND NOT activated";
    Ok(tx.exists(sql, [session])?)
}

/// Open moves, with whether the deadline has started, and the milliseconds allowed from then.
pub(crate) fn open(tx: &Tx) -> TxResult<Vec<(MoveId, bool, i64)>> {
    Ok(tx.all(
        "SELECT move, deadline NOTNULL, coalesce(deadline, wait_bound) FROM moves
         WHERE finished = 0 AND phase = 'open'",
        (),
    )?)
}

pub(super) fn insert(tx: &Tx, new: &Move) -> TxResult<()> {
    if tx.exists("SELECT 1 FROM moves WHERE move = ?", [&new.id])? {
        return Ok(());
    }
    let session = Session::load(tx, &new.session)?;
    session.check_open()?;
    if (&session.owner, session.generation) != (&new.source, new.generation) {
        return Refusal::StaleRoute.err(format!("{} is on {}", session.id, session.owner));
    }
    if is_unsettled(tx, &session.id)? || rebind::is_unfinished(tx, &session.id)? {
        return Refusal::OperationInProgress
            .err(format!("{} is being moved or rebound", session.id));
    }
    // Moves that began together have each seen the room that only one of them can have.
    if targets::load(tx, &new.target)? >= nodes::find(tx, &new.target)?.capacity {
        return Refusal::QueueFull.err(format!("{} has no room for it", new.target));
    }
    tx.run(
        "INSERT INTO moves VALUES (?, ?, ?, ?, ?, ?, NULL, 'open', 0, 0)",
        (
            &new.id,
            &new.session,
            &new.source,
            &new.target,
            new.generation,
            new.wait_bound_millis,
        ),
    )?;
    Ok(())
}

pub(super) fn start_deadline(tx: &Tx, id: &MoveId, millis: i64) -> TxResult<()> {
    match tx.run(
        "UPDATE moves SET deadline = ? WHERE move = ? AND phase = 'open'",
        (millis, id),
    )? {
        0 => Refusal::StaleTarget.err("the move was aborted"),
        _ => Ok(()),
    }
}

/// Returns the move as it then stands, so that the loser of the race learns of it.
pub(super) fn commit(tx: &Tx, id: &MoveId, guards: Guards) -> TxResult<Move> {
    let record = load(tx, id)?;
    let late = record.phase == Phase::Aborted && !guards.on(Guard::CommitRequiresOpen);
    if record.phase != Phase::Open && !late {
        return Ok(record);
    }
    let mut entry = Entry::load(tx, &record.session)?;
    if (&entry.session.owner, entry.session.generation) != (&record.source, record.generation) {
        return Refusal::StaleGeneration.err("the session has changed hands");
    }
    nodes::check_serving(tx, &record.target)?;
    (entry.session.owner, entry.session.generation) = (record.target, record.generation.next());
    claims::restamp(tx, &mut entry)?;
    entry.store(tx)?;
    tx.run("UPDATE moves SET phase = 'committed' WHERE move = ?", [id])?;
    load(tx, id)
}

/// Returns the move as it then stands, which may be committed.
pub(super) fn abort(tx: &Tx, id: &MoveId) -> TxResult<Move> {
    tx.run(
        "UPDATE moves SET phase = 'aborted' WHERE move = ? AND phase = 'open'",
        [id],
    )?;
    load(tx, id)
}

pub(super) fn activate(tx: &Tx, id: &MoveId) -> TxResult<()> {
    tx.run(
        "UPDATE moves SET activated = 1 WHERE move = ? AND phase = 'committed' AND NOT activated",
        [id],
    )?;
    Ok(())
}

/// For a target that has lost its disk, and so has nothing to install. Their sessions are closed.
pub(crate) fn end_arrivals(tx: &Tx, target: &NodeId) -> TxResult<()> {
    tx.run(
        "UPDATE moves SET activated = 1 WHERE finished = 0 AND target = ? AND phase = 'committed'",
        [target],
    )?;
    Ok(())
}

pub(super) fn finish(tx: &Tx, id: &MoveId) -> TxResult<()> {
    tx.run(
        "UPDATE moves SET finished = 1 WHERE move = ? AND finished = 0",
        [id],
    )?;
    Ok(())
}

/// The leader ends a move whose source has not, so that it cannot hold up a close for ever.
pub(crate) async fn abort_overdue(leader: &Leader, id: &MoveId) -> Result<Next> {
    let id = id.clone();
    leader
        .write(Op::AbortMove, move |tx| abort(tx, &id))
        .await
        .map(|_| Next::Done)
}
