//! A commit whose sync failed does not show, yet a restart can bring it back. One later commit
//! overwrites it for good, so nothing that the store says is passed on until there has been one.

use std::cell::Cell;
use std::rc::Rc;

use crate::env::{
    Database, LocalBoxFuture, Migration, Op, StoreError, Tx, TxBody, TxOutput, Write,
};
use crate::runtime::TxResult;

pub(super) struct Doubting {
    store: Rc<dyn Database>,
    /// How many syncs have failed, and how many of those a later commit has settled.
    failed: Cell<u64>,
    settled: Cell<u64>,
}

impl Doubting {
    pub fn over(store: Rc<dyn Database>) -> Rc<dyn Database> {
        Rc::new(Self {
            store,
            failed: Cell::new(0),
            settled: Cell::new(0),
        })
    }

    async fn vouch(&self, outcome: TxResult<TxOutput>) -> TxResult<TxOutput> {
        let failed = self.failed.get();
        match outcome {
            Err(StoreError::Unsynced(_)) => self.failed.set(failed + 1),
            Ok(_) | Err(StoreError::Refused(_)) if failed > self.settled.get() => {
                // A commit that changes nothing writes nothing.
                let count = |tx: &Tx| {
                    let sql = "INSERT INTO doubts VALUES (1, 1)
                               ON CONFLICT DO UPDATE SET settled = settled + 1";
                    Ok(Box::new(tx.run(sql, ())?) as TxOutput)
                };
                self.store
                    .write(Op::SettleDoubt.into(), Box::new(count))
                    .await?;
                self.settled.set(self.settled.get().max(failed));
            }
            _ => {}
        }
        outcome
    }
}

impl Database for Doubting {
    fn migrate(&self, migration: Migration) -> LocalBoxFuture<'_, TxResult<()>> {
        self.store.migrate(migration)
    }

    fn read(&self, body: TxBody) -> LocalBoxFuture<'_, TxResult<TxOutput>> {
        Box::pin(async { self.vouch(self.store.read(body).await).await })
    }

    fn write(&self, write: Write, body: TxBody) -> LocalBoxFuture<'_, TxResult<TxOutput>> {
        Box::pin(async move { self.vouch(self.store.write(write, body).await).await })
    }

    fn scrub(&self) -> LocalBoxFuture<'_, TxResult<()>> {
        self.store.scrub()
    }
}
