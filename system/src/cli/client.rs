//! Carries an operator's request to the node that can answer it.

use std::time::{Duration, Instant};

use pinfall_gateway::config::Config;
use pinfall_gateway::env::real::{connect, running_node};
use pinfall_gateway::ids::{Address, DeliveryId, Principal, SessionId, SessionName};
use pinfall_gateway::protocol::{self, Caller, Command, Location, Refusal, Request, Response};
use pinfall_gateway::settings::Settings;
use secrecy::SecretString;

use super::Error;

/// How long a node may take, beyond the time that the request itself is meant to.
const PATIENCE: Duration = Duration::from_secs(60);
/// A session that is new, recovering or changing nodes refuses mail for a moment.
const ARRIVAL_PATIENCE: Duration = Duration::from_secs(10);
const ARRIVAL_GAP: Duration = Duration::from_millis(100);

pub struct Client {
    pub config: Config,
    /// The node that is asked first.
    node: Address,
}

impl Client {
    pub fn new(Settings { config, host }: Settings, node: Option<Address>) -> Result<Self, Error> {
        let node = match node {
            Some(address) => address,
            None => running_node(&host.data_dir)
                .map_err(|error| Error::Failed(format!("{}: {error}", host.data_dir.display())))?
                .ok_or_else(|| Error::Failed(format!("node {} is not running", config.node)))?,
        };
        Ok(Self { config, node })
    }

    pub async fn ask(&self, request: Request) -> Result<Response, Error> {
        self.ask_at(&self.node, request).await
    }

    pub async fn command(&self, command: Command) -> Result<Response, Error> {
        self.ask(Request::Operator(command)).await
    }

    pub async fn ask_at(&self, node: &Address, request: Request) -> Result<Response, Error> {
        let key = &self.config.cluster_key;
        let answer = self.call(node, Caller::Operator, key, &request).await?;
        answer.map_err(Error::failed)
    }

    pub async fn ask_owner(&self, name: &SessionName, request: Request) -> Result<Response, Error> {
        let owner = self.locate(name).await?.map_err(Error::failed)?.address;
        self.ask_at(&owner, request).await
    }

    /// Finds a session given as `alpha` or `alpha.2`. Only a name's newest incarnation can be
    /// located, so an older one is looked for on the first node.
    pub async fn resolve(&self, session: &SessionId) -> Result<(SessionId, Address), Error> {
        let name = session.name();
        let newest = self.locate(&name.into()).await?.map_err(Error::failed)?;
        Ok(
            match name == session.as_str() || newest.session == *session {
                true => (newest.session, newest.address),
                false => (session.clone(), self.node.clone()),
            },
        )
    }

    /// Sends a producer's request to the session's owner, or to the first node if it has none.
    pub async fn produce(
        &self,
        producer: Option<Principal>,
        name: &SessionName,
        request: Request,
    ) -> Result<Response, Error> {
        let (principal, key) = self.producer(producer)?;
        let creates = matches!(&request, Request::Deliver(delivery) if delivery.create);
        let may_pass = |no| is_on_its_way(no) || creates && no == Refusal::NotFound;
        let started = Instant::now();
        loop {
            let node = match self.locate(name).await? {
                Err(no) if no.refusal == Refusal::NotFound => self.node.clone(),
                located => located.map_err(Error::failed)?.address,
            };
            let caller = Caller::Producer(principal.clone());
            match self.call(&node, caller, key, &request).await? {
                Err(no) if may_pass(no.refusal) && started.elapsed() < ARRIVAL_PATIENCE => {
                    tokio::time::sleep(ARRIVAL_GAP).await;
                }
                answer => return answer.map_err(Error::failed),
            }
        }
    }

    /// A node waits one window at most, and only while it has the session. So this asks again, of
    /// whichever node is the owner.
    pub async fn wait(
        &self,
        session: &SessionId,
        id: DeliveryId,
        patience: Duration,
    ) -> Result<Response, Error> {
        let (started, key) = (Instant::now(), &self.config.cluster_key);
        let mut refused_since = None;
        loop {
            let (session, owner) = self.resolve(session).await?;
            let request = Request::Wait {
                session,
                id: id.clone(),
                timeout: patience.saturating_sub(started.elapsed()),
            };
            let answer = self.call(&owner, Caller::Operator, key, &request).await?;
            let asks_again = match &answer {
                Ok(Response::Answer(it)) => {
                    refused_since = None;
                    !it.state.is_final() && started.elapsed() < patience
                }
                Ok(_) => false,
                Err(no) => {
                    let since = refused_since.get_or_insert_with(Instant::now);
                    is_on_its_way(no.refusal) && since.elapsed() < ARRIVAL_PATIENCE
                }
            };
            if !asks_again {
                return answer.map_err(Error::failed);
            }
            tokio::time::sleep(ARRIVAL_GAP).await;
        }
    }

    fn producer(&self, name: Option<Principal>) -> Result<(&Principal, &SecretString), Error> {
        let all = &self.config.producers;
        let found = match name {
            Some(name) => all.get_key_value(&name),
            None => all.first_key_value().filter(|_| all.len() == 1),
        };
        let (principal, producer) = found.ok_or_else(|| {
            let names: Vec<_> = all.keys().map(Principal::as_str).collect();
            Error::Input(format!(
                "--as must name one of the `[producers]`: {names:?}"
            ))
        })?;
        Ok((principal, &producer.key))
    }

    async fn locate(&self, name: &SessionName) -> Answered<Location> {
        let session = name.clone();
        let (key, request) = (&self.config.cluster_key, Request::Locate { session });
        match self
            .call(&self.node, Caller::Operator, key, &request)
            .await?
        {
            Ok(Response::Located(location)) => Ok(Ok(location)),
            Ok(other) => Err(Error::Failed(format!("unexpected answer: {other:?}"))),
            Err(no) => Ok(Err(no)),
        }
    }

    async fn call(
        &self,
        node: &Address,
        caller: Caller,
        key: &SecretString,
        request: &Request,
    ) -> Answered<Response> {
        let tuning = &self.config.tuning;
        let expected = match request {
            Request::Wait { timeout, .. } => *timeout,
            Request::Close { .. } => tuning.turn_wait_bound,
            Request::Operator(Command::Relocate { .. } | Command::Drain(_)) => {
                tuning.drain_deadline.saturating_add(tuning.turn_wait_bound)
            }
            _ => Duration::ZERO,
        };
        let stream = connect(node)
            .await
            .map_err(|error| Error::Failed(format!("cannot reach the node at {node}: {error}")))?;
        let exchange = protocol::call(stream, caller, key, request);
        tokio::time::timeout(expected.saturating_add(PATIENCE), exchange)
            .await
            .unwrap_or_else(|late| Err(late.into()))
            .map_err(|error| {
                Error::Failed(format!(
                    "no answer from {node}, which may or may not have acted: {error}"
                ))
            })
    }
}

fn is_on_its_way(refusal: Refusal) -> bool {
    matches!(
        refusal,
        Refusal::Unavailable | Refusal::StaleRoute | Refusal::Moving
    )
}

type Answered<T> = Result<Result<T, protocol::Refused>, Error>;
