//! The call log: an unsafe Telegram call is transmitted at most once per attempt.
//!
//! `issued` commits before the call and the result after it. A row found `issued`, with no call
//! running, may or may not have reached Telegram. Asked for again, such a message is sent marked as
//! a possible repeat, and such a topic stays `unknown`.

mod basis;
mod rows;

use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::basis::Destination;
pub(crate) use self::basis::{Basis, Place, Source};
use self::rows::{Attempt, Issued, Verdict};
use super::calls::Transmitted;
use super::roster::{LeaderReply, LeaderRequest};
use super::{Bus, Leader};
use crate::env::{Guard, Op, Recovery, Tx, Window};
use crate::ids::{Digest, NodeId, RequestId, SessionId};
use crate::markdown::Post;
use crate::node::Node;
use crate::protocol::Refusal;
use crate::runtime::{Backoff, Detached, Result};
use crate::telegram::{ApiError, Markup, Method, Outcome, Quote};
use crate::text::{MESSAGE_LIMIT_UNITS, REPEAT_MARK, units};

/// How often a deposed leader tries to pass a result on, over about five minutes.
const EVIDENCE_ATTEMPTS: u32 = 12;
/// The least time before a message that was refused, or left in doubt, is sent again.
pub(crate) const RESEND_DELAY: Duration = Duration::from_secs(1);
/// How often Telegram may refuse a notice, for another reason than rights, before it is given up.
pub(crate) const NOTICE_REFUSALS: u32 = 8;
/// What the button that marks a possible repeat sends when it is pressed.
pub(crate) const REPEAT_BUTTON: &str = "d:repeat";
/// In SQL: the request id that sends a row of `notices`.
pub(super) const REQUEST_OF_NOTICE: &str = "'/notice:' || id || '/0'";
/// In SQL: a row of `calls` sends an entry of the outbox of session `?1`.
pub(super) const SENDS_OUTPUT: &str = "request > ?1 || '/out:' AND request < ?1 || '/out;'";

#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub request: RequestId,
    pub session: SessionId,
    pub basis: Basis,
    pub content: Content,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) enum Content {
    Message {
        #[serde(flatten)]
        post: Post,
        markup: Option<Markup>,
    },
    Topic {
        name: String,
    },
}

impl Content {
    pub fn plain(text: String) -> Self {
        Self::Message {
            post: Post::plain(text),
            markup: None,
        }
    }

    /// As a possible repeat. A full part has no room for the mark, and gets a button instead.
    fn marked(&self) -> Self {
        let mut marked = self.clone();
        if let Self::Message { post, markup } = &mut marked {
            if units(&post.text) + units(REPEAT_MARK) <= MESSAGE_LIMIT_UNITS {
                post.text.insert_str(0, REPEAT_MARK);
                (post.entities.iter_mut()).for_each(|it| it.offset += units(REPEAT_MARK));
            } else {
                let button = ("Possible repeat".into(), REPEAT_BUTTON.into());
                markup.get_or_insert(Markup::keyboard([button].into_iter()));
            }
        }
        marked
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum CallOutcome {
    /// With the id of the new message or topic.
    Succeeded(i64),
    Refused(ApiError),
    /// Ask again under the same id, after at least this long.
    RetryWait(Duration),
    Unknown,
}

/// An outbox entry: the one call that an owner may ask for. The leader decides where it goes.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Output {
    pub request: RequestId,
    pub session: SessionId,
    pub source: Source,
    pub post: Post,
}

impl Output {
    pub(super) fn into_call(self, owner: &NodeId) -> Call {
        Call {
            request: self.request,
            session: self.session,
            basis: Basis::Output(owner.clone(), self.source),
            content: Content::Message {
                post: self.post,
                markup: None,
            },
        }
    }
}

/// What one attempt proved.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Evidence {
    request: RequestId,
    issuer: i64,
    verdict: Verdict,
}

#[derive(Clone)]
pub(super) struct Running {
    digest: Digest,
    basis: Basis,
    outcome: Detached<Result<CallOutcome>>,
}

impl Bus {
    pub(super) async fn calls_ended(&self) {
        let running = self
            .running_calls
            .borrow()
            .values()
            .map(|call| call.outcome.clone())
            .collect::<Vec<_>>();
        futures_util::future::join_all(running).await;
    }
}

