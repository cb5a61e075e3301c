//! Tells the core how to run the gateway.

use std::{
    rc::{Rc, Weak},
    time::Duration,
};

use futures_util::future::LocalBoxFuture;
use pinfall_core::{
    engine::EngineKind,
    ledger::{General, Loss},
    world::{self as core, Firing, Hosted, Process},
};

use super::{Options, OwnOptions, Run, World, actors, env, handle::State, perform::perform, real};
use crate::{
    Gateway,
    check::{Ending, Judgement},
    ledger::{Boot, Event, Node},
    scenario::{Action, Plan},
};

/// How often the judge is asked whether to go on.
const REVIEW_EVERY: Duration = Duration::from_secs(5);
const REVIEW_REAL_EVERY: Duration = Duration::from_millis(500);

type Core = core::World<Gateway>;

impl Hosted for Gateway {
    type Event = Event;
    type State = State;
    type Options = OwnOptions;

    fn accepts(_: EngineKind) -> Result<(), &'static str> {
        Ok(())
    }

    fn state(plan: &Plan, options: &Options) -> State {
        State::new(plan, options)
    }

    fn run(plan: &Plan, seed: u64, options: &Options) -> Run {
        if options.engine == EngineKind::Real {
            return real::run(plan, seed, options);
        }
        let (run, state) = core::run(plan, seed, options, |_| {});
        state.into_iter().for_each(State::recycle);
        run
    }

    fn flags(options: &OwnOptions) -> String {
        let program = options.gateway.iter().map(|path| path.to_string_lossy());
        program
            .map(|path| format!(" --gateway {}", shlex::try_quote(&path).unwrap_or_default()))
            .collect()
    }

    fn begin(world: &Core) {
        actors::start(&World(world.clone()));
    }

    fn first_to_boot(world: &Core) -> Option<Node> {
        world.node_named(world.plan().setup.cluster.leader.as_ref()?)
    }

    fn boot(core: &Core, process: &Rc<Process>) {
        let world = World(core.clone());
        match world.real() {
            Some(_) => core.spawn_in(process, Box::pin(world.real_main(process.clone()))),
            None => core.spawn_in(process, Box::pin(main(world, process.clone()))),
        }
    }

    fn perform(firing: &Firing<Self>, action: &Action) -> bool {
        perform(&World(firing.world.clone()), firing, action)
    }

    fn heal(world: &Core) {
        actors::heal(&World(world.clone()));
    }

    fn wind_down(world: &Core) -> LocalBoxFuture<'_, ()> {
        let world = World(world.clone());
        let pause = world.real().map_or(REVIEW_EVERY, |_| REVIEW_REAL_EVERY);
        Box::pin(async move {
            let stored = || world.judge(|judge, _| judge.kinds_stored());
            loop {
                world.sleep(pause).await;
                match world.judge(|judge, ledger| judge.ending(ledger, world.now())) {
                    Ending::Over => return actors::look_last(&world).await,
                    Ending::AtRest if world.may_end_at_rest(stored) => return,
                    Ending::AtRest | Ending::Busy => {}
                }
            }
        })
    }

    fn has_failed(world: &Core) -> bool {
        World(world.clone()).judge(|judge, _| !judge.violations().is_empty())
    }

    fn before_fork(world: &Core) {
        // Whoever asks for the judge brings it up to date.
        World(world.clone()).judge(|_, _| ());
    }

    fn judge(world: &Core, finished: bool) -> Judgement {
        let world = World(world.clone());
        if !finished {
            let violations = world.judge(|judge, _| judge.violations().to_vec());
            return Judgement {
                violations,
                ..Judgement::default()
            };
        }
        report_missing_refusals(&world);
        let judge = world.own.judge.take().expect("a run concludes once");
        judge.finish(&world.ledger(), world.now())
    }

    fn leader(world: &Core) -> Option<Node> {
        World(world.clone()).leader()
    }

    fn owner(world: &Core, session: &str) -> Option<Node> {
        World(world.clone()).owner(session)
    }

    fn before_record(world: &Core) {
        if let Some(real) = world.own.real.get() {
            real.catch_up(&World(world.clone()));
        }
    }

    fn paused(world: &Core, node: Node, paused: bool) {
        if let Some(real) = world.own.real.get() {
            real.set_paused(node, paused);
        }
    }

    fn before_kill(world: &Core, boot: Boot, power: bool) {
        let world = World(world.clone());
        for transaction in world
            .stores(boot.node)
            .submitted
            .take()
            .iter()
            .filter_map(Weak::upgrade)
        {
            transaction.race_the_kill();
        }
        world.bring_back_unsynced(boot, power);
    }

    fn before_end(world: &Core, boot: Boot) {
        if let Some(real) = world.own.real.get() {
            real.end(&World(world.clone()), boot);
        }
    }

    fn after_end(world: &Core, boot: Boot, how: &General) {
        let world = World(world.clone());
        match how {
            General::Killed { power: false, .. } | General::Panicked { .. } => {
                actors::orphan_agents(&world, boot)
            }
            General::Killed { .. } => actors::end_agents(&world, |it| it.boot.node == boot.node),
            _ => actors::end_agents(&world, |it| it.boot == boot),
        }
    }

    fn back_up(world: &Core, node: Node) {
        World(world.clone()).stores(node).database.back_up();
    }

    fn replace_disk(world: &Core, node: Node, loss: Loss) {
        let world = World(world.clone());
        world.stores(node).volatile.take();
        world.stores(node).database.lose(loss == Loss::Older);
    }

    fn after_power_loss(world: &Core, node: Node) {
        World(world.clone()).with_files(node, None, |files| files.report_reverted());
    }
}

/// What the gateway's `main` does in production.
async fn main(world: World, process: Rc<Process>) {
    let (boot, must_refuse) = (process.boot, process.must_refuse.is_some());
    let config = actors::config(&world, boot.node, must_refuse);
    let env = env::for_process(&world, &process);
    let outcome = pinfall_gateway::run(env, config, process.shutdown.notified()).await;
    let error = outcome.err().map(|error| error.to_string().into());
    world.process_ended(
        &process,
        General::Exited {
            boot,
            error,
            must_refuse,
        },
    );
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
