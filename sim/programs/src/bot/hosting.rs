//! Runs a bot in a world.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::BTreeSet,
    io,
    net::Ipv4Addr,
    rc::Rc,
    sync::atomic::Ordering::Relaxed,
    time::Duration,
};

use futures_util::future::LocalBoxFuture;
use pinfall_core::{
    engine::EngineKind,
    explore::Suite,
    judge::Judgement,
    ledger::{Boot, General, Loss, Node},
    report::page::{Extras, Lane},
    world::{self, Firing, Hosted, Launch, Process, SERVICE},
};
use pinfall_telegram::{self as telegram, Answer, Clock, Model, Server, Setup};
use rand::RngExt;
use tokio::sync::Notify;

use super::{
    Bot, Ledger, Plan, World, judge,
    link::HTTPS_PORT,
    options::Options,
    people::{self, People},
    process::{self, Running},
    wire::Wires,
};
use crate::{
    action::Action,
    event::{BOT, Event},
    trace::{Access, Sandbox},
};

/// A bot that keeps ending by itself is started again this often.
const RESTARTS: u32 = 3;

#[derive(Default)]
pub struct State {
    server: RefCell<Option<Server>>,
    sandbox: OnceCell<Rc<Sandbox>>,
    pub running: RefCell<Option<Running>>,
    pub wires: Rc<Wires>,
    /// Closes the bot's connections.
    pub reset: Notify,
    pub resets: Cell<u64>,
    pub people: People,
    /// Whether any start has polled, and whether the latest has.
    pub has_polled: Cell<bool>,
    pub is_polling: Cell<bool>,
    /// Whether the sandbox lacks what the node's disk now holds.
    pub disk_has_changed: Cell<bool>,
    /// Its standard output, over all its starts.
    pub printed: RefCell<Vec<u8>>,
    pub hangs: Cell<bool>,
    exits: Cell<u32>,
    /// The latest sign of work, or the end of a wait that Telegram asked for.
    busy_until: Cell<Duration>,
    pub doubts: RefCell<BTreeSet<String>>,
    /// What the sandbox kept it from doing.
    pub notes: RefCell<BTreeSet<String>>,
}

impl State {
    pub fn server(&self) -> Server {
        self.server
            .borrow()
            .clone()
            .expect("Telegram starts before anything else")
    }

    pub fn sandbox(&self, options: &Options) -> io::Result<Rc<Sandbox>> {
        if let Some(sandbox) = self.sandbox.get() {
            return Ok(sandbox.clone());
        }
        let sandbox = Sandbox::new(
            Access::ReadOnly,
            &[options.address, (Ipv4Addr::LOCALHOST, HTTPS_PORT).into()],
        )?;
        Ok(self.sandbox.get_or_init(|| sandbox.into()).clone())
    }

    /// Whether it has ended by itself, and would only do so again.
    pub fn is_given_up(&self) -> bool {
        self.hangs.get() || self.exits.get() > if self.has_polled.get() { RESTARTS } else { 0 }
    }
}

struct WorldClock(World);

impl Clock for WorldClock {
    fn now(&self) -> Duration {
        self.0.now()
    }

    fn sleep_until(&self, deadline: Duration) -> LocalBoxFuture<'static, ()> {
        self.0.sleep_until(deadline)
    }
}

/// The server and the world refer to each other. Dropping this, with its task, frees both.
struct Serving(World);

impl Drop for Serving {
    fn drop(&mut self) {
        self.0.own.server.take();
    }
}

fn observe(world: &World, event: telegram::Event) {
    let wait = match &event {
        telegram::Event::CallAnswered {
            answer: Answer::Error { retry_after, .. },
            ..
        } => retry_after.unwrap_or_default(),
        _ => Duration::ZERO,
    };
    if !event.is_routine() {
        world
            .own
            .busy_until
            .update(|until| until.max(world.now() + wait));
    }
    world.record(Event::Telegram(event));
}

impl Hosted for Bot {
    type Event = Event;
    type State = State;
    type Options = Options;

    const REPLAYS: bool = false;

