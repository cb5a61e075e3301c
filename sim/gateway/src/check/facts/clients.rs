//! What clients asked, what the agent ran, and the history of each delivery across all nodes.

use pinfall_gateway::agent::{Input, Invocation, TurnEnd};
use pinfall_gateway::protocol::{self, Caller};

use crate::check::prelude::*;
use crate::ledger::{FileChange, InvocationId, Reply, RequestId};
use crate::scenario::StepId;

pub(in crate::check) type DeliveryKey = (SessionId, DeliveryId);

pub(in crate::check) struct Asked {
    pub request: Arc<Request>,
    pub caller: Caller,
    pub step: Option<StepId>,
    pub node: Node,
    /// The process that was up when it was sent.
    pub boot: Option<Boot>,
    pub sent: Moment,
    /// When its client stopped waiting, with an answer or without.
    pub ended: Option<Moment>,
    pub answer: Option<Arc<Reply>>,
}

impl Asked {
    pub fn response(&self) -> Option<&Response> {
        self.answer.as_deref()?.as_ref().ok()
    }

    /// The message in a `deliver` or a `settle`.
    pub fn mail(&self) -> Option<&protocol::Delivery> {
        match &*self.request {
            Request::Deliver(mail) | Request::Settle(mail) => Some(mail),
            _ => None,
        }
    }
}

/// One invocation of the agent.
pub(in crate::check) struct Turn {
    pub boot: Boot,
    pub turn: Arc<Invocation>,
    pub began: Moment,
    pub ended: Option<(Arc<TurnEnd>, Moment)>,
}

/// The firsts of one delivery, on whichever node they happened.
#[derive(Default)]
pub(in crate::check) struct History {
    /// A durable receipt that is more than a pin.
    pub receipt: Option<Index>,
    pub held: Option<Index>,
    pub admitted: Option<Index>,
    /// A producer, or the operator who imported it, was told that the session has it.
    pub acknowledged: Option<Index>,
    /// The input of which custody was first taken.
    pub identity: Option<Input>,
    /// The first durable final receipt.
    pub ending: Option<(Arc<Receipt>, Moment)>,
    /// The latest time that the harness damaged its receipt.
    pub damaged: Option<Index>,
    pub turns: Vec<InvocationId>,
}

#[derive(Default)]
pub(in crate::check) struct Clients {
    pub requests: BTreeMap<RequestId, Asked>,
    pub turns: BTreeMap<InvocationId, Turn>,
    pub deliveries: BTreeMap<DeliveryKey, History>,
    blank: History,
}

impl Clients {
    pub fn learn(&mut self, event: &Event, machines: &Machines, now: Moment) {
        match event {
            Event::Requested {
                id,
                step,
                node,
                caller,
                request,
            } => {
                let asked = Asked {
                    request: request.clone(),
                    caller: caller.clone(),
                    step: *step,
                    node: *node,
                    boot: machines.running(*node),
                    sent: now,
                    ended: None,
                    answer: None,
                };
                self.requests.insert(*id, asked);
            }
            Event::Answered { id, answer } => {
                self.requests.entry(*id).and_modify(|asked| {
                    (asked.ended, asked.answer) = (Some(now), answer.clone());
                });
                if let Some(Ok(Response::Answer(answer))) = answer.as_deref()
                    && answer.state != DeliveryState::Pinned
                {
                    let history = self.entry(&answer.session, &answer.id);
                    history.acknowledged.get_or_insert(now.at);
                }
                if let Some(Ok(_)) = answer.as_deref()
                    && let Some((session, tickets)) = self.requests.get(id).and_then(Asked::tickets)
                {
                    for ticket in tickets {
                        let key = (session.clone(), ticket.id.clone());
                        let history = self.deliveries.entry(key).or_default();
                        history.acknowledged.get_or_insert(now.at);
                    }
                }
            }
            Event::Invoked { id, boot, turn } => {
                self.entry(&turn.session, &turn.delivery).turns.push(*id);
                let turn = Turn {
                    boot: *boot,
                    turn: turn.clone(),
                    began: now,
                    ended: None,
                };
                self.turns.insert(*id, turn);
            }
            Event::InvocationEnded { id, result } => {
                self.turns
                    .entry(*id)
                    .and_modify(|turn| turn.ended = Some((result.clone(), now)));
            }
            _ => {}
        }
    }

    pub fn commit(&mut self, tx: &Tx, at: Index) {
        for admission in tx.admitted() {
            let history = self.entry(&admission.session, &admission.delivery);
            history.admitted.get_or_insert(at);
            history
                .identity
                .get_or_insert_with(|| (*admission.input).clone());
        }
        for entry in inserted(&tx.hold) {
            let history = self.entry(&entry.session, &entry.delivery);
            history.held.get_or_insert(at);
            history
                .identity
                .get_or_insert_with(|| (*entry.input).clone());
        }
    }

    pub fn file(&mut self, file: &FileDelta, at: Index) {
        let history = self.entry(&file.key.0, &file.key.1);
        if matches!(file.change, FileChange::Damaged(_)) {
            history.damaged = Some(at);
            // Damage is durable at once, so the gateway's own sync will have nothing to report.
            let stored = file.old.receipt();
            if stored.is_some_and(|receipt| receipt.state != DeliveryState::Pinned) {
                history.receipt.get_or_insert(at);
            }
        }
        if let Some(Contents {
            receipt: Some(receipt),
            when,
            ..
        }) = &file.new.durable
            && receipt.state != DeliveryState::Pinned
        {
            history.receipt.get_or_insert(when.at);
            history
                .identity
                .get_or_insert_with(|| receipt.input.clone());
            if is_final(receipt.state) {
                history
                    .ending
                    .get_or_insert_with(|| (receipt.clone(), *when));
            }
        }
    }

    fn entry(&mut self, session: &SessionId, delivery: &DeliveryId) -> &mut History {
        self.deliveries
            .entry((session.clone(), delivery.clone()))
            .or_default()
    }

    pub fn history(&self, session: &SessionId, delivery: &DeliveryId) -> &History {
        let history = self.deliveries.get(&(session.clone(), delivery.clone()));
        history.unwrap_or(&self.blank)
    }

    /// The invocations for one admission, oldest first.
    pub fn turns_of(&self, admission: &Admission) -> impl DoubleEndedIterator<Item = &Turn> {
        let history = self.history(&admission.session, &admission.delivery);
        let turns = history.turns.iter().map(|id| &self.turns[id]);
        turns.filter(|turn| turn.turn.key.0 == admission.key)
    }
}

pub(in crate::check) fn is_final(state: DeliveryState) -> bool {
    use DeliveryState::*;
    matches!(state, Settled | Failed | Cancelled | Ambiguous | Refused)
}

/// The journal sequence that ends the id of an update's delivery.
pub(in crate::check) fn sequence_in(delivery: &DeliveryId) -> Option<i64> {
    let rest = delivery.0.strip_prefix(DeliveryId::BUS_PREFIX)?;
    i64::from_str_radix(rest.get(16..32)?, 16).ok()
}
