//! openraft's calls to other nodes.

use std::io;

use openraft::error::{InstallSnapshotError, RPCError, RaftError, Unreachable};
use openraft::{BasicNode, RaftNetwork, RaftNetworkFactory, network::RPCOption, raft::*};

use crate::{Connection, Request, Types, http::Failure};

type Reply<T, E = RaftError<u64>> = Result<T, RPCError<u64, BasicNode, E>>;

pub struct Peers;

impl RaftNetworkFactory<Types> for Peers {
    type Network = Connection;

    async fn new_client(&mut self, _: u64, node: &BasicNode) -> Connection {
        Connection::to(&node.addr)
    }
}

fn unreachable(cause: Failure) -> Unreachable {
    Unreachable::new(&io::Error::other(cause))
}

impl RaftNetwork<Types> for Connection {
    async fn append_entries(
        &mut self,
        entries: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Reply<AppendEntriesResponse<u64>> {
        Ok(self
            .call(&Request::Append(entries))
            .await
            .map_err(unreachable)?)
    }

    async fn vote(&mut self, vote: VoteRequest<u64>, _: RPCOption) -> Reply<VoteResponse<u64>> {
        Ok(self.call(&Request::Vote(vote)).await.map_err(unreachable)?)
    }

    async fn install_snapshot(
        &mut self,
        _: InstallSnapshotRequest<Types>,
        _: RPCOption,
    ) -> Reply<InstallSnapshotResponse<u64>, RaftError<u64, InstallSnapshotError>> {
        unreachable!("the log is never compacted")
    }
}
