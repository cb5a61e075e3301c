//! API producers, and the legacy system whose tickets they inherit.

use std::time::Duration;

use pinfall_gateway::ids::DeliveryId;
use pinfall_gateway::protocol::{
    Caller, Command, Delivery, LegacyMessage, MailboxCommand, Request, Response,
};
use sha2::{Digest, Sha256};

use super::client::{Client, Reply, Target};
use super::{Doing, records, setup};
use crate::scenario::action::{Deliver, Import, LegacyConsumer, Settle};
use crate::scenario::{Person, SessionName};

const WAIT_WINDOW: Duration = Duration::from_secs(60);
/// Between two waits, so that a node which answers at once cannot make a producer spin.
const WAIT_GAP: Duration = Duration::from_secs(1);

/// The same name is the same delivery.
pub(super) fn delivery_id(name: &str) -> DeliveryId {
    hex::encode(&Sha256::digest(name)[..16]).into()
}

fn delivery(session: &str, name: &str, text: String) -> Delivery {
    Delivery {
        session: session.into(),
        expect: None,
        id: delivery_id(name),
        text,
        author: None,
        category: None,
        create: false,
    }
}

impl Doing {
    fn producer(&self, from: Option<&Person>) -> Client {
        let mut client = self.client(Caller::Producer(setup::principal(from)));
        client.is_owed = true;
        client
    }

    pub(super) async fn deliver(self, deliver: Deliver) {
        let Deliver {
            session,
            id,
            text,
            from,
            node,
            create,
            ..
        } = deliver;
        let mut client = self.producer(from.as_ref());
        client.first = node.and_then(|node| self.nodes(&node).pop());
        let mut delivery = Delivery {
            create,
            ..delivery(&session, &id, text)
        };
        // A repeat is for the incarnation first tried, or it could run in a successor as well.
        let request = |client: &Client| {
            let located = client
                .located
                .as_ref()
                .map(|location| location.session.clone());
            delivery.expect = delivery.expect.take().or(located);
            Request::Deliver(delivery.clone())
        };
        let reply = client.insist_with(Target::Located(&session), request).await;
        self.await_final(client, reply).await;
    }

    pub(super) async fn settle(self, Settle { session, id, text }: Settle) {
        let mut client = self.producer(None);
        let request = Request::Settle(delivery(&session, &id, text));
        let reply = client.insist(Target::Located(&session), request).await;
        self.await_final(client, reply).await;
    }

    async fn await_final(&self, mut client: Client, mut reply: Option<Reply>) {
        client.timeout += WAIT_WINDOW;
        let mut gap = Duration::ZERO;
        while let Some(Ok(Response::Answer(answer))) = reply
            && !answer.state.is_final()
        {
            self.world
                .sleep(std::mem::replace(&mut gap, WAIT_GAP))
                .await;
            let wait = Request::Wait {
                session: answer.session.clone(),
                id: answer.id,
                timeout: WAIT_WINDOW,
            };
            reply = client.insist(Target::OwnerOf(&answer.session), wait).await;
        }
    }

    pub(super) fn import(&self, import: &Import) {
        let ticket = |index| {
            let name = format!("ticket {index} of step {}", self.step.id);
            LegacyMessage {
                id: delivery_id(&name),
                sequence: self.world.actors().tickets.next().into(),
                principal: setup::principal(None),
                text: name,
                claimed: index < import.claimed,
            }
        };
        let tickets = (0..import.count).map(ticket).collect();
        let command = self.tell_mailbox(&import.session, MailboxCommand::Import { tickets });
        self.world.spawn(command);
    }

    pub(super) fn legacy_consumer(&self, consumer: &LegacyConsumer) {
        let started = self.tell_mailbox(
            &consumer.session,
            MailboxCommand::LegacyConsumer { running: true },
        );
        let end = self.world.now() + consumer.lasts;
        self.spawn(&consumer.session, async move |doing, session| {
            started.await;
            let left = end.saturating_sub(doing.world.now());
            doing.world.timeout(left, doing.world.until_healed()).await;
            doing
                .tell_mailbox(&session, MailboxCommand::LegacyConsumer { running: false })
                .await;
        });
    }

    /// Takes its turn behind the session's client, so that tickets arrive in sequence.
    fn tell_mailbox(
        &self,
        name: &SessionName,
        command: MailboxCommand,
    ) -> impl Future<Output = ()> + use<> {
        let (doing, name) = (self.clone(), name.clone());
        let turn = self.world.actors().clients.join(&name);
        async move {
            let _turn = turn.await;
            if let Some(session) = records::session(&doing.world, &name) {
                let request = Request::Operator(Command::Mailbox {
                    session: session.clone(),
                    command,
                });
                doing
                    .client(Caller::Operator)
                    .insist(Target::OwnerOf(&session), request)
                    .await;
            }
        }
    }
}
