//! Offering routed updates to their sessions' owners, one at a time per lane.

use super::journal::{self, Lane, Row, Settlement};
use super::{Leader, Next, rebind};
use crate::agent::{Input, Origin};
use crate::env::{Guard, Op, Recovery, Tx, Window};
use crate::ids::{DeliveryId, SessionId};
use crate::mailbox::{Custody, Mail, Parcel, Post};
use crate::node::peers::PeerRequest;
use crate::protocol::Refusal;
use crate::registry::ownership::Session;
use crate::runtime::Result;
use crate::telegram::update::Update;

pub(super) async fn step(leader: &Leader, session: &SessionId, lane: Lane) -> Result<Next> {
    let (env, id) = (leader.env(), session.clone());
    let read = move |tx: &Tx| {
        Ok((
            journal::oldest(tx, Some((&id, lane)), 2)?,
            Session::load(tx, &id)?,
        ))
    };
    let (rows, session) = leader.read(read).await?;
    let Some(row) = rows.first() else {
        return Ok(Next::Done);
    };
    let id = DeliveryId::of_update(&leader.node.identity, row.sequence);
    let reason = match post(row, id.clone(), lane, &session) {
        _ if session.closed => Settlement::SessionClosed,
        None => Settlement::Undecodable,
        Some(post) => {
            if row.sequence <= leader.confirmed.get() {
                env.window(Window::BusConfirmedNotForwarded).await;
            }
            let offered = leader
                .offer(&session, post)
                .await
                .and_then(|custody| match custody {
                    Custody::Receipt(answer) if answer.id != id => {
                        Refusal::OutcomeUnknown.err("the receipt is for another delivery")
                    }
                    _ => Ok(()),
                });
            match offered.as_ref().map_err(|refused| refused.refusal) {
                Ok(()) => Settlement::Custody,
                Err(Refusal::SessionClosed) => Settlement::SessionClosed,
                Err(Refusal::OutcomeUnknown) if !env.guard(Guard::ExactReceiptRequired) => {
                    Settlement::Custody
                }
                Err(_) => return defer(leader, row).await.and(offered).map(|()| Next::Again),
            }
        }
    };
    leader.settle(row.sequence, reason).await?;
    Ok(if rows.len() > 1 {
        Next::Again
    } else {
        Next::Done
    })
}

fn post(row: &Row, id: DeliveryId, lane: Lane, session: &Session) -> Option<Post> {
    if lane == Lane::Control {
        return Some(Post::Continue(id));
    }
    let act = serde_json::from_str::<Update>(&row.payload).ok()?.act()?;
    let prompt = rebind::restore_command(&act).filter(|_| row.rebind.is_some());
    let input = Input {
        origin: Origin::Telegram {
            chat: act.chat,
            message: act.message,
            user: act.user,
        },
        text: prompt
            .map_or(act.text.as_str(), |(_, prompt)| prompt)
            .to_owned(),
        category: "message".into(),
    };
    let mail = Mail {
        id,
        digest: row.digest.clone(),
        input,
    };
    Some(Post::Update {
        mail,
        binding: session.binding,
        rebind: row.rebind.clone(),
    })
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
        let rebinds = matches!(
            post,
            Post::Update {
                rebind: Some(_),
                ..
            }
        );
        let parcel = |run| Parcel {
            run,
            session: session.id.clone(),
            generation: Some(session.generation),
            epoch: Some(self.epoch),
            hops: 0,
            post,
        };
        let limit = node.tuning().offer_timeout;
        if session.owner == *node.id() {
            let (receiver, parcel) = (node.clone(), parcel(node.record.run.clone()));
            // Detached, so that neither the timeout nor this leader's end interrupts it.
            let received = env.detach(async move { receiver.receive(parcel).await });
            let answer = env.clock.timeout(limit, received).await;
            return answer.unwrap_or_else(|| Refusal::OutcomeUnknown.err("the mailbox is slow"));
        }
        let Some(owner) = self.roster.borrow().get(&session.owner).cloned() else {
            return Refusal::Unavailable.err(format!("{} has not registered", session.owner));
        };
        if rebinds && !owner.can_rebind {
            return Refusal::Incompatible.err(format!("{} cannot rebind", session.owner));
        }
        let request = PeerRequest::Post(parcel(owner.run));
        let custody = node
            .call_peer(Op::Offer, &owner.address, &request, limit)
            .await?;
        if let Some(member) = self.roster.borrow_mut().get_mut(&session.owner) {
            member.heard = env.now();
        }
        Ok(custody)
    }
}
