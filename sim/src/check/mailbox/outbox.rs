//! `reply-accounted` and `chunks-in-order`: what a delivery owes its topic, and how that is paid.

use pinfall_gateway::agent::SILENCE;
use pinfall_gateway::protocol::Reason;

use crate::check::prelude::*;

const CHUNK_UTF16_UNITS: usize = 4096;

#[derive(Default)]
pub(super) struct Outbox {
    /// The latest entry, in outbox order, that each topic has shown.
    shown: BTreeMap<Place, (i64, Index)>,
    /// Entries given up as `unknown`, which may yet land at any time.
    doubted: BTreeSet<(SessionId, i64)>,
    enqueued: BTreeMap<DeliveryKey, Index>,
}

impl Checker for Outbox {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        let mut fresh: BTreeMap<DeliveryKey, Vec<&OutboxEntry>> = BTreeMap::new();
        for entry in inserted(&tx.outbox).filter(|entry| !tx.installs(&entry.session)) {
            fresh
                .entry((entry.session.clone(), entry.delivery.clone()))
                .or_default()
                .push(entry);
        }
        for (key, mut entries) in fresh {
            entries.sort_by_key(|entry| entry.sequence);
            enqueued(facts, out, tx.by.node, &entries);
            let earlier = self.enqueued.insert(key, facts.index);
            require!(
                out,
                ReplyAccounted,
                earlier.is_none(),
                [earlier],
                "{} enqueued output for delivery {} a second time",
                entries[0].session,
                Short(&entries[0].delivery.0)
            );
        }
        for (old, entry) in updated(&tx.outbox).filter(|(_, new)| !tx.installs(&new.session)) {
            let (session, kind) = (&entry.session, entry.kind);
            require!(
                out,
                ReplyAccounted,
                old.text == entry.text,
                [old.at],
                "{session}'s {kind} was rewritten"
            );
            match entry.state {
                _ if old.state == entry.state => {}
                EntryState::Unknown => {
                    out.saw("unknown-outcomes");
                    self.doubted.insert((session.clone(), entry.sequence));
                    let request = entry_request(entry);
                    require!(
                        out,
                        ReplyAccounted,
                        facts.doubt_about(&request).is_some(),
                        [
                            old.at,
                            facts.authority.calls.get(&*request).map(|call| call.at)
                        ],
                        "{session}'s {kind} {} is `unknown`, though no fault hit its call",
                        Quoted(&entry.text)
                    );
                }
                EntryState::Refused => {
                    out.saw("refused-sends");
                    let call = facts.authority.calls.get(&*entry_request(entry));
                    let cause = match call.map(|call| call.state) {
                        Some(CallState::Succeeded | CallState::Issued) => false,
                        Some(CallState::Refused) if reached_telegram(facts, entry) => true,
                        _ => is_stale(facts, entry),
                    };
                    require!(
                        out,
                        ReplyAccounted,
                        cause,
                        [old.at, call.map(|call| call.at)],
                        "{session}'s {kind} {} is `refused`, though neither Telegram nor its binding refused it",
                        Quoted(&entry.text)
                    );
                }
                _ => {}
            }
        }
    }

    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        let Some((entry, message)) = facts.output_posted(event) else {
            return;
        };
        out.saw(if entry.kind == EntryKind::Reply {
            "replies"
        } else {
            "notices"
        });
        require!(
            out,
            ReplyAccounted,
            *message.text == *entry.text.trim(),
            [],
            "Telegram shows {} for {}'s {}",
            Quoted(&message.text),
            entry.session,
            Quoted(&entry.text)
        );
        if entry.resend == 0
            && !self
                .doubted
                .contains(&(entry.session.clone(), entry.sequence))
        {
            let last = self
                .shown
                .insert(message.place, (entry.sequence, facts.index));
            require!(
                out,
                ChunksInOrder,
                last.is_none_or(|(last, _)| last <= entry.sequence),
                [last.map(|(_, at)| at)],
                "{}'s {} {} was shown after output that follows it",
                entry.session,
                entry.kind,
                Quoted(&entry.text)
            );
        }
    }

    fn owed(&self, facts: &Facts, owed: &mut Vec<Obligation>) {
        for (record, owner) in facts.homes() {
            let session = &record.session;
            for entry in of_session(&facts.local(owner).outbox, session) {
                if matches!(entry.state, EntryState::Pending | EntryState::Sending) {
                    owe!(
                        owed,
                        ReplyAccounted,
                        [entry.born.at, entry.at],
                        "{session}'s {} {} is still {}",
                        entry.kind,
                        Quoted(&entry.text),
                        entry.state
                    );
                }
            }
            for (id, file) in facts.files(owner, session).filter(|_| !record.closed) {
                if let Some(kind) = file.receipt().and_then(output_for)
                    && !self.enqueued.contains_key(&(session.clone(), id.clone()))
                {
                    owe!(
                        owed,
                        ReplyAccounted,
                        [file.at()],
                        "{session} has not enqueued the {kind} that delivery {} is owed",
                        Short(&id.0)
                    );
                }
            }
        }
    }
}

