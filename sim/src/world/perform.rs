//! What each step does to machines. The rest is for the actors.

use std::time::Duration;

use super::agenda::Due;
use super::machine::Launch;
use super::process::NextWrite;
use super::{World, actors};
use crate::ledger::{DiskFault, Event, Fault, Node, Party, Store, StoreFailure};
use crate::scenario::action::{self, Bot};
use crate::scenario::{self, Action, Step};

/// A step at the moment of firing.
struct Firing<'a> {
    world: &'a World,
    step: &'a Step,
    here: Option<Node>,
}

impl World {
    /// Does what the step says. False if it found nothing to act on.
    pub(super) fn carry_out(&self, step: &Step, here: Option<Node>) -> bool {
        let firing = Firing {
            world: self,
            step,
            here,
        };
        match &step.action {
            Action::Crash(crash) => firing.on_running(&crash.node, |node| {
                self.crash(node, crash.power, crash.down);
            }),
            Action::Pause(pause) => firing.on_running(&pause.node, |node| {
                self.fault_for(Fault::Pause(node), Some(pause.lasts));
            }),
            Action::Reset(reset) => firing.on_running(&reset.node, |node| {
                self.record_fault(Fault::Reset(node));
                self.engine.reset(self.host(node));
            }),
            Action::Stop(stop) => firing.on_running(&stop.node, |node| self.stop(node)),
            Action::Start(start) => firing.start(start),
            Action::Partition(partition) => firing.partition(partition),
            Action::Clock(clock) => firing.clock(clock),
            Action::Disk(disk) => firing.disk(disk),
            Action::FailWrite(fail) => firing.fail_write(fail),
            Action::DamageRecord(damage) => {
                let damage = actors::RecordDamage::prepare(self, damage);
                firing.on_each(Vec::from_iter(damage), |damage| damage.inflict(self))
            }
            _ => {
                firing.announce();
                actors::perform(self, step, here);
                true
            }
        }
    }

    fn crash(&self, node: Node, power: bool, down: Duration) {
        if let Some(boot) = self.boot_of(node) {
            self.kill(node, power);
            self.schedule(down, Due::Reboot(node, boot.number));
        }
    }

    fn fault_for(&self, fault: Fault, lasts: Option<Duration>) {
        let id = self.begin_fault(fault);
        if let Some(lasts) = lasts {
            self.schedule(lasts, Due::EndFault(id));
        }
    }
}

