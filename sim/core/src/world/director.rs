//! The course of a run: start the cluster, follow the plan, end the faults, wind down, and judge.

use std::hash::Hash;
use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Either, select};
use rand::RngExt;
use xxhash_rust::xxh3::Xxh3Default;

use super::{Hosted, Launch, Options, Run, Unfinished, World, agenda::Due, log::Log, topology};
use crate::judge::{Property, Violation};
use crate::ledger::{General, Ledger};
use crate::scenario::Plan;

/// When nodes first boot: close enough to race, unless one is named to go first.
const RACING_START_MS: std::ops::Range<u64> = 0..20;
const FOLLOWING_START_MS: std::ops::Range<u64> = 400..600;

/// Runs `plan` once, in a world that `prepare` sees first. Also returns the system's state, unless a
/// task has leaked it.
///
/// It starts a runtime of its own, so it cannot be called from asynchronous code.
pub fn run<S: Hosted>(
    plan: &Plan<S>,
    seed: u64,
    options: &Options<S>,
    prepare: impl FnOnce(&World<S>) + 'static,
) -> (Run<S>, Option<S::State>) {
    let (plan, engine, options) = (plan.clone(), options.engine, options.clone());
    let (run, world) = engine.run(topology(&plan, seed), async move |engine| {
        let (log, _subscribed) = options.log.as_deref().map(Log::start).unzip();
        let world = World::new(engine, plan, seed, options, log);
        prepare(&world);
        (direct(world.clone()).await, world)
    });
    (run, world.into_own())
}

async fn direct<S: Hosted>(world: World<S>) -> Run<S> {
    let story = pin!(async {
        S::begin(&world);
        schedule_first_boots(&world);
        world.follow_plan().await;
        heal(&world);
        S::wind_down(&world).await;
    });
    let unfinished =
        match select(pin!(world.budget.exceeded(|| S::has_failed(&world))), story).await {
            Either::Left((overrun, _)) => Some(overrun),
            Either::Right(_) => None,
        };
    let run = conclude(&world, unfinished);
    world
        .options
        .branching
        .iter()
        .for_each(|it| it.concluded(&run));
    run
}

fn schedule_first_boots<S: Hosted>(world: &World<S>) {
    for node in world.nodes() {
        let mut rng = world.rng("first boot", node.0.into());
        let delay_ms = match S::first_to_boot(world) {
            Some(first) if first == node => 0,
            Some(_) => rng.random_range(FOLLOWING_START_MS),
            None => rng.random_range(RACING_START_MS),
        };
        world.schedule(Duration::from_millis(delay_ms), Due::FirstBoot(node));
    }
}

/// Running nodes are left alone: a restart would hide one that is stuck.
fn heal<S: Hosted>(world: &World<S>) {
    world.end_faults(|_| true);
    for repair in world.repairs.take() {
        repair(world);
    }
    S::heal(world);
    for node in world.nodes() {
        world.start(node, Launch::Normal);
    }
    world.healed.set(Some(world.now()));
    world.faults.wake_waiters();
    world.record(General::Healed);
}

fn conclude<S: Hosted>(world: &World<S>, unfinished: Option<Unfinished>) -> Run<S> {
    world.budget.close();
    let mut judgement = S::judge(world, unfinished.is_none());
    let ledger = world.ledger.replace(Ledger::new(Vec::new()));
    for custom in world
        .options
        .invariants
        .iter()
        .filter(|_| unfinished.is_none())
    {
        if let Err(message) = (custom.check)(&ledger) {
            let property = Property::Custom(custom.name.clone());
            judgement.violations.push(Violation {
                property,
                at: world.now(),
                message,
                evidence: Vec::new(),
            });
        }
    }
    let mut hasher = Xxh3Default::new();
    (ledger.digest(), &judgement, &unfinished).hash(&mut hasher);
    Run {
        digest: hasher.digest(),
        ledger,
        judgement,
        unfinished,
        simulated: world.now(),
        fired: world.agenda.fired.take(),
        coverage: world.coverage.take(),
        log: world.log.as_ref().map(Log::take).unwrap_or_default(),
    }
}
