//! Plain words for clients' requests and the agent's turns.

use pinfall_gateway::agent::{Invocation, TurnEnd};
use pinfall_gateway::protocol::{Caller, Command, MailboxCommand, Request, Response};

use super::{Quoted, Short, Teller, outcome};
use crate::ledger::{Event, Index, InvocationId, Reply, RequestId, masked};

impl Teller<'_> {
    pub(super) fn invocation_end(&self, at: Index, ended: InvocationId, end: &TurnEnd) -> String {
        let mut earlier = self.entries()[..at].iter().rev();
        let session = earlier.find_map(|entry| match &entry.event {
            Event::Invoked { id, turn, .. } if *id == ended => Some(turn.session.as_str()),
            _ => None,
        });
        let how = match end {
            TurnEnd::Reply { text } => format!("replies {}", Quoted(text)),
            TurnEnd::Fail { kind, .. } => format!("fails: {kind}"),
            TurnEnd::Ask { question, .. } => format!("asks {}", Quoted(&question.title)),
        };
        format!("{}'s agent {how}", session.unwrap_or("a session"))
    }

    pub(super) fn answer(&self, at: Index, id: RequestId, answer: Option<&Reply>) -> String {
        let Some(Event::Requested { node, caller, .. }) = self.request_before(at, id) else {
            return "a client is answered".into();
        };
        let (node, caller) = (self.name(*node), self::caller(caller));
        let said = match answer {
            None => return format!("{caller} gets no answer from {node}"),
            Some(Err(refused)) => masked(&refused.to_string()),
            Some(Ok(response)) => self::response(response),
        };
        format!("{node} answers {caller}: {said}")
    }

    pub(super) fn request_before(&self, at: Index, wanted: RequestId) -> Option<&Event> {
        let mut earlier = self.entries()[..at].iter().rev().map(|entry| &entry.event);
        earlier.find(|event| matches!(event, Event::Requested { id, .. } if *id == wanted))
    }
}

pub(super) fn invocation(turn: &Invocation) -> String {
    let (session, id) = (&turn.session, Short(&turn.delivery.0));
    match &turn.continuation {
        Some(next) => {
            let outcome = outcome(&next.outcome);
            format!("continues {session}'s turn for delivery {id} with {outcome}")
        }
        None => {
            let text = Quoted(&turn.input.text);
            format!("runs {session}'s agent on delivery {id}, {text}")
        }
    }
}

pub(super) fn caller(caller: &Caller) -> String {
    match caller {
        Caller::Node => "a node".into(),
        Caller::Operator => "the operator".into(),
        Caller::Producer(principal) => format!("client {principal}"),
    }
}

/// Looking things up changes nothing.
pub(super) fn is_routine(request: &Request) -> bool {
    matches!(
        request,
        Request::Locate { .. } | Request::Operator(Command::Status)
    )
}

/// Completes "asks a node to …".
pub(super) fn request(request: &Request) -> String {
    match request {
        Request::Locate { session } => format!("locate {session}"),
        Request::Deliver(mail) => {
            let (id, text) = (Short(&mail.id.0), Quoted(&mail.text));
            format!("take delivery {id} for {}, {text}", mail.session)
        }
        Request::Settle(mail) => format!("settle delivery {}", Short(&mail.id.0)),
        Request::Wait { id, .. } => format!("wait for delivery {}", Short(&id.0)),
        Request::Open { session, .. } => format!("open {session}"),
        Request::Close { session } => format!("close {session}"),
        Request::Detach { session } => format!("detach {session}"),
        Request::Attach { session, .. } => {
            format!(
                "attach {}",
                session.as_ref().map_or("its session", |name| &name.0)
            )
        }
        Request::Retitle { session, title, .. } => format!("title {session} {}", Quoted(title)),
        Request::Operator(operator) => command(operator),
    }
}

fn command(command: &Command) -> String {
    match command {
        Command::Status => "show its status".into(),
        Command::Disconnect => "leave the bus".into(),
        Command::Connect => "join the bus".into(),
        Command::Mailbox { session, command } => match command {
            MailboxCommand::Discard => format!("discard {session}'s unknown turn"),
            MailboxCommand::Resend { .. } => format!("resend {session}'s output"),
            MailboxCommand::RebuildReceipt { id } => format!("rebuild receipt {}", Short(&id.0)),
            MailboxCommand::Import { tickets } => {
                format!("import {} tickets for {session}", tickets.len())
            }
            MailboxCommand::LegacyConsumer { running } => {
                let verb = if *running { "runs" } else { "has stopped" };
                format!("note that {session}'s legacy consumer {verb}")
            }
            MailboxCommand::Delete => format!("delete {session}"),
        },
        Command::Close { session } => format!("close {session}"),
        Command::Unsubscribe { session } => format!("archive {session}'s topic"),
        Command::Subscribe { session } => format!("give {session} a fresh topic"),
        Command::Rebind { session, topic, .. } => format!("rebind {session} to topic {topic}"),
        Command::ReleaseClaim { session } => format!("release {session}'s claim"),
        Command::BindClaim { session, topic } => format!("bind {session}'s claim to topic {topic}"),
        Command::RetryArchive { session } => format!("retry archiving {session}'s topic"),
        Command::LiftQuarantine { session, .. } => format!("lift {session}'s quarantine"),
        Command::AnswerDecision { decision, pick } => {
            format!(
                "answer question {} {}",
                Short(&decision.0),
                Quoted(&pick.choice.0)
            )
        }
        Command::CancelDecision { decision } => format!("cancel question {}", Short(&decision.0)),
        Command::ResendDecision { decision } => format!("resend question {}", Short(&decision.0)),
        Command::Relocate { session, to } => {
            format!(
                "move {session} to {}",
                to.as_ref().map_or("any node", |to| &to.0)
            )
        }
        Command::Drain(_) => "drain".into(),
    }
}

fn response(response: &Response) -> String {
    match response {
        Response::Done => "done".into(),
        Response::Deferred => "deferred".into(),
        Response::Located(found) => format!("{} is on {}", found.session, found.owner),
        Response::Answer(answer) => format!("delivery {} is {}", Short(&answer.id.0), answer.state),
        Response::Status(status) => format!("{}, with {} issues", status.role, status.issues.len()),
        Response::Rebind(state) => format!("the rebind is {state}"),
        Response::Moved(report) => format!("{}'s move is {}", report.session, report.ending),
        Response::Drained(report) => match report.blocked {
            Some(reason) => format!("blocked, {reason}"),
            None => "relocated".into(),
        },
    }
}
