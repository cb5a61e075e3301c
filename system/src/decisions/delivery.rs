//! Posting a question: part by part, each behind a committed intent.

use std::rc::Rc;

use super::intent::{self, SendState, Sent};
use super::{Decision, keyboards, notes, render};
use crate::authority::audit::{Action, Actor};
use crate::bus::call_log::{Content, Place};
use crate::bus::{Job, Leader, Next};
use crate::config::Channel;
use crate::env::{Guard, Op, Tx, Window};
use crate::ids::{ChatId, DecisionId, Digest};
use crate::markdown::Post;
use crate::node::Node;
use crate::protocol::Refusal;
use crate::registry::Entry;
use crate::runtime::{Result, TxResult};
use crate::sql::{Json, row};
use crate::telegram::Markup;

row! {
    struct Part {
        chat: ChatId,
        number: u32,
        resend: u32,
        digest: Digest,
        state: SendState,
    }
}

/// One failure holds up nothing else: each recipient, note and keyboard gets its turn.
pub(crate) async fn step(leader: &Leader, id: &DecisionId) -> Result<Next> {
    let wanted = id.clone();
    let mut decision = leader.read(move |tx| Decision::load(tx, &wanted)).await?;
    if decision.parts.is_none() && decision.outcome.is_none() {
        decision = plan(leader, decision).await?;
    }
    let mut result = Ok(());
    for place in decision.recipients() {
        result = result.and(deliver_to(leader, &decision, *place).await);
    }
    result
        .and(notes::send_all(leader, &decision).await)
        .and(keyboards::clear_all(leader, &decision).await)?;
    let id = id.clone();
    if decision.outcome.is_some() && !decision.handed {
        // The hand-off wakes this job again.
        return Ok(Next::Done);
    }
    leader
        .write(Op::FinishDecision, move |tx| finish(tx, &id))
        .await
        .map(|()| Next::Done)
}

/// Clears the marker, and once nothing at all is left, says so.
fn finish(tx: &Tx, id: &DecisionId) -> TxResult<()> {
    let left = tx.exists(
        "SELECT 1 FROM decision_parts WHERE decision = ?1 AND state = 'intent'
         UNION ALL SELECT 1 FROM decision_notes WHERE decision = ?1 AND state = 'intent'",
        [id],
    )? || !keyboards::uncleared(tx, id)?.is_empty();
    tx.run(
        "UPDATE decisions SET queued = 0, finished = handed AND NOT ?2
         WHERE decision = ?1 AND (queued OR finished != (handed AND NOT ?2))",
        (id, left),
    )?;
    Ok(())
}

/// Freezes the recipients, the parts and the buttons, or records why there is no recipient.
async fn plan(leader: &Leader, decision: Decision) -> Result<Decision> {
    let channels = match &decision.request().question.audience {
        None => Some(vec![Channel::Topic]),
        Some(name) => leader.node.config.audiences.get(name).cloned(),
    };
    let write = move |tx: &Tx| {
        let (id, request) = (&decision.id, decision.request());
        let entry = Entry::load(tx, &request.session)?;
        let topic = entry
            .usable(tx)?
            .filter(|record| !record.missing)
            .map(|record| record.place());
        let mut recipients: Vec<Place> = Vec::new();
        for channel in channels.iter().flatten() {
            let place = match channel {
                Channel::Topic => topic,
                Channel::Chat(chat) => Some(Place {
                    chat: *chat,
                    topic: None,
                }),
            };
            recipients
                .extend(place.filter(|new| recipients.iter().all(|old| old.chat != new.chat)));
        }
        if recipients.is_empty() {
            let obstacle = if channels.is_some() {
                "the session has no topic"
            } else {
                "its audience is not configured"
            };
            tx.run(
                "UPDATE decisions SET obstacle = ?2 WHERE decision = ?1 AND obstacle IS NOT ?2",
                (id, obstacle),
            )?;
            return Ok(Err(obstacle));
        }
        for choice in &request.question.choices {
            let token = keyboards::token(id, &choice.id);
            tx.run(
                "INSERT OR IGNORE INTO decision_buttons VALUES (?, ?, ?)",
                (token, id, &choice.id),
            )?;
        }
        tx.run(
            "UPDATE decisions SET recipients = ?, parts = ?, obstacle = NULL WHERE decision = ? AND parts ISNULL",
            (Json(recipients), Json(render::parts(&request.question)), id),
        )?;
        decision.audit(tx, Action::Plan, Actor::Leader)?;
        Decision::load(tx, id).map(Ok)
    };
    let planned = leader.write(Op::PlanDecision, write).await?;
    planned.map_err(|obstacle| Refusal::Unavailable.because(obstacle))
}

/// The newest row of each part for one recipient, in order.
fn evidence(tx: &Tx, id: &DecisionId, chat: ChatId) -> TxResult<Vec<Part>> {
    Ok(tx.all(
        "SELECT chat, part, max(resend), digest, state FROM decision_parts
         WHERE decision = ? AND chat = ? GROUP BY part ORDER BY part",
        (id, chat),
    )?)
}

