//! Whether anyone has asked for something. A request counts from when it was sent, whatever its
//! answer, since one that timed out may still be carried out.

use pinfall_gateway::agent::Pick;
use pinfall_gateway::protocol::LegacyMessage;

use crate::check::prelude::*;
use crate::telegram::TopicId;

/// Something that only a client's request entitles the gateway to do.
#[derive(Clone, Copy)]
pub(in crate::check) enum Instruction<'a> {
    Close(&'a SessionId),
    Detach(&'a SessionId),
    Unsubscribe(&'a SessionId),
    Relocate(&'a SessionId),
    Rebind(&'a Rebind),
    ReleaseClaim(&'a SessionId),
    BindClaim(TopicId),
    LiftQuarantine(&'a SessionId),
    Discard(&'a SessionId),
    Rebuild(&'a SessionId, &'a DeliveryId),
    Delete(&'a SessionId),
    Answer(&'a DecisionId, &'a Pick),
    Cancel(&'a DecisionId),
}

impl Clients {
    pub fn times_asked(&self, instruction: Instruction) -> usize {
        self.requests
            .values()
            .filter(|asked| asked.is_for(instruction))
            .count()
    }

    pub fn asked(&self, instruction: Instruction) -> bool {
        self.requests
            .values()
            .rev()
            .any(|asked| asked.is_for(instruction))
    }
}

impl Asked {
    pub fn is_for(&self, instruction: Instruction) -> bool {
        match (instruction, &*self.request) {
            (Instruction::Close(id), Request::Close { session })
            | (Instruction::Detach(id), Request::Detach { session }) => {
                session.as_str() == id.name()
            }
            (_, Request::Operator(command)) => commands(instruction, command),
            _ => false,
        }
    }

    /// The tickets that it imports, and for which session.
    pub fn tickets(&self) -> Option<(&SessionId, &[LegacyMessage])> {
        match &*self.request {
            Request::Operator(Command::Mailbox {
                session,
                command: MailboxCommand::Import { tickets },
            }) => Some((session, tickets)),
            _ => None,
        }
    }

    pub fn ticket(&self, id: &DeliveryId) -> Option<(&SessionId, &LegacyMessage)> {
        let (session, tickets) = self.tickets()?;
        Some((session, tickets.iter().find(|ticket| ticket.id == *id)?))
    }
}

fn commands(instruction: Instruction, command: &Command) -> bool {
    match (instruction, command) {
        (Instruction::Close(id), Command::Close { session })
        | (Instruction::Unsubscribe(id), Command::Unsubscribe { session })
        | (Instruction::Relocate(id), Command::Relocate { session, .. }) => {
            session.as_str() == id.name()
        }
        (Instruction::ReleaseClaim(id), Command::ReleaseClaim { session })
        | (Instruction::LiftQuarantine(id), Command::LiftQuarantine { session, .. }) => {
            session == id
        }
        (
            Instruction::Rebind(rebind),
            Command::Rebind {
                operation, topic, ..
            },
        ) => operation.0 == rebind.operation && topic.0 == rebind.new_topic.0,
        (Instruction::BindClaim(id), Command::BindClaim { topic, .. }) => topic.0 == id.0,
        (Instruction::Answer(id, said), Command::AnswerDecision { decision, pick }) => {
            (decision, pick) == (id, said)
        }
        (Instruction::Cancel(id), Command::CancelDecision { decision }) => decision == id,
        (_, Command::Mailbox { session, command }) => match (instruction, command) {
            (Instruction::Discard(of), MailboxCommand::Discard)
            | (Instruction::Delete(of), MailboxCommand::Delete) => session == of,
            (Instruction::Rebuild(of, delivery), MailboxCommand::RebuildReceipt { id }) => {
                (session, id) == (of, delivery)
            }
            _ => false,
        },
        _ => false,
    }
}
