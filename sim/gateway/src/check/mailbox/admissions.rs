//! `no-double-admission`: one admission for each message, and one earned retry.

use pinfall_gateway::agent::{Failure, Origin};

use crate::check::prelude::*;

/// What makes two admissions the same message.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Message {
    /// An update, whichever journal row, delivery id or session carried it.
    Update(Serial),
    Delivery(SessionId, DeliveryId),
}

#[derive(Default)]
struct Attempts {
    original: Option<Index>,
    /// The original's committed transient failure.
    retry_earned: Option<Index>,
    retry: Option<Index>,
}

#[derive(Default)]
pub(super) struct Admissions {
    messages: BTreeMap<Message, Attempts>,
}

impl Checker for Admissions {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        for (old, new) in tx.progressed() {
            if !new.is_retry() && failed_transiently(new) {
                let attempts = self.messages.entry(message(facts, new)).or_default();
                attempts.retry_earned = Some(facts.index);
            }
            // A parked turn's comebacks are `one-outcome`'s to count.
            let again = matches!(new.state, Progress::Queued)
                || new.state == Progress::Started
                    && old.state != Progress::Queued
                    && old.decision.is_none();
            require!(
                out,
                NoDoubleAdmission,
                !again,
                [old.born.at, old.at],
                "{}'s turn for delivery {} went from {} back to {}",
                new.session,
                Short(&new.delivery.0),
                old.state,
                new.state
            );
        }
        for admission in tx.admitted() {
            let attempts = self.messages.entry(message(facts, admission)).or_default();
            let (session, text) = (&admission.session, Quoted(&admission.input.text));
            if admission.is_retry() {
                out.saw("retries");
                require!(
                    out,
                    NoDoubleAdmission,
                    attempts.retry_earned.is_some(),
                    [attempts.original],
                    "{session} admitted a retry of {text}, which had not failed transiently"
                );
                require!(
                    out,
                    NoDoubleAdmission,
                    attempts.retry.is_none(),
                    [attempts.original, attempts.retry],
                    "{session} admitted a second retry of {text}"
                );
                attempts.retry = Some(facts.index);
            } else {
                out.saw("admissions");
                let queued = facts.update_behind(&admission.delivery);
                let rows = [
                    queued.and_then(|queued| queued.sequence),
                    sequence_in(&admission.delivery),
                ];
                let [first, second] =
                    rows.map(|row| Some(facts.authority.journal.get(&row?)?.born.at));
                require!(
                    out,
                    NoDoubleAdmission,
                    // The `tombstones` limit lets the first row go, and the update with it.
                    attempts.original.is_none() || queued.is_some() && first.is_none(),
                    [
                        queued.map(|queued| queued.queued.at),
                        first,
                        attempts.original,
                        second
                    ],
                    "{session} admitted {} a second time: {text}",
                    queued.map_or(
                        format!("delivery {}", Short(&admission.delivery.0)),
                        |q| format!("update {}", q.update.id)
                    )
                );
                *attempts = Attempts {
                    original: Some(facts.index),
                    ..Attempts::default()
                };
            }
        }
    }
}

fn message(facts: &Facts, admission: &Admission) -> Message {
    let from_telegram = matches!(admission.input.origin, Origin::Telegram { .. });
    match facts
        .update_behind(&admission.delivery)
        .filter(|_| from_telegram)
    {
        Some(queued) => Message::Update(queued.update.serial),
        None => Message::Delivery(admission.session.clone(), admission.delivery.clone()),
    }
}

/// Whether the admission ended in one of the three failures that earn a retry.
fn failed_transiently(admission: &Admission) -> bool {
    use Failure::*;
    matches!(
        admission.result.as_deref(),
        Some(Ending::Failed {
            kind: RateLimit | ProviderError | ContextOverflow,
            ..
        })
    )
}
