//! `fifo-order`: admissions follow the order of sending, and turns the order of admission.

use crate::check::prelude::*;

#[derive(Default)]
pub(super) struct Order {
    /// The journal row of each session's latest admitted update.
    last_update: BTreeMap<SessionId, (i64, Index)>,
    /// Held deliveries that are not yet admitted, oldest first.
    backlog: Vec<(DeliveryKey, Index)>,
    /// Each ticket's place in its session's sequence, which damage to its receipt does not change.
    tickets: BTreeMap<SessionId, BTreeMap<DeliveryId, Option<u64>>>,
    /// The binding number that each committed rebind gave its session.
    rebound_to: BTreeMap<Text, i64>,
}

impl Checker for Order {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        let batch = inserted(&tx.journal).filter_map(|entry| facts.chat.journaled(entry.sequence));
        if inserted(&tx.journal).next().is_some() {
            require!(
                out,
                FifoOrder,
                batch.map(|queued| queued.update.serial).is_sorted(),
                [],
                "a batch of updates was journaled out of order"
            );
        }
        for rebind in became(&tx.rebinds, |rebind| rebind.state == RebindState::Committed) {
            let binding = facts.session(&rebind.session).map(|it| it.binding);
            self.rebound_to
                .extend(binding.map(|binding| (rebind.operation.clone(), binding)));
        }
        for entry in inserted(&tx.hold) {
            if facts.clients.history(&entry.session, &entry.delivery).held == Some(facts.index) {
                self.backlog
                    .push(((entry.session.clone(), entry.delivery.clone()), facts.index));
            }
        }
        for admission in tx.admitted() {
            let session = &admission.session;
            let last = of_session(&facts.local(tx.by.node).admissions, session).next_back();
            require!(
                out,
                FifoOrder,
                last.is_some_and(|last| last.born.at == facts.index),
                [last.map(|last| last.born.at)],
                "{session} put {} ahead of an earlier admission",
                Quoted(&admission.input.text)
            );
            if !admission.is_retry() {
                self.in_journal_order(facts, out, admission);
                self.behind_the_backlog(facts, out, tx.by.node, admission);
            }
        }
    }

    fn file(&mut self, _: &Facts, _: &mut Findings, file: &FileDelta) {
        if let Some(ticket) = file.new.receipt().and_then(|receipt| receipt.ticket) {
            let (session, id) = file.key.clone();
            let tickets = self.tickets.entry(session).or_default();
            tickets.insert(id, ticket.sequence);
        }
    }

    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        let Event::Invoked { boot, turn, .. } = event else {
            return;
        };
        let (session, text) = (&turn.session, Quoted(&turn.input.text));
        let mut queue = of_session(&facts.local(boot.node).admissions, session);
        let head = queue.find(|admission| admission.state != Progress::Terminal);
        let passed = head.filter(|head| head.key != turn.key.0);
        require!(
            out,
            FifoOrder,
            passed.is_none(),
            [passed.map(|head| head.born.at), passed.map(|head| head.at)],
            "{session} ran {text} ahead of an earlier turn, which is {}",
            passed
                .map(|head| head.state.to_string())
                .unwrap_or_default()
        );

        // Gated input waits for its rebind, so that it is answered in the new topic.
        let rebind = head.and_then(|head| facts.authority.rebinds.get(head.rebind.as_ref()?));
        if let Some(rebind) = rebind {
            let applied = facts
                .mailbox(boot.node, session)
                .map(|mailbox| mailbox.binding);
            let stored = self.rebound_to.get(&rebind.operation).copied();
            let switched = stored.is_some() && applied >= stored;
            require!(
                out,
                FifoOrder,
                switched,
                [rebind.at],
                "{session} ran {text} before the rebind that gated it was stored and applied"
            );
        }
    }
}

impl Order {
    fn in_journal_order(&mut self, facts: &Facts, out: &mut Findings, admission: &Admission) {
        let Some(sequence) = sequence_in(&admission.delivery) else {
            return;
        };
        let last = self
            .last_update
            .insert(admission.session.clone(), (sequence, facts.index));
        require!(
            out,
            FifoOrder,
            last.is_none_or(|(last, _)| last <= sequence),
            [last.map(|(_, at)| at)],
            "{} admitted {} after a message that was journaled later",
            admission.session,
            Quoted(&admission.input.text)
        );
    }

    /// Tickets and held deliveries were there first, and each kind keeps its own order.
    fn behind_the_backlog(
        &mut self,
        facts: &Facts,
        out: &mut Findings,
        node: Node,
        admission: &Admission,
    ) {
        let (session, id) = (&admission.session, &admission.delivery);
        let text = Quoted(&admission.input.text);
        let waits = |id: &DeliveryId| {
            let history = facts.clients.history(session, id);
            history.admitted.is_none() && history.damaged.is_none() && history.ending.is_none()
        };
        let tickets = self.tickets.get(session);
        let own_ticket = tickets.and_then(|tickets| tickets.get(id)).copied();
        let was_held = facts.clients.history(session, id).held;

        if own_ticket.is_none() {
            let mut ahead = self
                .backlog
                .iter()
                .take_while(|(_, at)| was_held.is_none_or(|own| *at < own));
            let passed = ahead.find(|((of, held), _)| of == session && waits(held));
            require!(
                out,
                FifoOrder,
                passed.is_none(),
                [passed.map(|(_, at)| *at)],
                "{session} admitted {text} ahead of a delivery that it had taken into its hold earlier"
            );
        }
        self.backlog
            .retain(|((of, held), _)| (of, held) != (session, id));

        if was_held.is_none() && tickets.is_some() {
            let passed = facts.files(node, session).find(|(other, file)| {
                let ticket = file
                    .receipt()
                    .and_then(|receipt| receipt.ticket)
                    .filter(|ticket| !ticket.claimed);
                let earlier = ticket.is_some_and(|ticket| {
                    own_ticket.is_none_or(|own| (ticket.sequence, *other) < (own, id))
                });
                earlier && waits(other)
            });
            require!(
                out,
                FifoOrder,
                passed.is_none(),
                [passed.and_then(|(_, file)| file.at())],
                "{session} admitted {text} ahead of an earlier ticket"
            );
        }
    }
}
