//! The faults in force, and what each does to machines and the network.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use std::io;

use tokio::sync::Notify;

use super::{Hosted, SERVICE, World};
use crate::engine::Host;
use crate::ledger::{DiskFault, Fault, FaultId, General, Node, Party, Store, StoreFailure};

#[derive(Default)]
pub struct Faults {
    active: RefCell<BTreeMap<FaultId, Fault>>,
    count: Cell<u32>,
    ended: Notify,
}

impl Faults {
    /// Whether a partition holds what `sender` sends to `receiver`.
    pub fn cuts(&self, sender: Party, receiver: Party) -> bool {
        self.any(|fault| {
            matches!(fault, Fault::Partition { from, to, one_way }
                if from.contains(&sender) && to.contains(&receiver)
                    || !one_way && to.contains(&sender) && from.contains(&receiver))
        })
    }

    pub fn disk(&self, store: Store, fault: DiskFault) -> bool {
        self.any(|active| *active == Fault::Disk { store, fault })
    }

    /// How a write to `store` would fail now.
    pub fn write_failure(&self, store: Store) -> Option<StoreFailure> {
        if self.disk(store, DiskFault::Full) || self.disk(store, DiskFault::Error) {
            return Some(StoreFailure::Failed);
        }
        if self.disk(store, DiskFault::FailedSync) {
            return Some(StoreFailure::Unsynced);
        }
        self.disk(store, DiskFault::LostAnswer)
            .then_some(StoreFailure::AnswerLost)
    }

    pub fn write_error(&self, store: Store) -> io::Error {
        if self.disk(store, DiskFault::Full) {
            io::ErrorKind::StorageFull.into()
        } else {
            io::Error::other("input/output error")
        }
    }

    /// Has every [`Self::wait_until`] look again.
    pub fn wake_waiters(&self) {
        self.ended.notify_waiters();
    }

    /// Waits for something that only the end of a fault can bring about.
    pub async fn wait_until(&self, ready: impl Fn() -> bool) {
        while !ready() {
            self.ended.notified().await;
        }
    }

    fn any(&self, matches: impl Fn(&Fault) -> bool) -> bool {
        self.active.borrow().values().any(matches)
    }
}

impl<S: Hosted> World<S> {
    /// Records a fault that takes no time.
    pub fn record_fault(&self, fault: Fault) -> FaultId {
        let id = FaultId(self.faults.count.replace(self.faults.count.get() + 1));
        self.record(General::FaultBegan { id, fault });
        id
    }

    /// Starts a fault that lasts until it is ended.
    pub fn begin_fault(&self, fault: Fault) -> FaultId {
        let id = self.record_fault(fault.clone());
        self.faults.active.borrow_mut().insert(id, fault.clone());
        match fault {
            Fault::Pause(node) => self.apply_pauses(node),
            Fault::Partition { .. } => self.apply_partitions(),
            Fault::Clock {
                node,
                jump_ms,
                rate_ppm,
            } => {
                let clock = &self.machine(node).clock;
                clock.borrow_mut().disturb(self.now(), jump_ms, rate_ppm);
                self.retime_sleepers(node);
            }
            _ => {}
        }
        id
    }

    /// Does nothing if the fault has already ended.
    pub fn end_fault(&self, id: FaultId) {
        let Some(fault) = self.faults.active.borrow_mut().remove(&id) else {
            return;
        };
        self.record(General::FaultEnded(id));
        match fault {
            Fault::Pause(node) => self.apply_pauses(node),
            Fault::Partition { .. } => self.apply_partitions(),
            Fault::Clock { node, .. } => {
                self.machine(node).clock.borrow_mut().correct(self.now());
                self.retime_sleepers(node);
            }
            _ => {}
        }
        self.faults.ended.notify_waiters();
    }

    pub fn end_faults(&self, which: impl Fn(&Fault) -> bool) {
        let active = self.faults.active.borrow().clone();
        for (id, _) in active.iter().filter(|(_, fault)| which(fault)) {
            self.end_fault(*id);
        }
    }

    // Faults overlap, so these two work from all that are in force.

    fn apply_pauses(&self, node: Node) {
        if let Some(process) = self.machine(node).process() {
            process.set_paused(self.faults.any(|fault| *fault == Fault::Pause(node)));
            S::paused(self, node, process.is_paused());
        }
    }

    fn apply_partitions(&self) {
        let nodes = self
            .nodes()
            .map(|node| (Party::Node(node), self.host(node)));
        let hosts: Vec<(Party, Host)> = nodes.chain([(Party::Service, SERVICE)]).collect();
        for &(sender, from) in &hosts {
            for &(receiver, to) in hosts.iter().filter(|(_, to)| *to != from) {
                if self.faults.cuts(sender, receiver) {
                    self.engine.hold(from, to);
                } else {
                    self.engine.release(from, to);
                }
            }
        }
    }

    /// A sleep works out its true deadline each time it is polled.
    fn retime_sleepers(&self, node: Node) {
        if let Some(process) = self.machine(node).process() {
            process.wake_all();
        }
    }
}
