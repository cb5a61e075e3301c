//! `custody-kept`: what a session has acknowledged stays with its owner, and ends in a final
//! answer.

use crate::check::prelude::*;
use crate::ledger::FileChange;

/// Longer than a producer pauses between two tries.
const RETRY_GAP: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Custody {
    /// Deliveries whose journal row settled into custody.
    settled: Vec<(DeliveryKey, Index)>,
}

impl Checker for Custody {
    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        let Some((asked, reply)) = facts.request_answered(event) else {
            return;
        };
        match reply {
            // Only `deliver` acknowledges: the others may truthfully report a pin.
            Ok(Response::Answer(answer))
                if answer.state == DeliveryState::Pinned
                    && !matches!(*asked.request, Request::Deliver(_)) => {}
            Ok(Response::Answer(answer)) if answer.state != DeliveryState::Refused => {
                let history = facts.clients.history(&answer.session, &answer.id);
                let kept = match answer.state {
                    DeliveryState::Pinned => None,
                    DeliveryState::Held => history.held,
                    _ => history.receipt,
                };
                require!(
                    out,
                    CustodyKept,
                    kept.is_some(),
                    [asked.sent.at],
                    "{} acknowledged delivery {} as {}, with no durable hold entry or linked receipt",
                    facts.name(asked.node),
                    Short(&answer.id.0),
                    answer.state
                );
            }
            _ => {}
        }
    }

    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        for entry in became(&tx.journal, |entry| {
            entry.reason == Some(Settlement::Custody)
        }) {
            let Some(session) = &entry.session else {
                continue;
            };
            let id = facts.delivery_of(entry.sequence);
            let history = facts.clients.history(session, &id);
            let file = facts
                .owner(session)
                .and_then(|owner| facts.file(owner, session, &id));
            // With no trace of it at all, nobody acknowledged anything: that is a lost update.
            let bare_pin = history.receipt.is_none() && file.and_then(File::at).is_some();
            require!(
                out,
                CustodyKept,
                !bare_pin,
                [file.and_then(File::at)],
                "{session} acknowledged update {} while it had only a pin",
                entry.update_id
            );
            if history.receipt.is_some() {
                self.settled.push(((session.clone(), id), facts.index));
            }
        }
        holds_are_kept(facts, out, tx);
    }

    fn file(&mut self, facts: &Facts, out: &mut Findings, file: &FileDelta) {
        let ((session, id), node) = (&file.key, file.node);
        let mailbox = facts.current_mailbox(node, session);
        if mailbox.is_none_or(|mailbox| mailbox.fence == Fence::Installing) {
            return;
        }
        match (&file.change, file.new.receipt()) {
            (FileChange::Removed, _) => {
                require!(
                    out,
                    CustodyKept,
                    file.old.visible.is_none()
                        || facts.is_withdrawal(file)
                        || facts.is_retired(node, session, id),
                    [file.old.at()],
                    "{} removed {session}'s receipt {}, which nothing has replaced",
                    facts.name(node),
                    Short(&id.0)
                );
            }
            (FileChange::Written(_), Some(_)) => {
                let history = facts.clients.history(session, id);
                if file.old.is_unreadable() && history.damaged.is_some() {
                    require!(
                        out,
                        CustodyKept,
                        facts.raced_damage(file)
                            || facts.clients.asked(Instruction::Rebuild(session, id)),
                        [history.damaged],
                        "{session}'s damaged receipt {} was overwritten, though no operator asked",
                        Short(&id.0)
                    );
                }
            }
            _ => {}
        }
    }

    fn owed(&self, facts: &Facts, owed: &mut Vec<Obligation>) {
        for (record, owner) in facts.homes() {
            let session = &record.session;
            for entry in of_session(&facts.local(owner).hold, session) {
                owe!(
                    owed,
                    CustodyKept,
                    [entry.at],
                    "{session} still holds delivery {}",
                    Short(&entry.delivery.0)
                );
            }
            for (id, file) in facts.files(owner, session) {
                match file.receipt() {
                    Some(receipt)
                        if is_final(receipt.state) || receipt.state == DeliveryState::Pinned => {}
                    Some(receipt) => owe!(
                        owed,
                        CustodyKept,
                        [file.at()],
                        "{session}'s delivery {}, {}, is still {}",
                        Short(&id.0),
                        Quoted(&receipt.input.text),
                        receipt.state
                    ),
                    None => owe!(
                        owed,
                        CustodyKept,
                        [file.at()],
                        "{session}'s receipt {} is still damaged",
                        Short(&id.0)
                    ),
                }
            }
            let mut admissions = of_session(&facts.local(owner).admissions, session);
            let stuck = |a: &&Stored<Admission>| {
                a.state != Progress::Terminal && !(record.closed && a.state == Progress::Unknown)
            };
            if let Some(head) = admissions.find(stuck) {
                owe!(
                    owed,
                    CustodyKept,
                    [head.born.at, head.at],
                    "{session}'s turn for {} is still {}",
                    Quoted(&head.input.text),
                    head.state
                );
            }
        }
        // A repeat that is under way has yet to say anything.
        let mut latest = BTreeMap::new();
        for asked in facts.clients.requests.values() {
            if let Some(step) = asked.step.filter(|it| !facts.setup.asked_once.contains(it))
                && (asked.ended.is_some() || !latest.contains_key(&step))
            {
                latest.insert(step, asked);
            }
        }
        for asked in latest.into_values().filter(|it| is_still_trying(facts, it)) {
            owe!(
                owed,
                CustodyKept,
                [asked.sent.at, asked.ended.map(|ended| ended.at)],
                "a producer is still trying to get an answer from {}",
                facts.name(asked.node)
            );
        }
        let histories = facts.clients.deliveries.iter();
        let acknowledged =
            histories.filter_map(|(key, history)| Some((key, history.acknowledged?)));
        for ((session, id), at) in
            acknowledged.chain(self.settled.iter().map(|(key, at)| (key, *at)))
        {
            let kept = facts.owner(session).is_some_and(|owner| {
                facts
                    .file(owner, session, id)
                    .is_some_and(|file| file.visible.is_some())
                    || facts.is_retired(owner, session, id)
            });
            // The answer may have been on its way as the disk went.
            let history = facts.clients.history(session, id);
            let taken = history.held.or(history.receipt).unwrap_or(at);
            if !kept && !facts.went_with_disk(session, taken) {
                owe!(
                    owed,
                    CustodyKept,
                    [at],
                    "{session} acknowledged delivery {}, and its owner has no receipt for it",
                    Short(&id.0)
                );
            }
        }
    }

    fn excused(&self, facts: &Facts, items: &mut Vec<Excused>) {
        let damaged = facts
            .clients
            .deliveries
            .iter()
            .filter(|(_, history)| history.damaged.is_some());
        for ((session, id), _) in damaged {
            if let Some(owner) = facts.owner(session)
                && facts
                    .file(owner, session, id)
                    .is_some_and(File::is_unreadable)
            {
                items.push(Excused::DamagedReceipt {
                    session: session.0.clone(),
                    delivery: id.0.clone(),
                    owner,
                });
            }
        }
    }
}

