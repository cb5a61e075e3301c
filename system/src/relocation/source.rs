//! The source's attempt at one move. It ends once: committed, aborted or discarded.

use std::rc::Rc;
use std::time::Duration;

use super::moves::{self, Move, Phase};
use super::reconcile;
use super::targets::{self, Wanted};
use super::transfer::{Part, Sender, Step};
use crate::authority::nodes::{self, NodeRecord};
use crate::env::{Guard, Moment, Op, Recovery, Tx, Window, Write};
use crate::ids::{NodeId, SessionId, millis};
use crate::mailbox::{Fence, Owner};
use crate::node::Node;
use crate::protocol::{Blocked, MoveEnding, MoveReport, Refusal};
use crate::runtime::{Backoff, Result, TxResult};

pub(crate) async fn relocate(
    node: &Rc<Node>,
    session: &SessionId,
    to: Option<NodeId>,
) -> Result<MoveReport> {
    let owner = node.owner(session)?;
    if to.as_ref() == Some(node.id()) || !node.tuning().relocation {
        return Refusal::InvalidParams
            .err("the session is there already, or relocation is disabled");
    }
    let _slot = Slot::take(node).await;
    let target =
        targets::choose(node, &Wanted::Single(to))
            .await
            .map_err(|blocked| match blocked {
                Blocked::StoreUnavailable => {
                    Refusal::StoreUnavailable.because("the authority cannot be read")
                }
                Blocked::Incompatible => Refusal::Incompatible
                    .because("no target both has an agent and can read this node's sessions"),
                _ => Refusal::Unavailable.because("no such target is serving with room to spare"),
            })?;
    attempt(&owner, target).await
}

/// One of the node's concurrent moves.
pub(super) struct Slot<'a>(&'a Node);

impl<'a> Slot<'a> {
    pub async fn take(node: &'a Node) -> Self {
        let moves = &node.relocation;
        while moves.outgoing.get() >= node.tuning().concurrent_moves {
            moves.outgoing_ended.notified().await;
        }
        moves.outgoing.set(moves.outgoing.get() + 1);
        Self(node)
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let moves = &self.0.relocation;
        moves.outgoing.set(moves.outgoing.get() - 1);
        moves.outgoing_ended.notify_waiters();
    }
}

/// An error means that no move was opened.
pub(super) async fn attempt(owner: &Owner, target: NodeRecord) -> Result<MoveReport> {
    let (node, session) = (&owner.node, &owner.session);
    let row = owner.lock().await?.row;
    if node.is_shutting_down() {
        return Refusal::Draining.err("the node is shutting down");
    }
    if row.fence == Fence::Gone {
        return Refusal::StaleRoute.err(format!("{session} is not on this node"));
    }
    if row.fence != Fence::Open || !owner.serving.get() || owner.leaving.replace(true) {
        return Refusal::OperationInProgress.err(format!("{session} is moving or recovering"));
    }
    let record = Move {
        id: node.env.random_hex::<8>().into(),
        session: session.clone(),
        source: node.id().clone(),
        target: target.node.clone(),
        generation: row.generation,
        wait_bound_millis: millis(node.tuning().turn_wait_bound),
        deadline_millis: None,
        phase: Phase::Open,
        activated: false,
        finished: false,
    };
    node.relocation.busy.borrow_mut().insert(record.id.clone());
    let ended = Attempt {
        owner,
        record: &record,
        target,
    }
    .run()
    .await;
    node.relocation.busy.borrow_mut().remove(&record.id);
    owner.leaving.set(false);
    owner.wake_all();
    let (ending, detail) = ended?;
    tracing::info!(%session, to = %record.target, %ending, "a move has ended");
    Ok(MoveReport {
        session: session.clone(),
        id: Some(record.id),
        ending,
        detail,
    })
}

struct Attempt<'a> {
    owner: &'a Owner,
    record: &'a Move,
    target: NodeRecord,
}

