//! Prompts for typed answers.

use super::intent::{self, SendState};
use super::{Decision, render};
use crate::agent::TextInput;
use crate::authority::audit::{Action, Actor};
use crate::bus::Leader;
use crate::bus::call_log::{Content, Place};
use crate::env::{Op, Tx, Window};
use crate::ids::{ChatId, ChoiceId, DecisionId, Digest, TopicId};
use crate::markdown::Post;
use crate::runtime::{Result, TxResult};
use crate::sql::row;
use crate::telegram::Markup;
use crate::telegram::update::Message;

row! {
    pub(super) struct Note {
        key: String,
        decision: DecisionId,
        /// Only prompts have one.
        choice: Option<ChoiceId>,
        chat: ChatId,
        topic: Option<TopicId>,
        text: String,
    }
}

impl Note {
    /// Keyed by the press, so that replaying it sends no second prompt.
    pub fn prompt(
        tx: &Tx,
        decision: &Decision,
        place: Place,
        press: &str,
        choice: &ChoiceId,
        input: &TextInput,
    ) -> TxResult<()> {
        let marker = format!("ref:{:.12}", Digest::of(&(&decision.id, press)).as_str());
        let text = format!("{}\n\n{marker}", render::normalised(&input.prompt));
        tx.run(
            "INSERT OR IGNORE INTO decision_notes VALUES (?, ?, ?, ?, ?, ?, ?, 'intent', NULL)",
            (
                format!("prompt:{press}"),
                &decision.id,
                choice,
                marker,
                place.chat,
                place.topic,
                text,
            ),
        )?;
        decision.audit(tx, Action::IntendNote, Actor::Leader)
    }

    /// The prompt that a message of this bot is: by its binding, or else by its marker.
    pub fn prompt_shown_by(tx: &Tx, message: &Message) -> TxResult<Option<Self>> {
        let text = message.text().unwrap_or_default();
        let marker = text.split_whitespace().next_back();
        Ok(tx.first(
            "SELECT key, decision, choice, chat, topic, text FROM decision_notes
             WHERE marker NOTNULL AND chat = ? AND (marker = ? OR message = ?)",
            (message.chat.id, marker, message.message_id),
        )?)
    }

    pub fn bind(&self, tx: &Tx, message: &Message) -> TxResult<()> {
        let sql = "UPDATE decision_notes SET message = ? WHERE key = ? AND message ISNULL";
        tx.run(sql, (message.message_id, &self.key))?;
        Ok(())
    }

    fn place(&self) -> Place {
        Place {
            chat: self.chat,
            topic: self.topic,
        }
    }
}

pub(super) async fn send_all(leader: &Leader, decision: &Decision) -> Result<()> {
    let id = decision.id.clone();
    let intents = move |tx: &Tx| {
        Ok(tx.all::<Note>(
            "SELECT key, decision, choice, chat, topic, text FROM decision_notes
             WHERE decision = ? AND state = 'intent'",
            [id],
        )?)
    };
    let mut result = Ok(());
    for note in leader.read(intents).await? {
        result = result.and(send(leader, decision, note).await);
    }
    result
}

async fn send(leader: &Leader, decision: &Decision, note: Note) -> Result<()> {
    let markup = note.choice.is_some().then_some(Markup::ForceReply(true));
    let content = Content::Message {
        post: Post::plain(note.text.clone()),
        markup,
    };
    let sent = intent::send(
        leader,
        decision,
        note.place(),
        (format!("note:{}", note.key), 0),
        content,
    )
    .await?;
    sent.ended()?;
    if sent.state == SendState::Sent && note.choice.is_some() {
        leader.env().window(Window::DecisionPromptNotBound).await;
    }
    let decision = decision.clone();
    let record = move |tx: &Tx| {
        tx.run(
            "UPDATE decision_notes SET state = ?, message = coalesce(message, ?)
             WHERE key = ? AND state = 'intent'",
            (sent.state, sent.message, note.key),
        )?;
        decision.audit(tx, Action::RecordNote, Actor::Leader)
    };
    leader.write(Op::RecordNote, record).await
}
