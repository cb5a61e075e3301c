//! The state of one run, and the handle through which everything in it acts.

use std::cell::{Cell, OnceCell, Ref, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::ops::Deref;
use std::rc::Rc;
use std::task::{Poll, ready};
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use xxhash_rust::xxh3::xxh3_64;

use super::actors::{self, Actors};
use super::agenda::Agenda;
use super::budget::Budget;
use super::disk::Sqlite;
use super::faults::Faults;
use super::log::Log;
use super::machine::Machine;
use super::real::Real;
use super::{Coverage, Guard, Options};
use crate::check::Judge;
use crate::engine::{Engine, Host, Listener, Stream, Topology};
use crate::ledger::{Boot, Event, Index, Ledger, Node, Store};
use crate::scenario::Plan;

/// People, producers and the operator. No partition cuts them off.
const CLIENTS: Host = Host(0);
pub(super) const TELEGRAM: Host = Host(1);
const FIRST_NODE: u16 = 2;
pub(super) const TELEGRAM_PORT: u16 = 80;

/// A cheap handle on the run.
#[derive(Clone)]
pub(crate) struct World(Rc<State>);

pub(crate) struct State {
    pub(super) engine: Rc<dyn Engine>,
    pub(super) without: Option<Guard>,
    pub(super) ledger: RefCell<Ledger>,
    /// Taken when the run ends.
    pub(super) judge: RefCell<Option<Judge>>,
    pub(super) machines: Vec<Machine>,
    pub(super) authority: Sqlite,
    pub(super) boots: Cell<u32>,
    pub(super) agenda: Agenda,
    pub(super) faults: Faults,
    pub(super) budget: Budget,
    pub(super) coverage: RefCell<Coverage>,
    pub(super) healed: Cell<bool>,
    pub(super) log: Option<Log>,
    /// By the node's address, for its connections to Telegram.
    pub(super) writers: RefCell<BTreeMap<SocketAddr, Writer>>,
    pub(super) real: OnceCell<Real>,
    plan: Plan,
    seed: u64,
    actors: Actors,
}

/// Who last wrote to a connection, and when.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Writer {
    pub boot: Boot,
    pub at: Duration,
}

impl Deref for World {
    type Target = State;

    fn deref(&self) -> &State {
        &self.0
    }
}

pub(super) fn topology(plan: &Plan, seed: u64) -> Topology {
    Topology {
        hosts: FIRST_NODE + plan.cluster.nodes.len() as u16,
        latency: plan.network.latency.min..=plan.network.latency.max,
        rng: stream(seed, "network", 0),
    }
}

/// Streams are independent, so an extra draw from one leaves all others alone.
pub(super) fn stream(seed: u64, purpose: &str, key: u64) -> ChaCha8Rng {
    let words = [seed, xxh3_64(purpose.as_bytes()), key, 0].map(u64::to_le_bytes);
    ChaCha8Rng::from_seed(words.as_flattened().try_into().expect("32 bytes"))
}

impl World {
    pub(super) fn new(
        engine: Rc<dyn Engine>,
        plan: Plan,
        seed: u64,
        options: Options,
        log: Option<Log>,
    ) -> Self {
        let names = plan.cluster.nodes.iter().map(ToString::to_string);
        let nodes = (0..plan.cluster.nodes.len() as u8).map(Node);
        let mut judge = Judge::new(actors::judge_setup(&plan, options.invariants), &plan);
        if options.only_people {
            judge.judge_only_people();
        }
        Self(Rc::new(State {
            engine,
            without: options.without,
            ledger: RefCell::new(Ledger::new(names.collect())),
            judge: RefCell::new(Some(judge)),
            machines: nodes.map(|node| Machine::new(node, seed)).collect(),
            authority: Sqlite::new(Store::Authority),
            boots: Cell::new(0),
            agenda: Agenda::default(),
            faults: Faults::default(),
            budget: Budget::default(),
            coverage: RefCell::default(),
            healed: Cell::new(false),
            log,
            writers: RefCell::default(),
            real: OnceCell::new(),
            actors: Actors::default(),
            plan,
            seed,
        }))
    }