impl Attempt<'_> {
    fn node(&self) -> &Rc<Node> {
        &self.owner.node
    }

    fn check_lease(&self) -> Result<()> {
        if self.node().holds_lease() {
            Ok(())
        } else {
            Refusal::Unavailable.err("the source's lease ended")
        }
    }

    /// Repeats an idempotent write until its result is known, or the node's lease ends.
    #[track_caller]
    fn write<T: Send + 'static>(
        &self,
        op: impl Into<Write>,
        body: impl Fn(&Tx, &Move) -> TxResult<T> + Copy + Send + 'static,
    ) -> impl Future<Output = Result<T>> {
        let op = op.into();
        async move {
            let env = self.owner.env();
            let once = async || {
                self.check_lease()?;
                let record = self.record.clone();
                env.authority.commit(op, move |tx| body(tx, &record)).await
            };
            env.insist(once).await
        }
    }

    async fn run(self) -> Result<(MoveEnding, Option<String>)> {
        let env = self.owner.env();
        self.check_lease()?;
        let failure = match self.write(Op::OpenMove, moves::insert).await {
            Err(refused) if refused.refusal != Refusal::Unavailable => return Err(refused),
            Err(refused) => Some(refused),
            Ok(()) => self.carry().await.err(),
        };
        if failure.is_some() && !env.guard(Guard::AbortBeforeUnseal) {
            self.owner
                .leased_until
                .set(env.now() + self.node().tuning().drain_deadline);
            self.owner.unseal(&self.record.id).await?;
        }
        let failure = failure.map(|refused| refused.to_string());
        // After a commit this changes nothing, and only reads the record.
        let Ok(settled) = self
            .write(Op::AbortMove, |tx, record| moves::abort(tx, &record.id))
            .await
        else {
            env.probe.recovered(Recovery::MoveDiscarded);
            return Ok((MoveEnding::Discarded, failure));
        };
        // If this fails, the heartbeat repeats it.
        let rollback = reconcile::obey(self.owner, &settled, false).await.err();
        if settled.phase == Phase::Committed {
            return Ok((self.await_activation().await, None));
        }
        env.probe.recovered(Recovery::MoveAborted);
        let failures = [
            failure,
            rollback.map(|refused| format!("rolling back: {refused}")),
        ];
        Ok((
            MoveEnding::Aborted,
            failures
                .into_iter()
                .flatten()
                .reduce(|a, b| format!("{a}; {b}")),
        ))
    }

    /// Ends well once the target has said that the move is no longer open.
    async fn carry(&self) -> Result<()> {
        let (env, tuning, id) = (self.owner.env(), self.node().tuning(), &self.record.id);
        env.window(Window::RelocationOpenedNotSealed).await;
        if env
            .clock
            .timeout(tuning.turn_wait_bound, self.owner.turn_ended())
            .await
            .is_none()
        {
            return Refusal::SessionBusy.err("the running turn outlasted the wait bound");
        }
        let (deadline, allowed) = (
            env.now() + tuning.move_deadline,
            millis(tuning.move_deadline),
        );
        self.write(Op::StartMoveDeadline, move |tx, it| {
            moves::start_deadline(tx, &it.id, allowed)
        })
        .await?;
        let snapshot = self.owner.seal(id).await?;
        let sealed = env.now();
        env.window(Window::RelocationSealedNotStaged).await;
        if self
            .persist(deadline, async |to| {
                to.part(Part::Snapshot, &snapshot).await
            })
            .await?
            != Phase::Open
        {
            return Ok(());
        }
        self.check_lease()?;
        let held = self.owner.cut_over(id).await?;
        if env.now().since(sealed) > Duration::from_secs(1) {
            tracing::warn!(session = %self.owner.session, "over a second passed from seal to cutover");
        }
        env.window(Window::RelocationCutoverNotReceived).await;
        let conclude = async |to: &Sender<'_>| match to.part(Part::Hold, &held).await? {
            Phase::Open => to.step(Step::Commit).await,
            settled => Ok(settled),
        };
        self.persist(deadline, conclude).await.map(drop)
    }

    /// Repeats `send` until the target answers, or the record shows that the move has settled.
    async fn persist(
        &self,
        deadline: Moment,
        send: impl AsyncFn(&Sender<'_>) -> Result<Phase>,
    ) -> Result<Phase> {
        let (node, env) = (self.node(), self.owner.env());
        let mut address = self.target.address.clone();
        loop {
            self.check_lease()?;
            let sender = Sender {
                node,
                id: &self.record.id,
                to: &address,
            };
            let refused = match env
                .clock
                .timeout(deadline.since(env.now()), send(&sender))
                .await
            {
                Some(Ok(phase)) => return Ok(phase),
                Some(Err(refused)) => refused,
                None => Refusal::StaleTarget.because("the move's deadline has passed"),
            };
            if refused.refusal.is_final() || refused.refusal == Refusal::Draining {
                return Err(refused);
            }
            env.sleep(node.tuning().cutover_resend).await;
            let record = self.record.clone();
            let reread = move |tx: &Tx| {
                Ok((
                    moves::load(tx, &record.id)?.phase,
                    nodes::find(tx, &record.target)?,
                ))
            };
            match env.authority.query(reread).await {
                // The target may have restarted elsewhere.
                Ok((Phase::Open, target)) => address = target.address,
                Ok((settled, _)) => return Ok(settled),
                Err(_) => {}
            }
        }
    }

    async fn await_activation(&self) -> MoveEnding {
        let (env, tuning) = (self.owner.env(), self.node().tuning());
        let mut backoff = Backoff::new(Duration::from_millis(100), tuning.cutover_resend);
        let activated = async {
            loop {
                env.sleep(backoff.next(env)).await;
                let id = self.record.id.clone();
                if env
                    .authority
                    .query(move |tx| moves::load(tx, &id))
                    .await
                    .is_ok_and(|it| it.activated)
                {
                    break MoveEnding::Activated;
                }
            }
        };
        env.clock
            .timeout(tuning.move_deadline, activated)
            .await
            .unwrap_or(MoveEnding::Committed)
    }
}
