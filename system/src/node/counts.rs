//! Keeps each store's note of how far the other has come, which `stamp.rs` compares at start-up.
//!
//! The authority hears of a local commit before anyone else does. So a disk that lacks something
//! that was promised is refused, and one that is taken lacks only what nobody had heard of.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use super::Node;
use super::stamp::Stamp;
use crate::env::{
    Database, Env, Guard, LocalBoxFuture, Migration, Op, Tx, TxBody, TxOutput, Write,
};
use crate::ids::NodeId;
use crate::registry::ownership;
use crate::relocation::moves;
use crate::runtime::{Result, TxResult, typed};

/// More commits than a disk can hold without the authority having heard of them.
const BEYOND_ANY_DISK: i64 = 1 << 32;

/// The count at which a database without a stamp begins. If the node has had another, that one is
/// refused from now on.
pub(super) fn start_afresh(tx: &Tx, me: &NodeId) -> TxResult<i64> {
    let sql = "UPDATE nodes SET writes = writes + ? WHERE node = ? AND writes > 0 RETURNING writes";
    let writes = tx.value(sql, (BEYOND_ANY_DISK, me))?;
    if writes.is_some() {
        ownership::lose_all(tx, me)?;
        moves::end_arrivals(tx, me)?;
    }
    Ok(writes.unwrap_or(0))
}

/// Counts that the stores are known to have reached.
pub(crate) struct Counts {
    me: NodeId,
    writes: Arc<AtomicI64>,
    /// The local commits that the authority knows of.
    noted: Cell<i64>,
    pub beats: Cell<i64>,
}

impl Counts {
    /// Stamps a database that has no stamp yet.
    pub(super) async fn begin(
        env: &Env,
        stamp: &Stamp,
        cluster: &str,
        me: &NodeId,
    ) -> Result<Rc<Self>> {
        if stamp.cluster.is_empty() {
            let keys = (cluster.to_owned(), me.clone(), stamp.writes);
            let sql = "INSERT OR IGNORE INTO stamp VALUES (1, ?, ?, ?, 0, 0)";
            (env.local.commit(Op::Stamp, |tx| Ok(tx.run(sql, keys)?))).await?;
        }
        Ok(Rc::new(Self {
            me: me.clone(),
            writes: Arc::new(stamp.writes.into()),
            noted: Cell::new(stamp.writes),
            beats: Cell::new(stamp.beats),
        }))
    }

    fn writes(&self) -> i64 {
        self.writes.load(Relaxed)
    }

    /// Whatever `body` sees is counted, even a commit whose answer is lost or still on its way.
    fn catching_up(&self, body: TxBody) -> TxBody {
        let known = self.writes.clone();
        Box::new(move |tx| {
            let (writes,) = tx.one("SELECT writes FROM stamp", ())?;
            known.fetch_max(writes, Relaxed);
            body(tx)
        })
    }

    /// From here on, each write to either store carries the other's count.
    pub(super) fn attach(self: &Rc<Self>, env: &mut Env) {
        for (store, side) in [
            (&mut env.local, Side::Local),
            (&mut env.authority, Side::Authority),
        ] {
            *store = Rc::new(Counting {
                store: store.clone(),
                side,
                counts: self.clone(),
            });
        }
    }
}

impl Node {
    /// Nothing that rests on a local commit may leave the node until this has succeeded.
    pub(crate) async fn note_writes(&self) -> Result<()> {
        if self.counts.noted.get() < self.counts.writes() && self.env.guard(Guard::NoteWrites) {
            (self.env.authority.commit(Op::NoteWrites, |_| Ok(()))).await?;
        }
        Ok(())
    }

    /// Gives what only a receipt file holds a place in the count.
    pub(crate) async fn count_receipts(&self) -> Result<()> {
        let touch = |tx: &Tx| Ok(tx.run("UPDATE stamp SET id = id", ()).map(drop)?);
        self.env.local.commit(Op::Stamp, touch).await
    }
}

#[derive(Clone, Copy)]
enum Side {
    Local,
    Authority,
}

struct Counting {
    store: Rc<dyn Database>,
    side: Side,
    counts: Rc<Counts>,
}

impl Counting {
    async fn write_local(&self, write: Write, body: TxBody) -> TxResult<TxOutput> {
        let beats = self.counts.beats.get();
        let counted = move |tx: &Tx| {
            let before = tx.sql.total_changes();
            let output = body(tx)?;
            let count =
                "UPDATE stamp SET writes = writes + 1, beats = max(beats, ?) RETURNING writes";
            let writes: Option<i64> = match tx.sql.total_changes() > before {
                true => tx.value(count, [beats])?,
                false => None,
            };
            Ok(Box::new((output, writes)) as TxOutput)
        };
        let counted = self.counts.catching_up(Box::new(counted));
        let written = self.store.write(write, counted).await?;
        let (output, writes) = typed::<(TxOutput, Option<i64>)>(written);
        (self.counts.writes).fetch_max(writes.unwrap_or_default(), Relaxed);
        Ok(output)
    }

    async fn write_authority(&self, write: Write, body: TxBody) -> TxResult<TxOutput> {
        let writes = self.counts.writes();
        if writes <= self.counts.noted.get() {
            return self.store.write(write, body).await;
        }
        let keys = (writes, self.counts.me.clone());
        let noting = move |tx: &Tx| {
            tx.run(
                "UPDATE nodes SET writes = max(writes, ?) WHERE node = ?",
                keys,
            )?;
            body(tx)
        };
        let output = self.store.write(write, Box::new(noting)).await?;
        self.counts.noted.update(|known| known.max(writes));
        Ok(output)
    }
}

impl Database for Counting {
    fn migrate(&self, migration: Migration) -> LocalBoxFuture<'_, TxResult<()>> {
        self.store.migrate(migration)
    }

    fn read(&self, body: TxBody) -> LocalBoxFuture<'_, TxResult<TxOutput>> {
        self.store.read(match self.side {
            Side::Local => self.counts.catching_up(body),
            Side::Authority => body,
        })
    }

    fn write(&self, write: Write, body: TxBody) -> LocalBoxFuture<'_, TxResult<TxOutput>> {
        match self.side {
            Side::Local => Box::pin(self.write_local(write, body)),
            Side::Authority => Box::pin(self.write_authority(write, body)),
        }
    }

    fn scrub(&self) -> LocalBoxFuture<'_, TxResult<()>> {
        self.store.scrub()
    }
}
