//! A follower's side of the bus: registering, heartbeats, and asking the leader.

use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::lease::{LeaderSecret, Lease};
use super::membership::{self, check_current};
use super::recovery::Counter;
use super::roster::{LeaderReply, LeaderRequest, Registration};
use super::{Job, PROTOCOL_VERSION, Standing};
use crate::env::Op;
use crate::ids::{Address, Epoch, NodeId};
use crate::node::Node;
use crate::node::peers::PeerRequest;
use crate::protocol::Refusal;
use crate::runtime::{Result, until};

/// Accompanies every request to the leader.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Credentials {
    pub node: NodeId,
    pub secret: LeaderSecret,
    pub epoch: Epoch,
    pub registration: i64,
}

/// One registration with one leader.
pub(super) struct Link {
    address: Address,
    credentials: Credentials,
    pub ended: CancellationToken,
}

impl Link {
    pub fn epoch(&self) -> Epoch {
        self.credentials.epoch
    }

    async fn ask(
        &self,
        node: &Node,
        request: LeaderRequest,
        limit: Duration,
    ) -> Result<LeaderReply> {
        let op = request.op();
        let request = PeerRequest::Leader(self.credentials.clone(), request);
        until(
            self.ended.cancelled(),
            node.call_peer(op, &self.address, &request, limit),
        )
        .await
        .unwrap_or_else(|| Refusal::OutcomeUnknown.err("the leader was lost"))
    }
}

pub(super) async fn register(node: &Node, counter: Counter, lease: &Lease) -> Result<Rc<Link>> {
    let tuning = node.tuning();
    let mut attempts_left = tuning.registration_attempts;
    loop {
        check_current(node, counter)?;
        let credentials = Credentials {
            node: node.id().clone(),
            secret: lease.secret.clone(),
            epoch: lease.epoch,
            registration: node.env.random_number(),
        };
        let request = PeerRequest::Register(Registration {
            credentials: credentials.clone(),
            protocol: PROTOCOL_VERSION,
            run: node.record.run.clone(),
            address: node.record.address.clone(),
        });
        let address = lease.address.clone();
        attempts_left -= 1;
        match node
            .call_peer(
                Op::Register,
                &address,
                &request,
                tuning.registration_timeout,
            )
            .await
        {
            Ok(()) => {
                return Ok(Rc::new(Link {
                    address,
                    credentials,
                    ended: CancellationToken::new(),
                }));
            }
            Err(refused) if attempts_left == 0 || refused.refusal.is_final() => {
                return Err(refused);
            }
            Err(_) => node.env.sleep(tuning.registration_gap).await,
        }
    }
}

pub(super) async fn keep_following(node: Rc<Node>, link: Rc<Link>) {
    let tuning = node.tuning();
    let beat = async {
        loop {
            match link
                .ask(&node, LeaderRequest::Heartbeat, tuning.heartbeat_timeout)
                .await
            {
                Ok(LeaderReply::Eligible(slots)) => drop(node.bus.eligible.replace(slots)),
                Ok(_) => break tracing::warn!("a heartbeat got an answer of another kind"),
                Err(refused) => break tracing::info!(%refused, "a heartbeat failed"),
            }
            node.env.sleep(tuning.heartbeat_interval).await;
        }
    };
    until(link.ended.cancelled(), beat).await;
    link.ended.cancel();
    membership::set_adrift(&node, link.epoch());
}

impl Node {
    /// Asks whoever leads, which may be this node.
    pub(super) async fn ask_leader(self: &Rc<Self>, request: LeaderRequest) -> Result<LeaderReply> {
        match self.bus.standing() {
            Standing::Following(link) => {
                link.ask(self, request, self.tuning().proxied_call_timeout)
                    .await
            }
            _ => self.leader()?.serve(self.id(), request).await,
        }
    }

    /// Tells the leader of new work. If this is lost, its next sweep finds the work.
    pub fn nudge(self: &Rc<Self>, job: Job) {
        let node = self.clone();
        self.env
            .spawn(async move { drop(node.ask_leader(LeaderRequest::Nudge(job)).await) });
    }
}
