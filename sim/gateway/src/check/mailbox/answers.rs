//! `answers-stable` and `refused-never-runs`: what receipts say, and what producers are told.

use pinfall_gateway::agent::{Origin, SILENCE};
use pinfall_gateway::protocol::{Answer, Caller, Reason};

use crate::check::prelude::*;
use crate::ledger::FileChange;

#[derive(Default)]
pub(super) struct Answers {
    /// The first final answer that a producer got.
    told: BTreeMap<DeliveryKey, (Answer, Index)>,
    /// Ids that a receipt or an answer has declared refused.
    refused: BTreeMap<DeliveryKey, Index>,
}

impl Checker for Answers {
    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        let Some((asked, reply)) = facts.request_answered(event) else {
            return;
        };
        match reply {
            Ok(Response::Answer(answer)) => {
                to_the_right_asker(facts, out, asked, answer);
                self.answered(facts, out, asked, answer);
            }
            Err(refused) if refused.refusal == Refusal::AdmissionConflict => {
                let Some(mail) = asked.mail().filter(|mail| mail.expect.is_none()) else {
                    return;
                };
                let differs = |other: &Asked| {
                    other.ticket(&mail.id).is_some()
                        || other.mail().is_some_and(|theirs| {
                            theirs.id == mail.id
                                && (
                                    &theirs.text,
                                    &theirs.author,
                                    &theirs.category,
                                    &other.caller,
                                ) != (&mail.text, &mail.author, &mail.category, &asked.caller)
                        })
                };
                let damaged = facts.session_named(&mail.session.0).is_some_and(|session| {
                    facts
                        .clients
                        .history(&session.session, &mail.id)
                        .damaged
                        .is_some()
                });
                require!(
                    out,
                    AnswersStable,
                    damaged || facts.clients.requests.values().any(differs),
                    [asked.sent.at],
                    "delivery {} was told of a conflict, though its id has had one identity only",
                    Short(&mail.id.0)
                );
            }
            _ => {}
        }
    }

    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        for row in inserted(&tx.retired).filter(|row| !tx.installs(&row.session)) {
            let history = facts.clients.history(&row.session, &row.delivery);
            let ending = history.ending.as_ref();
            require!(
                out,
                AnswersStable,
                ending.is_some_and(
                    |(it, _)| it.state.to_string() == *row.state && it.digest == row.digest
                ) || history.damaged.is_some(),
                [ending.map(|(_, when)| when.at)],
                "{} retired delivery {} as {}, which no final receipt says",
                row.session,
                Short(&row.delivery.0),
                row.state
            );
        }
        for admission in tx.admitted() {
            let refusal = self
                .refused
                .get(&(admission.session.clone(), admission.delivery.clone()));
            require!(
                out,
                RefusedNeverRuns,
                refusal.is_none(),
                [refusal.copied()],
                "{} admitted delivery {}, which it had refused",
                admission.session,
                Short(&admission.delivery.0)
            );
        }
    }

    fn file(&mut self, facts: &Facts, out: &mut Findings, file: &FileDelta) {
        let (session, id) = &file.key;
        let history = facts.clients.history(session, id);
        if file
            .new
            .durable_receipt()
            .is_some_and(|receipt| receipt.state == DeliveryState::Refused)
        {
            self.refuse(facts, out, file.key.clone());
        }
        let (FileChange::Written(_), Some(receipt)) = (&file.change, file.new.receipt()) else {
            return;
        };
        if let Some((first, when)) = history
            .ending
            .as_ref()
            .filter(|_| history.damaged.is_none())
        {
            require!(
                out,
                AnswersStable,
                says(first) == says(receipt),
                [when.at],
                "{session}'s receipt {} was final as {}, and now says something else ({})",
                Short(&id.0),
                first.state,
                receipt.state
            );
        }
        let last = facts.admissions(file.node, session, id).next_back();
        if let Some(last) = last.filter(|_| is_final(receipt.state)) {
            require!(
                out,
                AnswersStable,
                reports(receipt, last),
                [last.at],
                "{session}'s receipt {} says {}, which is not how its last attempt ended",
                Short(&id.0),
                receipt.state
            );
        }
    }
}

