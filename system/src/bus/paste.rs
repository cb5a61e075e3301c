//! An album, or a long paste that the sender's client has split into several messages, runs as one turn.
//!
//! A message continues the last of its album. One of no album continues its sender's previous such
//! message in its topic, if that is long and was sent within two seconds. The first part waits until a poll has shown that no more is coming.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::Duration;

use super::journal::{self, Row, Settlement};
use super::{Leader, Next};
use crate::env::{Moment, Op, Tx};
use crate::ids::{Sequence, SessionId};
use crate::runtime::{Result, TxResult};
use crate::telegram::update::{Act, ActKind, Update};
use crate::text::{MESSAGE_LIMIT_UNITS, units};

/// Clients split at a break in the second half of a message, or else at its limit.
const LONG_UNITS: usize = MESSAGE_LIMIT_UNITS / 2;
const GAP: Duration = Duration::from_secs(2);
/// So that the whole stays within the longest input.
const MOST_PARTS: usize = 250;
/// A full message, with each character escaped.
const PART_BYTES: usize = 7 * MESSAGE_LIMIT_UNITS;
/// In message ids. Far more than a whole forum takes between two parts.
const LOOK_BACK: i64 = 1000;
const LOOK_EVERY: Duration = Duration::from_millis(250);

const ALBUM_FIELD: &str = "\"media_group_id\"";

fn is_long(act: &Act) -> bool {
    act.kind == ActKind::Message && act.file.is_none() && units(&act.text) > LONG_UNITS
}

pub(super) fn may_go_on(act: &Act) -> bool {
    is_long(act) || act.album.is_some()
}

/// The batches with a message after which Telegram may still hand over a further part. Each
/// has a sequence that none of its rows is below, and when it came.
pub(super) struct Pastes(RefCell<VecDeque<(Sequence, Moment)>>);

impl Pastes {
    /// An earlier leader may have journaled one just now.
    pub fn new(now: Moment) -> Self {
        Self(RefCell::new([(Sequence(0), now)].into()))
    }

    pub fn are_open(&self) -> bool {
        !self.0.borrow().is_empty()
    }

    pub fn may_begin_with(payload: &str) -> bool {
        let act = || serde_json::from_str::<Update>(payload).ok()?.act();
        (payload.len() > LONG_UNITS || payload.contains(ALBUM_FIELD))
            && act().is_some_and(|act| may_go_on(&act))
    }

    pub fn open(&self, from: Sequence, now: Moment) {
        self.0.borrow_mut().push_back((from, now));
    }

    /// Everything that Telegram had by `now` is in the journal.
    pub fn caught_up(&self, now: Moment) {
        self.0.borrow_mut().retain(|(_, at)| now.since(*at) <= GAP);
    }
}

/// The entries and bytes by which the journal may pass its limits. A paste up to `last` cannot leave
/// it until what follows has been journaled.
pub(super) fn extra_room(tx: &Tx, last: Sequence) -> TxResult<(usize, usize)> {
    let sql = "SELECT 1 FROM journal INDEXED BY journal_open
               WHERE state != 'settled' AND sequence <= ? AND NOT whole
                 AND (octet_length(payload) > ? OR instr(payload, ?))";
    let waits = tx.exists(sql, (last, LONG_UNITS as i64, ALBUM_FIELD))?;
    Ok(if waits {
        (MOST_PARTS, MOST_PARTS * PART_BYTES)
    } else {
        (0, 0)
    })
}

/// The parts that have joined a first one, in the order in which they were sent.
pub(super) fn later_parts(tx: &Tx, first: Sequence) -> TxResult<Vec<Row>> {
    Row::select(tx, "WHERE joined = ? ORDER BY message, sequence", [first])
}

/// The first part of the paste that `row` belongs to, which may be itself.
pub(super) fn first_part(tx: &Tx, row: &Row) -> TxResult<Row> {
    let first = row
        .joined
        .map(|it| Row::select(tx, "WHERE sequence = ?", [it]));
    let first = first.transpose()?.and_then(|mut rows| rows.pop());
    Ok(first.unwrap_or_else(|| row.clone()))
}

/// A client that splits at a break drops it.
pub(super) fn joint_after(part: &Act) -> &'static str {
    match units(&part.text) < MESSAGE_LIMIT_UNITS {
        true => "\n",
        false => "",
    }
}

/// The sender's last unanswered message before `act` in its topic, and in its album or in none.
fn previous(tx: &Tx, act: &Act) -> TxResult<Option<Row>> {
    let latest = "INDEXED BY journal_messages
        WHERE chat = ?1 AND message < ?2 AND message > ?2 - ?3 AND topic IS ?4 AND awaited AND lane = 'queue'
          AND payload ->> '$.message.from.id' = ?5 AND payload ->> '$.message.media_group_id' IS ?6
        ORDER BY message DESC LIMIT 1";
    let keys = (
        act.chat,
        act.message,
        LOOK_BACK,
        act.topic,
        act.user,
        &act.album,
    );
    Ok(Row::select(tx, latest, keys)?.pop())
}

fn mark_whole(tx: &Tx, first: Sequence) -> TxResult<()> {
    tx.run("UPDATE journal SET whole = 1 WHERE sequence = ?", [first])?;
    Ok(())
}

/// For a message that is refused. It ends its sender's paste, as it would have if it had got in.
pub(super) fn end_before(tx: &Tx, act: &Act) -> TxResult<()> {
    match previous(tx, act)?.filter(|row| row.act().is_some_and(|last| is_long(&last))) {
        Some(last) => mark_whole(tx, first_part(tx, &last)?.sequence),
        None => Ok(()),
    }
}

/// Returns the session, if the message continues a paste that waits for one.
pub(super) fn join(tx: &Tx, sequence: Sequence, act: &Act) -> TxResult<Option<SessionId>> {
    let continued = |row: &Row| {
        row.act().is_some_and(|last| {
            let soon = act.date.abs_diff(last.date) <= GAP.as_secs();
            act.album.is_some()
                || act.kind == ActKind::Message && act.file.is_none() && is_long(&last) && soon
        })
    };
    let Some(last) = previous(tx, act)?.filter(continued) else {
        return Ok(None);
    };
    let first = first_part(tx, &last)?;
    if first.whole || first.settled || later_parts(tx, first.sequence)?.len() + 1 >= MOST_PARTS {
        return Ok(None);
    }
    journal::locate(tx, sequence, act)?;
    tx.run(
        "UPDATE journal SET session = ?, route = 'message', lane = 'queue', awaited = 1, joined = ?
         WHERE sequence = ?",
        (&first.session, first.sequence, sequence),
    )?;
    journal::settle(tx, sequence, Settlement::Joined)?;
    Ok(first.session)
}

/// Marks the paste as whole, or waits for that to be possible. It is offered only afterwards.
pub(super) async fn close(leader: &Leader, first: Sequence) -> Result<Next> {
    let open_from = leader.pastes.0.borrow().front().map(|(from, _)| *from);
    let is_whole = move |tx: &Tx| {
        let parts = later_parts(tx, first)?;
        let last = parts.iter().map(|it| it.sequence).max().unwrap_or(first);
        Ok(open_from.is_none_or(|from| last < from) && journal::oldest(tx, None, 1)?.is_empty())
    };
    if !leader.read(is_whole).await? {
        return Ok(Next::After(LOOK_EVERY));
    }
    let write = move |tx: &Tx| {
        if is_whole(tx)? {
            mark_whole(tx, first)?;
        }
        Ok(Next::Again)
    };
    leader.write(Op::ClosePaste, write).await
}
