//! The request that each of the operator's commands makes, and of which node.

use std::time::Duration;

use pinfall_gateway::agent::{Author, Pick};
use pinfall_gateway::ids::{DeliveryId, SessionName, TopicId};
use pinfall_gateway::protocol::{
    Command, Delivery, DrainPlan, IssueKind, LegacyMessage, MailboxCommand, Request, Response,
};

use super::action::{Action, Message};
use super::client::Client;
use super::{Error, random_hex};

const STILL_CONTESTED: &str = "the correction is kept, but another quarantined record holds that \
    topic: mend that one, then repeat this";

impl Action {
    pub async fn perform(self, client: &Client) -> Result<Response, Error> {
        let id_of = async |session| Ok(client.resolve(&session).await?.0);
        let mailbox = async |session, command| {
            let (session, owner) = client.resolve(&session).await?;
            let request = Request::Operator(Command::Mailbox { session, command });
            client.ask_at(&owner, request).await
        };
        let command = match self {
            Self::Locate { session } => return client.ask(Request::Locate { session }).await,
            Self::Open {
                session,
                client: id,
                dir,
            } => {
                return client
                    .ask(Request::Open {
                        session,
                        client: id,
                        dir,
                    })
                    .await;
            }
            Self::Close {
                session,
                force: false,
            } => {
                return client
                    .ask_owner(&session.clone(), Request::Close { session })
                    .await;
            }
            Self::Detach { session } => return client.ask(Request::Detach { session }).await,
            Self::Attach {
                session,
                client: id,
            } => {
                let chat = client.config.chat;
                return client
                    .ask(Request::Attach {
                        session,
                        chat,
                        client: id,
                    })
                    .await;
            }
            Self::Retitle {
                session,
                title,
                identity,
            } => {
                let (name, identity) = (session.clone(), identity.unwrap_or(title.clone()));
                return client
                    .ask_owner(
                        &name,
                        Request::Retitle {
                            session,
                            identity,
                            title,
                        },
                    )
                    .await;
            }
            Self::Rebind {
                session,
                topic,
                operation,
            } => {
                let (name, topic) = (session.clone(), TopicId(topic));
                let operation = operation.unwrap_or_else(|| announce("--operation"));
                let rebind = Command::Rebind {
                    session,
                    topic,
                    operation,
                };
                return client.ask_owner(&name, Request::Operator(rebind)).await;
            }
            Self::Relocate { session, to } => {
                let name = session.clone();
                let relocate = Command::Relocate { session, to };
                return client.ask_owner(&name, Request::Operator(relocate)).await;
            }

            Self::Deliver {
                message,
                id,
                create,
                wait,
            } => {
                let id = id.unwrap_or_else(|| announce("--id"));
                let request = |delivery| Request::Deliver(Delivery { create, ..delivery });
                return match message.send(client, id, request).await? {
                    Response::Answer(answer) if wait && !answer.state.is_final() => {
                        client.wait(&answer.session, answer.id, TOTAL_WAIT).await
                    }
                    response => Ok(response),
                };
            }
            Self::Settle { message, id } => return message.send(client, id, Request::Settle).await,
            Self::Wait {
                session,
                id,
                timeout,
            } => {
                return client.wait(&session, id, timeout).await;
            }
            Self::Decisions => return client.command(Command::Status).await.map(only_decisions),

            Self::Discard { session } => return mailbox(session, MailboxCommand::Discard).await,
            Self::Delete { session } => return mailbox(session, MailboxCommand::Delete).await,
            Self::Resend { session, entry } => {
                return mailbox(session, MailboxCommand::Resend { entry }).await;
            }
            Self::RebuildReceipt { session, id } => {
                return mailbox(session, MailboxCommand::RebuildReceipt { id }).await;
            }
            Self::LegacyConsumer { session, running } => {
                return mailbox(session, MailboxCommand::LegacyConsumer { running }).await;
            }
            Self::Import { session, file } => {
                let tickets = read_tickets(&file)
                    .map_err(|cause| Error::Input(format!("{}: {cause}", file.display())))?;
                return mailbox(session, MailboxCommand::Import { tickets }).await;
            }

            Self::Status { .. } => Command::Status,
            Self::Disconnect => Command::Disconnect,
            Self::Connect => Command::Connect,
            Self::Drain { upgrade_to, wave } => Command::Drain(DrainPlan { upgrade_to, wave }),
            Self::Close {
                session,
                force: true,
            } => Command::Close { session },
            Self::Unsubscribe { session } => Command::Unsubscribe { session },
            Self::Subscribe { session } => Command::Subscribe { session },
            Self::Answer {
                decision,
                choice,
                text,
            } => Command::AnswerDecision {
                decision,
                pick: Pick { choice, text },
            },
            Self::Cancel { decision } => Command::CancelDecision { decision },
            Self::ResendDecision { decision } => Command::ResendDecision { decision },
            Self::ReleaseClaim { session } => Command::ReleaseClaim {
                session: id_of(session).await?,
            },
            Self::RetryArchive { session } => Command::RetryArchive {
                session: id_of(session).await?,
            },
            Self::BindClaim { session, topic } => Command::BindClaim {
                session: id_of(session).await?,
                topic: TopicId(topic),
            },
            Self::LiftQuarantine { session, topic } => {
                let lift = Command::LiftQuarantine {
                    session: id_of(session).await?,
                    topic: topic.map(TopicId),
                };
                return match client.command(lift).await? {
                    Response::Deferred => Err(Error::Failed(STILL_CONTESTED.into())),
                    lifted => Ok(lifted),
                };
            }
        };
        client.command(command).await
    }
}

impl Message {
    async fn send(
        self,
        client: &Client,
        id: DeliveryId,
        request: impl FnOnce(Delivery) -> Request,
    ) -> Result<Response, Error> {
        let name = SessionName::from(self.session.name());
        let author = self.author.try_into().ok();
        let delivery = Delivery {
            session: name.clone(),
            expect: Some(self.session).filter(|session| session.0 != name.0),
            id,
            text: self.text,
            author: author.map(|[id, name]: [String; 2]| Author { id, name }),
            category: self.category,
            create: false,
        };
        client
            .produce(self.producer, &name, request(delivery))
            .await
    }
}

/// How long `deliver --wait` waits.
const TOTAL_WAIT: Duration = Duration::from_mins(30);

/// Makes up an id, and shows it before it is used so that a lost request can be repeated.
fn announce<Id: From<String>>(flag: &str) -> Id {
    let id = random_hex();
    eprintln!("to repeat this safely, add: {flag} {id}");
    id.into()
}

fn only_decisions(mut response: Response) -> Response {
    use IssueKind::{HaltedDecision, NoChannel, PendingDecision};
    if let Response::Status(status) = &mut response {
        status.nodes.clear();
        status.sessions.clear();
        status
            .issues
            .retain(|issue| matches!(issue.kind, PendingDecision | HaltedDecision | NoChannel));
    }
    response
}

fn read_tickets(file: &std::path::Path) -> std::io::Result<Vec<LegacyMessage>> {
    let text = std::fs::read_to_string(file)?;
    Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?)
}
