//! What the suite keeps during one run, and the handle through which everything in it acts.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::BTreeMap,
    io,
    net::SocketAddr,
    ops::Deref,
    rc::Weak,
    time::Duration,
};

use pinfall_core::engine::{Listener, Stream};
use pinfall_core::world::{self as core, CLIENTS, Launch, SERVICE};
use pinfall_gateway::env::{Guard, Op};
use rusqlite::{OptionalExtension, Params};

use super::{
    Options,
    actors::{self, Actors},
    disk::{Sqlite, Volatile},
    env::Transaction,
    real::Real,
};
use crate::{
    Gateway,
    check::Judge,
    ledger::{Boot, Ledger, Node, Store},
    scenario::Plan,
};

pub(super) const TELEGRAM_PORT: u16 = 80;

/// The core's handle on the run, with what the gateway adds to it.
#[derive(Clone)]
pub(crate) struct World(pub core::World<Gateway>);

impl Deref for World {
    type Target = core::World<Gateway>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

pub struct State {
    pub(super) without: Option<Guard>,
    /// Taken when the run ends.
    pub(super) judge: RefCell<Option<Judge>>,
    pub(super) authority: Sqlite,
    /// The paused process that holds the authority's write lock.
    pub(super) write_lock: Cell<Option<Boot>>,
    /// By the node's address, for its connections to Telegram.
    pub(super) writers: RefCell<BTreeMap<SocketAddr, Writer>>,
    pub(super) real: OnceCell<Real>,
    stores: Vec<Stores>,
    actors: Actors,
}

/// What a node has beside its machine.
pub(super) struct Stores {
    pub database: Sqlite,
    pub volatile: RefCell<Volatile>,
    /// The version that its next boot runs.
    pub version: Cell<u32>,
    /// The outward call that it has just announced.
    pub calling: Cell<Option<Op>>,
    /// The second of its latest read, and how many it has made in that.
    pub reads: Cell<(u64, u32)>,
    /// Its writes to SQLite that may not have been applied yet.
    pub submitted: RefCell<Vec<Weak<Transaction>>>,
}

/// Who last wrote to a connection, and when.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Writer {
    pub boot: Boot,
    pub at: Duration,
}

/// Each boot listens on a port of its own, because engines may not free the last one.
pub(super) fn port_of(boot: u32) -> u16 {
    1000 + (boot % 40_000) as u16
}

impl State {
    pub(super) fn new(plan: &Plan, options: &Options) -> Self {
        let mut judge = Judge::new(actors::judge_setup(plan), plan);
        if options.own.only_people {
            judge.judge_only_people();
        }
        let stores = |node| Stores {
            database: Sqlite::new(Store::Local(Node(node))),
            volatile: RefCell::default(),
            version: Cell::new(1),
            calling: Cell::new(None),
            reads: Cell::default(),
            submitted: RefCell::default(),
        };
        Self {
            without: options
                .without
                .map(|name| name.parse().expect("it is from the vocabulary")),
            judge: RefCell::new(Some(judge)),
            authority: Sqlite::new(Store::Shared),
            write_lock: Cell::new(None),
            writers: RefCell::default(),
            real: OnceCell::new(),
            stores: (0..plan.nodes().len() as u8).map(stores).collect(),
            actors: Actors::default(),
        }
    }

    /// Hands the databases on to the next run.
    pub(super) fn recycle(self) {
        self.authority.recycle();
        for stores in self.stores {
            stores.database.recycle();
        }
    }
}

impl World {
    pub fn actors(&self) -> &Actors {
        &self.own.actors
    }

    pub(super) fn stores(&self, node: Node) -> &Stores {
        &self.own.stores[usize::from(node.0)]
    }

    /// Starts a task on Telegram's host.
    pub fn spawn_telegram(&self, task: impl Future<Output = ()> + 'static) {
        self.spawn_on(SERVICE, task);
    }

    /// Shuts the node down cleanly, and then starts it again, at `version` if given.
    pub fn restart(&self, node: Node, version: Option<u32>) {
        if let Some(version) = version {
            self.stores(node).version.set(version);
        }
        self.stop(node);
        self.start(node, Launch::Normal);
    }

    /// Consults the judge, which has seen every event so far.
    pub fn judge<T>(&self, ask: impl FnOnce(&mut Judge, &Ledger) -> T) -> T {
        let (mut judge, ledger) = (self.own.judge.borrow_mut(), self.ledger());
        let judge = judge.as_mut().expect("the run is not over");
        judge.observe(&ledger);
        ask(judge, &ledger)
    }

    /// The holder of the leader lease, alive or not.
    pub fn leader(&self) -> Option<Node> {
        self.node_in("SELECT holder FROM lease WHERE NOT released", [])
    }

    /// The node in the session's ownership record.
    pub fn owner(&self, session: &str) -> Option<Node> {
        let newest = "SELECT owner FROM sessions WHERE name = ? ORDER BY incarnation DESC";
        self.node_in(newest, [session])
    }

    fn node_in(&self, query: &str, parameters: impl Params) -> Option<Node> {
        let name: String = self.look_up(|sql| {
            let mut query = sql.prepare_cached(query)?;
            query.query_row(parameters, |row| row.get(0)).optional()
        })??;
        self.node_named(&name)
    }

    /// Connects a client to a node's socket. Refused if it is down; silent if it has no power.
    pub async fn connect(&self, node: Node) -> io::Result<Box<dyn Stream>> {
        let address = self
            .host(node)
            .address(port_of(self.machine(node).latest_boot()));
        self.engine.connect(CLIENTS, address).await
    }

    /// Opens the port at which the nodes expect Telegram. For a task on Telegram's host.
    pub async fn listen_telegram(&self) -> Box<dyn Listener> {
        let listener = self.engine.listen(SERVICE, TELEGRAM_PORT).await;
        listener.expect("Telegram listens once")
    }

    /// Who wrote the request that is now arriving at Telegram from `peer`, and when.
    pub fn writer(&self, peer: SocketAddr) -> Option<Writer> {
        self.own.writers.borrow().get(&peer).copied()
    }
}
