//! Users of the chat. They act on what they see, and wait for what is not there yet.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use rand::RngExt;
use rand::seq::SliceRandom;

use super::{Doing, Turns, World, agent, records, setup, telegram};
use crate::ledger::Event;
use crate::scenario::action::{self, Asker, Edit, Elsewhere, Press, RawUpdate, Rebind, Say, Write};
use crate::scenario::{SessionName, StepId};
use crate::telegram::Form;
use crate::telegram::steps::user;
use crate::telegram::{
    BOT, Button, CHAT, GROUP, Keyboard, MessageId, Model, PRIVATE_CHAT, Place, Posted, Serial,
    TopicId, USER, Unavailable, UserId, username,
};

/// A change of record shows nowhere in Telegram, so those who wait also look this often.
const LOOK_EVERY: Duration = Duration::from_secs(2);
/// Someone who gets no prompt presses again after this long, a few times.
const PROMPT_PATIENCE: Duration = Duration::from_secs(30);
const PRESSES_FOR_A_PROMPT: u32 = 3;
/// Between the messages of an album, or those into which a client splits a paste.
const PART_GAP_MS: std::ops::Range<u64> = 0..900;

#[derive(Default)]
pub(super) struct People {
    /// What is done in one session's topic is done in the order of the steps.
    turns: Turns,
    /// Which step wrote each message of the forum.
    pub authors: RefCell<BTreeMap<MessageId, StepId>>,
    /// Until when someone may still be answering a question.
    pub answering_until: Cell<Duration>,
}

fn forum(topic: TopicId) -> Place {
    Place {
        chat: CHAT,
        topic: Some(topic),
    }
}

async fn wait_for<T>(world: &World, mut look: impl FnMut() -> Option<T>) -> T {
    loop {
        let changed = pin!(world.actors().telegram.changed.notified());
        if let Some(seen) = look() {
            return seen;
        }
        world.timeout(LOOK_EVERY, changed).await;
    }
}

impl Doing {
    /// Acts within the step's own instant if it can, which a step at a window relies on.
    fn in_topic(&self, session: &SessionName, act: impl FnOnce(&Doing, TopicId) + 'static) {
        let (doing, name) = (self.clone(), session.clone());
        let turn = self.world.actors().people.turns.join(session);
        let mut visit = Box::pin(async move {
            let _turn = turn.await;
            act(
                &doing,
                wait_for(&doing.world, || records::topic(&doing.world, &name)).await,
            );
        });
        if visit.as_mut().now_or_never().is_none() {
            self.world.spawn(visit);
        }
    }

    /// Does something that makes an update. Nobody can act on what has been deleted.
    fn send(&self, act: impl FnOnce(&mut Model) -> Result<Serial, Unavailable>) {
        if let Ok(update) = telegram::with(&self.world, act) {
            self.world.record(Event::StepSent {
                step: self.step.id,
                update,
            });
        }
    }

    pub(super) fn write(&self, from: UserId, topic: TopicId, text: &str, form: Form) {
        self.author(topic, |model| model.send_as(form, from, forum(topic), text));
    }

    fn author(&self, topic: TopicId, act: impl FnOnce(&mut Model) -> Result<Serial, Unavailable>) {
        self.send(|model| {
            let update = act(model)?;
            let message = model
                .messages(forum(topic))
                .next_back()
                .ok_or(Unavailable)?
                .id;
            let authors = &self.world.actors().people.authors;
            authors.borrow_mut().insert(message, self.step.id);
            Ok(update)
        });
    }

    pub(super) fn say(&self, say: &Say) {
        let (from, form) = (user(say.from.as_ref()), say.form);
        // The parts of an album, as of a paste, come one by one. Only the first has a caption.
        let mut parts: Vec<_> = say.parts().into_iter().map(|text| (text, None)).collect();
        if let Form::Album | Form::MixedAlbum = form {
            let captions = [say.text.clone()]
                .into_iter()
                .chain(std::iter::repeat(String::new()));
            parts = captions
                .zip(
                    form.attachments(u64::MAX - self.step.id.0)
                        .into_iter()
                        .map(Some),
                )
                .collect();
        }
        let mut parts = parts.into_iter();
        self.in_topic(&say.session, move |doing, topic| {
            let write =
                move |doing: &Doing, (text, attachment): (String, Option<_>)| match attachment {
                    Some(it) => doing.author(topic, |model| {
                        model.attach(from, forum(topic), &text, it, None)
                    }),
                    None => doing.write(from, topic, &text, form),
                };
            write(doing, parts.next().unwrap_or_default());
            if parts.len() > 0 {
                let (doing, mut luck) = (doing.clone(), doing.world.rng("paste", doing.step.id.0));
                doing.world.clone().spawn(async move {
                    for part in parts {
                        let gap = Duration::from_millis(luck.random_range(PART_GAP_MS));
                        doing.world.sleep(gap).await;
                        write(&doing, part);
                    }
                });
            }
        });
    }

