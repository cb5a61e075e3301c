//! Plain words for what happened inside Telegram.

use pinfall_core::ledger::{Evidence, General, Ledger, Quoted};

use crate::{
    Actor, Answer, Call, Caller, Content, Deletion, Event, Method, Place, Serial, Service, Update,
};

/// The events of a system that talks to Telegram.
pub trait Witness: Evidence {
    fn telegram(&self) -> Option<&Event>;
}

impl Event {
    /// In one line. `ledger` holds it, and says who the callers are.
    pub fn describe(&self, ledger: &Ledger<impl Witness>) -> String {
        Teller(ledger).tell(self)
    }

    /// Whether a timeline hides it by default.
    pub fn is_routine(&self) -> bool {
        match self {
            Event::CallStarted(call) => call.method == Method::GetUpdates && call.fault.is_none(),
            Event::CallAnswered { answer, .. } => *answer == Answer::Ok,
            Event::UpdatesDelivered { updates, .. } => updates.is_empty(),
            Event::PollParked { .. } | Event::PollEnded { .. } => true,
            // The update that it makes says the same.
            Event::MessagePosted { by, .. } => matches!(by, Actor::User(_)),
            _ => false,
        }
    }
}

struct Teller<'a, E>(&'a Ledger<E>);

impl<E: Witness> Teller<'_, E> {
    fn tell(&self, event: &Event) -> String {
        match event {
            Event::UpdateQueued(update) => {
                format!("Telegram queues update {}: {}", update.id, content(update))
            }
            Event::UpdateDropped { update, why } => {
                format!("Telegram drops an update ({why}): {}", content(update))
            }
            Event::UpdatesDelivered {
                caller,
                updates,
                repeated,
                ..
            } => {
                let again = if *repeated > 0 { " again" } else { "" };
                let (updates, caller) = (self.updates(updates), self.caller(*caller));
                format!("Telegram offers {updates} to {caller}{again}")
            }
            Event::UpdatesDeleted { updates, why } => {
                let updates = self.updates(updates);
                match why {
                    Deletion::Offset { caller, offset, .. } => format!(
                        "{}'s offset {offset} confirms {updates}, which Telegram deletes",
                        self.caller(*caller)
                    ),
                    Deletion::DropPending { caller, .. } => {
                        format!("{} has Telegram drop {updates}", self.caller(*caller))
                    }
                    Deletion::Expired => format!("Telegram expires {updates}"),
                }
            }
            Event::IdsRestarted { from, to } => format!("update ids restart at {to}, not {from}"),
            Event::CallStarted(call) => {
                let fault = call.fault.map(|fault| format!(" [fault: {fault}]"));
                format!("{}{}", self.call(call), fault.unwrap_or_default())
            }
            Event::CallAnswered {
                call,
                applied,
                answer,
            } => {
                let call = format!("{}'s {}", self.caller(call.caller), call.method);
                let though = if *applied { ", though it acted" } else { "" };
                match answer {
                    Answer::Ok => format!("Telegram answers {call}: ok"),
                    Answer::Error {
                        status,
                        description,
                        ..
                    } => format!("Telegram answers {call}: {status} {description}{though}"),
                    Answer::Lost => format!("Telegram never answers {call}{though}"),
                }
            }
            Event::PollParked { caller, .. } => format!("{}'s poll waits", self.caller(*caller)),
            Event::PollEnded { caller, why, .. } => {
                format!("{}'s poll ends: {why}", self.caller(*caller))
            }
            Event::MessagePosted { by, message } => {
                let extra = match (message.buttons.is_empty(), message.force_reply) {
                    (false, _) => ", with buttons",
                    (true, true) => ", asking for a reply",
                    (true, false) => "",
                };
                format!(
                    "{} shows message {} from {}: {}{extra}",
                    place(message.place),
                    message.id,
                    self.actor(*by),
                    Quoted(&message.text)
                )
            }
            Event::MessageEdited { by, message } => format!(
                "{} edits message {}, leaving {} buttons",
                self.actor(*by),
                message.id,
                message.buttons.len()
            ),
            Event::MessageDeleted { by, message, .. } => {
                format!("{} deletes message {message}", self.actor(*by))
            }
            Event::MessagePinned {
                by,
                place: at,
                message,
            } => format!(
                "{} pins message {message} in {}",
                self.actor(*by),
                place(*at)
            ),
            Event::MessageUnpinned { by, message, .. } => {
                format!("{} unpins message {message}", self.actor(*by))
            }
            Event::CallbackAnswered { text, .. } => match text {
                Some(text) => format!("a button press is answered {}", Quoted(text)),
                None => "a button press is answered".into(),
            },
            Event::TopicCreated {
                by, topic, name, ..
            } => format!(
                "{} creates topic {topic}, {}",
                self.actor(*by),
                Quoted(name)
            ),
            Event::TopicRenamed {
                by, topic, name, ..
            } => format!("{} renames topic {topic} {}", self.actor(*by), Quoted(name)),
            Event::TopicClosed { by, topic, .. } => {
                format!("{} closes topic {topic}", self.actor(*by))
            }
            Event::TopicReopened { by, topic, .. } => {
                format!("{} reopens topic {topic}", self.actor(*by))
            }
            Event::TopicDeleted { by, topic, .. } => {
                format!("{} deletes topic {topic}", self.actor(*by))
            }
            Event::Condition { condition, holds } => {
                let verb = if *holds { "begins" } else { "ends" };
                format!("at Telegram, {condition} {verb}")
            }
        }
    }

    fn call(&self, call: &Call) -> String {
        let mut line = format!("{} calls {}", self.caller(call.caller), call.method);
        line.extend(call.topic.map(|topic| format!(" in topic {topic}")));
        line.extend(call.message.map(|message| format!(" on message {message}")));
        line.extend(call.offset.map(|offset| format!(" with offset {offset}")));
        line.extend(call.text.as_ref().map(|text| format!(": {}", Quoted(text))));
        line
    }

    fn caller(&self, caller: Caller) -> &str {
        let Caller::Client(number) = caller else {
            return "a rival poller";
        };
        let node = self.0.general().find_map(|(_, event)| match event {
            General::Booted(boot) if boot.number == number => Some(boot.node),
            _ => None,
        });
        node.map_or("a client", |node| self.0.name(node))
    }

    fn actor(&self, actor: Actor) -> String {
        match actor {
            Actor::Bot { caller, .. } => self.caller(caller).into(),
            Actor::User(user) => format!("user {user}"),
        }
    }

    fn updates(&self, serials: &[Serial]) -> String {
        let ids = self
            .0
            .entries()
            .iter()
            .filter_map(|entry| match entry.event.telegram() {
                Some(Event::UpdateQueued(update)) if serials.contains(&update.serial) => {
                    Some(update.id.to_string())
                }
                _ => None,
            });
        let plural = if serials.len() == 1 { "" } else { "s" };
        format!("update{plural} {}", ids.collect::<Vec<_>>().join(", "))
    }
}

