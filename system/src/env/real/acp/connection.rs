//! An agent's process, and what it sends, as one ordered stream.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use agent_client_protocol::v1::schema::{
    RequestPermissionRequest, RequestPermissionResponse, SessionNotification,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Agent, Client, Lines, on_receive_notification, on_receive_request};
use futures_util::future::select;
use futures_util::{SinkExt, StreamExt, TryStreamExt};
use tokio::sync::{mpsc, oneshot};
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec};

use crate::env::real::processes::{Group, Program};

/// A conversation that is loaded is played back with its pictures.
const LINE_LIMIT_BYTES: usize = 64 << 20;

/// How long the output of a process that has ended is still read.
const LAST_WORDS: Duration = Duration::from_secs(1);

pub(super) enum Event {
    Update(SessionNotification),
    Permission(
        RequestPermissionRequest,
        Responder<RequestPermissionResponse>,
    ),
}

/// Dropping it kills the process and its group.
pub(super) struct Connection {
    pub agent: ConnectionTo<Agent>,
    /// It closes when the process ends.
    pub events: mpsc::UnboundedReceiver<Event>,
    _group: Group,
}

impl Connection {
    pub async fn start(program: &Program, mark: &str, dir: &PathBuf) -> io::Result<Self> {
        let (group, mut child) = Group::start(&mut program.command(Some(dir))?, mark)?;
        let input = FramedWrite::new(child.stdin.take().expect("it was piped"), LinesCodec::new());
        let codec = LinesCodec::new_with_max_length(LINE_LIMIT_BYTES);
        let output = FramedRead::new(child.stdout.take().expect("it was piped"), codec);
        let lines = Lines::new(
            SinkExt::<String>::sink_map_err(input, io::Error::other),
            output.map_err(io::Error::other).fuse(),
        );
        let ((updates, events), (connected, agent)) =
            (mpsc::unbounded_channel(), oneshot::channel());
        let requests = updates.clone();
        let client = Client
            .v1()
            .on_receive_notification(
                async move |update: SessionNotification, _| {
                    drop(updates.send(Event::Update(update)));
                    Ok(())
                },
                on_receive_notification!(),
            )
            .on_receive_request(
                async move |request: RequestPermissionRequest, responder, _| {
                    drop(requests.send(Event::Permission(request, responder)));
                    Ok(())
                },
                on_receive_request!(),
            );
        let serve = client.connect_with(lines, async move |agent: ConnectionTo<Agent>| {
            drop(connected.send(agent.clone()));
            agent.incoming_closed().await;
            Ok(())
        });
        // Its children may hold its output open after it has ended.
        tokio::task::spawn_local(async move {
            let ended = async {
                drop(child.wait().await);
                tokio::time::sleep(LAST_WORDS).await;
            };
            select(Box::pin(serve), Box::pin(ended)).await;
        });
        let agent = agent.await.or(Err(io::Error::other("it ended at once")))?;
        Ok(Self {
            agent,
            events,
            _group: group,
        })
    }
}