impl Answers {
    fn answered(&mut self, facts: &Facts, out: &mut Findings, asked: &Asked, answer: &Answer) {
        let key = (answer.session.clone(), answer.id.clone());
        let (history, id) = (facts.clients.history(&key.0, &key.1), Short(&answer.id.0));
        if answer.state == DeliveryState::Refused {
            require!(
                out,
                RefusedNeverRuns,
                history.receipt.is_some(),
                [asked.sent.at],
                "a producer was told that delivery {id} is refused, but no receipt bars it from running"
            );
            self.refuse(facts, out, key.clone());
        }
        // Damage destroys the answer. What an operator rebuilds is still held to the admissions.
        if history.damaged.is_some() {
            return;
        }
        // Deletion takes the text of an answer, and leaves its state.
        let erased = answer.reply.is_none()
            && answer.error.is_none()
            && facts.clients.asked(Instruction::Delete(&key.0));
        if erased
            && history
                .ending
                .as_ref()
                .is_some_and(|(it, _)| it.state == answer.state)
        {
            return;
        }
        if let Some((first, at)) = self.told.get(&key) {
            let overtaken = !is_final(answer.state) && asked.sent.at < *at;
            require!(
                out,
                AnswersStable,
                first == answer || overtaken,
                [*at],
                "delivery {id} was finally answered {}, and later differently ({})",
                first.state,
                answer.state
            );
        } else if is_final(answer.state) {
            let written = history.ending.as_ref();
            let same = written.is_some_and(|(receipt, _)| {
                says(receipt) == (answer.state, &answer.reply, &answer.error, answer.reason)
            });
            require!(
                out,
                AnswersStable,
                same || answer.state == DeliveryState::Refused && written.is_none(),
                [written.map(|(_, when)| when.at)],
                "delivery {id} was answered {}, which no durable receipt says",
                answer.state
            );
            self.told.insert(key, (answer.clone(), facts.index));
        }
    }

    fn refuse(&mut self, facts: &Facts, out: &mut Findings, key: DeliveryKey) {
        let history = facts.clients.history(&key.0, &key.1);
        require!(
            out,
            RefusedNeverRuns,
            history.admitted.is_none(),
            [history.admitted],
            "{} refused delivery {}, which it had admitted",
            key.0,
            Short(&key.1.0)
        );
        self.refused.entry(key).or_insert(facts.index);
    }
}

fn to_the_right_asker(facts: &Facts, out: &mut Findings, asked: &Asked, answer: &Answer) {
    let id = Short(&answer.id.0);
    let Caller::Producer(caller) = &asked.caller else {
        return;
    };
    require!(
        out,
        AnswersStable,
        facts.setup.allowed_principals.contains(&caller.0),
        [asked.sent.at],
        "{caller}, who is not allowed, was told about delivery {id}"
    );
    let Some(mail) = asked.mail() else { return };
    let history = facts.clients.history(&answer.session, &answer.id);
    let recorded = history.identity.as_ref().is_none_or(|input| {
        let (principal, author) = (caller.clone(), mail.author.clone());
        input.origin == Origin::Api { principal, author }
            && input.text == mail.text
            && input.category == mail.category.as_deref().unwrap_or("result")
    });
    let addressed = answer.id == mail.id && answer.session.name() == mail.session.as_str();
    require!(
        out,
        AnswersStable,
        addressed && (recorded || history.damaged.is_some() && history.admitted.is_none()),
        [history.held.or(history.receipt), asked.sent.at],
        "{} got the answer for delivery {id}, which was first recorded as another message",
        Quoted(&mail.text)
    );
}

fn says(
    receipt: &Receipt,
) -> (
    DeliveryState,
    &Option<String>,
    &Option<String>,
    Option<Reason>,
) {
    (
        receipt.state,
        &receipt.reply,
        &receipt.error,
        receipt.reason,
    )
}

/// Whether a final receipt is true to the delivery's last admission.
fn reports(receipt: &Receipt, last: &Admission) -> bool {
    match (receipt.state, last.result.as_deref()) {
        (DeliveryState::Settled, Some(Ending::Reply { text })) => {
            receipt.reply.as_deref() == Some(if text.trim() == SILENCE { "" } else { text })
        }
        (DeliveryState::Failed, Some(Ending::Failed { kind, error })) => {
            receipt.error.as_ref() == Some(error) && receipt.reason == Some(Reason::Failure(*kind))
        }
        (DeliveryState::Cancelled, Some(Ending::Cancelled { .. }))
        | (DeliveryState::Ambiguous, Some(Ending::Discarded)) => true,
        (DeliveryState::Ambiguous, None) => last.state == Progress::Unknown,
        _ => false,
    }
}
