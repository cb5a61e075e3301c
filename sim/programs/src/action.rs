//! What a step can do to a bot, beside the general faults.

use std::time::Duration;

use pinfall_core::scenario::{Drawn, Node, OwnAction, Span, StepId, fault::OnNode, is_default};
use pinfall_telegram::{Condition, Model, steps::*};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// In a file a duration `D` is a range. In a plan it has been drawn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Action<D = Duration> {
    Say(Say),
    Edit(Edit),
    Press(Press),
    Topic(Topic),
    RawUpdate(RawUpdate),
    /// SIGTERM, and SIGKILL after 10 s. The bot stays down until a `start`, or until faults end.
    Stop(OnNode),
    Start(OnNode),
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

/// A user writes to the bot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Say {
    pub session: SessionName,
    pub text: String,
    pub from: Option<Person>,
}

/// A user presses a button, once it shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Press {
    pub session: SessionName,
    pub choice: String,
    pub from: Option<Person>,
    /// Waits until the button has been removed, and presses it all the same.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stale: bool,
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub times: u32,
}

impl<D> Action<D> {
    fn map<E>(self, time: impl FnMut(D) -> E) -> Action<E> {
        match self {
            Self::Say(same) => Action::Say(same),
            Self::Edit(same) => Action::Edit(same),
            Self::Press(same) => Action::Press(same),
            Self::Topic(same) => Action::Topic(same),
            Self::RawUpdate(same) => Action::RawUpdate(same),
            Self::Stop(same) => Action::Stop(same),
            Self::Start(same) => Action::Start(same),
            Self::DuplicateUpdates(same) => Action::DuplicateUpdates(same),
            Self::DropUpdates(same) => Action::DropUpdates(same),
            Self::UpdateIds(same) => Action::UpdateIds(same),
            Self::RivalPoller(rival) => Action::RivalPoller(rival.map(time)),
            Self::Webhook(webhook) => Action::Webhook(webhook.map(time)),
            Self::RevokeToken(token) => Action::RevokeToken(token.map(time)),
            Self::BotRights(rights) => Action::BotRights(rights.map(time)),
            Self::Api(api) => Action::Api(api.map(time)),
        }
    }

    pub fn session(&self) -> Option<&SessionName> {
        match self {
            Self::Say(Say { session, .. })
            | Self::Edit(Edit { session, .. })
            | Self::Press(Press { session, .. })
            | Self::Topic(Topic { session, .. }) => Some(session),
            _ => None,
        }
    }
}

impl Action {
    /// False if it is not one of Telegram's faults.
    pub fn inflict(&self, model: &mut Model) -> bool {
        match self {
            Self::DuplicateUpdates(updates) => _ = model.duplicate_updates(updates.count as usize),
            Self::DropUpdates(updates) => model.drop_updates(updates.count),
            Self::UpdateIds(ids) => ids.inflict(model),
            Self::RivalPoller(rival) => rival.inflict(model),
            Self::Webhook(webhook) => model.impose(Condition::Webhook, webhook.lasts),
            Self::RevokeToken(token) => model.impose(Condition::TokenRevoked, token.lasts),
            Self::BotRights(rights) => rights.inflict(model),
            Self::Api(api) => api.inflict(model),
            _ => return false,
        }
        true
    }
}

impl Drawn for Action {
    type Written = Action<Span>;

    fn draw(
        written: Action<Span>,
        time: &mut dyn FnMut(Span) -> Duration,
        _: &mut dyn FnMut(String) -> StepId,
    ) -> Self {
        written.map(time)
    }

    fn write(self, _: &mut dyn FnMut(StepId) -> String) -> Action<Span> {
        self.map(Span::from)
    }
}

impl OwnAction for Action {
    fn name(&self) -> &'static str {
        self.into()
    }

    fn is_fault(&self) -> bool {
        self.session().is_none() && !matches!(self, Self::RawUpdate(_) | Self::Start(_))
    }

    fn nodes_mut(&mut self) -> Vec<&mut Node> {
        match self {
            Self::Stop(on) | Self::Start(on) => vec![&mut on.node],
            _ => Vec::new(),
        }
    }
}
