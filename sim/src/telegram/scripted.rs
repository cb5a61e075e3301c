//! What a scenario's words mean to the model.

use std::time::Duration;

use super::{
    Condition, Injection, Model, Restart, SECOND_USER, STRANGER, TopicChange, USER, UserId,
};
use crate::scenario::action::{self, IdRestart, LostRights};
use crate::scenario::{Action, Person};

const DEFAULT_RETRY_AFTER: Duration = Duration::from_secs(3);

/// What came of [`Model::inflict`].
pub(crate) enum Inflicted {
    /// The model sees it through by itself.
    Once,
    /// It holds until the caller lifts it, which is due after this long.
    Lasting(Condition, Duration),
    /// The action is not one of Telegram's faults.
    Nothing,
}

impl Model {
    pub(crate) fn inflict(&mut self, fault: &Action) -> Inflicted {
        match fault {
            Action::Api(api) => self.inject(Injection {
                method: Some(api.method),
                fault: api.fault,
                skip: api.skip,
                count: api.count,
                retry_after: api.retry_after.unwrap_or(DEFAULT_RETRY_AFTER),
            }),
            Action::DuplicateUpdates(updates) => {
                self.duplicate_updates(updates.count as usize);
            }
            Action::DropUpdates(updates) => self.drop_updates(updates.count),
            Action::UpdateIds(ids) => self.restart_ids(match ids.restart {
                IdRestart::Lower => Restart::Lower,
                IdRestart::Higher => Restart::Higher,
                IdRestart::JustBelow => Restart::JustBelow,
            }),
            Action::RivalPoller(rival) => {
                self.start_rival(rival.confirms);
                return Inflicted::Lasting(Condition::RivalPoller, rival.lasts);
            }
            Action::Webhook(webhook) => return self.impose(Condition::Webhook, webhook.lasts),
            Action::RevokeToken(token) => return self.impose(Condition::TokenRevoked, token.lasts),
            Action::BotRights(rights) => {
                let condition = match rights.lost {
                    LostRights::Admin => Condition::Demoted,
                    LostRights::Send => Condition::Muted,
                    LostRights::All => Condition::Kicked,
                    LostRights::Topics => Condition::TopicsOff,
                };
                return self.impose(condition, rights.lasts);
            }
            _ => return Inflicted::Nothing,
        }
        Inflicted::Once
    }

    fn impose(&mut self, condition: Condition, lasts: Duration) -> Inflicted {
        self.set_condition(condition, true);
        Inflicted::Lasting(condition, lasts)
    }
}

impl UserId {
    /// Every named person but the stranger is the second authorised user.
    pub(crate) fn of(person: Option<&Person>) -> Self {
        match person {
            None => USER,
            Some(person) if person.is_stranger() => STRANGER,
            Some(_) => SECOND_USER,
        }
    }
}

impl<'a> TopicChange<'a> {
    pub(crate) fn of(topic: &'a action::Topic) -> Self {
        match topic.change {
            action::TopicChange::Rename => {
                Self::Rename(topic.title.as_deref().unwrap_or("Renamed"))
            }
            action::TopicChange::Close => Self::Close,
            action::TopicChange::Reopen => Self::Reopen,
            action::TopicChange::Delete => Self::Delete,
            action::TopicChange::Unpin => Self::Unpin,
            action::TopicChange::DeleteMessage => Self::DeleteMessage,
        }
    }
}
