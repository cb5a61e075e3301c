//! What entitles a call to be made, checked in the transaction that issues it.

use serde::{Deserialize, Serialize};

use crate::decisions::Decision;
use crate::env::{Guard, Guards, Tx};
use crate::ids::{BindingNumber, ChatId, DecisionId, Generation, NodeId, Nonce, RecordId, TopicId};
use crate::protocol::Refusal;
use crate::registry::record::{Header, Lifecycle, Record};
use crate::registry::{Entry, claims};
use crate::runtime::TxResult;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Place {
    pub chat: ChatId,
    pub topic: Option<TopicId>,
}

#[derive(Clone, Debug)]
pub(crate) enum Basis {
    Output {
        owner: NodeId,
        generation: Generation,
        binding: BindingNumber,
        sequence: i64,
    },
    Claim(Nonce, ChatId),
    Header(RecordId),
    /// A part, a prompt or a notice.
    Decision(DecisionId, Place),
}

impl Basis {
    /// Returns where the call goes. A final refusal means that it will never be issued.
    pub(super) fn check(&self, tx: &Tx, entry: &Entry, guards: Guards) -> TxResult<Place> {
        match self {
            Self::Output {
                owner,
                generation,
                binding,
                ..
            } => {
                let now = &entry.session;
                if let Some(record) = entry.record.as_ref().filter(|_| now.closed)
                    && !guards.on(Guard::IssueChecksBinding)
                {
                    return Ok(record.place());
                }
                if (owner, *generation) != (&now.owner, now.generation) {
                    return Refusal::StaleGeneration.err(format!("{} has moved", now.id));
                }
                if now.closed || !now.subscribed || *binding != now.binding {
                    return Refusal::StaleTarget.err("the session has left that topic");
                }
                Ok(headed(tx, entry)?.place())
            }
            Self::Claim(nonce, chat) => {
                if guards.on(Guard::ClaimBeforeCreate) && !claims::is_current(tx, nonce, entry)? {
                    return Refusal::StaleTarget.err("the claim was revoked or has ended");
                }
                Ok(Place {
                    chat: *chat,
                    topic: None,
                })
            }
            Self::Header(id) => match entry.usable(tx)? {
                Some(record) if record.id == *id => Ok(record.place()),
                _ => Refusal::StaleTarget.err("the topic record is not live"),
            },
            Self::Decision(id, place) => {
                if !Decision::load(tx, id)?.is_open(tx.now) {
                    return Refusal::AlreadyDecided.err("the decision has ended");
                }
                if place.topic.is_some() && headed(tx, entry)?.place() != *place {
                    return Refusal::StaleTarget.err("the session has left that topic");
                }
                Ok(*place)
            }
        }
    }

    /// The replay cursor marks how much of a session's output has been handed to Telegram.
    pub(super) fn advance_cursor(&self, tx: &Tx, mut entry: Entry) -> TxResult<()> {
        let Self::Output {
            generation,
            sequence,
            ..
        } = *self
        else {
            return Ok(());
        };
        match &mut entry.record {
            Some(at) if (at.cursor_generation, at.cursor_sequence) < (generation, sequence) => {
                (at.cursor_generation, at.cursor_sequence) = (generation, sequence);
                entry.store(tx)
            }
            _ => Ok(()),
        }
    }
}

/// The session's topic, once the first send of its header has had an outcome.
fn headed<'a>(tx: &Tx, entry: &'a Entry) -> TxResult<&'a Record> {
    match entry.usable(tx)? {
        Some(it) if it.header != Header::Owed || it.header_resend > 0 || it.missing => Ok(it),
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
