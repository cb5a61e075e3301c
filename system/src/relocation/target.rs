//! The target's side of a move: stage, commit, install, activate.

use std::rc::Rc;

use super::moves::{self, Move, Phase};
use super::staging;
use super::transfer::{Part, Step, Transfer};
use crate::bus::Job;
use crate::env::{Guard, Moment, Op, Tx, Window};
use crate::ids::MoveId;
use crate::mailbox::snapshot::Snapshot;
use crate::mailbox::{Fence, Mail};
use crate::node::Node;
use crate::protocol::{NodeState, Refusal};
use crate::runtime::{Result, TxResult};

/// Answers with the move's phase, as far as this step learnt it.
pub(crate) async fn receive(node: &Rc<Node>, Transfer { id, step }: Transfer) -> Result<Phase> {
    let (env, local) = (&node.env, &node.env.local);
    match step {
        Step::Manifest(part, manifest) => {
            let record = incoming(node, &id).await?;
            if record.phase != Phase::Open {
                return Ok(record.phase);
            }
            node.relocation.first_sight(&id, env.now());
            let begin = move |tx: &Tx| staging::begin(tx, &id, &record.session, part, &manifest);
            let begun = local.commit(Op::Stage, begin).await;
            node.relocation.staging_is_empty.set(false);
            begun?;
        }
        Step::Chunk(part, position, data) => {
            local
                .commit(Op::Stage, move |tx| {
                    staging::add(tx, &id, part, position, &data)
                })
                .await?;
        }
        Step::Verify(part) => {
            let staged = id.clone();
            local
                .commit(Op::Stage, move |tx| verify(tx, &staged, part))
                .await?;
            if !env.guard(Guard::CommitRequiresCutover) {
                return commit(node, &id).await;
            }
        }
        Step::Commit => return commit(node, &id).await,
    }
    Ok(Phase::Open)
}

async fn incoming(node: &Node, id: &MoveId) -> Result<Move> {
    let id = id.clone();
    let record = node
        .env
        .authority
        .query(move |tx| moves::load(tx, &id))
        .await?;
    if record.target != *node.id() {
        return Refusal::StaleRoute.err(format!("the move's target is {}", record.target));
    }
    Ok(record)
}

fn verify(tx: &Tx, id: &MoveId, part: Part) -> TxResult<()> {
    match part {
        Part::Hold => drop(staging::read::<Vec<Mail>>(tx, id, part)?),
        Part::Snapshot if staging::read::<Snapshot>(tx, id, part)?.is_safe() => {}
        Part::Snapshot => return Refusal::ProtocolError.err("the snapshot names a file elsewhere"),
    }
    staging::mark_verified(tx, id, part)
}

async fn commit(node: &Rc<Node>, id: &MoveId) -> Result<Phase> {
    let (env, guards) = (&node.env, node.env.guards());
    let record = incoming(node, id).await?;
    if record.phase != Phase::Open {
        return Ok(record.phase);
    }
    let staged = id.clone();
    let complete = move |tx: &Tx| {
        let cut_over = staging::is_verified(tx, &staged, Part::Hold)?
            || !guards.on(Guard::CommitRequiresCutover);
        Ok(cut_over && staging::is_verified(tx, &staged, Part::Snapshot)?)
    };
    if !env.local.query(complete).await? {
        return Refusal::ProtocolError.err("the snapshot or the hold is not staged");
    }
    env.window(Window::RelocationStagedNotCommitted).await;
    let age = env.now().since(node.relocation.first_sight(id, env.now()));
    let in_time = record
        .deadline_millis
        .is_some_and(|millis| age.as_millis() < millis.unsigned_abs().into());
    if !in_time && guards.on(Guard::CommitRequiresOpen) {
        return Refusal::StaleTarget.err("the move's deadline has passed");
    }
    if node.state.get() != NodeState::Serving || !node.holds_lease() {
        return Refusal::Unavailable.err(format!("{} cannot take a session now", node.id()));
    }
    let id = id.clone();
    let committed = env
        .authority
        .commit(Op::CommitMove, move |tx| moves::commit(tx, &id, guards))
        .await;
    // The heartbeat installs, and after a lost answer it is also what rereads the record.
    node.heartbeat.hurry();
    Ok(committed?.phase)
}

/// Finishes a committed move from staging. Every step may be repeated.
pub(super) async fn arrive(node: &Rc<Node>, record: &Move) -> Result<()> {
    let (env, generation) = (&node.env, record.generation.next());
    let owner = node.owner_of(&record.session);
    let mut locked = owner.lock().await?;
    if !locked.has_installed(generation) {
        let id = record.id.clone();
        let read = move |tx: &Tx| {
            let held = staging::is_verified(tx, &id, Part::Hold)?
                .then(|| staging::read(tx, &id, Part::Hold));
            Ok((
                staging::read(tx, &id, Part::Snapshot)?,
                held.transpose()?.unwrap_or_default(),
            ))
        };
        let (snapshot, held) = env.local.query(read).await?;
        locked
            .install(&record.id, generation, snapshot, held)
            .await?;
        env.window(Window::RelocationInstalledNotActivated).await;
    }
    if (locked.row.fence, locked.row.generation) == (Fence::Open, generation) {
        locked.recover().await?;
    }
    drop(locked);
    let id = record.id.clone();
    env.authority
        .commit(Op::ActivateMove, move |tx| moves::activate(tx, &id))
        .await?;
    tracing::info!(session = %record.session, from = %record.source, "a session has arrived");
    node.heartbeat.hurry();
    node.nudge(Job::offers_to(&record.session));
    Ok(())
}

impl super::Relocation {
    /// The target times the deadline from here, which is no earlier than the source does.
    fn first_sight(&self, id: &MoveId, now: Moment) -> Moment {
        *self
            .incoming_since
            .borrow_mut()
            .entry(id.clone())
            .or_insert(now)
    }
}
