//! The events that a ledger holds.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use pinfall_gateway::agent::{Invocation, TurnEnd};
use pinfall_gateway::protocol::{Caller, Refused, Request, Response};

use super::rows::Change;
use super::{
    Boot, Excused, Fault, FaultId, Index, InvocationId, Ledger, Node, Store, StoreFailure,
    describe::Teller,
};
use crate::telegram;
use pinfall_core::ledger::{Evidence, General, StepId};

/// Numbers clients' requests within a run. Asking again takes a new number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(pub u32);

/// What a node answers a client.
pub type Reply = Result<Response, Refused>;

/// One thing that happened.
#[derive(Clone, Debug, PartialEq, Hash)]
#[non_exhaustive]
pub enum Event {
    /// A node's process started.
    Booted(Boot),
    /// The harness killed a process; with `power`, its whole machine.
    Killed { boot: Boot, power: bool },
    /// The harness asked a process to shut down cleanly.
    ShutdownAsked(Boot),
    /// A process returned, with an error or without. Unasked, that is a violation, unless the
    /// harness gave it a configuration that it `must_refuse`.
    Exited {
        boot: Boot,
        error: Option<Arc<str>>,
        must_refuse: bool,
    },
    /// A task of a process panicked.
    Panicked { boot: Boot, message: Arc<str> },

    /// A fault began. One that takes no time is never ended.
    FaultBegan { id: FaultId, fault: Fault },
    /// A lasting fault ended.
    FaultEnded(FaultId),
    /// A fault made a store call fail.
    StoreFailed {
        boot: Boot,
        store: Store,
        failure: StoreFailure,
    },
    /// The scenario's time is up: faults are over and every node is up.
    Healed,
    /// The node's disk was copied, for it to return with.
    BackedUp(Node),

    /// A step's trigger fired; `action` says in plain words what it does.
    StepFired { step: StepId, action: Arc<str> },
    /// A step's person acted in Telegram, which made this update. Follows Telegram's own events.
    StepSent {
        step: StepId,
        update: telegram::Serial,
    },
    /// A `check` step was evaluated. A `failure` says what was seen instead.
    Checked {
        step: StepId,
        failure: Option<Arc<str>>,
    },

    /// A process reached a two-store window.
    Window { boot: Boot, name: &'static str },
    /// A process stands before, or after, a labelled durable write or outward call.
    Operation {
        boot: Boot,
        name: &'static str,
        after: bool,
    },
    /// A process took a recovery branch.
    Recovery { boot: Boot, name: &'static str },

    /// A process read its stores this often within a second, which is unusually often.
    ReadOften { boot: Boot, times: u32 },
    /// A transaction that changed rows committed.
    Commit(Commit),
    /// A file in a node's receipt directory changed. Temporary files are not reported.
    File {
        node: Node,
        /// Absent when the harness, or a power loss, did it.
        by: Option<Boot>,
        /// The path below the receipt directory.
        path: Arc<str>,
        change: FileChange,
    },

    /// The gateway invoked the agent.
    Invoked {
        id: InvocationId,
        boot: Boot,
        turn: Arc<Invocation>,
    },
    /// An agent that never returned has stopped running. Until then it outlives its node.
    AgentGone(InvocationId),
    /// An agent could not load the conversation that it was given.
    AgentForgot(InvocationId),
    /// The agent returned. One whose process dies never does.
    InvocationEnded {
        id: InvocationId,
        result: Arc<TurnEnd>,
    },

    /// A client is about to write a request to a node.
    Requested {
        id: RequestId,
        /// Absent for the scripted operator, and for sessions opened at the start.
        step: Option<StepId>,
        node: Node,
        caller: Caller,
        request: Arc<Request>,
    },
    /// A client got its answer, or lost its connection, or gave up.
    Answered {
        id: RequestId,
        answer: Option<Arc<Reply>>,
    },

    /// A fault refused the connection for this labelled call, so Telegram never saw it.
    ConnectionRefused { boot: Boot, name: &'static str },
    /// When the gateway wrote the request whose `CallStarted` comes next. A partition or latency
    /// lies between the two.
    CallWritten { at: Duration },
    /// Something happened inside Telegram.
    Telegram(telegram::Event),

    /// The scripted operator acts on an excused item.
    Operator(Excused),
}

/// The general events are variants of [`Event`] under their own names, so that one pattern finds each.
macro_rules! general {
    ($($variant:ident $(($one:ident))? $({ $($field:ident),+ })?),+ $(,)?) => {
        impl From<General> for Event {
            fn from(event: General) -> Self {
                match event {
                    $(General::$variant $(($one))? $({ $($field),+ })? => Self::$variant $(($one))? $({ $($field),+ })?,)+
                }
            }
        }

        fn general(event: &Event) -> Option<General> {
            match event {
                $(Event::$variant $(($one))? $({ $($field),+ })? => Some(General::$variant $(($one.clone()))? $({ $($field: $field.clone()),+ })?),)+
                _ => None,
            }
        }
    };
}

general! {
    Booted(boot),
    Killed { boot, power },
    ShutdownAsked(boot),
    Exited { boot, error, must_refuse },
    Panicked { boot, message },
    FaultBegan { id, fault },
    FaultEnded(id),
    StoreFailed { boot, store, failure },
    Healed,
    BackedUp(node),
    StepFired { step, action },
    Window { boot, name },
    Operation { boot, name, after },
    Recovery { boot, name },
}

impl Evidence for Event {
    const SERVICE: Option<&'static str> = Some("Telegram");
    const SHARED_STORE: &'static str = "the authority";

    fn general(&self) -> Option<General> {
        general(self)
    }

    fn describe(ledger: &Ledger, index: Index) -> String {
        Teller(ledger).tell(index)
    }

    fn is_routine(ledger: &Ledger, index: Index) -> bool {
        Teller(ledger).hides(index)
    }
}

/// A committed transaction.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Commit {
    pub store: Store,
    /// Absent when the harness itself wrote, to plant or damage something.
    pub by: Option<Boot>,
    /// The committing node's wall clock as the transaction saw it, in Unix milliseconds.
    pub wall_ms: i64,
    /// In the order they were made.
    pub changes: Vec<Change>,
}

/// What happened to a receipt file.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum FileChange {
    /// These bytes became visible under the path. They may not yet survive a power loss.
    Written(Bytes),
    /// The file is no longer visible.
    Removed,
    /// What is visible under the path, or its absence, would now survive a power loss.
    Durable,
    /// A power loss undid unsynced changes, leaving this.
    Reverted(Option<Bytes>),
    /// The harness durably replaced the file with rubbish.
    Damaged(Bytes),
    /// The harness durably put a sound file there: a legacy ticket, or a restored backup.
    Planted(Bytes),
}

impl telegram::Witness for Event {
    fn telegram(&self) -> Option<&telegram::Event> {
        match self {
            Self::Telegram(event) => Some(event),
            _ => None,
        }
    }
}
