//! The mailbox: turns at-least-once deliveries into at most one admission each.
//!
//! A session has rows in the local database and a directory of receipts, and no transaction spans
//! both. A receipt is pinned before its admission commits, and follows it from then on.

mod admissions;
mod admit;
mod backlog;
mod control;
mod deletion;
mod gate;
mod hold;
mod invoking;
mod keeper;
mod locked;
mod mail;
mod operator;
mod outbox;
mod owed;
mod post;
pub(crate) mod producers;
mod publish;
mod receipt;
mod receipt_files;
mod retirement;
mod runner;
mod scan;
pub(crate) mod snapshot;
mod stopping;
mod tickets;

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::rc::Rc;

use tokio::sync::{Mutex, Notify};

pub(crate) use self::backlog::{Activity, Backlog, Work};
pub(crate) use self::locked::Fence;
pub(crate) use self::mail::Mail;
pub(crate) use self::post::{Custody, Envelope, FollowRoute, Post};
use crate::env::{Env, Moment};
use crate::ids::SessionId;
use crate::node::Node;
use crate::protocol::{Issue, Refusal};
use crate::registry::ownership::Owned;
use crate::runtime::Result;

/// One script per format version.
pub(crate) const MIGRATIONS: &[&str] = &[
    include_str!("schema.sql"),
    include_str!("version-2.sql"),
    include_str!("version-3.sql"),
];
pub(crate) const SCHEMA_VERSION: u32 = MIGRATIONS.len() as u32;

/// What a node keeps in memory for a session that it owns, did own, or is about to.
pub(crate) struct Mailbox {
    pub session: SessionId,
    /// The mailbox lock.
    state: Mutex<locked::State>,
    /// The latest word from the lease heartbeat.
    told: RefCell<Option<Owned>>,
    pub leased_until: Cell<Moment>,
    /// Recovered, and known to be this node's.
    pub serving: Cell<bool>,
    /// A move is waiting for it, so no turn starts.
    pub leaving: Cell<bool>,
    /// From before `started` is written until the result is.
    invoking: Cell<bool>,
    /// Since when the agent has been at work, and what it last said of that.
    work: RefCell<Option<(Moment, String)>>,
    /// The agent waits in its process for the outcome of the parked turn's question.
    agent_waits: Cell<bool>,
    pub follow: RefCell<Option<FollowRoute>>,
    /// Why the outbox's first entry is being sent again, for status.
    resending: RefCell<Option<Issue>>,
    wake_keeper: Notify,
    wake_runner: Notify,
    wake_outbox: Notify,
    /// The running turn may have been told to stop.
    stop_asked: Notify,
    /// For whoever awaits a turn's end, a final receipt, or an empty outbox.
    changed: Notify,
}

/// A node, acting for one session.
#[derive(Clone)]
pub(crate) struct Owner {
    pub node: Rc<Node>,
    mailbox: Rc<Mailbox>,
}

impl Deref for Owner {
    type Target = Mailbox;

    fn deref(&self) -> &Mailbox {
        &self.mailbox
    }
}

impl Owner {
    pub fn env(&self) -> &Env {
        &self.node.env
    }

    pub fn wake_outbox(&self) {
        self.wake_outbox.notify_one();
    }

    /// Has every task of the session look again.
    pub fn wake_all(&self) {
        self.wake_keeper.notify_one();
        self.wake_runner.notify_one();
        self.wake_outbox.notify_one();
        self.stop_asked.notify_one();
        self.changed.notify_waiters();
    }

    pub async fn turn_ended(&self) {
        while self.invoking.get() {
            self.changed.notified().await;
        }
    }
}

impl Node {
    pub fn owners(self: &Rc<Self>) -> Vec<Owner> {
        let owner = |mailbox: &Rc<Mailbox>| Owner {
            node: self.clone(),
            mailbox: mailbox.clone(),
        };
        self.mailboxes.borrow().values().map(owner).collect()
    }

    pub fn owner(self: &Rc<Self>, session: &SessionId) -> Result<Owner> {
        let mailboxes = self.mailboxes.borrow();
        match mailboxes.get(session) {
            Some(mailbox) => Ok(Owner {
                node: self.clone(),
                mailbox: mailbox.clone(),
            }),
            None if mailboxes.is_empty() && !self.holds_lease() => {
                Refusal::Unavailable.err("the node has yet to learn which sessions it owns")
            }
            None => Refusal::NotFound.err(format!("{} does not have {session}", self.id())),
        }
    }

    /// For a session that the authority has named. Starts its tasks on first use.
    pub fn owner_of(self: &Rc<Self>, session: &SessionId) -> Owner {
        self.owner(session).unwrap_or_else(|_| {
            let mailbox = Rc::new(Mailbox {
                session: session.clone(),
                state: Mutex::default(),
                told: RefCell::default(),
                leased_until: Cell::default(),
                serving: Cell::default(),
                leaving: Cell::default(),
                invoking: Cell::default(),
                work: RefCell::default(),
                agent_waits: Cell::default(),
                follow: RefCell::default(),
                resending: RefCell::default(),
                wake_keeper: Notify::new(),
                wake_runner: Notify::new(),
                wake_outbox: Notify::new(),
                stop_asked: Notify::new(),
                changed: Notify::new(),
            });
            self.mailboxes
                .borrow_mut()
                .insert(session.clone(), mailbox.clone());
            let owner = Owner {
                node: self.clone(),
                mailbox,
            };
            self.env.spawn(owner.clone().keep());
            self.env.spawn(owner.clone().run_turns());
            self.env.spawn(owner.clone().send_replies());
            owner
        })
    }
}