impl Node {
    pub async fn send_output(self: &Rc<Self>, output: Output) -> Result<CallOutcome> {
        match self.ask_leader(LeaderRequest::Send(output)).await? {
            LeaderReply::Call(outcome) => Ok(outcome),
            _ => Refusal::OutcomeUnknown.err("the leader answered something else"),
        }
    }
}

impl Leader {
    /// May be repeated freely: a repeat awaits the running call, or gets the recorded outcome.
    pub async fn ask_call_log(&self, call: Call) -> Result<CallOutcome> {
        let digest = Digest::of(&call.content);
        while let Some(running) = self.running(&call.request) {
            if running.digest != digest {
                return rows::conflict(&call.request);
            }
            match running.outcome.await {
                // A refusal of another asker, such as the session's last owner, says nothing of this one.
                Err(_) if running.basis != call.basis => {}
                outcome => return outcome,
            }
        }
        if !self.takes_work() {
            return Refusal::StaleEpoch.err("the leader is leaving");
        }
        let (request, basis) = (call.request.clone(), call.basis.clone());
        let outcome = self.env().detach(self.clone().run(call, digest.clone()));
        let running = Running {
            digest,
            basis,
            outcome: outcome.clone(),
        };
        self.node
            .bus
            .running_calls
            .borrow_mut()
            .insert(request, running);
        outcome.await
    }

    fn running(&self, request: &RequestId) -> Option<Running> {
        self.node.bus.running_calls.borrow().get(request).cloned()
    }

    async fn run(self, call: Call, digest: Digest) -> Result<CallOutcome> {
        let outcome = self.attempts(&call, digest).await;
        self.node
            .bus
            .running_calls
            .borrow_mut()
            .remove(&call.request);
        outcome
    }

    /// One attempt, and a second somewhere else if the topic is closed or gone.
    async fn attempts(&self, call: &Call, digest: Digest) -> Result<CallOutcome> {
        let (outcome, place) = self.attempt(call, digest.clone(), None).await?;
        let shut = matches!(&outcome, CallOutcome::Refused(error) if error.is_shut_topic());
        if !(shut && call.may_go_elsewhere() && self.env().guard(Guard::TellInGeneral)) {
            return Ok(outcome);
        }
        match Box::pin(self.attempt(call, digest, place)).await {
            Err(nowhere) if nowhere.refusal == Refusal::StaleTarget => Ok(outcome),
            elsewhere => {
                self.env().probe.recovered(Recovery::SentElsewhere);
                elsewhere.map(|(outcome, _)| outcome)
            }
        }
    }

    /// Also says where the call went, if it was made.
    async fn attempt(
        &self,
        call: &Call,
        digest: Digest,
        shut: Option<Place>,
    ) -> Result<(CallOutcome, Option<Place>)> {
        let env = self.env();
        // First, so that what entitles the call is checked after the wait for it.
        let (chat, lane) = call.lane(self.node.config.chat);
        let slot = self.await_slot(chat, lane).await?;
        let attempt = Attempt {
            kept: self.node.tuning().kept_settled,
            call: call.clone(),
            digest,
            epoch: self.epoch,
            issuer: env.random_number(),
            waiting: self.waits.borrow().keys().copied().collect(),
            shut,
            guards: env.guards(),
        };
        let issue = async |commit| {
            let attempt = attempt.clone();
            self.write(Op::IssueCall, move |tx| attempt.issue(tx, commit))
                .await
        };
        let evidence = |verdict| Evidence {
            request: call.request.clone(),
            issuer: attempt.issuer,
            verdict,
        };
        let (to, doubted) = match issue(env.guard(Guard::IssueBeforeSend)).await {
            Ok(Issued::Now { to, again, doubted }) => {
                if again {
                    env.probe.recovered(Recovery::CallReissued);
                }
                (to, doubted)
            }
            Ok(Issued::Earlier(outcome)) => {
                env.probe.recovered(match outcome {
                    CallOutcome::Unknown => Recovery::CallUnknown,
                    _ => Recovery::CallAnsweredFromLedger,
                });
                return Ok((outcome, None));
            }
            Ok(Issued::MustWait(chat)) => {
                let left = self.wait_left(chat).unwrap_or_default();
                return Ok((CallOutcome::RetryWait(left), None));
            }
            Err(refused) => {
                if refused.refusal == Refusal::StoreUnavailable {
                    // `issued` may have committed, and only we know that nothing was sent.
                    self.preserve(evidence(Verdict::NotApplied(None))).await?;
                }
                return Err(refused);
            }
        };
        env.window(Window::BusIssuedNotSent).await;
        let marked = doubted.then(|| call.content.marked());
        let verdict = self
            .send(marked.as_ref().unwrap_or(&call.content), to, &call.basis)
            .await;
        match verdict {
            None | Some(Verdict::Created(_) | Verdict::StrayHeader(_)) => slot.spend(),
            Some(_) => drop(slot),
        }
        let Some(verdict) = verdict else {
            return Ok((CallOutcome::Unknown, Some(to.place)));
        };
        if !env.guard(Guard::IssueBeforeSend) {
            issue(true).await?;
        }
        if let Verdict::Created(_) = verdict {
            env.window(Window::BusSentNotRecorded).await;
        }
        self.preserve(evidence(verdict.clone())).await?;
        env.window(Window::BusRecordedNotReplied).await;
        let outcome = match verdict {
            Verdict::Created(id) => CallOutcome::Succeeded(id),
            Verdict::StrayHeader(_) => CallOutcome::Refused(ApiError {
                code: 400,
                description: "the header landed outside its topic: are the chat's topics off?"
                    .into(),
            }),
            Verdict::Refused(error) => CallOutcome::Refused(error),
            Verdict::NotApplied(_) => {
                CallOutcome::RetryWait(self.wait_left(to.place.chat).unwrap_or_default())
            }
        };
        Ok((outcome, Some(to.place)))
    }

