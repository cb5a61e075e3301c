//! What the scripted operator can learn of a gateway whose stores cannot be seen: its status.

use pinfall_gateway::agent::TurnEnd;
use pinfall_gateway::protocol::{Issue, IssueKind};

use super::prelude::*;

#[derive(Default)]
pub(super) struct Status {
    /// What each node's status last showed a session to be waiting for.
    waits: BTreeMap<Node, Vec<(SessionId, Issue)>>,
    /// The sessions whose latest question has no deadline.
    patient: BTreeSet<SessionId>,
}

impl Checker for Status {
    fn event(&mut self, facts: &Facts, _: &mut Findings, event: &Event) {
        if let Event::InvocationEnded { id, result } = event {
            let session = &facts.clients.turns[id].turn.session;
            match &**result {
                TurnEnd::Ask { question, .. } if question.deadline.is_none() => {
                    self.patient.insert(session.clone())
                }
                _ => self.patient.remove(session),
            };
        }
        if let Some((asked, Ok(Response::Status(status)))) = facts.request_answered(event) {
            let owned = |id: &Option<SessionId>| {
                let mut sessions = status.sessions.iter();
                sessions.any(|it| Some(&it.session) == id.as_ref() && it.owner == status.node)
            };
            let waits = status.issues.iter().filter(|issue| {
                owned(&issue.session)
                    && matches!(
                        issue.kind,
                        IssueKind::UnknownTurn | IssueKind::PendingDecision
                    )
            });
            let waits = waits.filter_map(|issue| Some((issue.session.clone()?, issue.clone())));
            self.waits.insert(asked.node, waits.collect());
        }
    }

    fn owed(&self, facts: &Facts, owed: &mut Vec<Obligation>) {
        if let Some(waiting) = facts.chat.updates.values().find(|queued| !queued.deleted) {
            let (at, id) = (waiting.queued.at, waiting.update.id);
            owe!(
                owed,
                EventualDrain,
                [at],
                "update {id} is still in Telegram's queue"
            );
        }
        for (session, Issue { kind, .. }) in self.waits.values().flatten() {
            owe!(
                owed,
                EventualDrain,
                [],
                "status still shows {kind} for {session}"
            );
        }
    }

    fn excused(&self, facts: &Facts, items: &mut Vec<Excused>) {
        for (&owner, waits) in &self.waits {
            let died = facts.machines.died_since(owner, Duration::ZERO);
            items.extend(waits.iter().filter_map(|(id, issue)| {
                let (session, decision) = (id.0.clone(), issue.subject.as_str().into());
                match issue.kind {
                    IssueKind::UnknownTurn => {
                        died.then_some(Excused::UnknownTurn { session, owner })
                    }
                    _ => (self.patient.contains(id))
                        .then_some(Excused::OpenDecision { session, decision }),
                }
            }));
        }
    }
}
