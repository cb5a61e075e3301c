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
        for entry in became(&tx.journal, |entry| {
            entry.reason == Some(Settlement::Custody)
        }) {
            let (Some(session), Some(Lane::Queue)) = (&entry.session, entry.lane) else {
                continue;
            };
            let queued = facts.chat.journaled(entry.sequence);
            let edit =
                queued.is_some_and(|it| !matches!(it.update.content, Content::Message { .. }));
            let history = (facts.clients).history(session, &facts.delivery_of(entry.sequence));
            require!(
                out,
                NoLostUpdate,
                history.receipt.is_some() || edit,
                [queued.map(|queued| queued.queued.at)],
                "update {} settled as custody, but its session has no durable receipt for it",
                entry.update_id
            );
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
        for notice in facts.authority.notices.values().filter(|it| !it.done) {
            owe!(
                owed,
                EventualDrain,
                [notice.at],
                "{} is still to be sent",
                Quoted(&notice.text)
            );
        }
        for (record, owner) in facts.homes() {
            let mut entries = of_session(&facts.local(owner).outbox, &record.session);
            let unsent = |state| matches!(state, EntryState::Pending | EntryState::Sending);
            if let Some(entry) = entries.find(|entry| unsent(entry.state)) {
                let (session, text) = (&entry.session, Quoted(&entry.text));
                owe!(
                    owed,
                    EventualDrain,
                    [entry.at],
                    "{session}'s {text} is still to be sent"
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
