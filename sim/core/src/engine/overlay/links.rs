//! Which links pass traffic, and how often each host's connections have been reset.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::task::{Context, Poll, Waker};

use crate::engine::Host;

pub(super) struct Links {
    held: RefCell<BTreeSet<(Host, Host)>>,
    unpowered: RefCell<BTreeSet<Host>>,
    resets: Vec<Cell<u32>>,
    /// Woken at every change.
    watchers: RefCell<BTreeMap<u64, Waker>>,
    next_watcher: Cell<u64>,
}

impl Links {
    pub fn new(hosts: u16) -> Self {
        Self {
            held: RefCell::default(),
            unpowered: RefCell::default(),
            resets: vec![Cell::new(0); hosts.into()],
            watchers: RefCell::default(),
            next_watcher: Cell::new(0),
        }
    }

    pub fn set_held(&self, from: Host, to: Host, held: bool) {
        let mut links = self.held.borrow_mut();
        if held {
            links.insert((from, to));
        } else if links.remove(&(from, to)) {
            self.wake_watchers();
        }
    }

    pub fn set_powered(&self, host: Host, powered: bool) {
        if powered {
            self.unpowered.borrow_mut().remove(&host);
            self.wake_watchers();
        } else {
            self.unpowered.borrow_mut().insert(host);
        }
    }

    pub fn reset(&self, host: Host) {
        self.resets[usize::from(host.0)].update(|resets| resets + 1);
        self.wake_watchers();
    }

    /// A connection is broken once this differs from what it was when the connection was made.
    pub fn resets(&self, host: Host) -> u32 {
        self.resets[usize::from(host.0)].get()
    }

    pub fn is_open(&self, from: Host, to: Host) -> bool {
        let unpowered = self.unpowered.borrow();
        let cut = self.held.borrow().contains(&(from, to));
        !(cut || unpowered.contains(&from) || unpowered.contains(&to))
    }

    pub async fn open_both_ways(&self, one: Host, other: Host) {
        let watcher = self.new_watcher();
        std::future::poll_fn(|cx| {
            if self.is_open(one, other) && self.is_open(other, one) {
                return Poll::Ready(());
            }
            self.watch(watcher, cx);
            Poll::Pending
        })
        .await;
    }

    pub fn new_watcher(&self) -> u64 {
        self.next_watcher.replace(self.next_watcher.get() + 1)
    }

    pub fn watch(&self, watcher: u64, cx: &Context<'_>) {
        self.watchers
            .borrow_mut()
            .insert(watcher, cx.waker().clone());
    }

    pub fn forget(&self, watcher: u64) {
        self.watchers.borrow_mut().remove(&watcher);
    }

    fn wake_watchers(&self) {
        self.watchers.take().into_values().for_each(Waker::wake);
    }
}