    /// Hands the databases on to the next run. Every task of this one must be gone.
    pub(super) fn recycle(self) {
        if let Some(state) = Rc::into_inner(self.0) {
            state.authority.recycle();
            for machine in state.machines {
                machine.database.recycle();
            }
        }
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn actors(&self) -> &Actors {
        &self.actors
    }

    /// Whether the scenario's time is up and its faults have ended.
    pub fn healed(&self) -> bool {
        self.healed.get()
    }

    /// A random stream of its own for each `purpose` and `key`, such as a step's id.
    pub fn rng(&self, purpose: &str, key: u64) -> ChaCha8Rng {
        stream(self.seed, purpose, key)
    }

    /// True time since the start.
    pub fn now(&self) -> Duration {
        self.engine.now()
    }

    pub fn sleep(&self, time: Duration) -> LocalBoxFuture<'static, ()> {
        self.engine.sleep(time)
    }

    pub fn sleep_until(&self, at: Duration) -> LocalBoxFuture<'static, ()> {
        self.engine.sleep_until(at)
    }

    /// `None` if `limit` passes first.
    pub async fn timeout<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        self.engine.timeout(limit, work).await
    }

    /// Starts a task on the clients' host.
    pub fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        self.spawn_on(CLIENTS, task);
    }

    /// Starts a task on Telegram's host.
    pub fn spawn_telegram(&self, task: impl Future<Output = ()> + 'static) {
        self.spawn_on(TELEGRAM, task);
    }

    pub(super) fn spawn_on(&self, host: Host, task: impl Future<Output = ()> + 'static) {
        let (world, mut task) = (self.clone(), Box::pin(task));
        let budgeted = poll_fn(move |cx| {
            ready!(world.poll_turn(None));
            task.as_mut().poll(cx)
        });
        self.engine.spawn(host, Box::pin(budgeted));
    }

    /// Precedes each poll of each task. Pending for ever once the budget is spent.
    pub(super) fn poll_turn(&self, node: Option<Node>) -> Poll<()> {
        let now = self.now();
        if let Some(log) = &self.log {
            log.running(node, now);
        }
        if self
            .budget
            .allows_poll(now, node.map(|node| self.name(node)))
        {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }

    pub fn record(&self, event: Event) -> Index {
        if let Some(real) = self.real() {
            real.catch_up(self);
        }
        self.append(event)
    }

    pub(super) fn append(&self, event: Event) -> Index {
        let index = self.ledger.borrow_mut().record(self.now(), event);
        self.budget.count_events(index + 1);
        if let Some(log) = &self.log {
            log.recorded(index + 1);
        }
        index
    }

    /// Do not hold it across `record` or an `await`.
    pub fn ledger(&self) -> Ref<'_, Ledger> {
        self.ledger.borrow()
    }

    /// Consults the judge, which has seen every event so far.
    pub fn judge<T>(&self, ask: impl FnOnce(&mut Judge, &Ledger) -> T) -> T {
        let (mut judge, ledger) = (self.judge.borrow_mut(), self.ledger());
        let judge = judge.as_mut().expect("the run is not over");
        judge.observe(&ledger);
        ask(judge, &ledger)
    }

    pub(super) fn host(&self, node: Node) -> Host {
        Host(FIRST_NODE + u16::from(node.0))
    }

    /// Connects a client to a node's socket. Refused if it is down; silent if it has no power.
    pub async fn connect(&self, node: Node) -> io::Result<Box<dyn Stream>> {
        let address = self.host(node).address(self.machine(node).client_port());
        self.engine.connect(CLIENTS, address).await
    }

    /// Opens the port at which the nodes expect Telegram. For a task on Telegram's host.
    pub async fn listen_telegram(&self) -> Box<dyn Listener> {
        let listener = self.engine.listen(TELEGRAM, TELEGRAM_PORT).await;
        listener.expect("Telegram listens once")
    }

    /// Who wrote the request that is now arriving at Telegram from `peer`, and when.
    pub fn writer(&self, peer: SocketAddr) -> Option<Writer> {
        self.writers.borrow().get(&peer).copied()
    }
}
