//! When steps fire: at their time, after one another, or while a process stands at a point.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::time::Duration;

use tokio::sync::Notify;

use super::machine::Launch;
use super::{Hosted, World};
use crate::ledger::{FaultId, Node};
use crate::scenario::{Armed, Point, Step, StepId};

/// Something that falls due. Those of one instant happen in this order; steps by their position.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Due {
    EndFault(FaultId),
    /// By its position among the repairs.
    Repair(usize),
    /// Only for the node's first boot, so that steps at time zero find it up.
    FirstBoot(Node),
    Arm(usize),
    Fallback(usize),
    /// Unless the node has booted since the boot of this number.
    Reboot(Node, u32),
}

#[derive(Default)]
pub(super) struct Agenda {
    due: RefCell<BTreeSet<(Duration, Due)>>,
    added: Notify,
    /// When the plan's clock started.
    origin: Cell<Option<Duration>>,
    /// Takes the place of the plan's, in a branch.
    pub duration: Cell<Option<Duration>>,
    watching: RefCell<Vec<Watching>>,
    pub fired: RefCell<BTreeSet<StepId>>,
}

/// An armed step that waits for a visit.
struct Watching {
    position: usize,
    point: Point,
    visits_left: u32,
}

impl<S: Hosted> World<S> {
    pub(super) fn schedule(&self, after: Duration, due: Due) {
        let at = self.now() + after;
        self.agenda.due.borrow_mut().insert((at, due));
        self.agenda.added.notify_one();
    }

    /// Undoes a fault of the system's own making: `after` this long, and again when faults end.
    pub fn repair_later(&self, after: Duration, repair: impl Fn(&Self) + 'static) {
        let mut repairs = self.repairs.borrow_mut();
        self.schedule(after, Due::Repair(repairs.len()));
        repairs.push(Box::new(repair));
    }

    /// Fires the plan's steps, and returns when its time is up.
    pub async fn follow_plan(&self) {
        // A step that waits from the very start can meet a node that is starting.
        self.arm_timed(true);
        let patience = S::start_up_patience(&self.options.own);
        loop {
            if self.now() >= patience {
                self.start_clock();
            }
            while let Some(due) = self.take_due() {
                self.handle(due);
            }
            let duration = self.agenda.duration.get().unwrap_or(self.plan().duration);
            let end = (self.agenda.origin.get()).map_or(patience, |origin| origin + duration);
            if self.now() >= end {
                self.agenda.watching.take();
                return;
            }
            let next = self.agenda.due.borrow().first().map_or(end, |(at, _)| *at);
            let wait = next.min(end).saturating_sub(self.now());
            self.timeout(wait, self.agenda.added.notified()).await;
        }
    }

    /// The plan's times count from now, unless they do already. See [`Hosted::start_up_patience`].
    pub fn start_clock(&self) {
        if self.agenda.origin.get().is_none() {
            self.agenda.origin.set(Some(self.now()));
            self.arm_timed(false);
            self.agenda.added.notify_one();
        }
    }

    fn arm_timed(&self, from_the_very_start: bool) {
        for (position, step) in self.plan().steps.iter().enumerate() {
            if let Armed::At(time) = step.trigger.armed
                && (time.is_zero() && step.trigger.watch.is_some()) == from_the_very_start
            {
                self.arm_after(time, position);
            }
        }
    }

    fn take_due(&self) -> Option<Due> {
        let mut due = self.agenda.due.borrow_mut();
        due.first().filter(|(at, _)| *at <= self.now())?;
        due.pop_first().map(|(_, due)| due)
    }

    fn handle(&self, due: Due) {
        match due {
            Due::EndFault(id) => self.end_fault(id),
            Due::Repair(repair) => self.repairs.borrow()[repair](self),
            Due::FirstBoot(node) => self.start(node, Launch::Normal),
            Due::Arm(position) => self.arm(position),
            Due::Fallback(position) => self.fall_back(position),
            Due::Reboot(node, killed) => self.reboot(node, killed),
        }
    }

    fn arm_after(&self, delay: Duration, position: usize) {
        // The very next visit may come within this instant.
        if delay.is_zero() && self.plan().steps[position].trigger.watch.is_some() {
            self.arm(position);
        } else {
            self.schedule(delay, Due::Arm(position));
        }
    }

    fn arm(&self, position: usize) {
        let Some(watch) = &self.plan().steps[position].trigger.watch else {
            return self.fire(&self.plan().steps[position], None);
        };
        let mut watching = self.agenda.watching.borrow_mut();
        watching.push(Watching {
            position,
            point: watch.point,
            visits_left: watch.nth,
        });
        watching.sort_by_key(|watching| watching.position);
        if let Some(patience) = watch.fallback {
            self.schedule(patience, Due::Fallback(position));
        }
    }

    fn fall_back(&self, position: usize) {
        if self
            .stop_watching(|watching| watching.position == position)
            .is_empty()
        {
            return;
        }
        let step = &self.plan().steps[position];
        let on = step
            .trigger
            .watch
            .as_ref()
            .and_then(|watch| watch.on.as_ref());
        let here = on.and_then(|on| self.resolve(on, None, step.id).pop());
        self.fire(step, here);
    }

    /// Fires the steps that were waiting for this visit.
    pub(super) fn visit(&self, node: Node, point: Point) {
        let ready = self.stop_watching(|watching| {
            let watch = self.plan().steps[watching.position].trigger.watch.as_ref();
            let on = watch.and_then(|watch| watch.on.as_ref());
            if watching.point != point || on.is_some_and(|on| !self.could_mean(on, node)) {
                return false;
            }
            watching.visits_left = watching.visits_left.saturating_sub(1);
            watching.visits_left == 0
        });
        for watching in ready {
            self.fire(&self.plan().steps[watching.position], Some(node));
        }
    }

    fn stop_watching(&self, which: impl FnMut(&mut Watching) -> bool) -> Vec<Watching> {
        self.agenda
            .watching
            .borrow_mut()
            .extract_if(.., which)
            .collect()
    }

    /// A step that finds nothing to act on, such as a crash of a node that is down, has not fired.
    pub(super) fn fire(&self, step: &Step<S>, here: Option<Node>) {
        if !self.carry_out(step, here) {
            return;
        }
        self.agenda.fired.borrow_mut().insert(step.id);
        for (next, follower) in self.plan().steps.iter().enumerate() {
            match follower.trigger.armed {
                Armed::After { step: id, delay } if id == step.id => self.arm_after(delay, next),
                _ => {}
            }
        }
    }
}
