//! The users of a scenario, and where each of its sessions is in Telegram.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::scenario::meaning;
use crate::scenario::{Action, SessionName};
use crate::telegram::{
    BOT, Button, CHAT, GROUP, Model, PRIVATE_CHAT, Place, Posted, Serial, USER, Unavailable,
};

pub(super) struct People(BTreeMap<SessionName, Place>);

impl People {
    /// Topics are made before the story begins, so neither the bot nor the ledger hears of them.
    pub fn gather<'a>(model: &mut Model, sessions: impl Iterator<Item = &'a SessionName>) -> Self {
        let mut place = |name: &str| {
            let (chat, topic) = match name {
                "private" => (PRIVATE_CHAT, None),
                "group" => (GROUP, None),
                _ => {
                    model.drop_updates(1);
                    let topic = model.create_topic(USER, CHAT, name);
                    (CHAT, Some(topic.expect("a session's name is not blank")))
                }
            };
            Place { chat, topic }
        };
        let places = sessions.map(|name| (name.clone(), place(name))).collect();
        while model.poll_event().is_some() {}
        Self(places)
    }

    fn place(&self, session: &SessionName) -> Result<Place, Unavailable> {
        self.0.get(session).copied().ok_or(Unavailable)
    }

    /// Whether `action` is a press whose button does not show yet.
    pub fn must_wait(&self, model: &Model, action: &Action) -> bool {
        let Action::Press(press) = action else {
            return false;
        };
        self.place(&press.session)
            .and_then(|place| find_button(model, place, &press.choice, press.stale))
            .is_err()
    }

    /// Returns the update that the step's `expect` is about, if it can have one.
    pub fn act(&self, model: &mut Model, action: &Action) -> Result<Option<Serial>, Unavailable> {
        match action {
            Action::Say(say) => {
                let (from, place) = (meaning::user(say.from.as_ref()), self.place(&say.session)?);
                model.say(from, place, &say.text, None).map(Some)
            }
            Action::Edit(edit) => {
                let place = self.place(&edit.session)?;
                let newest = model.messages(place).rfind(|message| message.from == USER);
                let message = newest.ok_or(Unavailable)?.id;
                model.edit(place.chat, message, &edit.text).map(Some)
            }
            Action::RawUpdate(update) => {
                let fields = serde_json::from_str(&update.json).or(Err(Unavailable))?;
                Ok(Some(model.raw_update(fields)))
            }
            Action::Press(press) => {
                let place = self.place(&press.session)?;
                let (message, button) = find_button(model, place, &press.choice, press.stale)?;
                for _ in 0..press.times {
                    model.press(meaning::user(press.from.as_ref()), &message, &button)?;
                }
                Ok(None)
            }
            Action::Topic(change) => {
                let Place { chat, topic } = self.place(&change.session)?;
                let (by, topic) = (
                    meaning::user(change.from.as_ref()),
                    topic.ok_or(Unavailable)?,
                );
                model.change_topic(by, chat, topic, meaning::topic_change(change))?;
                Ok(None)
            }
            _ => Err(Unavailable),
        }
    }
}

/// The newest button with this label that the bot shows at `place` or, if `stale`, has removed.
pub(super) fn find_button(
    model: &Model,
    place: Place,
    label: &str,
    stale: bool,
) -> Result<(Arc<Posted>, Button), Unavailable> {
    let found = model.keyboards(place.chat).rev().find_map(|keyboard| {
        let message = keyboard.message;
        let fits = message.from == BOT && message.place == place && keyboard.removed == stale;
        let button = keyboard.buttons.into_iter().find(|it| *it.label == *label);
        Some((message, button.filter(|_| fits)?))
    });
    found.ok_or(Unavailable)
}
