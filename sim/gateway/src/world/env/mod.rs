//! The gateway's [`Env`] in simulation: one boot's view of the world.

mod files;
mod network;
mod probe;
mod store;
#[cfg(test)]
mod tests;

use std::rc::Rc;
use std::time::Duration;

use pinfall_gateway::agent::{Invocation, TurnEnd};
use pinfall_gateway::env::{self, Env, LocalBoxFuture, Moment};
use pinfall_gateway::ids::{AdmissionKey, SessionId, WallTime};
use rand::{Rng, RngExt};
use rand_chacha::ChaCha8Rng;

pub(super) use self::store::Transaction;
use super::{World, actors};
use crate::ledger::{DiskFault, Node, Store};
use pinfall_core::world::{Process, yield_once};

/// A process and the world around it.
#[derive(Clone)]
struct Seam {
    world: World,
    process: Rc<Process>,
}

pub(super) fn for_process(world: &World, process: &Rc<Process>) -> Env {
    let seam = Seam {
        world: world.clone(),
        process: process.clone(),
    };
    let database = |store| Rc::new(store::Client::new(seam.clone(), store));
    let shared = Rc::new(seam.clone());
    Env {
        clock: shared.clone(),
        random: Rc::new(Random(world.rng("boot", process.boot.number.into()).into())),
        tasks: shared.clone(),
        network: shared.clone(),
        authority: database(Store::Shared),
        local: database(Store::Local(seam.node())),
        files: shared.clone(),
        agent: Rc::new(Agent(process.clone(), actors::agent(world, process.boot))),
        probe: shared,
    }
}

impl Seam {
    fn node(&self) -> Node {
        self.process.boot.node
    }

    fn monotonic(&self) -> Duration {
        self.world.monotonic(self.node())
    }

    /// The time that a disk takes. It is mostly short, but now and then long enough for other
    /// tasks, and other nodes, to get well ahead.
    async fn disk_delay(&self, store: Store) {
        let millis = {
            let mut rng = self.process.scheduling.borrow_mut();
            if self.world.faults.disk(store, DiskFault::Slow) {
                rng.random_range(50..=1000)
            } else if rng.random_ratio(1, 100) {
                rng.random_range(5..=40)
            } else {
                rng.random_range(0..=2)
            }
        };
        match millis {
            0 => yield_once().await,
            _ => self.world.sleep(Duration::from_millis(millis)).await,
        }
    }
}

impl env::Clock for Seam {
    fn now(&self) -> Moment {
        Moment(self.monotonic() - self.process.started)
    }

    fn wall(&self) -> WallTime {
        WallTime(self.world.wall_ms(self.node()))
    }

    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'static, ()> {
        let (seam, target) = (self.clone(), self.monotonic().saturating_add(duration));
        Box::pin(async move {
            if duration.is_zero() {
                // So that a loop of these meets the budget.
                yield_once().await;
            }
            seam.world.sleep_on(seam.node(), target).await;
            seam.process.running().await;
        })
    }
}

impl env::Tasks for Seam {
    fn spawn(&self, task: LocalBoxFuture<'static, ()>) {
        if !self.process.is_dead() {
            self.world.spawn_in(&self.process, task);
        }
    }
}

struct Random(std::cell::RefCell<ChaCha8Rng>);

impl env::Random for Random {
    fn fill(&self, bytes: &mut [u8]) {
        self.0.borrow_mut().fill_bytes(bytes);
    }
}

/// The scripted agent, which freezes with its node.
struct Agent(Rc<Process>, Rc<dyn env::Agent>);

impl env::Agent for Agent {
    fn invoke<'a>(
        &'a self,
        invocation: Invocation,
        reports: &'a dyn env::Reports,
    ) -> LocalBoxFuture<'a, TurnEnd> {
        Box::pin(
            self.0
                .while_running(async move { self.1.invoke(invocation, reports).await }),
        )
    }

    fn stop<'a>(&'a self, session: &'a SessionId, key: &'a AdmissionKey) -> LocalBoxFuture<'a, ()> {
        Box::pin(self.0.while_running(self.1.stop(session, key)))
    }
}
