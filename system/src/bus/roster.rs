//! The leader's side of membership: who has registered, and what they may ask.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::call_log::{CallOutcome, Evidence, Output};
use super::{Credentials, Job, Leader, PROTOCOL_VERSION, pruning};
use crate::env::{Moment, Op, Window};
use crate::ids::{Address, Digest, NodeId, RunId, SessionId};
use crate::node::Node;
use crate::protocol::Refusal;
use crate::runtime::Result;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Registration {
    pub credentials: Credentials,
    pub protocol: u32,
    pub run: RunId,
    pub address: Address,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum LeaderRequest {
    Heartbeat,
    Nudge(Job),
    Send(Output),
    /// A result that a deposed leader could not record.
    Evidence(Evidence),
    /// A deleted session's text is to leave the authority.
    Erase(SessionId),
}

impl LeaderRequest {
    pub(super) fn op(&self) -> Op {
        match self {
            Self::Heartbeat => Op::Heartbeat,
            Self::Nudge(_) => Op::Nudge,
            Self::Send(_) => Op::AskLedger,
            Self::Evidence(_) => Op::ForwardEvidence,
            Self::Erase(_) => Op::AskErasure,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum LeaderReply {
    Done,
    /// The live followers' slots.
    Eligible(Vec<u8>),

    Call(CallOutcome),
    /// With the cluster's count of deletions.
    Erased(i64),
}

pub(super) type Roster = BTreeMap<NodeId, Member>;

#[derive(Clone)]
pub(super) struct Member {
    pub run: RunId,
    pub address: Address,
    pub heard: Moment,

    slot: u8,
    registration: i64,
}

impl Leader {
    fn knows_secret(&self, credentials: &Credentials) -> bool {
        Digest::same_secret(&credentials.secret.0, &self.secret.0)
    }

    pub async fn register(&self, request: Registration) -> Result<()> {
        let Registration {
            credentials,
            protocol,
            run,
            address,
        } = request;
        if !self.knows_secret(&credentials) {
            return Refusal::PermissionDenied.err("that is not the leader's secret");
        }
        if protocol != PROTOCOL_VERSION {
            let needs = format!("the leader needs protocol {PROTOCOL_VERSION}");
            return Refusal::Incompatible.err(needs);
        }
        let Credentials {
            node, registration, ..
        } = credentials;
        let keys = (registration, node.clone(), run.clone());
        let slot = self.write(Op::RecordRegistration, move |tx| {
            let sql = "UPDATE nodes SET registration = ? WHERE node = ? AND run = ? RETURNING slot";
            let slot = tx.value(sql, keys)?;
            Ok(slot.ok_or_else(|| Refusal::StaleRoute.because("that run is not enrolled"))?)
        });
        let slot = slot.await?;
        self.env().window(Window::BusRegisteredNotAcked).await;
        let member = Member {
            run,
            address,
            heard: self.env().now(),

            slot,
            registration,
        };
        self.roster.borrow_mut().insert(node, member);
        self.wake_offers();
        Ok(())
    }

    pub(super) async fn serve(&self, from: &NodeId, request: LeaderRequest) -> Result<LeaderReply> {
        match request {
            LeaderRequest::Heartbeat => {
                let roster = self.roster.borrow();
                Ok(LeaderReply::Eligible(
                    roster.values().map(|member| member.slot).collect(),
                ))
            }
            LeaderRequest::Nudge(job) => {
                self.wake(job);
                Ok(LeaderReply::Done)
            }
            LeaderRequest::Send(output) => Box::pin(self.ask_call_log(output.into_call(from)))
                .await
                .map(LeaderReply::Call),
            LeaderRequest::Erase(session) => {
                let erase = self.write(Op::EraseSession, move |tx| {
                    pruning::erase_session(tx, &session)
                });
                let erased = Box::pin(erase).await;
                self.wake(Job::Notify(self.node.config.chat));
                erased.map(LeaderReply::Erased)
            }
            LeaderRequest::Evidence(evidence) => Box::pin(self.record(evidence))
                .await
                .map(|()| LeaderReply::Done),
        }
    }

    /// Silence removes the roster entry, and nothing else.
    pub(super) fn forget_the_silent(&self) {
        let (now, limit) = (self.env().now(), self.node.tuning().roster_silence);
        self.roster
            .borrow_mut()
            .retain(|_, member| now.since(member.heard) < limit);
    }
}

pub(crate) async fn answer_follower(
    node: &Rc<Node>,
    credentials: &Credentials,
    request: LeaderRequest,
) -> Result<LeaderReply> {
    let leader = node.leader()?;
    let current = credentials.epoch == leader.epoch && leader.knows_secret(credentials);
    match leader.roster.borrow_mut().get_mut(&credentials.node) {
        Some(member) if current && member.registration == credentials.registration => {
            member.heard = node.env.now();
        }
        _ => return Refusal::StaleEpoch.err("register again"),
    }
    leader.serve(&credentials.node, request).await
}
