//! The node's socket: checks who is calling, and hands each frame to the part that it concerns.

use std::io::ErrorKind;
use std::rc::Rc;
use std::time::Duration;

use secrecy::ExposeSecret;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::peers::PeerRequest;
use super::{Node, requests, status};
use crate::env::{Listener, Stream};
use crate::ids::Digest;
use crate::protocol::frame::{Envelope, Wire};
use crate::protocol::{Caller, Command, Refusal, Request};
use crate::runtime::Result;
use crate::{bus, relocation};

/// Frees the connections of peers that lost power.
const IDLE_LIMIT: Duration = Duration::from_secs(60);
const CONNECTION_LIMIT: usize = 4096;
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// An answer of whichever type its request expects.
type Reply = Box<RawValue>;

pub(super) async fn serve(node: Rc<Node>, mut listener: Box<dyn Listener>) {
    let connections = Rc::new(());
    loop {
        match listener.accept().await {
            Ok(_) if Rc::strong_count(&connections) > CONNECTION_LIMIT => {
                tracing::warn!("refusing a connection: {CONNECTION_LIMIT} are open");
            }
            Ok(stream) => node
                .env
                .spawn(converse(node.clone(), stream, connections.clone())),
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                node.env.sleep(ACCEPT_RETRY_DELAY).await;
            }
        }
    }
}

/// Nothing is read while a request runs, so a caller that leaves never interrupts it.
async fn converse(node: Rc<Node>, stream: Stream, _counted: Rc<()>) {
    let mut wire = Wire::new(stream);
    while let Some(received) = node.env.clock.timeout(IDLE_LIMIT, wire.receive()).await {
        let (answer, trusted) = match received {
            Ok(envelope) if knows(&node, &envelope) => (dispatch(&node, envelope).await, true),
            Ok(_) => (
                Refusal::PermissionDenied.err("unknown caller or wrong key"),
                false,
            ),
            Err(error) if error.kind() == ErrorKind::InvalidData => (
                Refusal::ProtocolError.err("the frame is malformed or too long"),
                false,
            ),
            Err(_) => return,
        };
        let sent = node.env.clock.timeout(IDLE_LIMIT, wire.send(&answer)).await;
        if !trusted || !matches!(sent, Some(Ok(()))) {
            return;
        }
    }
}

fn knows(node: &Node, envelope: &Envelope) -> bool {
    let key = match &envelope.caller {
        Caller::Node | Caller::Operator => Some(&node.config.cluster_key),
        Caller::Producer(principal) => node.config.producers.get(principal).map(|known| &known.key),
    };
    key.is_some_and(|key| Digest::same_secret(key.expose_secret(), &envelope.key))
}

async fn dispatch(node: &Rc<Node>, envelope: Envelope) -> Result<Reply> {
    let request = envelope.request.get();
    if envelope.caller != Caller::Node {
        let request = serde_json::from_str(request)
            .map_err(|error| Refusal::InvalidParams.because(error.to_string()))?;
        // These report only what the authority holds, and a repeat could not report it again.
        let moves = matches!(
            request,
            Request::Operator(Command::Drain(_) | Command::Relocate { .. })
        );
        let answer = Box::pin(requests::answer(node, &envelope.caller, request));
        return match moves {
            true => answer.await.map(reply),
            false => noted(node, answer).await,
        };
    }
    // A decoding error could quote the leader's secret, so it is not passed on.
    let request = serde_json::from_str(request)
        .map_err(|_| Refusal::ProtocolError.because("not a request that nodes make"))?;
    match request {
        PeerRequest::Register(registration) => {
            node.leader()?.register(registration).await.map(reply)
        }
        PeerRequest::Leader(credentials, request) => {
            bus::answer_follower(node, &credentials, request)
                .await
                .map(reply)
        }
        PeerRequest::Report => Box::pin(status::report(node)).await.map(reply),
        PeerRequest::Post(envelope) => Box::pin(noted(node, node.receive(envelope))).await,
        PeerRequest::Transfer(transfer) => {
            Box::pin(noted(node, relocation::receive(node, transfer))).await
        }
    }
}

/// For an answer that speaks for the local stores.
async fn noted<T: Serialize>(
    node: &Node,
    answer: impl Future<Output = Result<T>>,
) -> Result<Reply> {
    let answer = answer.await;
    (node.note_writes().await)
        .map_err(|failed| Refusal::OutcomeUnknown.because(failed.to_string()))?;
    answer.map(reply)
}

fn reply(answer: impl Serialize) -> Reply {
    to_raw_value(&answer).expect("our types hold only what JSON can represent")
}
