//! A node's machine: what outlives its processes, and how they start and end.

use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    rc::Rc,
    time::Duration,
};

use super::{Hosted, Process, World, agenda::Due, clock::Clock, disk::Disk, state::stream};
use crate::ledger::{Boot, Fault, General, Loss, Node, StepId};

pub struct Machine {
    pub clock: RefCell<Clock>,
    pub disk: RefCell<Disk>,
    process: RefCell<Option<Rc<Process>>>,
    latest_boot: Cell<u32>,
    powered: Cell<bool>,
    backup: RefCell<Disk>,
    /// The latest that it has suffered.
    loss: Cell<Option<Loss>>,
    /// A start was asked for while the previous process was on its way out.
    queued_start: Cell<Option<Launch>>,
}

/// How a process is started.
#[derive(Clone, Copy)]
pub enum Launch {
    Normal,
    /// By this step, with a configuration that it must refuse.
    ToBeRefused(StepId),
}

impl Machine {
    pub fn new(node: Node, seed: u64) -> Self {
        Self {
            clock: RefCell::new(Clock::new(&mut stream(seed, "clock", node.0.into()))),
            disk: RefCell::default(),
            process: RefCell::default(),
            latest_boot: Cell::new(0),
            powered: Cell::new(true),
            backup: RefCell::default(),
            loss: Cell::new(None),
            queued_start: Cell::new(None),
        }
    }

    pub fn process(&self) -> Option<Rc<Process>> {
        self.process.borrow().clone()
    }

    /// The number of its latest boot that was meant to serve.
    pub fn latest_boot(&self) -> u32 {
        self.latest_boot.get()
    }
}

impl<S: Hosted> World<S> {
    pub fn machine(&self, node: Node) -> &Machine {
        &self.machines[usize::from(node.0)]
    }

    /// The node's current boot, if it has a process, paused or not.
    pub fn boot_of(&self, node: Node) -> Option<Boot> {
        self.machine(node).process().map(|process| process.boot)
    }

    /// A node's wall clock, in Unix milliseconds.
    pub fn wall_ms(&self, node: Node) -> i64 {
        self.machine(node).clock.borrow().wall_ms(self.now())
    }

    /// A node's monotonic clock.
    pub fn monotonic(&self, node: Node) -> Duration {
        self.machine(node).clock.borrow().monotonic(self.now())
    }

    /// Ends when the node's monotonic clock reads `target`, however its pace changes meanwhile.
    pub async fn sleep_on(&self, node: Node, target: Duration) {
        let clock = &self.machine(node).clock;
        let mut pace = clock.borrow().rate_ppm();
        let set_timer = || self.sleep_until(clock.borrow().reaches(target));
        let mut timer = set_timer();
        poll_fn(|cx| {
            if clock.borrow().rate_ppm() != pace {
                (pace, timer) = (clock.borrow().rate_ppm(), set_timer());
            }
            timer.as_mut().poll(cx)
        })
        .await;
    }

    /// Whether a start would do anything: the node is down, or soon will be.
    pub fn can_start(&self, node: Node) -> bool {
        let machine = self.machine(node);
        machine.loss.get() != Some(Loss::Never)
            && machine
                .process()
                .is_none_or(|process| process.stopping.get() || process.must_refuse.is_some())
    }

    pub fn start(&self, node: Node, launch: Launch) {
        let machine = self.machine(node);
        if !self.can_start(node) {
            return;
        }
        if machine.process().is_some() {
            return machine.queued_start.set(Some(launch));
        }
        let process = self.new_process(node, launch);
        S::boot(self, &process);
    }

    /// Boots the machine into a process that has no tasks yet.
    pub fn new_process(&self, node: Node, launch: Launch) -> Rc<Process> {
        let machine = self.machine(node);
        if !machine.powered.replace(true) {
            self.engine.power_on(self.host(node));
        }
        let number = self.boots.replace(self.boots.get() + 1);
        let boot = Boot { number, node };
        let must_refuse = match launch {
            Launch::Normal => None,
            Launch::ToBeRefused(step) => Some(step),
        };
        let started = machine.clock.borrow().monotonic(self.now());
        let scheduling = self.rng("scheduling", number.into());
        let process = Rc::new(Process::new(boot, must_refuse, started, scheduling));
        if must_refuse.is_none() {
            machine.latest_boot.set(number);
        }
        machine.process.replace(Some(process.clone()));
        self.record(General::Booted(boot));
        process
    }

    /// Starts the node again in a while, unless something else has by then.
    pub fn reboot_later(&self, after: Duration, ended: Boot) {
        self.schedule(after, Due::Reboot(ended.node, ended.number));
    }

    /// Starts a node again that has ended by itself, as a supervisor would, also once faults have ended.
    pub fn supervise(&self, ended: Boot) {
        let world = self.clone();
        self.spawn(async move {
            world.sleep(Duration::from_secs(1)).await;
            world.start(ended.node, Launch::Normal);
        });
    }

    /// Ends the downtime that followed boot number `killed`, unless a step already has.
    pub(super) fn reboot(&self, node: Node, killed: u32) {
        if self.machine(node).latest_boot.get() == killed {
            self.start(node, Launch::Normal);
        }
    }

    /// Asks the node to shut down cleanly.
    pub fn stop(&self, node: Node) {
        if let Some(process) = self.machine(node).process()
            && !process.stopping.replace(true)
        {
            self.record(General::ShutdownAsked(process.boot));
            process.shutdown.notify_one();
        }
    }

    pub fn kill(&self, node: Node, power: bool) {
        let machine = self.machine(node);
        let Some(process) = machine.process() else {
            return;
        };
        machine.queued_start.set(None);
        S::before_kill(self, process.boot, power);
        if power {
            machine.powered.set(false);
            self.engine.power_off(self.host(node));
        }
        let boot = process.boot;
        self.process_ended(&process, General::Killed { boot, power });
        if power {
            let mut luck = self.rng("power loss", boot.number.into());
            machine.disk.borrow_mut().lose_power(&mut luck);
            S::after_power_loss(self, node);
        }
    }

    pub(super) fn back_up(&self, node: Node) {
        let machine = self.machine(node);
        machine.backup.replace(machine.disk.borrow().copy());
        S::back_up(self, node);
        self.record(General::BackedUp(node));
    }

    /// For a node that has just been killed.
    pub(super) fn lose(&self, node: Node, loss: Loss) {
        let machine = self.machine(node);
        machine.loss.set(Some(loss));
        self.record_fault(Fault::Lost { node, loss });
        match loss {
            Loss::Never => return,
            Loss::Empty => machine.disk.take(),
            Loss::Older => machine.disk.replace(machine.backup.borrow().copy()),
        };
        S::replace_disk(self, node, loss);
    }

    /// Whether the node's machine or disk has ever been lost.
    pub fn has_lost(&self, node: Node) -> bool {
        self.machine(node).loss.get().is_some()
    }

    /// Whether a node is down after such a loss. Nobody then promises that all work gets done.
    pub fn lacks_a_node(&self) -> bool {
        self.nodes()
            .any(|node| self.has_lost(node) && !self.is_up(node))
    }

    /// Every way for a process to end comes through here.
    pub fn process_ended(&self, process: &Process, how: General) {
        if process.is_dead() {
            return;
        }
        let node = process.boot.node;
        S::before_end(self, process.boot);
        process.kill();
        self.machine(node).process.take();
        self.record(how.clone());
        S::after_end(self, process.boot, &how);
        self.end_faults(|fault| *fault == Fault::Pause(node));
        if let Some(launch) = self.machine(node).queued_start.take() {
            self.start(node, launch);
        }
    }
}
