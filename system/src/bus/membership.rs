//! Finding the leader or becoming it: the async shell around the recovery machine.

use std::rc::Rc;

use super::lease::{self, LeaderSecret, Lease};
use super::recovery::{Counter, Effect, Event};
use super::tenure::{Leader, inherited_waits};
use super::{Standing, follower};
use crate::env::{Op, Recovery, Tx, Window};
use crate::ids::Epoch;
use crate::node::Node;
use crate::protocol::Refusal;
use crate::runtime::{Result, until};

/// What a look at the lease showed.
enum Seen {
    Live(Lease),
    /// Absent, released or expired.
    Free(Option<Lease>),
}

pub(crate) fn start(node: &Rc<Node>) {
    node.env.spawn(watch_lease(node.clone()));
    handle(node, Event::Lost);
}

pub(crate) fn connect(node: &Rc<Node>) {
    if !node.is_shutting_down() {
        handle(node, Event::Connect);
    }
}

/// Leaves the bus, detaching no session. A leader lets its calls end, then releases the lease.
pub(crate) async fn disconnect(node: &Rc<Node>) {
    handle(node, Event::Stop);
    drop(node.bus.campaigning.lock().await);
    match node.bus.standing() {
        Standing::Leading(tenure) => Leader::new(node, tenure).step_down().await,
        Standing::Following(link) => link.ended.cancel(),
        Standing::Adrift => {}
    }
}

pub(super) fn handle(node: &Rc<Node>, event: Event) {
    let effect = node
        .bus
        .recovery
        .borrow_mut()
        .handle(event, node.env.guards());
    let task = node.clone();
    match effect {
        Some(Effect::Attempt(counter)) => node.env.spawn(async move {
            if let Err(refused) = attempt(&task, counter).await {
                tracing::debug!(%refused, "cannot join the bus yet");
                handle(&task, Event::Failed(counter));
            }
        }),
        Some(Effect::ArmRetry(counter)) => node.env.spawn(async move {
            task.env.sleep(task.tuning().election_delay).await;
            handle(&task, Event::TimerFired(counter));
        }),
        None => {}
    }
}

/// Takes the node off the bus and starts recovery, unless it has moved on from that epoch.
pub(super) fn set_adrift(node: &Rc<Node>, ended: Epoch) {
    let current = match node.bus.standing() {
        Standing::Leading(tenure) => tenure.epoch,
        Standing::Following(link) => link.epoch(),
        Standing::Adrift => return,
    };
    if current == ended {
        node.bus.standing.replace(Standing::Adrift);
        handle(node, Event::Lost);
    }
}

fn join(node: &Rc<Node>, counter: Counter, standing: Standing) {
    node.bus.standing.replace(standing);
    handle(node, Event::Joined(counter));
    node.owners().iter().for_each(|owner| owner.wake_outbox());
}

pub(super) fn check_current(node: &Node, counter: Counter) -> Result<()> {
    if node.bus.recovery.borrow().is_current(counter) {
        return Ok(());
    }
    Refusal::Unavailable.err("the node was disconnected")
}

async fn look(node: &Node) -> Result<Seen> {
    let asked = node.env.now();
    let lease = node.env.authority.query(lease::read).await?;
    let (answered, lifetime) = (node.env.now(), node.tuning().lease_lifetime);
    let mut watch = node.bus.watch.borrow_mut();
    Ok(match lease {
        Some(lease) if watch.is_live(&lease, asked, answered, lifetime) => Seen::Live(lease),
        free => Seen::Free(free),
    })
}

/// Ends the node's standing once the lease no longer supports it.
async fn watch_lease(node: Rc<Node>) {
    loop {
        node.env.sleep(node.tuning().lease_check).await;
        let standing = node.bus.standing();
        let live = match look(&node).await {
            Ok(Seen::Live(lease)) => Some(lease.epoch),
            Ok(Seen::Free(_)) => None,
            Err(_) => continue,
        };
        match standing {
            Standing::Following(link) if live != Some(link.epoch()) => link.ended.cancel(),
            Standing::Leading(tenure) if live != Some(tenure.epoch) => {
                Leader::new(&node, tenure).depose();
            }
            _ => {}
        }
    }
}

