//! An agent that speaks the Agent Client Protocol.
//!
//! Each session has one process, which lives from its first turn until the session closes or moves,
//! or the node ends. A later process loads the conversation.

mod connection;
mod conversation;
mod permission;
mod prompt;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::timeout;

use self::conversation::{Conversation, Fault};
use super::processes::{Program, end_marked};
use super::{at, create_private_dir};
use crate::agent::{Invocation, TurnEnd};
use crate::env::{Agent, LocalBoxFuture, Reports};
use crate::ids::{AdmissionKey, Digest, SessionId};

/// How long an agent has to end a turn that was cancelled, before it is killed.
const CANCEL_GRACE: Duration = Duration::from_secs(5);

type Slot = Rc<Mutex<Option<Conversation>>>;

pub(crate) struct AcpAgent {
    program: Program,
    /// Holds the folder of each session that was opened without one.
    workspace: PathBuf,
    sessions: RefCell<BTreeMap<SessionId, Slot>>,
}

impl AcpAgent {
    pub fn new(program: Program, workspace: PathBuf) -> Self {
        Self {
            program,
            workspace,
            sessions: RefCell::default(),
        }
    }

    fn slot(&self, session: &SessionId) -> Slot {
        self.sessions
            .borrow_mut()
            .entry(session.clone())
            .or_default()
            .clone()
    }

    fn mark(&self, session: &SessionId) -> Digest {
        self.program.mark(session, "acp")
    }

    async fn turn(
        &self,
        slot: &mut Option<Conversation>,
        invocation: &Invocation,
        reports: &dyn Reports,
    ) -> Result<TurnEnd, Fault> {
        let session = &invocation.session;
        if let Some(continuation) = &invocation.continuation {
            let conversation = slot
                .as_mut()
                .ok_or_else(|| Fault::new("ended while it waited for the answer"))?;
            return conversation.answer(&continuation.outcome, reports).await;
        }
        slot.take_if(|it| !it.is_ready());
        let conversation = match slot {
            Some(conversation) => conversation,
            None => {
                // What an earlier process left must not work beside this one.
                end_marked(self.mark(session).as_str()).await;
                let own = self.workspace.join(session.name());
                let dir = match &invocation.dir {
                    Some(dir) => dir,
                    None => create_private_dir(&own)
                        .map_err(at(&own))
                        .map_err(Fault::cannot_start)
                        .map(|()| &own)?,
                };
                let mark = self.mark(session);
                let earlier = invocation.conversation.as_ref();
                slot.insert(
                    Conversation::begin(&self.program, mark.as_str(), dir, earlier, reports)
                        .await?,
                )
            }
        };
        conversation.prompt(invocation, reports).await
    }

    /// Leaves the agent waiting for a prompt, or else ends it with all that it started.
    async fn settle(&self, slot: &mut Option<Conversation>, session: &SessionId) {
        if let Some(conversation) = slot {
            drop(timeout(CANCEL_GRACE, conversation.cancel()).await);
        }
        slot.take_if(|it| !it.is_ready());
        if slot.is_none() {
            end_marked(self.mark(session).as_str()).await;
        }
    }
}

impl Agent for AcpAgent {
    fn invoke<'a>(
        &'a self,
        invocation: Invocation,
        reports: &'a dyn Reports,
    ) -> LocalBoxFuture<'a, TurnEnd> {
        Box::pin(async move {
            let (slot, limit) = (self.slot(&invocation.session), self.program.timeout);
            let mut slot = slot.lock().await;
            let late = || Fault::new(format!("did not answer within {limit:?}"));
            let fault = match timeout(limit, self.turn(&mut slot, &invocation, reports)).await {
                Ok(Ok(end)) => return end,
                Ok(Err(fault)) => fault,
                Err(_) => late(),
            };
            self.settle(&mut slot, &invocation.session).await;
            let error = format!("the agent {}", self.program.without_secrets(&fault.cause));
            TurnEnd::Fail {
                kind: fault.kind,
                error,
            }
        })
    }

    fn stop<'a>(&'a self, session: &'a SessionId, _: &'a AdmissionKey) -> LocalBoxFuture<'a, ()> {
        Box::pin(async move {
            self.settle(&mut *self.slot(session).lock().await, session)
                .await
        })
    }

    fn release<'a>(&'a self, session: &'a SessionId) -> LocalBoxFuture<'a, ()> {
        Box::pin(async move {
            let slot = self.sessions.borrow_mut().remove(session);
            if let Some(slot) = slot {
                slot.lock().await.take();
                end_marked(self.mark(session).as_str()).await;
            }
        })
    }
}
