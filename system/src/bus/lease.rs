//! The leader lease: its record, and the watch that decides when it has expired.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::env::{Guard, Guards, Moment, Tx};
use crate::ids::{Address, Epoch, NodeId, RunId};
use crate::runtime::TxResult;
use crate::sql::row;

/// Changes with each epoch, and is stored only in the lease record.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct LeaderSecret(pub String);

impl fmt::Debug for LeaderSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

impl rusqlite::types::FromSql for LeaderSecret {
    fn column_result(value: rusqlite::types::ValueRef<'_>) -> rusqlite::types::FromSqlResult<Self> {
        String::column_result(value).map(Self)
    }
}

row! {
    pub(crate) struct Lease {
        holder: NodeId,
        run: RunId,
        address: Address,
        secret: LeaderSecret,
        epoch: Epoch,
        renewals: i64,
        released: bool,
    }
}

pub(crate) fn read(tx: &Tx) -> TxResult<Option<Lease>> {
    Ok(tx.first(
        "SELECT holder, run, address, secret, epoch, renewals, released FROM lease",
        (),
    )?)
}

/// Writes `mine` if the record is still `seen`. Says whether `mine` now holds, so it can be
/// repeated after a lost answer.
pub(super) fn acquire(
    tx: &Tx,
    seen: Option<&Lease>,
    mine: &Lease,
    guards: Guards,
) -> TxResult<bool> {
    let current = read(tx)?;
    if current.as_ref() == Some(mine) {
        return Ok(true);
    }
    if current.as_ref() != seen && guards.on(Guard::LeaseCompareAndSwap) {
        return Ok(false);
    }
    tx.run(
        "INSERT INTO lease VALUES (1, ?1, ?2, ?3, ?4, ?5, 0, 0, NULL) ON CONFLICT DO UPDATE
         SET holder = ?1, run = ?2, address = ?3, secret = ?4, epoch = ?5, renewals = 0, released = 0",
        (&mine.holder, &mine.run, &mine.address, &mine.secret.0, mine.epoch),
    )?;
    Ok(true)
}

pub(super) fn renew(tx: &Tx, epoch: Epoch) -> TxResult<()> {
    tx.run(
        "UPDATE lease SET renewals = renewals + 1 WHERE epoch = ?",
        [epoch],
    )?;
    Ok(())
}

pub(super) fn release(tx: &Tx, epoch: Epoch) -> TxResult<()> {
    tx.run("UPDATE lease SET released = 1 WHERE epoch = ?", [epoch])?;
    Ok(())
}

/// Times the lease from first sight.
#[derive(Default)]
pub(super) struct Watch {
    seen: Option<((Epoch, i64), Moment)>,
}

impl Watch {
    /// Says whether `lease`, read between `asked` and `answered`, is live.
    pub fn is_live(
        &mut self,
        lease: &Lease,
        asked: Moment,
        answered: Moment,
        lifetime: Duration,
    ) -> bool {
        let version = (lease.epoch, lease.renewals);
        let since = match self.seen {
            // A slow read may show an older version than a quick one did.
            Some((seen, since)) if seen >= version => since,
            _ => self.seen.insert((version, answered)).1,
        };
        !lease.released && asked.since(since) < lifetime
    }
}
