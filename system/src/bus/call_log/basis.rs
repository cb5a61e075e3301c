//! What entitles a call to be made, checked in the transaction that issues it.

use serde::{Deserialize, Serialize};

use super::Call;
use crate::bus::journal;
use crate::bus::pacing::Lane;
use crate::decisions::Decision;
use crate::env::{Guard, Guards, Tx};
use crate::ids::{
    BindingNumber, ChatId, DecisionId, Generation, MessageId, NodeId, Nonce, RecordId, Sequence,
    TopicId,
};
use crate::protocol::Refusal;
use crate::registry::record::{Header, Lifecycle, Record};
use crate::registry::{Entry, claims};
use crate::runtime::TxResult;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Place {
    pub chat: ChatId,
    pub topic: Option<TopicId>,
}

/// Where a call goes, and the message that it quotes.
#[derive(Clone, Copy)]
pub(super) struct Destination {
    pub place: Place,
    pub quote: Option<MessageId>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Basis {
    Output(NodeId, Source),
    Claim(Nonce, ChatId),
    Header(RecordId),
    /// A part or a prompt.
    Decision(DecisionId, Place),
    /// The leader's own, which belongs to no session.
    Notice {
        place: Place,
        quote: MessageId,
        /// A notice that this row waits is dropped once it no longer does.
        while_awaited: Option<Sequence>,
    },
}

/// What an owner says of an outbox entry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Source {
    pub generation: Generation,
    pub binding: BindingNumber,
    pub sequence: i64,
    /// The journal row of the message that it answers.
    pub about: Option<Sequence>,
    pub is_notice: bool,
    /// Nothing more is queued for that message.
    pub is_last: bool,
}

impl Call {
    /// A final refusal means that it will never be issued. `shut` is a topic that has just refused it.
    pub(super) fn destination(
        &self,
        tx: &Tx,
        shut: Option<Place>,
        guards: Guards,
    ) -> TxResult<Destination> {
        let entry = || Entry::load(tx, &self.session);
        let general = shut.map(|shut| Place {
            topic: None,
            ..shut
        });
        let (place, quote) = match &self.basis {
            Basis::Output(owner, source) => {
                let entry = entry()?;
                if (owner, source.generation) != (&entry.session.owner, entry.session.generation) {
                    return Refusal::StaleGeneration.err(format!("{} has moved", self.session));
                }
                let asked = source.about.map(|row| journal::location(tx, row));
                let (asked_in, message) = asked.transpose()?.flatten().unzip();
                let place = match (general, asked_in) {
                    (Some(general), _) if source.is_notice => general,
                    (Some(_), _) => successor(tx, &entry, shut)?,
                    (_, Some(place)) if guards.on(Guard::IssueChecksBinding) => {
                        if entry.usable(tx)?.is_some_and(|live| live.place() == place) {
                            headed(tx, &entry)?;
                        }
                        place
                    }
                    _ => bound_to(tx, &entry, source.binding)?,
                };
                (place, message.filter(|_| source.is_notice))
            }
            Basis::Notice {
                place,
                quote,
                while_awaited,
            } => {
                let answered = "SELECT 1 FROM journal WHERE sequence = ? AND awaited";
                if while_awaited.is_some() && !tx.exists(answered, [while_awaited])? {
                    return Refusal::StaleTarget.err("the message has been answered");
                }
                (general.unwrap_or(*place), Some(*quote))
            }
            Basis::Claim(nonce, chat) => {
                if guards.on(Guard::ClaimBeforeCreate) && !claims::is_current(tx, nonce, &entry()?)?
                {
                    return Refusal::StaleTarget.err("the claim was revoked or has ended");
                }
                let (chat, topic) = (*chat, None);
                (Place { chat, topic }, None)
            }
            Basis::Header(id) => match entry()?.usable(tx)? {
                Some(record) if record.id == *id => (record.place(), None),
                _ => return Refusal::StaleTarget.err("the topic record is not live"),
            },
            Basis::Decision(id, place) => {
                if !Decision::load(tx, id)?.is_open(tx.now) {
                    return Refusal::AlreadyDecided.err("the decision has ended");
                }
                if place.topic.is_some() && headed(tx, &entry()?)?.place() != *place {
                    return Refusal::StaleTarget.err("the session has left that topic");
                }
                (*place, None)
            }
        };
        Ok(Destination { place, quote })
    }

