//! Topic service messages: Telegram's word on creations, renames and pins.

use super::claims::{self, Found};
use super::{header, routing, title};
use crate::bus::{Job, Leader, Settlement};
use crate::env::{Guard, Guards, Op, Recovery, Tx, Window};
use crate::ids::{ChatId, Nonce, RecordId, TopicId};
use crate::runtime::{Result, TxResult};
use crate::telegram::update::Message;

/// Evidence that this bot created a topic, which counts as the call's reply.
pub(crate) struct Creation {
    nonce: Nonce,
    place: (ChatId, TopicId),
    record: RecordId,
}

impl Creation {
    pub fn shown_by(leader: &Leader, message: &Message) -> Option<Self> {
        let name = message.forum_topic_created.as_ref()?.name.as_deref()?;
        (message.sender() == Some(leader.node.bot)).then(|| Self {
            nonce: name.rsplit(' ').next().unwrap_or(name).into(),
            place: (
                message.chat.id,
                message.topic().unwrap_or(TopicId(message.message_id.0)),
            ),
            record: leader.env().random_hex::<16>().into(),
        })
    }

    pub fn record(self, tx: &Tx, guards: Guards) -> TxResult<Found> {
        claims::record_topic(tx, &self.nonce, self.place, self.record, guards)
    }
}

/// Applying a message again changes nothing that matters.
pub(crate) async fn apply(leader: &Leader, message: &Message) -> Result<Settlement> {
    let (env, guards) = (leader.env(), leader.env().guards());
    let own = message.sender() == Some(leader.node.bot);
    if !own
        && !message
            .sender()
            .is_some_and(|user| leader.node.config.allows(user, message.chat.id))
    {
        return Ok(Settlement::Unauthorised);
    }
    let shown = message
        .reply_to_message
        .as_deref()
        .filter(|_| message.forum_topic_created.is_none());
    let creation = Creation::shown_by(leader, shown.unwrap_or(message));
    let message = message.clone();
    let write = move |tx: &Tx| {
        let found = creation
            .map(|creation| creation.record(tx, guards))
            .transpose()?;
        Ok((found, note(tx, &message, own, guards)?))
    };
    let (found, job) = leader.write(Op::ApplyServiceMessage, write).await?;
    if let Some(Found::Live(_)) = found {
        env.probe.recovered(Recovery::TopicFoundByNonce);
    }
    if job.is_some() || matches!(found, Some(Found::Live(_) | Found::Surplus(_))) {
        env.window(Window::RegistryRecordedNotAcked).await;
    }
    found.into_iter().for_each(|found| found.follow_up(leader));
    job.into_iter().for_each(|job| leader.wake(job));
    Ok(Settlement::Service)
}

/// Returns the job that must look at the topic, if its record changed.
fn note(tx: &Tx, message: &Message, own: bool, guards: Guards) -> TxResult<Option<Job>> {
    let pinned = message.pinned_message.as_deref();
    let Some(topic) = message.topic().or(pinned.and_then(Message::topic)) else {
        return Ok(None);
    };
    let Some(mut entry) = routing::entry_at(tx, message.chat.id, topic, guards)? else {
        return Ok(None);
    };
    let before = entry.record.clone();
    let Some(record) = &mut entry.record else {
        return Ok(None);
    };
    let reassert = guards.on(Guard::ReassertUserTitle);
    match message
        .forum_topic_edited
        .as_ref()
        .and_then(|edit| edit.name.as_deref())
    {
        Some(name) if !own => title::renamed_by_user(record, name, message.message_id, reassert),
        Some(name) if reassert => title::echoed(&entry.session, record, name),
        _ => {}
    }
    if let Some(pinned) = pinned {
        header::confirm_pin(record, pinned.message_id);
    }
    if entry.record == before {
        return Ok(None);
    }
    entry.store(tx).map(|()| Some(Job::Topic(entry.session.id)))
}
