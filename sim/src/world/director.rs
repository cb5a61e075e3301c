//! The course of a run: start the cluster, follow the plan, end the faults, settle, and judge.

use std::hash::Hash;
use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Either, select};
use rand::RngExt;
use xxhash_rust::xxh3::Xxh3Default;

use super::agenda::Due;
use super::log::Log;
use super::machine::Launch;
use super::{Run, Unfinished, World, actors};
use crate::check::{Judgement, Settling};
use crate::ledger::Event;

/// How often the judge is asked whether to go on.
const REVIEW_EVERY: Duration = Duration::from_secs(5);
const REVIEW_REAL_EVERY: Duration = Duration::from_millis(500);
/// When nodes first boot: close enough to race for the lease, unless one is named to win it.
const RACING_START_MS: std::ops::Range<u64> = 0..20;
const FOLLOWING_START_MS: std::ops::Range<u64> = 400..600;

pub(super) async fn direct(world: World) -> Run {
    let story = pin!(async {
        actors::start(&world);
        schedule_first_boots(&world);
        world.follow_plan().await;
        heal(&world);
        settle(&world).await;
    });
    let unfinished = match select(pin!(world.budget.exceeded()), story).await {
        Either::Left((overrun, _)) => Some(overrun),
        Either::Right(_) => None,
    };
    conclude(&world, unfinished)
}

fn schedule_first_boots(world: &World) {
    for node in world.nodes() {
        let mut rng = world.rng("first boot", node.0.into());
        let delay_ms = match &world.plan().cluster.leader {
            Some(leader) if leader.as_str() == world.name(node) => 0,
            Some(_) => rng.random_range(FOLLOWING_START_MS),
            None => rng.random_range(RACING_START_MS),
        };
        world.schedule(Duration::from_millis(delay_ms), Due::FirstBoot(node));
    }
}

/// Running nodes are left alone: a restart would hide one that is stuck.
fn heal(world: &World) {
    world.end_faults(|_| true);
    for damage in world.faults.backups.take() {
        world.restore(&damage);
    }
    actors::heal(world);
    for node in world.nodes() {
        world.start(node, Launch::Normal);
    }
    world.healed.set(true);
    world.record(Event::Healed);
}

/// Returns when the run has settled or patience has run out.
async fn settle(world: &World) {
    let pause = world.real().map_or(REVIEW_EVERY, |_| REVIEW_REAL_EVERY);
    loop {
        world.sleep(pause).await;
        if world.judge(|judge, ledger| judge.settling(ledger, world.now())) == Settling::Over {
            return;
        }
    }
}

fn conclude(world: &World, unfinished: Option<Unfinished>) -> Run {
    world.budget.close();
    if unfinished.is_none() {
        report_missing_refusals(world);
    }
    let violations = world.judge(|judge, _| judge.violations().to_vec());
    let judge = world.judge.take().expect("a run concludes once");
    let ledger = world.ledger.take();
    let judgement = match unfinished {
        None => judge.finish(&ledger, world.now()),
        Some(_) => Judgement {
            violations,
            ..Judgement::default()
        },
    };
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

fn report_missing_refusals(world: &World) {
    for node in world.nodes() {
        if let Some(step) = world
            .machine(node)
            .process()
            .and_then(|process| process.must_refuse)
        {
            let name = world.name(node);
            let seen = format!("node {name} did not refuse to start with another bot's token");
            let failure = Some(seen.into());
            world.record(Event::Checked { step, failure });
        }
    }
}
