//! Button presses and typed replies, resolved in journal order whatever the session is doing.

use super::notes::Note;
use super::resolution::{self, Author};
use super::{Decision, keyboards};
use crate::agent::{Outcome, Pick, Provenance};
use crate::bus::call_log::REPEAT_BUTTON;
use crate::bus::{Job, Leader, Settlement, journal, notices};
use crate::env::{Guard, Guards, Op, Tx, Window};
use crate::ids::{ChoiceId, DecisionId, Digest, Sequence, UserId};
use crate::notice::Notice;
use crate::protocol::Refusal;
use crate::runtime::{Result, TxResult};
use crate::telegram::Method;
use crate::telegram::update::{Act, Message, Press, Update};
use crate::text::truncated;

#[derive(Clone)]
enum Answer {
    Press(Press),
    Reply { reply: Message, prompt: Note },
}

/// Who answered, with which update.
#[derive(Clone, Copy)]
struct Answerer {
    user: UserId,
    sequence: Sequence,
    guards: Guards,
}

/// Returns how the update settles, or nothing if it is not an answer.
pub(crate) async fn consume(
    leader: &Leader,
    sequence: Sequence,
    update: &Update,
) -> Result<Option<Settlement>> {
    let (env, guards) = (leader.env(), leader.env().guards());
    let Some(answer) = recognise(leader, update).await? else {
        return Ok(None);
    };
    let authorised = |act: &Act| {
        leader.node.config.allows(act.user, act.chat) || !guards.on(Guard::DecisionAuthoriseAnswer)
    };
    let Some(act) = update.act().filter(authorised) else {
        // The router tells an anonymous administrator why.
        let anonymous = update.act().is_some_and(|act| act.anonymous);
        return Ok((!anonymous).then_some(Settlement::Unauthorised));
    };
    if let Answer::Press(press) = &answer
        && press.data == REPEAT_BUTTON
    {
        acknowledge(
            leader,
            press,
            "This message may have been posted twice.".into(),
        );
    }
    env.window(Window::DecisionJournaledNotResolved).await;
    let (given, by) = (
        answer.clone(),
        Answerer {
            user: act.user,
            sequence,
            guards,
        },
    );
    let chat = act.chat;
    let write = move |tx: &Tx| match &given {
        Answer::Press(press) => by.press(tx, press),
        Answer::Reply { reply, prompt } => {
            journal::locate(tx, sequence, &act)?;
            by.reply(tx, reply, prompt).map(Some)
        }
    };
    let Some((verdict, decision)) = leader.write(Op::Resolve, write).await? else {
        return Ok(Some(Settlement::UnknownToken));
    };
    match verdict {
        Settlement::Answered => env.window(Window::DecisionResolvedNotConsumed).await,
        Settlement::LateAnswer if !guards.on(Guard::DecisionLateAnswerConsumed) => {
            return Refusal::AlreadyDecided.err("the decision has ended");
        }
        Settlement::Unauthorised => return Ok(Some(verdict)),
        _ => {}
    }
    leader.wake(Job::HandOff(decision.id.clone()));
    leader.wake(Job::Present(decision.id.clone()));
    match answer {
        Answer::Press(press) => acknowledge(leader, &press, standing(leader, &decision)),
        Answer::Reply { .. } => leader.wake(Job::Notify(chat)),
    }
    Ok(Some(verdict))
}

async fn recognise(leader: &Leader, update: &Update) -> Result<Option<Answer>> {
    if let Some(press) = &update.callback_query {
        return Ok(press
            .data
            .starts_with(keyboards::TOKEN_PREFIX)
            .then(|| Answer::Press(press.clone())));
    }
    let Some(reply) = &update.message else {
        return Ok(None);
    };
    let ours = |it: &&Message| it.sender() == Some(leader.node.bot) && !it.is_service();
    let quoted = reply.reply_to_message.as_deref().filter(ours).cloned();
    let Some(quoted) = quoted.filter(|_| leader.env().guard(Guard::DecisionRouteFirst)) else {
        return Ok(None);
    };
    let prompt = leader
        .read(move |tx| Note::prompt_shown_by(tx, &quoted))
        .await?;
    Ok(prompt.map(|prompt| Answer::Reply {
        reply: reply.clone(),
        prompt,
    }))
}

/// Says what the agent will receive, whatever was pressed.
fn standing(leader: &Leader, decision: &Decision) -> String {
    match decision.outcome.as_ref().map(|outcome| &outcome.0) {
        Some(Outcome::Answered { pick, .. }) => match decision.request().choice(&pick.choice) {
            Some(choice) => format!("Decided: {}", truncated(&choice.label, 90)),
            // A `delete` has taken its words.
            None => "This question was answered.".into(),
        },
        Some(Outcome::Cancelled) => "This question was cancelled.".into(),
        None if decision.is_open(leader.env().clock.wall()) => "Reply to the prompt.".into(),
        _ => "This question has expired.".into(),
    }
}

