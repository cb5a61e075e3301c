//! Carries out what producers, session clients and operators ask.

use std::rc::Rc;

use super::{Node, status};
use crate::bus::{self, Job, rebind};
use crate::decisions::{delivery, resolution};
use crate::env::{Op, Tx};
use crate::ids::{SessionId, SessionName};
use crate::mailbox::producers;
use crate::protocol::{Caller, Command, Refusal, Request, Response};
use crate::registry::archive::{self, Initiator, Reason};
use crate::registry::{Entry, attachment, claims, ownership, quarantine, title};
use crate::relocation;
use crate::runtime::{Result, TxResult};

pub(super) async fn answer(node: &Rc<Node>, caller: &Caller, request: Request) -> Result<Response> {
    let authority = &node.env.authority;
    match (request, caller) {
        (Request::Locate { session }, _) => authority
            .query(move |tx| ownership::locate(tx, &session))
            .await
            .map(Response::Located),
        (Request::Deliver(delivery), Caller::Producer(principal)) => {
            producers::deliver(node, principal, delivery)
                .await
                .map(Response::Answer)
        }
        (Request::Settle(delivery), Caller::Producer(principal)) => {
            producers::settle(node, principal, delivery)
                .await
                .map(Response::Answer)
        }
        (
            Request::Wait {
                session,
                id,
                timeout,
            },
            _,
        ) => node
            .owner(&session)?
            .wait(caller, &id, timeout)
            .await
            .map(Response::Answer),
        (Request::Open { dir: Some(_), .. }, Caller::Producer(_)) => {
            Refusal::PermissionDenied.err("only an operator may choose a session's folder")
        }
        (
            Request::Open {
                session,
                client,
                dir,
            },
            _,
        ) => {
            if let Caller::Producer(principal) = caller
                && !node.config.may_create(principal)
            {
                return Refusal::PermissionDenied.err(format!("{principal} may not open sessions"));
            }
            let opening = ownership::Opening {
                name: session,
                client,
                dir,
                succeed: true,
            };
            node.open_session(opening).await.map(Response::Located)
        }
        (Request::Close { session }, _) => {
            let id = authority
                .query(move |tx| ownership::newest(tx, &session))
                .await?;
            node.owner(&id)?.outbox_drained().await?;
            close(node, id, Reason::SessionClosed, Initiator::Owner).await
        }
        (Request::Detach { session }, _) => change(node, session, attachment::detach).await,
        (
            Request::Attach {
                session,
                chat,
                client,
            },
            _,
        ) => {
            let me = node.id().clone();
            let attach =
                move |tx: &Tx| attachment::attach(tx, &me, session.as_ref(), chat, &client);
            authority
                .commit(Op::ChangeSession, attach)
                .await
                .map(Response::Located)
        }
        (
            Request::Retitle {
                session,
                identity,
                title,
            },
            _,
        ) => {
            let retitle = move |tx: &Tx, id: &SessionId| title::want(tx, id, &identity, &title);
            change(node, session, retitle).await
        }
        (Request::Operator(command), Caller::Operator) => operate(node, command).await,
        _ => Refusal::PermissionDenied.err("this kind of caller may not ask that"),
    }
}

