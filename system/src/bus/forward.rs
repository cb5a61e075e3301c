//! Offering routed updates to their sessions' owners, one at a time per lane.

use super::commands::{self, Command, Unanswered};
use super::journal::{self, Lane, Row, Settlement};
use super::{Job, Leader, Next, edits, files, lost, notices, paste};
use crate::agent::{Input, Origin};
use crate::env::{Guard, Guards, Op, Recovery, Tx, Window};
use crate::ids::{DeliveryId, Sequence, SessionId};
use crate::mailbox::{Custody, Envelope, Mail, Post};
use crate::node::peers::PeerRequest;
use crate::notice::Notice;
use crate::protocol::Refusal;
use crate::registry::ownership::Session;
use crate::runtime::{Result, TxResult};
use crate::telegram::update::{Act, ActKind};

/// A closed session is offered its updates too: only its owner knows which of them it had taken.
pub(super) async fn step(leader: &Leader, session: &SessionId, lane: Lane) -> Result<Next> {
    let (env, id) = (leader.env(), session.clone());
    let (identity, guards) = (leader.node.identity.clone(), env.guards());
    let read = move |tx: &Tx| {
        let rows = journal::oldest(tx, Some((&id, lane)), 2)?;
        let session = Session::load(tx, &id)?;
        let head = rows.first().and_then(|row| Some((row, row.act()?)));
        let offer = head.map(|(row, act)| {
            post(tx, &identity, (row, &act), lane, &session, guards).map(|post| (post, act))
        });
        Ok((offer.transpose()?, rows, session))
    };
    let (offer, rows, session) = leader.read(read).await?;
    let Some(row) = rows.first() else {
        return Ok(Next::Done);
    };
    if session.lost {
        return lost::tell(leader, &session.id).await;
    }
    let sequence = row.sequence;
    let Some((mut post, act)) = offer else {
        leader.settle(sequence, Settlement::Undecodable).await?;
        return Ok(Next::Again);
    };
    if !row.whole && paste::may_go_on(&act) {
        return paste::close(leader, sequence).await;
    }
    if let Post::Update { mail, .. } = &mut post
        && (act.file.is_some() || act.album.is_some())
        && env.guard(Guard::RefuseAttachments)
    {
        match Box::pin(files::fetch(leader, row)).await? {
            Ok(count) => mail.input.attachments = Some(count),
            Err(notice) => {
                settle(leader, &session.id, (sequence, act), Some(notice)).await?;
                return Ok(Next::Again);
            }
        }
    }
    if sequence <= leader.confirmed.get() {
        env.window(Window::BusConfirmedNotForwarded).await;
    }
    let id = DeliveryId::of_update(&leader.node.identity, sequence);
    let offered = leader.offer(&session, post).await;
    let offered = offered.and_then(|custody| match custody {
        Custody::Receipt(answer) if answer.id != id => {
            Refusal::OutcomeUnknown.err("the receipt is for another delivery")
        }
        _ => Ok(()),
    });
    if let Err(refused) = offered
        && (refused.refusal != Refusal::OutcomeUnknown || env.guard(Guard::ExactReceiptRequired))
    {
        return defer(leader, row).await.and(Err(refused));
    }
    settle(leader, &session.id, (sequence, act), None).await?;
    Ok(if rows.len() > 1 {
        Next::Again
    } else {
        Next::Done
    })
}

fn post(
    tx: &Tx,
    identity: &str,
    (row, act): (&Row, &Act),
    lane: Lane,
    session: &Session,
    guards: Guards,
) -> TxResult<Post> {
    let id = DeliveryId::of_update(identity, row.sequence);
    let edit = act.kind == ActKind::Edit && guards.on(Guard::EditIsNoTurn);
    if lane == Lane::Control && !edit {
        return command(tx, identity, (row, act), &session.id, guards);
    }
    let (original, text) = edits::newest_prompt(tx, row, act)?;
    if edit {
        let original = DeliveryId::of_update(identity, original);
        let readings = edits::readings_since(tx, row, act)?;
        return Ok(Post::Edit {
            id,
            original,
            text,
            readings,
        });
    }
    let input = Input {
        origin: Origin::Telegram {
            chat: act.chat,
            message: act.message,
            user: act.user,
        },
        text,
        category: "message".into(),
        quote: act.quote.clone(),
        attachments: None,
    };
    let mail = Mail {
        id,
        digest: row.digest.clone(),
        input,
    };
    Ok(Post::Update {
        mail,
        binding: session.binding,
        closed: session.closed,
        rebind: row.rebind.clone(),
    })
}

