//! What a run of a bot records.

use std::sync::Arc;

use pinfall_core::ledger::{Evidence, General, Index, Ledger, Node, Quoted, StepId};
use pinfall_telegram::{self as telegram, Method, Serial};

/// The bot is the only node.
pub const BOT: Node = Node(0);

#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Event {
    General(General),
    Telegram(telegram::Event),
    /// A step made this update.
    StepSent {
        step: StepId,
        update: Serial,
    },
    /// A `refused` fault closed the connection of this call.
    Refused(Method),
    /// The bot called a method that the model lacks.
    UnknownMethod(Arc<str>),
    /// The bot changed a file, as these words say.
    Changed(Arc<str>),
    /// The bot wrote a line to standard output or standard error. Its secrets are masked.
    Printed(Arc<str>),
}

impl From<General> for Event {
    fn from(event: General) -> Self {
        Self::General(event)
    }
}

impl Evidence for Event {
    const SERVICE: Option<&'static str> = Some("Telegram");

    fn general(&self) -> Option<General> {
        match self {
            Self::General(event) => Some(event.clone()),
            _ => None,
        }
    }

    fn describe(ledger: &Ledger<Self>, index: Index) -> String {
        let bot = ledger.name(BOT);
        match &ledger.entries()[index].event {
            Self::General(_) => ledger.describe(index),
            Self::Telegram(event) => event.describe(ledger),
            Self::StepSent { step, update } => {
                format!("step {step} made the update of serial {update}")
            }
            Self::Refused(method) => {
                format!("{bot}'s connection is closed before its {method} is read")
            }
            Self::UnknownMethod(name) => {
                format!("{bot} calls {}, which the model lacks", Quoted(name))
            }
            Self::Changed(words) => format!("{bot}'s disk: {words}"),
            Self::Printed(line) => format!("{bot} prints: {}", line.escape_debug()),
        }
    }

    fn is_routine(ledger: &Ledger<Self>, index: Index) -> bool {
        match &ledger.entries()[index].event {
            Self::Telegram(event) => event.is_routine(),
            Self::StepSent { .. } | Self::Changed(_) | Self::Printed(_) => true,
            _ => false,
        }
    }
}

impl telegram::Witness for Event {
    fn telegram(&self) -> Option<&telegram::Event> {
        match self {
            Self::Telegram(event) => Some(event),
            _ => None,
        }
    }
}