async fn deliver_to(leader: &Leader, decision: &Decision, place: Place) -> Result<()> {
    let (env, id) = (leader.env(), decision.id.clone());
    let texts = decision.parts.as_ref().map_or(&[][..], |parts| &parts.0);
    let mut known = leader
        .read(move |tx| evidence(tx, &id, place.chat))
        .await?
        .into_iter();
    for (number, text) in (0..).zip(texts) {
        let part = match known.next() {
            Some(part) => part,
            None if decision.outcome.is_some() => return Ok(()),
            None => {
                if number > 0 {
                    env.window(Window::DecisionBetweenParts).await;
                }
                let Some(part) = intend(leader, decision, place.chat, number, text).await? else {
                    return Ok(());
                };
                env.window(Window::DecisionIntentNotSent).await;
                part
            }
        };
        let last = number as usize + 1 == texts.len();
        let state = match part.state {
            SendState::Intent => send_part(leader, decision, place, part, text, last).await?,
            state => state,
        };
        let passed = state == SendState::Unknown && !env.guard(Guard::DecisionPartsInOrder);
        if state != SendState::Sent && !passed {
            return Ok(());
        }
    }
    Ok(())
}

async fn intend(
    leader: &Leader,
    decision: &Decision,
    chat: ChatId,
    number: u32,
    text: &str,
) -> Result<Option<Part>> {
    let part = Part {
        chat,
        number,
        resend: 0,
        digest: Digest::of_bytes(text),
        state: SendState::Intent,
    };
    let id = decision.id.clone();
    let write = move |tx: &Tx| {
        let decision = Decision::load(tx, &id)?;
        if decision.outcome.is_none() && decision.is_overdue(tx.now) {
            // Not "done": if the clock is set back, the decision is open again.
            return Refusal::Unavailable.err("the decision is about to expire");
        }
        let claimed =
            decision.outcome.is_none() && insert_intent(tx, &decision, &part, Actor::Leader)?;
        Ok(claimed.then_some(part))
    };
    leader.write(Op::IntendPart, write).await
}

fn insert_intent(tx: &Tx, decision: &Decision, part: &Part, actor: Actor) -> TxResult<bool> {
    let inserted = tx.run(
        "INSERT OR IGNORE INTO decision_parts VALUES (?, ?, ?, ?, ?, 'intent', NULL, NULL)",
        (
            &decision.id,
            part.chat,
            part.number,
            part.resend,
            &part.digest,
        ),
    )?;
    decision
        .audit(tx, Action::IntendPart, actor)
        .map(|()| inserted == 1)
}

async fn send_part(
    leader: &Leader,
    decision: &Decision,
    place: Place,
    part: Part,
    text: &str,
    last: bool,
) -> Result<SendState> {
    let sent = if part.digest == Digest::of_bytes(text) {
        let choices = decision.request().question.choices.iter();
        let buttons = choices.map(|choice| {
            (
                choice.label.clone(),
                keyboards::token(&decision.id, &choice.id),
            )
        });
        let content = Content::Message {
            post: Post::plain(text.to_owned()),
            markup: last.then(|| Markup::keyboard(buttons)),
        };
        let key = format!("part:{}:{}:{}", decision.id, part.chat, part.number);
        intent::send(leader, decision, place, (key, part.resend), content).await?
    } else {
        Sent {
            state: SendState::Refused,
            message: None,
            problem: Some("its text has changed".into()),
        }
    };
    if sent.state == SendState::Sent {
        leader.env().window(Window::DecisionSentNotRecorded).await;
    }
    let (id, ended) = (decision.id.clone(), sent.ended());
    let record = move |tx: &Tx| {
        let decision = Decision::load(tx, &id)?;
        if sent.state == SendState::Dropped && decision.outcome.is_none() {
            return Refusal::Unavailable.err("the decision is about to expire");
        }
        tx.run(
            "UPDATE decision_parts SET state = ?, message = ?, problem = ?
             WHERE (decision, chat, part, resend, state) = (?, ?, ?, ?, 'intent')",
            (
                sent.state,
                sent.message,
                sent.problem,
                &id,
                part.chat,
                part.number,
                part.resend,
            ),
        )?;
        if let Some(message) = sent.message.filter(|_| last) {
            keyboards::remember(tx, &decision, part.chat, message)?;
        }
        decision
            .audit(tx, Action::RecordPart, Actor::Leader)
            .map(|()| sent.state)
    };
    let state = leader.write(Op::RecordPart, record).await?;
    ended.map(|()| state)
}

/// An operator resends each halted recipient's part, under a new resend number.
pub(crate) async fn resend(node: &Rc<Node>, id: DecisionId) -> Result<()> {
    let job = Job::Present(id.clone());
    let write = move |tx: &Tx| {
        let decision = Decision::load(tx, &id)?;
        if !decision.is_open(tx.now) {
            return Refusal::AlreadyDecided.err("the decision has ended");
        }
        for place in decision.recipients() {
            for part in evidence(tx, &id, place.chat)? {
                if matches!(part.state, SendState::Unknown | SendState::Refused) {
                    insert_intent(
                        tx,
                        &decision,
                        &Part {
                            resend: part.resend + 1,
                            ..part
                        },
                        Actor::Operator,
                    )?;
                }
            }
        }
        tx.run("UPDATE decisions SET queued = 1 WHERE decision = ?", [&id])?;
        Ok(())
    };
    node.env.authority.commit(Op::ResendPart, write).await?;
    node.nudge(job);
    Ok(())
}
