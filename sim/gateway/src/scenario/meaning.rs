//! What a scenario's words mean to the model.

use std::time::Duration;

use crate::scenario::action::{self, IdRestart, LostRights};
use crate::scenario::{Action, Person};
use crate::telegram::{
    Condition, Injection, Model, Restart, SECOND_USER, STRANGER, TopicChange, USER, UserId,
};

const DEFAULT_RETRY_AFTER: Duration = Duration::from_secs(3);

/// What came of [`inflict`].
pub(crate) enum Inflicted {
    /// The model sees it through by itself.
    Once,
    /// It holds until the caller lifts it, which is due after this long.
    Lasting(Condition, Duration),
    /// The action is not one of Telegram's faults.
    Nothing,
}

pub(crate) fn inflict(model: &mut Model, fault: &Action) -> Inflicted {
    match fault {
        Action::Api(api) => model.inject(Injection {
            method: Some(api.method),
            fault: api.fault,
            skip: api.skip,
            count: api.count,
            retry_after: api.retry_after.unwrap_or(DEFAULT_RETRY_AFTER),
        }),
        Action::DuplicateUpdates(updates) => {
            model.duplicate_updates(updates.count as usize);
        }
        Action::DropUpdates(updates) => model.drop_updates(updates.count),
        Action::UpdateIds(ids) => model.restart_ids(match ids.restart {
            IdRestart::Lower => Restart::Lower,
            IdRestart::Higher => Restart::Higher,
            IdRestart::JustBelow => Restart::JustBelow,
        }),
        Action::RivalPoller(rival) => {
            model.start_rival(rival.confirms);
            return Inflicted::Lasting(Condition::RivalPoller, rival.lasts);
        }
        Action::Webhook(webhook) => return impose(model, Condition::Webhook, webhook.lasts),
        Action::RevokeToken(token) => return impose(model, Condition::TokenRevoked, token.lasts),
        Action::BotRights(rights) => {
            let condition = match rights.lost {
                LostRights::Admin => Condition::Demoted,
                LostRights::Send => Condition::Muted,
                LostRights::All => Condition::Kicked,
                LostRights::Topics => Condition::TopicsOff,
            };
            return impose(model, condition, rights.lasts);
        }
        _ => return Inflicted::Nothing,
    }
    Inflicted::Once
}

fn impose(model: &mut Model, condition: Condition, lasts: Duration) -> Inflicted {
    model.set_condition(condition, true);
    Inflicted::Lasting(condition, lasts)
}

/// Every named person but the stranger is the second authorised user.
pub(crate) fn user(person: Option<&Person>) -> UserId {
    match person {
        None => USER,
        Some(person) if person.is_stranger() => STRANGER,
        Some(_) => SECOND_USER,
    }
}

pub(crate) fn topic_change(topic: &action::Topic) -> TopicChange<'_> {
    match topic.change {
        action::TopicChange::Rename => {
            TopicChange::Rename(topic.title.as_deref().unwrap_or("Renamed"))
        }
        action::TopicChange::Close => TopicChange::Close,
        action::TopicChange::Reopen => TopicChange::Reopen,
        action::TopicChange::Delete => TopicChange::Delete,
        action::TopicChange::Unpin => TopicChange::Unpin,
        action::TopicChange::DeleteMessage => TopicChange::DeleteMessage,
    }
}
