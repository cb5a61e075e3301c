//! Records where a process stands, and lets steps act on it there.

use super::{Hosted, Process, World, process::NextWrite};
use crate::ledger::{Boot, General, Point, Source, Store, StoreFailure};

impl<S: Hosted> World<S> {
    /// Fires the steps that wait for this visit. They may pause or kill the process.
    pub fn stand_at(&self, process: &Process, point: Point, source: Option<Source>) {
        let boot = process.boot;
        let index = self.record(match point {
            Point::Window(name) => General::Window { boot, name },
            Point::Before(name) => General::Operation {
                boot,
                name,
                after: false,
            },
            Point::After(name) => General::Operation {
                boot,
                name,
                after: true,
            },
        });
        if let Some(source) = source {
            self.ledger.borrow_mut().attribute(index, source);
        }
        self.visit(boot.node, point);
        if let Some((step, duration)) = self
            .options
            .branching
            .as_ref()
            .and_then(|it| it.at_visit(index, &|| S::before_fork(self)))
        {
            self.agenda.duration.set(Some(duration));
            self.fire(&step, Some(boot.node));
        }
        self.coverage.borrow_mut().count(point, process.is_dead());
    }

    /// Stands before a write, and says how a step has made it fail, if one has.
    pub fn stand_before_write(
        &self,
        process: &Process,
        operation: &'static str,
        source: Source,
    ) -> Option<StoreFailure> {
        process.next_write.set(NextWrite::Proceeds);
        self.stand_at(process, Point::Before(operation), Some(source));
        match process.next_write.take() {
            NextWrite::Fails(failure) => Some(failure),
            NextWrite::NotAtOne | NextWrite::Proceeds => None,
        }
    }

    /// Does `work`, and notes that the system's code at `source` caused whatever that records.
    pub fn record_from<T>(&self, source: Option<Source>, work: impl FnOnce() -> T) -> T {
        let first = self.ledger().entries().len();
        let output = work();
        if let Some(source) = source {
            self.ledger.borrow_mut().attribute(first, source);
        }
        output
    }

    /// Makes a change to the node's files, as far as its disk's faults and a `scripted` one allow.
    pub fn change_files<T>(
        &self,
        process: &Process,
        scripted: Option<StoreFailure>,
        syncs: bool,
        change: impl FnOnce() -> std::io::Result<T>,
    ) -> std::io::Result<T> {
        let store = Store::Local(process.boot.node);
        let by_disk = self.faults.write_failure(store);
        let failure = match scripted.or(by_disk.filter(|it| *it != StoreFailure::Unsynced || syncs))
        {
            None => return change(),
            Some(failure @ StoreFailure::Failed) => failure,
            Some(failure @ StoreFailure::Unsynced) if syncs => failure,
            Some(failure) => change().map(|_| failure)?,
        };
        self.record_failure(process, store, failure);
        Err(self.faults.write_error(store))
    }

    pub fn record_failure(&self, process: &Process, store: Store, failure: StoreFailure) {
        if !process.is_dead() {
            self.record(General::StoreFailed {
                boot: process.boot,
                store,
                failure,
            });
        }
    }

    /// Whether a fault has made one of this boot's writes fail, after which it may give up.
    pub fn has_failed_a_write(&self, boot: Boot) -> bool {
        self.ledger().general().any(
            |(_, event)| matches!(event, General::StoreFailed { boot: hit, .. } if hit == boot),
        )
    }

    /// Notes that the process has taken a recovery branch.
    pub fn recovered(&self, process: &Process, name: &'static str) {
        if !process.is_dead() {
            self.record(General::Recovery {
                boot: process.boot,
                name,
            });
            *self
                .coverage
                .borrow_mut()
                .recoveries
                .entry(name)
                .or_default() += 1;
        }
    }
}