    pub(super) fn write_elsewhere(&self, Write { place, text, from }: &Write) {
        let (chat, topic) = match place {
            Elsewhere::Private => (PRIVATE_CHAT, None),
            Elsewhere::General => (CHAT, None),
            Elsewhere::NewTopic => (CHAT, Some(self.create_topic("nobody"))),
            Elsewhere::Group => (GROUP, None),
        };
        let from = user(from.as_ref().filter(|_| chat != PRIVATE_CHAT));
        let text = text.replace("@bot", &format!("@{}", username(BOT)));
        self.send(|model| model.say(from, Place { chat, topic }, &text, None));
    }

    pub(super) fn edit(&self, edit: &Edit) {
        let text = edit.text.clone();
        self.in_topic(&edit.session, move |doing, topic| {
            doing.send(|model| {
                let newest = model
                    .messages(forum(topic))
                    .rfind(|message| message.from == USER);
                let message = newest.ok_or(Unavailable)?.id;
                model.edit(CHAT, message, &text)
            });
        });
    }

    pub(super) fn change_topic(&self, action: &action::Topic) {
        let from = user(action.from.as_ref());
        let wanted = action.clone();
        self.in_topic(&action.session, move |doing, topic| {
            let change = wanted.meaning();
            // Finding the topic already so, or gone, a person does nothing.
            let _ = telegram::with(&doing.world, |model| {
                model.change_topic(from, CHAT, topic, change)
            });
        });
    }

    pub(super) fn raw_update(&self, update: &RawUpdate) {
        self.send(|model| {
            Ok(model.raw_update(serde_json::from_str(&update.json).or(Err(Unavailable))?))
        });
    }

    pub(super) fn create_topic(&self, session: &str) -> TopicId {
        let name = format!("New home of {session}");
        let created = telegram::with(&self.world, |model| model.create_topic(USER, CHAT, &name));
        created.expect("anyone can make a topic in the forum")
    }

    pub(super) fn rebind(&self, rebind: &Rebind) {
        let Rebind { session, text, by } = rebind.clone();
        self.in_topic(&rebind.session, move |doing, _old| {
            let topic = doing.create_topic(&session);
            match by {
                Asker::User => {
                    let command = format!("/restore {session} {}", text.unwrap_or_default());
                    doing.write(USER, topic, command.trim_end(), Form::Text);
                }
                Asker::Operator => doing.spawn(&text, async move |doing, text| {
                    if doing.command_rebind(&session, topic).await
                        && let Some(text) = text
                    {
                        doing.write(USER, topic, &text, Form::Text);
                    }
                }),
            }
        });
    }

    pub(super) async fn press(self, press: Press) {
        let (world, from) = (&self.world, user(press.from.as_ref()));
        let (message, button) = wait_for(world, || self.find_button(&press)).await;
        let newest = |model: &mut Model| model.messages(message.place).next_back().map(|m| m.id);
        for _ in 0..PRESSES_FOR_A_PROMPT {
            let before = telegram::with(world, newest);
            for _ in 0..press.times {
                self.answer(|model| model.press(from, &message, &button));
            }
            let Some(text) = &press.text else { return };
            let prompt = |model: &mut Model| {
                let mut since = model
                    .messages(message.place)
                    .filter(|m| Some(m.id) > before);
                since
                    .find(|m| m.from == BOT && m.force_reply)
                    .map(|prompt| prompt.id)
            };
            let prompted = wait_for(world, || telegram::with(world, prompt));
            if let Some(prompt) = world.timeout(PROMPT_PATIENCE, prompted).await {
                return self.answer(|model| model.say(from, message.place, text, Some(prompt)));
            }
            let shown = |k: Keyboard| k.message.id == message.id && !k.removed;
            if !telegram::with(world, |model| {
                model.keyboards(message.place.chat).any(shown)
            }) {
                return;
            }
        }
    }

    fn answer(&self, act: impl FnOnce(&mut Model) -> Result<Serial, Unavailable>) {
        self.send(act);
        let people = &self.world.actors().people;
        people
            .answering_until
            .set(self.world.now() + PROMPT_PATIENCE);
    }

    /// The button under the newest question that the step could mean. A question that went to
    /// two chats is answered in either.
    fn find_button(&self, press: &Press) -> Option<(std::sync::Arc<Posted>, Button)> {
        let mut chats = setup::CHATS;
        chats.shuffle(&mut self.world.rng("press", self.step.id.0));
        let keyboards: Vec<Keyboard> = telegram::with(&self.world, |model| {
            chats
                .iter()
                .flat_map(|chat| model.keyboards(*chat))
                .collect()
        });
        let markers = agent::question_markers(&self.world, &press.session, press.question);
        // A stale press is for the newest question or none; it must not fall back on an older one.
        let newest_first = markers
            .iter()
            .rev()
            .take(if press.stale { 1 } else { usize::MAX });
        let mut candidates = newest_first.flat_map(|marker| {
            keyboards
                .iter()
                .filter(move |k| k.removed == press.stale && k.message.text.contains(marker))
        });
        candidates.find_map(|keyboard| {
            let button = keyboard
                .buttons
                .iter()
                .find(|button| *button.label == press.choice)?;
            Some((keyboard.message.clone(), button.clone()))
        })
    }
}