/// What an open session's topic is owed for a receipt.
fn output_for(receipt: &Receipt) -> Option<EntryKind> {
    match (receipt.state, receipt.reason) {
        (DeliveryState::Ambiguous, Some(Reason::UnknownTurn)) => Some(EntryKind::Notice),
        (state, _) if !is_final(state) || sequence_in(&receipt.id).is_none() => None,
        (DeliveryState::Settled, _) => {
            let reply = receipt.reply.as_deref().unwrap_or_default();
            (!reply.trim().is_empty()).then_some(EntryKind::Reply)
        }
        (_, Some(Reason::NotSent | Reason::PermissionDenied)) => None,
        _ => Some(EntryKind::Notice),
    }
}

/// Holds one delivery's new entries, in outbox order, to its receipt and its turn.
fn enqueued(facts: &Facts, out: &mut Findings, node: Node, entries: &[&OutboxEntry]) {
    let OutboxEntry {
        session,
        delivery,
        kind,
        ..
    } = entries[0];
    let id = Short(&delivery.0);
    let history = facts.clients.history(session, delivery);
    let file = facts.file(node, session, delivery);
    let last = facts.admissions(node, session, delivery).next_back();
    let unknown = last.is_some_and(|last| last.state == Progress::Unknown);
    let due = if unknown {
        Some(EntryKind::Notice)
    } else {
        file.and_then(File::durable_receipt).and_then(output_for)
    };
    require!(
        out,
        ReplyAccounted,
        due == Some(*kind) || history.damaged.is_some(),
        [file.and_then(File::at)],
        "{session} enqueued a {kind} for delivery {id}, whose receipt calls for none"
    );

    let numbered = entries
        .iter()
        .zip(0..)
        .all(|(entry, chunk)| entry.chunk == chunk && entry.kind == *kind);
    require!(
        out,
        ChunksInOrder,
        numbered,
        [],
        "{session} enqueued the chunks for delivery {id} out of order"
    );
    let whole = match (kind, last.and_then(|last| last.result.as_deref())) {
        (EntryKind::Notice, _) => entries.len() == 1,
        (EntryKind::Reply, Some(Ending::Reply { text })) => {
            text.trim() != SILENCE
                && *text == entries.iter().map(|entry| &*entry.text).collect::<String>()
        }
        (EntryKind::Reply, _) => false,
    };
    let fits = entries
        .iter()
        .all(|entry| entry.text.encode_utf16().count() <= CHUNK_UTF16_UNITS);
    require!(
        out,
        ReplyAccounted,
        whole && fits,
        [last.map(|last| last.at)],
        "{session}'s outbox does not hold the {kind} for delivery {id} whole, once, and in chunks that fit"
    );
}

fn reached_telegram(facts: &Facts, entry: &OutboxEntry) -> bool {
    let send = facts.sends.get(&entry_request(entry));
    send.is_some_and(|send| send.flights.iter().any(|flight| flight.call.is_some()))
}

/// Whether the entry can never be sent. Output that waits for a topic to be created is not stale.
fn is_stale(facts: &Facts, entry: &OutboxEntry) -> bool {
    let mut records = facts.records_of(&entry.session);
    let archived = records
        .any(|record| record.binding == entry.binding && !record.retired && !facts.is_live(record));

    facts
        .session(&entry.session)
        .is_none_or(|session| session.closed || session.binding != entry.binding)
        || archived
        || facts.was_damaged(&entry.session)
        || facts.clients.asked(Wish::Unsubscribe(&entry.session))
}
