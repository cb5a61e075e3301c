//! Which process is running on this thread, and how its code reaches the world.

use std::{
    any::Any,
    cell::{Cell, RefCell},
    collections::BTreeMap,
    marker::PhantomData,
    panic::Location,
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use pinfall_seam::simulation;
use rand_chacha::ChaCha8Rng;
use tokio::sync::Notify;

use super::{
    Event, System,
    files::OpenFiles,
    libc_calls::{CLOCKS, Clocks, POLLS_LEFT},
};
use crate::ledger::{Node, Point, Source};
use crate::scenario::NodeName;
use crate::world::{CLIENTS, Process, START_UNIX_MS, World};

/// What a machine's monotonic clock reads when a run begins, so that code can subtract from it.
const UPTIME: Duration = Duration::from_secs(24 * 3600);

thread_local! {
    static CURRENT: RefCell<Option<Rc<dyn Any>>> = const { RefCell::new(None) };
}

/// What a node or a client knows of the run. It can be cloned into any of its tasks.
#[derive(Clone, Debug)]
pub struct Context<S> {
    node: Option<Node>,
    nodes: Arc<[NodeName]>,
    limits: Arc<BTreeMap<String, u64>>,
    system: PhantomData<S>,
}

impl<S: System> Context<S> {
    /// This node's name, which is also its host name. For a client, `client`.
    pub fn name(&self) -> &str {
        self.node
            .map_or("client", |node| &self.nodes[usize::from(node.0)])
    }

    /// The scenario's `cluster.nodes`.
    pub fn nodes(&self) -> &[NodeName] {
        &self.nodes
    }

    /// Adds an event to the run's history. A process that has been killed records nothing.
    #[track_caller]
    pub fn record(&self, event: S::Event) {
        if let Some(guest) = Guest::<S>::current() {
            let (world, node) = (&guest.world, guest.node());
            world.record_from(Some(Location::caller()), || {
                world.record(Event::Own { node, event })
            });
        }
    }

    /// This run's value of one of [`System::limits`]. It panics if there is none of that name.
    #[track_caller]
    pub fn limit(&self, name: &str) -> u64 {
        let limit = S::limits().into_iter().find(|limit| limit.name == name);
        let limit = limit.expect("`System::limits` lists every limit");
        self.limits.get(name).copied().unwrap_or(limit.usual)
    }
}

/// A node's process or the clients, as the seam serves it.
pub(super) struct Guest<S: System> {
    pub world: World<S>,
    /// The clients have none.
    pub process: Option<Rc<Process>>,
    pub random: RefCell<ChaCha8Rng>,
    pub files: OpenFiles,
    /// Something outside its runtime has woken one of its tasks.
    pub stirred: Rc<Notify>,
    /// How long a slow disk holds it up once its current task yields.
    pub stall: Cell<Duration>,
    /// Its tasks are being dropped.
    pub closing: Cell<bool>,
}

impl<S: System> Guest<S> {
    pub fn new(world: &World<S>, process: Option<Rc<Process>>) -> Rc<Self> {
        let boot = process
            .as_ref()
            .map_or(u64::MAX, |process| process.boot.number.into());
        let stirred = process
            .as_ref()
            .map_or_else(|| world.own.stirred.clone(), |_| Rc::default());
        Rc::new(Self {
            world: world.clone(),
            process,
            random: world.rng("boot", boot).into(),
            files: OpenFiles::default(),
            stirred,
            stall: Cell::default(),
            closing: Cell::new(false),
        })
    }

    /// The one whose code is running, unless it has been killed.
    pub fn current() -> Option<Rc<Self>> {
        let guest = CURRENT.with_borrow(Clone::clone)?.downcast::<Self>().ok();
        guest.filter(|guest| guest.is_alive())
    }

    pub fn is_alive(&self) -> bool {
        !self.closing.get()
            && self
                .process
                .as_ref()
                .is_none_or(|process| !process.is_dead())
    }

    pub fn node(&self) -> Option<Node> {
        self.process.as_ref().map(|process| process.boot.node)
    }

    pub fn host(&self) -> crate::engine::Host {
        self.node().map_or(CLIENTS, |node| self.world.host(node))
    }

    pub fn context(&self) -> Context<S> {
        Context {
            node: self.node(),
            nodes: self.world.plan().nodes().into(),
            limits: self.world.plan().setup.limits.clone().into(),
            system: PhantomData,
        }
    }

    pub fn monotonic(&self) -> Duration {
        self.node()
            .map_or(self.world.now(), |node| self.world.monotonic(node))
    }

    /// Lets steps act on it. Its code cannot be stopped in the middle of a poll: after a kill it
    /// runs on to its next `await`, and nothing that it does has any effect.
    pub fn stand_at(&self, point: Point, source: Option<Source>) {
        if let Some(process) = self.process.as_ref().filter(|_| self.is_alive()) {
            self.world.stand_at(process, point, source);
            self.stop_unless_running();
        }
    }

    pub fn stop_unless_running(&self) {
        if self
            .process
            .as_ref()
            .is_some_and(|process| process.is_dead() || process.is_paused())
        {
            POLLS_LEFT.set(0);
        }
    }

    /// Runs its code, on its machine.
    pub fn enter<T>(self: &Rc<Self>, code: impl FnOnce() -> T) -> T {
        struct Leave;
        impl Drop for Leave {
            fn drop(&mut self) {
                CLOCKS.set(None);
                CURRENT.set(None);
                simulation::CURRENT.set(None);
            }
        }
        let true_ms = START_UNIX_MS + self.world.now().as_millis() as i64;
        let wall_ms = self.node().map_or(true_ms, |node| self.world.wall_ms(node));
        let wall = Duration::from_millis(wall_ms.try_into().unwrap_or(0));
        CLOCKS.set(Some(Clocks {
            monotonic: UPTIME + self.monotonic(),
            wall,
        }));
        CURRENT.set(Some(self.clone()));
        simulation::CURRENT.set(Some(self.clone()));
        let _leave = Leave;
        code()
    }
}