/// Best effort.
fn acknowledge(leader: &Leader, press: &Press, text: String) {
    let (caller, press) = (leader.clone(), press.id.clone());
    leader.spawn(async move {
        caller
            .call_safely(&Method::AnswerCallbackQuery {
                callback_query_id: &press,
                text: &text,
            })
            .await;
    });
}

impl Answerer {
    fn press(self, tx: &Tx, press: &Press) -> TxResult<Option<(Settlement, Decision)>> {
        let button: Option<(DecisionId, ChoiceId)> = tx.first(
            "SELECT decision, choice FROM decision_buttons WHERE token = ?",
            [&press.data],
        )?;
        let Some(((id, choice), message)) = button.zip(press.message.as_ref()) else {
            return Ok(None);
        };
        let decision = Decision::load(tx, &id)?;
        let Some(place) = decision
            .recipients()
            .iter()
            .find(|place| place.chat == message.chat.id)
            .copied()
        else {
            return Ok(Some((Settlement::Unauthorised, decision)));
        };
        // The send's result may have been lost, and then only a press shows where the buttons are.
        keyboards::remember(tx, &decision, place.chat, message.message_id)?;
        let input = decision
            .request()
            .choice(&choice)
            .and_then(|choice| choice.input.as_ref());
        let judge = || match input {
            Some(input) => Note::prompt(tx, &decision, place, &press.id, &choice, input)
                .map(|()| Settlement::Prompted),
            None => self.submit(
                tx,
                &decision,
                Pick {
                    choice: choice.clone(),
                    text: None,
                },
            ),
        };
        self.attempt(
            tx,
            &decision,
            format!("press:{}", press.id),
            &press.data,
            judge,
        )
        .map(Some)
    }

    fn reply(self, tx: &Tx, reply: &Message, prompt: &Note) -> TxResult<(Settlement, Decision)> {
        let decision = Decision::load(tx, &prompt.decision)?;
        reply
            .reply_to_message
            .iter()
            .try_for_each(|quoted| prompt.bind(tx, quoted))?;
        let choice = prompt.choice.clone().unwrap_or_else(|| "".into());
        let pick = Pick {
            choice,
            text: reply.text(),
        };
        let problem = decision.request().check_pick(&pick).err();
        let judge = || match problem {
            None => self.submit(tx, &decision, pick.clone()),
            Some(_) => Ok(Settlement::InvalidAnswer),
        };
        let key = format!("reply:{}:{}", reply.chat.id, reply.message_id);
        let (verdict, decision) = self.attempt(tx, &decision, key, &pick, judge)?;
        let notice = match (verdict, &problem) {
            (Settlement::Answered, _) => Notice::AnswerTaken,
            (Settlement::InvalidAnswer, Some(problem)) => Notice::AnswerInvalid(problem),
            _ => Notice::AnswerLate,
        };
        notices::add(tx, self.sequence, &notice)?;
        Ok((verdict, decision))
    }

    /// Judges an answer once. A replay under its key gets the stored verdict.
    fn attempt(
        self,
        tx: &Tx,
        decision: &Decision,
        key: String,
        content: &impl serde::Serialize,
        judge: impl FnOnce() -> TxResult<Settlement>,
    ) -> TxResult<(Settlement, Decision)> {
        let digest = Digest::of(&(self.user, content));
        let earlier: Option<(Digest, Settlement)> = tx.first(
            "SELECT digest, verdict FROM decision_answers WHERE key = ?",
            [&key],
        )?;
        let verdict = match earlier {
            Some((same, verdict)) if same == digest => verdict,
            Some(_) => Settlement::InvalidAnswer,
            None => {
                let open = decision.is_open(tx.now)
                    || !self.guards.on(Guard::DecisionResolutionInsertOnly);
                let verdict = if open {
                    judge()?
                } else {
                    Settlement::LateAnswer
                };
                tx.run(
                    "INSERT INTO decision_answers VALUES (?, ?, ?, ?)",
                    (key, &decision.id, digest, verdict),
                )?;
                verdict
            }
        };
        Ok((verdict, Decision::load(tx, &decision.id)?))
    }

    fn submit(self, tx: &Tx, decision: &Decision, pick: Pick) -> TxResult<Settlement> {
        let outcome = Outcome::Answered {
            pick,
            provenance: Provenance::Telegram,
        };
        resolution::store(
            tx,
            decision,
            &outcome,
            Author::User(self.user, self.sequence),
        )?;
        Ok(Settlement::Answered)
    }
}
