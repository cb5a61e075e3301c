//! What a move's source sends its target: each part as a manifest, chunks, and a check.

use serde::{Deserialize, Serialize};

use super::moves::Phase;
use crate::env::Op;
use crate::ids::{Address, MoveId, json};
use crate::node::Node;
use crate::node::peers::PeerRequest;
use crate::runtime::Result;
use crate::sql::{row, words};

words! {
    pub(crate) enum Part { Snapshot, Hold }
}

row! {
    #[derive(Serialize, Deserialize)]
    pub(crate) struct Manifest {
        length: i64,
        chunks: u32,
        /// CRC-32C.
        checksum: u32,
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Transfer {
    pub(super) id: MoveId,
    pub(super) step: Step,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Step {
    Manifest(Part, Manifest),
    Chunk(Part, u32, #[serde(with = "hex")] Vec<u8>),
    /// Answered once the part is whole, checked and synced.
    Verify(Part),
    Commit,
}

impl Manifest {
    pub(super) fn of(bytes: &[u8], chunks: usize) -> Self {
        Self {
            length: bytes.len().try_into().unwrap_or(i64::MAX),
            chunks: chunks.try_into().unwrap_or(u32::MAX),
            checksum: crc32c::crc32c(bytes),
        }
    }
}

/// The source's end of a transfer. One chunk is in flight at a time, which bounds a peer's load.
pub(super) struct Sender<'a> {
    pub node: &'a Node,
    pub id: &'a MoveId,
    pub to: &'a Address,
}

impl Sender<'_> {
    pub async fn step(&self, step: Step) -> Result<Phase> {
        let request = PeerRequest::Transfer(Transfer {
            id: self.id.clone(),
            step,
        });
        self.node
            .call_peer(
                Op::Transfer,
                self.to,
                &request,
                self.node.tuning().offer_timeout,
            )
            .await
    }

    pub async fn part(&self, part: Part, content: &impl Serialize) -> Result<Phase> {
        let bytes = json(content).into_bytes();
        let chunks = bytes.chunks(self.node.tuning().chunk_bytes);
        let phase = self
            .step(Step::Manifest(part, Manifest::of(&bytes, chunks.len())))
            .await?;
        if phase != Phase::Open {
            return Ok(phase);
        }
        for (position, chunk) in (0..).zip(chunks) {
            self.step(Step::Chunk(part, position, chunk.to_vec()))
                .await?;
        }
        self.step(Step::Verify(part)).await
    }
}
