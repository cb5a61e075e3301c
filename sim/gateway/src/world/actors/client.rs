//! How producers, session clients and the operator talk to nodes: finding the right one, and
//! asking again until the answer is definite.

use std::sync::Arc;
use std::time::Duration;

use pinfall_gateway::ids::{SessionId, SessionName};
use pinfall_gateway::protocol::{self, Caller, Location, Refusal, Refused, Request, Response};
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use super::{Doing, World, records, setup};
use crate::ledger::{Event, Node, RequestId};
use crate::scenario::StepId;
use crate::scenario::action::RawRequest;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the gateway's own bounds on a move or a drain.
pub(super) const MOVE_PATIENCE: Duration = Duration::from_secs(30 * 60);
const FIRST_BACKOFF: Duration = Duration::from_millis(50);
const LONGEST_BACKOFF: Duration = Duration::from_secs(4);
/// How long a client that gives up keeps trying once faults have ended.
const PERSISTENCE: Duration = Duration::from_secs(10 * 60);

pub(super) type Reply = Result<Response, Refused>;

/// Why a request got no reply.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Silence {
    NeverSent,
    Lost,
}

/// Which node a request is for.
#[derive(Clone, Copy)]
pub(super) enum Target<'a> {
    Any,
    Node(Node),
    /// Whoever a node says owns the session; if there is no such session, that node.
    Located(&'a str),
    /// The owner of one incarnation, which need not be the newest.
    OwnerOf(&'a SessionId),
}

pub(super) struct Client {
    world: World,
    step: Option<StepId>,
    rng: ChaCha8Rng,
    pub caller: Caller,
    pub timeout: Duration,
    /// Whether a request whose answer was lost may be made again.
    pub repeats: bool,
    /// Whether the judge waits for its answer, so that it must never give up.
    pub is_owed: bool,
    /// Where the next attempt goes, whatever its target.
    pub first: Option<Node>,
    /// What the latest look-up found.
    pub located: Option<Location>,
}

impl Doing {
    pub(super) fn client(&self, caller: Caller) -> Client {
        Client::new(&self.world, Some(self.step.id), caller)
    }

    pub(super) async fn raw_request(self, RawRequest { node, from, json }: RawRequest) {
        let producer = |from| Caller::Producer(setup::principal(Some(from)));
        let mut client = self.client(from.as_ref().map_or(Caller::Operator, producer));
        client.timeout = MOVE_PATIENCE;
        let request: Request =
            serde_json::from_str(&json).expect("it was checked when the scenario was read");
        for node in self.nodes(&node) {
            let _ = client.ask(node, request.clone()).await;
        }
    }
}

impl Client {
    pub fn new(world: &World, step: Option<StepId>, caller: Caller) -> Self {
        Self {
            world: world.clone(),
            step,
            rng: world.rng("client", step.map_or(u64::MAX, |step| step.0)),
            caller,
            timeout: ANSWER_TIMEOUT,
            repeats: true,
            is_owed: false,
            first: None,
            located: None,
        }
    }

    /// Asks until the answer is a result or a final refusal. `None` if it gave up.
    pub async fn insist(&mut self, target: Target<'_>, request: Request) -> Option<Reply> {
        self.insist_with(target, |_| request.clone()).await
    }

    /// As [`Self::insist`], for a request that depends on what the client has learnt.
    pub async fn insist_with(
        &mut self,
        target: Target<'_>,
        mut request: impl FnMut(&Self) -> Request,
    ) -> Option<Reply> {
        let (began, mut backoff) = (self.world.now(), FIRST_BACKOFF);
        let gives_up = |world: &World| {
            (world.healed_at()).is_some_and(|it| world.now() >= it.max(began) + PERSISTENCE)
        };
        while self.is_owed || !gives_up(&self.world) {
            if let Some(node) = self.find(target).await {
                match self.ask(node, request(self)).await {
                    Err(Silence::Lost) if !self.repeats => return None,
                    Ok(Err(refused)) if !refused.refusal.is_final() => {}
                    Ok(reply) => return Some(reply),
                    Err(_) => {}
                }
            }
            self.world.sleep(backoff).await;
            backoff = LONGEST_BACKOFF.min(backoff * 2);
        }
        None
    }

    async fn find(&mut self, target: Target<'_>) -> Option<Node> {
        if let Some(node) = self.first.take() {
            return Some(node);
        }
        match target {
            Target::Node(node) => Some(node),
            Target::OwnerOf(session) => records::owner(&self.world, session),
            Target::Any => self.any_node(),
            Target::Located(session) => {
                let node = self.any_node()?;
                let request = Request::Locate {
                    session: SessionName::from(session),
                };
                match self
                    .exchange(None, node, request, ANSWER_TIMEOUT)
                    .await
                    .ok()?
                {
                    Ok(Response::Located(location)) => self
                        .world
                        .node_named(self.located.insert(location).owner.as_str()),
                    Err(Refused { refusal, .. })
                        if refusal == Refusal::NotFound || refusal.is_final() =>
                    {
                        Some(node)
                    }
                    _ => None,
                }
            }
        }
    }

    /// Clients cannot tell which nodes are paused or cut off, only which refuse connections.
    fn any_node(&mut self) -> Option<Node> {
        self.world.up().choose(&mut self.rng).copied()
    }

    /// Asks once.
    pub async fn ask(&self, node: Node, request: Request) -> Result<Reply, Silence> {
        self.exchange(self.step, node, request, self.timeout).await
    }

    async fn exchange(
        &self,
        step: Option<StepId>,
        node: Node,
        request: Request,
        timeout: Duration,
    ) -> Result<Reply, Silence> {
        let world = &self.world;
        let connected = world.timeout(CONNECT_TIMEOUT, world.connect(node)).await;
        let stream = connected.and_then(Result::ok).ok_or(Silence::NeverSent)?;
        let (id, request) = (RequestId(world.actors().requests.next()), Arc::new(request));
        let (caller, key) = (self.caller.clone(), setup::key(&self.caller));
        world.record(Event::Requested {
            id,
            step,
            node,
            caller: caller.clone(),
            request: request.clone(),
        });
        let call = protocol::call(Box::new(stream), caller, &key, &request);
        let reply = world.timeout(timeout, call).await.and_then(Result::ok);
        world.record(Event::Answered {
            id,
            answer: reply.clone().map(Arc::new),
        });
        reply.ok_or(Silence::Lost)
    }
}
