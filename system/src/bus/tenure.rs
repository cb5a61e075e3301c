//! One leader's time in office: its fenced writes, its lease renewals, and how it ends.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Deref;
use std::rc::Rc;

use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use super::calls::{StoredWait, Wait};
use super::lease::{self, LeaderSecret, Lease};
use super::pacing::Pacer;
use super::paste::Pastes;
use super::{Standing, jobs, membership, poller, roster, sweep};
use crate::authority;
use crate::env::{Env, Guard, Moment, Op, Recovery, Tx, Write};
use crate::ids::{ChatId, Epoch, Generation, Sequence, SessionId};
use crate::node::Node;
use crate::protocol::Refusal;
use crate::runtime::{LEAST_BACKOFF, Result, TxResult, until};

pub(crate) struct Tenure {
    pub epoch: Epoch,
    pub(super) secret: LeaderSecret,
    valid_until: Cell<Moment>,
    /// Cancelled when no new work may start. Running calls may still finish.
    pub(super) resigned: CancellationToken,
    ended: CancellationToken,
    pub(super) roster: RefCell<roster::Roster>,
    pub(super) jobs: RefCell<jobs::Running>,
    pub(super) waits: RefCell<BTreeMap<ChatId, Wait>>,
    /// The generation at which each session was last offered something.
    pub(super) routes: RefCell<BTreeMap<SessionId, Generation>>,
    /// The newest journal row that this leader has sent an offset for.
    pub(super) confirmed: Cell<Sequence>,
    /// The latest batch was journaled past the limit.
    pub(super) overflows: Cell<bool>,
    pub(super) pacer: Pacer,
    pub(super) pastes: Pastes,
    /// Why polling keeps failing, unless that is a conflict, which the lease records.
    pub(super) poll_failure: RefCell<Option<String>>,
}

/// The waits that earlier leaders left, which bind the new one from its first call.
pub(super) fn inherited_waits(tx: &Tx) -> TxResult<Vec<StoredWait>> {
    Ok(tx.all("SELECT * FROM chat_waits", ())?)
}

/// A node, acting under one tenure.
#[derive(Clone)]
pub(crate) struct Leader {
    pub node: Rc<Node>,
    pub(super) tenure: Rc<Tenure>,
}

impl Deref for Leader {
    type Target = Tenure;

    fn deref(&self) -> &Tenure {
        &self.tenure
    }
}

impl Node {
    /// This node as leader, if it leads.
    pub fn leader(self: &Rc<Self>) -> Result<Leader> {
        match self.bus.standing() {
            Standing::Leading(tenure) => Some(Leader::new(self, tenure)).filter(Leader::leads),
            _ => None,
        }
        .ok_or_else(|| Refusal::StaleEpoch.because(format!("{} does not lead", self.id())))
    }
}

impl Leader {
    pub(super) fn new(node: &Rc<Node>, tenure: Rc<Tenure>) -> Self {
        Self {
            node: node.clone(),
            tenure,
        }
    }

    /// It does nothing until it begins.
    pub(super) fn elected(node: &Rc<Node>, lease: Lease, asked: Moment) -> Self {
        let ended = CancellationToken::new();
        let tenure = Tenure {
            epoch: lease.epoch,
            secret: lease.secret,
            valid_until: Cell::new(asked + node.tuning().lease_lifetime),
            resigned: ended.child_token(),
            ended,
            overflows: Cell::new(false),
            roster: RefCell::default(),
            jobs: RefCell::default(),
            waits: RefCell::default(),
            routes: RefCell::default(),
            confirmed: Cell::default(),
            pacer: Pacer::default(),
            pastes: Pastes::new(asked),
            poll_failure: RefCell::default(),
        };
        Self::new(node, Rc::new(tenure))
    }

    pub fn env(&self) -> &Env {
        &self.node.env
    }

    pub fn poll_failure(&self) -> Option<String> {
        self.poll_failure.borrow().clone()
    }

