//! Frames on a node's socket: a four-byte length, then JSON.

use std::io;

use futures_util::{SinkExt, StreamExt};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio_util::codec::{Framed, LengthDelimitedCodec};

use super::{Refused, Request, Response};
use crate::env::Stream;
use crate::ids::{Principal, json};

/// One MiB for control, plus the longest delivery with every character escaped.
const FRAME_LIMIT_BYTES: usize = 7 << 20;
/// What the buffers start at. Most connections carry one short exchange.
const USUAL_FRAME_BYTES: usize = 1 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Caller {
    Node,
    Operator,
    Producer(Principal),
}

/// Received with the request left raw, so that strangers are refused before it is decoded.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Envelope<R = Box<RawValue>> {
    pub caller: Caller,
    pub key: String,
    pub request: R,
}

pub(crate) struct Wire(Framed<Stream, LengthDelimitedCodec>);

impl Wire {
    pub fn new(stream: Stream) -> Self {
        let mut codec = LengthDelimitedCodec::new();
        codec.set_max_frame_length(FRAME_LIMIT_BYTES);
        Self(Framed::with_capacity(stream, codec, USUAL_FRAME_BYTES))
    }

    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.0.send(bytes::Bytes::from(json(message))).await
    }

    /// An oversized or malformed frame is [`io::ErrorKind::InvalidData`].
    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let frame = self.0.next().await.ok_or(io::ErrorKind::UnexpectedEof)??;
        serde_json::from_slice(&frame).map_err(|e| io::Error::new(io::ErrorKind::InvalidData, e))
    }

    pub async fn exchange<T: DeserializeOwned>(
        &mut self,
        caller: Caller,
        key: &SecretString,
        request: &impl Serialize,
    ) -> io::Result<Result<T, Refused>> {
        let key = key.expose_secret().to_owned();
        self.send(&Envelope {
            caller,
            key,
            request,
        })
        .await?;
        self.receive().await
    }
}

/// Makes one request on a fresh connection. After an I/O error it may or may not have happened.
pub async fn call(
    stream: Stream,
    caller: Caller,
    key: &SecretString,
    request: &Request,
) -> io::Result<Result<Response, Refused>> {
    Wire::new(stream).exchange(caller, key, request).await
}
