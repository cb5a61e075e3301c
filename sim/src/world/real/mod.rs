//! A run on real processes.
//!
//! The world is the one that simulated runs have, on real time. Each boot still has its
//! `Process` and its `Env`, but they now stand in for a real process: they relay its connections,
//! its turns and its probe, and pass kills and pauses on as signals.

mod boot;
mod config;
mod evidence;
mod proxy;

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::Duration;

use pinfall_gateway::config::Tuning;

use self::boot::Child;
use self::evidence::Database;
use super::log::Log;
use super::{Options, Run, World, director, handle};
use crate::ledger::Node;
use crate::real::Fit;
use crate::real::warden::Warden;
use crate::scenario::Plan;

/// Judging a long ledger in one go would stall the nodes that wait for the harness.
const JUDGE_EVERY: Duration = Duration::from_millis(200);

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
    let warden = Warden::start().unwrap_or_else(|error| panic!("no run can start: {error}"));
    let real = Real {
        folder: warden.folder.clone(),
        group: warden.group(),
        log_filter: options.log.clone(),
        children: plan.cluster.nodes.iter().map(|_| None.into()).collect(),
        databases: Database::all(&warden.folder, &plan),
        gateway,
    };
    let (options, topology) = (options.clone(), handle::topology(&plan, seed));
    options.engine.run(topology, async move |engine| {
        let (log, _subscribed) = options.log.as_deref().map(Log::start).unzip();
        let world = World::new(engine, plan, seed, options, log);
        world.judge(|judge, _| match real.gateway {
            Some(_) => judge.look_only_from_outside(),
            None => judge.settle_after(failover(world.plan())),
        });
        world.real.get_or_init(|| real);
        world.spawn(keep_judging(world.clone()));
        director::direct(world).await
    })
}

/// Long enough for a leader that has silently stopped renewing its lease to be replaced.
fn failover(plan: &Plan) -> Duration {
    let tuning: Tuning = plan.gateway.clone().try_into().unwrap_or_default();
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
        self.real.get()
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