    /// Returns nothing when the outcome is unknown.
    async fn send(
        &self,
        content: &Content,
        Destination { place, quote }: Destination,
        basis: &Basis,
    ) -> Option<Verdict> {
        #[derive(Deserialize)]
        struct Created {
            message_id: Option<i64>,
            message_thread_id: Option<i64>,
        }
        let method = match content {
            Content::Message {
                post:
                    post @ Post {
                        file: Some(document),
                        ..
                    },
                ..
            } => Method::SendDocument {
                chat_id: place.chat,
                message_thread_id: place.topic,
                caption: &post.text,
                caption_entities: &post.entities,
                document,
            },
            Content::Message { post, markup } => Method::SendMessage {
                chat_id: place.chat,
                message_thread_id: place.topic,
                text: &post.text,
                entities: &post.entities,
                reply_markup: markup.as_ref(),
                reply_parameters: quote.map(Quote::of),
            },
            Content::Topic { name } => Method::CreateForumTopic {
                chat_id: place.chat,
                name,
            },
        };
        let outcome = match self.transmit::<Created>(&method).await {
            Transmitted::Flooded(wait) => return Some(Verdict::NotApplied(Some(wait))),
            Transmitted::Answered(outcome) => outcome,
        };
        match outcome {
            Outcome::Done(created) => {
                let id = created.message_id.or(created.message_thread_id);
                let stray =
                    matches!(basis, Basis::Header(_)) && created.message_thread_id.is_none();
                id.filter(|id| *id > 0).map(if stray {
                    Verdict::StrayHeader
                } else {
                    Verdict::Created
                })
            }
            Outcome::Refused(error) if !error.is_bad_token() => Some(Verdict::Refused(error)),
            Outcome::Refused(_) | Outcome::Flood(_) | Outcome::NotWritten => {
                Some(Verdict::NotApplied(None))
            }
            Outcome::Unchanged | Outcome::Unknown => None,
        }
    }

    pub(super) async fn record(&self, evidence: Evidence) -> Result<()> {
        // First, so that no call starts once the row exists.
        if let Verdict::NotApplied(Some(wait)) = &evidence.verdict {
            self.observe_wait(wait);
        }
        let write = move |tx: &Tx| rows::record(tx, &evidence);
        if let Some(row) = self.write(Op::RecordCall, write).await? {
            self.mark_timed(&row);
        }
        Ok(())
    }

    /// Records the evidence, or hands it to whoever leads by now.
    async fn preserve(&self, evidence: Evidence) -> Result<()> {
        let recorded = self
            .env()
            .insist(async || self.record(evidence.clone()).await)
            .await;
        if recorded.is_err() {
            let node = self.node.clone();
            self.env().spawn(async move {
                let mut backoff = Backoff::quick(node.tuning().backoff_limit);
                for _ in 0..EVIDENCE_ATTEMPTS {
                    if node
                        .ask_leader(LeaderRequest::Evidence(evidence.clone()))
                        .await
                        .is_ok()
                    {
                        return node.env.probe.recovered(Recovery::EvidenceForwarded);
                    }
                    node.env.sleep(backoff.next(&node.env)).await;
                }
            });
        }
        recorded
    }
}