fn command(
    tx: &Tx,
    identity: &str,
    (row, act): (&Row, &Act),
    session: &SessionId,
    guards: Guards,
) -> TxResult<Post> {
    let id = DeliveryId::of_update(identity, row.sequence);
    let unanswered = || Unanswered::before(tx, identity, session, row.sequence);
    Ok(match Command::of(act, &commands::bot_name(tx)?) {
        Some((Command::Stop, _)) => {
            let turn = commands::meant_by_stop(tx, session, (row.sequence, act.message), guards)?;
            let turn = turn.map(|row| DeliveryId::of_update(identity, row));
            Post::Stop {
                id,
                turn,
                unanswered: unanswered()?,
            }
        }
        Some((Command::Status, _)) => Post::Status(id, unanswered()?),
        _ => Post::Continue(id),
    })
}

/// The session has the message, unless there is a notice of why its files keep it from running.
async fn settle(
    leader: &Leader,
    session: &SessionId,
    (sequence, act): (Sequence, Act),
    refusal: Option<Notice<'static>>,
) -> Result<()> {
    let notify = refusal.is_some().then_some(Job::Notify(act.chat));
    let write = move |tx: &Tx| {
        let reason = match refusal {
            Some(notice) => notices::add(tx, sequence, &notice).map(|()| Settlement::NoFile)?,
            None => Settlement::Custody,
        };
        journal::settle(tx, sequence, reason)?;
        edits::release(tx, sequence, &act)
    };
    if leader.write(Op::SettleUpdate, write).await? {
        leader.wake(Job::Forward(session.clone(), Lane::Control));
    }
    notify.into_iter().for_each(|job| leader.wake(job));
    Ok(())
}

async fn defer(leader: &Leader, row: &Row) -> Result<()> {
    leader.env().probe.recovered(Recovery::OfferRetried);
    let sequence = row.sequence;
    let write = move |tx: &Tx| {
        let sql = "UPDATE journal SET state = 'retry-wait', attempts = attempts + 1
                   WHERE sequence = ? AND state != 'settled'";
        tx.run(sql, [sequence])?;
        Ok(())
    };
    leader.write(Op::DeferUpdate, write).await
}

impl Leader {
    /// Offers `post` to the owner that `session` names, which may be this node.
    pub async fn offer(&self, session: &Session, post: Post) -> Result<Custody> {
        let (node, env) = (&self.node, self.env());
        let cached = self.routes.borrow().get(&session.id).copied();
        if cached.is_some_and(|generation| generation < session.generation) {
            env.window(Window::RelocationCommittedNotRerouted).await;
        }
        self.routes
            .borrow_mut()
            .insert(session.id.clone(), session.generation);
        if !self.leads() {
            return Refusal::StaleEpoch.err("the lease was not renewed");
        }
        let op = match post {
            Post::Inquire => Op::Inquire,
            _ => Op::Offer,
        };
        let envelope = |run| Envelope {
            run,
            session: session.id.clone(),
            generation: Some(session.generation),
            epoch: Some(self.epoch),
            hops: 0,
            post,
        };
        let limit = node.tuning().offer_timeout;
        if session.owner == *node.id() {
            let (receiver, envelope) = (node.clone(), envelope(node.record.run.clone()));
            // Detached, so that neither the timeout nor this leader's end interrupts it.
            let received = env.detach(async move { receiver.receive(envelope).await });
            let answer = env.clock.timeout(limit, received).await;
            return answer.unwrap_or_else(|| Refusal::OutcomeUnknown.err("the mailbox is slow"));
        }
        let Some(owner) = self.roster.borrow().get(&session.owner).cloned() else {
            return Refusal::Unavailable.err(format!("{} has not registered", session.owner));
        };
        let request = PeerRequest::Post(envelope(owner.run));
        let custody = node.call_peer(op, &owner.address, &request, limit).await?;
        if let Some(member) = self.roster.borrow_mut().get_mut(&session.owner) {
            member.heard = env.now();
        }
        Ok(custody)
    }
}
