//! Requests between nodes, and the connections that carry them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Node;
use crate::bus::{Credentials, LeaderRequest, Registration};
use crate::env::{Moment, Op};
use crate::ids::Address;
use crate::mailbox::Envelope;
use crate::protocol::frame::Wire;
use crate::protocol::{Caller, Refusal};
use crate::relocation::Transfer;
use crate::runtime::Result;

const IDLE_CONNECTIONS_PER_PEER: usize = 8;
/// Well under the time after which a server closes an idle connection.
const IDLE_LIMIT: Duration = Duration::from_secs(30);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum PeerRequest {
    Register(Registration),
    Leader(Credentials, LeaderRequest),
    Post(Envelope),
    Transfer(Transfer),
    Report,
}

/// A connection carries one request at a time, so giving up on one is just dropping it.
#[derive(Default)]
pub(crate) struct Peers {
    idle: RefCell<BTreeMap<Address, Vec<(Wire, Moment)>>>,
}

impl Peers {
    fn take(&self, address: &Address, now: Moment) -> Option<Wire> {
        let mut idle = self.idle.borrow_mut();
        idle.retain(|_, wires| {
            wires.retain(|(_, used)| now.since(*used) < IDLE_LIMIT);
            !wires.is_empty()
        });
        idle.get_mut(address)?.pop().map(|(wire, _)| wire)
    }

    fn keep(&self, address: &Address, wire: Wire, now: Moment) {
        let mut idle = self.idle.borrow_mut();
        let wires = idle.entry(address.clone()).or_default();
        if wires.len() < IDLE_CONNECTIONS_PER_PEER {
            wires.push((wire, now));
        }
    }
}

impl Node {
    /// Without an answer, the refusal is `unavailable` if the request never left, and otherwise
    /// `outcome-unknown`.
    pub async fn call_peer<T: DeserializeOwned>(
        &self,
        op: Op,
        address: &Address,
        request: &PeerRequest,
        limit: Duration,
    ) -> Result<T> {
        if matches!(request, PeerRequest::Leader(..) | PeerRequest::Transfer(_)) && !op.is_routine()
        {
            (self.note_writes().await)
                .map_err(|failed| Refusal::Unavailable.because(failed.to_string()))?;
        }
        let mut refusal = Refusal::Unavailable;
        let exchange = async {
            let mut wire = match self.peers.take(address, self.env.now()) {
                Some(wire) => wire,
                None => Wire::new(self.env.network.connect(address).await.ok()?),
            };
            refusal = Refusal::OutcomeUnknown;
            let answer = wire
                .exchange(Caller::Node, &self.config.cluster_key, request)
                .await
                .ok()?;
            self.peers.keep(address, wire, self.env.now());
            Some(answer)
        };
        let answer = self
            .env
            .outward(op, self.env.clock.timeout(limit, exchange))
            .await;
        answer.flatten().unwrap_or_else(|| {
            // Whatever broke this connection has most likely broken the others.
            self.peers.idle.borrow_mut().remove(address);
            refusal.err(format!("no answer from {address}"))
        })
    }
}
