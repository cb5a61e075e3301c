//! One conversation with a running agent: beginning or loading it, and following a prompt to its end.

use std::path::PathBuf;
use std::pin::pin;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    CancelNotification, ContentBlock, InitializeRequest, LoadSessionRequest, NewSessionRequest,
    PermissionOption, PromptRequest, PromptResponse, RequestPermissionOutcome,
    RequestPermissionResponse, SessionId, SessionUpdate, StopReason,
};
use agent_client_protocol::{
    Error, ErrorCode, is_connection_terminated, is_incoming_transport_closed,
};
use futures_util::future::{Either, select};

use super::connection::{Connection, Event};
use super::{permission, prompt};
use crate::agent::{Failure, Invocation, Outcome, TurnEnd};
use crate::env::real::processes::Program;
use crate::env::{LocalBoxFuture, Reports, Unheard};
use crate::ids::ConversationId;
use crate::text::is_blank;

const REPLY_LIMIT_BYTES: usize = 1 << 20;

/// Why a turn failed. None earns a retry: the agent has the prompt in its history.
pub(super) struct Fault {
    pub kind: Failure,
    /// It follows the words "the agent".
    pub cause: String,
}

impl Fault {
    pub fn new(cause: impl Into<String>) -> Self {
        Self {
            kind: Failure::Unclassified,
            cause: cause.into(),
        }
    }

    pub fn cannot_start(error: std::io::Error) -> Self {
        Self {
            kind: Failure::Configuration,
            cause: format!("cannot start: {error}"),
        }
    }
}

fn has_ended(error: &Error) -> bool {
    is_incoming_transport_closed(error) || is_connection_terminated(error)
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error.code {
            _ if has_ended(&error) => Self::new("ended without an answer"),
            ErrorCode::AUTH_REQUIRED => Self {
                kind: Failure::Authentication,
                cause: format!(
                    "must be logged in first, on its own machine: {}",
                    error.message
                ),
            },
            _ => Self::new(format!("reports an error: {error}")),
        }
    }
}

/// A prompt that has not ended.
struct Turn {
    response: LocalBoxFuture<'static, Result<PromptResponse, Error>>,
    said: String,
    /// Other work has come since the last words, so the next begin a paragraph.
    paused: bool,
    asked: Option<(Vec<PermissionOption>, Responder<RequestPermissionResponse>)>,
}

pub(super) struct Conversation {
    connection: Connection,
    id: SessionId,
    sees_images: bool,
    turn: Option<Turn>,
}

impl Conversation {
    pub async fn begin(
        program: &Program,
        mark: &str,
        dir: &PathBuf,
        earlier: Option<&ConversationId>,
        reports: &dyn Reports,
    ) -> Result<Self, Fault> {
        let connection = Connection::start(program, mark, dir)
            .await
            .map_err(Fault::cannot_start)?;
        let agent = &connection.agent;
        let hello = agent
            .send_request(InitializeRequest::new(ProtocolVersion::V1))
            .block_task()
            .await?;
        if hello.protocol_version != ProtocolVersion::V1 {
            return Err(Fault::new(format!(
                "speaks version {} of ACP, and not 1",
                hello.protocol_version
            )));
        }
        let can = hello.agent_capabilities;
        let mut loaded = earlier
            .filter(|_| can.load_session)
            .map(|it| SessionId::new(it.as_str()));
        if let Some(id) = loaded.clone() {
            match agent
                .send_request(LoadSessionRequest::new(id, dir))
                .block_task()
                .await
            {
                Ok(_) => {}
                // The conversation may be sound, and must not be given up for this.
                Err(error) if has_ended(&error) || error.code == ErrorCode::AUTH_REQUIRED => {
                    return Err(error.into());
                }
                Err(error) => {
                    let cause = program.without_secrets(&error.to_string());
                    tracing::warn!(?cause, "the agent cannot load its conversation");
                    loaded = None;
                }
            }
        }
        let id = match loaded {
            Some(id) => id,
            None => {
                let id = agent
                    .send_request(NewSessionRequest::new(dir))
                    .block_task()
                    .await?
                    .session_id;
                reports.began(id.to_string().into()).await;
                id
            }
        };
        Ok(Self {
            connection,
            id,
            sees_images: can.prompt_capabilities.image,
            turn: None,
        })
    }

    /// Whether it can take a prompt.
    pub fn is_ready(&self) -> bool {
        self.turn.is_none() && !self.connection.events.is_closed()
    }

    pub async fn prompt(
        &mut self,
        invocation: &Invocation,
        reports: &dyn Reports,
    ) -> Result<TurnEnd, Fault> {
        self.drop_events();
        let request = PromptRequest::new(
            self.id.clone(),
            prompt::blocks(invocation, self.sees_images),
        );
        let response = Box::pin(self.connection.agent.send_request(request).block_task());
        self.turn = Some(Turn {
            response,
            said: String::new(),
            paused: false,
            asked: None,
        });
        self.follow(reports).await
    }

