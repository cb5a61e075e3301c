//! What a scenario's steps do at Telegram.

use std::{cell::RefCell, collections::BTreeMap};

use pinfall_telegram::{
    CHAT, GROUP, Model, PRIVATE_CHAT, Place, Serial, USER, Unavailable,
    steps::{SessionName, user},
};

use super::{Step, World};
use crate::{action::Action, event::Event};

#[derive(Default)]
pub struct People {
    places: RefCell<BTreeMap<SessionName, Place>>,
    /// Presses whose button does not show yet.
    pub waiting: RefCell<Vec<Step>>,
    /// Those that found nothing to act on.
    pub missed: RefCell<Vec<Step>>,
}

impl People {
    /// Topics are made before the story begins, so neither the bot nor the ledger hears of them.
    pub fn gather<'a>(&self, model: &mut Model, sessions: impl Iterator<Item = &'a SessionName>) {
        let mut place = |name: &str| {
            let (chat, topic) = match name {
                "private" => (PRIVATE_CHAT, None),
                "group" => (GROUP, None),
                _ => {
                    model.drop_updates(1);
                    (
                        CHAT,
                        Some(
                            model
                                .create_topic(USER, CHAT, name)
                                .expect("a session's name is not blank"),
                        ),
                    )
                }
            };
            Place { chat, topic }
        };
        self.places
            .replace(sessions.map(|name| (name.clone(), place(name))).collect());
        while model.poll_event().is_some() {}
    }

    pub fn stop_waiting(&self) {
        self.missed.borrow_mut().extend(self.waiting.take());
    }

    /// Returns the update that the step's `expect` is about, if it can have one.
    fn perform(&self, model: &mut Model, action: &Action) -> Result<Option<Serial>, Unavailable> {
        let place = || Some(self.places.borrow()[action.session()?]);
        match (action, place()) {
            (Action::Say(say), Some(place)) => model
                .say(user(say.from.as_ref()), place, &say.text, None)
                .map(Some),
            (Action::Edit(edit), Some(place)) => {
                let newest = model.messages(place).rfind(|message| message.from == USER);
                model
                    .edit(place.chat, newest.ok_or(Unavailable)?.id, &edit.text)
                    .map(Some)
            }
            (Action::Press(press), Some(place)) => {
                let (message, button) = model.button(place, &press.choice, press.stale)?;
                let presses = (0..press.times)
                    .map(|_| model.press(user(press.from.as_ref()), &message, &button));
                Ok(presses.collect::<Result<Vec<_>, _>>()?.first().copied())
            }
            (Action::Topic(change), Some(Place { chat, topic })) => model
                .change_topic(
                    user(change.from.as_ref()),
                    chat,
                    topic.ok_or(Unavailable)?,
                    change.meaning(),
                )
                .map(|()| None),
            (Action::RawUpdate(update), _) => Ok(Some(
                model.raw_update(serde_json::from_str(&update.json).or(Err(Unavailable))?),
            )),
            (fault, _) => fault.inflict(model).then_some(None).ok_or(Unavailable),
        }
    }
}

/// Does whatever need wait no longer.
pub fn act(world: &World) {
    let people = &world.own.people;

    for step in people.waiting.take() {
        let Some(action) = step.own() else { continue };
        match world
            .own
            .server()
            .with(|model| people.perform(model, action))
        {
            Ok(Some(update)) => drop(world.record(Event::StepSent {
                step: step.id,
                update,
            })),
            Ok(None) => {}
            Err(Unavailable) if matches!(action, Action::Press(_)) => {
                people.waiting.borrow_mut().push(step)
            }
            Err(Unavailable) => people.missed.borrow_mut().push(step),
        }
    }
}
