//! The operator's commands, as steps give them.

use std::time::Duration;

use pinfall_gateway::agent::Pick;
use pinfall_gateway::ids::{self, SessionId};
use pinfall_gateway::protocol::{
    Caller, Command, DrainPlan, IssueKind, MailboxCommand, RebindState, Request, Response,
};
use rand::seq::IteratorRandom;

use super::client::{Client, MOVE_PATIENCE, Reply, Target};
use super::{Doing, World, agent, inspection, records};
use crate::ledger::Node;
use crate::scenario::action::{Drain, Operator, OperatorCommand, Relocate};
use crate::scenario::{self, Step};
use crate::telegram::TopicId;

const INSPECT_EVERY: Duration = Duration::from_secs(2);

/// Gives a command until it is definitely answered: to the session's owner if only it can obey.
pub(super) async fn command(client: &mut Client, command: Command) -> Option<Reply> {
    let target = match &command {
        Command::Mailbox { session, .. } => Target::OwnerOf(session),
        _ => Target::Any,
    };
    client
        .insist(target, Request::Operator(command.clone()))
        .await
}

/// Lifting a quarantine names the topic that people know the session by.
pub(super) fn lift_quarantine(world: &World, session: SessionId) -> Command {
    let topic = records::recorded_topic(world, &session).map(|topic| ids::TopicId(topic.0));
    Command::LiftQuarantine { session, topic }
}

impl Doing {
    /// Moves are not idempotent, so one whose answer is lost is left to end as it may.
    fn mover(&self) -> Client {
        let mut client = self.client(Caller::Operator);
        (client.timeout, client.repeats) = (MOVE_PATIENCE, false);
        client
    }

    pub(super) async fn relocate(self, Relocate { session, to }: Relocate) {
        let world = &self.world;
        let to = match to {
            scenario::Node::Any => {
                let others = world
                    .up()
                    .into_iter()
                    .filter(|node| Some(*node) != world.owner(&session));
                others.choose(&mut world.rng("relocation", self.step.id.0))
            }
            named => self.nodes(&named).pop(),
        };
        let to = to.map(|node| world.name(node).into());
        let request = Request::Operator(Command::Relocate {
            session: session.as_str().into(),
            to,
        });
        self.mover()
            .insist(Target::Located(&session), request)
            .await;
    }

    /// Several nodes are drained in turn.
    pub(super) async fn drain(self, drain: Drain) {
        for node in self.nodes(&drain.node) {
            let plan = DrainPlan {
                upgrade_to: drain.version,
                wave: Vec::new(),
            };
            let reply = self
                .mover()
                .insist(Target::Node(node), Request::Operator(Command::Drain(plan)))
                .await;
            let drained =
                matches!(reply, Some(Ok(Response::Drained(report))) if report.blocked.is_none());
            // Once faults have ended, a restart could hide a node that is stuck.
            if drained && drain.then_restart && !self.world.healed() {
                self.world.restart(node, drain.version);
            }
        }
    }

    /// Follows a rebind to its end, and says whether it committed.
    pub(super) async fn command_rebind(&self, session: &str, topic: TopicId) -> bool {
        let rebind = Command::Rebind {
            session: session.into(),
            topic: ids::TopicId(topic.0),
            operation: format!("step-{}", self.step.id).into(),
        };
        let mut client = self.client(Caller::Operator);
        loop {
            match command(&mut client, rebind.clone()).await {
                Some(Ok(Response::Rebind(RebindState::Open))) => {
                    self.world.sleep(INSPECT_EVERY).await
                }
                reply => return reply == Some(Ok(Response::Rebind(RebindState::Committed))),
            }
        }
    }

