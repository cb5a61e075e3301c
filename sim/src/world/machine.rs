//! A node's machine: what outlives its processes, and how they start and end.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use super::clock::Clock;
use super::disk::{Directory, Sqlite};
use super::handle::stream;
use super::process::Process;
use super::{World, actors, env};
use crate::ledger::{Boot, Event, Fault, Node, Store};
use crate::scenario::StepId;

pub(super) struct Machine {
    pub clock: RefCell<Clock>,
    pub database: Sqlite,
    pub files: RefCell<Directory>,
    /// The version that its next boot runs.
    pub version: Cell<u32>,
    process: RefCell<Option<Rc<Process>>>,
    /// The number of its latest boot that was meant to serve.
    latest_boot: Cell<u32>,
    powered: Cell<bool>,
    /// A start was asked for while the previous process was on its way out.
    queued_start: Cell<Option<Launch>>,
}

/// How a process is started.
#[derive(Clone, Copy)]
pub(super) enum Launch {
    Normal,
    /// With another bot's token, by this step.
    OtherBot(StepId),
}

/// Each boot listens on a port of its own, because engines may not free the last one.
pub(super) fn port_of(boot: u32) -> u16 {
    1000 + (boot % 40_000) as u16
}

impl Machine {
    pub fn new(node: Node, seed: u64) -> Self {
        Self {
            clock: RefCell::new(Clock::new(&mut stream(seed, "clock", node.0.into()))),
            database: Sqlite::new(Store::Local(node)),
            files: RefCell::new(Directory::new()),
            version: Cell::new(1),
            process: RefCell::default(),
            latest_boot: Cell::new(0),
            powered: Cell::new(true),
            queued_start: Cell::new(None),
        }
    }

    pub fn process(&self) -> Option<Rc<Process>> {
        self.process.borrow().clone()
    }

    /// Where its latest boot listens for clients.
    pub fn client_port(&self) -> u16 {
        port_of(self.latest_boot.get())
    }
}

impl World {
    pub(super) fn machine(&self, node: Node) -> &Machine {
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

    /// Shuts the node down cleanly, and then starts it again, at `version` if given.
    pub fn restart(&self, node: Node, version: Option<u32>) {
        if let Some(version) = version {
            self.machine(node).version.set(version);
        }
        self.stop(node);
        self.start(node, Launch::Normal);
    }

    /// Whether a start would do anything: the node is down, or soon will be.
    pub(super) fn can_start(&self, node: Node) -> bool {
        let process = self.machine(node).process();
        process.is_none_or(|process| process.stopping.get() || process.must_refuse.is_some())
    }

    pub(super) fn start(&self, node: Node, launch: Launch) {
        let machine = self.machine(node);
        if machine.process().is_some() {
            if self.can_start(node) {
                machine.queued_start.set(Some(launch));
            }
            return;
        }
        let process = self.new_process(node, launch);
        match self.real() {
            Some(_) => self.spawn_in(&process, Box::pin(self.clone().real_main(process.clone()))),
            None => self.spawn_in(&process, Box::pin(self.clone().main(process.clone()))),
        }
    }

    /// Boots the machine into a process that has no tasks yet.
    pub(super) fn new_process(&self, node: Node, launch: Launch) -> Rc<Process> {
        let machine = self.machine(node);
        if !machine.powered.replace(true) {
            self.engine.power_on(self.host(node));
        }
        let number = self.boots.replace(self.boots.get() + 1);
        let boot = Boot { number, node };
        let must_refuse = match launch {
            Launch::Normal => None,
            Launch::OtherBot(step) => Some(step),
        };
        let started = machine.clock.borrow().monotonic(self.now());
        let scheduling = self.rng("scheduling", number.into());
        let process = Rc::new(Process::new(boot, must_refuse, started, scheduling));
        if must_refuse.is_none() {
            machine.latest_boot.set(number);
        }
        machine.process.replace(Some(process.clone()));
        self.record(Event::Booted(boot));
        process
    }

    /// What the gateway's `main` does in production.
    async fn main(self, process: Rc<Process>) {
        let (boot, must_refuse) = (process.boot, process.must_refuse.is_some());
        let config = actors::config(&self, boot.node, must_refuse);
        let env = env::for_process(&self, &process);
        let outcome = pinfall_gateway::run(env, config, process.shutdown.notified()).await;
        let error = outcome.err().map(|error| error.to_string().into());
        self.process_ended(
            &process,
            Event::Exited {
                boot,
                error,
                must_refuse,
            },
        );
    }

    /// Ends the downtime that followed boot number `killed`, unless a step already has.
    pub(super) fn reboot(&self, node: Node, killed: u32) {
        if self.machine(node).latest_boot.get() == killed {
            self.start(node, Launch::Normal);
        }
    }

    /// Asks the node to shut down cleanly.
    pub(super) fn stop(&self, node: Node) {
        if let Some(process) = self.machine(node).process()
            && !process.stopping.replace(true)
        {
            self.record(Event::ShutdownAsked(process.boot));
            process.shutdown.notify_one();
        }
    }

    pub(super) fn kill(&self, node: Node, power: bool) {
        let machine = self.machine(node);
        let Some(process) = machine.process() else {
            return;
        };
        machine.queued_start.set(None);
        for transaction in process.submitted.take().iter().filter_map(Weak::upgrade) {
            transaction.race_the_kill();
        }
        self.bring_back_unsynced(process.boot, power);
        if power {
            machine.powered.set(false);
            self.engine.power_off(self.host(node));
        }
        let boot = process.boot;
        self.process_ended(&process, Event::Killed { boot, power });
        if power {
            let mut luck = self.rng("power loss", boot.number.into());
            let remounted = self.with_files(node, None, |files| files.lose_power(&mut luck));
            remounted.expect("what survives a power loss can be read");
        }
    }

    /// Every way for a process to end comes through here.
    pub(super) fn process_ended(&self, process: &Process, how: Event) {
        if process.is_dead() {
            return;
        }
        let node = process.boot.node;
        if let Some(real) = self.real() {
            real.end(self, process.boot);
        }
        process.kill();
        self.machine(node).process.take();
        let outlive = matches!(
            how,
            Event::Killed { power: false, .. } | Event::Panicked { .. }
        );
        let dark = matches!(how, Event::Killed { power: true, .. });
        self.record(how);
        match outlive {
            true => actors::orphan_agents(self, process.boot),
            false => actors::end_agents(self, |it| {
                it.boot == process.boot || dark && it.boot.node == node
            }),
        }
        self.end_faults(|fault| *fault == Fault::Pause(node));
        if let Some(launch) = self.machine(node).queued_start.take() {
            self.start(node, launch);
        }
    }
}
