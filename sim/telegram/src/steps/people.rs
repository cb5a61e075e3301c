//! What people do.

use pinfall_core::{
    name,
    scenario::{Checked, Place},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::SessionName;
use crate::{SECOND_USER, STRANGER, USER, UserId, words};

name!(
    /// Who speaks or calls. Everyone is authorised, except `stranger`.
    Person
);

impl Person {
    pub fn stranger() -> Self {
        Self::from("stranger")
    }

    pub fn is_stranger(&self) -> bool {
        self.as_str() == "stranger"
    }
}

/// Every named person but the stranger is the second authorised user.
pub fn user(person: Option<&Person>) -> UserId {
    match person {
        None => USER,
        Some(person) if person.is_stranger() => STRANGER,
        Some(_) => SECOND_USER,
    }
}

/// A user edits their newest message in a session's topic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    pub session: SessionName,
    pub text: String,
}

/// A user changes a session's topic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Topic {
    pub session: SessionName,
    pub change: TopicChange,
    pub title: Option<String>,
    pub from: Option<Person>,
}

words! {
    /// What a user does to a topic.
    pub enum TopicChange {
        Rename,
        Close,
        Reopen,
        Delete,
        Unpin,
        /// Deletes the newest message in it.
        DeleteMessage,
    }
}

/// Telegram queues any update payload, under an id of its own choosing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct RawUpdate {
    pub json: String,
}

impl Topic {
    pub fn check(&self, place: Place) -> Checked {
        place.require(
            self.title.is_some() == (self.change == TopicChange::Rename),
            "change",
            "a `rename` takes a `title`, and no other change does",
        )
    }

    pub fn meaning(&self) -> crate::TopicChange<'_> {
        use crate::TopicChange as Change;
        match self.change {
            TopicChange::Rename => Change::Rename(self.title.as_deref().unwrap_or("Renamed")),
            TopicChange::Close => Change::Close,
            TopicChange::Reopen => Change::Reopen,
            TopicChange::Delete => Change::Delete,
            TopicChange::Unpin => Change::Unpin,
            TopicChange::DeleteMessage => Change::DeleteMessage,
        }
    }
}
