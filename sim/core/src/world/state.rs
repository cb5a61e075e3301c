//! The state of one run, and the handle through which everything in it acts.

use std::cell::{Cell, Ref, RefCell};
use std::future::poll_fn;
use std::ops::Deref;
use std::rc::Rc;
use std::task::{Poll, ready};
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Coverage, Hosted, Machine, Options, agenda::Agenda, budget::Budget, faults::Faults, log::Log,
};
use crate::engine::{Engine, Host, Topology};
use crate::ledger::{Index, Ledger, Node, StepId};
use crate::scenario::Plan;

/// Whoever uses the system. No partition cuts them off.
pub const CLIENTS: Host = Host(0);
/// The outside service that the nodes call, if there is one.
pub const SERVICE: Host = Host(1);
const FIRST_NODE: u16 = 2;

/// A cheap handle on the run.
#[derive(Clone)]
pub struct World<S: Hosted>(Rc<State<S>>);

type Repair<S> = Box<dyn Fn(&World<S>)>;

/// What a [`World`] holds.
pub struct State<S: Hosted> {
    pub engine: Rc<dyn Engine>,
    pub options: Options<S>,
    pub faults: Faults,
    pub budget: Budget,
    pub coverage: RefCell<Coverage>,
    pub log: Option<Log>,
    pub own: S::State,
    pub(super) ledger: RefCell<Ledger<S::Event>>,
    pub(super) machines: Vec<Machine>,
    pub(super) boots: Cell<u32>,
    pub(super) agenda: Agenda,
    pub(super) repairs: RefCell<Vec<Repair<S>>>,
    pub(super) healed: Cell<Option<Duration>>,
    plan: Plan<S>,
    seed: Cell<u64>,
}

impl<S: Hosted> Deref for World<S> {
    type Target = State<S>;

    fn deref(&self) -> &State<S> {
        &self.0
    }
}

pub fn topology<S: Hosted>(plan: &Plan<S>, seed: u64) -> Topology {
    Topology {
        hosts: FIRST_NODE + plan.nodes().len() as u16,
        latency: plan.network.latency.min..=plan.network.latency.max,
        rng: stream(seed, "network", 0),
    }
}

/// Streams are independent, so an extra draw from one leaves all others alone.
pub(super) fn stream(seed: u64, purpose: &str, key: u64) -> ChaCha8Rng {
    let words = [seed, xxh3_64(purpose.as_bytes()), key, 0].map(u64::to_le_bytes);
    ChaCha8Rng::from_seed(words.as_flattened().try_into().expect("32 bytes"))
}

impl<S: Hosted> World<S> {
    pub fn new(
        engine: Rc<dyn Engine>,
        plan: Plan<S>,
        seed: u64,
        options: Options<S>,
        log: Option<Log>,
    ) -> Self {
        let names = plan.nodes().iter().map(ToString::to_string);
        let nodes = (0..plan.nodes().len() as u8).map(Node);
        Self(Rc::new(State {
            engine,
            own: S::state(&plan, &options),
            options,
            ledger: RefCell::new(Ledger::new(names.collect())),
            machines: nodes.map(|node| Machine::new(node, seed)).collect(),
            boots: Cell::new(0),
            agenda: Agenda::default(),
            faults: Faults::default(),
            repairs: RefCell::default(),
            budget: Budget::default(),
            coverage: RefCell::default(),
            healed: Cell::new(None),
            log,
            plan,
            seed: seed.into(),
        }))
    }

    pub(super) fn into_own(self) -> Option<S::State> {
        Rc::into_inner(self.0).map(|state| state.own)
    }

    pub fn plan(&self) -> &Plan<S> {
        &self.plan
    }

    /// Whether the scenario's time is up and its faults have ended.
    pub fn healed(&self) -> bool {
        self.healed_at().is_some()
    }

    /// A sweep can end a branch's time early, so this is what to go by, and not the plan's duration.
    pub fn healed_at(&self) -> Option<Duration> {
        self.healed.get()
    }

    pub async fn until_healed(&self) {
        self.faults.wait_until(|| self.healed()).await;
    }

    /// A random stream of its own for each `purpose` and `key`, such as a step's id.
    pub fn rng(&self, purpose: &str, key: u64) -> ChaCha8Rng {
        stream(self.seed.get(), purpose, key)
    }

    /// Changes the luck of all that is still to come: latencies, delays, and what steps draw.
    pub(super) fn reseed(&self, step: StepId) {
        self.seed.set(self.rng("reseed", step.0).next_u64());
        self.engine.reseed(self.rng("network", 0));
        for process in self.machines.iter().filter_map(Machine::process) {
            process
                .scheduling
                .replace(self.rng("scheduling", process.boot.number.into()));
        }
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

    /// Starts a task that belongs to no process.
    pub fn spawn_on(&self, host: Host, task: impl Future<Output = ()> + 'static) {
        self.engine.spawn(host, self.budgeted(task));
    }

    /// Makes `task` count against the run's budget.
    pub fn budgeted(
        &self,
        task: impl Future<Output = ()> + 'static,
    ) -> LocalBoxFuture<'static, ()> {
        let (world, mut task) = (self.clone(), Box::pin(task));
        let budgeted = poll_fn(move |cx| {
            ready!(world.poll_turn(None));
            task.as_mut().poll(cx)
        });
        Box::pin(budgeted)
    }

    /// Precedes each poll of each task. Pending for ever once the budget is spent.
    pub fn poll_turn(&self, node: Option<Node>) -> Poll<()> {
        let now = self.now();
        self.ledger.borrow_mut().begin_poll();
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

    pub fn record(&self, event: impl Into<S::Event>) -> Index {
        S::before_record(self);
        self.append(event.into())
    }

    /// Records without [`Hosted::before_record`].
    pub fn append(&self, event: S::Event) -> Index {
        let index = self.ledger.borrow_mut().record(self.now(), event);
        self.budget.count_events(index + 1);
        if let Some(log) = &self.log {
            log.recorded(index + 1);
        }
        index
    }

    /// Do not hold it across `record` or an `await`.
    pub fn ledger(&self) -> Ref<'_, Ledger<S::Event>> {
        self.ledger.borrow()
    }

    pub fn host(&self, node: Node) -> Host {
        Host(FIRST_NODE + u16::from(node.0))
    }
}
