//! What API producers ask of a mailbox: deliver, settle and wait.

use std::rc::Rc;
use std::time::Duration;

use super::locked::Fence;
use super::mail::DEFAULT_CATEGORY;
use super::{Custody, Envelope, Mail, Owner, Post, hold};
use crate::agent::{Input, Origin};
use crate::ids::{DeliveryId, Principal};
use crate::node::Node;
use crate::protocol::{Answer, Caller, Delivery, DeliveryState, Location, Refusal};
use crate::registry::ownership;
use crate::runtime::Result;

pub(crate) async fn deliver(
    node: &Rc<Node>,
    principal: &Principal,
    delivery: Delivery,
) -> Result<Answer> {
    submit(node, principal, delivery, Post::Deliver).await
}

pub(crate) async fn settle(
    node: &Rc<Node>,
    principal: &Principal,
    delivery: Delivery,
) -> Result<Answer> {
    submit(
        node,
        principal,
        Delivery {
            create: false,
            ..delivery
        },
        Post::Settle,
    )
    .await
}

async fn submit(
    node: &Rc<Node>,
    principal: &Principal,
    delivery: Delivery,
    post: fn(Mail) -> Post,
) -> Result<Answer> {
    let Delivery {
        session: name,
        expect,
        id,
        text,
        author,
        category,
        create,
    } = delivery;
    let origin = Origin::Api {
        principal: principal.clone(),
        author,
    };
    let input = Input::new(
        origin,
        text,
        category.unwrap_or_else(|| DEFAULT_CATEGORY.into()),
    );
    let mail = Mail::from_api(id, input);
    mail.check_from_api(&node.config)?;
    let Location { session, owner, .. } = if create && node.config.may_create(principal) {
        let client = principal.as_str().into();
        node.open_session(ownership::Opening {
            name,
            client,
            dir: None,
            succeed: false,
        })
        .await?
    } else {
        node.env
            .authority
            .query(move |tx| ownership::locate(tx, &name))
            .await?
    };
    if expect.is_some_and(|expected| expected != session) {
        return Refusal::AdmissionConflict.err(format!("the name now means {session}"));
    }
    let follows = node
        .owner(&session)
        .is_ok_and(|here| here.follow_route().is_some());
    if owner != *node.id() && !follows {
        return Refusal::StaleRoute.err(format!("{session} is on {owner}"));
    }
    let run = node.record.run.clone();
    let envelope = Envelope {
        run,
        session,
        generation: None,
        epoch: None,
        hops: 0,
        post: post(mail),
    };
    match node.receive(envelope).await? {
        Custody::Receipt(answer) => Ok(answer),
        _ => Refusal::OutcomeUnknown.err("the owner gave no receipt"),
    }
}

impl Owner {
    /// Ends with the final answer, or the current one at the timeout. Cancels nothing.
    pub async fn wait(
        &self,
        caller: &Caller,
        id: &DeliveryId,
        timeout: Duration,
    ) -> Result<Answer> {
        if !id.is_valid() {
            return Refusal::InvalidParams.err("an id is 32 to 64 lowercase hex digits");
        }
        self.check_not_lost()?;
        let env = self.env();
        let deadline = env.now() + timeout.min(self.node.tuning().wait_window);
        loop {
            let changed = self.changed.notified();
            let (input, answer) = self.current_answer(id).await?;
            if let Caller::Producer(asking) = caller
                && !matches!(&input.origin, Origin::Api { principal, .. } if principal == asking)
            {
                return Refusal::PermissionDenied.err(format!("{id} is not yours"));
            }
            if answer.state.is_final() || env.now() >= deadline {
                return self.stand_by(answer).await;
            }
            env.clock.timeout(deadline.since(env.now()), changed).await;
        }
    }

    /// Every answer to a producer passes here, so that a disk from before it is refused.
    pub(super) async fn stand_by(&self, answer: Answer) -> Result<Answer> {
        // No admission stands behind these.
        if matches!(answer.state, DeliveryState::Refused | DeliveryState::Ticket) {
            self.node.count_receipts().await?;
        }
        Ok(answer)
    }

    async fn current_answer(&self, id: &DeliveryId) -> Result<(Input, Answer)> {
        let mut locked = self.lock().await?;
        if locked.row.fence != Fence::Sealed || locked.row.cutover {
            locked.check_fence()?;
        }
        locked.check_serving()?;
        let receipt = locked.receipt(id).await?;
        if let Some(receipt) = receipt
            .as_ref()
            .filter(|it| it.state != DeliveryState::Pinned)
        {
            return Ok((receipt.input.clone(), receipt.answer()));
        }
        let wanted = id.clone();
        match self
            .read(move |tx, session| hold::find(tx, session, &wanted))
            .await?
        {
            Some(mail) => Ok((mail.input.clone(), locked.held_answer(mail))),
            None if receipt.is_some() => {
                Refusal::OutcomeUnknown.err("it is pinned; deliver it again")
            }
            None => Refusal::NotFound.err(format!("{} has no delivery {id}", self.session)),
        }
    }
}