impl Firing<'_> {
    fn announce(&self) {
        self.world.record(Event::StepFired {
            step: self.step.id,
            action: self.step.action.name().into(),
        });
    }

    fn nodes(&self, selector: &scenario::Node) -> Vec<Node> {
        self.world.resolve(selector, self.here, self.step.id)
    }

    fn on_each<T>(&self, targets: Vec<T>, act: impl FnMut(T)) -> bool {
        if targets.is_empty() {
            return false;
        }
        self.announce();
        targets.into_iter().for_each(act);
        true
    }

    fn on_running(&self, selector: &scenario::Node, act: impl FnMut(Node)) -> bool {
        let mut nodes = self.nodes(selector);
        nodes.retain(|&node| self.world.is_up(node));
        self.on_each(nodes, act)
    }

    fn start(&self, start: &action::Start) -> bool {
        let world = self.world;
        let down: Vec<Node> = world
            .nodes()
            .filter(|&node| world.can_start(node))
            .collect();
        let mut nodes = world.resolve_among(&down, &start.node, self.here, self.step.id);
        nodes.retain(|node| down.contains(node));
        let launch = match start.bot {
            Bot::Same => Launch::Normal,
            Bot::Other => Launch::OtherBot(self.step.id),
        };
        self.on_each(nodes, |node| {
            if let Some(version) = start.version {
                world.machine(node).version.set(version);
            }
            world.start(node, launch);
        })
    }

    fn parties(&self, party: &scenario::Party) -> Vec<Party> {
        match party {
            scenario::Party::Node(nodes) => {
                self.nodes(nodes).into_iter().map(Party::Node).collect()
            }
            scenario::Party::Telegram => vec![Party::Telegram],
            scenario::Party::Authority => vec![Party::Authority],
            scenario::Party::Rest => Vec::new(),
        }
    }

    fn partition(&self, partition: &action::Partition) -> bool {
        let named = partition.between.each_ref().map(|side| {
            let parties = side.iter().flat_map(|party| self.parties(party));
            parties.collect::<Vec<Party>>()
        });
        let nodes = self.world.nodes().map(Party::Node);
        let everyone: Vec<Party> = nodes.chain([Party::Telegram, Party::Authority]).collect();
        let mut sides = [0, 1].map(|side| {
            let rest = partition.between[side].contains(&scenario::Party::Rest);
            let mut parties = everyone.clone();
            parties
                .retain(|one| named[side].contains(one) || rest && !named[1 - side].contains(one));
            parties
        });
        // Whoever is on both sides stays on the smaller, so `here` against `all` isolates one node.
        let smaller = usize::from(sides[1].len() < sides[0].len());
        let kept = sides[smaller].clone();
        sides[1 - smaller].retain(|party| !kept.contains(party));
        let [from, to] = sides;
        if from.is_empty() || to.is_empty() {
            return false;
        }
        self.announce();
        let one_way = partition.one_way;
        let fault = Fault::Partition { from, to, one_way };
        self.world.fault_for(fault, Some(partition.lasts));
        true
    }

    fn clock(&self, clock: &action::Clock) -> bool {
        let jump_ms = clock.jump.map_or(0, |jump| {
            jump.by.as_millis() as i64 * if jump.backward { -1 } else { 1 }
        });
        self.on_each(self.nodes(&clock.node), |node| {
            let unchanged = self.world.machine(node).clock.borrow().rate_ppm();
            let rate_ppm = clock
                .drift
                .map_or(unchanged, |drift| (drift * 1e6).round() as u32);
            self.world.begin_fault(Fault::Clock {
                node,
                jump_ms,
                rate_ppm,
            });
        })
    }

    fn fail_write(&self, fail: &action::FailWrite) -> bool {
        let process = self
            .here
            .and_then(|node| self.world.machine(node).process());
        let writing = process.filter(|process| process.next_write.get() == NextWrite::Proceeds);
        let failure = match (fail.applied, fail.reappears) {
            (true, _) => StoreFailure::AnswerLost,
            (_, true) => StoreFailure::Unsynced,
            _ => StoreFailure::Failed,
        };
        self.on_each(Vec::from_iter(writing), |process| {
            process.next_write.set(NextWrite::Fails(failure));
        })
    }

    /// Without `lasts`, no backup comes, and the operator has to have the receipt rebuilt.
    fn corrupt(&self, stores: impl Iterator<Item = Store>, lasts: Option<Duration>) -> bool {
        let world = self.world;
        let victims = stores.filter_map(|store| match store {
            Store::Local(node) => world.choose_damage(node, self.step.id),
            Store::Authority => None,
        });
        self.on_each(victims.collect(), |damage| {
            world.inflict(&damage);
            if let Some(lasts) = lasts {
                let mut backups = world.faults.backups.borrow_mut();
                world.schedule(lasts, Due::Restore(backups.len()));
                backups.push(damage);
            }
        })
    }

    fn disk(&self, disk: &action::Disk) -> bool {
        let stores = self
            .parties(&disk.target)
            .into_iter()
            .filter_map(|party| match party {
                Party::Node(node) => Some(Store::Local(node)),
                Party::Authority => Some(Store::Authority),
                Party::Telegram => None,
            });
        let fault = match disk.fault {
            action::DiskFault::Full => DiskFault::Full,
            action::DiskFault::Error => DiskFault::Error,
            action::DiskFault::Slow => DiskFault::Slow,
            action::DiskFault::LostAnswer => DiskFault::LostAnswer,
            action::DiskFault::FailedSync => DiskFault::FailedSync,
            action::DiskFault::CorruptReceipt => return self.corrupt(stores, disk.lasts),
        };
        self.on_each(stores.collect(), |store| {
            self.world
                .fault_for(Fault::Disk { store, fault }, disk.lasts);
        })
    }
}
