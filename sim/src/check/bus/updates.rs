//! `no-lost-update`, and `eventual-drain` for updates: from Telegram's queue to a settled
//! journal row.

use crate::check::prelude::*;
use crate::telegram::{Caller, Deletion, Dropped, Event as Said};

#[derive(Default)]
pub(super) struct Updates {
    /// For each offset that a caller has earned and not yet sent, the batch's last update.
    earned: BTreeMap<(Caller, i64), Serial>,
    /// The same for each poll that is the first to send its offset.
    confirming: BTreeMap<CallId, Serial>,
    last_restart: Option<Index>,
    polled: bool,
}

impl Checker for Updates {
    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        let Event::Telegram(event) = event else {
            return;
        };
        match event {
            Said::IdsRestarted { .. } => self.last_restart = Some(facts.index),
            Said::UpdatesDelivered {
                caller, updates, ..
            } => {
                if let Some(last) = updates.last().and_then(|last| facts.chat.updates.get(last)) {
                    self.earned
                        .insert((*caller, last.update.id.0 + 1), last.update.serial);
                }
            }
            Said::CallStarted(call)
                if call.method == Method::GetUpdates && call.caller != Caller::Rival =>
            {
                self.polled = true;
                let batch = call
                    .offset
                    .and_then(|offset| self.earned.remove(&(call.caller, offset)));
                self.confirming.extend(batch.map(|last| (call.id, last)));
            }
            Said::UpdatesDeleted {
                updates,
                why: Deletion::Offset { call, caller, .. } | Deletion::DropPending { call, caller },
            } if *caller != Caller::Rival => self.confirmed(facts, out, *call, updates),
            Said::UpdateDropped {
                update,
                why: Dropped::Filtered,
            } if self.polled => {
                let needed = text_of(update).is_some() || facts.chat.is_answer(update);
                require!(
                    out,
                    NoLostUpdate,
                    !needed,
                    [],
                    "the gateway's allowed_updates made Telegram drop a user's input"
                );
            }
            _ => {}
        }
    }

    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        for entry in inserted(&tx.journal) {
            let genuine = facts.chat.journaled(entry.sequence).is_some();
            require!(
                out,
                NoLostUpdate,
                genuine,
                [],
                "the journal's copy of update {} is not what Telegram sent",
                entry.update_id
            );
        }
        for old in deleted(&tx.journal) {
            require!(
                out,
                NoLostUpdate,
                old.state == JournalState::Settled,
                [old.at],
                "update {} left the journal before it had settled",
                old.update_id
            );
        }
        for (old, new) in updated(&tx.journal) {
            let settled = old.state == JournalState::Settled;
            let kept = old.payload == new.payload
                && (!settled || (old.state, old.reason) == (new.state, new.reason));
            require!(
                out,
                NoLostUpdate,
                kept,
                [old.at],
                "the journal's record of update {} was rewritten",
                old.update_id
            );
        }
        for entry in became(&tx.journal, |entry| entry.state == JournalState::Settled) {
            if let Some(queued) = facts.chat.journaled(entry.sequence) {
                let routed = tx
                    .journal
                    .iter()
                    .find_map(|d| d.old.as_ref().filter(|old| old.sequence == entry.sequence));
                let lie = false_settlement(facts, entry, &queued.update);
                require!(
                    out,
                    NoLostUpdate,
                    lie.is_none(),
                    [queued.queued.at, routed.map(|old| old.at)],
                    "update {} settled as {}, but {}",
                    entry.update_id,
                    entry
                        .reason
                        .map_or("nothing".into(), |reason| reason.to_string()),
                    lie.unwrap_or_default()
                );
            }
        }
    }

    fn owed(&self, facts: &Facts, owed: &mut Vec<Obligation>) {
        for entry in facts.authority.journal.values() {
            if entry.state != JournalState::Settled {
                owe!(
                    owed,
                    EventualDrain,
                    [entry.born.at, entry.at],
                    "update {} is journaled, but has not settled",
                    entry.update_id
                );
            }
        }
        for queued in facts.chat.updates.values().filter(|queued| !queued.deleted) {
            owe!(
                owed,
                EventualDrain,
                [queued.queued.at],
                "update {} is still in Telegram's queue",
                queued.update.id
            );
        }
    }
}

impl Updates {
    fn confirmed(&self, facts: &Facts, out: &mut Findings, call: CallId, updates: &[Serial]) {
        // Ids are assumed not to restart between a batch and the end of the one poll confirming it.
        let batch = self
            .confirming
            .get(&call)
            .map(|last| facts.chat.updates[last].queued.at);
        let assumed_away = batch.is_some_and(|batch| self.last_restart > Some(batch));
        for queued in updates
            .iter()
            .filter_map(|serial| facts.chat.updates.get(serial))
        {
            let renumbered = assumed_away && self.last_restart < Some(queued.queued.at);
            require!(
                out,
                NoLostUpdate,
                queued.sequence.is_some() || renumbered,
                [
                    queued.queued.at,
                    facts.chat.calls.get(&call).map(|poll| poll.at),
                    self.last_restart
                ],
                "the gateway had Telegram delete update {}, which is not in the journal",
                queued.update.id
            );
        }
    }
}

/// Why the reason for which an update settled is untrue, if it is.
fn false_settlement(facts: &Facts, entry: &JournalEntry, update: &Update) -> Option<&'static str> {
    let Some(reason) = entry.reason else {
        return Some("every settlement needs a reason");
    };
    let (true_if, otherwise) = match reason {
        Settlement::Custody => {
            let delivery = facts.delivery_of(entry.sequence);
            let history = entry
                .session
                .as_ref()
                .map(|session| facts.clients.history(session, &delivery));
            let kept = history.is_some_and(|history| history.receipt.or(history.applied).is_some());
            (kept, "its session has no durable record of it")
        }
        Settlement::SessionClosed => (
            entry
                .session
                .as_ref()
                .is_some_and(|session| facts.is_closed(session)),
            "it has no closed session",
        ),
        // The harness does not interpret a scenario's raw payloads.
        _ if matches!(update.content, Content::Raw | Content::Membership) => return None,
        Settlement::Undecodable => (false, "it is well formed"),
        Settlement::Unauthorised => (
            facts.is_authorised(update) != Some(true),
            "its sender and chat are allowed",
        ),
        Settlement::Unroutable => {
            let routable = update
                .place
                .and_then(|place| facts.route_from(place))
                .is_some();
            let input = text_of(update).is_some() && facts.is_authorised(update) == Some(true);
            (!(routable && input), "its topic has one live record")
        }
        Settlement::Service => (
            matches!(update.content, Content::Service { .. }),
            "it is no service message",
        ),
        Settlement::Rebind => (
            text_of(update).is_some_and(|text| text.starts_with("/restore")),
            "it asks for no rebind",
        ),
        Settlement::Answered
        | Settlement::Prompted
        | Settlement::LateAnswer
        | Settlement::InvalidAnswer
        | Settlement::UnknownToken => (facts.chat.is_answer(update), "it answers no question"),
    };
    (!true_if).then_some(otherwise)
}
