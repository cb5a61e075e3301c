//! A run on real processes.
//!
//! The world is the one that simulated runs have, on real time. Each boot still has its
//! `Process` and its `Env`, but they now stand in for a real process: they relay its connections,
//! its turns and its probe, and pass kills and pauses on as signals.

mod boot;
mod config;
mod evidence;
mod proxy;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use self::boot::Child;
use self::evidence::Database;
use super::{Options, Run, World};
use crate::ledger::Node;
use crate::real::Fit;
use crate::real::warden::Warden;
use crate::scenario::Plan;

/// Simulated code takes no time, and simulated disks have no queue. A real node waits for both,
/// and itself waits this long for a store before it calls that a failure.
const SLACK: Duration = Duration::from_secs(5);
/// Judging a long ledger in one go would stall the nodes that wait for the harness.
const JUDGE_EVERY: Duration = Duration::from_millis(200);
/// Starting is the busiest part of a run, and scenarios count on it being quick. So runs that
/// share the machine start this far apart.
const START_GAP: Duration = Duration::from_millis(750);
/// How long followers wait for the named leader to take the lease before they start anyway.
const HEAD_START: Duration = Duration::from_secs(3);
/// How often the harness looks how far a starting process has come.
const LOOK_EVERY: Duration = Duration::from_millis(5);

pub(super) struct Real {
    folder: PathBuf,
    /// The warden's process group.
    group: i32,
    /// The shipped program. Without it, this program hosts the gateway.
    gateway: Option<PathBuf>,
    log_filter: Option<String>,
    /// By node.
    children: Vec<RefCell<Option<Child>>>,
    /// The authority first.
    databases: Vec<Database>,
}

pub(super) fn run(plan: &Plan, seed: u64, options: &Options) -> Run {
    let Fit { plan, gateway, .. } = Fit::of(plan, options);
    let plan = plan.expect("a plan that does not fit is skipped");
    wait_to_start();
    let warden = Warden::start().unwrap_or_else(|error| panic!("no run can start: {error}"));
    let real = Real {
        folder: warden.folder.clone(),
        group: warden.group(),
        log_filter: options.log.clone(),
        children: plan
            .setup
            .cluster
            .nodes
            .iter()
            .map(|_| None.into())
            .collect(),
        databases: Database::all(&warden.folder, &plan),
        gateway,
    };
    let prepare = move |world: &pinfall_core::world::World<crate::Gateway>| {
        let world = World(world.clone());
        world.judge(|judge, _| {
            judge.allow(SLACK);
            match real.gateway {
                Some(_) => judge.look_only_from_outside(),
                None => judge.end_after(failover(world.plan())),
            }
        });
        world.own.real.get_or_init(|| real);
        world.spawn(keep_judging(world.clone()));
    };
    pinfall_core::world::run(&plan, seed, options, prepare).0
}

#[expect(
    clippy::disallowed_methods,
    reason = "it spaces runs out, before this one's clock exists"
)]
fn wait_to_start() {
    static LAST_START: Mutex<Option<std::time::Instant>> = Mutex::new(None);
    let mut last = LAST_START.lock().expect("sleeping does not panic");
    if let Some(last) = *last {
        std::thread::sleep(START_GAP.saturating_sub(last.elapsed()));
    }
    *last = Some(std::time::Instant::now());
}

/// Long enough for a leader that has silently stopped renewing its lease to be replaced.
fn failover(plan: &Plan) -> Duration {
    let tuning = plan.setup.tuning();
    tuning.lease_lifetime + tuning.election_delay
}

async fn keep_judging(world: World) {
    loop {
        world.sleep(JUDGE_EVERY).await;
        world.judge(|_, _| ());
    }
}

impl World {
    /// Present in a real run.
    pub(super) fn real(&self) -> Option<&Real> {
        self.own.real.get()
    }

    /// Whether the node that the scenario names to lead is still starting, which can be slow.
    fn awaits_leader(&self, node: Node) -> bool {
        let named = self.plan().setup.cluster.leader.as_ref();
        let named = named.and_then(|name| self.node_named(name));
        named.is_some_and(|named| named != node && self.is_up(named))
            && self.now() < HEAD_START
            && self.leader().is_none()
    }

    /// One that is may hold the authority's write lock.
    pub(super) fn is_anyone_paused(&self) -> bool {
        self.nodes()
            .filter_map(|node| self.machine(node).process())
            .any(|process| process.is_paused())
    }

    /// Whether the nodes run a program whose stores the judge cannot see.
    pub(super) fn is_opaque(&self) -> bool {
        self.real().is_some_and(|real| real.gateway.is_some())
    }
}

impl Real {
    fn child(&self, node: Node) -> &RefCell<Option<Child>> {
        &self.children[usize::from(node.0)]
    }
}