    /// The chat whose limit it counts against, and whose turn it waits for.
    pub(super) fn lane(&self, forum: ChatId) -> (ChatId, Lane) {
        let own = || Lane::Session(self.session.clone());
        match &self.basis {
            Basis::Output(..) => (forum, own()),
            Basis::Decision(_, place) => (place.chat, own()),
            Basis::Notice { place, .. } => (place.chat, Lane::Notices),
            Basis::Claim(_, chat) => (*chat, Lane::Housekeeping),
            Basis::Header(_) => (forum, Lane::Housekeeping),
        }
    }

    /// The sequence of the outbox entry that it sends.
    pub(super) fn entry(&self) -> Option<i64> {
        match &self.basis {
            Basis::Output(_, source) => Some(source.sequence),
            _ => None,
        }
    }

    /// Whether it can go somewhere else when its topic is closed or gone.
    pub(super) fn may_go_elsewhere(&self) -> bool {
        matches!(self.basis, Basis::Output(..) | Basis::Notice { .. })
    }

    /// The journal row whose sender has had everything once this shows.
    pub(super) fn answers(&self) -> Option<Sequence> {
        match &self.basis {
            Basis::Output(_, source) if source.is_last => source.about,
            _ => None,
        }
    }

    /// The replay cursor marks how much of a session's output has been handed to Telegram.
    pub(super) fn advance_cursor(&self, tx: &Tx) -> TxResult<()> {
        let Basis::Output(_, source) = &self.basis else {
            return Ok(());
        };
        let (mut entry, cursor) = (
            Entry::load(tx, &self.session)?,
            (source.generation, source.sequence),
        );
        match &mut entry.record {
            Some(at) if (at.cursor_generation, at.cursor_sequence) < cursor => {
                (at.cursor_generation, at.cursor_sequence) = cursor;
                entry.store(tx)
            }
            _ => Ok(()),
        }
    }
}

/// For output that answers no message in a topic: the topic that the session had when it was written.
fn bound_to(tx: &Tx, entry: &Entry, binding: BindingNumber) -> TxResult<Place> {
    let now = &entry.session;
    if now.closed || !now.subscribed || binding != now.binding {
        let left = entry
            .record
            .as_ref()
            .filter(|it| it.lifecycle != Lifecycle::Quarantined);
        let place = left.map(Record::place);
        return Ok(place.ok_or_else(|| Refusal::StaleTarget.because("the session has no topic"))?);
    }
    Ok(headed(tx, entry)?.place())
}

/// The topic that the session has, or is about to have, in place of the one that is `shut`.
fn successor(tx: &Tx, entry: &Entry, shut: Option<Place>) -> TxResult<Place> {
    let now = &entry.session;
    let stays = entry.record.as_ref().is_some_and(|it| {
        it.lifecycle == Lifecycle::Quarantined || it.lifecycle.is_live() && Some(it.place()) == shut
    });
    if now.closed || !now.subscribed || stays {
        return Refusal::StaleTarget.err("the session has no other topic");
    }
    Ok(headed(tx, entry)?.place())
}

/// The session's topic, once its header has been sent or refused.
fn headed<'a>(tx: &Tx, entry: &'a Entry) -> TxResult<&'a Record> {
    match entry.usable(tx)? {
        Some(it) if it.header != Header::Owed || it.problem.is_some() || it.missing => Ok(it),
        Some(_) => Refusal::Unavailable.err("the topic's header goes first"),
        None if entry
            .record
            .as_ref()
            .is_some_and(|it| it.lifecycle == Lifecycle::Quarantined) =>
        {
            Refusal::Unavailable.err("the topic record is quarantined")
        }
        None => Refusal::Unavailable.err("the session has no topic yet"),
    }
}
