//! One line of plain words for each event.

mod clients;
mod rows;
mod telegram;
mod text;

pub(crate) use rows::outcome;
pub(crate) use text::{Quoted, Short, masked};

use super::{
    Boot, DiskFault, Event, Fault, FaultId, FileChange, Index, Ledger, Party, Receipt, Store,
    StoreFailure,
};

impl Ledger {
    /// Says what happened at `index`, without the time. Secrets never appear.
    pub fn describe(&self, index: Index) -> String {
        let who = |boot: &Boot| self.name(boot.node);
        match &self.entries[index].event {
            Event::Booted(boot) => format!("{} starts", who(boot)),
            Event::Killed { boot, power: false } => format!("{} crashes", who(boot)),
            Event::Killed { boot, power: true } => format!("{} loses power", who(boot)),
            Event::ShutdownAsked(boot) => format!("{} is asked to shut down", who(boot)),
            Event::Exited { boot, error, .. } => match error {
                Some(error) => format!("{} exits: {}", who(boot), text::masked(error)),
                None => format!("{} exits", who(boot)),
            },
            Event::Panicked { boot, message } => {
                format!("{} panics: {}", who(boot), text::masked(message))
            }
            Event::FaultBegan { fault, .. } => self.fault(fault),
            Event::FaultEnded(id) => self.fault_end(*id),
            Event::StoreFailed {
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
            Event::Healed => "time is up: faults end, and every node is up".into(),
            Event::StepFired { action, .. } => format!("step: {action}"),
            Event::StepSent { update, .. } => format!("the step made Telegram's update #{update}"),
            Event::Checked { failure, .. } => match failure {
                Some(failure) => format!("a check fails: {failure}"),
                None => "a check passes".into(),
            },
            Event::Window { boot, name } => format!("{} is in the window {name}", who(boot)),
            Event::Operation { boot, name, after } => {
                let side = if *after { "after" } else { "before" };
                format!("{} stands {side} {name}", who(boot))
            }
            Event::Recovery { boot, name } => format!("{} recovers: {name}", who(boot)),
            Event::Commit(commit) => self.commit(index, commit),
            Event::File {
                node, path, change, ..
            } => file(self.name(*node), path, change),
            Event::Invoked { boot, turn, .. } => {
                format!("{} {}", who(boot), clients::invocation(turn))
            }
            Event::AgentGone(id) => format!("the agent of invocation {} stops running", id.0),
            Event::InvocationEnded { id, result } => self.invocation_end(index, *id, result),
            Event::Requested {
                node,
                caller,
                request,
                ..
            } => {
                let (caller, request) = (clients::caller(caller), clients::request(request));
                format!("{caller} asks {} to {request}", self.name(*node))
            }
            Event::Answered { id, answer } => self.answer(index, *id, answer.as_deref()),
            Event::ConnectionRefused { boot, name } => {
                format!("{}'s connection for {name} is refused", who(boot))
            }
            Event::CallWritten { at } => format!("the next request was written at {at:?}"),
            Event::Telegram(event) => self.telegram(event),
            Event::Operator(item) => format!("the operator {item}"),
        }
    }

    /// Whether the event at `index` is background noise, which a timeline hides by default.
    pub fn is_routine(&self, index: Index) -> bool {
        match &self.entries[index].event {
            Event::Operation { .. }
            | Event::Window { .. }
            | Event::StepSent { .. }
            | Event::CallWritten { .. }
            | Event::File {
                change: FileChange::Durable,
                ..
            } => true,
            Event::Commit(commit) => commit.by.is_some() && self.notable(index, commit).is_empty(),
            Event::Requested { request, .. } => clients::is_routine(request),
            Event::Answered { id, .. } => matches!(
                self.request_before(index, *id),
                Some(Event::Requested { request, .. }) if clients::is_routine(request)
            ),
            Event::Telegram(event) => telegram::is_routine(event),
            _ => false,
        }
    }

    fn store(&self, store: Store) -> String {
        match store {
            Store::Authority => "the authority".into(),
            Store::Local(node) => format!("{}'s disk", self.name(node)),
        }
    }

    fn parties(&self, parties: &[Party]) -> String {
        let names = parties.iter().map(|party| match party {
            Party::Node(node) => self.name(*node),
            Party::Telegram => "Telegram",
            Party::Authority => "the authority",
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
            Fault::TopicRecordDamaged { session } => format!("{session}'s topic record is damaged"),
        }
    }

    fn fault_end(&self, ended: FaultId) -> String {
        let began = self.entries.iter().find_map(|entry| match &entry.event {
            Event::FaultBegan { id, fault } if *id == ended => Some(fault),
            _ => None,
        });
        match began {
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

fn file(node: &str, path: &str, change: &FileChange) -> String {
    let receipt = match Receipt::named_by(path) {
        Some((session, delivery)) => format!("{session}'s receipt {}", Short(&delivery.0)),
        None => format!("the file {path}"),
    };
    let state =
        |bytes: &[u8]| Receipt::decode(bytes).map_or("unreadable", |read| read.state.into());
    match change {
        FileChange::Written(bytes) => format!("{node} writes {receipt}: {}", state(bytes)),
        FileChange::Removed => format!("{node} removes {receipt}"),
        FileChange::Durable => format!("{node} syncs {receipt}"),
        FileChange::Reverted(left) => {
            let state = left.as_deref().map_or("absent", state);
            format!("the power loss leaves {receipt} on {node} {state}")
        }
        FileChange::Damaged(_) => format!("{receipt} on {node} is damaged"),
        FileChange::Planted(bytes) => format!("{receipt} is put on {node}: {}", state(bytes)),
    }
}
