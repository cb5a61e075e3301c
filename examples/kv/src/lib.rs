//! A replicated key-value store: openraft decides, redb keeps the log, and hyper carries the calls.

mod http;
mod log;
mod machine;
mod peers;

use std::{collections::BTreeMap, error::Error, io::Cursor, sync::Arc};

use openraft::{
    BasicNode, Config, SnapshotPolicy,
    error::{ClientWriteError, RaftError},
    raft,
};
use pinfall_seam::net::TcpListener;
use serde::{Deserialize, Serialize};

pub use self::http::Connection;

openraft::declare_raft_types!(pub Types: D = Command, R = Option<u64>);

type Raft = openraft::Raft<Types>;

/// Reads go through the log too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    Put { key: String, value: u64 },
    Get { key: String },
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    Command(Command),
    Append(raft::AppendEntriesRequest<Types>),
    Vote(raft::VoteRequest<u64>),
}

/// What a [`Request::Command`] gets.
#[derive(Debug, Serialize, Deserialize)]
pub enum Answer {
    /// What the key holds now.
    Done(Option<u64>),
    /// The node to ask instead, if one is known. The command may still take effect.
    NotLeader(Option<String>),
}

/// Runs the node `name` of a cluster, until its storage fails.
pub async fn serve(name: &str, nodes: &[String]) -> Result<(), Box<dyn Error>> {
    let id = nodes
        .iter()
        .position(|node| node == name)
        .ok_or("no such node")?;
    // openraft would draw this from a source that no seed reaches.
    let election_timeout_min = 1000 + pinfall_seam::random() % 1000;
    let config = Config {
        heartbeat_interval: 200,
        election_timeout_min,
        election_timeout_max: election_timeout_min + 1,
        snapshot_policy: SnapshotPolicy::Never,
        ..Config::default()
    };
    let (log, machine) = (log::Log::open()?, machine::Machine::default());
    let raft = Raft::new(
        id as u64,
        Arc::new(config.validate()?),
        peers::Peers,
        log,
        machine,
    )
    .await?;
    if !raft.is_initialized().await? {
        let members = (0..).zip(nodes.iter().map(BasicNode::new));
        raft.initialize(BTreeMap::from_iter(members)).await?;
    }
    let (listener, handler) = (
        TcpListener::bind(&http::address("0.0.0.0")).await?,
        raft.clone(),
    );
    tokio::spawn(http::serve(listener, move |request| {
        answer(handler.clone(), request)
    }));
    let mut metrics = raft.metrics();
    loop {
        metrics.changed().await?;
        metrics.borrow().running_state.clone()?;
    }
}

async fn answer(raft: Raft, request: Request) -> Result<Vec<u8>, http::Failure> {
    Ok(match request {
        Request::Append(entries) => serde_json::to_vec(&raft.append_entries(entries).await?)?,
        Request::Vote(vote) => serde_json::to_vec(&raft.vote(vote).await?)?,
        Request::Command(command) => serde_json::to_vec(&match raft.client_write(command).await {
            Ok(written) => Answer::Done(written.data),
            Err(RaftError::APIError(ClientWriteError::ForwardToLeader(to))) => {
                Answer::NotLeader(to.leader_node.map(|node| node.addr))
            }
            Err(error) => return Err(error.into()),
        })?,
    })
}
