//! Each session's client, which opens, closes, detaches, attaches and retitles it.

use crate::scenario::action::{Asker, Elsewhere, Write};
use pinfall_gateway::ids::{ChatId, ClientId};
use pinfall_gateway::protocol::{Caller, Request};

use super::client::{Client, Target};
use super::{Doing, World, records, setup};
use crate::ledger::Node;
use crate::scenario::action::{Open, Retitle};
use crate::scenario::{SessionName, StepId};
use crate::telegram::CHAT;

fn client_id(session: &str) -> ClientId {
    format!("client-of-{session}").into()
}

fn client(world: &World, step: Option<StepId>) -> Client {
    Client::new(world, step, Caller::Producer(setup::principal(None)))
}

pub(super) fn open_initial(world: &World) {
    for (session, node) in &world.plan().setup.cluster.sessions {
        open(world, None, session, world.node_named(node));
    }
}

fn open(world: &World, step: Option<StepId>, session: &SessionName, node: Option<Node>) {
    let (mut client, turn) = (client(world, step), world.actors().clients.join(session));
    let request = Request::Open {
        session: session.as_str().into(),
        client: client_id(session),
        dir: None,
    };
    world.spawn(async move {
        let _turn = turn.await;
        client
            .insist(node.map_or(Target::Any, Target::Node), request)
            .await;
    });
}

impl Doing {
    pub(super) fn open(&self, action: &Open) {
        if action.by == Asker::User {
            let text = format!("/new {}", action.session);
            return self.write_elsewhere(&Write {
                place: Elsewhere::General,
                text,
                from: None,
            });
        }
        open(
            &self.world,
            Some(self.step.id),
            &action.session,
            self.nodes(&action.node).pop(),
        );
    }

    pub(super) fn close(&self, session: &SessionName) {
        self.as_client(
            session,
            Request::Close {
                session: session.as_str().into(),
            },
        );
    }

    pub(super) fn detach(&self, session: &SessionName) {
        self.as_client(
            session,
            Request::Detach {
                session: session.as_str().into(),
            },
        );
    }

    pub(super) fn attach(&self, session: &SessionName) {
        let (chat, client) = (ChatId(CHAT.0), client_id(session));
        self.as_client(
            session,
            Request::Attach {
                session: Some(session.as_str().into()),
                chat,
                client,
            },
        );
    }

    pub(super) fn retitle(&self, Retitle { session, title }: &Retitle) {
        let (identity, title) = (format!("{session}@{}", self.step.id), title.clone());
        self.as_client(
            session,
            Request::Retitle {
                session: session.as_str().into(),
                identity,
                title,
            },
        );
    }

    /// Asks the owner, once the client's earlier requests have been answered.
    fn as_client(&self, session: &SessionName, request: Request) {
        let turn = self.world.actors().clients.join(session);
        self.spawn(session, async move |doing, session| {
            let _turn = turn.await;
            let mut client = client(&doing.world, Some(doing.step.id));
            if records::session(&doing.world, &session).is_some() {
                client.insist(Target::Located(&session), request).await;
            } else if let Some(node) = doing.world.up().pop() {
                // Only this client could open it, so insisting would block that for ever.
                let _ = client.ask(node, request).await;
            }
        });
    }
}
