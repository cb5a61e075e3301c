//! `no-lost-pins`: a durable receipt comes before each admission, and stays beside it.

use crate::check::prelude::*;
use crate::ledger::{FileChange, Retry};

pub(super) struct Pins;

impl Checker for Pins {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        let node = tx.by.node;
        for admission in tx.admitted() {
            let (session, id) = (&admission.session, &admission.delivery);
            let file = facts.file(node, session, id);
            let pinned = file.and_then(File::durable_receipt).is_some_and(|pin| {
                pin.digest == admission.digest
                    && if admission.is_retry() {
                        pin.retry == Some(Retry::Marked)
                    } else {
                        pin.state == DeliveryState::Pinned
                    }
            });
            let damaged = facts.clients.history(session, id).damaged.is_some();
            require!(
                out,
                NoLostPins,
                pinned || damaged,
                [file.and_then(File::at)],
                "{session} admitted delivery {}, {}, before its {} was durable",
                Short(&id.0),
                Quoted(&admission.input.text),
                if admission.is_retry() {
                    "retry marker"
                } else {
                    "pin"
                }
            );
        }
        for step in became(&tx.moves, |step| step.activated) {
            let Some(target) = facts.node(&step.target) else {
                continue;
            };
            for admission in of_session(&facts.local(target).admissions, &step.session) {
                let file = facts.file(target, &step.session, &admission.delivery);
                require!(
                    out,
                    NoLostPins,
                    file.is_some_and(|file| file.durable.is_some()),
                    [admission.born.at],
                    "{} moved to {} without the receipt of delivery {}, which it has admitted",
                    step.session,
                    step.target,
                    Short(&admission.delivery.0)
                );
            }
        }
    }

    fn file(&mut self, facts: &Facts, out: &mut Findings, file: &FileDelta) {
        let ((session, id), node) = (&file.key, file.node);
        let (name, history) = (facts.name(node), facts.clients.history(session, id));
        let mailbox = facts.current_mailbox(node, session);
        let serving = mailbox.is_some_and(|mailbox| mailbox.fence != Fence::Installing);
        match &file.change {
            FileChange::Written(_) | FileChange::Reverted(Some(_)) => {
                require!(
                    out,
                    NoLostPins,
                    file.new.receipt().is_some() || history.damaged.is_some(),
                    [file.old.at()],
                    "{name} left {session}'s receipt {} unreadable or misnamed",
                    Short(&id.0)
                );
                if let (Some(old), Some(new)) = (file.old.receipt(), file.new.receipt())
                    && serving
                    && matches!(file.change, FileChange::Written(_))
                {
                    let kept = (&old.digest, &old.input) == (&new.digest, &new.input)
                        && new.admissions.starts_with(&old.admissions)
                        && (old.ticket.is_none() || old.ticket == new.ticket);
                    require!(
                        out,
                        NoLostPins,
                        kept,
                        [file.old.at()],
                        "{session}'s receipt {} changed its identity, its ticket or a linked admission",
                        Short(&id.0)
                    );
                    let linked =
                        matches!(old.state, DeliveryState::Queued | DeliveryState::Claimed);
                    let unlinked =
                        matches!(new.state, DeliveryState::Pinned | DeliveryState::Ticket);
                    let requeued = new.state == DeliveryState::Ticket && history.admitted.is_some();
                    require!(
                        out,
                        NoLostPins,
                        !(linked && unlinked || requeued),
                        [history.admitted, file.old.at()],
                        "{session}'s receipt {} went back to {} after its admission",
                        Short(&id.0),
                        new.state
                    );
                }
            }
            FileChange::Removed
                if serving && facts.is_withdrawal(file) && !facts.is_retired(node, session, id) =>
            {
                let ticket = file.old.receipt().and_then(|pin| pin.ticket);
                // A hold entry outlives the pin, and keeps the custody that was acknowledged.
                let held =
                    of_session(&facts.local(node).hold, session).any(|entry| entry.delivery == *id);
                let acknowledged = history.acknowledged.filter(|_| !held);
                let need = history
                    .admitted
                    .or(acknowledged)
                    .or(ticket.and(file.old.at()));
                require!(
                    out,
                    NoLostPins,
                    need.is_none(),
                    [file.old.at(), need],
                    "{name} withdrew the pin of {session}'s delivery {}, which {}",
                    Short(&id.0),
                    match (history.admitted, acknowledged) {
                        (Some(_), _) => "it had admitted",
                        (_, Some(_)) => "it had acknowledged",
                        _ => "was a ticket's only copy",
                    }
                );
            }
            _ => {}
        }
    }

    fn owed(&self, facts: &Facts, owed: &mut Vec<Obligation>) {
        for (session, owner) in facts.homes() {
            for (id, file) in facts.files(owner, &session.session) {
                if file.is_pin() {
                    owe!(
                        owed,
                        NoLostPins,
                        [file.at()],
                        "{}'s delivery {} is still only pinned",
                        session.session,
                        Short(&id.0)
                    );
                }
            }
        }
    }
}
