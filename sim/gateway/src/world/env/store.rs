//! A transaction's way from a process to SQLite and back.
//!
//! Once submitted it goes on without its caller, as on production's disk thread. The authority is
//! treated as remote: either leg can be cut, and another node can hold its write lock.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use pinfall_gateway::env::{
    Database, LocalBoxFuture, Migration, StoreError, Tx, TxBody, TxOutput, Write,
};
use pinfall_gateway::ids::WallTime;
use rand::RngExt;
use tokio::sync::oneshot;

use super::Seam;
use crate::ledger::{Event, Party, Source, Store, StoreFailure};
use crate::scenario::Point;

/// How long a call waits for a cut link or for the write lock before it fails.
const PATIENCE: Duration = Duration::from_secs(5);

/// Reads are not recorded, unless a second has this many.
const MANY_READS: u32 = 200;

type Outcome = Result<TxOutput, StoreError>;

enum Work {
    Migrate(Migration),
    Read(TxBody),
    Write(TxBody, Source),
}

pub(super) struct Client {
    seam: Seam,
    store: Store,
}

pub(in crate::world) struct Transaction {
    seam: Seam,
    store: Store,
    /// Taken when it is applied.
    work: Cell<Option<Work>>,
    writes: bool,
    scripted: Option<StoreFailure>,
}

impl Client {
    pub fn new(seam: Seam, store: Store) -> Self {
        Self { seam, store }
    }

    fn count_read(&self) {
        let (world, boot) = (&self.seam.world, self.seam.process.boot);
        let (reads, now) = (&world.stores(boot.node).reads, world.now().as_secs());
        let (second, times) = reads.get();
        reads.set((now, if second == now { times + 1 } else { 1 }));
        if second + 1 == now && times >= MANY_READS {
            world.record(Event::ReadOften { boot, times });
        }
    }

    async fn submit(&self, work: Work, scripted: Option<StoreFailure>) -> Outcome {
        let Seam { world, process, .. } = &self.seam;
        process.running().await;
        let transaction = Rc::new(Transaction {
            seam: self.seam.clone(),
            store: self.store,
            writes: matches!(work, Work::Write(..)),
            work: Cell::new(Some(work)),
            scripted,
        });
        if transaction.writes {
            let mut submitted = world.stores(process.boot.node).submitted.borrow_mut();
            submitted.retain(|earlier| earlier.strong_count() > 0);
            submitted.push(Rc::downgrade(&transaction));
        }
        let (answer, answered) = oneshot::channel();
        let disk = async move {
            if let Some(outcome) = transaction.travel().await {
                let _ = answer.send(outcome);
            }
        };
        world.spawn_on(world.host(process.boot.node), disk);
        let outcome = answered.await;
        process.running().await;
        outcome.expect("only a dead process goes unanswered")
    }
}

impl Database for Client {
    fn migrate(&self, migration: Migration) -> LocalBoxFuture<'_, Result<(), StoreError>> {
        Box::pin(async { self.submit(Work::Migrate(migration), None).await.map(drop) })
    }

    fn read(&self, body: TxBody) -> LocalBoxFuture<'_, Outcome> {
        self.count_read();
        Box::pin(self.submit(Work::Read(body), None))
    }

    fn write(&self, Write { op, source }: Write, body: TxBody) -> LocalBoxFuture<'_, Outcome> {
        Box::pin(async move {
            let scripted = self.seam.stand_before_write(op, source).await;
            let outcome = self.submit(Work::Write(body, source), scripted).await;
            self.seam
                .stand_at(Point::After(op.into()), Some(source))
                .await;
            outcome
        })
    }

    /// Simulated stores have no free pages. The tests of the real program look at those.
    fn scrub(&self) -> LocalBoxFuture<'_, Result<(), StoreError>> {
        Box::pin(async { Ok(()) })
    }
}

