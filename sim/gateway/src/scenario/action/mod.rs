//! What a step can do to the gateway, beside the general faults.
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
use super::{AnyAction, Node, OwnAction, StepId};
pub use pinfall_core::scenario::fault::{Clock, Crash, Disk, FailWrite, OnNode, Partition, Pause};
use pinfall_core::scenario::is_default;
pub use pinfall_telegram::steps::{
    Api, BotRights, Edit, IdRestart, Lasting, LostRights, RawUpdate, RivalPoller, Topic,
    TopicChange, UpdateIds, Updates,
};
use pinfall_telegram::{
    steps::{is_one, one},
    words,
};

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
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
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

    /// Takes the general fault's place, to add `corrupt-receipt`.
    Disk(Disk<D, DiskFault>),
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

impl From<Action> for AnyAction {
    fn from(action: Action) -> Self {
        Self::Own(action)
    }
}

impl OwnAction for Action {
    fn name(&self) -> &'static str {
        self.into()
    }

    fn asserts(&self) -> bool {
        matches!(self, Self::Check(_))
    }

    fn nodes_mut(&mut self) -> Vec<&mut Node> {
        self.targets_mut()
    }

    fn is_fault(&self) -> bool {
        use Action::*;
        matches!(
            self,
            Disk(_)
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
