//! One invocation of the agent: what it is given, and what it reports while it runs.

use super::Owner;
use super::admissions::Admission;
use super::control::mark_applied;
use super::owed::Outbox;
use crate::agent::{Continuation, Invocation, Outcome, TurnEnd};
use crate::bus::files;
use crate::env::{LocalBoxFuture, Op, Reports, Tx, Window};
use crate::ids::{AdmissionKey, ConversationId, DeliveryId, Generation, SessionId};
use crate::notice::Notice;
use crate::runtime::{Result, TxResult, until};
use crate::sql::Json;
use crate::text::excerpt;

const DOING_LIMIT_UNITS: usize = 200;

/// With an admission's key, it stands for a delivery in the outbox, so that the turn's own has no entry yet.
const AFRESH: &str = "afresh:";

/// The delivery whose turn started afresh, if an outbox entry says so.
pub(super) fn started_afresh(entry: &DeliveryId) -> Option<DeliveryId> {
    let key = entry.as_str().strip_prefix(AFRESH)?;
    key.split(':').nth(1).map(Into::into)
}

pub(super) fn conversation(tx: &Tx, session: &SessionId) -> TxResult<Option<ConversationId>> {
    Ok(tx.value(
        "SELECT conversation FROM conversations WHERE session = ?",
        [session],
    )?)
}

impl Owner {
    /// Nothing, if the turn's files are gone.
    pub(super) async fn invocation(
        &self,
        turn: &Admission,
        outcome: Option<Outcome>,
        conversation: Option<ConversationId>,
        generation: Generation,
    ) -> Result<Option<Box<Invocation>>> {
        let input = turn.input.0.clone();
        let files = match turn
            .delivery
            .sequence()
            .filter(|_| input.attachments.is_some())
        {
            Some(row) => {
                self.env()
                    .authority
                    .query(move |tx| files::of_turn(tx, row))
                    .await?
            }
            None => Vec::new(),
        };
        if files.len() < input.attachments.unwrap_or(0) {
            return Ok(None);
        }
        let continuation = outcome
            .zip(turn.parked.as_ref())
            .map(|(outcome, Json(parked))| Continuation {
                decision: parked.request.id(),
                outcome,
                state: parked.state.clone(),
            });
        Ok(Some(Box::new(Invocation {
            session: turn.session.clone(),
            generation,
            delivery: turn.delivery.clone(),
            key: turn.key.clone(),
            input,
            continuation,
            files,
            dir: (self.told.borrow().as_ref()).and_then(|it| Some(it.dir.as_ref()?.into())),
            conversation,
        })))
    }

    /// Nothing, if `/stop` ended it.
    pub(super) async fn invoke(&self, invocation: Invocation) -> Option<TurnEnd> {
        let (env, key) = (self.env(), invocation.key.clone());
        let turn = Turn {
            owner: self,
            key: key.clone(),
            had_conversation: invocation.conversation.is_some(),
        };
        let delivery = invocation.delivery.clone();
        self.work.replace(Some((env.now(), String::new())));
        let invoked = until(
            self.told_to_stop(&delivery),
            env.agent.invoke(invocation, &turn),
        );
        let end = env.outward(Op::InvokeAgent, invoked).await;
        if end.is_none() {
            env.agent.stop(&self.session, &key).await;
            env.window(Window::MailboxStoppedNotRecorded).await;
        }
        self.work.take();
        self.agent_waits
            .set(matches!(end, Some(TurnEnd::Ask { live: true, .. })));
        end
    }
}

struct Turn<'a> {
    owner: &'a Owner,
    key: AdmissionKey,
    /// The new one may have the same id, and is new all the same.
    had_conversation: bool,
}

impl Reports for Turn<'_> {
    fn doing(&self, what: &str) {
        if let Some((_, doing)) = &mut *self.owner.work.borrow_mut() {
            *doing = excerpt(what, DOING_LIMIT_UNITS);
        }
    }

    fn began(&self, new: ConversationId) -> LocalBoxFuture<'_, ()> {
        let (owner, afresh) = (
            self.owner.clone(),
            DeliveryId::from(format!("{AFRESH}{}", self.key)),
        );
        let replaces = self.had_conversation;
        let write = move |outbox: &Outbox| {
            let (tx, session) = (outbox.tx, outbox.session);

            if replaces && mark_applied(tx, session, afresh.as_str())? {
                outbox.tell(&afresh, &Notice::Afresh(session))?;
            }
            let sql = "INSERT INTO conversations VALUES (?1, ?2) ON CONFLICT DO UPDATE SET conversation = ?2";
            Ok(tx.run(sql, (session, &new))?)
        };
        // Detached, so that a `/stop` cannot leave the agent with a conversation that is not stored.
        Box::pin(self.owner.env().detach(async move {
            let store = async || {
                owner
                    .lock()
                    .await?
                    .speak(Op::RecordConversation, write.clone())
                    .await
            };
            drop(owner.env().insist(store).await);
        }))
    }
}