    pub(super) async fn operate(self, action: Operator) {
        let mut client = self.client(Caller::Operator);
        let on_node = match action.command {
            OperatorCommand::Disconnect => Some(Command::Disconnect),
            OperatorCommand::Connect => Some(Command::Connect),
            _ => None,
        };
        if let Some(command) = on_node {
            for node in self.nodes(&action.node.unwrap_or_default()) {
                client
                    .insist(Target::Node(node), Request::Operator(command.clone()))
                    .await;
                if command == Command::Disconnect {
                    self.world
                        .spawn(reconnect_at_the_end(self.world.clone(), node));
                }
            }
        } else if let Some(session) = action
            .session
            .as_ref()
            .and_then(|name| records::session(&self.world, name))
        {
            for next in self.session_commands(&action, session).await {
                command(&mut client, next).await;
            }
        }
    }

    /// What the step comes to, given what there is to act on.
    async fn session_commands(&self, action: &Operator, session: SessionId) -> Vec<Command> {
        let (world, name) = (&self.world, session.name().into());
        let mailbox = |command| Command::Mailbox {
            session: session.clone(),
            command,
        };
        let decisions = records::pending_decisions(world, &session).into_iter();
        match action.command {
            OperatorCommand::Discard => vec![mailbox(MailboxCommand::Discard)],
            OperatorCommand::Delete => vec![mailbox(MailboxCommand::Delete)],
            OperatorCommand::Resend => {
                let parts = decisions.map(|decision| Command::ResendDecision { decision });
                parts
                    .chain([mailbox(MailboxCommand::Resend { entry: None })])
                    .collect()
            }
            OperatorCommand::Cancel => decisions
                .map(|decision| Command::CancelDecision { decision })
                .collect(),
            OperatorCommand::Answer => {
                let Some(choice) = action
                    .choice
                    .as_deref()
                    .or_else(|| first_choice(world, session.name()))
                else {
                    return Vec::new();
                };
                let pick = Pick {
                    choice: choice.into(),
                    text: action.text.clone(),
                };
                decisions
                    .map(|decision| Command::AnswerDecision {
                        decision,
                        pick: pick.clone(),
                    })
                    .collect()
            }
            OperatorCommand::RebuildReceipt => {
                let issues = inspection::issues(world)
                    .await
                    .unwrap_or_default()
                    .into_iter();
                issues
                    .filter(|issue| {
                        issue.kind == IssueKind::DamagedReceipt
                            && issue.session.as_ref() == Some(&session)
                    })
                    .map(|issue| {
                        mailbox(MailboxCommand::RebuildReceipt {
                            id: issue.subject.into(),
                        })
                    })
                    .collect()
            }
            OperatorCommand::ReleaseClaim => vec![Command::ReleaseClaim { session }],
            OperatorCommand::BindClaim => {
                let topic = records::claimed_topic(world, &session)
                    .unwrap_or_else(|| self.create_topic(session.name()));
                vec![Command::BindClaim {
                    session,
                    topic: ids::TopicId(topic.0),
                }]
            }
            OperatorCommand::RetryArchive => vec![Command::RetryArchive { session }],
            OperatorCommand::LiftQuarantine => vec![lift_quarantine(world, session)],
            OperatorCommand::Unsubscribe => vec![Command::Unsubscribe { session: name }],
            OperatorCommand::Subscribe => vec![Command::Subscribe { session: name }],
            OperatorCommand::Disconnect | OperatorCommand::Connect => Vec::new(),
        }
    }
}

/// A disconnection counts as a fault, and ends with the others.
async fn reconnect_at_the_end(world: World, node: Node) {
    world.until_healed().await;
    let mut client = Client::new(&world, None, Caller::Operator);
    client
        .insist(Target::Node(node), Request::Operator(Command::Connect))
        .await;
}

fn first_choice<'a>(world: &'a World, session: &str) -> Option<&'a str> {
    let step: &Step = world.plan().step(agent::last_to_ask(world, session)?)?;
    agent::script_of(step)?
        .asks
        .as_ref()?
        .choices
        .first()
        .map(String::as_str)
}
