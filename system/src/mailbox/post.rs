//! The one door into a session, for local and remote senders alike.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::locked::Fence;
use super::{Backlog, Mail, Owner};
use crate::agent::Outcome;
use crate::authority::nodes::NodeRecord;
use crate::bus::Unanswered;
use crate::env::{Guard, Moment, Op, Recovery};
use crate::ids::{
    BindingNumber, DecisionId, DeliveryId, Digest, Epoch, Generation, RebindId, RunId, SessionId,
};
use crate::node::Node;
use crate::node::peers::PeerRequest;
use crate::protocol::{Answer, Refusal};
use crate::runtime::Result;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Envelope {
    /// The process that it is meant for.
    pub run: RunId,
    pub session: SessionId,
    /// As the sender knows it. Producers do not.
    pub generation: Option<Generation>,
    /// Of the leader that offers it.
    pub epoch: Option<Epoch>,
    pub hops: usize,
    pub post: Post,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Post {
    Update {
        mail: Mail,
        binding: BindingNumber,
        closed: bool,
        rebind: Option<RebindId>,
    },
    Edit {
        id: DeliveryId,
        original: DeliveryId,
        text: String,
        /// Of the earlier prompts that have this edit in them too.
        readings: Vec<Digest>,
    },
    /// Asks for the session's backlog, and changes nothing.
    Inquire,
    Deliver(Mail),
    Settle(Mail),
    Continue(DeliveryId),
    Stop {
        id: DeliveryId,
        /// The one that its sender meant.
        turn: Option<DeliveryId>,
        unanswered: Unanswered,
    },
    Status(DeliveryId, Unanswered),
    Outcome(DecisionId, Outcome),
}

/// The owner's acknowledgement.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Custody {
    Receipt(Answer),
    Applied,
    Backlog(Backlog),
}

/// Where a session went, remembered for a while so that late messages can follow it.
#[derive(Clone)]
pub(crate) struct FollowRoute {
    pub to: NodeRecord,
    pub generation: Generation,
    pub until: Moment,
}

impl Node {
    pub async fn receive(self: &Rc<Self>, envelope: Envelope) -> Result<Custody> {
        if envelope.run != self.record.run {
            return Refusal::StaleRoute.err("that was meant for another process");
        }
        if let Some(epoch) = envelope.epoch {
            if epoch < self.bus.highest_epoch.get() {
                return Refusal::StaleEpoch.err(format!("epoch {epoch} is over"));
            }
            self.bus.highest_epoch.set(epoch);
        }
        if self.is_shutting_down() {
            return Refusal::Draining.err("the node is shutting down");
        }
        let owner = self.owner(&envelope.session).inspect_err(|refused| {
            if refused.refusal == Refusal::NotFound {
                self.heartbeat.hurry();
            }
        })?;
        owner.check_not_lost()?;
        match owner.follow_route() {
            Some(route) => owner.forward(route, envelope).await,
            None => owner
                .take(envelope.generation, envelope.post)
                .await
                .inspect_err(|refused| {
                    // A write that failed may have happened, and left work that nobody was woken for.
                    if matches!(
                        refused.refusal,
                        Refusal::StoreUnavailable | Refusal::OutcomeUnknown
                    ) {
                        owner.wake_all();
                    }
                }),
        }
    }
}

impl Owner {
    /// Without its receipts it would deny what has run.
    pub(super) fn check_not_lost(&self) -> Result<()> {
        if self.told.borrow().as_ref().is_some_and(|told| told.lost) {
            return Refusal::SessionClosed.err(format!(
                "{} is closed, and its answers went with a lost disk",
                self.session
            ));
        }
        Ok(())
    }

    pub fn follow_route(&self) -> Option<FollowRoute> {
        self.follow
            .borrow()
            .clone()
            .filter(|route| self.env().now() < route.until)
    }

    async fn forward(&self, route: FollowRoute, envelope: Envelope) -> Result<Custody> {
        let tuning = self.node.tuning();
        if envelope.generation >= Some(route.generation.next()) {
            return Refusal::Unavailable.err(format!("{} is on its way back", self.session));
        }
        if envelope.hops >= tuning.follow_hops {
            return Refusal::StaleRoute.err("forwarded too often");
        }
        self.env().probe.recovered(Recovery::Forwarded);
        let onward = Envelope {
            run: route.to.run,
            generation: Some(route.generation),
            hops: envelope.hops + 1,
            ..envelope
        };
        let request = PeerRequest::Post(onward);
        self.node
            .call_peer(
                Op::Forward,
                &route.to.address,
                &request,
                tuning.offer_timeout,
            )
            .await
    }

    async fn take(&self, generation: Option<Generation>, post: Post) -> Result<Custody> {
        let mut locked = self.lock().await?;
        if generation > Some(locked.row.generation) {
            return Refusal::Unavailable.err(format!("{} has not arrived yet", self.session));
        }
        let sealed = locked.row.fence == Fence::Sealed && self.env().guard(Guard::LocalFence);
        if let (Post::Deliver(mail), true) = (&post, sealed) {
            let answer = locked.hold(mail.clone()).await?;
            return self.stand_by(answer).await.map(Custody::Receipt);
        }
        locked.check_fence()?;
        if generation.is_some_and(|generation| generation < locked.row.generation) {
            return Refusal::StaleGeneration.err(format!("{} has moved since", self.session));
        }
        locked.check_serving()?;
        let answer = match post {
            Post::Update {
                mail,
                binding,
                closed,
                rebind,
            } => {
                match &rebind {
                    Some(operation) => {
                        locked.close_gate(operation).await?;
                        self.node.heartbeat.hurry();
                    }
                    None => locked.learn(closed, Some(binding)).await?,
                }
                Some(locked.deliver(mail, rebind).await?)
            }
            Post::Edit {
                id,
                original,
                text,
                readings,
            } => locked
                .edit(id, original, text, readings)
                .await
                .map(|()| None)?,
            Post::Inquire => return locked.backlog().await.map(Custody::Backlog),
            Post::Deliver(mail) => Some(self.stand_by(locked.deliver(mail, None).await?).await?),
            Post::Settle(mail) => Some(self.stand_by(locked.settle(mail).await?).await?),
            Post::Continue(id) => locked.continue_queue(id).await.map(|()| None)?,
            Post::Stop {
                id,
                turn,
                unanswered,
            } => locked.stop(id, turn, unanswered).await.map(|()| None)?,
            Post::Status(id, unanswered) => {
                locked.tell_status(id, unanswered).await.map(|()| None)?
            }
            Post::Outcome(id, outcome) => locked.take_outcome(id, outcome).await.map(|()| None)?,
        };
        Ok(answer.map(Custody::Receipt).unwrap_or_else(|| {
            self.wake_runner.notify_one();
            Custody::Applied
        }))
    }
}