impl Transaction {
    /// `None` if its process died on the way.
    async fn travel(&self) -> Option<Outcome> {
        let Seam { world, process, .. } = &self.seam;
        self.seam.disk_delay(self.store).await;
        let frozen = self.writes && process.is_paused();
        // A pause caught it past the point of no return, holding the lock, or before it began.
        let caught = frozen.then(|| process.scheduling.borrow_mut().random_range(0..3));
        match caught {
            Some(1) if self.store == Store::Shared && self.can_begin() => {
                world.own.write_lock.set(Some(process.boot));
                world.faults.wait_until(|| !process.is_paused()).await;
                world.own.write_lock.set(None);
                world.faults.wake_waiters();
            }
            Some(1 | 2) => world.faults.wait_until(|| !process.is_paused()).await,
            _ => {}
        }
        if !self.wait_for(|| self.can_begin()).await {
            return self.fail(StoreFailure::Failed, "the authority is cut off or locked");
        }
        let failure = self.failure();
        if failure == Some(StoreFailure::Failed) {
            let cause = world.faults.write_error(self.store).to_string();
            return self.fail(StoreFailure::Failed, &cause);
        }
        let outcome = self.apply()?;
        if self.writes {
            self.seam.disk_delay(self.store).await;
        }
        if failure == Some(StoreFailure::Unsynced) {
            self.seam
                .world
                .record_failure(&self.seam.process, self.store, StoreFailure::Unsynced);
            return Some(outcome);
        }
        if failure.is_none() && self.wait_for(|| self.can_answer()).await {
            return Some(outcome);
        }
        let failure = match outcome {
            Ok(_) if self.writes => StoreFailure::AnswerLost,
            _ => StoreFailure::Failed,
        };
        self.fail(failure, "no answer came")
    }

    /// A kill does not stop a commit that is already under way.
    pub fn race_the_kill(&self) {
        let under_way = self.seam.process.scheduling.borrow_mut().random();
        if under_way && self.can_begin() && self.failure() != Some(StoreFailure::Failed) {
            self.apply();
        }
    }

    fn can_begin(&self) -> bool {
        let (faults, boot) = (&self.seam.world.faults, self.seam.process.boot);
        let locked = self.writes && self.seam.world.own.write_lock.get().is_some();
        self.store != Store::Shared
            || !locked && !faults.cuts(Party::Node(boot.node), Party::SharedStore)
    }

    fn can_answer(&self) -> bool {
        let (faults, node) = (&self.seam.world.faults, self.seam.node());
        self.store != Store::Shared || !faults.cuts(Party::SharedStore, Party::Node(node))
    }

    async fn wait_for(&self, ready: impl Fn() -> bool) -> bool {
        let world = &self.seam.world;
        ready()
            || (world
                .timeout(PATIENCE, world.faults.wait_until(ready))
                .await)
                .is_some()
    }

    fn failure(&self) -> Option<StoreFailure> {
        let faults = &self.seam.world.faults;
        let by_disk = || self.writes.then(|| faults.write_failure(self.store))?;
        self.scripted.or_else(by_disk)
    }

    fn fail(&self, failure: StoreFailure, cause: &str) -> Option<Outcome> {
        self.seam
            .world
            .record_failure(&self.seam.process, self.store, failure);
        Some(Err(StoreError::Unavailable(cause.to_owned())))
    }

    fn apply(&self) -> Option<Outcome> {
        let Seam { world, process, .. } = &self.seam;
        let work = self.work.take().filter(|_| !process.is_dead())?;
        let (sqlite, boot) = (world.sqlite(self.store), process.boot);
        let now = WallTime(world.wall_ms(boot.node));
        let source = match work {
            Work::Write(_, source) => Some(source),
            _ => None,
        };
        let outcome = world.catch_panic(process, || match work {
            Work::Migrate(migration) => sqlite.migrate(migration).map(|()| Box::new(()) as _),
            Work::Read(body) => sqlite.read(|sql| body(&Tx { sql, now })),
            Work::Write(body, _) if self.failure() == Some(StoreFailure::Unsynced) => sqlite
                .write_unsynced(boot, |sql| body(&Tx { sql, now }))?
                .ok_or_else(|| StoreError::Unsynced("input/output error".into())),
            Work::Write(body, _) => sqlite.write(|sql| body(&Tx { sql, now })),
        });
        world.record_from(source, || {
            world.record_commit(self.store, Some(boot), now.0)
        });
        if let Some(Err(StoreError::Sql(error))) = &outcome {
            tracing::warn!(node = world.name(boot.node), %error, "a transaction failed by itself");
        }
        outcome
    }
}
