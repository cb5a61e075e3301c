//! Starting a node, and shutting it down.

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::rc::Rc;

use tokio::sync::Mutex;

use super::counts::{self, Counts};
use super::doubt::Doubting;
use super::migration::migrate;
use super::stamp::Stamp;
use super::{Node, heartbeat, server};
use crate::authority::nodes::{self, NodeRecord};
use crate::config::Config;
use crate::env::{Env, Guard, Listener, Op, Tx};
use crate::protocol::NodeState;

use crate::runtime::until;
use crate::{authority, bus, mailbox};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("{0}")]
    Refused(String),
}

/// How a node that was asked to stop did so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stopped {
    Cleanly,
    /// A turn was still running at the shutdown deadline.
    ForceStopped,
}

/// Runs a node until `shutdown` ends. The caller then ends the process, and its tasks with it.
pub async fn run(
    env: Env,
    config: Config,
    shutdown: impl Future<Output = ()>,
) -> Result<Stopped, StartError> {
    let mut shutdown = pin!(shutdown);
    let Some(started) = until(&mut shutdown, start(env, config)).await else {
        return Ok(Stopped::Cleanly);
    };
    let (node, listener) = started.map_err(StartError::Refused)?;
    tracing::info!(address = %node.record.address, slot = node.slot, "started");
    node.env.spawn(server::serve(node.clone(), listener));
    node.env.spawn(heartbeat::keep_beating(node.clone()));
    bus::start(&node);
    shutdown.await;
    Ok(stop(&node).await)
}

async fn start(mut env: Env, config: Config) -> Result<(Rc<Node>, Box<dyn Listener>), String> {
    config.validate()?;
    let bot = config.bot().ok_or("the token names no bot")?;
    let stamp = migrate(&env, &config)
        .await
        .map_err(|refused| refused.detail)?;
    if env.guard(Guard::SettleFailedSync) {
        env.authority = Doubting::over(env.authority);
        env.local = Doubting::over(env.local);
    }
    let listener = env
        .network
        .listen()
        .await
        .map_err(|error| format!("cannot listen: {error}"))?;
    let capacity = if config.tuning.relocation {
        config.tuning.session_capacity
    } else {
        0
    };
    let record = NodeRecord {
        node: config.node.clone(),
        run: env.random_hex::<8>().into(),
        address: listener.address(),
        state: NodeState::Preparing,
        version: config.version,
        schema: mailbox::SCHEMA_VERSION,
        capacity: capacity.try_into().unwrap_or(u32::MAX),
        echoes: config.echoes,
        writes: stamp.writes,
    };
    let enrol = async || {
        let (record, fresh) = (record.clone(), env.random_hex::<16>());
        let home = config.data_dir.to_string_lossy().into_owned();
        let is_new = stamp.cluster.is_empty();
        let body = move |tx: &Tx| {
            let (identity, slot) = (
                authority::identify(tx, &fresh, bot)?,
                nodes::enrol(tx, &record, &home)?,
            );
            let writes = match is_new {
                true => counts::start_afresh(tx, &record.node)?,
                false => record.writes,
            };
            Ok((identity, slot, writes))
        };
        env.authority.commit(Op::Enrol, body).await
    };
    let (identity, slot, writes) = env.insist(enrol).await.map_err(|refused| refused.detail)?;
    let stamp = Stamp { writes, ..stamp };
    let begin = async || Counts::begin(&env, &stamp, &identity, &config.node).await;
    let counts = env.insist(begin).await.map_err(|refused| refused.detail)?;
    counts.attach(&mut env);
    let node = Node {
        counts,
        scrubbed: Mutex::new(stamp.scrubbed),
        env,
        config,
        bot,
        identity,
        slot,
        record,
        // The first heartbeat publishes this.
        state: Cell::new(NodeState::Serving),
        heartbeat: Default::default(),
        peers: Default::default(),
        bus: Default::default(),
        mailboxes: RefCell::default(),
        closed_recovery: Mutex::default(),
        relocation: Default::default(),
    };
    Ok((Rc::new(node), listener))
}

/// Every wait is bounded, so a node stops even when its stores do not answer.
async fn stop(node: &Rc<Node>) -> Stopped {
    let (clock, tuning) = (&node.env.clock, node.tuning());
    node.state.set(NodeState::Draining);
    node.heartbeat.hurry();
    let turns_end = async {
        for owner in node.owners() {
            owner.turn_ended().await;
        }
    };
    let stopped = match clock.timeout(tuning.shutdown_deadline, turns_end).await {
        Some(()) => Stopped::Cleanly,
        None => Stopped::ForceStopped,
    };
    clock
        .timeout(tuning.shutdown_deadline, bus::disconnect(node))
        .await;
    let publish = node.publish_state(NodeState::Stopped, |_| Ok(()));
    clock.timeout(tuning.node_lease_heartbeat, publish).await;
    tracing::info!(?stopped, "stopped");
    stopped
}
