//! The events that every system has.

use std::sync::Arc;

use super::{Boot, Fault, FaultId, Node, Point, StepId, Store, StoreFailure};

/// Something that the harness did to a process, or saw it do.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum General {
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
}

impl General {
    /// The process that it is about, if it is about one.
    pub fn boot(&self) -> Option<Boot> {
        match *self {
            Self::Booted(boot)
            | Self::ShutdownAsked(boot)
            | Self::Killed { boot, .. }
            | Self::Exited { boot, .. }
            | Self::Panicked { boot, .. }
            | Self::StoreFailed { boot, .. }
            | Self::Window { boot, .. }
            | Self::Operation { boot, .. }
            | Self::Recovery { boot, .. } => Some(boot),
            _ => None,
        }
    }

    /// Who stood where, if it is a visit.
    pub fn visit(&self) -> Option<(Boot, Point)> {
        match *self {
            Self::Window { boot, name } => Some((boot, Point::Window(name))),
            Self::Operation {
                boot,
                name,
                after: false,
            } => Some((boot, Point::Before(name))),
            Self::Operation {
                boot,
                name,
                after: true,
            } => Some((boot, Point::After(name))),
            _ => None,
        }
    }
}