async fn attempt(node: &Rc<Node>, counter: Counter) -> Result<()> {
    if !matches!(node.bus.standing(), Standing::Adrift) {
        return Refusal::Unavailable.err("the node is still leaving the bus");
    }
    let mut seen = look(node).await?;
    let outranked = node
        .bus
        .eligible
        .borrow()
        .iter()
        .any(|slot| *slot < node.slot);
    if outranked && matches!(seen, Seen::Free(_)) {
        node.env.sleep(node.tuning().election_delay).await;
        seen = look(node).await?;
    }
    match seen {
        Seen::Live(lease) => follow(node, counter, &lease).await,
        Seen::Free(lease) => campaign(node, counter, lease).await,
    }
}

async fn follow(node: &Rc<Node>, counter: Counter, lease: &Lease) -> Result<()> {
    if lease.holder == *node.id() {
        return Refusal::Unavailable.err("this node's own earlier lease has yet to expire");
    }
    let superseded = async {
        loop {
            node.env.sleep(node.tuning().lease_check).await;
            match look(node).await {
                Ok(Seen::Live(now)) if now.epoch == lease.epoch => {}
                Ok(_) => break,
                Err(_) => {}
            }
        }
    };
    let link = until(superseded, follower::register(node, counter, lease))
        .await
        .unwrap_or_else(|| Refusal::StaleEpoch.err("the lease expired or changed"))?;
    check_current(node, counter)?;
    tracing::info!(leader = %lease.holder, epoch = %lease.epoch, "following");
    join(node, counter, Standing::Following(link.clone()));
    node.env.spawn(follower::keep_following(node.clone(), link));
    Ok(())
}

async fn campaign(node: &Rc<Node>, counter: Counter, seen: Option<Lease>) -> Result<()> {
    let env = &node.env;
    if env.now() < node.bus.sits_out_until.get() {
        return Refusal::Unavailable.err("sitting out after polling conflicts");
    }
    let _campaigning = node.bus.campaigning.lock().await;
    check_current(node, counter)?;
    let expired = seen.as_ref().is_some_and(|lease| !lease.released);
    let mine = Lease {
        holder: node.id().clone(),
        run: node.record.run.clone(),
        address: node.record.address.clone(),
        secret: LeaderSecret(env.random_hex::<16>()),
        epoch: Epoch(seen.as_ref().map_or(0, |lease| lease.epoch.0) + 1),
        renewals: 0,
        released: false,
    };
    let asked = env.now();
    let acquire = async || {
        let (seen, mine, guards) = (seen.clone(), mine.clone(), env.guards());
        let body = move |tx: &Tx| {
            let won = lease::acquire(tx, seen.as_ref(), &mine, guards)?;
            won.then(|| inherited_waits(tx)).transpose()
        };
        env.authority.commit(Op::AcquireLease, body).await
    };
    // One repeat finds a win whose answer was lost. Failing that, the lease simply expires.
    let won = match acquire().await {
        Err(_) => acquire().await?,
        Ok(won) => won,
    };
    let waits = won.ok_or_else(|| Refusal::StaleEpoch.because("another node won"))?;
    if expired {
        env.probe.recovered(Recovery::TookExpiredLease);
    }
    env.window(Window::BusElectedNotServing).await;
    let leader = Leader::elected(node, mine, asked);
    if let Err(disconnected) = check_current(node, counter) {
        leader.release().await;
        return Err(disconnected);
    }
    tracing::info!(epoch = %leader.epoch, "leading");
    join(node, counter, Standing::Leading(leader.tenure.clone()));
    leader.begin(&waits);
    Ok(())
}