async fn operate(node: &Rc<Node>, command: Command) -> Result<Response> {
    let authority = &node.env.authority;
    let newest = async |name| {
        authority
            .query(move |tx| ownership::newest(tx, &name))
            .await
    };
    match command {
        Command::Status => status::gather(node).await.map(Response::Status),
        Command::Disconnect => {
            bus::disconnect(node).await;
            Ok(Response::Done)
        }
        Command::Connect => {
            bus::connect(node);
            Ok(Response::Done)
        }
        Command::Mailbox { session, command } => node
            .owner(&session)?
            .operate(command)
            .await
            .map(|()| Response::Done),
        Command::Close { session } => {
            let session = newest(session).await?;
            close(node, session, Reason::SessionClosed, Initiator::Operator).await
        }
        Command::Unsubscribe { session } => {
            let session = newest(session).await?;
            close(
                node,
                session,
                Reason::SubscriptionRemoved,
                Initiator::Operator,
            )
            .await
        }
        Command::Subscribe { session } => change(node, session, archive::subscribe).await,
        Command::Rebind {
            session,
            topic,
            operation,
        } => {
            let chat = node.config.chat;
            let open = move |tx: &Tx| rebind::open(tx, &operation, &session, chat, topic, None);
            let state = authority.commit(Op::OpenRebind, open).await?;
            node.heartbeat.hurry();
            Ok(Response::Rebind(state))
        }
        Command::ReleaseClaim { session } => repair(node, session, claims::release)
            .await
            .map(|()| Response::Done),
        Command::BindClaim { session, topic } => {
            let record = node.env.random_hex::<16>().into();
            repair(node, session, move |tx, id| {
                claims::bind(tx, id, topic, record)
            })
            .await
            .map(|()| Response::Done)
        }
        Command::RetryArchive { session } => repair(node, session, archive::retry)
            .await
            .map(|()| Response::Done),
        Command::LiftQuarantine { session, topic } => {
            let lifted =
                repair(node, session, move |tx, id| quarantine::lift(tx, id, topic)).await?;
            Ok(done_or_deferred(lifted))
        }
        Command::AnswerDecision { decision, pick } => {
            resolution::by_operator(node, decision, Some(pick))
                .await
                .map(|()| Response::Done)
        }
        Command::CancelDecision { decision } => resolution::by_operator(node, decision, None)
            .await
            .map(|()| Response::Done),
        Command::ResendDecision { decision } => delivery::resend(node, decision)
            .await
            .map(|()| Response::Done),
        Command::Relocate { session, to } => {
            let session = newest(session).await?;
            relocation::relocate(node, &session, to)
                .await
                .map(Response::Moved)
        }
        Command::Drain(plan) => relocation::drain(node, plan).await.map(Response::Drained),
    }
}

/// Changes the newest session of a name, and has the leader look at its topic.
async fn change(
    node: &Rc<Node>,
    name: SessionName,
    body: impl FnOnce(&Tx, &SessionId) -> TxResult<()> + Send + 'static,
) -> Result<Response> {
    let write = move |tx: &Tx| {
        let session = ownership::newest(tx, &name)?;
        body(tx, &session).map(|()| session)
    };
    let session = node.env.authority.commit(Op::ChangeSession, write).await?;
    node.nudge(Job::Topic(session));
    Ok(Response::Done)
}

/// An operator's audited repair of one incarnation.
async fn repair<T: Send + 'static>(
    node: &Rc<Node>,
    session: SessionId,
    body: impl FnOnce(&Tx, &SessionId) -> TxResult<T> + Send + 'static,
) -> Result<T> {
    let job = Job::Topic(session.clone());
    let result = node
        .env
        .authority
        .commit(Op::RepairRegistry, move |tx| body(tx, &session))
        .await?;
    node.nudge(job);
    Ok(result)
}

async fn close(
    node: &Rc<Node>,
    session: SessionId,
    reason: Reason,
    initiator: Initiator,
) -> Result<Response> {
    let (me, guards) = (node.id().clone(), node.env.guards());
    let write = move |tx: &Tx| {
        let entry = Entry::load(tx, &session)?;
        if initiator == Initiator::Owner && entry.session.owner != me {
            return Refusal::StaleRoute.err(format!("{session} is on {}", entry.session.owner));
        }
        archive::request(tx, entry, reason, initiator, guards)
    };
    let archived = node.env.authority.commit(Op::Archive, write).await?;
    node.heartbeat.hurry();
    Ok(done_or_deferred(archived))
}

fn done_or_deferred(done: bool) -> Response {
    if done {
        Response::Done
    } else {
        Response::Deferred
    }
}