/// A hold entry is custody: it goes wherever the session goes, until it is admitted.
fn holds_are_kept(facts: &Facts, out: &mut Findings, tx: &Tx) {
    let (node, name) = (tx.by.node, facts.name(tx.by.node));
    for entry in inserted(&tx.hold) {
        let mailbox = facts.mailbox(node, &entry.session);
        let travels = facts
            .current_mailbox(node, &entry.session)
            .is_some_and(|m| !m.cutover);
        require!(
            out,
            CustodyKept,
            travels,
            [mailbox.map(|mailbox| mailbox.at)],
            "{name} took delivery {} into {}'s hold after the cutover",
            Short(&entry.delivery.0),
            entry.session
        );
    }
    for entry in deleted(&tx.hold).filter(|entry| !tx.installs(&entry.session)) {
        let history = facts.clients.history(&entry.session, &entry.delivery);
        let at_owner = facts.current_mailbox(node, &entry.session).is_some();
        require!(
            out,
            CustodyKept,
            !at_owner || history.admitted.or(history.receipt).is_some(),
            [entry.at],
            "{name} dropped delivery {} from {}'s hold without admitting it",
            Short(&entry.delivery.0),
            entry.session
        );
    }
    for step in became(&tx.moves, |step| step.phase == Phase::Committed)
        .chain(became(&tx.moves, |step| step.activated))
    {
        let (Some(source), Some(target)) = (facts.node(&step.source), facts.node(&step.target))
        else {
            continue;
        };
        let staged = facts
            .local(target)
            .staging
            .get(&(step.id.clone(), true))
            .is_some_and(|hold| hold.verified);
        for entry in of_session(&facts.local(source).hold, &step.session) {
            let history = facts.clients.history(&step.session, &entry.delivery);
            let arrived = history.admitted.or(history.receipt).is_some()
                || of_session(&facts.local(target).hold, &step.session)
                    .any(|copy| copy.delivery == entry.delivery);
            require!(
                out,
                CustodyKept,
                arrived
                    || staged && !step.activated
                    || facts.went_with_disk(&step.session, entry.at),
                [entry.at, history.acknowledged],
                "{} moved to {}, which lacks the held delivery {}",
                step.session,
                step.target,
                Short(&entry.delivery.0)
            );
        }
    }
}

/// Whether a step's latest request is a delivery that nobody took or finally refused.
fn is_still_trying(facts: &Facts, asked: &Asked) -> bool {
    let inconclusive = match asked.answer.as_deref() {
        Some(Ok(_)) => false,
        Some(Err(refused)) => !refused.refusal.is_final() && refused.refusal != Refusal::NotFound,
        None => true,
    };
    let since_healing = |ended: Moment| facts.machines.healed <= Some(ended.time + RETRY_GAP);
    asked.mail().is_some() && inconclusive && asked.ended.is_none_or(since_healing)
}
