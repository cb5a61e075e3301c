//! Everything a step can do.
//!
//! The same types serve files and plans. In a file a duration `D` is a range and a step `S` is a
//! name; in a plan, which the defaults describe, they are a drawn `Duration` and a `StepId`.

mod fault;
mod visit;
mod work;

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{fault::*, work::*};
use super::{Jump, StepId, is_default};

/// One thing that happens in a run. Each variant's name, in kebab case, is its key in a file.
#[derive(
    Clone,
    Debug,
    PartialEq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[serde(
    rename_all = "kebab-case",
    bound(
        serialize = "D: Serialize, Jump<D>: Serialize, S: Serialize",
        deserialize = "D: Deserialize<'de> + From<Duration>, Jump<D>: Deserialize<'de>, S: Deserialize<'de>"
    )
)]
#[strum(serialize_all = "kebab-case")]
#[schemars(
    bound = "D: JsonSchema + Serialize + From<Duration>, Jump<D>: JsonSchema + Serialize, S: JsonSchema"
)]
pub enum Action<D = Duration, S = StepId> {
    Say(Say<D>),
    Write(Write),
    Edit(Edit),
    Deliver(Deliver<D>),
    Settle(Settle),
    Import(Import),
    LegacyConsumer(LegacyConsumer<D>),
    Press(Press<S>),
    Topic(Topic),
    RawUpdate(RawUpdate),
    RawRequest(RawRequest),
    Open(Open),
    Close(OnSession),
    Detach(OnSession),
    Attach(OnSession),
    Retitle(Retitle),
    Rebind(Rebind),
    Relocate(Relocate),
    Drain(Drain),
    /// A clean shutdown. The node stays down until a `start`, or until faults end.
    Stop(OnNode),
    Start(Start),
    Operator(Operator),
    Check(Check),

    Crash(Crash<D>),
    Pause(Pause<D>),
    Partition(Partition<D>),
    /// The node's connections are reset.
    Reset(OnNode),
    Clock(Clock<D>),
    Disk(Disk<D>),
    FailWrite(FailWrite),
    DamageRecord(DamageRecord),
    /// Telegram delivers its last confirmed updates once more, whatever the offset.
    DuplicateUpdates(Updates),
    /// Telegram silently loses its next updates.
    DropUpdates(Updates),
    UpdateIds(UpdateIds),
    RivalPoller(RivalPoller<D>),
    /// Someone sets a webhook, so that polls conflict.
    Webhook(Lasting<D>),
    /// Every call is answered 401.
    RevokeToken(Lasting<D>),
    BotRights(BotRights<D>),
    Api(Api<D>),
}

impl<D, S> Action<D, S> {
    /// The action's key in a scenario file.
    pub fn name(&self) -> &'static str {
        self.into()
    }

    /// Whether it is something going wrong, rather than work for the gateway.
    pub fn is_fault(&self) -> bool {
        use Action::*;
        matches!(
            self,
            Crash(_)
                | Pause(_)
                | Partition(_)
                | Reset(_)
                | Clock(_)
                | Disk(_)
                | FailWrite(_)
                | DamageRecord(_)
                | DuplicateUpdates(_)
                | DropUpdates(_)
                | UpdateIds(_)
                | RivalPoller(_)
                | Webhook(_)
                | RevokeToken(_)
                | BotRights(_)
                | Api(_)
        )
    }
}

/// Declares an enum whose values a file writes as words in kebab case.
macro_rules! words {
    ($declaration:item) => {
        #[derive(
            Clone,
            Copy,
            Debug,
            PartialEq,
            Eq,
            Serialize,
            Deserialize,
            JsonSchema,
            strum::Display,
            strum::VariantArray,
        )]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        $declaration
    };
}
use words;

fn one() -> u32 {
    1
}

fn is_one(count: &u32) -> bool {
    *count == 1
}