    pub(super) fn begin(&self, waits: &[StoredWait]) {
        for wait in waits {
            self.observe_wait(wait);
            self.mark_timed(wait);
        }
        self.env().spawn(self.clone().keep_renewing());
        self.spawn(poller::keep_polling(self.clone()));
        self.spawn(sweep::keep_sweeping(self.clone()));
        self.wake(jobs::Job::SetMenu);
    }

    /// Runs `task` until this leader stops taking work.
    pub fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        let until_resigned = until(self.resigned.clone().cancelled_owned(), task);
        self.env().spawn(until_resigned.map(drop));
    }

    /// Whether the lease certainly still holds.
    pub(super) fn leads(&self) -> bool {
        let renewed = self.env().now() < self.valid_until.get();
        !self.ended.is_cancelled() && (renewed || !self.env().guard(Guard::EpochFencedWrite))
    }

    pub(super) fn takes_work(&self) -> bool {
        self.leads() && !self.resigned.is_cancelled()
    }

    /// Commits only while this tenure's epoch is the current one.
    #[track_caller]
    pub fn write<T: Send + 'static>(
        &self,
        op: impl Into<Write>,
        body: impl FnOnce(&Tx) -> TxResult<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> {
        let op = op.into();
        async move {
            let (epoch, guards) = (self.epoch, self.env().guards());
            let fenced =
                move |tx: &Tx| authority::check_epoch(tx, epoch, guards).and_then(|()| body(tx));
            let result = self.env().authority.commit(op, fenced).await;
            if result
                .as_ref()
                .is_err_and(|refused| refused.refusal == Refusal::StaleEpoch)
            {
                self.depose();
            }
            result
        }
    }

    pub async fn read<T: Send + 'static>(
        &self,
        body: impl FnOnce(&Tx) -> TxResult<T> + Send + 'static,
    ) -> Result<T> {
        self.env().authority.query(body).await
    }

    async fn keep_renewing(self) {
        let (env, tuning, epoch) = (self.env(), self.node.tuning(), self.epoch);
        let renewing = async {
            let mut delay = tuning.lease_renewal;
            loop {
                env.sleep(delay).await;
                let asked = env.now();
                let renewal = self.write(Op::RenewLease, move |tx| lease::renew(tx, epoch));
                let left = self.valid_until.get().since(asked);
                if self.leads() && env.clock.timeout(left, renewal).await == Some(Ok(())) {
                    self.valid_until.set(asked + tuning.lease_lifetime);
                    delay = tuning.lease_renewal;
                } else if self.leads() {
                    // A lease that runs out after the store is back leaves the calls begun meanwhile in doubt.
                    delay = delay.min(LEAST_BACKOFF);
                } else {
                    break self.depose();
                }
            }
        };
        until(self.ended.cancelled(), renewing).await;
    }

    pub(super) fn depose(&self) {
        if !self.ended.is_cancelled() && self.env().guard(Guard::EpochFencedWrite) {
            tracing::warn!(epoch = %self.epoch, "no longer the leader");
            self.env().probe.recovered(Recovery::Deposed);
            self.end();
        }
    }

    fn end(&self) {
        if !self.ended.is_cancelled() {
            self.ended.cancel();
            membership::set_adrift(&self.node, self.epoch);
        }
    }

    /// Lets running calls record their results first, so that leaving makes none `unknown`.
    pub(super) async fn step_down(&self) {
        self.resigned.cancel();
        until(self.ended.cancelled(), self.node.bus.calls_ended()).await;
        self.end();
        self.release().await;
    }

    /// If this fails, the lease expires instead.
    pub(super) async fn release(&self) {
        let epoch = self.epoch;
        let release = self
            .env()
            .authority
            .commit(Op::ReleaseLease, move |tx| lease::release(tx, epoch));
        if let Err(refused) = release.await {
            tracing::warn!(%refused, "cannot release the lease");
        }
    }
}