    fn accepts(engine: EngineKind) -> Result<(), &'static str> {
        (engine == EngineKind::default())
            .then_some(())
            .ok_or("a bot runs on the default engine")
    }

    fn state(_: &Plan, _: &world::Options<Self>) -> State {
        State {
            disk_has_changed: true.into(),
            ..State::default()
        }
    }

    fn flags(options: &Options) -> String {
        options.to_flags()
    }

    fn begin(world: &World) {
        world
            .machine(BOT)
            .disk
            .replace(world.options.own.launch.files.to_disk());
        let mut model = Model::new(
            Setup::limited(world.plan().setup.rate_limit),
            world.rng("telegram", 0).random(),
        );
        world
            .own
            .people
            .gather(&mut model, world.plan().setup.cluster.sessions.keys());
        let observer = world.clone();
        let server = Server::new(model, WorldClock(world.clone()), move |event| {
            observe(&observer, event)
        });
        world.own.server.replace(Some(server.clone()));
        let serving = Serving(world.clone());
        world.spawn_on(SERVICE, async move {
            let _serving = serving;
            server.run_timers().await;
        });
    }

    fn start_up_patience(options: &Options) -> Duration {
        options.patience()
    }

    fn first_to_boot(_: &World) -> Option<Node> {
        Some(BOT)
    }

    fn boot(world: &World, process: &Rc<Process>) {
        world.own.busy_until.update(|until| until.max(world.now()));
        world.own.is_polling.set(false);
        match world.own.is_given_up() {
            true => world.process_ended(
                process,
                General::Killed {
                    boot: process.boot,
                    power: false,
                },
            ),
            false => world.spawn_in(
                process,
                Box::pin(process::run(world.clone(), process.clone())),
            ),
        }
    }

    fn perform(firing: &Firing<Self>, action: &Action) -> bool {
        let world = firing.world;
        match action {
            Action::Stop(on) => firing.on_running(&on.node, |node| world.stop(node)),
            Action::Start(_) => firing.on_each(
                Vec::from_iter(world.can_start(BOT).then_some(BOT)),
                |node| world.start(node, Launch::Normal),
            ),
            _ => firing.on_each(vec![firing.step.clone()], |step| {
                world.own.people.waiting.borrow_mut().push(step);
                people::act(world);
            }),
        }
    }

    fn heal(world: &World) {
        world.own.people.stop_waiting();
        world.own.server().with(Model::heal);
        world.own.busy_until.update(|until| until.max(world.now()));
    }

    fn wind_down(world: &World) -> LocalBoxFuture<'_, ()> {
        let options = &world.options.own;
        Box::pin(async move {
            let end = world
                .now()
                .saturating_add(options.settle())
                .saturating_add(options.patience());
            while world.now() < end
                && world.own.has_polled.get()
                && !world.own.is_given_up()
                && !options.interrupted.load(Relaxed)
            {
                let is_quiet =
                    world.now() >= world.own.busy_until.get().saturating_add(options.settle());
                if is_quiet && world.own.is_polling.get() && !judge::is_owed(world) {
                    return;
                }
                world
                    .sleep(
                        options
                            .settle()
                            .clamp(Duration::from_millis(10), Duration::from_secs(5)),
                    )
                    .await;
            }
        })
    }

    fn judge(world: &World, finished: bool) -> Judgement {
        process::end(world);
        judge::judge(world, finished)
    }

    fn leader(_: &World) -> Option<Node> {
        Some(BOT)
    }

    fn owner(_: &World, _: &str) -> Option<Node> {
        Some(BOT)
    }

    fn reset(world: &World, _: Node) {
        world.own.resets.update(|resets| resets + 1);
        world.own.reset.notify_waiters();
    }

    fn before_end(world: &World, _: Boot) {
        process::end(world);
    }

    fn after_end(world: &World, boot: Boot, how: &General) {
        if let General::Exited { error: Some(_), .. } = how {
            world
                .own
                .exits
                .update(|exits| exits + u32::from(!world.has_failed_a_write(boot)));
            if !world.own.is_given_up() {
                world.supervise(boot);
            }
        }
    }

    fn after_power_loss(world: &World, _: Node) {
        world.own.disk_has_changed.set(true);
    }

    fn replace_disk(world: &World, _: Node, loss: Loss) {
        // A new machine has the bot's code.
        if loss == Loss::Empty || world.machine(BOT).disk.borrow().names().is_empty() {
            world
                .machine(BOT)
                .disk
                .replace(world.options.own.launch.files.to_disk());
        }
        world.own.disk_has_changed.set(true);
    }
}

impl Suite for Bot {
    fn page(ledger: &Ledger) -> Extras {
        let placed = ledger.entries().iter().map(|entry| match entry.event {
            Event::Telegram(_) => (Lane::Service, false),
            Event::StepSent { .. } => (Lane::Users, false),
            Event::Refused(_) => (Lane::Service, true),
            _ => (Lane::Node(BOT), false),
        });
        Extras {
            placed: placed.collect(),
            ..Extras::default()
        }
    }
}
