//! What each step does to machines. Its own actions are for the system.

use std::time::Duration;

use super::{Hosted, World, agenda::Due, process::NextWrite};
use crate::ledger::{DiskFault, Fault, General, Node, Party, Store, StoreFailure};
use crate::scenario::{self, Action, FaultStep, Step, fault, outsider};

/// A step at the moment of firing.
pub struct Firing<'a, S: Hosted> {
    pub world: &'a World<S>,
    pub step: &'a Step<S>,
    /// The node that stands at the step's `when`.
    pub here: Option<Node>,
}

impl<S: Hosted> World<S> {
    /// Does what the step says. False if it found nothing to act on.
    pub(super) fn carry_out(&self, step: &Step<S>, here: Option<Node>) -> bool {
        let firing = Firing {
            world: self,
            step,
            here,
        };
        let fault = match &step.action {
            Action::Own(action) => return S::perform(&firing, action),
            Action::Fault(fault) => fault,
        };
        match fault {
            FaultStep::Crash(crash) => firing.on_running(&crash.node, |node| {
                self.crash(node, crash);
            }),
            FaultStep::Pause(pause) => firing.on_running(&pause.node, |node| {
                self.fault_for(Fault::Pause(node), Some(pause.lasts));
            }),
            FaultStep::Reset(reset) => firing.on_running(&reset.node, |node| {
                self.record_fault(Fault::Reset(node));
                self.engine.reset(self.host(node));
                S::reset(self, node);
            }),
            FaultStep::Partition(partition) => firing.partition(partition),
            FaultStep::Clock(clock) => firing.clock(clock),
            FaultStep::Disk(disk) => firing.disk(disk),
            FaultStep::FailWrite(fail) => firing.fail_write(fail),
            FaultStep::BackUp(on) => {
                firing.on_each(firing.nodes(&on.node), |node| self.back_up(node))
            }
            FaultStep::Reseed(_) => firing.on_each(vec![step.id], |id| self.reseed(id)),
        }
    }

    fn crash(&self, node: Node, crash: &fault::Crash) {
        if let Some(boot) = self.boot_of(node) {
            self.kill(node, crash.power);
            crash
                .returns
                .into_iter()
                .for_each(|loss| self.lose(node, loss));
            self.reboot_later(crash.down, boot);
        }
    }

    fn fault_for(&self, fault: Fault, lasts: Option<Duration>) {
        let id = self.begin_fault(fault);
        if let Some(lasts) = lasts {
            self.schedule(lasts, Due::EndFault(id));
        }
    }
}

impl<S: Hosted> Firing<'_, S> {
    /// Records that the step fires.
    pub fn announce(&self) {
        self.world.record(General::StepFired {
            step: self.step.id,
            action: self.step.action.name().into(),
        });
    }

    fn nodes(&self, selector: &scenario::Node) -> Vec<Node> {
        self.world.resolve(selector, self.here, self.step.id)
    }

    /// Announces the step and acts on each target. False if there is none.
    pub fn on_each<T>(&self, targets: Vec<T>, act: impl FnMut(T)) -> bool {
        if targets.is_empty() {
            return false;
        }
        self.announce();
        targets.into_iter().for_each(act);
        true
    }

    pub fn on_running(&self, selector: &scenario::Node, act: impl FnMut(Node)) -> bool {
        let mut nodes = self.nodes(selector);
        nodes.retain(|&node| self.world.is_up(node));
        self.on_each(nodes, act)
    }

    fn parties(&self, party: &scenario::Party) -> Vec<Party> {
        match party {
            scenario::Party::Node(nodes) => match outsider::<S>(nodes) {
                Some(outsider) => vec![outsider],
                None => self.nodes(nodes).into_iter().map(Party::Node).collect(),
            },
            scenario::Party::Rest => Vec::new(),
        }
    }

    fn partition(&self, partition: &fault::Partition) -> bool {
        let named = partition.between.each_ref().map(|side| {
            let parties = side.iter().flat_map(|party| self.parties(party));
            parties.collect::<Vec<Party>>()
        });
        let nodes = self.world.nodes().map(Party::Node);
        let everyone: Vec<Party> = nodes
            .chain(S::OUTSIDERS.iter().map(|(_, party)| *party))
            .collect();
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

    fn clock(&self, clock: &fault::Clock) -> bool {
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

    fn fail_write(&self, fail: &fault::FailWrite) -> bool {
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

    pub fn disk(&self, disk: &fault::Disk) -> bool {
        let fault = match disk.fault {
            fault::DiskFault::Full => DiskFault::Full,
            fault::DiskFault::Error => DiskFault::Error,
            fault::DiskFault::Slow => DiskFault::Slow,
            fault::DiskFault::LostAnswer => DiskFault::LostAnswer,
            fault::DiskFault::FailedSync => DiskFault::FailedSync,
        };
        self.on_each(self.stores(&disk.target), |store| {
            self.world
                .fault_for(Fault::Disk { store, fault }, disk.lasts);
        })
    }

    pub fn stores(&self, target: &scenario::Party) -> Vec<Store> {
        let stores = self
            .parties(target)
            .into_iter()
            .filter_map(|party| match party {
                Party::Node(node) => Some(Store::Local(node)),
                Party::SharedStore => Some(Store::Shared),
                Party::Service => None,
            });
        stores.collect()
    }
}