    pub async fn answer(
        &mut self,
        outcome: &Outcome,
        reports: &dyn Reports,
    ) -> Result<TurnEnd, Fault> {
        if let Some((options, responder)) = self.turn.as_mut().and_then(|it| it.asked.take()) {
            respond(responder, permission::outcome(outcome, &options));
        }
        self.follow(reports).await
    }

    /// Returns once no prompt is running.
    pub async fn cancel(&mut self) {
        if self.turn.is_some() {
            drop(
                self.connection
                    .agent
                    .send_notification(CancelNotification::new(self.id.clone())),
            );
        }
        while self.turn.is_some() && !self.connection.events.is_closed() {
            drop(self.answer(&Outcome::Cancelled, &Unheard).await);
        }
    }

    /// What came between turns is the playback of a load, or belongs to a turn that is over.
    fn drop_events(&mut self) {
        while let Ok(event) = self.connection.events.try_recv() {
            if let Event::Permission(_, responder) = event {
                respond(responder, RequestPermissionOutcome::Cancelled);
            }
        }
    }

    /// Until the prompt ends or asks. It may be dropped, and called again.
    async fn follow(&mut self, reports: &dyn Reports) -> Result<TurnEnd, Fault> {
        let turn = self
            .turn
            .as_mut()
            .ok_or_else(|| Fault::new("has no turn to continue"))?;
        let response = loop {
            // Events first: the last words come just ahead of the response.
            match select(pin!(self.connection.events.recv()), &mut turn.response).await {
                Either::Left((Some(Event::Update(it)), _)) if it.session_id == self.id => {
                    turn.hear(it.update, reports)?
                }
                Either::Left((Some(Event::Update(_)), _)) => {}
                Either::Left((Some(Event::Permission(request, responder)), _)) => {
                    let question = permission::question(&request);
                    (turn.asked, turn.paused) = (Some((request.options, responder)), true);
                    return Ok(TurnEnd::Ask {
                        question,
                        state: String::new(),
                        live: true,
                    });
                }
                Either::Left((None, response)) => break response.await,
                Either::Right((response, _)) => break response,
            }
        };
        let mut turn = self.turn.take().expect("it has just ended");
        // The runtime may have put them off in favour of the response.
        while let Ok(event) = self.connection.events.try_recv() {
            match event {
                Event::Update(it) if it.session_id == self.id => turn.hear(it.update, reports)?,
                Event::Update(_) => {}
                Event::Permission(_, responder) => {
                    respond(responder, RequestPermissionOutcome::Cancelled)
                }
            }
        }
        let note = match response?.stop_reason {
            StopReason::EndTurn if !is_blank(&turn.said) => {
                return Ok(TurnEnd::Reply { text: turn.said });
            }
            StopReason::MaxTokens | StopReason::MaxTurnRequests => {
                "stopped at its limit for one turn"
            }
            StopReason::Refusal => "refused to go on",
            StopReason::Cancelled => "gave the turn up",
            _ => "ended its turn without a word",
        };
        let text = format!("{}\n\n(The agent {note}.)", turn.said.trim_end());
        Ok(TurnEnd::Reply {
            text: text.trim_start().into(),
        })
    }
}

/// If the agent has gone, its prompt's response says so.
fn respond(responder: Responder<RequestPermissionResponse>, outcome: RequestPermissionOutcome) {
    drop(responder.respond(RequestPermissionResponse::new(outcome)));
}

impl Turn {
    fn hear(&mut self, update: SessionUpdate, reports: &dyn Reports) -> Result<(), Fault> {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => {
                if std::mem::take(&mut self.paused) && !self.said.is_empty() {
                    self.said.truncate(self.said.trim_end().len());
                    self.said += "\n\n";
                }
                self.said += match &chunk.content {
                    ContentBlock::Text(words) => &words.text,
                    ContentBlock::ResourceLink(link) => &link.uri,
                    _ => "(The agent sent media, which cannot be shown here.)",
                };
            }
            SessionUpdate::ToolCall(call) => {
                self.paused = true;
                reports.doing(&call.title);
            }
            SessionUpdate::ToolCallUpdate(call) => {
                call.fields.title.iter().for_each(|it| reports.doing(it))
            }
            _ => {}
        }
        if self.said.len() > REPLY_LIMIT_BYTES {
            self.said.clear();
            return Err(Fault::new(format!(
                "answered with over {REPLY_LIMIT_BYTES} bytes"
            )));
        }
        Ok(())
    }
}
