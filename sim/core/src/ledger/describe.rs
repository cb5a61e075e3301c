//! One line of plain words for each general event.

use super::{
    Boot, DiskFault, Evidence, Fault, FaultId, General, Ledger, Loss, Party, Store, StoreFailure,
    text,
};

impl<E: Evidence> Ledger<E> {
    pub(super) fn describe_general(&self, event: &General) -> String {
        let who = |boot: &Boot| self.name(boot.node);
        match event {
            General::Booted(boot) => format!("{} starts", who(boot)),
            General::Killed { boot, power: false } => format!("{} crashes", who(boot)),
            General::Killed { boot, power: true } => format!("{} loses power", who(boot)),
            General::ShutdownAsked(boot) => format!("{} is asked to shut down", who(boot)),
            General::Exited { boot, error, .. } => match error {
                Some(error) => format!("{} exits: {}", who(boot), text::masked(error)),
                None => format!("{} exits", who(boot)),
            },
            General::Panicked { boot, message } => {
                format!("{} panics: {}", who(boot), text::masked(message))
            }
            General::FaultBegan { fault, .. } => self.fault(fault),
            General::FaultEnded(id) => self.fault_end(*id),
            General::StoreFailed {
                boot,
                store,
                failure,
            } => {
                let how = match failure {
                    StoreFailure::Failed => "fails",
                    StoreFailure::AnswerLost => "takes effect, but its answer is lost",
                    StoreFailure::Unsynced => {
                        "fails at its sync, and may come back after a restart"
                    }
                };
                format!("{}'s call to {} {how}", who(boot), self.store(*store))
            }
            General::Healed => "time is up: faults end, and every node is up".into(),
            General::BackedUp(node) => format!("{}'s disk is copied", self.name(*node)),
            General::StepFired { action, .. } => format!("step: {action}"),
            General::Window { boot, name } => format!("{} is in the window {name}", who(boot)),
            General::Operation { boot, name, after } => {
                let side = if *after { "after" } else { "before" };
                format!("{} stands {side} {name}", who(boot))
            }
            General::Recovery { boot, name } => format!("{} recovers: {name}", who(boot)),
        }
    }

    fn store(&self, store: Store) -> String {
        match store {
            Store::Shared => E::SHARED_STORE.into(),
            Store::Local(node) => format!("{}'s disk", self.name(node)),
        }
    }

    fn parties(&self, parties: &[Party]) -> String {
        let names = parties.iter().map(|party| match party {
            Party::Node(node) => self.name(*node),
            Party::Service => E::SERVICE.unwrap_or_default(),
            Party::SharedStore => E::SHARED_STORE,
        });
        names.collect::<Vec<_>>().join(", ")
    }

    fn fault(&self, fault: &Fault) -> String {
        match fault {
            Fault::Pause(node) => format!("{} is paused", self.name(*node)),
            Fault::Partition { from, to, one_way } => {
                let (from, to) = (self.parties(from), self.parties(to));
                if *one_way {
                    format!("a partition holds what {from} sends to {to}")
                } else {
                    format!("a partition separates {from} from {to}")
                }
            }
            Fault::Reset(node) => format!("{}'s connections are reset", self.name(*node)),
            Fault::Clock {
                node,
                jump_ms,
                rate_ppm,
            } => format!(
                "{}'s clock jumps {jump_ms:+} ms and runs at {} times true speed",
                self.name(*node),
                f64::from(*rate_ppm) / 1e6
            ),
            Fault::Disk { store, fault } => {
                let how = match fault {
                    DiskFault::Full => "is full",
                    DiskFault::Error => "fails writes",
                    DiskFault::Slow => "is slow",
                    DiskFault::LostAnswer => "loses its answers",
                    DiskFault::FailedSync => "fails its syncs",
                };
                format!("{} {how}", self.store(*store))
            }
            Fault::Lost { node, loss } => {
                let what = match loss {
                    Loss::Never => "is gone for good",
                    Loss::Empty => "gets an empty disk",
                    Loss::Older => "gets the disk of its last backup",
                };
                format!("{} {what}", self.name(*node))
            }
            Fault::Damage { record } => format!("the record of {record} is damaged"),
        }
    }

    fn fault_end(&self, ended: FaultId) -> String {
        let began = self.general().find_map(|(_, event)| match event {
            General::FaultBegan { id, fault } if id == ended => Some(fault),
            _ => None,
        });
        match &began {
            Some(Fault::Pause(node)) => format!("{} resumes", self.name(*node)),
            Some(Fault::Partition { from, to, .. }) => format!(
                "the partition between {} and {} heals",
                self.parties(from),
                self.parties(to)
            ),
            Some(Fault::Clock { node, .. }) => format!("{}'s clock is right", self.name(*node)),
            Some(Fault::Disk { store, .. }) => format!("{} works again", self.store(*store)),
            _ => "a fault ends".into(),
        }
    }
}