fn place(place: Place) -> String {
    match place.topic {
        Some(topic) => format!("topic {topic}"),
        None => format!("chat {}", place.chat),
    }
}

fn content(update: &Update) -> String {
    let from = update.from.map(|user| format!("user {user}"));
    let (from, at) = (
        from.unwrap_or_default(),
        update.place.map(place).unwrap_or_default(),
    );
    match &update.content {
        Content::Message {
            text,
            reply_to: Some(message),
            ..
        } => format!("{from} replies {} to message {message}", Quoted(text)),
        Content::Message { text, .. } => format!("{from} says {} in {at}", Quoted(text)),
        Content::Edit { message, text } => {
            format!("{from} edits message {message} to {}", Quoted(text))
        }
        Content::Press { message, label, .. } => {
            format!("{from} presses {} under message {message}", Quoted(label))
        }
        Content::Service { kind, .. } => match kind {
            Service::TopicCreated { .. } => format!("{at} was created"),
            Service::TopicRenamed { name } => format!("{at} was renamed {}", Quoted(name)),
            Service::TopicClosed => format!("{at} was closed"),
            Service::TopicReopened => format!("{at} was reopened"),
            Service::Pinned { message } => format!("message {message} was pinned"),
            Service::Migrated => "the chat was migrated".into(),
        },
        Content::Membership => "the bot's standing in a chat changed".into(),
        Content::Raw => format!("the payload {}", Quoted(&update.json)),
    }
}
